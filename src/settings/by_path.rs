//! The settings of one file, after the folders above it have had their say.

use itertools::Itertools;

use super::table::Settings;
use super::values::{Effort, ExtraReviewer};
use crate::report::{Finding, Severity};

impl Settings {
    /// Whether any finding can fail a run in this repository, even if none of this change can.
    pub fn has_gate(&self) -> bool {
        self.fail_on.is_some() || self.folders.has_gate
    }

    /// The gate, if it is the same for every file.
    pub fn only_gate(&self) -> Option<Severity> {
        self.fail_on.filter(|_| !self.folders.has_gate)
    }

    /// Whether `finding`, while it is open, fails the run and blocks the merge.
    pub fn is_blocking(&self, finding: &Finding) -> bool {
        let mut paths =
            finding.locations().map(|place| &place.path).chain(&finding.raised_for).collect_vec();
        // A finding whose place was lost may be in any folder of the change.
        if finding.place.path.is_empty() {
            let touched = self.folders.by_path.iter().filter(|(_, folder)| folder.is_touched);
            paths.extend(touched.map(|(name, _)| name));
        }
        let old_paths = paths.iter().filter_map(|path| self.folders.moved_from.get(*path));
        let mut gates = old_paths.chain(paths.iter().copied()).filter_map(|it| self.gate_for(it));
        gates.any(|least| finding.severity >= least)
    }

    pub(super) fn gate_for(&self, path: &str) -> Option<Severity> {
        self.folder_gate(path).or(self.fail_on)
    }

    fn folder_gate(&self, path: &str) -> Option<Severity> {
        self.folders.nearest(path, |folder| folder.fail_on)
    }

    pub fn model_for(&self, path: &str) -> &str {
        self.folders.nearest(path, |folder| folder.model.as_ref()).unwrap_or(&self.model)
    }

    /// The model that checks what the model `finder` found.
    pub fn verifier_of<'a>(&'a self, finder: &'a str) -> &'a str {
        self.verify_model.as_deref().unwrap_or(finder)
    }

    pub fn effort_for(&self, path: &str) -> Effort {
        self.folders.nearest(path, |folder| folder.effort).unwrap_or(self.effort)
    }

    /// Files share an agent only if this is the same for them.
    pub fn model_and_effort(&self, path: &str) -> (&str, Effort) {
        (self.model_for(path), self.effort_for(path))
    }

    /// The extra reviewers of the file at `path`.
    pub fn reviewers_for(&self, path: &str) -> impl Iterator<Item = &ExtraReviewer> {
        let of_root = self.reviewers.iter().take_while(|reviewer| reviewer.folder.is_empty());
        let of_folders =
            self.folders.above(path).flat_map(|(it, _)| &self.reviewers[it.reviewers.clone()]);
        of_root.chain(of_folders).filter(move |reviewer| reviewer.covers(path))
    }

    /// Whether the `exclude` of the root or of a folder keeps `path` out of the review.
    pub fn excludes(&self, path: &str) -> bool {
        self.matches_an_exclude(path) && !self.has_left_a_gate(path)
    }

    /// Whether `include` lets `path` into the review.
    pub fn includes(&self, path: &str) -> bool {
        self.include.covers(path) || self.has_left_a_gate(path)
    }

    fn matches_an_exclude(&self, path: &str) -> bool {
        self.exclude.matches(path)
            || self.folders.above(path).any(|(folder, rest)| folder.exclude.matches(rest))
    }

    /// A file is reviewed on its way out of a folder with a gate, wherever it goes.
    fn has_left_a_gate(&self, path: &str) -> bool {
        self.folders.moved_from.get(path).is_some_and(|old| {
            self.folder_gate(old).is_some()
                && self.include.covers(old)
                && !self.matches_an_exclude(old)
        })
    }

    /// These settings with the gate, model and effort of `path`, and the root's reviewers alone.
    pub(crate) fn shown_for(&self, path: &str) -> Self {
        let mut shown = Self { folders: Default::default(), ..self.clone() };
        (shown.fail_on, shown.effort) = (self.gate_for(path), self.effort_for(path));
        shown.model = self.model_for(path).into();
        shown.reviewers.retain(|reviewer| reviewer.folder.is_empty());
        for key in ["fail_on", "model", "effort"] {
            if let Some((_, origin)) = self.folders.nearest(path, |it| it.written.get(key)) {
                shown.origins.insert(key, vec![origin.clone()]);
            }
        }
        shown
    }
}
