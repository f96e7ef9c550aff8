//! Finds out what the token may do, with requests that only read.

use octocrab::FromResponse;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::{GitHubClient, send};
use super::error::Permission;
use crate::forge::error::Repeat;
use crate::forge::{ForgeError, ForgeErrorKind, Grant, TokenGrants};

#[derive(Deserialize)]
struct AccessJson {
    private: bool,
    default_branch: String,
    #[serde(default)]
    archived: bool,
    /// The role of the token's owner, which the token itself may not have in full.
    permissions: Option<RoleJson>,
}

#[derive(Deserialize)]
struct RoleJson {
    push: bool,
}

/// `route` is the repository's own.
pub async fn read(client: &GitHubClient, route: &str) -> Result<TokenGrants, ForgeError> {
    let (scopes, repository) = send(Repeat::Safe, Permission::ReadContents, || async {
        let response = octocrab::map_github_error(client.api._get(route).await?).await?;
        Ok((scopes_in(response.headers()), AccessJson::from_response(response).await?))
    })
    .await?;

    let probe = async |path: String, needs| match client
        .get::<IgnoredAny>(&format!("{route}{path}"), needs)
        .await
    {
        Ok(_) => Grant::Given,
        Err(error) if error.kind == ForgeErrorKind::Forbidden => Grant::Missing(error.message),
        Err(error) => Grant::Unknown(error.message),
    };
    let branch = utf8_percent_encode(&repository.default_branch, NON_ALPHANUMERIC);
    let may_push = repository.permissions.as_ref().map(|role| role.push);
    let by_scope = |also, needs| write_grant(&repository, &scopes, also, needs);
    Ok(TokenGrants {
        read_code: probe(format!("/compare/{branch}...{branch}"), Permission::ReadContents).await,
        read_pull_requests: probe("/pulls?per_page=1".into(), Permission::ReadPullRequests).await,
        comment: by_scope(None, Permission::WritePullRequests),
        set_status: match (by_scope(Some("repo:status"), Permission::WriteStatuses), may_push) {
            (Grant::Given, Some(false)) => {
                Grant::Missing("Use the token of someone with write access".to_owned())
            }
            (Grant::Given, None) => Grant::Unknown("Its owner needs write access".to_owned()),
            (grant, _) => grant,
        },
    })
}

/// Only a classic or OAuth token has scopes, and GitHub lists them in each answer.
/// <https://docs.github.com/enterprise-server@3.2/apps/building-oauth-apps/understanding-scopes-for-oauth-apps/>
fn scopes_in(headers: &http::HeaderMap) -> Vec<String> {
    let listed = headers.get("x-oauth-scopes").and_then(|value| value.to_str().ok());
    let scopes = listed.unwrap_or_default().split(',').map(str::trim);
    scopes.filter(|scope| !scope.is_empty()).map(str::to_owned).collect()
}

/// `also` is a narrower scope that is enough too.
fn write_grant(
    repository: &AccessJson,
    scopes: &[String],
    also: Option<&str>,
    needs: Permission,
) -> Grant {
    let is_enough = |scope: &String| {
        scope == "repo" || (scope == "public_repo" && !repository.private) || also == Some(scope)
    };
    if repository.archived {
        Grant::Missing("The repository is archived: unarchive it".to_owned())
    } else if scopes.is_empty() {
        Grant::Unknown(format!("Only a write would show it: check that it has `{needs}`"))
    } else if scopes.iter().any(is_enough) {
        Grant::Given
    } else {
        Grant::Missing("Give it the scope `repo`".to_owned())
    }
}
