//! Which lines show a definition or a use best.

use itertools::Itertools;

use super::layout::Statement;
use super::source::{Definition, SourceFile};
use super::tags::DefinitionKind;
use crate::text::clipped;

const MAX_LINE_BYTES: usize = 240;
const MAX_HEAD_LINES: usize = 6;
/// What a caller does with a result matters more than what it did before.
const LINES_BEFORE_USE: u32 = 1;
const LINES_AFTER_USE: u32 = 2;

/// A line's text, cut when it is very long.
pub fn line(source: &SourceFile, line: u32) -> String {
    let text = source.text.line(line).unwrap_or_default();
    match text.len() > MAX_LINE_BYTES {
        true => format!("{} [cut]", clipped(text, MAX_LINE_BYTES)),
        false => text.to_owned(),
    }
}

/// The head of the function around `line`, and its lines up to `distance` away.
pub fn function_around(source: &SourceFile, line: u32, distance: u32) -> Vec<u32> {
    let Some(statement) = source.function_around(line) else { return Vec::new() };
    let near =
        line.saturating_sub(distance).max(statement.first)..=(line + distance).min(statement.last);
    head(source, statement).merge(near).dedup().collect()
}

/// A definition with its comment. Of a long type, only the beginning.
pub fn definition(source: &SourceFile, definition: &Definition, max_lines: u32) -> Vec<u32> {
    let statement = definition.statement;
    let is_long = statement.last - statement.first >= max_lines;
    let length = if is_long && definition.kind != DefinitionKind::Function {
        max_lines / 4
    } else {
        max_lines
    };
    source.documented(statement).take_while(|&line| line < statement.first + length).collect()
}

/// The lines around a use, under the head of the function that it is in.
pub fn usage(source: &SourceFile, line: u32) -> Vec<u32> {
    let Some(outer) = source.enclosing(line) else { return vec![line] };
    let near = line.saturating_sub(LINES_BEFORE_USE).max(outer.first)
        ..=(line + LINES_AFTER_USE).min(outer.last);
    head(source, outer).merge(near).dedup().collect()
}

fn head(source: &SourceFile, statement: Statement) -> impl Iterator<Item = u32> {
    let lines = statement.lines().take(MAX_HEAD_LINES);
    lines.take_while(move |&line| source.layout.owns(statement, line))
}
