//! Leaves out lines whose only change is their line ending, or white space that means nothing.

use std::collections::HashSet;

use super::file_diff::FileDiff;
use crate::code::without_free_spacing;
use crate::repo::{Change, ChangedFile, Hunk, LineKind, Side, Text, diff, notebook};

/// Fewer lines cost little, and show best as they are.
const MIN_RESPACED_LINES: usize = 10;

/// `None` if there is nothing to leave out.
pub fn condense(change: &Change, file: &ChangedFile) -> Option<FileDiff<'static>> {
    let hunks = change.hunks(file);
    let texts = |kind| hunks.iter().flat_map(|hunk| &hunk.lines).filter(move |it| it.kind == kind);
    let removed: HashSet<&str> = texts(LineKind::Removed).map(|line| line.text.trim()).collect();
    let alike = texts(LineKind::Added).filter(|line| removed.contains(line.text.trim())).count();
    if alike == 0 || notebook::is_notebook(&file.path) {
        return None;
    }
    let old = change.snapshot.read(Side::Old, file.path_before()).ok()?;
    let new = change.snapshot.read(Side::New, &file.path).ok()?;
    let compare_by = |key: &dyn Fn(&Text) -> String| {
        diff::hunks_by((key(&old).as_bytes(), &old), (key(&new).as_bytes(), &new)).ok()
    };

    let (mut notes, mut shown) = (Vec::new(), None);
    // Two lines that differ only in their ending would look the same.
    let [before, after] = [&old, &new].map(|text| line_endings(text.as_str()));
    if before != after {
        notes.push(format!("The line endings changed from {before} to {after}."));
        shown = compare_by(&|text| text.as_str().replace("\r\n", "\n"));
    }
    if alike >= MIN_RESPACED_LINES {
        let respaced = compare_by(&|text| without_free_spacing(&file.path, text.as_str()))?;
        let count = added(shown.as_deref().unwrap_or(&hunks)).saturating_sub(added(&respaced));
        if count >= MIN_RESPACED_LINES {
            notes.push(format!("{count} lines changed only in indentation or trailing space, and show as unchanged."));
            shown = Some(respaced);
        }
    }
    Some(FileDiff { hunks: shown?.into(), notes, ..FileDiff::default() })
}

fn line_endings(text: &str) -> String {
    match (text.matches("\r\n").count(), text.matches('\n').count()) {
        (0, _) => "LF".to_owned(),
        (windows, all) if windows == all => "CRLF".to_owned(),
        (windows, _) => format!("LF mixed with {windows} CRLF"),
    }
}

fn added(hunks: &[Hunk]) -> usize {
    hunks.iter().flat_map(|hunk| &hunk.lines).filter(|line| line.kind == LineKind::Added).count()
}
