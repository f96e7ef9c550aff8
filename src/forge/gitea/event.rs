//! Reads the variables and the event that Gitea Actions or Forgejo Actions gives a job.

use anyhow::bail;

use super::client::{TRAITS, is_running};
use super::signature;
use crate::forge::actions::{self, EventPayload};
use crate::forge::{CiEvent, CiJob, CommentEvent, SecretAccess};
use crate::settings::variable;

/// The repository's page. A runner often knows the server by an address that people cannot open.
pub fn repository_page(repository: &str) -> Option<String> {
    let payload = actions::payload().filter(|_| is_running())?;
    let is_it = payload.text("/repository/full_name").ok()?.eq_ignore_ascii_case(repository);
    payload.text("/repository/html_url").ok().filter(|_| is_it)
}

pub fn ci_job() -> CiJob {
    if !is_running() {
        return CiJob::default();
    }
    actions::ci_job(|repository| {
        let (page, run) = (repository_page(repository)?, variable("GITHUB_RUN_NUMBER")?);
        Some(format!("{page}/actions/runs/{run}"))
    })
}

pub fn parse(name: &str, payload: &EventPayload) -> anyhow::Result<CiEvent> {
    // An edit does not say what it changed, and may have ended a draft or chosen another base.
    let push = |of_fork| Ok(CiEvent::Push(payload.push(payload.access(of_fork))?));
    match (name, payload.action()) {
        ("pull_request", _) => push(SecretAccess::Withheld),
        ("pull_request_target", _) => push(SecretAccess::GrantedToFork),
        // The event does not say whether the pull request is from a fork, but then it has no secrets.
        ("issue_comment", _) if variable(TRAITS.token_variable).is_none() => Ok(CiEvent::Ignored(
            "This job has no token, as for any comment on a fork's pull request. The next run heeds the comment."
                .to_owned(),
        )),
        ("issue_comment", "created") if payload.json["is_pull"] == true => {
            Ok(CiEvent::CommentOrReply(CommentEvent {
                number: payload.number("/issue/number")?,
                id: payload.number("/comment/id")?,
                author: payload.text("/comment/user/login")?,
                body: signature::split(&payload.text("/comment/body")?).0.to_owned(),
                thread: None,
                access: SecretAccess::Granted,
            }))
        }
        ("issue_comment", _) => {
            Ok(CiEvent::Ignored("Only new comments on pull requests count.".to_owned()))
        }
        ("schedule" | "workflow_dispatch", _) => Ok(CiEvent::Schedule),
        _ => bail!(
            "agent-review has nothing to do for it. Run on pull_request_target, pull_request, \
             issue_comment, schedule or workflow_dispatch"
        ),
    }
}
