//! Which GitHub and which repository, and the token that opens it.

use anyhow::ensure;
use secrecy::SecretString;

use crate::forge::host::{require_owner_and_name, token_in, url_in};

const PUBLIC_SERVER: &str = "https://github.com";

/// A repository on github.com or on an Enterprise Server. URLs have no final slash.
#[derive(Debug, Clone)]
pub struct GitHubHost {
    pub server_url: String,
    pub api_url: String,
    pub graphql_url: String,
    /// `owner/name`.
    pub repository: String,
    pub token: SecretString,
}

impl GitHubHost {
    /// `repository` on the server that the environment names.
    pub fn named(repository: &str) -> anyhow::Result<Self> {
        require_owner_and_name(repository)?;
        let token = token_in(
            "GITHUB_TOKEN",
            "pass `${{ github.token }}` in a workflow, or the output of `gh auth token` elsewhere",
        )?;

        let server_url = Self::server_url()?;
        let (api_url, graphql_url) = (url_in("GITHUB_API_URL")?, url_in("GITHUB_GRAPHQL_URL")?);
        // Guessing one address from another could send the token to the wrong server.
        ensure!(
            api_url.is_some() == graphql_url.is_some()
                && (api_url.is_some() || server_url == PUBLIC_SERVER),
            "a server other than github.com needs both GITHUB_API_URL (https://HOST/api/v3) \
             and GITHUB_GRAPHQL_URL (https://HOST/api/graphql)"
        );
        Ok(Self {
            server_url,
            api_url: api_url.unwrap_or_else(|| "https://api.github.com".to_owned()),
            graphql_url: graphql_url.unwrap_or_else(|| "https://api.github.com/graphql".to_owned()),
            repository: repository.to_owned(),
            token,
        })
    }

    pub fn server_url() -> anyhow::Result<String> {
        Ok(url_in("GITHUB_SERVER_URL")?.unwrap_or_else(|| PUBLIC_SERVER.to_owned()))
    }
}
