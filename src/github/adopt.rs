//! Squares a report with what the pull request remembers, where its review did not know all of that.

use std::collections::BTreeSet;

use super::{History, Reviewed};
use crate::report::{Finding, Report, State, sort_findings};

/// Another run of this job may have posted during ours. A finding that both made takes its id
/// from that run, and on the same commit its other findings count too.
pub(super) fn concurrent_findings(reviewed: &Reviewed<'_>, now: &History, report: &mut Report) {
    let before = &reviewed.history.saved.findings;
    let same_commit = now.saved.head() == Some(&reviewed.pull.head);
    let open = now.saved.findings.values().filter(|found| found.state == State::Open);
    let theirs = open.filter(|found| !before.contains_key(&found.id));
    let unmatched = match_twins(theirs, now, same_commit, report);
    if same_commit {
        add(unmatched, report);
    }
}

impl Reviewed<'_> {
    /// A saved report may have been made with no memory. What it does not mention stays as it is.
    pub fn add_earlier_findings(&self, report: &mut Report) {
        let saved = &self.history.saved;
        let judged: BTreeSet<String> = report
            .closed
            .iter()
            .filter(|found| found.state != State::Rejected)
            .map(|found| found.id.clone())
            .collect();
        let earlier = saved.findings.values().filter(|found| !judged.contains(&found.id));
        let same_commit = saved.head() == Some(&self.pull.head);
        add(match_twins(earlier, self.history, same_commit, report), report);
    }
}

/// Only a review of the latest head can tell that a finding is fixed.
pub(super) fn undo_fixes(history: &History, report: &mut Report) {
    let open = |id: &str| history.saved.findings.get(id).filter(|found| found.state == State::Open);
    let fixed = report
        .closed
        .extract_if(.., |found| found.state == State::Fixed && open(&found.id).is_some());
    let reopened = fixed.filter_map(|found| open(&found.id).cloned()).collect();
    add(reopened, report);
}

/// A decline that another run has carried out is no longer asked for anywhere.
pub(super) fn declines(history: &History, report: &mut Report) {
    for finding in &mut report.findings {
        if let Some(Finding { state: State::Declined, reason, .. }) =
            history.saved.findings.get(&finding.id)
        {
            (finding.state, finding.reason) = (State::Declined, reason.clone());
        }
    }
}

/// Gives the id of each of `others` to the open finding that says the same. Returns the rest.
fn match_twins<'a>(
    others: impl Iterator<Item = &'a Finding>,
    history: &History,
    same_commit: bool,
    report: &mut Report,
) -> Vec<Finding> {
    let ours: BTreeSet<String> = report.findings.iter().map(|found| found.id.clone()).collect();
    let mut unmatched = Vec::new();
    for other in others.filter(|found| !ours.contains(&found.id)) {
        let is_twin = |own: &&mut Finding| {
            let same_code =
                own.place.path == other.place.path && own.place.code == other.place.code;
            let same_lines = same_commit && own.place.overlaps(&other.place);
            !history.knows(&own.id) && own.category == other.category && (same_code || same_lines)
        };
        match report.findings.iter_mut().find(is_twin) {
            Some(twin) => twin.id.clone_from(&other.id),
            None => unmatched.push(other.clone()),
        }
    }
    unmatched
}

fn add(findings: Vec<Finding>, report: &mut Report) {
    let (open, closed): (Vec<_>, _) =
        findings.into_iter().partition(|found| found.state == State::Open);
    report.findings.extend(open);
    report.closed.extend(closed);
    sort_findings(&mut report.findings);
}
