//! Records what a finding's verdict rests on, and says later whether that still stands.

use std::sync::Arc;

use itertools::Itertools;

use super::file_index::{FileIndex, FileIndexes};
use super::quote_index::{line_hash, small_hash};
use super::watch::Watcher;
use crate::code::CodeMap;
use crate::repo::{Change, Side};
use crate::report::{
    Anchor, Finding, FindingSource, FindingState, PartialDigest, Place, Watch, digest,
};

/// What has happened to an earlier finding's code since its last verdict.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CodeStatus {
    /// It may have moved, but nothing that the verdict rests on is different.
    Unchanged,
    /// Only a verifier can tell whether the failure is still there.
    Changed,
    /// It was deleted, and nothing else was edited.
    Removed,
    /// It was fixed, and nothing suggests that it is back.
    Mended,
}

pub struct Stamper {
    change: Arc<Change>,
    code: CodeMap,
    files: FileIndexes,
    watcher: Watcher,
}

impl Stamper {
    pub(super) fn new(change: Arc<Change>, code: CodeMap, files: FileIndexes) -> Self {
        let watcher = Watcher::new(change.clone(), code.clone(), files.clone());
        Self { change, code, files, watcher }
    }

    fn file(&self, path: &str) -> Arc<FileIndex> {
        self.files.get(&self.change, path)
    }

    /// Records in `finding` what a verdict on the code as it is now rests on.
    pub fn stamp(&self, finding: &mut Finding) {
        let place = &finding.place;
        let in_diff = self.file(&place.path).in_diff(place.line);
        if !place.outdated {
            finding.scope = self.scope(place);
        }
        finding.evidence_hash = self.evidence_hashes(finding)[usize::from(in_diff)].clone();
        finding.watch = (finding.source == FindingSource::Model).then(|| self.watch(finding));
    }

    fn watch(&self, finding: &Finding) -> Watch {
        let (place, others) =
            (&finding.place, self.watcher.hash_of_other_files(&finding.place.path));
        let (own, around) =
            (place.line..place.end_line + 1, self.code.enclosing(&place.path, place.line));
        let definition =
            if finding.scope.is_empty() { own.clone() } else { *around.start()..around.end() + 1 };
        let without = |lines| others.wrapping_add(self.file(&place.path).hash_without(lines));
        let mut watch = Watch {
            change: self.change_hash(&place.path),
            deleted: [own, definition, 0..u32::MAX].map(without),
            base: self.watcher.base_hash(),
            names: self.watcher.names(finding),
            files: finding.watch.iter().flat_map(|earlier| earlier.files.clone()).collect(),
            ..Watch::default()
        };
        (watch.related, watch.files) = self.watcher.related(finding, &watch);
        watch
    }

    /// Whether neither the base nor any file has changed since `finding` was last confirmed.
    pub fn is_as_judged(&self, finding: &Finding) -> bool {
        finding
            .watch
            .as_ref()
            .is_some_and(|watch| watch.change == self.change_hash(&finding.place.path))
            && self.evidence_hashes(finding).contains(&finding.evidence_hash)
    }

    /// Records what the verdict rests on that `finding` is gone, if its own lines are still there.
    pub fn stamp_refuted(&self, finding: &mut Finding) {
        let mut watch = finding.watch.clone().unwrap_or_default();
        let (related, paths) = self.watcher.related(finding, &watch);
        let looks_the_same = (related == watch.related || finding.watch.is_none())
            && self.evidence_hashes(finding).contains(&finding.evidence_hash);
        // If nothing that is watched explains the fix, any edit may undo it.
        let fix = if looks_the_same {
            self.change_hash(&finding.place.path)
        } else {
            self.fix_hash(finding, related)
        };
        (watch.fix, watch.files) = ((!finding.place.outdated).then_some(fix), paths);
        finding.watch = Some(watch);
    }

    fn fix_hash(&self, finding: &Finding, related: u32) -> u32 {
        small_hash(&self.evidence_hashes(finding)[0]).wrapping_add(related)
    }

    /// The status of a finding whose own lines were found.
    pub(super) fn status_in_place(&self, finding: &Finding, has_same_evidence: bool) -> CodeStatus {
        let related = finding.watch.as_ref().map(|watch| self.watcher.related(finding, watch).0);
        let is_same = has_same_evidence && related == finding.watch.as_ref().map(|it| it.related);
        let fix_stands = |fix| {
            [self.fix_hash(finding, related.unwrap_or(0)), self.change_hash(&finding.place.path)]
                .contains(&fix)
        };
        match (finding.state, finding.watch.as_ref().and_then(|watch| watch.fix)) {
            (FindingState::Fixed, Some(fix)) if fix_stands(fix) => CodeStatus::Mended,
            (FindingState::Fixed, Some(_)) if !self.is_as_judged(finding) => CodeStatus::Changed,
            (FindingState::Fixed, Some(_)) => CodeStatus::Unchanged,
            (FindingState::Fixed, None) if !has_same_evidence => CodeStatus::Mended,
            _ if is_same => CodeStatus::Unchanged,
            _ => CodeStatus::Changed,
        }
    }

    /// [`Watch::change`] as it is now, for a finding in the file `path`.
    pub fn change_hash(&self, path: &str) -> u32 {
        self.watcher.hash_of_other_files(path).wrapping_add(self.file(path).hash_without(0..0))
    }

    /// Whether the deletion of its code is all that has happened since the last verdict on `finding`.
    /// After any other edit, the code may have moved.
    pub(super) fn is_removed(&self, finding: &Finding) -> bool {
        let path = &finding.place.path;
        finding.watch.as_ref().is_some_and(|watch| watch.deleted.contains(&self.change_hash(path)))
            && (self.change.snapshot.blob(path).is_none() || self.file(path).new_text().is_some())
            && finding.place.anchor == Anchor::Exact
            && finding.also.is_empty()
            && finding.raised_for.is_empty()
            && !self.change.subject.is_narrowed()
            && self.change.untracked.is_empty()
    }

    /// [`Finding::evidence_hash`] for the code as it is now: as if its line were outside the diff,
    /// and as if it were inside. Line numbers and the base do not count.
    pub(super) fn evidence_hashes(&self, finding: &Finding) -> [String; 2] {
        let around = |place: &Place| match self.change.snapshot.read(Side::New, &place.path) {
            Ok(text) if place.outdated => text.as_str().to_owned(),
            Ok(text) => text
                .lines(self.code.surroundings(place))
                .lines()
                .map(str::trim_end)
                .filter(|line| !line.is_empty())
                .join("\n"),
            Err(_) => String::new(),
        };
        let causes = finding.raised_for.iter().filter_map(|path| self.change.snapshot.blob(path));
        let own = match finding.place.outdated {
            true => self.file(&finding.place.path).begin_digest(),
            false => PartialDigest::default().with(around(&finding.place)),
        };
        let others = finding.places().skip(1).map(around).chain(causes.map(|blob| digest([blob])));
        let all = others.fold(own, PartialDigest::with);
        ["false", "true"].map(|in_diff| all.clone().with(in_diff).finish())
    }

    /// See [`Finding::scope`].
    pub(super) fn scope(&self, place: &Place) -> String {
        let file = self.file(&place.path);
        let first_line = *self.code.enclosing(&place.path, place.line).start();
        let head = file.new_text().and_then(|text| text.line(first_line)).unwrap_or_default();
        let indent = |line: &str| line.len() - line.trim_start().len();
        let is_definition = !head.trim().is_empty() && indent(head) < indent(&place.code);
        if is_definition { line_hash(head) } else { String::new() }
    }

    /// Whether the change has the base that it had at the last verdict on `finding`.
    pub(super) fn has_same_base(&self, finding: &Finding) -> bool {
        finding.watch.as_ref().is_some_and(|watch| watch.base == self.watcher.base_hash())
    }

    /// Version 1 stored no watch. This one starts now, but cannot say what was judged then.
    pub(super) fn start_watching(&self, finding: &mut Finding) {
        if finding.watch.is_none() && finding.source == FindingSource::Model && finding.is_open() {
            finding.watch =
                Some(Watch { change: 0, deleted: [0; 3], base: 0, ..self.watch(finding) });
        }
    }
}
