//! Requests about one repository on a Gitea server.

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use http::Method;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::signature::Signer;
use super::wire::GiteaUser;
use crate::forge::error::Repeat;
use crate::forge::host::{require_owner_and_name, token_in, url_in};
use crate::forge::rest::{MAX_PAGES, RestClient};
use crate::forge::{ForgeError, HostTraits};
use crate::settings::variable;

pub const TRAITS: HostTraits = HostTraits {
    name: "Gitea",
    name_words: &["gitea", "forgejo", "codeberg"],
    token_variable: "GITEA_TOKEN",
    server_variable: "GITEA_SERVER_URL",
    usual_bot: None,
    comments_start_jobs: true,
    replies_start_jobs: true,
    heeds_comments_on_forks: false,
    has_code_scanning: false,
    has_workflow_commands: false,
    suggestion_info: |_| None,
};

/// What a token needs, in the words of the page on which it is made.
pub const NEEDS: &str = "read and write for `repository` and `issue`, and read for `user`";
/// The longest page that a server gives, unless it was set up otherwise.
pub const PAGE_LENGTH: usize = 50;
/// A server is often one small machine.
const MAX_AT_ONCE: usize = 8;

pub struct GiteaClient {
    pub rest: RestClient,
    /// Without a final slash.
    pub server: String,
    /// `owner/name`.
    pub repository: String,
    pub token: SecretString,
    pub signer: Signer,
    viewer: OnceCell<String>,
}

/// Whether this is a job of Gitea's or Forgejo's own CI.
pub fn is_running() -> bool {
    variable("GITEA_ACTIONS").or(variable("FORGEJO_ACTIONS")).is_some()
}

/// Its runner names the server in GitHub's variable.
pub fn server_url() -> Result<Option<String>> {
    match url_in(TRAITS.server_variable)? {
        None if is_running() => url_in("GITHUB_SERVER_URL"),
        named => Ok(named),
    }
}

impl GiteaClient {
    pub fn new(repository: &str) -> Result<Self> {
        require_owner_and_name(repository)?;
        let server =
            server_url()?.context("GITEA_SERVER_URL is not set: set it to https://HOST")?;
        let advice = format!("make a token at {server}/user/settings/applications, with {NEEDS}");
        let token = token_in(TRAITS.token_variable, &advice)?;
        Ok(Self {
            rest: RestClient::new(&TRAITS, &format!("{server}/api/v1"), "token", &token)?,
            signer: Signer::new(repository, &token),
            repository: repository.to_owned(),
            viewer: OnceCell::new(),
            server,
            token,
        })
    }

    pub async fn viewer(&self) -> Result<&str, ForgeError> {
        let ask = async || Ok(self.rest.get::<GiteaUser>("/user", NEEDS).await?.login);
        self.viewer.get_or_try_init(ask).await.map(String::as_str)
    }

    /// Here and below, `path` follows the repository's own route.
    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, ForgeError> {
        self.rest.get(&self.route(path), NEEDS).await
    }

    /// One page of a list, counted from 1, and the length of the whole list.
    pub async fn page<T: DeserializeOwned>(
        &self,
        path: &str,
        page: usize,
    ) -> Result<(Vec<T>, usize), ForgeError> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let route = self.route(&format!("{path}{joint}limit={PAGE_LENGTH}&page={page}"));
        let (headers, body) = self.rest.get_bytes(&route, NEEDS).await?;
        let total = headers.get("x-total-count").and_then(|it| it.to_str().ok()?.parse().ok());
        Ok((self.rest.parse::<Option<_>>(&body)?.unwrap_or_default(), total.unwrap_or(0)))
    }

    /// Not every list links to its next page, so this goes by the total.
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, ForgeError> {
        let mut all = Vec::new();
        for page in 1..=MAX_PAGES {
            let (items, total) = self.page(path, page).await?;
            let is_last = items.is_empty() || all.len() + items.len() >= total;
            all.extend(items);
            if is_last {
                return Ok(all);
            }
        }
        Err(self.rest.endless_list())
    }

    pub async fn write(
        &self,
        method: Method,
        path: &str,
        body: Value,
        repeat: Repeat,
    ) -> Result<(), ForgeError> {
        self.rest.write(method, &self.route(path), &body, repeat, NEEDS).await.map(drop)
    }

    fn route(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.repository)
    }
}

/// The answers to `requests`, in their order.
pub async fn several<T>(
    requests: Vec<impl Future<Output = Result<T, ForgeError>>>,
) -> Result<Vec<T>, ForgeError> {
    futures::stream::iter(requests).buffered(MAX_AT_ONCE).try_collect().await
}
