//! Every request to GitHub goes through here: paging, both rate limits and safe retries.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use backon::{BackoffBuilder, ExponentialBuilder, Retryable};
use http::{HeaderMap, Method};
use octocrab::Octocrab;
use parking_lot::Mutex;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use url::Url;

use super::{Error, Host, Permission, Role};

/// The most that a comment, a review or an issue may hold, in bytes.
pub const BODY_LIMIT: usize = 65_536;
/// A rate limit that lasts longer is reported instead of waited out.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A client for one repository. Paths follow `/repos/OWNER/NAME`, as in `/pulls/7`, and `needs`
/// is the permission to name if GitHub refuses.
pub struct Client {
    pub host: Host,
    rest: Octocrab,
    graphql: Octocrab,
    pub(super) roles: Mutex<HashMap<String, Role>>,
}

#[derive(Clone, Copy)]
struct Request<'a> {
    method: &'a Method,
    url: &'a str,
    body: Option<&'a Value>,
    needs: Permission,
    /// Whether sending it twice has the effect of sending it once.
    repeatable: bool,
}

struct Answer {
    headers: HeaderMap,
    body: Value,
}

impl Client {
    /// Makes no request. Call it inside the tokio runtime.
    pub fn new(host: Host) -> anyhow::Result<Self> {
        // Unlike octocrab's own transport, reqwest honours the proxy variables.
        let transport = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60))
            .build()?;
        let connect = |base: &str| {
            Octocrab::builder()
                .personal_token(host.token.clone())
                .base_uri(base)
                .and_then(|builder| builder.build_with_reqwest(transport.clone()))
                .with_context(|| format!("{base} is not an address of GitHub's API"))
        };
        let rest = connect(&host.api_url)?;
        let graphql = connect(&Url::parse(&host.graphql_url)?.origin().ascii_serialization())?;
        Ok(Self { host, rest, graphql, roles: Mutex::default() })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &str,
        needs: Permission,
    ) -> Result<T, Error> {
        self.get_url(&self.url(path), needs).await?.parse()
    }

    /// Every page of a list. `path` may have a query.
    pub async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        needs: Permission,
    ) -> Result<Vec<T>, Error> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut next = Some(self.url(&format!("{path}{separator}per_page=100")));
        let mut items = Vec::new();
        while let Some(url) = next {
            let page = self.get_url(&url, needs).await?;
            next = page.next_page();
            items.append(&mut page.parse()?);
        }
        Ok(items)
    }

    /// A write that may safely happen twice, such as an edit or a commit status.
    pub async fn set<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
        needs: Permission,
    ) -> Result<T, Error> {
        let (url, body) = (&self.url(path), Some(body));
        self.send(Request { method: &method, url, body, needs, repeatable: true }).await?.parse()
    }

    /// Posts something exactly once. GitHub can store it and still answer 502, so after a lost
    /// answer `exists` looks for it, and only a sure "no" leads to another attempt.
    pub async fn create(
        &self,
        path: &str,
        body: &Value,
        needs: Permission,
        exists: impl AsyncFn() -> Result<bool, Error>,
    ) -> Result<(), Error> {
        let (url, body) = (&self.url(path), Some(body));
        let request = Request { method: &Method::POST, url, body, needs, repeatable: false };
        // A request that timed out may still be at work, so the look comes after a pause.
        let mut pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_secs(2)).build().peekable();
        loop {
            let lost = match self.send(request).await {
                Err(lost @ Error::Unanswered(_)) => lost,
                answered => return answered.map(drop),
            };
            tokio::time::sleep(pauses.next().unwrap_or_default()).await;
            match exists().await {
                Ok(true) => return Ok(()),
                Ok(false) if pauses.peek().is_some() => {}
                _ => return Err(lost),
            }
        }
    }

    /// Replaces the text of an issue or of a comment.
    pub async fn edit(&self, path: &str, text: &str, needs: Permission) -> Result<(), Error> {
        let body = json!({ "body": text });
        self.set::<IgnoredAny>(Method::PATCH, path, &body, needs).await.map(drop)
    }

    /// The `data` of a query, or of a mutation that may safely happen twice.
    pub async fn graphql<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
        needs: Permission,
    ) -> Result<T, Error> {
        let body = json!({ "query": query, "variables": variables });
        let (url, body) = (&self.host.graphql_url, Some(&body));
        let request = Request { method: &Method::POST, url, body, needs, repeatable: true };
        let mut answer = self.send(request).await?;
        answer.body = answer.body["data"].take();
        answer.parse()
    }

    fn url(&self, path: &str) -> String {
        format!("{}/repos/{}{path}", self.host.api_url, self.host.repository)
    }

    async fn get_url(&self, url: &str, needs: Permission) -> Result<Answer, Error> {
        self.send(Request { method: &Method::GET, url, body: None, needs, repeatable: true }).await
    }

    async fn send(&self, request: Request<'_>) -> Result<Answer, Error> {
        (|| self.attempt(request))
            .retry(backoff())
            .adjust(|error, pause| match error {
                Error::RateLimited { wait } if *wait <= LONGEST_WAIT => pause.and(Some(*wait)),
                Error::Unanswered(_) if request.repeatable => pause,
                _ => None,
            })
            .await
    }

    async fn attempt(&self, request: Request<'_>) -> Result<Answer, Error> {
        let is_graphql = request.url == self.host.graphql_url;
        let octocrab = if is_graphql { &self.graphql } else { &self.rest };
        let head = http::Request::builder()
            .method(request.method)
            .uri(request.url)
            .header(http::header::ACCEPT, "application/vnd.github+json");
        let built = octocrab.build_request(head, request.body).map_err(unanswered)?;
        let response = octocrab.execute(built).await.map_err(unanswered)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let text = octocrab.body_to_string(response).await.map_err(unanswered)?;
        if !status.is_success() {
            return Err(Error::of_answer(status, &headers, &text, request.needs));
        }
        let body: Value = serde_json::from_str(&text).map_err(malformed)?;
        if is_graphql && !body["errors"][0].is_null() {
            return Err(Error::of_graphql(&body, &headers, request.needs));
        }
        Ok(Answer { headers, body })
    }
}

impl Answer {
    fn parse<T: DeserializeOwned>(self) -> Result<T, Error> {
        serde_path_to_error::deserialize(self.body).map_err(malformed)
    }

    fn next_page(&self) -> Option<String> {
        let links = self.headers.get(http::header::LINK)?.to_str().ok()?;
        let (before, _) = links.split_once(r#">; rel="next""#)?;
        Some(before.rsplit_once('<')?.1.to_owned())
    }
}

/// Pauses of 0.5, 1.5 and 4.5 seconds.
fn backoff() -> ExponentialBuilder {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_factor(3.0)
}

/// octocrab's own text is a variant's name and a backtrace; the cause is at the end of the chain.
fn unanswered(error: octocrab::Error) -> Error {
    Error::Unanswered(anyhow::Error::new(error).root_cause().to_string())
}

fn malformed(error: impl std::fmt::Display) -> Error {
    Error::Malformed(error.to_string())
}
