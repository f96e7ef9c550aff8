//! Brings a finished review to the pull request, so that nothing is lost and nothing is doubled.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::state::Saved;
use super::summary::{Circumstances, LEAST_STATE_ROOM, SHORT_COMMIT};
use super::{BODY_LIMIT, Comparison, Error, History, Job, Notice, PullRequest, clipped};
use crate::repo::Change;
use crate::report::{Failure, Finding, Memory, Report, State};

/// What a review began with.
#[derive(Clone, Copy)]
pub struct Reviewed<'a> {
    pub pull: &'a PullRequest,
    pub comparison: &'a Comparison,
    pub change: &'a Change,
    pub history: &'a History,
}

pub struct Published {
    /// The summary with every finding in full.
    pub page: String,
    /// Whether the pull request shows the findings.
    pub shown: bool,
}

impl Job<'_> {
    /// Posts `report` and settles the gate. What cannot be posted becomes a failure of the report.
    pub async fn publish(&self, reviewed: &Reviewed<'_>, report: &mut Report) -> Published {
        let (pull, history) = self.read_again(reviewed).await;
        adopt_concurrent_findings(reviewed, &history, report);
        let refused = self.settle_declines(&pull, &history, report).await;
        let mut saved = history.saved.clone();
        saved.spent = saved.spent.plus(report.usage.cost_usd);
        let mut circumstances = Circumstances {
            inline: history.open_threads().map(|posted| posted.finding.id.clone()).collect(),
            refused,
            spent: history.spent().plus(report.usage.cost_usd),
            altered_by: history.altered_by.clone(),
            moved: pull.latest_head != pull.head,
        };

        let body = if history.supersedes(&pull) {
            self.with_same_text(&pull, &history, &saved)
        } else {
            self.comment_inline(reviewed, &history, report, &mut saved, &mut circumstances).await;
            saved.remember(Memory::from(&*report));
            saved.head = Some(pull.head.clone());
            self.summary_comment(reviewed, report, &circumstances, &saved)
        };
        let written = self.write_summary(&pull, &history, &body).await;
        if let Err(error) = &written {
            report.fail(error.posting("the summary"));
        }
        if let Err(failure) = self.settle_gate(&pull.head, report).await {
            report.fail(failure);
        }
        report.notes.extend(self.take_template_faults().into_iter().unique());
        Published {
            page: self.summary_page(reviewed, report, &circumstances),
            shown: written.is_ok(),
        }
    }

    /// Keeps the finished work of a cancelled review for the next one, and shows none of it.
    pub async fn save_unfinished(
        &self,
        reviewed: &Reviewed<'_>,
        finished: Memory,
        cost_usd: Option<f64>,
    ) -> Result<(), Failure> {
        let (pull, history) = self.read_again(reviewed).await;
        let mut saved = history.saved.clone();
        saved.spent = saved.spent.plus(cost_usd);
        if !history.supersedes(&pull) {
            let open = finished.findings.values().filter(|finding| finding.state == State::Open);
            saved
                .waiting
                .extend(open.map(|found| found.id.clone()).filter(|id| !history.has_said(id)));
            let mut memory = history.memory(reviewed.change);
            memory.absorb(finished);
            saved.remember(memory);
        }
        if saved == history.saved {
            return Ok(());
        }
        let body = self.with_same_text(&pull, &history, &saved);
        let written = self.write_summary(&pull, &history, &body).await;
        written.map_err(|error| error.posting("the finished part of the review"))
    }

    /// People and other runs went on during the review. If GitHub does not say how, a paid review
    /// is still worth posting on what we knew.
    async fn read_again(&self, reviewed: &Reviewed<'_>) -> (PullRequest, History) {
        let Ok(now) = PullRequest::read(self.client, reviewed.pull.number).await else {
            return (reviewed.pull.clone(), reviewed.history.clone());
        };
        let mut history = History::of(&now, &self.markers);
        history.saved.spent = history.saved.spent.max(reviewed.history.saved.spent);
        (PullRequest { head: reviewed.pull.head.clone(), ..now }, history)
    }

    async fn settle_declines(
        &self,
        pull: &PullRequest,
        history: &History,
        report: &mut Report,
    ) -> Vec<String> {
        let refused = self.apply_declines(pull, history, report.findings.iter_mut()).await;
        report.closed.extend(report.findings.extract_if(.., |found| found.state != State::Open));
        refused.unwrap_or_else(|error| {
            report.notes.push(format!("New declines wait for the next run. {error}"));
            Vec::new()
        })
    }

    async fn comment_inline(
        &self,
        reviewed: &Reviewed<'_>,
        history: &History,
        report: &mut Report,
        saved: &mut Saved,
        circumstances: &mut Circumstances,
    ) {
        let is_new = |id: &str| !history.has_said(id) && !reviewed.history.has_said(id);
        let new = report.findings.iter().filter(|finding| is_new(&finding.id)).collect_vec();
        let drafts = self.drafts(reviewed, &new, saved.spent);
        let drafted = drafts.iter().map(|draft| draft.id.clone());
        // On a head that has moved they might be wrong already, so they wait for its review.
        if circumstances.moved {
            saved.waiting = drafted.collect();
            return;
        }
        let posted = self.post_review(reviewed, &drafts, &mut circumstances.inline).await;
        saved.waiting = BTreeSet::new();
        if let Err(error) = posted {
            saved.waiting = drafted.filter(|id| !circumstances.inline.contains(id)).collect();
            report.fail(error.posting("the inline comments"));
        }
        match self.close_threads(reviewed, history, report, saved.spent).await {
            // The summary will be refused too, and says so.
            Ok(()) | Err(Error::Forbidden { .. }) => {}
            Err(error) => {
                report.notes.push(format!("Some closed findings still look open. {error}"))
            }
        }
    }

    /// The summary comment with a new state under the text that it has.
    fn with_same_text(&self, pull: &PullRequest, history: &History, saved: &Saved) -> String {
        let (marker, payload) = (&self.markers.summary, saved.encode(LEAST_STATE_ROOM));
        let text = history.summary.as_ref().and_then(|summary| summary.text.as_ref());
        let same = text.map(|text| marker.append(text, &payload));
        same.filter(|body| body.len() <= BODY_LIMIT).unwrap_or_else(|| {
            let head = clipped(&pull.head, SHORT_COMMIT).to_owned();
            marker.append_within(&self.words(&Notice::Interrupted { head }), &payload)
        })
    }
}

/// Another run of this job may have posted during ours. A finding that both made takes its id
/// from that run, and on the same commit its other findings count too.
fn adopt_concurrent_findings(reviewed: &Reviewed<'_>, now: &History, report: &mut Report) {
    let before = &reviewed.history.saved.findings;
    let same_commit = now.saved.head.as_ref() == Some(&reviewed.pull.head);
    let ours: BTreeSet<String> = report.findings.iter().map(|found| found.id.clone()).collect();
    let theirs = now.saved.findings.values().filter(|found| found.state == State::Open);
    for other in theirs.filter(|found| !before.contains_key(&found.id) && !ours.contains(&found.id))
    {
        let is_twin = |own: &&mut Finding| {
            let same_code =
                own.place.path == other.place.path && own.place.code == other.place.code;
            let same_lines = same_commit && own.place.overlaps(&other.place);
            !now.saved.findings.contains_key(&own.id)
                && own.category == other.category
                && (same_code || same_lines)
        };
        match report.findings.iter_mut().find(is_twin) {
            Some(twin) => twin.id.clone_from(&other.id),
            None if same_commit => report.findings.push(other.clone()),
            None => {}
        }
    }
    report.findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
}
