//! What one run hands to the next.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::identity::same_place;
use crate::report::{
    Chapter, CommitId, Finding, FindingId, FindingState, Fingerprint, HabitsByModel, Status, Usage,
    digest,
};

/// Enough for the largest matrix of shards.
const MAX_RECEIPTS: usize = 256;

/// What earlier runs on one change, or earlier audits of one branch, reviewed and found.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ReviewState {
    /// In every state. Only [`super::reconcile`] moves one from a state to another.
    pub(super) findings: BTreeMap<FindingId, Finding>,
    pub(crate) reviewed: ReviewedFiles,
    /// A model's account of the change.
    pub(crate) summary: Option<String>,
    pub(crate) walkthrough: Vec<Chapter>,
    /// Open findings that still owe their inline comment or their alert.
    pub(crate) unannounced: BTreeSet<FindingId>,
    pub(crate) last: Option<LastReview>,
    pub(crate) spent: Spent,
    /// A copy for those who read a summary without its pull request's threads. Release 1.0 stored none.
    pub(crate) replies: Option<RepliesCost>,
    /// The dollars that each run may spend which has not yet said what it did spend, by a name
    /// of that run. It is still at work, or it was killed.
    pub(crate) reserved: BTreeMap<String, f64>,
    pub(crate) habits: HabitsByModel,
    /// Names the latest costs that `spent` includes, so that none is counted twice.
    pub(super) receipts: Vec<String>,
    /// Some findings are missing, because the stored state was damaged or has another key.
    pub(crate) has_gaps: bool,
    /// How many of the missing ones were open security findings.
    pub(crate) unreadable: usize,
}

impl ReviewState {
    /// What stands in for a stored state that cannot be read.
    pub(crate) fn lost() -> Self {
        Self { has_gaps: true, ..Self::default() }
    }

    /// No review has left anything in it.
    pub(crate) fn is_blank(&self) -> bool {
        self.reviewed.is_empty() && self.findings().next().is_none()
    }

    pub(crate) fn finding(&self, id: &FindingId) -> Option<&Finding> {
        self.findings.get(id)
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.values()
    }

    pub(crate) fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings().filter(|finding| finding.is_open())
    }

    /// The open findings that count: those in code that the change or the audit still includes,
    /// and that no precedent holds back.
    pub(crate) fn standing(&self) -> impl Iterator<Item = &Finding> {
        self.open().filter(|finding| !finding.outside && finding.precedent.is_none())
    }

    /// The commit of the last review.
    pub(crate) fn head(&self) -> Option<&CommitId> {
        self.last.as_ref().map(|last| &last.head)
    }

    /// Takes those of `findings` that it lacks, from another copy of the same state.
    pub(crate) fn fill_in(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            if self
                .finding(&finding.id)
                .is_none_or(|own| own.is_stub() && own.state == finding.state)
            {
                self.findings.insert(finding.id.clone(), finding);
            }
        }
    }

    /// Whether a comment on `finding` should wait for a later run, because its place is not known or
    /// because no verifier has yet said whether it repeats another finding.
    pub(crate) fn is_in_doubt(&self, finding: &Finding) -> bool {
        let precedence =
            |it: &Finding| (!self.unannounced.contains(&it.id), it.verified, it.id.clone());
        let may_be_it = |known: &Finding| {
            matches!(known.state, FindingState::Open | FindingState::Dismissed)
                && precedence(known) > precedence(finding)
                && (known.place.outdated || same_place(known, finding))
        };
        finding.place.outdated || (!finding.verified && self.findings().any(may_be_it))
    }

    /// What people have decided, without anything that a review said.
    pub(crate) fn only_dismissals(mut self) -> Self {
        self.findings.retain(|_, finding| finding.state == FindingState::Dismissed);
        Self { findings: self.findings, ..Self::default() }
    }

    pub(crate) fn all_announced(self) -> Self {
        Self { unannounced: BTreeSet::new(), ..self }
    }

    /// A checkpoint with only the findings `ids`, and the `finished` files.
    pub(crate) fn part(
        &self,
        ids: &BTreeSet<FindingId>,
        finished: Vec<(String, Fingerprint)>,
    ) -> Self {
        Self {
            findings: ids
                .iter()
                .filter_map(|id| Some((id.clone(), self.finding(id)?.clone())))
                .collect(),
            unannounced: ids.intersection(&self.unannounced).cloned().collect(),
            reviewed: ReviewedFiles {
                by_path: finished.into_iter().collect(),
                ..ReviewedFiles::default()
            },
            ..Self::default()
        }
    }

    /// Lays a later checkpoint over this state. A dismissal made since the run began stays.
    pub(super) fn apply(&mut self, checkpoint: Self) {
        for (id, finding) in checkpoint.findings {
            if self.finding(&id).is_none_or(|own| own.state != FindingState::Dismissed) {
                self.findings.insert(id, finding);
            }
        }
        self.reviewed.by_path.extend(checkpoint.reviewed.by_path);
        self.unannounced.extend(checkpoint.unannounced);
        self.habits.extend(checkpoint.habits);
        self.summary = checkpoint.summary.or(self.summary.take());
    }

    /// Drops the fixed and rejected findings for which `is_spent` holds. Others are never dropped.
    pub(crate) fn forget_closed(&mut self, mut is_spent: impl FnMut(&Finding) -> bool) {
        self.findings.retain(|_, finding| {
            !matches!(finding.state, FindingState::Fixed | FindingState::Rejected)
                || !is_spent(finding)
        });
    }

    /// Such a review would be reused without its finding, by a view that may lack the fix.
    pub(crate) fn forget_reviews_fixed_from_afar(&mut self) {
        for finding in self.findings.values().filter(|it| it.is_fixed_from_afar()) {
            self.reviewed.set(finding.home().to_owned(), None);
        }
    }

    /// Adds `cost` to what was spent, unless its `receipt` has been seen before.
    pub(crate) fn charge(&mut self, receipt: Option<&str>, cost: Spent) {
        if receipt.is_some_and(|receipt| self.receipts.iter().any(|paid| paid == receipt)) {
            return;
        }
        self.spent = self.spent.plus(cost);
        let is_paid = cost.usd > 0.0 || cost.unpriced_tokens > 0;
        self.receipts.splice(..0, receipt.filter(|_| is_paid).map(str::to_owned));
        self.receipts.truncate(MAX_RECEIPTS);
    }
}

/// The fingerprint of each file's last finished review, and the marks of unfinished ones. Losing one costs money and nothing else.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ReviewedFiles {
    pub by_path: BTreeMap<String, Fingerprint>,
    /// A comment has no room for thousands of paths, so it stores a hash of each.
    pub(super) by_path_hash: BTreeMap<String, Fingerprint>,
}

impl ReviewedFiles {
    pub fn get(&self, path: &str) -> Option<&Fingerprint> {
        self.by_path.get(path).or_else(|| self.by_path_hash.get(&path_hash(path)))
    }

    pub fn is_empty(&self) -> bool {
        self.by_path.is_empty() && self.by_path_hash.is_empty()
    }

    pub(super) fn set(&mut self, path: String, fingerprint: Option<Fingerprint>) {
        self.by_path_hash.remove(&path_hash(&path));
        match fingerprint {
            Some(fingerprint) => self.by_path.insert(path, fingerprint),
            None => self.by_path.remove(&path),
        };
    }
}

/// Two paths with the same hash cost a second review of one of them, and nothing else.
pub(super) fn path_hash(path: &str) -> String {
    digest([path])[..8].to_owned()
}

/// The latest review that ran to its end and was published.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LastReview {
    pub head: CommitId,
    /// An audit has none.
    pub merge_base: Option<CommitId>,
    pub status: Status,
    /// The id of the last comment that people wrote before this head had any review.
    #[serde(default)]
    pub after_comment: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub usd: f64,
    /// A model with no known price was used too, so `usd` is only a part.
    pub unpriced: bool,
    /// The tokens that such models used.
    #[serde(default)]
    pub unpriced_tokens: u64,
}

impl Spent {
    pub fn of(cost_usd: Option<f64>) -> Self {
        Self { usd: cost_usd.unwrap_or(0.0), unpriced: cost_usd.is_none(), unpriced_tokens: 0 }
    }

    pub fn of_usage(usage: &Usage) -> Self {
        let tokens = usage.prompt_tokens().saturating_add(usage.output_tokens);
        let unpriced_tokens = if usage.cost_usd.is_none() { tokens } else { 0 };
        Self { unpriced_tokens, ..Self::of(usage.cost_usd) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            usd: self.usd + other.usd,
            unpriced: self.unpriced || other.unpriced,
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
        }
    }

    /// The fuller of two accounts of the same spending.
    pub fn max(self, other: Self) -> Self {
        Self {
            usd: self.usd.max(other.usd),
            unpriced: self.unpriced || other.unpriced,
            unpriced_tokens: self.unpriced_tokens.max(other.unpriced_tokens),
        }
    }

    /// `None` when a part of it is unknown.
    pub fn total(self) -> Option<f64> {
        (!self.unpriced).then_some(self.usd)
    }
}

/// What the replies on a pull request had cost when its state was stored. `spent` leaves them out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct RepliesCost {
    pub spent: Spent,
    /// The id of the latest comment outside the threads. A reply with a higher one is not included.
    pub last_comment: u64,
}
