//! Untrusted text on its way into Markdown.
//!
//! The results are safe wherever Markdown is parsed. That excludes raw HTML such as `<summary>`.

use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::render::terminal::visible;

/// Lists and quotes nested deeper are flattened, which keeps the output linear in the input.
const MAX_DEPTH: usize = 6;

/// Keeps the code, emphasis, lists and quotes of `markdown`. The result has no mention,
/// reference, link, image, HTML, heading, table or `suggestion` block, and leaves no block open.
///
/// The text is parsed and written again, so that a different parser cannot find more in it.
pub fn sanitize_markdown(markdown: &str) -> String {
    let source = visible(markdown);
    let mut writer = MarkdownWriter::default();
    for (event, range) in Parser::new(&source).into_offset_iter() {
        writer.event(event, &source[range]);
    }
    writer.flush();
    writer.out
}

/// Like [`sanitize_markdown`], as one line for a heading or the middle of a sentence.
pub fn sanitize_markdown_line(markdown: &str) -> String {
    // Put a word first, so that the parser cannot read the line as the start of a block.
    let sentence = sanitize_markdown(&format!("x {}", markdown.split(['\n', '\r']).join(" ")));
    let line = sentence[1..].lines().join(" ");
    escape_line_start(line.trim())
}

/// Like [`sanitize_markdown_line`], for a table, where a bar ends the cell even inside code.
pub fn cell(markdown: &str) -> String {
    sanitize_markdown_line(markdown).replace('|', "\\|")
}

/// `code` as inline code. Only line breaks, which become spaces, and control characters change.
pub fn code_span(code: &str) -> String {
    let code = visible(code).replace('\n', " ");
    let ticks = "`".repeat(longest_backtick_run(&code) + 1);
    let would_be_trimmed =
        code.starts_with(' ') && code.ends_with(' ') && code.contains(|c| c != ' ');
    let padded =
        code.is_empty() || code.starts_with('`') || code.ends_with('`') || would_be_trimmed;
    let padding = if padded { " " } else { "" };
    format!("{ticks}{padding}{code}{padding}{ticks}")
}

/// `code`, byte for byte, in a block that it cannot close. `info` is trusted, such as `suggestion`.
pub fn fence(info: &str, code: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(code).max(2) + 1);
    let line_break = if code.is_empty() { "" } else { "\n" };
    format!("{ticks}{info}\n{code}{line_break}{ticks}")
}

/// The language of an untrusted info string, unless a code host would do more than highlight it.
/// <https://github.com/github/docs/blob/main/content/get-started/writing-on-github/working-with-advanced-formatting/creating-diagrams.md>
pub(super) fn highlighted_language(info: &str) -> &str {
    const ACTIVE: [&str; 8] =
        ["suggestion", "mermaid", "math", "geojson", "topojson", "stl", "plantuml", "glql"];
    let name =
        info.split(|c: char| !c.is_ascii_alphanumeric() && !"+#".contains(c)).next().unwrap_or("");
    if ACTIVE.iter().any(|active| name.eq_ignore_ascii_case(active)) { "" } else { name }
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|character| character != '`').map(str::len).max().unwrap_or(0)
}

#[derive(Default)]
struct MarkdownWriter {
    out: String,
    /// Text not yet escaped. It is gathered because a mention may arrive in several pieces.
    pending: String,
    /// What each open list item or quote puts before a line.
    margins: Vec<String>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// The address of each open link or image.
    addresses: Vec<String>,
    code_language: String,
    /// The current line holds more than its margins.
    in_line: bool,
    /// How many line breaks to write before the next text.
    breaks: usize,
}

impl MarkdownWriter {
    fn event(&mut self, event: Event, source: &str) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.pending += &text
            }
            Event::SoftBreak | Event::HardBreak => self.pending.push('\n'),
            Event::Code(code) => {
                self.flush();
                self.code(&code);
            }
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => {
                self.emphasis(&source[..1])
            }
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.emphasis(&source[..2]),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.addresses.push(dest_url.into_string());
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let address = self.addresses.pop().unwrap_or_default();
                if !self.pending.ends_with(&address) {
                    self.pending += &format!(" ({address})");
                }
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                self.end_block(2);
                self.code_language = match kind {
                    CodeBlockKind::Fenced(info) => highlighted_language(&info).to_owned(),
                    CodeBlockKind::Indented => String::new(),
                };
            }
            Event::End(TagEnd::CodeBlock) => self.code_block(),
            Event::Start(Tag::List(first_number)) => {
                self.end_block(1);
                self.lists.push(first_number);
            }
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.end_block(2);
            }
            Event::Start(Tag::Item) => {
                self.end_block(1);
                let marker = self.next_marker();
                self.open(&marker, " ".repeat(marker.len()));
            }
            Event::Start(Tag::BlockQuote(_)) => {
                self.end_block(2);
                self.open("> ", "> ".to_owned());
            }
            Event::End(end @ (TagEnd::Item | TagEnd::BlockQuote(_))) => {
                self.flush();
                self.breaks = self.breaks.max(if end == TagEnd::Item { 1 } else { 2 });
                self.margins.pop();
            }
            _ => self.end_block(2),
        }
    }

    /// Underscores stay text: in a review, `__init__` is a name far more often than it is bold.
    fn emphasis(&mut self, delimiter: &str) {
        if delimiter.starts_with('*') {
            self.flush();
            self.write(delimiter);
        } else {
            self.pending += delimiter;
        }
    }

    fn next_marker(&mut self) -> String {
        let Some(Some(number)) = self.lists.last_mut() else { return "- ".to_owned() };
        *number += 1;
        format!("{}. ", *number - 1)
    }

    fn open(&mut self, marker: &str, margin: String) {
        if self.margins.len() < MAX_DEPTH {
            self.write(marker);
            self.in_line = false;
        }
        self.margins.push(margin);
    }

    fn end_block(&mut self, breaks: usize) {
        self.flush();
        if self.in_line {
            self.breaks = self.breaks.max(breaks);
        }
    }

    fn code_block(&mut self) {
        let code = std::mem::take(&mut self.pending);
        for line in fence(&self.code_language, code.strip_suffix('\n').unwrap_or(&code)).split('\n')
        {
            self.write(line);
            self.breaks = 1;
        }
        self.breaks = 2;
    }

    fn code(&mut self, code: &str) {
        if self.breaks == 0 && self.out.ends_with('`') {
            self.write(" ");
        }
        self.write(&code_span(code));
    }

    /// Writes the pending text. What a code host would link, even when it is escaped, becomes code.
    /// <https://github.com/github/docs/blob/main/content/get-started/writing-on-github/working-with-advanced-formatting/autolinked-references-and-urls.md>
    /// <https://docs.gitlab.com/user/markdown/#gitlab-specific-references>
    fn flush(&mut self) {
        static LINKED: LazyLock<Regex> = LazyLock::new(|| {
            let address = r"(?:[a-z]*://|www\.)(?:\S*[^\s.,;:!?)])?";
            let number = r"(?:[#!]|g[hl]-)[0-9]+";
            let kinds = "issue|epic|work_item|vulnerability|feature_flag|cadence|wiki_page";
            let named = format!(r"(?:\[(?:{kinds})|\*iteration):[^\s\]]*\]?");
            // Bound the part before `@`, or a long word would take quadratic time.
            Regex::new(&format!(
                r"(?i){address}|[a-z0-9_.+-]{{0,64}}@[a-z0-9_./-]*[a-z0-9_]|{number}|{named}"
            ))
            .expect("a valid pattern")
        });
        // HTML entities in the source may have decoded to control characters.
        let text = visible(&std::mem::take(&mut self.pending));
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 && self.in_line {
                self.breaks = self.breaks.max(1);
            }
            let mut done = 0;
            for linked in LINKED.find_iter(line) {
                self.prose(&line[done..linked.start()]);
                self.code(linked.as_str());
                done = linked.end();
            }
            self.prose(&line[done..]);
        }
    }

    fn prose(&mut self, text: &str) {
        let begins_line = !self.in_line || self.breaks > 0;
        let escaped = match begins_line {
            true => escape_line_start(&escape_inline(text.trim_start())),
            false => escape_inline(text),
        };
        if !escaped.is_empty() {
            self.write(&escaped);
        }
    }

    fn write(&mut self, markdown: &str) {
        for owed in (0..std::mem::take(&mut self.breaks)).rev() {
            let margin = self.margins[..self.margins.len().min(MAX_DEPTH)].concat();
            self.out.push('\n');
            self.out += if owed == 0 { &margin } else { margin.trim_end() };
        }
        self.out += markdown;
        self.in_line = true;
    }
}

fn escape_inline(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let after = &text[at + character.len_utf8()..];
        let in_word =
            text[..at].ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        match character {
            '<' => escaped += "&lt;",
            '|' => escaped += "&#124;",
            // GitLab's epics and milestones. It links neither after a backslash.
            '&' if after.starts_with(|c: char| c.is_ascii_digit()) => escaped += "\\&",
            '%' if after.starts_with(|c: char| c.is_alphanumeric() || "\"_".contains(c)) => {
                escaped += "\\%"
            }
            '&' if !after.starts_with([' ', '&']) => escaped += "&amp;",
            '_' if in_word => escaped.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => escaped.extend(['\\', character]),
            other => escaped.push(other),
        }
    }
    escaped
}

/// Escapes what would begin a heading, quote, list, table rule or workflow command, or GitLab's quick
/// action or front matter.
fn escape_line_start(line: &str) -> String {
    let (digits, rest) =
        line.split_at(line.find(|c: char| !c.is_ascii_digit()).unwrap_or(line.len()));
    let begins_block = match digits {
        "" => rest.starts_with(['#', '>', '-', '+', '=', ':', '/']) || rest.starts_with(";;;"),
        _ => rest.starts_with(['.', ')']) && !rest[1..].starts_with(|c: char| !c.is_whitespace()),
    };
    if begins_block { format!("{digits}\\{rest}") } else { line.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_markdown_passes_through() {
        let text = "`Vec<T>` is **empty** when a && b > max_len:\n\n1. first\n2. second\n\n```rust\nlet a = @b;\n```";
        assert_eq!(sanitize_markdown(text), text);
        assert_eq!(
            sanitize_markdown("Ask @octocat, see [this](https://a.example/b)."),
            "Ask `@octocat`, see this (`https://a.example/b`)."
        );
        assert_eq!(sanitize_markdown_line("__init__ drops <T>"), "\\_\\_init\\_\\_ drops &lt;T>");
    }

    #[test]
    fn deep_nesting_does_not_multiply_the_output() {
        let text = format!("{} a\n{}", ">".repeat(2_000), "b\n".repeat(2_000));
        assert!(sanitize_markdown(&text).len() < 10 * text.len());
    }
}
