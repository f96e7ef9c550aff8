//! Reads the variables that GitLab CI gives a job. <https://docs.gitlab.com/ci/variables/predefined_variables/>

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::client::TRAITS;
use super::status::StatusTarget;
use crate::forge::{CiEvent, CiJob, PushEvent, SecretAccess};
use crate::report::CommitId;
use crate::settings::variable;

pub fn ci_job() -> CiJob {
    // All jobs of a pipeline share one list of names, so ours have the program's name in front.
    let name = variable("CI_JOB_NAME");
    let short = name.as_ref().and_then(|name| name.strip_prefix("agent-review-"));
    CiJob {
        is_running: variable("GITLAB_CI").is_some(),
        name: short.map(str::to_owned).or(name),
        url: variable("CI_JOB_URL"),
        // A fork's pipeline runs in the fork, and its merge request is in the parent.
        repository: variable("CI_MERGE_REQUEST_PROJECT_PATH").or(variable("CI_PROJECT_PATH")),
        is_private: variable("CI_PROJECT_VISIBILITY").map(|it| it == "private"),
        commit: variable("CI_COMMIT_SHA"),
        reference: variable("CI_COMMIT_BRANCH").map(|branch| format!("refs/heads/{branch}")),
        workspace: variable("CI_PROJECT_DIR").map(PathBuf::from),
    }
}

pub fn ci_event() -> Result<CiEvent> {
    let source = variable("CI_PIPELINE_SOURCE").context("CI_PIPELINE_SOURCE is not set")?;
    let ignored = |why: &str| Ok(CiEvent::Ignored(why.to_owned()));
    // A child pipeline has another source, but keeps its parent's merge request.
    let number = variable("CI_MERGE_REQUEST_IID").map(|number| number.parse()).transpose();
    let number = number.context("CI_MERGE_REQUEST_IID is not a number")?;
    let branch = variable("CI_COMMIT_BRANCH");
    match (number, source.as_str()) {
        (Some(_), _)
            if variable("CI_MERGE_REQUEST_EVENT_TYPE").as_deref() == Some("merge_train") =>
        {
            ignored("A merge train is not reviewed again.")
        }
        (Some(_), _) => push(number, None),
        (None, _) if branch.is_none() => ignored("This pipeline has no merge request or branch."),
        (None, "schedule" | "web") => Ok(CiEvent::Schedule),
        (None, _) => push(None, branch),
    }
}

fn push(number: Option<u64>, branch: Option<String>) -> Result<CiEvent> {
    let target = variable("CI_MERGE_REQUEST_PROJECT_ID");
    let is_other = |name| target.is_some() && variable(name).is_some_and(|id| Some(id) != target);
    ensure!(
        !is_other("CI_PROJECT_ID") || variable(TRAITS.token_variable).is_some(),
        "this pipeline runs in a fork, which gets no token. To review the merge request, a member \
         of its project reads the change, and selects Run pipeline on its Pipelines tab"
    );
    Ok(CiEvent::Push(PushEvent {
        number,
        head: head().context("CI_COMMIT_SHA is not a commit")?,
        branch,
        // The variables cut a long description, and a job that is retried keeps their old values.
        title: None,
        body: None,
        draft: false,
        access: match is_other("CI_MERGE_REQUEST_SOURCE_PROJECT_ID") {
            true => SecretAccess::GrantedToFork,
            false => SecretAccess::Granted,
        },
    }))
}

/// The first variable is set only for merged results, whose own commit is a merge.
fn head() -> Option<CommitId> {
    CommitId::parse(&variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA").or(variable("CI_COMMIT_SHA"))?)
}

/// This job's pipeline, if it is for the commit `of` and runs in `project`.
pub fn own_pipeline(project: &str, of: &CommitId) -> Option<StatusTarget> {
    // GitLab does not let a status join a child pipeline.
    let is_fit = variable("CI_PIPELINE_SOURCE")? != "parent_pipeline"
        && variable("CI_PROJECT_PATH")?.eq_ignore_ascii_case(project)
        && head()? == *of;
    Some(StatusTarget {
        pipeline: variable("CI_PIPELINE_ID").filter(|_| is_fit)?.parse().ok()?,
        commit: CommitId::parse(&variable("CI_COMMIT_SHA")?)?,
    })
}
