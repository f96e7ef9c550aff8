//! Code and diffs as a model reads them: every line carries its number.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;

use itertools::Itertools;

use crate::repo::{ChangeKind, ChangedFile, Hunk, LineKind};
use crate::text::clipped;

/// Numbers the lines of `text` from `first_line`.
pub fn numbered(first_line: u32, text: &str) -> String {
    let lines =
        (first_line..).zip(text.split('\n')).map(|(number, line)| format!("{number} {line}"));
    itertools::join(lines, "\n")
}

/// `line`, or its first `bytes` and a mark.
pub fn cut(line: &str, bytes: usize) -> Cow<'_, str> {
    match clipped(line, bytes) {
        kept if kept.len() < line.len() => format!("{kept} [line cut]").into(),
        whole => whole.into(),
    }
}

/// Lists the lines of `hunks` at `positions`, which count through all hunks, and merges in
/// `extra` lines of the same file. `@@` stands for lines that are left out.
pub fn diff(hunks: &[Hunk], positions: Range<usize>, extra: &BTreeMap<u32, String>) -> String {
    let mut out = DiffWriter::default();
    let mut extra = extra.iter().map(|(number, text)| (*number, text.as_str())).peekable();
    let mut first = 0;
    for hunk in hunks {
        let within = |position: usize| position.saturating_sub(first).min(hunk.lines.len());
        let lines = &hunk.lines[within(positions.start)..within(positions.end)];
        first += hunk.lines.len();
        if lines.is_empty() {
            continue;
        }
        let start = lines.iter().find_map(|line| line.new).unwrap_or(hunk.new_range().start);
        extra
            .peeking_take_while(|(number, _)| *number < start)
            .for_each(|line| out.unchanged(line));
        out.skip_to(start, &hunk.heading);
        for line in lines {
            match (line.new, line.kind) {
                (Some(number), kind) => {
                    extra
                        .peeking_take_while(|(at, _)| *at < number)
                        .for_each(|it| out.unchanged(it));
                    out.push(number, if kind == LineKind::Added { '+' } else { ' ' }, &line.text);
                }
                (None, _) => _ = writeln!(out.text, "{}-{}", line.old.unwrap_or(0), line.text),
            }
        }
    }
    extra.for_each(|line| out.unchanged(line));
    out.text.pop();
    out.text
}

#[derive(Default)]
struct DiffWriter {
    text: String,
    last_number: u32,
}

impl DiffWriter {
    fn skip_to(&mut self, number: u32, heading: &str) {
        if number > self.last_number + 1 {
            _ = writeln!(self.text, "{}", format!("@@ {heading}").trim_end());
            self.last_number = number - 1;
        }
    }

    fn push(&mut self, number: u32, sign: char, line: &str) {
        self.skip_to(number, "");
        _ = writeln!(self.text, "{number}{sign}{line}");
        self.last_number = number;
    }

    fn unchanged(&mut self, (number, line): (u32, &str)) {
        if number > self.last_number {
            self.push(number, ' ', line);
        }
    }
}

/// One line on what happened to a file, such as `src/a.rs +3 -1 (renamed from a.rs)`.
pub fn headline(file: &ChangedFile) -> String {
    format!("{} +{} -{}{}", path(&file.path), file.additions, file.deletions, status(file))
}

/// What happened to a file besides its edits, such as ` (new)`.
pub fn status(file: &ChangedFile) -> String {
    let mut line = match (&file.old_path, &file.kind) {
        (Some(old), _) => format!(" (renamed from {})", path(old)),
        (_, ChangeKind::Added) => " (new)".to_owned(),
        (_, ChangeKind::Deleted) => " (deleted)".to_owned(),
        _ => String::new(),
    };
    if let Some((old, new)) = file.mode_change {
        _ = write!(line, " (mode {old:o} to {new:o})");
    }
    line
}

/// Escapes a path so that it cannot end its line or a quoted attribute.
pub fn path(path: &str) -> String {
    let escaped = path.chars().map(|character| match character {
        '"' => "&quot;".to_owned(),
        _ if character.is_control() => format!("&#{};", u32::from(character)),
        _ => character.to_string(),
    });
    escaped.collect()
}
