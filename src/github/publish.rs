//! Brings a finished review to the pull request, so that nothing is lost and nothing is doubled.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::state::{LastReview, Saved, Spent};
use super::summary::{Circumstances, LEAST_STATE_ROOM, SHORT_COMMIT};
use super::{BODY_LIMIT, Comparison, Error, History, Job, Notice, PullRequest, adopt, clipped};
use crate::repo::Change;
use crate::report::{Failure, Memory, Report, State};

/// What a review began with.
#[derive(Clone, Copy)]
pub struct Reviewed<'a> {
    pub pull: &'a PullRequest,
    pub comparison: &'a Comparison,
    pub change: &'a Change,
    pub history: &'a History,
    /// Identifies a saved report, whose cost counts once however often it is posted.
    pub receipt: Option<&'a str>,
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
        adopt::concurrent_findings(reviewed, &history, report);
        if pull.has_moved() {
            adopt::undo_fixes(&history, report);
        }
        let mut saved = history.saved.clone();
        let receipt = reviewed.receipt.map(str::to_owned);
        let is_paid =
            receipt.is_some() && saved.last.as_ref().is_some_and(|last| last.receipt == receipt);
        let cost_usd = if is_paid { Some(0.0) } else { report.usage.cost_usd };
        saved.spent = saved.spent.plus(cost_usd);
        let mut circumstances = self.settle_declines(&pull, &history, report).await;
        circumstances.spent = circumstances.spent.plus(cost_usd);

        let body = if history.supersedes_since(reviewed.history, &pull) {
            self.with_same_text(&pull, &history, &saved)
        } else {
            saved.last = Some(LastReview {
                head: pull.head.clone(),
                merge_base: reviewed.comparison.merge_base().to_owned(),
                status: report.status,
                receipt,
            });
            self.comment_inline(reviewed, &history, report, &mut saved, &mut circumstances).await;
            saved.remember(Memory::from(&*report));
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
        mut finished: Memory,
        cost_usd: Option<f64>,
    ) -> Result<(), Failure> {
        let (pull, history) = self.read_again(reviewed).await;
        let mut saved = history.saved.clone();
        saved.spent = saved.spent.plus(cost_usd);
        if !history.supersedes_since(reviewed.history, &pull) {
            if pull.has_moved() {
                finished.findings.retain(|_, finding| finding.state == State::Open);
            }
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
    pub(super) async fn read_again(&self, reviewed: &Reviewed<'_>) -> (PullRequest, History) {
        let Ok(now) = PullRequest::read(self.client, reviewed.pull.number).await else {
            return (reviewed.pull.clone(), reviewed.history.clone());
        };
        let mut history = History::of(&now, &self.markers);
        history.saved.spent = history.saved.spent.max(reviewed.history.saved.spent);
        (PullRequest { head: reviewed.pull.head.clone(), ..now }, history)
    }

    /// Closes the findings that were declined, and returns where that leaves the pull request.
    pub(super) async fn settle_declines(
        &self,
        pull: &PullRequest,
        history: &History,
        report: &mut Report,
    ) -> Circumstances {
        adopt::declines(history, report);
        let refused = self.apply_declines(pull, history, report.findings.iter_mut()).await;
        report.closed.extend(report.findings.extract_if(.., |found| found.state != State::Open));
        Circumstances {
            inline: history.open_threads().map(|posted| posted.finding.id.clone()).collect(),
            refused: refused.unwrap_or_else(|error| {
                report.notes.push(format!("New declines wait for the next run. {error}"));
                Vec::new()
            }),
            spent: history.spent(),
            altered_by: history.altered_by.clone(),
            moved: pull.has_moved(),
        }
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
        self.mark_closed(reviewed, history, report, saved.spent).await;
    }

    pub(super) async fn mark_closed(
        &self,
        reviewed: &Reviewed<'_>,
        history: &History,
        report: &mut Report,
        spent: Spent,
    ) {
        match self.close_threads(reviewed, history, report, spent).await {
            // The summary is refused too, and says so.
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
