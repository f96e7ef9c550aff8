//! The commit status behind `fail-on`. Unlike a job's own check, a run that a comment started
//! can set it on the pull request's head.

use http::Method;
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Job, Permission};
use crate::report::{Failure, Report, Severity, Status};

const LONGEST_DESCRIPTION: usize = 140;

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Gate {
    Waiting,
    Reviewing,
    Blocked {
        findings: usize,
        severity: Severity,
    },
    Incomplete,
    Passed {
        severity: Severity,
        checks_only: bool,
    },
    /// In the merge queue, where each pull request has passed already.
    Queued,
}

impl Job<'_> {
    /// Sets the status of `commit`, if there is a gate.
    pub async fn set_gate(&self, commit: &str, gate: Gate) -> Result<(), Failure> {
        if self.settings.fail_on.is_none() {
            return Ok(());
        }
        let state = match gate {
            Gate::Waiting | Gate::Reviewing => "pending",
            Gate::Blocked { .. } => "failure",
            Gate::Incomplete => "error",
            Gate::Passed { .. } | Gate::Queued => "success",
        };
        let body = json!({
            "state": state,
            "context": self.title,
            "description": super::clipped(&self.render("status", &gate), LONGEST_DESCRIPTION),
            "target_url": self.client.host.run_url(),
        });
        let path = format!("/statuses/{commit}");
        let set = self.client.set::<IgnoredAny>(Method::POST, &path, &body, Permission::Statuses);
        set.await.map(drop).map_err(|error| error.posting("the commit status"))
    }

    pub(super) async fn settle_gate(&self, commit: &str, report: &Report) -> Result<(), Failure> {
        let Some(severity) = self.settings.fail_on else { return Ok(()) };
        let findings = report.findings.iter().filter(|found| found.severity >= severity).count();
        let gate = match (findings, report.status) {
            (1.., _) => Gate::Blocked { findings, severity },
            (0, Status::Incomplete) => Gate::Incomplete,
            (0, status) => Gate::Passed { severity, checks_only: status == Status::ChecksOnly },
        };
        self.set_gate(commit, gate).await
    }
}
