//! The commit status. On GitLab it becomes a job of a pipeline, and blocks a merge by failing that.
//! <https://docs.gitlab.com/api/commits/#set-the-pipeline-status-of-a-commit>

use http::Method;
use serde_json::json;

use super::client::{GitLabClient, TO_WRITE};
use crate::forge::error::Repeat;
use crate::forge::{CommitState, CommitStatus, ForgeError, ForgeErrorKind};
use crate::report::CommitId;

const MAX_TEXT_BYTES: usize = 255;

/// The pipeline that a head's status joins. Left to itself, GitLab may begin another pipeline that
/// holds only the status, and whose success could then stand in for the tests.
#[derive(Clone)]
pub struct StatusTarget {
    pub pipeline: u64,
    /// For merged results this is a merge commit, not the head.
    pub commit: CommitId,
}

pub async fn set(
    client: &GitLabClient,
    head: &CommitId,
    target: Option<StatusTarget>,
    status: CommitStatus,
) -> Result<(), ForgeError> {
    let state = match status.state {
        CommitState::Pending => "pending",
        CommitState::Success => "success",
        CommitState::Failure | CommitState::Error => "failed",
    };
    let mut fields = json!({
        "state": state,
        // GitLab refuses the name of any job in the pipeline, such as `agent-review`.
        "name": format!("{} gate", status.name),
        "description": String::from_iter(status.description.chars().take(MAX_TEXT_BYTES)),
    });
    if let Some(url) = status.url.filter(|url| url.len() <= MAX_TEXT_BYTES) {
        fields["target_url"] = url.into();
    }
    if let Some(target) = &target {
        fields["pipeline_id"] = target.pipeline.into();
    }
    let route =
        client.route(&format!("/statuses/{}", target.as_ref().map_or(head, |it| &it.commit)));
    match client.rest.write(Method::POST, &route, &fields, Repeat::Safe, TO_WRITE).await {
        // A pending status cannot become pending, and need not.
        Err(error)
            if error.kind == ForgeErrorKind::Rejected
                && error.message.contains("via :enqueue from :pending") =>
        {
            Ok(())
        }
        set => set.map(drop),
    }
}
