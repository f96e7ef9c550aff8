//! Turns a [`Report`] into each output format, and keeps untrusted text harmless in all of them.

mod codequality;
pub mod html;
mod json;
pub mod markdown;
mod overview;
mod patch;
mod rdjsonl;
mod sarif;
pub mod short;
mod table;
mod terminal;
mod text;
mod trace;

pub use json::safe_json;
pub use overview::{
    cost, counted, coverage, duration, file_groups, first, headline, location, tokens, warning,
};
pub use patch::{painted_patch, patch};
pub use sarif::log as sarif_log;
pub use table::table;
pub use terminal::{is_plain, plain, plain_lines};
pub use text::finding as finding_text;
pub use trace::trace;

use crate::report::Report;
use crate::settings::Format;

/// The whole report, safe to print to a terminal or a CI log. Only text uses `color`.
pub fn render(report: &Report, format: Format, color: bool) -> String {
    match format {
        Format::Text => text::render(report, color),
        Format::Short => short::render(report, ""),
        Format::Json => safe_json(report, true) + "\n",
        Format::Markdown => markdown::render(report),
        Format::Sarif => safe_json(&sarif::log(report), true) + "\n",
        Format::Rdjsonl => rdjsonl::render(report),
        Format::Codequality => codequality::render(report),
        Format::Html => html::saved_page(&html::RunView::new(
            html::Phase::Finished,
            report.clone(),
            None,
            Vec::new(),
        )),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
    use serde_json::{Value, json};

    use super::markdown::{cell, code_span, fence, sanitize_markdown, sanitize_markdown_line};
    use super::*;
    use crate::report::{
        Anchor, Excerpt, Failure, FailureKind, FileReport, FileStatus, Finding, Place, Status,
    };

    const FORMATS: [Format; 8] = [
        Format::Short,
        Format::Text,
        Format::Json,
        Format::Markdown,
        Format::Sarif,
        Format::Rdjsonl,
        Format::Codequality,
        Format::Html,
    ];

    fn hostile() -> impl Strategy<Value = String> {
        #[rustfmt::skip]
        let pieces = vec![
            "\n", "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "`", "``", "```", "~~~", "\\", "*", "**", "_", "-", "- ",
            "1. ", "> ", "#", "# ", "=", "|", ":", "-|-", "[", "]", "(", ")", "!", "<", ">", "&", "@", "word", "é", "漢",
            "@octocat", "&#64;octocat", "#12", "<img src=x>", "<!-- agent-review -->", "<details>", "</script>", "$x$",
            "![a](https://example.com/a)", "[a]: https://example.com", "https://example.com", "www.example.com",
            "```suggestion\n", "::error::x", "::", "##[error]x", "##", "\x1b[2J", "&#27;", "&#10;", "\u{9b}", "\u{85}",
            "\u{202e}", "\u{2028}", "\0",
        ];
        prop::collection::vec(prop::sample::select(pieces), 0..14)
            .prop_map(|pieces| pieces.concat())
    }

    fn steers_display(character: char) -> bool {
        let is_invisible = matches!(
            character,
            '\u{061C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
        );
        is_invisible || (character.is_control() && !matches!(character, '\n' | '\t'))
    }

    #[test]
    fn exactly_the_characters_that_steer_a_display_are_spelled_out() {
        let all = '\0'..=char::MAX;
        let expected = all.clone().map(|character| match steers_display(character) {
            true => format!("<U+{:04X}>", u32::from(character)),
            false => character.to_string(),
        });
        assert!(plain_lines(&all.collect::<String>()) == expected.collect::<String>());
    }

    fn assert_printable(text: &str) {
        assert!(!text.contains(steers_display) && !text.contains("##["), "{text:?}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text:?}");
    }

    /// Reads `markdown` as GitHub would, and finds nothing in it that acts.
    fn assert_inert(markdown: &str) {
        let linked = regex::Regex::new(r"@[A-Za-z0-9]|#[0-9]|://|www\.").unwrap();
        let options = Options::ENABLE_TABLES | Options::ENABLE_MATH | Options::ENABLE_FOOTNOTES;
        let mut in_code = false;
        for event in pulldown_cmark::TextMergeStream::new(Parser::new_ext(markdown, options)) {
            match &event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    assert_ne!(*kind, CodeBlockKind::Fenced("suggestion".into()), "{markdown:?}");
                    in_code = true;
                }
                Event::End(_) => in_code = false,
                Event::Text(text) => assert!(in_code || !linked.is_match(text), "{markdown:?}"),
                Event::Html(_)
                | Event::InlineHtml(_)
                | Event::InlineMath(_)
                | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                    panic!("{event:?} in {markdown:?}")
                }
                _ => {}
            }
        }
    }

    fn report(status: Status, findings: Vec<Finding>, files: Vec<FileReport>) -> Report {
        let usage = crate::report::Usage::default();
        let fields = json!({"version": 1, "status": status, "findings": findings, "files": files, "usage": usage});
        serde_json::from_value(fields).unwrap()
    }

    fn file(path: &str, status: FileStatus, reason: &str) -> FileReport {
        serde_json::from_value(json!({"path": path, "status": status, "reason": reason})).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn plain_text_holds_no_command(text in hostile()) {
            assert_printable(&plain_lines(&text));
            assert_printable(&plain(&text));
            prop_assert!(!plain(&text).contains('\n'));
        }

        #[test]
        fn safe_json_parses_to_the_same_strings(text in hostile()) {
            let json = safe_json(&json!([text]), true);
            assert_printable(&json);
            prop_assert_eq!(serde_json::from_str::<Value>(&json).unwrap(), json!([text]));
        }

        #[test]
        fn inert_markdown_does_nothing_and_leaves_nothing_open(text in hostile()) {
            let document = format!("{}\n\n# end", sanitize_markdown(&text));
            assert_inert(&document);
            let headings = Parser::new(&document).filter(|event| matches!(event, Event::Start(Tag::Heading { .. })));
            prop_assert_eq!(headings.count(), 1, "{:?}", document);
            prop_assert!(!sanitize_markdown_line(&text).contains('\n'));
            assert_inert(&sanitize_markdown_line(&text));
            assert_inert(&format!("| a |\n|---|\n| {} |", cell(&text)));
        }

        #[test]
        fn code_keeps_its_bytes(code in "[ a`<@*\\\\|]{1,12}", more in "[ a`~\n]{0,12}") {
            let span = code_span(&code);
            prop_assert!(Parser::new(&sanitize_markdown(&span)).any(|event| event == Event::Code(code.as_str().into())));
            let lines = format!("{code}\n{more}");
            let block = sanitize_markdown(&fence("rust", &lines));
            let inside = Parser::new(&block).filter_map(|event| match event {
                Event::Text(text) => Some(text.into_string()),
                _ => None,
            });
            prop_assert_eq!(inside.collect::<String>(), lines + "\n");
        }

        #[test]
        fn any_report_is_printable_in_every_format(
            texts in prop::array::uniform6(hostile()),
            lines in prop::array::uniform3(0..5u32),
            anchor in prop::sample::select(vec![Anchor::Exact, Anchor::Exact, Anchor::Removed, Anchor::Unfound]),
        ) {
            let [path, code, title, body, suggestion, excerpt] = texts;
            let place = Place { path: path.clone(), line: lines[0], end_line: lines[1], code, anchor, outdated: false };
            let finding = Finding {
                also: vec![place.clone()],
                excerpt: Some(Excerpt { first_line: lines[2], text: excerpt }),
                suggestion: Some(suggestion),
                rule: Some(body.clone()),
                place, title: title.clone(), body: body.clone(),
                ..Finding::default()
            };
            let mut report = report(Status::Complete, vec![finding], vec![file(&path, FileStatus::Failed, &body)]);
            report.fail(Failure::new(FailureKind::Outage, title));
            report.summary = Some(body);
            for format in FORMATS {
                assert_printable(&render(&report, format, false));
            }
            assert_inert(&render(&report, Format::Markdown, false));
            prop_assert_eq!(serde_json::from_str::<Report>(&render(&report, Format::Json, false)).unwrap(), report);
        }
    }
}
