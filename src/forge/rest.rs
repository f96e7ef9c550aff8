//! A small JSON client for the hosts that have no SDK.

use std::time::Duration;

use http::header::{AUTHORIZATION, LINK, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use itertools::Itertools;
use reqwest::redirect::Policy;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::error::{
    ForgeError, ForgeErrorKind, Remedy, Repeat, UNNAMED_WAIT, short_cause, with_retries,
};
use super::values::HostTraits;

const MAX_ANSWER_BYTES: usize = 64 << 20;
pub const MAX_PAGES: usize = 1_000;
const MAX_REDIRECTS: usize = 5;

/// A `route` starts with a slash, is already escaped, and may have a query. `needs` completes
/// "give it …" if the host refuses the token, as in "the scope `api`".
pub struct RestClient {
    host: &'static HostTraits,
    base_url: String,
    /// It follows a repository that was renamed, but never to another server.
    reader: reqwest::Client,
    /// It follows nothing, since a redirect would turn a POST into a GET that seems to succeed.
    writer: reqwest::Client,
}

impl RestClient {
    /// Makes no request. `scheme` is the word before the token in `Authorization`, such as `Bearer`.
    pub fn new(
        host: &'static HostTraits,
        base_url: &str,
        scheme: &str,
        token: &SecretString,
    ) -> anyhow::Result<Self> {
        let mut authorization =
            HeaderValue::try_from(format!("{scheme} {}", token.expose_secret()))?;
        authorization.set_sensitive(true);
        let base = Url::parse(base_url)?;
        let (origin, is_secure) = (base.origin(), base.scheme() == "https");
        let on_this_server = Policy::custom(move |next| {
            match next.url().origin() == origin && next.previous().len() <= MAX_REDIRECTS {
                true => next.follow(),
                false => next.stop(),
            }
        });
        let client = |redirects| {
            let builder = reqwest::Client::builder()
                .user_agent(concat!("agent-review/", env!("CARGO_PKG_VERSION")))
                .default_headers(HeaderMap::from_iter([(AUTHORIZATION, authorization.clone())]))
                .redirect(redirects)
                .connect_timeout(Duration::from_secs(10))
                .timeout(Duration::from_secs(60));
            // Loading certificates is slow, and plain HTTP needs none.
            if is_secure { builder } else { builder.tls_certs_only([]) }.build()
        };
        Ok(Self {
            host,
            base_url: base_url.trim_end_matches('/').to_owned(),
            reader: client(on_this_server)?,
            writer: client(Policy::none())?,
        })
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        route: &str,
        needs: &str,
    ) -> Result<T, ForgeError> {
        self.parse(&self.get_bytes(route, needs).await?.1)
    }

    /// For an answer that is not JSON, or whose headers matter.
    pub async fn get_bytes(
        &self,
        route: &str,
        needs: &str,
    ) -> Result<(HeaderMap, Vec<u8>), ForgeError> {
        let url = format!("{}{route}", self.base_url);
        with_retries(Repeat::Safe, || self.attempt(self.reader.get(&url), needs)).await
    }

    /// Every page of a list. The route's query says how long a page is.
    pub async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        needs: &str,
    ) -> Result<Vec<T>, ForgeError> {
        let path = route.split('?').next().unwrap_or(route);
        let (mut all, mut page) = (Vec::new(), route.to_owned());
        for _ in 0..MAX_PAGES {
            let (headers, body) = self.get_bytes(&page, needs).await?;
            all.extend(self.parse::<Option<Vec<T>>>(&body)?.unwrap_or_default());
            let Some(query) = next_query(&headers) else { return Ok(all) };
            page = format!("{path}?{query}");
        }
        Err(self.endless_list())
    }

    /// For a list that has more than [`MAX_PAGES`].
    pub fn endless_list(&self) -> ForgeError {
        self.error(ForgeErrorKind::Malformed, "a list has no end", "")
    }

    /// Returns the answer, or null if that is not JSON: the write has succeeded either way.
    /// A null `body` is not sent.
    pub async fn write(
        &self,
        method: Method,
        route: &str,
        body: &Value,
        repeat: Repeat,
        needs: &str,
    ) -> Result<Value, ForgeError> {
        let attempt = || {
            let request = self.writer.request(method.clone(), format!("{}{route}", self.base_url));
            self.attempt(if body.is_null() { request } else { request.json(body) }, needs)
        };
        let (_, answer) = with_retries(repeat, attempt).await?;
        Ok(serde_json::from_slice(&answer).unwrap_or_default())
    }

    pub fn error(&self, kind: ForgeErrorKind, cause: &str, needs: &str) -> ForgeError {
        let (host, address_variable) = (self.host, self.host.server_variable);
        let remedy = Remedy { host, needs, where_given: "", address_variable };
        ForgeError::explained(kind, &short_cause(cause), remedy)
    }

    pub fn parse<T: DeserializeOwned>(&self, body: &[u8]) -> Result<T, ForgeError> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body))
            .map_err(|error| self.error(ForgeErrorKind::Malformed, &error.to_string(), ""))
    }

    async fn attempt(
        &self,
        request: reqwest::RequestBuilder,
        needs: &str,
    ) -> Result<(HeaderMap, Vec<u8>), ForgeError> {
        let lost = |error: reqwest::Error| {
            let cause = anyhow::Error::new(error.without_url()).root_cause().to_string();
            self.error(ForgeErrorKind::Unanswered, &cause, needs)
        };
        let mut response = request.send().await.map_err(lost)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_ANSWER_BYTES {
                return Err(self.error(ForgeErrorKind::Rejected, "its answer is too large", needs));
            }
        }
        if status.is_success() {
            return Ok((headers, body));
        }
        let cause = format!("{} {}", status.as_str(), cause_in(status, &body));
        Err(self.error(kind_of(status, &headers), &cause, needs))
    }
}

fn kind_of(status: StatusCode, headers: &HeaderMap) -> ForgeErrorKind {
    let wait = headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    match (status.as_u16(), wait.map(Duration::from_secs)) {
        (300..=399, _) => ForgeErrorKind::Malformed,
        (401, _) => ForgeErrorKind::BadToken,
        (429, wait) | (403, wait @ Some(_)) => {
            ForgeErrorKind::RateLimited(wait.unwrap_or(UNNAMED_WAIT))
        }
        (403, None) => ForgeErrorKind::Forbidden,
        (404, _) => ForgeErrorKind::NotFound,
        (408 | 500.., _) => ForgeErrorKind::Unanswered,
        _ => ForgeErrorKind::Rejected,
    }
}

/// A gateway's error page is not JSON, and says no more than its status.
fn cause_in(status: StatusCode, body: &[u8]) -> String {
    if status.is_redirection() {
        return "a redirect, so the server or the repository has moved".to_owned();
    }
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let causes = ["message", "error", "error_description"].map(|key| match &answer[key] {
        Value::Null => None,
        Value::String(text) => Some(text.trim_start_matches(status.as_str()).to_owned()),
        fields => Some(fields.to_string()),
    });
    causes.into_iter().flatten().join(": ")
}

/// Only the query is taken, since a server behind a proxy may name an address that is not ours.
fn next_query(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let mut links = values.flat_map(|value| value.split('<')).filter_map(|it| it.split_once('>'));
    let (address, _) = links.find(|(_, parameters)| parameters.contains(r#"rel="next""#))?;
    Some(address.split_once('?')?.1)
}
