//! One defect, and where it is.

use std::cmp::Reverse;
use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::FindingId;

/// In a body, this comes before the title and the text of each finding that was merged into it.
pub(crate) const MERGED: &str = "\n\nAlso: ";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub id: FindingId,
    #[serde(flatten)]
    pub place: Place,
    pub severity: Severity,
    pub category: Category,
    pub title: String,
    pub body: String,
    /// Text that replaces exactly the lines of `place`, without a final line break.
    pub suggestion: Option<String>,
    /// A verifier confirmed it, or it comes from a check that needs no model.
    pub verified: bool,
    /// Only `findings::reconcile` changes this.
    #[serde(default)]
    pub state: FindingState,
    /// Its code is no longer part of the change, so it does not count for `--fail-on`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub outside: bool,
    /// The finding that this one was merged into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub same_as: Option<FindingId>,
    #[serde(default)]
    pub source: FindingSource,
    /// Why it is in its state, in the words of a verifier, of a person or of this program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Further places where the same cause shows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Place>,
    /// Code elsewhere that the claim rests on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<Place>,
    /// The lines that it quotes, if the change removed them. `place` is then the line next to the gap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_code: Option<String>,
    /// The house rule that it rests on, quoted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// The extra reviewer that found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reviewer: Option<String>,
    /// The files of its finder, when it names no place in them. Its cause lies somewhere there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub raised_for: Vec<String>,
    /// A short hash of the head of the definition that it is in, if it is in one.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub scope: String,
    /// A hash of the code around all its places at its last verdict, which stands while they do.
    #[serde(rename = "basis", default, skip_serializing_if = "String::is_empty")]
    pub evidence_hash: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watch: Option<Watch>,
    /// A few digits of the hash of the secret that it is about, which tell it from another secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_hash: Option<String>,
    /// The reason of an earlier dismissal that covers it too. It stays open, but is held back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precedent: Option<Quotation>,
    /// A person or a linter has pointed it out already, so it gets no comment of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub already_said: Option<Quotation>,
    /// The lines around `place`, so that a saved report renders without the repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

impl Finding {
    /// The key that findings are listed by: the gravest first, then by path and line.
    pub(crate) fn rank(&self) -> (Reverse<Severity>, String, u32) {
        (Reverse(self.severity), self.place.path.clone(), self.place.line)
    }

    pub fn is_open(&self) -> bool {
        self.state == FindingState::Open
    }

    /// Its own part of the body, and that of each finding that was merged into it.
    pub(crate) fn texts(&self) -> (&str, Vec<&str>) {
        let mut texts = self.body.split(MERGED);
        (texts.next().unwrap_or_default(), texts.collect())
    }

    /// Whether only its id, state and severity are known, because a comment had no room for more.
    pub fn is_stub(&self) -> bool {
        self.title.is_empty()
    }

    /// Whether a public repository's audit must keep it from outsiders.
    pub fn is_sensitive(&self) -> bool {
        self.category == Category::Security
    }

    /// Whether it was fixed by an edit of other code than its own lines.
    pub fn is_fixed_from_afar(&self) -> bool {
        self.state == FindingState::Fixed && self.watch.as_ref().is_some_and(|it| it.fix.is_some())
    }

    /// The file whose review it came from.
    pub fn home(&self) -> &str {
        self.raised_for.first().unwrap_or(&self.place.path)
    }

    /// Every file that it concerns.
    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.places().map(|place| &place.path).chain(&self.raised_for)
    }

    /// Where it shows: its own place and its further places.
    pub fn locations(&self) -> impl Iterator<Item = &Place> {
        [&self.place].into_iter().chain(&self.also)
    }

    /// Its locations and its evidence.
    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.locations().chain(&self.evidence)
    }
}

/// What a person or a linter has said.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quotation {
    /// A login, or the name of a tool.
    pub by: String,
    pub text: String,
    /// The pull request on which it was said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
    /// The first comment of its thread there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<u64>,
}

/// What a finding was like at its last verdict, beyond the code around it. See `findings::watch`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// A hash of the base and of every changed file.
    pub change: u32,
    /// What that hash becomes if nothing happens but the deletion of its lines, definition or file.
    pub deleted: [u32; 3],
    pub base: u32,
    /// The rare names that it is about, the hashed paths in which they are watched, and a hash of that code.
    pub names: Vec<String>,
    pub files: Vec<u32>,
    pub related: u32,
    /// If it was fixed while its own lines stayed: a hash of the code that this verdict rests on.
    pub fix: Option<u32>,
}

/// Most severe first, as in every report.
pub fn sort_findings(findings: &mut [Finding]) {
    findings.sort_by_cached_key(Finding::rank);
}

/// A range of lines, counted from 1 as git counts them.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: String,
    pub line: u32,
    pub end_line: u32,
    /// The lines' text, masked and joined by `\n`. It finds the place again after an edit.
    #[serde(default)]
    pub code: String,
    #[serde(default)]
    pub anchor: Anchor,
    /// `code` is from an earlier version of the file, and these lines now hold something else.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub outdated: bool,
}

impl Place {
    pub fn overlaps(&self, other: &Place) -> bool {
        self.path == other.path && self.line <= other.end_line && other.line <= self.end_line
    }
}

/// How a place's line numbers relate to its code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Anchor {
    /// The code is on these lines of the new file.
    #[default]
    Exact,
    /// The change removed the code; the line is the new file's, next to the gap.
    Removed,
    /// The file was deleted; the lines are the old file's.
    DeletedFile,
    /// The code was not found; the path and line are only a model's word.
    Unfound,
}

/// Consecutive lines of a file, masked and joined by `\n`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excerpt {
    pub first_line: u32,
    pub text: String,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Category {
    #[default]
    Bug,
    Security,
    Performance,
    Rule,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingState {
    #[default]
    Open,
    Fixed,
    /// A person decided that it needs no fix. The same failure is never raised again.
    #[serde(rename = "declined")]
    Dismissed,
    /// A verifier found that it never was a defect, or that another finding says the same.
    Rejected,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FindingSource {
    #[default]
    Model,
    /// A check that needs no model.
    Check,
}
