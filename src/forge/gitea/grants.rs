//! What a person and the token may do, from requests that only read.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::client::{GiteaClient, NEEDS};
use super::wire::{GiteaRepository, GiteaUser};
use crate::forge::host::{escaped_path, is_name};
use crate::forge::{ForgeError, ForgeErrorKind, Grant, Role, TokenGrants};

pub async fn role_of(client: &GiteaClient, login: &str) -> Result<Role, ForgeError> {
    if !is_name(login) {
        return Ok(Role::Reader);
    }
    match client.get::<Value>(&format!("/collaborators/{login}/permission")).await {
        Ok(answer) => Ok(match answer["permission"].as_str() {
            Some("owner" | "admin") => Role::Admin,
            Some("write") => Role::Writer,
            _ => Role::Reader,
        }),
        Err(error) if error.kind == ForgeErrorKind::NotFound => Ok(Role::Reader),
        // Only the repository's administrators may ask about others.
        Err(error) if error.kind == ForgeErrorKind::Forbidden => {
            role_as_assignee(client, login).await
        }
        Err(error) => Err(error),
    }
}

/// Those who can be assigned are those who can write, and the members of teams that only read.
async fn role_as_assignee(client: &GiteaClient, login: &str) -> Result<Role, ForgeError> {
    let assignees: Vec<GiteaUser> = client.get("/assignees").await?;
    if !assignees.iter().any(|user| user.login.eq_ignore_ascii_case(login)) {
        return Ok(Role::Reader);
    }
    if client.get::<GiteaRepository>("").await?.owner.login.eq_ignore_ascii_case(login) {
        return Ok(Role::Admin);
    }
    require_no_reading_team(client).await.map(|()| Role::Writer)
}

async fn require_no_reading_team(client: &GiteaClient) -> Result<(), ForgeError> {
    let can_write = |team: &Value| {
        [&team["permission"], &team["units_map"]["repo.code"]]
            .iter()
            .any(|access| matches!(access.as_str(), Some("write" | "admin" | "owner")))
    };
    match client.get::<Vec<Value>>("/teams").await {
        Ok(teams) if teams.iter().all(can_write) => Ok(()),
        // A person's repository has no teams.
        Err(error) if error.kind == ForgeErrorKind::Rejected => Ok(()),
        Err(error) if error.kind != ForgeErrorKind::Forbidden => Err(error),
        _ => Err(ForgeError {
            kind: ForgeErrorKind::Forbidden,
            message: format!(
                "Gitea tells only an administrator of {} who can write to it, since a team has only read access: give {} that role",
                client.repository,
                client.viewer().await?
            ),
        }),
    }
}

pub async fn of_token(client: &GiteaClient) -> Result<TokenGrants, ForgeError> {
    let repository: GiteaRepository = client.get("").await?;
    let grant = |answer: Result<(), ForgeError>| match answer {
        Ok(()) => Grant::Given,
        Err(error) if error.kind == ForgeErrorKind::Forbidden => Grant::Missing(error.message),
        Err(error) => Grant::Unknown(error.message),
    };
    let probe = async |path: &str| client.get::<IgnoredAny>(path).await.map(drop);
    let read_pull_requests = async {
        probe("/pulls?limit=1").await?;
        probe("/issues/comments?limit=1").await?;
        // A review must know whose comments count.
        if repository.permissions.admin { Ok(()) } else { require_no_reading_team(client).await }
    };
    let write = || match &repository {
        it if it.archived => Grant::Missing("The repository is archived: unarchive it".to_owned()),
        it if !it.permissions.push => {
            Grant::Missing("Give its account write access to the repository".to_owned())
        }
        _ => Grant::Unknown(format!("Only a write would show it: check that it has {NEEDS}")),
    };
    let branch = format!("/branches/{}", escaped_path(&repository.default_branch));
    Ok(TokenGrants {
        read_code: grant(probe(&branch).await),
        read_pull_requests: grant(read_pull_requests.await),
        comment: write(),
        set_status: write(),
    })
}
