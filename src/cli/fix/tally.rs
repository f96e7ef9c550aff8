//! Applies fixes, and says what became of each finding.

use std::path::Path;

use anyhow::Result;

use crate::cli::deliver::{current_folder, print};
use crate::cli::exit::complain;
use crate::render::{counted, painted_patch, patch, short};
use crate::report::Finding;
use crate::review::Fix;
use crate::workflows::fix::{FixRun, FixWriter, left_over};

pub struct Tally {
    pub writer: FixWriter,
    pub dismissed: usize,
    applied: usize,
    wanted: usize,
    is_dry_run: bool,
    folder: String,
    /// Some edit is not below `folder`.
    reaches_outside: bool,
    label: String,
}

impl Tally {
    pub fn new(run: &FixRun, is_dry_run: bool) -> Self {
        Self {
            writer: run.writer(is_dry_run),
            dismissed: 0,
            applied: 0,
            wanted: run.findings.len(),
            is_dry_run,
            folder: current_folder(),
            reaches_outside: false,
            label: run.review.label.clone(),
        }
    }

    pub fn apply(&mut self, finding: &Finding, fix: &Fix, shows_patch: bool) -> Result<()> {
        if let Err(why) = self.writer.apply(finding, fix) {
            let hint =
                if self.applied > 0 { ". If an earlier fix did that, review again" } else { "" };
            self.refuse(finding, &format!("{why:#}{hint}"));
            return Ok(());
        }
        self.applied += 1;
        self.reaches_outside |=
            fix.edits.iter().any(|it| !Path::new(&it.path).starts_with(&self.folder));
        let verb = if self.is_dry_run { "would apply" } else { "applied" };
        complain(verb, &short::line(finding, &self.folder));
        if shows_patch {
            print(&painted_patch(&patch(&fix.edits)))?;
        }
        if let Some(note) = left_over(finding, fix) {
            complain("note", &note);
        }
        Ok(())
    }

    pub fn refuse(&self, finding: &Finding, why: &str) {
        complain("not applied", &format!("{}\n  {why}", short::line(finding, &self.folder)));
    }

    pub fn is_whole(&self) -> bool {
        self.applied + self.dismissed == self.wanted
    }

    pub fn summary(&self) -> String {
        let Self { applied, dismissed, wanted, .. } = *self;
        let dismissed =
            if dismissed > 0 { format!(", and {dismissed} dismissed") } else { String::new() };
        let count = format!("{applied} of {}", counted(wanted, "finding"));
        match (self.is_dry_run, applied) {
            _ if wanted == 0 => format!("the last review ({}) left no open finding", self.label),
            (true, _) if self.reaches_outside => format!(
                "the patch is for {count}. Apply it from the repository's root: here `git apply` would skip a part of it"
            ),
            (true, _) => format!("the patch is for {count}. Nothing was written"),
            (false, 0) => format!("edits for {count}{dismissed}"),
            (false, _) => format!(
                "edits for {count}{dismissed}. Nothing was staged or run: test them, and review again"
            ),
        }
    }
}
