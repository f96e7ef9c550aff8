//! Reads the variables and the event that GitHub Actions gives a job.

use anyhow::bail;

use super::host::GitHubHost;
use crate::forge::actions::{self, EventPayload};
use crate::forge::{CiEvent, CiJob, CommentEvent, PushEvent, SecretAccess};
use crate::settings::variable;

const DEPENDABOT: &str = "dependabot[bot]";

pub fn ci_job() -> CiJob {
    actions::ci_job(|repository| {
        let (server, run) = (GitHubHost::server_url().ok()?, variable("GITHUB_RUN_ID")?);
        Some(format!("{server}/{repository}/actions/runs/{run}"))
    })
}

pub fn parse(name: &str, payload: &EventPayload) -> anyhow::Result<CiEvent> {
    let (json, action) = (&payload.json, payload.action());
    let push = |of_fork| payload.push(access(payload, of_fork)).map(CiEvent::Push);
    Ok(match (name, action) {
        ("pull_request" | "pull_request_target", "closed") => {
            CiEvent::Ignored("The pull request is closed.".to_owned())
        }
        ("pull_request" | "pull_request_target", "edited") if json["changes"]["base"].is_null() => {
            CiEvent::Ignored("The edit left the base branch as it was.".to_owned())
        }
        ("pull_request", _) => push(SecretAccess::Withheld)?,
        ("pull_request_target", _) => push(SecretAccess::GrantedToFork)?,
        ("issue_comment" | "pull_request_review_comment", "edited" | "deleted") => {
            CiEvent::Ignored(format!("The comment was {action}, and only new comments count."))
        }
        ("issue_comment" | "pull_request_review_comment", _) => comment(payload)?,
        ("workflow_run", _) => CiEvent::Push(workflow_run(payload)?),
        ("merge_group", _) => CiEvent::MergeGroup {
            base: payload.commit("/merge_group/base_sha").ok(),
            head: payload.commit("/merge_group/head_sha")?,
        },
        ("schedule" | "workflow_dispatch", _) => CiEvent::Schedule,
        _ => bail!(
            "agent-review has nothing to do for it. Run on pull_request, pull_request_target, workflow_run, \
             issue_comment, pull_request_review_comment, merge_group, schedule or \
             workflow_dispatch"
        ),
    })
}

fn comment(payload: &EventPayload) -> anyhow::Result<CiEvent> {
    let (author, body) = (payload.text("/comment/user/login")?, payload.text("/comment/body")?);
    if payload.json["comment"]["user"]["type"] == "Bot" {
        return Ok(CiEvent::Ignored("The comment is a bot's.".to_owned()));
    }
    let id = payload.number("/comment/id")?;
    let in_thread = payload.json["issue"].is_null();
    if !in_thread && !payload.json["issue"]["pull_request"].is_object() {
        return Ok(CiEvent::Ignored("The comment is not on a pull request.".to_owned()));
    }
    let (number, access) = match in_thread {
        true => (payload.number("/pull_request/number")?, access(payload, SecretAccess::Withheld)),
        false => (payload.number("/issue/number")?, SecretAccess::Granted),
    };
    let thread = in_thread.then(|| payload.number("/comment/in_reply_to_id").unwrap_or(id));
    Ok(CiEvent::Comment(CommentEvent { number, id, author, body, thread, access }))
}

fn workflow_run(payload: &EventPayload) -> anyhow::Result<PushEvent> {
    let run = &payload.json["workflow_run"];
    let head = payload.commit("/workflow_run/head_sha")?;
    // The list may hold pull requests from this repository into a fork of it, and holds none
    // from a fork. See <https://github.com/osbuild/osbuild/issues/831>.
    let ours = run["pull_requests"].as_array().into_iter().flatten().find(|pull| {
        pull["base"]["repo"]["id"] == run["repository"]["id"]
            && pull["head"]["sha"] == run["head_sha"]
    });
    let access = if run["actor"]["login"] == DEPENDABOT {
        SecretAccess::Withheld
    } else if run["head_repository"]["full_name"] != run["repository"]["full_name"] {
        SecretAccess::GrantedToFork
    } else {
        SecretAccess::Granted
    };
    let number = ours.and_then(|pull| pull["number"].as_u64());
    let owner = run["head_repository"]["owner"]["login"].as_str();
    let branch =
        owner.zip(run["head_branch"].as_str()).map(|(owner, name)| format!("{owner}:{name}"));
    Ok(PushEvent { number, head, branch, title: None, body: None, draft: false, access })
}

/// Dependabot's jobs get no secrets, although its branches are the repository's own.
fn access(payload: &EventPayload, of_fork: SecretAccess) -> SecretAccess {
    let is_dependabot = payload.json["pull_request"]["user"]["login"] == DEPENDABOT
        || variable("GITHUB_ACTOR").as_deref() == Some(DEPENDABOT);
    if is_dependabot { SecretAccess::Withheld } else { payload.access(of_fork) }
}
