//! What people and linters have said of a change. All of it is untrusted, and none of it is part of
//! a file's fingerprint, so a new comment has nothing reviewed again.

use std::ops::RangeInclusive;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::markup::{attribute, escape_prompt_tags, first_that_fit};
use crate::findings::LineMap;
use crate::repo::Change;
use crate::report::{Finding, Quotation};
use crate::template::Templates;
use crate::text::clipped;

const MAX_REMARK_BYTES: usize = 600;
/// A remark this many lines from a finding may still be about it.
const NEAR: u32 = 10;

#[derive(Clone, Default)]
pub struct Background {
    /// The issues that the change is to close, each as its name and its text.
    pub issues: Vec<(String, String)>,
    pub comments: Vec<PlacedRemark>,
    diagnostics: Vec<PlacedRemark>,
    /// The positions of the diagnostics, of which a linter may have thousands.
    diagnostics_by_line: LineMap<usize>,
}

#[derive(Clone)]
pub struct PlacedRemark {
    pub quotation: Quotation,
    /// Empty for a remark on the change as a whole.
    pub path: String,
    pub lines: Option<RangeInclusive<u32>>,
}

impl Background {
    pub(super) fn with_diagnostics(diagnostics: Vec<PlacedRemark>) -> Self {
        let mut diagnostics_by_line = LineMap::default();
        for (at, PlacedRemark { path, lines, .. }) in diagnostics.iter().enumerate() {
            diagnostics_by_line.insert(path, lines.clone().unwrap_or(0..=u32::MAX), &at);
        }
        Self { diagnostics, diagnostics_by_line, ..Self::default() }
    }

    /// For every agent. The issues, the comments and the diagnostics each get `room` bytes.
    pub(super) fn text(
        &self,
        templates: &Templates,
        change: &Change,
        room: usize,
    ) -> Result<String> {
        let issues = self.issues.iter().filter(|_| room > 0).map(|(name, text)| {
            let (text, room) = (change.snapshot.secrets().mask(text), room / self.issues.len());
            let cut = if text.len() > room { " [cut]" } else { "" };
            json!({ "name": attribute(name), "text": escape_prompt_tags(clipped(&text, room)) + cut })
        });
        let list = |remarks: &[PlacedRemark]| {
            let shown = remarks.iter().filter(|it| !change.snapshot.is_protected(&it.path));
            let (lines, unlisted) =
                first_that_fit(shown.collect_vec().iter().map(|it| it.line(change)), room);
            json!({ "lines": lines, "unlisted": unlisted })
        };
        let data: Value = json!({
            "issues": issues.collect_vec(),
            "comments": list(&self.comments),
            "diagnostics": list(&self.diagnostics),
        });
        templates.render("prompts/background", &data)
    }

    /// The remarks that may be about `finding`, the nearest first.
    pub(super) fn near(&self, finding: &Finding) -> impl Iterator<Item = (u32, &PlacedRemark)> {
        let diagnostics = finding.locations().flat_map(|place| {
            let lines = place.line.saturating_sub(NEAR)..=place.end_line.saturating_add(NEAR);
            self.diagnostics_by_line.near(&place.path, lines)
        });
        let diagnostics = diagnostics.sorted().dedup().map(|at| &self.diagnostics[*at]);
        let all = self.comments.iter().chain(diagnostics);
        let measured = all.filter_map(|remark| Some((remark.distance_to(finding)?, remark)));
        measured.filter(|(distance, _)| *distance <= NEAR).sorted_by_key(|(distance, _)| *distance)
    }
}

impl PlacedRemark {
    /// Masked, on one line, and safe in a prompt.
    pub(super) fn line(&self, change: &Change) -> String {
        let place = match &self.lines {
            Some(lines) => format!(" at {}:{}", self.path, lines.start()),
            None if self.path.is_empty() => String::new(),
            None => format!(" on {}", self.path),
        };
        let line = format!("{}{place}: {}", self.quotation.by, self.quotation.text);
        let line = change.snapshot.secrets().mask(&line).split_whitespace().join(" ");
        escape_prompt_tags(clipped(&line, MAX_REMARK_BYTES))
    }

    /// In lines. `None` if it is not in a file of the finding.
    fn distance_to(&self, finding: &Finding) -> Option<u32> {
        let in_file = finding.locations().filter(|place| place.path == self.path);
        let distances = in_file.map(|place| match &self.lines {
            Some(lines) => lines
                .start()
                .saturating_sub(place.end_line)
                .max(place.line.saturating_sub(*lines.end())),
            None => NEAR,
        });
        distances.min()
    }
}
