//! Code and diffs as a model reads them: every line of the new file carries its number.

use std::fmt::Write;
use std::ops::Range;

use crate::repo::{ChangeKind, ChangedFile, Hunk, LineKind};

/// Numbers the lines of `text` from `first_line`.
pub fn numbered(first_line: u32, text: &str) -> String {
    let lines =
        (first_line..).zip(text.split('\n')).map(|(number, line)| format!("{number} {line}"));
    itertools::join(lines, "\n")
}

/// Those lines of `hunks` whose positions, counted through all hunks, lie in `positions`.
pub fn diff(hunks: &[Hunk], positions: Range<usize>) -> String {
    let mut out = String::new();
    let mut first = 0;
    for hunk in hunks {
        let within = |position: usize| position.saturating_sub(first).min(hunk.lines.len());
        let lines = &hunk.lines[within(positions.start)..within(positions.end)];
        first += hunk.lines.len();
        if !lines.is_empty() {
            _ = writeln!(out, "{}", format!("@@ {}", hunk.heading).trim_end());
        }
        for line in lines {
            let number = line.new.unwrap_or_default();
            _ = match line.kind {
                LineKind::Context => writeln!(out, "{number} {}", line.text),
                LineKind::Added => writeln!(out, "{number}+{}", line.text),
                LineKind::Removed => writeln!(out, "-{}", line.text),
            };
        }
    }
    out.pop();
    out
}

/// One line on what happened to a file, such as `src/a.rs +3 -1 (renamed from a.rs)`.
pub fn headline(file: &ChangedFile) -> String {
    let mut line = format!("{} +{} -{}", path(&file.path), file.additions, file.deletions);
    match (&file.old_path, &file.kind) {
        (Some(old), _) => _ = write!(line, " (renamed from {})", path(old)),
        (_, ChangeKind::Added) => line += " (new)",
        (_, ChangeKind::Deleted) => line += " (deleted)",
        _ => {}
    }
    if let Some((old, new)) = file.mode_change {
        _ = write!(line, " (mode {old:o} to {new:o})");
    }
    line
}

/// A path that cannot end the line or the attribute that it stands in.
pub fn path(path: &str) -> String {
    let escaped = path.chars().map(|character| match character {
        '"' => "&quot;".to_owned(),
        _ if character.is_control() => format!("&#{};", u32::from(character)),
        _ => character.to_string(),
    });
    escaped.collect()
}
