//! Shows a decline in the summary, its thread and the gate, without reviewing anything.

use std::collections::HashSet;

use super::{Job, Notice, Published, Reviewed, adopt};
use crate::report::{Failure, FailureKind, FileStatus, Report, State, Status};

impl Job<'_> {
    /// `report` is of a run with no model. The memory gains only the declines, and the gate of a
    /// head that has had no review stays as it is.
    pub async fn refresh(&self, reviewed: &Reviewed<'_>, report: &mut Report) -> Published {
        let status = reviewed.history.status_of(reviewed.pull, reviewed.comparison);
        self.restate(report, status.unwrap_or(Status::Incomplete));
        let (pull, history) = self.read_again(reviewed).await;
        adopt::undo_fixes(&history, report);
        let circumstances = self.settle_declines(&pull, &history, report).await;

        let mut shown = true;
        // A review that was posted since this run began has read the decline too, and knows more.
        if history.saved.has_same_reviews(&reviewed.history.saved) {
            let mut saved = history.saved.clone();
            let declined = report.closed.iter().filter(|found| found.state == State::Declined);
            saved.findings.extend(declined.map(|found| (found.id.clone(), found.clone())));
            let body = self.summary_comment(reviewed, report, &circumstances, &saved);
            if let Err(error) = self.write_summary(&pull, &history, &body).await {
                report.fail(error.posting("the summary"));
                shown = false;
            }
            self.mark_closed(reviewed, &history, report, saved.spent).await;
            if status.is_some()
                && let Err(failure) = self.settle_gate(&pull.head, report).await
            {
                report.fail(failure);
            }
        }
        Published { page: self.summary_page(reviewed, report, &circumstances), shown }
    }

    /// Makes `report` tell what reviews have done so far, not what this run left undone.
    fn restate(&self, report: &mut Report, status: Status) {
        report.status = status;
        let agents = report.plan.take().into_iter().flat_map(|plan| plan.agents);
        let planned: HashSet<String> = agents.flat_map(|agent| agent.files).collect();
        for file in report.files.iter_mut().filter(|file| planned.contains(&file.path)) {
            (file.status, file.reason) = match status {
                Status::Complete => (FileStatus::Unchanged, None),
                Status::Incomplete => (FileStatus::Failed, Some("awaits a review".to_owned())),
                Status::ChecksOnly => continue,
            };
        }
        if status == Status::Incomplete {
            report.fail(Failure::new(FailureKind::Pending, self.words(&Notice::Unreviewed)));
        }
    }
}
