//! What a person, or the token itself, may do in the project.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::{GitLabClient, TO_READ, UserJson, escaped};
use crate::forge::{ForgeError, ForgeErrorKind, Grant, Role, TokenGrants};

/// <https://docs.gitlab.com/api/members/#roles>
const DEVELOPER: u32 = 30;
const OWNER: u32 = 50;

#[derive(Deserialize)]
struct MemberJson {
    username: String,
    access_level: u32,
    state: String,
    /// A member who waits for a seat has no rights yet.
    membership_state: Option<String>,
}

#[derive(Deserialize)]
struct AccessTokenJson {
    scopes: Vec<String>,
}

pub async fn viewer(client: &GitLabClient) -> Result<String, ForgeError> {
    Ok(client.rest.get::<UserJson>("/v4/user", TO_READ).await?.username)
}

/// Members of the groups above the project count too.
pub async fn role_of(client: &GitLabClient, login: &str) -> Result<Role, ForgeError> {
    if login.is_empty() {
        return Ok(Role::Reader);
    }
    // The search also finds other people, by their names.
    let found: Vec<MemberJson> =
        client.list("/members/all", &format!("query={}", escaped(login))).await?;
    let is_it = |member: &&MemberJson| {
        member.username.eq_ignore_ascii_case(login)
            && member.state == "active"
            && member.membership_state.as_ref().is_none_or(|state| state == "active")
    };
    Ok(match found.iter().filter(is_it).map(|member| member.access_level).max() {
        Some(OWNER..) => Role::Admin,
        Some(DEVELOPER..) => Role::Writer,
        _ => Role::Reader,
    })
}

pub async fn of_token(client: &GitLabClient) -> Result<TokenGrants, ForgeError> {
    let project = client.project().await?;
    let role = role_of(client, &viewer(client).await?).await?;
    // Project and group tokens answer here too. An OAuth token does not.
    let token = client.rest.get::<AccessTokenJson>("/v4/personal_access_tokens/self", TO_READ);
    let scopes = token.await.ok().map(|token| token.scopes);
    let has_scope = |wanted: &[&str]| {
        scopes.as_ref().map(|scopes| scopes.iter().any(|scope| wanted.contains(&scope.as_str())))
    };
    let probe = async |below| match client.get::<IgnoredAny>(below).await {
        Ok(_) => Grant::Given,
        Err(error)
            if matches!(error.kind, ForgeErrorKind::Forbidden | ForgeErrorKind::NotFound) =>
        {
            Grant::Missing(error.message)
        }
        Err(error) => Grant::Unknown(error.message),
    };
    let write = || match has_scope(&["api"]) {
        _ if project.archived => Grant::Missing("The project is archived: unarchive it".to_owned()),
        Some(true) => Grant::Given,
        Some(false) => Grant::Missing("Make a token with the scope `api`".to_owned()),
        None => Grant::Unknown("Check that it has the scope `api`".to_owned()),
    };
    Ok(TokenGrants {
        read_code: match has_scope(&["api", "read_repository", "write_repository"]) {
            // git cannot fetch with `read_api` alone.
            Some(false) => {
                Grant::Missing("Make a token with `api` or `read_repository`".to_owned())
            }
            _ => probe("/repository/commits?per_page=1").await,
        },
        read_pull_requests: probe("/merge_requests?per_page=1").await,
        comment: write(),
        set_status: match write() {
            Grant::Given if role == Role::Reader => {
                Grant::Missing("Make a token with the role Developer".to_owned())
            }
            grant => grant,
        },
    })
}
