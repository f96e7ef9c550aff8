//! Hunks as git and GitHub cut them. Their lines and headings are taken from the masked files and
//! not from libgit2, so that a hunk that shows only part of a secret still hides it.

use std::ops::{Range, RangeInclusive};

use git2::{DiffOptions, Patch};

use super::Text;
use super::text::from_utf16;
use crate::text::clipped;

pub(super) const CONTEXT_LINES: u32 = 3;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hunk {
    /// As in the `@@` line: a side without lines names the line before them.
    pub old_start: u32,
    pub new_start: u32,
    /// Git's function context.
    pub heading: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DiffLine {
    pub kind: LineKind,
    pub old: Option<u32>,
    pub new: Option<u32>,
    /// Without its line ending.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

impl LineKind {
    /// The first character of such a line in a patch.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

impl Hunk {
    /// The lines of the old file that the hunk shows.
    pub fn old_range(&self) -> Range<u32> {
        let count = self.lines.iter().filter(|line| line.old.is_some()).count();
        self.old_start..self.old_start + count as u32
    }

    /// The lines of the new file that the hunk shows.
    pub fn new_range(&self) -> Range<u32> {
        self.new_start
            ..self.new_start + self.lines.iter().filter(|line| line.new.is_some()).count() as u32
    }
}

/// Those of a file's `hunks` that may show or border on these `lines` of the new file.
pub fn hunks_around<'a>(hunks: &'a [Hunk], lines: &RangeInclusive<u32>) -> &'a [Hunk] {
    let up_to_last = &hunks[..hunks.partition_point(|hunk| hunk.new_start <= *lines.end())];
    let before = up_to_last.partition_point(|hunk| hunk.new_start < *lines.start());
    &up_to_last[before.saturating_sub(1)..]
}

/// One side of a file: its bytes decide what changed, and its text is what is shown.
pub struct FileVersion {
    pub bytes: Vec<u8>,
    pub text: Text,
}

pub fn hunks(old: &FileVersion, new: &FileVersion) -> Result<Vec<Hunk>, git2::Error> {
    hunks_by((&from_utf16(&old.bytes), &old.text), (&from_utf16(&new.bytes), &new.text))
}

/// The hunks between two texts, whose lines are compared by those of the bytes beside them.
pub fn hunks_by(
    (before, old): (&[u8], &Text),
    (after, new): (&[u8], &Text),
) -> Result<Vec<Hunk>, git2::Error> {
    if before.is_empty() {
        return Ok(all_added(new));
    }
    let patch = Patch::from_buffers(before, None, after, None, Some(&mut options(CONTEXT_LINES)))?;
    let mut hunks = Vec::new();
    for number in 0..patch.num_hunks() {
        let (header, length) = patch.hunk(number)?;
        let mut lines = Vec::with_capacity(length);
        for at in 0..length {
            let line = patch.line_in_hunk(number, at)?;
            let (kind, text) = match line.origin() {
                ' ' => (LineKind::Context, line.new_lineno().and_then(|at| new.line(at))),
                '+' => (LineKind::Added, line.new_lineno().and_then(|at| new.line(at))),
                '-' => (LineKind::Removed, line.old_lineno().and_then(|at| old.line(at))),
                _ => continue,
            };
            let text = text.unwrap_or_default().to_owned();
            lines.push(DiffLine { kind, old: line.old_lineno(), new: line.new_lineno(), text });
        }
        let shown = lines.split(|line| line.new.is_some_and(|at| !new.shows(at)));
        for lines in shown.filter(|lines| lines.iter().any(|line| line.kind != LineKind::Context)) {
            hunks.push(Hunk {
                old_start: lines.iter().find_map(|line| line.old).unwrap_or(header.old_start()),
                new_start: lines.iter().find_map(|line| line.new).unwrap_or(header.new_start()),
                heading: String::new(),
                lines: lines.to_vec(),
            });
        }
    }
    add_headings(&mut hunks, old);
    Ok(hunks)
}

pub(super) fn options(context_lines: u32) -> DiffOptions {
    let mut options = DiffOptions::new();
    options.force_text(true).indent_heuristic(true).context_lines(context_lines).interhunk_lines(0);
    options
}

/// Turns the `hunks` of a part of `old`, which has so many `lines` above it, into those of the whole.
pub fn move_down(hunks: &mut [Hunk], lines: u32, old: &Text) {
    for hunk in hunks.iter_mut() {
        let numbers =
            hunk.lines.iter_mut().flat_map(|line| [&mut line.old, &mut line.new]).flatten();
        numbers.chain([&mut hunk.old_start, &mut hunk.new_start]).for_each(|it| *it += lines);
    }
    add_headings(hunks, old);
}

/// A new file's one hunk.
pub fn all_added(text: &Text) -> Vec<Hunk> {
    let added = |number| DiffLine {
        kind: LineKind::Added,
        old: None,
        new: Some(number),
        text: text.line(number).unwrap_or_default().to_owned(),
    };
    let lines: Vec<_> = (1..=text.line_count()).map(added).collect();
    if lines.is_empty() {
        Vec::new()
    } else {
        vec![Hunk { old_start: 0, new_start: 1, heading: String::new(), lines }]
    }
}

/// As in git, a hunk's heading is the nearest earlier line that starts like a name.
pub(super) fn add_headings(hunks: &mut [Hunk], old: &Text) {
    let (mut heading, mut searched) = ("", 1);
    for hunk in hunks {
        let earlier = (searched..hunk.old_start).rev().filter_map(|number| old.line(number));
        let mut named = earlier
            .filter(|line| line.starts_with(|c: char| c.is_ascii_alphabetic() || "_$".contains(c)));
        heading = named.next().unwrap_or(heading);
        searched = hunk.old_start;
        hunk.heading = clipped(heading, 80).trim_end().to_owned();
    }
}
