//! GitLab runs a line such as `/merge` in a comment or a description, with the rights of the token.
//! <https://docs.gitlab.com/user/project/quick_actions/>

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

/// `markdown` with no line that begins like a quick action. Every text passes through here on its
/// way to GitLab, so a repository's own templates are covered too.
///
/// GitLab's versions disagree on where a code block ends, so this does not count on any of them.
pub fn without_quick_actions(markdown: &str) -> String {
    // GitLab deletes carriage returns first, which could join backticks into the end of a block.
    let markdown = markdown.replace("\r\n", "\n").replace('\r', "<U+000D>");
    let mut blocks = blocks_to_indent(&markdown).peekable();
    let (mut safe, mut start) = (String::with_capacity(markdown.len()), 0);
    for line in markdown.split_inclusive('\n') {
        while blocks.next_if(|block| block.end <= start).is_some() {}
        if blocks.peek().is_some_and(|block| block.contains(&start)) {
            safe.push(' ');
        } else if is_like_action(line) {
            safe.push('\\');
        }
        safe += line;
        start += line.len();
    }
    safe
}

/// Markdown takes a fence's own indent off each of its lines. So such a block shows the same code
/// when it is indented, and a suggestion commits the same bytes.
fn blocks_to_indent(markdown: &str) -> impl Iterator<Item = Range<usize>> {
    Parser::new(markdown).into_offset_iter().filter_map(|(event, range)| {
        let is_fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
        let begins_line = range.start == 0 || markdown[..range.start].ends_with('\n');
        (is_fenced && begins_line && markdown[range.clone()].lines().any(is_like_action))
            .then_some(range)
    })
}

fn is_like_action(line: &str) -> bool {
    line.strip_prefix('/').is_some_and(|name| name.starts_with(char::is_alphanumeric))
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;

    use itertools::Itertools;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Options, TagEnd, TextMergeStream};
    use regex::Regex;

    use super::*;
    use crate::render::markdown::{cell, fence, sanitize_markdown, sanitize_markdown_line};

    /// The most that any version of GitLab's extractor finds. Each deletes carriage returns, and
    /// looks for a name in any case at the start of a line. They differ only in what they then skip.
    fn actions_in(text: &str) -> Vec<String> {
        static ACTION: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?im)^/(merge|approve|close|label|shrug)( .*|\s*)$").unwrap()
        });
        ACTION.find_iter(&text.replace('\r', "")).map(|it| it.as_str().to_owned()).collect()
    }

    /// The references that GitLab would link. It reads the text outside code, in which an escaped
    /// character begins no reference.
    fn references_in(markdown: &str) -> Vec<String> {
        static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\([\\$%#&@!~^])").unwrap());
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(
            r#"(?i)[#!&$][0-9]|[%~]["\w]|@[\w.]*\w|\bGL-[0-9]|\[(issue|epic):[0-9]+\]|\*iteration:"#,
        )
        .unwrap()
        });
        let hidden = ESCAPE.replace_all(markdown, "·");
        let (mut found, mut in_code) = (Vec::new(), false);
        for event in TextMergeStream::new(Parser::new_ext(&hidden, Options::ENABLE_WIKILINKS)) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(TagEnd::CodeBlock) => in_code = false,
                Event::Start(Tag::Link { dest_url, .. }) => found.push(dest_url.into_string()),
                Event::Text(text) if !in_code => {
                    found.extend(REFERENCE.find_iter(&text).map(|it| it.as_str().to_owned()));
                }
                _ => {}
            }
        }
        found
    }

    fn rendered(markdown: &str) -> Vec<Event<'_>> {
        TextMergeStream::new(Parser::new(markdown)).collect()
    }

    fn hostile() -> impl Strategy<Value = String> {
        #[rustfmt::skip]
        let pieces = vec![
            "\n", "\n", "\n", "\n\n", "\r", "\r\n", " ", "    ", "\t", "`", "``", "```", "````", "~~~", ">>>", "> ", "- ",
            "<div>", "</div>", "\\", "*", "_", "/", "/merge", "/APPROVE", "/label ~bug", "/shrug", "&#47;close", "word",
            "!", "&", "%", "~", "$", "@", "#", "1", "!1", "&1", "&amp;1", "%1", "%v1", "%\"a b\"", "~\"a b\"", "$1", "@all",
            "@__", "group/project#1", "project!1", "GL-1", "[[wiki]]", "[issue:1]", "[", "epic:1]", "*iteration:1",
        ];
        prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|it| it.concat())
    }

    #[test]
    fn the_models_of_gitlab_see_what_it_documents() {
        assert_eq!(
            actions_in("Done.\n/\rMerge\n/label ~a\n /close\n/merged"),
            ["/Merge", "/label ~a"]
        );
        assert_eq!(references_in(r"!1 &amp;2 %v ~bug $3 @all [[page]] \~a `!4`").len(), 7);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 1_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_text_runs_an_action(text in hostile()) {
            prop_assert_eq!(actions_in(&without_quick_actions(&text)), [""; 0]);
        }

        #[test]
        fn a_comment_shows_the_same_and_refers_to_nothing(prose in hostile(), code in hostile()) {
            let parts = [
                sanitize_markdown(&prose),
                fence("suggestion:-1+0", &code),
                sanitize_markdown_line(&prose),
                cell(&code),
            ];
            let comment = parts.iter().join("\n\n");
            let posted = without_quick_actions(&comment);
            prop_assert_eq!(references_in(&posted.replace('\r', "")), [""; 0], "{:?}", posted);
            if !code.contains('\r') {
                prop_assert_eq!(rendered(&posted), rendered(&comment));
            }
        }
    }
}
