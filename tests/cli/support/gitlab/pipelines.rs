//! Pipelines: the variables that their jobs get, and the commit statuses that join them.

use serde_json::{Value, json};

use super::{Answer, Lab, PROJECT, refusal};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum PipelineKind {
    /// For a merge request, on its head.
    Detached,
    /// For a merge request, on a commit that merges it.
    MergedResults,
    /// For the source branch, with no word of its merge request.
    Branch,
    Schedule,
}

pub struct Pipeline {
    pub id: u64,
    pub kind: PipelineKind,
    pub commit: String,
    pub head: String,
    /// Each state that a commit status was given, in order.
    pub states: Vec<String>,
}

impl Lab {
    pub fn start_pipeline(&mut self, kind: PipelineKind) {
        let head = match kind {
            PipelineKind::Schedule => self.git.commit("main"),
            _ => self.current().latest().head.clone(),
        };
        let mut commit = head.clone();
        if kind == PipelineKind::MergedResults {
            let as_gitlab = ["-c", "user.name=GitLab", "-c", "user.email=gitlab@example.com"];
            let merge = ["commit-tree", "-m", "Merge", "-p", "main", "-p", &head, "HEAD^{tree}"];
            commit = self.git.run(&[&as_gitlab[..], &merge].concat()).trim().to_owned();
        }
        let id = self.next_id();
        self.pipelines.push(Pipeline { id, kind, commit, head, states: Vec::new() });
    }

    /// The pipeline that decides whether a merge request with this `head` may be merged.
    pub fn head_pipeline(&self, head: &str) -> Option<&Pipeline> {
        self.pipelines.iter().rfind(|it| it.head == head && it.kind != PipelineKind::Schedule)
    }

    pub(super) fn job_variables(&mut self) -> Vec<(&'static str, String)> {
        let iid = self.current().iid.to_string();
        let Pipeline { id, kind, commit, head, .. } = self.pipelines.last().unwrap();
        let (id, url) = (id.to_string(), format!("{}/{PROJECT}/-/jobs/1", self.url));
        let mut variables = vec![
            ("GITLAB_CI", "true"),
            ("CI_PROJECT_ID", "1"),
            ("CI_PROJECT_PATH", PROJECT),
            ("CI_PROJECT_VISIBILITY", "private"),
            ("CI_PIPELINE_ID", &id),
            ("CI_COMMIT_SHA", commit),
            ("CI_JOB_URL", &url),
            ("CI_JOB_NAME", job_name(*kind)),
        ];
        let is_merged = *kind == PipelineKind::MergedResults;
        variables.extend(match kind {
            PipelineKind::Schedule => {
                vec![("CI_PIPELINE_SOURCE", "schedule"), ("CI_COMMIT_BRANCH", "main")]
            }
            PipelineKind::Branch => {
                vec![("CI_PIPELINE_SOURCE", "push"), ("CI_COMMIT_BRANCH", "feature/a+b")]
            }
            PipelineKind::Detached | PipelineKind::MergedResults => vec![
                ("CI_PIPELINE_SOURCE", "merge_request_event"),
                ("CI_MERGE_REQUEST_IID", &iid),
                ("CI_MERGE_REQUEST_PROJECT_ID", "1"),
                ("CI_MERGE_REQUEST_PROJECT_PATH", PROJECT),
                ("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "1"),
                (
                    "CI_MERGE_REQUEST_EVENT_TYPE",
                    if is_merged { "merged_result" } else { "detached" },
                ),
                ("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA", if is_merged { head } else { "" }),
            ],
        });
        variables.into_iter().map(|(name, value)| (name, value.to_owned())).collect()
    }

    pub(super) fn set_status(&mut self, commit: &str, fields: &Value) -> Answer {
        let named = fields["pipeline_id"].as_u64();
        let fits = |it: &&mut Pipeline| it.commit == commit && named.is_none_or(|id| id == it.id);
        let Some(pipeline) = self.pipelines.iter_mut().rfind(fits) else {
            self.violations.push(format!("the status of {commit} joins no pipeline: {fields}"));
            return refusal(404, "404 Pipeline for pipeline_id, sha and ref Not Found");
        };
        let text = |name: &str| fields[name].as_str().unwrap_or_default();
        let state = text("state");
        if text("name") == job_name(pipeline.kind) {
            return (400, json!({ "message": { "name": ["has already been taken"] } }));
        }
        if text("description").chars().count() > 255 || text("target_url").len() > 255 {
            return (400, json!({ "message": { "description": ["is too long"] } }));
        }
        if state == "pending" && pipeline.states.last().is_some_and(|last| last == state) {
            return refusal(400, "Cannot transition status via :enqueue from :pending");
        }
        pipeline.states.push(state.to_owned());
        (201, json!({ "sha": commit, "status": state, "name": text("name") }))
    }
}

fn job_name(kind: PipelineKind) -> &'static str {
    if kind == PipelineKind::Schedule { "agent-review-audit" } else { "agent-review" }
}
