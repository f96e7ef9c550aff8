//! The change as a person would want to read it: without a notebook's outputs, white-space churn,
//! the body of code that only moved, or the hundredth copy of one edit. A note says what was left
//! out, and no line that differs from what the note says is ever left out.

mod file_diff;
mod hide;
mod moves;
mod repeats;
mod white_space;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

pub use file_diff::{FileDiff, whole_diff};
pub use repeats::RepeatedEdit;

use crate::code::CodeMap;
use crate::repo::{Change, ChangedFile, LineKind, notebook};

pub struct Condensed {
    change: Arc<Change>,
    /// Only the files that differ from git's diff.
    files: HashMap<String, FileDiff<'static>>,
    pub repeated_edits: Vec<RepeatedEdit>,
}

impl Condensed {
    /// `files` are those that a model may see.
    pub fn new(change: Arc<Change>, code: &CodeMap, mut files: Vec<&ChangedFile>) -> Self {
        // An audit has no edits to compare, and its notebooks are condensed when they are asked for.
        files.retain(|_| change.has_old_side());
        let diffs = files.par_iter().map(|file| {
            white_space::condense(&change, file).unwrap_or_else(|| whole_diff(&change, file))
        });
        let mut diffs: Vec<_> = diffs.collect();
        let repeated_edits = repeats::condense(&change, code, &files, &mut diffs);
        moves::condense(code, &files, &mut diffs);
        let condensed =
            files.iter().zip(diffs).filter(|(_, diff)| diff.has_repeats || !diff.notes.is_empty());
        let files = condensed.map(|(file, FileDiff { hunks, notes, has_repeats, sources })| {
            let hunks = hunks.into_owned().into();
            (file.path.clone(), FileDiff { hunks, notes, has_repeats, sources })
        });
        Self { files: files.collect(), change: change.clone(), repeated_edits }
    }

    pub fn diff<'a>(&'a self, file: &'a ChangedFile) -> FileDiff<'a> {
        match self.files.get(&file.path) {
            Some(FileDiff { hunks, notes, has_repeats, sources }) => FileDiff {
                has_repeats: *has_repeats,
                hunks: Cow::Borrowed(hunks),
                notes: notes.clone(),
                sources: sources.clone(),
            },
            None => whole_diff(&self.change, file),
        }
    }

    /// The bytes of the text of a file's diff, and how many of its lines are changed.
    pub fn size(&self, file: &ChangedFile) -> (usize, u32) {
        if !self.files.contains_key(&file.path) && !notebook::is_notebook(&file.path) {
            return (file.diff_bytes, file.changed_lines());
        }
        let diff = self.diff(file);
        let lines = || diff.hunks.iter().flat_map(|hunk| &hunk.lines);
        let changed = lines().filter(|line| line.kind != LineKind::Context).count();
        (lines().map(|line| line.text.len() + 2).sum(), changed as u32)
    }
}
