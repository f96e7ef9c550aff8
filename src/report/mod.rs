//! The result of a run, as plain values. Its JSON form is a public contract: see docs/reports.md.

mod audit;
mod failure;
mod finding;
mod memory;
mod plan;
mod usage;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use audit::{Bill, Coverage, Shard};
pub use failure::{Failure, FailureKind};
pub use finding::{
    Anchor, Category, Excerpt, Finding, Place, Severity, Source, State, sort_findings,
};
pub use memory::Memory;
pub use plan::{Estimate, PlanSummary, PlannedAgent};
pub use usage::{Stage, StageUsage, Usage, dollars};

/// The version of the JSON report.
pub const REPORT_VERSION: u32 = 1;

/// What a run found, what happened to every file, and what it cost.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    /// Findings that were fixed or declined, and candidates that a verifier rejected.
    #[serde(default)]
    pub closed: Vec<Finding>,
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
    /// Whether an open finding is at or above `threshold`.
    pub fn fails(&self, threshold: Option<Severity>) -> bool {
        threshold.is_some_and(|least| self.findings.iter().any(|found| found.severity >= least))
    }

    /// How many files ended as `status`.
    pub fn count(&self, status: FileStatus) -> usize {
        self.files.iter().filter(|file| file.status == status).count()
    }

    /// Records a failure, which makes the run incomplete.
    pub fn fail(&mut self, failure: Failure) {
        self.status = Status::Incomplete;
        if !self.failures.contains(&failure) {
            self.failures.push(failure);
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Status {
    Complete,
    Incomplete,
    /// No model took part.
    ChecksOnly,
}

/// What was reviewed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Subject {
    /// For people, such as `main...work tree`.
    pub label: String,
    /// The commit of the old side.
    pub base: Option<String>,
    /// The commit of the new side, when that side is a commit.
    pub head: Option<String>,
    /// Whole files were reviewed, not a change to them.
    pub audit: bool,
    /// The files and folders that path arguments narrowed it to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    /// Its number, when the change is a pull request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
}

impl Subject {
    /// Whether the path arguments and the shard take in `path`, which need not exist.
    pub fn covers(&self, path: &str) -> bool {
        (self.paths.is_empty() || self.paths.iter().any(|prefix| is_under(path, prefix)))
            && self.shard.is_none_or(|shard| shard.holds(path))
    }
}

/// Whether `path` is `prefix`, or lies in that folder. The root is the empty prefix.
pub fn is_under(path: &str, prefix: &str) -> bool {
    prefix.is_empty()
        || path.strip_prefix(prefix).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileReport {
    pub path: String,
    pub status: FileStatus,
    /// Why the file was skipped or failed, or which limit cut its review short.
    pub reason: Option<String>,
    #[serde(default)]
    pub additions: u32,
    #[serde(default)]
    pub deletions: u32,
    /// Identifies what the last finished review of this file saw. See [`Memory`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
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

/// A 16-digit hash of `parts` that is the same on every platform and in every release.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(&hasher.finalize()[..8])
}

/// A typical token count for `bytes` of code. The budget uses a stricter bound.
pub fn typical_tokens(bytes: usize) -> usize {
    bytes.div_ceil(3)
}
