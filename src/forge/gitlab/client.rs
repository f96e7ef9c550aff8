//! Requests about one project, to the REST API and to GraphQL.

use std::fmt::Display;

use anyhow::ensure;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::forge::error::Repeat;
use crate::forge::host::is_name;
use crate::forge::rest::RestClient;
use crate::forge::{ForgeError, ForgeErrorKind, HostTraits, if_found};

pub const TO_READ: &str = "the scope `read_api` and the role Reporter";
pub const TO_WRITE: &str = "the scope `api` and the role Developer";

/// GitLab reads a larger number as this one, and would then replace too few lines.
const MAX_LINES_ABOVE: u32 = 100;

pub const TRAITS: HostTraits = HostTraits {
    name: "GitLab",
    name_words: &["gitlab"],
    token_variable: "GITLAB_TOKEN",
    server_variable: "CI_SERVER_URL",
    usual_bot: None,
    comments_start_jobs: false,
    replies_start_jobs: false,
    heeds_comments_on_forks: false,
    has_code_scanning: false,
    has_workflow_commands: false,
    suggestion_info: |lines| {
        let above = lines.saturating_sub(1);
        (above <= MAX_LINES_ABOVE).then(|| format!("suggestion:-{above}+0"))
    },
};

pub struct GitLabClient {
    pub rest: RestClient,
    /// Such as `group/subgroup/name`.
    pub path: String,
    project: OnceCell<ProjectJson>,
}

#[derive(Deserialize)]
pub struct ProjectJson {
    pub path_with_namespace: String,
    pub visibility: String,
    pub issues_access_level: Option<String>,
    /// An empty repository has none.
    pub default_branch: Option<String>,
    #[serde(default)]
    pub archived: bool,
    pub resolve_outdated_diff_discussions: Option<bool>,
}

#[derive(Deserialize)]
pub struct UserJson {
    pub username: String,
}

impl GitLabClient {
    pub fn new(server: &str, path: &str, token: &SecretString) -> anyhow::Result<Self> {
        ensure!(is_project(path), "{path:?} is not a project: write it as GROUP/NAME");
        let rest = RestClient::new(&TRAITS, &format!("{server}/api"), "Bearer", token)?;
        Ok(Self { rest, path: path.to_owned(), project: OnceCell::new() })
    }

    /// The whole route of something `below` the project.
    pub fn route(&self, below: &str) -> String {
        format!("/v4/projects/{}{below}", escaped(&self.path))
    }

    pub async fn project(&self) -> Result<&ProjectJson, ForgeError> {
        self.project.get_or_try_init(|| self.get("")).await
    }

    pub async fn get<T: DeserializeOwned>(&self, below: &str) -> Result<T, ForgeError> {
        self.rest.get(&self.route(below), TO_READ).await
    }

    pub async fn find<T: DeserializeOwned>(&self, below: &str) -> Result<Option<T>, ForgeError> {
        if_found(self.get(below).await)
    }

    /// Every page of a list. `query` is already escaped.
    pub async fn list<T: DeserializeOwned>(
        &self,
        below: &str,
        query: &str,
    ) -> Result<Vec<T>, ForgeError> {
        self.rest.list(&self.route(&format!("{below}?{query}&per_page=100")), TO_READ).await
    }

    pub async fn create(&self, below: &str, fields: Value) -> Result<(), ForgeError> {
        let route = self.route(below);
        self.rest.write(Method::POST, &route, &fields, Repeat::Never, TO_WRITE).await.map(drop)
    }

    /// Runs a query that asks for `currentUser`, with the project's path as `$path`.
    pub async fn query<T: DeserializeOwned>(
        &self,
        document: &str,
        mut variables: Value,
    ) -> Result<T, ForgeError> {
        variables["path"] = self.path.as_str().into();
        let data = self.graphql(document, variables, TO_READ).await?;
        // GraphQL may take a token that it does not know for none, and then shows what is public.
        if data["currentUser"].is_null() {
            return Err(self.rest.error(ForgeErrorKind::BadToken, "it is nobody's", TO_READ));
        }
        serde_path_to_error::deserialize(data)
            .map_err(|error| self.rest.error(ForgeErrorKind::Malformed, &error.to_string(), ""))
    }

    /// Runs a mutation that does no harm if it is sent twice. It must call its field `result`.
    pub async fn mutate(&self, document: &str, variables: Value) -> Result<(), ForgeError> {
        let data = self.graphql(document, variables, TO_WRITE).await?;
        let (kind, cause) = match data["result"]["errors"].as_array().map(|errors| errors.first()) {
            Some(None) => return Ok(()),
            Some(Some(error)) => (ForgeErrorKind::Rejected, error.as_str().unwrap_or_default()),
            None => (ForgeErrorKind::Malformed, "it has no result"),
        };
        Err(self.rest.error(kind, cause, TO_WRITE))
    }

    /// GraphQL answers null for what does not exist, and for what the token may not see.
    pub fn missing(&self, what: impl Display) -> ForgeError {
        self.rest.error(ForgeErrorKind::NotFound, &format!("no {what} in {}", self.path), TO_READ)
    }

    async fn graphql(
        &self,
        document: &str,
        variables: Value,
        needs: &str,
    ) -> Result<Value, ForgeError> {
        let request = json!({ "query": document, "variables": variables });
        let mut answer =
            self.rest.write(Method::POST, "/graphql", &request, Repeat::Safe, needs).await?;
        let (kind, cause) = match answer["errors"][0]["message"].as_str() {
            None if answer["data"].is_object() => return Ok(answer["data"].take()),
            None => (ForgeErrorKind::Malformed, "it has no data"),
            Some(cause) if cause.contains("does not exist or you don't have permission") => {
                (ForgeErrorKind::NotFound, cause)
            }
            Some(cause) if cause.starts_with("Timeout") || cause.contains("timed out") => {
                (ForgeErrorKind::Unanswered, cause)
            }
            Some(cause) => (ForgeErrorKind::Rejected, cause),
        };
        Err(self.rest.error(kind, cause, needs))
    }
}

/// Whether `path` can be that of a project, in a group at any depth.
pub fn is_project(path: &str) -> bool {
    path.contains('/') && path.split('/').all(|part| is_name(part) && part != "-")
}

/// `text` as one part of a route, or as a value in its query.
pub fn escaped(text: &str) -> impl Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, ESCAPED)
}
