//! Everything that the page shows of one run. page/types.d.ts has the same shapes.

use std::collections::HashSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::prose::prose;
use crate::render::overview::{caveats, coverage, headline};
use crate::repo::{Change, ChangeKind, ChangedFile, FileEdit, Hunk};
use crate::report::{CommitId, Finding, Report};
use crate::trace::Event;

/// Past these sizes a file is listed without its lines. Files with findings get the room first.
const MAX_FILE_DIFF_BYTES: usize = 1 << 20;
const MAX_DIFF_BYTES: usize = 24 << 20;

#[derive(Debug, Serialize, Deserialize)]
pub struct RunView {
    pub phase: Phase,
    pub headline: String,
    coverage: String,
    #[serde(default)]
    pub revision: Revision,
    /// Until the run has finished, this is the plan. Its findings have moved to `findings`.
    pub report: Report,
    /// The open and the closed findings.
    pub findings: Vec<Card>,
    /// The server never reads the diffs, so it keeps them as serialized JSON.
    diffs: Box<RawValue>,
    pub events: Vec<Event>,
}

/// Where the reviewed code is in the repository's history, as far as that is known.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Revision {
    branch: Option<String>,
    commit: Option<CommitId>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Phase {
    Planned,
    Running,
    Finished,
}

impl RunView {
    /// Without the `change`, as for a saved report, findings show only their excerpts.
    pub fn new(
        phase: Phase,
        mut report: Report,
        change: Option<&Change>,
        events: Vec<Event>,
    ) -> Self {
        let (headline, coverage) = (headline(&report), coverage(&report));
        let diffs = change.map(|change| diffs(change, &report)).unwrap_or_default();
        let diffs = to_raw_value(&diffs).expect("diffs have only string keys");
        let findings = report.findings.drain(..).chain(report.closed.drain(..)).map(Card).collect();
        let revision = match change {
            Some(Change { branch, tip, .. }) => {
                Revision { branch: branch.clone(), commit: tip.clone() }
            }
            None => Revision { branch: None, commit: report.subject.head.clone() },
        };
        Self { phase, headline, coverage, revision, report, findings, diffs, events }
    }

    /// The report with its findings.
    pub fn whole_report(&self) -> Report {
        let mut report = self.report.clone();
        let all = self.findings.iter().map(|Card(finding)| finding.clone());
        (report.findings, report.closed) = all.partition(Finding::is_open);
        report
    }

    /// Adds `findings`, in place of their earlier versions.
    pub fn revise(&mut self, findings: Vec<Finding>) {
        for finding in findings {
            match self.findings.iter_mut().find(|Card(known)| known.id == finding.id) {
                Some(known) => *known = Card(finding),
                None => self.findings.push(Card(finding)),
            }
        }
        // A review in progress has no verdict yet.
        if self.phase != Phase::Running {
            self.headline = headline(&self.whole_report());
        }
    }
}

/// A finding, which goes to the page with its body parsed.
#[derive(Debug, Clone, Deserialize)]
pub struct Card(pub Finding);

impl Serialize for Card {
    fn serialize<S: serde::Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            finding: &'a Finding,
            prose: Vec<super::Prose>,
            caveats: Vec<&'static str>,
        }
        Shown { finding: &self.0, prose: prose(&self.0.body), caveats: caveats(&self.0) }
            .serialize(output)
    }
}

fn diffs(change: &Change, report: &Report) -> Vec<Value> {
    let flagged: HashSet<&str> =
        report.findings.iter().chain(&report.closed).map(|found| &*found.place.path).collect();
    let has_finding = |file: &ChangedFile| flagged.contains(&*file.path);
    // An audit covers the whole repository, so it shows only the files with findings.
    let files = change.files.iter().filter(|file| change.has_old_side() || has_finding(file));
    let mut room = MAX_DIFF_BYTES;
    let diff = |file: &ChangedFile| {
        let too_large = file.diff_bytes > room.min(MAX_FILE_DIFF_BYTES);
        let mut hunks = Vec::new();
        if !too_large {
            room -= file.diff_bytes;
            hunks.extend(change.hunks(file).iter().map(compact));
        }
        json!({
            "path": file.path, "old_path": file.old_path, "hunks": hunks, "too_large": too_large,
            "kind": change.has_old_side().then(|| file.kind.to_string()),
        })
    };
    files.sorted_by_key(|file| (!has_finding(file), file.diff_bytes)).map(diff).collect()
}

/// The patch of a fix, in the form of a run's diffs.
pub fn edit_diffs(edits: &[FileEdit]) -> Vec<Value> {
    let diff = |edit: &FileEdit| {
        let kind = if edit.creates_file() { ChangeKind::Added } else { ChangeKind::Modified };
        let hunks = edit.hunks.iter().map(compact).collect_vec();
        json!({"path": edit.path, "kind": kind.to_string(), "hunks": hunks})
    };
    edits.iter().map(diff).collect()
}

fn compact(hunk: &Hunk) -> Value {
    let mut lines = hunk.lines.iter().map(|line| format!("{}{}", line.kind.sign(), line.text));
    let (Hunk { old_start, new_start, heading, .. }, lines) = (hunk, lines.join("\n"));
    json!({"old_start": old_start, "new_start": new_start, "heading": heading, "lines": lines})
}
