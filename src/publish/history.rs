//! What earlier runs of one job did on a pull request, read back from the markers of our comments.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::publisher::{DEFAULT_NAME, Publisher};
use crate::findings::codec::{self, StoredFinding, unpack};
use crate::findings::{Dismissal, RepliesCost, ReviewState, Spent, merge_states};
use crate::forge::{Comment, Marker, PullRequest, Thread};
use crate::report::{CommitId, Finding, FindingId};

#[derive(Debug, Clone, Default)]
pub struct PullRequestHistory {
    pub state: ReviewState,
    /// Our summary comments. The last one is kept up to date, and any others are to be emptied.
    pub(super) summaries: Vec<Comment>,
    /// Each thread of ours, oldest first, with the finding that its first comment stores.
    pub(super) threads: Vec<(Thread, Finding)>,
    pub(super) replies: Vec<ReplyNote>,
}

/// The payload of an inline comment. It restores the finding if the summary is lost.
#[derive(Serialize, Deserialize)]
pub(super) struct InlineNote {
    pub finding: StoredFinding,
    pub spent: Spent,
}

/// The payload of a reply.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct ReplyNote {
    /// The comment that it answers.
    pub to: u64,
    pub cost_usd: Option<f64>,
    #[serde(default)]
    pub unpriced_tokens: u64,
    /// The reply only says that the agent failed, so a rerun tries again.
    pub failed: bool,
    /// The finding that the answer dismissed, in the name of the person who asked.
    #[serde(rename = "withdrawal")]
    pub dismissal: Option<Dismissal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overrides: Option<Override>,
}

/// A maintainer's decision to open the gate for one change, whatever its review says.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Override {
    pub head: CommitId,
    pub merge_base: CommitId,
    pub by: String,
    pub reason: String,
}

impl ReplyNote {
    /// For an answer to the comment `to`, at this `cost`.
    pub fn new(to: u64, cost: Spent) -> Self {
        Self {
            to,
            cost_usd: cost.total(),
            unpriced_tokens: cost.unpriced_tokens,
            ..Self::default()
        }
    }

    pub fn cost(&self) -> Spent {
        Spent { unpriced_tokens: self.unpriced_tokens, ..Spent::of(self.cost_usd) }
    }
}

/// Whether we wrote `comment` as it stands. Only then is its marker believed.
pub fn is_ours(pull: &PullRequest, comment: &Comment) -> bool {
    comment.author == pull.viewer && comment.altered_by.is_none()
}

/// The login and a job's name under which `bot` has written a summary, unless we are that bot.
pub fn other_reviewer(pull: &PullRequest, bot: &str) -> Option<(String, String)> {
    let written = pull
        .comments
        .iter()
        .filter(|it| it.author.eq_ignore_ascii_case(bot) && it.author != pull.viewer);
    let jobs =
        written.filter_map(|it| Some((it.author.clone(), Marker::job_of(&it.body, "summary")?)));
    jobs.min_by_key(|(_, job)| job != DEFAULT_NAME)
}

/// Someone other than us who has written a summary, or something like one.
pub fn unnamed_reviewer(pull: &PullRequest) -> Option<&str> {
    let summaries = pull.comments.iter().filter(|it| Marker::job_of(&it.body, "summary").is_some());
    let authors = summaries.map(|it| it.author.as_str()).collect_vec();
    authors.first().copied().filter(|_| !authors.contains(&&*pull.viewer))
}

impl PullRequestHistory {
    pub fn of(pull: &PullRequest, publisher: &Publisher<'_>) -> Self {
        let [summary, inline, reply] =
            ["summary", "finding", "reply"].map(|kind| publisher.marker(kind));
        let mut history = Self::default();

        // First runs that overlap each write a summary. The one about the head is kept.
        let written = pull.comments.iter().filter(|it| it.author == pull.viewer);
        let summaries = written.filter(|it| summary.text(&it.body).is_some()).map(|comment| {
            let payload = summary.payload(&comment.body).filter(|_| is_ours(pull, comment));
            let state = payload.and_then(|it| codec::from_payload(it, || None));
            (comment.clone(), state.unwrap_or_default())
        });
        let mut states: Vec<ReviewState>;
        (history.summaries, states) =
            summaries.sorted_by_key(|(_, state)| state.head() == Some(&pull.latest_head)).unzip();
        history.state = states.pop().unwrap_or_default();
        for (extra, state) in history.summaries.iter().zip(states) {
            merge_states(&mut history.state, &state, &extra.id.to_string());
        }

        for thread in pull.threads.iter().filter(|thread| is_ours(pull, &thread.opening)) {
            if let Some(InlineNote { finding, spent }) =
                inline.payload(&thread.opening.body).and_then(unpack)
            {
                history.state.spent = history.state.spent.max(spent);
                history.threads.push((thread.clone(), finding.into()));
            }
        }
        // Inline comments restore what the summary lacks, if it was deleted, voided or never written.
        history.state.fill_in(history.threads.iter().rev().map(|(_, finding)| finding.clone()));

        let ours = pull.all_comments().filter(|comment| is_ours(pull, comment));
        history.replies =
            ours.filter_map(|comment| unpack(reply.payload(&comment.body)?)).collect();
        history.state.replies = Some(RepliesCost {
            spent: history.replies.iter().map(ReplyNote::cost).fold(Spent::default(), Spent::plus),
            last_comment: pull.comments.last().map_or(0, |comment| comment.id),
        });
        history
    }

    /// Whether both hold the work of the same reviews. Dismissals and spending may differ.
    pub fn has_same_reviews(&self, other: &Self) -> bool {
        let ids = |history: &Self| history.state.findings().map(|it| it.id.clone()).collect_vec();
        (&self.state.last, &self.state.reviewed, ids(self))
            == (&other.state.last, &other.state.reviewed, ids(other))
    }

    /// What reviews and answers have cost so far.
    pub fn spent(&self) -> Spent {
        self.replies.iter().map(ReplyNote::cost).fold(self.state.spent, Spent::plus)
    }

    /// The finding of the thread that the comment `opening` began, as it stands.
    pub fn finding_under(&self, opening: Option<u64>) -> Option<&Finding> {
        let (_, told) =
            self.threads.iter().find(|(thread, _)| Some(thread.opening.id) == opening)?;
        self.state.finding(&told.id)
    }

    pub fn has_answered(&self, comment: u64) -> bool {
        self.replies.iter().any(|reply| reply.to == comment && !reply.failed)
    }

    /// Whether an inline comment shows `id` as open.
    pub(super) fn has_thread(&self, id: &FindingId) -> bool {
        self.open_threads().any(|(_, told)| told.id == *id)
    }

    pub(super) fn open_threads(&self) -> impl Iterator<Item = &(Thread, Finding)> {
        self.threads.iter().filter(|(_, told)| told.is_open())
    }
}
