//! What earlier runs of one job did, read back from the markers of our own comments.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::marker::{Marker, unpack};
use super::state::{Saved, Spent};
use super::{Comparison, PullRequest, Thread};
use crate::repo::Change;
use crate::report::{Finding, Memory, State, Status};

#[derive(Debug, Clone, Default)]
pub struct History {
    pub(super) saved: Saved,
    pub(super) summary: Option<SummaryComment>,
    /// The ids of further summary comments, which are to be emptied.
    pub(super) extra_summaries: Vec<u64>,
    /// Who edited the summary, which voided its state.
    pub(super) altered_by: Option<String>,
    /// Oldest first.
    pub(super) posted: Vec<Posted>,
    pub(super) replies: Vec<ReplyNote>,
}

#[derive(Debug, Clone)]
pub(super) struct SummaryComment {
    pub id: u64,
    /// What it shows, unless someone else wrote that.
    pub text: Option<String>,
}

/// A thread of ours, and the finding as its first comment last told it.
#[derive(Debug, Clone)]
pub(super) struct Posted {
    pub thread: Thread,
    pub finding: Finding,
}

/// The payload of an inline comment: enough to go on if the summary is lost.
#[derive(Serialize, Deserialize)]
pub(super) struct InlineNote {
    pub finding: Finding,
    pub spent: Spent,
}

/// The payload of a reply.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ReplyNote {
    /// The comment that it answers.
    pub to: u64,
    pub cost_usd: Option<f64>,
    /// It only says that no answer came, so a rerun tries again.
    pub failed: bool,
    /// The finding that the answer gave up.
    pub withdrawal: Option<super::decline::Decline>,
}

/// The markers of one job.
pub(super) struct Markers {
    pub summary: Marker,
    pub inline: Marker,
    pub review: Marker,
    pub reply: Marker,
}

impl Markers {
    pub fn of(job: &str) -> Self {
        let [summary, inline, review, reply] =
            ["summary", "finding", "review", "reply"].map(|kind| Marker::new(kind, job));
        Self { summary, inline, review, reply }
    }
}

impl History {
    pub(super) fn of(pull: &PullRequest, markers: &Markers) -> Self {
        let mut history = Self::default();
        history.read_summary(pull, &markers.summary);
        history.read_threads(pull, &markers.inline);
        let ours = pull.all_comments().filter(|comment| pull.is_ours(comment));
        history.replies =
            ours.filter_map(|reply| unpack(markers.reply.payload(&reply.body)?)).collect();
        history
    }

    /// First runs that overlap each write a summary. The one about the head lives on.
    fn read_summary(&mut self, pull: &PullRequest, marker: &Marker) {
        let written = pull.comments.iter().filter(|comment| {
            comment.author == pull.viewer && marker.text(&comment.body).is_some()
        });
        let summaries = written.map(|comment| {
            let payload = marker.payload(&comment.body).filter(|_| pull.is_ours(comment));
            (comment, payload.and_then(Saved::decode).unwrap_or_default())
        });
        let mut summaries =
            summaries.sorted_by_key(|(_, saved)| saved.head() == Some(&pull.latest_head));
        let Some((comment, saved)) = summaries.next_back() else { return };
        let text = marker.text(&comment.body).filter(|_| pull.is_ours(comment)).map(str::to_owned);
        self.saved = saved;
        self.summary = Some(SummaryComment { id: comment.id, text });
        self.altered_by.clone_from(&comment.altered_by);
        for (extra, saved) in summaries {
            self.saved.fold(extra.id, saved);
            self.extra_summaries.push(extra.id);
        }
    }

    /// Inline comments restore what the summary lacks: it was deleted, voided or never written.
    fn read_threads(&mut self, pull: &PullRequest, marker: &Marker) {
        for thread in pull.threads.iter().filter(|thread| pull.is_ours(&thread.opening)) {
            let note = marker.payload(&thread.opening.body).and_then(unpack);
            let Some(InlineNote { finding, spent }) = note else { continue };
            self.saved.spent = self.saved.spent.max(spent);
            self.posted.push(Posted { thread: thread.clone(), finding });
        }
        for Posted { finding, .. } in self.posted.iter().rev() {
            if finding.state == State::Open {
                self.saved.waiting.remove(&finding.id);
            }
            if finding.state == State::Rejected {
                continue;
            }
            let saved = self.saved.findings.entry(finding.id.clone()).or_insert(finding.clone());
            // A thread is marked before the summary is written, and then no longer asks for its decline.
            if finding.state == State::Declined && saved.state != State::Declined {
                (saved.state, saved.reason) = (State::Declined, finding.reason.clone());
            }
        }
    }

    pub fn memory(&self, change: &Change) -> Memory {
        self.saved.memory(change.files.iter().map(|file| file.path.as_str()))
    }

    /// Whether `pull`'s head is an old one, and what is remembered may be about a later one.
    pub fn supersedes(&self, pull: &PullRequest) -> bool {
        self.supersedes_since(&Self::default(), pull)
    }

    /// The same for a review under way, which only what was saved since its `start` can overtake.
    pub(super) fn supersedes_since(&self, start: &Self, pull: &PullRequest) -> bool {
        pull.has_moved() && !self.saved.has_same_reviews(&start.saved)
    }

    /// How the review of this head against this base ended, if there was one.
    pub fn status_of(&self, pull: &PullRequest, comparison: &Comparison) -> Option<Status> {
        let last = self.saved.last.as_ref()?;
        (last.head == pull.head && last.merge_base == comparison.merge_base())
            .then_some(last.status)
    }

    /// What reviews and answers have cost so far.
    pub(super) fn spent(&self) -> Spent {
        self.replies.iter().fold(self.saved.spent, |spent, reply| spent.plus(reply.cost_usd))
    }

    /// Whether readers have been told of the open finding `id`.
    pub(super) fn has_said(&self, id: &str) -> bool {
        let known = self.saved.findings.get(id).is_some_and(|found| found.state == State::Open);
        self.has_thread(id) || (known && !self.saved.waiting.contains(id))
    }

    /// Whether an inline comment shows `id` as open.
    pub(super) fn has_thread(&self, id: &str) -> bool {
        self.open_threads().any(|posted| posted.finding.id == id)
    }

    pub(super) fn open_threads(&self) -> impl Iterator<Item = &Posted> {
        self.posted.iter().filter(|posted| posted.finding.state == State::Open)
    }
}
