//! The fields that are stored. They are apart from the working types, so that a rename there
//! cannot make a stored state unreadable.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::findings::state::{LastReview, RepliesCost, ReviewState, Spent};
use crate::report::{
    Category, Chapter, Finding, FindingId, FindingSource, FindingState, Fingerprint, HabitsByModel,
    Place, Quotation, Severity, Watch,
};
use crate::text::clipped;

pub const VERSION: u64 = 2;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredState {
    pub version: u64,
    pub view: Option<String>,
    pub files: BTreeMap<String, Fingerprint>,
    pub findings: Vec<StoredFinding>,
    pub unannounced: BTreeSet<FindingId>,
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub walkthrough: Vec<Chapter>,
    pub last: Option<LastReview>,
    pub spent: Spent,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replies: Option<RepliesCost>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reserved: BTreeMap<String, f64>,
    pub receipts: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub habits: HabitsByModel,
    pub has_gaps: bool,
    pub unreadable: usize,
    /// Another `StoredState` with the security findings, encrypted, and how many of them are open.
    pub sealed: Option<String>,
    pub sealed_open: usize,
}

impl StoredState {
    /// `state` without its files, and with only `findings`.
    pub fn of(state: &ReviewState, findings: Vec<StoredFinding>) -> Self {
        let ids = findings.iter().map(|finding| &finding.id);
        Self {
            version: VERSION,
            unannounced: ids.filter(|id| state.unannounced.contains(id)).cloned().collect(),
            findings,
            summary: state.summary.as_deref().map(|summary| clipped(summary, 1_000).to_owned()),
            walkthrough: state.walkthrough.clone(),
            last: state.last.clone(),
            spent: state.spent,
            replies: state.replies,
            reserved: state.reserved.clone(),
            receipts: state.receipts.clone(),
            habits: state.habits.clone(),
            has_gaps: state.has_gaps,
            unreadable: state.unreadable,
            ..Self::default()
        }
    }
}

impl From<StoredState> for ReviewState {
    fn from(stored: StoredState) -> Self {
        let findings =
            stored.findings.into_iter().map(|finding| (finding.id.clone(), finding.into()));
        let mut state = ReviewState {
            findings: findings.collect(),
            summary: stored.summary,
            unannounced: stored.unannounced,
            walkthrough: stored.walkthrough,
            last: stored.last,
            spent: stored.spent,
            replies: stored.replies,
            reserved: stored.reserved,
            receipts: stored.receipts,
            habits: stored.habits,
            has_gaps: stored.has_gaps,
            unreadable: stored.unreadable,
            ..Self::default()
        };
        state.reviewed.by_path = stored.files;
        state
    }
}

/// How much of a finding is stored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Detail {
    Full,
    /// Its texts are cut, and it has no suggestion.
    Short,
    /// It has no body either, but can still be followed and judged.
    Title,
    /// See [`Finding::is_stub`].
    Id,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredFinding {
    pub id: FindingId,
    pub state: FindingState,
    pub severity: Severity,
    pub category: Category,
    pub reason: Option<String>,
    #[serde(flatten)]
    details: Option<StoredDetails>,
}

#[derive(Serialize, Deserialize)]
struct StoredDetails {
    #[serde(flatten)]
    place: Place,
    title: String,
    body: String,
    verified: bool,
    source: FindingSource,
    suggestion: Option<String>,
    removed_code: Option<String>,
    rule: Option<String>,
    reviewer: Option<String>,
    same_as: Option<FindingId>,
    watch: Option<Watch>,
    secret_hash: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    precedent: Option<Quotation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    already_said: Option<Quotation>,
    #[serde(default)]
    outside: bool,
    #[serde(default)]
    also: Vec<Place>,
    #[serde(default)]
    evidence: Vec<Place>,
    #[serde(default)]
    raised_for: Vec<String>,
    #[serde(default)]
    scope: String,
    #[serde(default, alias = "basis")]
    evidence_hash: String,
}

impl StoredFinding {
    pub fn of(finding: &Finding, detail: Detail) -> Self {
        let (title_bytes, text_bytes, code_bytes) = match detail {
            Detail::Full => (usize::MAX, usize::MAX, usize::MAX),
            Detail::Short => (200, 400, 400),
            Detail::Title | Detail::Id => (40, 0, 100),
        };
        // Long code gives way to its first line. A part of a line could not be found again.
        let place = |place: &Place| match place
            .code
            .lines()
            .next()
            .filter(|_| place.code.len() > code_bytes)
        {
            Some(first) => Place { code: first.to_owned(), end_line: place.line, ..place.clone() },
            None => place.clone(),
        };
        let is_full = detail == Detail::Full;
        let details = (detail != Detail::Id && !finding.is_stub()).then(|| StoredDetails {
            place: place(&finding.place),
            title: clipped(&finding.title, title_bytes).to_owned(),
            body: clipped(&finding.body, text_bytes).to_owned(),
            verified: finding.verified,
            source: finding.source,
            suggestion: finding.suggestion.clone().filter(|_| is_full),
            removed_code: finding.removed_code.clone().filter(|_| is_full),
            rule: finding.rule.clone().filter(|_| is_full),
            reviewer: finding.reviewer.clone(),
            same_as: finding.same_as.clone(),
            watch: finding.watch.clone().filter(|_| text_bytes > 0),
            secret_hash: finding.secret_hash.clone(),
            precedent: finding.precedent.clone(),
            already_said: finding.already_said.clone(),
            outside: finding.outside,
            also: finding.also.iter().map(place).collect(),
            evidence: finding.evidence.iter().map(place).collect(),
            raised_for: finding.raised_for.clone(),
            scope: finding.scope.clone(),
            evidence_hash: finding.evidence_hash.clone(),
        });
        let reason = finding.reason.as_deref().map(|reason| clipped(reason, text_bytes).to_owned());
        let Finding { state, severity, category, .. } = *finding;
        Self { id: finding.id.clone(), state, severity, category, reason, details }
    }
}

impl From<StoredFinding> for Finding {
    fn from(
        StoredFinding { id, state, severity, category, reason, details }: StoredFinding,
    ) -> Self {
        let stub =
            Finding { id, state, severity, category, reason, verified: true, ..Finding::default() };
        let Some(stored) = details else { return stub };
        Finding {
            place: stored.place,
            title: stored.title,
            body: stored.body,
            verified: stored.verified,
            source: stored.source,
            suggestion: stored.suggestion,
            removed_code: stored.removed_code,
            rule: stored.rule,
            reviewer: stored.reviewer,
            same_as: stored.same_as,
            watch: stored.watch,
            secret_hash: stored.secret_hash,
            precedent: stored.precedent,
            already_said: stored.already_said,
            outside: stored.outside,
            also: stored.also,
            evidence: stored.evidence,
            raised_for: stored.raised_for,
            scope: stored.scope,
            evidence_hash: stored.evidence_hash,
            ..stub
        }
    }
}
