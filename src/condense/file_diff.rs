//! One file's diff, before anything but a notebook's outputs is left out.

use std::borrow::Cow;

use crate::repo::{Change, ChangedFile, Hunk, LineKind, Side, notebook};

/// What agents are shown of one file.
#[derive(Clone, Default)]
pub struct FileDiff<'a> {
    pub hunks: Cow<'a, [Hunk]>,
    /// Sentences on what `hunks` leave out.
    pub notes: Vec<String>,
    /// Edits that many files share are left out. The overview says so once, in place of a note.
    pub has_repeats: bool,
    /// The files from which code was moved here.
    pub sources: Vec<String>,
}

/// Git's diff of `file`. Of a notebook, only the cells' code and text.
pub fn whole_diff<'a>(change: &Change, file: &'a ChangedFile) -> FileDiff<'a> {
    let mut diff = FileDiff { hunks: change.hunks(file), ..FileDiff::default() };
    if !notebook::is_notebook(&file.path) {
        return diff;
    }
    let cells =
        |side, path: &str| notebook::source_lines(change.snapshot.read(side, path).ok()?.as_str());
    let (old, new) = (cells(Side::Old, file.path_before()), cells(Side::New, &file.path));
    for hunk in diff.hunks.to_mut() {
        hunk.lines.retain(|line| match line.new {
            Some(number) => new.as_ref().is_none_or(|lines| lines.contains(&number)),
            None => {
                old.as_ref().zip(line.old).is_none_or(|(lines, number)| lines.contains(&number))
            }
        });
    }
    diff.hunks.to_mut().retain(|hunk| hunk.lines.iter().any(|it| it.kind != LineKind::Context));
    diff.notes.push("A notebook: only the source of its cells is shown.".to_owned());
    diff
}
