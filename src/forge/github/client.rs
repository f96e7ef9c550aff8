//! Sends requests through octocrab, with our own retries.
//!
//! octocrab's retries are off, because they resend a POST after a 502 although GitHub may have
//! stored it. See <https://github.com/reviewdog/reviewdog/issues/355>.

use std::time::Duration;

use anyhow::Context;
use octocrab::{FromResponse, Octocrab, Page};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::error::{Permission, explain, from_graphql, from_octocrab};
use super::host::GitHubHost;
use crate::forge::error::{Repeat, with_retries};
use crate::forge::{ForgeError, ForgeErrorKind};

/// Each method's `needs` is the permission to name if GitHub refuses.
pub struct GitHubClient {
    pub api: Octocrab,
    /// An Enterprise Server has its GraphQL endpoint outside the REST API's path.
    graphql: Octocrab,
    graphql_path: String,
}

impl GitHubClient {
    /// Makes no request. Call it inside the tokio runtime.
    pub fn new(host: &GitHubHost) -> anyhow::Result<Self> {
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
        let graphql_url = Url::parse(&host.graphql_url)?;
        let graphql = connect(&graphql_url.origin().ascii_serialization())?;
        Ok(Self {
            api: connect(&host.api_url)?,
            graphql,
            graphql_path: graphql_url.path().to_owned(),
        })
    }

    /// Answers are read into small types of our own. octocrab's models require dozens of fields
    /// that we do not use, and fail on a value that GitHub adds later.
    pub async fn get<T: DeserializeOwned + Send>(
        &self,
        route: &str,
        needs: Permission,
    ) -> Result<T, ForgeError> {
        send(Repeat::Safe, needs, || self.api.get(route, None::<&()>)).await
    }

    /// Every page of a list.
    pub async fn list<T: DeserializeOwned + Send>(
        &self,
        route: &str,
        query: &[(&str, &str)],
        needs: Permission,
    ) -> Result<Vec<T>, ForgeError> {
        let query = [query, &[("per_page", "100")]].concat();
        let all = || async {
            self.api.all_pages(self.api.get::<Page<T>, _, _>(route, Some(&query)).await?).await
        };
        send(Repeat::Safe, needs, all).await
    }

    /// The `data` of a query, or of a mutation that may safely happen twice.
    ///
    /// `Octocrab::graphql` drops the headers and each error's `type`, without which a rate limit
    /// cannot be waited out or told from a missing permission.
    pub async fn graphql<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: &Value,
        needs: Permission,
    ) -> Result<T, ForgeError> {
        let body = json!({ "query": query, "variables": variables });
        let post = || async {
            let response = self.graphql._post(&self.graphql_path, Some(&body)).await?;
            let response = octocrab::map_github_error(response).await?;
            Ok((response.headers().clone(), Value::from_response(response).await?))
        };
        let attempt = || async {
            let (headers, mut answer) =
                post().await.map_err(|error| from_octocrab(error, needs))?;
            match answer["errors"].as_array().filter(|errors| !errors.is_empty()) {
                Some(errors) => Err(from_graphql(errors, &headers, needs)),
                None => Ok(answer["data"].take()),
            }
        };
        let data = serde_path_to_error::deserialize(with_retries(Repeat::Safe, attempt).await?);
        data.map_err(|error| explain(ForgeErrorKind::Malformed, &error.to_string(), needs))
    }
}

/// Makes one of octocrab's calls.
pub async fn send<T, F>(
    repeat: Repeat,
    needs: Permission,
    call: impl Fn() -> F,
) -> Result<T, ForgeError>
where
    F: Future<Output = octocrab::Result<T>>,
{
    with_retries(repeat, || async { call().await.map_err(|error| from_octocrab(error, needs)) })
        .await
}

/// Like [`send`], for a write whose answer is not needed. It has succeeded even if that answer does
/// not fit octocrab's model.
pub async fn write<T, F>(
    repeat: Repeat,
    needs: Permission,
    call: impl Fn() -> F,
) -> Result<(), ForgeError>
where
    F: Future<Output = octocrab::Result<T>>,
{
    let written = || async {
        match call().await {
            Err(octocrab::Error::Json { source, .. }) if source.inner().is_data() => Ok(()),
            answered => answered.map(drop),
        }
    };
    send(repeat, needs, written).await
}
