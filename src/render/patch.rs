//! Edits as a unified diff of their masked text.

use anstyle::{AnsiColor, Style};
use itertools::Itertools;

use super::terminal::plain_lines;
use crate::repo::{FileEdit, Hunk};

pub fn patch(edits: &[FileEdit]) -> String {
    let file = |edit: &FileEdit| {
        let path = edit.path.replace('\n', " ");
        let old = if edit.creates_file() { "/dev/null".to_owned() } else { format!("a/{path}") };
        format!("--- {old}\n+++ b/{path}\n{}", edit.hunks.iter().map(hunk).join(""))
    };
    edits.iter().map(file).join("")
}

fn hunk(hunk: &Hunk) -> String {
    let lines = hunk.lines.iter().map(|line| format!("{}{}\n", line.kind.sign(), line.text));
    let [old, new] =
        [hunk.old_range(), hunk.new_range()].map(|it| format!("{},{}", it.start, it.len()));
    format!("@@ -{old} +{new} @@\n{}", lines.format(""))
}

/// A unified diff in colour, with nothing else that a terminal obeys.
pub fn painted_patch(patch: &str) -> String {
    let paint = |line: &str| {
        let style = match line.bytes().next() {
            Some(b'+') => AnsiColor::Green.on_default(),
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            _ => Style::new(),
        };
        format!("{style}{line}{style:#}\n")
    };
    plain_lines(patch).lines().map(paint).collect()
}
