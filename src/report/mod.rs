//! The result of a run, as plain values. Its JSON form is a public contract: see docs/reports.md.

mod audit;
mod failure;
mod finding;
mod habits;
mod id;
mod plan;
mod subject;
mod usage;
mod walkthrough;

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

pub use audit::{Bill, Coverage};
pub use failure::{Failure, FailureKind};
pub(crate) use finding::MERGED;
pub use finding::{
    Anchor, Category, Excerpt, Finding, FindingSource, FindingState, Place, Quotation, Severity,
    Watch, sort_findings,
};
pub use habits::{Habits, HabitsByModel};
pub use id::{CommitId, FindingId, Fingerprint, PartialDigest, digest, mark_key, marked_path};
pub use plan::{Estimate, PlanSummary, PlannedAgent};
pub use subject::{Mode, Shard, Subject, is_under};
pub use usage::{Stage, StageUsage, Usage, dollars};
pub use walkthrough::Chapter;

/// The version of the JSON report.
pub const REPORT_VERSION: u32 = 1;

/// What a run found, what happened to every file, and what it cost.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub status: Status,
    /// Open findings, most severe first.
    pub findings: Vec<Finding>,
    /// Every file of the change, in path order.
    pub files: Vec<FileReport>,
    pub usage: Usage,
    #[serde(default)]
    pub subject: Subject,
    /// A model's one-sentence account of the change.
    #[serde(default)]
    pub summary: Option<String>,
    /// Findings that were fixed or dismissed, and candidates that were rejected or merged.
    #[serde(default)]
    pub closed: Vec<Finding>,
    /// Earlier findings that are still open, but in code that is no longer part of this change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<Finding>,
    /// Open findings of a kind that the team has dismissed before.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub held_back: Vec<Finding>,
    /// The files of a larger pull request, in reading order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub walkthrough: Vec<Chapter>,
    /// Why the run is incomplete, each cause once.
    #[serde(default)]
    pub failures: Vec<Failure>,
    /// What the reader should know that is no failure, such as a fallback model that was used.
    #[serde(default)]
    pub notes: Vec<String>,
    /// Files in the work tree that git does not track. They are named, never sent.
    #[serde(default)]
    pub untracked: Vec<String>,
    /// The rule files, imports and skills that were loaded.
    #[serde(default)]
    pub instructions: Vec<String>,
    #[serde(default)]
    pub stages: Vec<StageUsage>,
    /// The work that a model would do. Present with `--plan` and when there is no model.
    #[serde(default)]
    pub plan: Option<PlanSummary>,
    #[serde(default)]
    pub duration_ms: u64,
    /// About how many more runs like this one the queued files need.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_left: Option<u32>,
    /// For the next run: the finished parts of unfinished files, and reviews and verdicts that were paid for in vain.
    /// `None` takes a mark back.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub marks: BTreeMap<String, Option<Fingerprint>>,
    /// For the next run: how the models of this one worked.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub habits: HabitsByModel,
    /// How far an audit has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// The runs that a merged audit is made of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub runs: Vec<Bill>,
    /// A public repository's security findings, encrypted. `findings` has a stand-in for each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}

impl Report {
    /// The findings of every list, open ones first.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.held_back).chain(&self.outside).chain(&self.closed)
    }

    /// Replaces the findings, putting each in the list that it belongs to. Stubs are left out.
    pub fn set_findings(&mut self, mut all: Vec<Finding>) {
        all.retain(|finding| !finding.is_stub());
        sort_findings(&mut all);
        self.closed = all.extract_if(.., |finding| !finding.is_open()).collect();
        self.outside = all.extract_if(.., |finding| finding.outside).collect();
        (self.held_back, self.findings) = all.into_iter().partition(|it| it.precedent.is_some());
    }

    /// Takes back the precedent of each finding that `must_show`.
    pub fn release(&mut self, must_show: impl Fn(&Finding) -> bool) {
        let released = self.held_back.extract_if(.., |finding| must_show(finding));
        self.findings.extend(released.map(|finding| Finding { precedent: None, ..finding }));
        sort_findings(&mut self.findings);
    }

    /// Whether a model has seen every file as it is now.
    pub fn is_whole(&self) -> bool {
        self.status == Status::Complete && !self.subject.is_narrowed()
    }

    /// Tells whether a path is one that the run would have listed, if it were part of the change.
    pub fn lacks(&self) -> impl Fn(&str) -> bool {
        let has_all_shards = self.failures.iter().all(|it| it.kind != FailureKind::Shard);
        let listed: HashSet<&str> = self.files.iter().map(|file| &*file.path).collect();
        move |path| has_all_shards && self.subject.covers(path) && !listed.contains(path)
    }

    /// What each run that went into this report cost.
    pub fn bills(&self) -> Vec<Bill> {
        if !self.runs.is_empty() {
            return self.runs.clone();
        }
        let shard = self.subject.shard.map_or(0, |shard| shard.index);
        let usage = self.usage;
        let marks = [shard.into(), self.duration_ms, usage.prompt_tokens(), usage.output_tokens];
        vec![Bill { id: digest(marks.map(u64::to_le_bytes)), cost_usd: usage.cost_usd }]
    }

    /// Whether an open finding is at or above `threshold`.
    pub fn fails(&self, threshold: Option<Severity>) -> bool {
        threshold.is_some_and(|least| self.findings.iter().any(|found| found.severity >= least))
    }

    /// How many files ended as `status`.
    pub fn count(&self, status: FileStatus) -> usize {
        self.files.iter().filter(|file| file.status == status).count()
    }

    /// How many of the failed files only wait for their turn.
    pub fn queued(&self) -> usize {
        self.files.iter().filter(|file| file.queued && file.status == FileStatus::Failed).count()
    }

    /// Records a failure, which makes the run incomplete.
    pub fn fail(&mut self, failure: Failure) {
        self.status = Status::Incomplete;
        if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Complete,
    #[default]
    Incomplete,
    /// No model took part.
    ChecksOnly,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileReport {
    pub path: String,
    /// Set for a rename. The gate of the folder that it left holds for it too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    pub status: FileStatus,
    /// Why the file was skipped or failed, or which limit cut its review short.
    pub reason: Option<String>,
    /// Nothing is wrong with this `failed` file. The run's money or time went to riskier ones.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub queued: bool,
    #[serde(default)]
    pub additions: u32,
    #[serde(default)]
    pub deletions: u32,
    /// Present when the file has a finished review as it is now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<Fingerprint>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileStatus {
    Reviewed,
    /// An earlier review still stands.
    Unchanged,
    /// Left out by rule.
    Skipped,
    /// Meant for review, and did not get it.
    Failed,
}

/// A typical token count for `bytes` of code. The budget uses a stricter bound.
pub fn typical_tokens(bytes: usize) -> usize {
    bytes.div_ceil(3)
}
