//! What people ask for in comments that begin with `/agent-review`.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use crate::findings::ReviewState;
use crate::findings::identity::with_id;
use crate::forge::{Comment, Marker};
use crate::report::{Finding, FindingId};
use crate::text::is_listed;

const PREFIX: &str = "/agent-review";
/// People write these without backticks, and mean no person.
const DECORATORS: &str = "autowired cache classmethod dataclass deprecated inject nullable override param \
    property staticmethod test transactional";
const MIN_ID_DIGITS: usize = 4;
const WHOLE_ID: usize = 8;
const VERBS: [&str; 8] =
    ["dismiss", "override", "review", "resume", "pause", "full", "help", "fix"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum CommentCommand {
    Review {
        full: bool,
    },
    /// The id and the reason, or in a finding's thread the reason alone.
    Dismiss(String),
    /// `id` may be only the start of one, and is empty when none was given.
    Fix {
        id: FindingId,
    },
    Pause,
    Resume,
    Override(String),
    /// With the command that was probably meant, if one was mistyped.
    Help(Option<&'static str>),
    Ask(String),
}

impl CommentCommand {
    /// The command that the author of `comment` gave. Another person's edit could have put it there,
    /// and our own comments give none.
    pub fn given_in(comment: &Comment) -> Option<Self> {
        Self::parse(&comment.body).filter(|_| is_persons_own(comment))
    }

    /// The command that `comment` begins with. One that is quoted or mentioned is no command.
    pub fn parse(comment: &str) -> Option<Self> {
        let comment = comment.trim_start_matches('\u{feff}').trim_start();
        let (prefix, request) = first_word(comment);
        if !prefix.eq_ignore_ascii_case(PREFIX) {
            return None;
        }
        let (verb, rest) = first_word(request);
        // The first line holds the command, and what follows a whole one is only a remark.
        let words = comment.lines().next().unwrap_or_default().split_whitespace().count();
        let is_question = comment.lines().next().is_some_and(|line| line.contains('?'));
        // One more word is a courtesy, as in "review please".
        let is_short = words <= 3 && !is_question;
        let reads_as_question = rest.contains('?')
            || rest.to_lowercase().contains("explain")
            || is_listed(&first_word(rest).0.to_lowercase(), "at in of on");
        let verb =
            verb.trim_end_matches([':', ',', '.', '!']).trim_start_matches('-').to_lowercase();
        Some(match verb.as_str() {
            _ if words == 1 => Self::Review { full: false },
            "review" if is_short => {
                Self::Review { full: words == 3 && first_word(rest).0.eq_ignore_ascii_case("full") }
            }
            "full" if words <= 4 && !is_question => Self::Review { full: true },
            // These change the gate, so a question that merely begins with one must not pass for it.
            "dismiss" if is_question && !is_id(first_word(rest).0, false) => {
                Self::Help(Some("dismiss"))
            }
            "dismiss" => Self::Dismiss(rest.to_owned()),
            "override" if reads_as_question => Self::Help(Some("override")),
            "override" => Self::Override(rest.to_owned()),
            "pause" if reads_as_question => Self::Help(Some("pause")),
            "pause" => Self::Pause,
            "resume" if reads_as_question => Self::Help(Some("resume")),
            "resume" => Self::Resume,
            "stop" | "skip" if is_short => Self::Help(Some("pause")),
            "help" | "help?" | "?" if words == 2 => Self::Help(None),
            "fix" if words == 2 => Self::Fix { id: FindingId::default() },
            "fix" if is_id(first_word(rest).0, words == 3) => {
                Self::Fix { id: FindingId::from_typed(first_word(rest).0) }
            }
            _ => match mistyped(&verb, is_short || is_id(first_word(rest).0, false)) {
                Some(meant) if !is_question => Self::Help(Some(meant)),
                None if words == 2 && !is_question && verb.is_ascii() => Self::Help(None),
                _ => Self::Ask(request.to_owned()),
            },
        })
    }
}

/// Whether `comment` is a person's, and as they wrote it.
pub(super) fn is_persons_own(comment: &Comment) -> bool {
    comment.altered_by.is_none() && !Marker::ends(&comment.body)
}

/// The id and the reason in the `text` of a `dismiss` command. In the thread of the finding `above`,
/// it needs no id.
pub fn meant_by_dismiss<'a>(
    state: &ReviewState,
    above: Option<&Finding>,
    text: &'a str,
) -> (FindingId, &'a str) {
    let (first, rest) = first_word(text);
    let id = FindingId::from_typed(first);
    let is_id = id.len() >= WHOLE_ID && id.chars().all(|it| it.is_ascii_hexdigit() || it == '-');
    match above.filter(|_| !is_id) {
        Some(finding) if id.len() >= MIN_ID_DIGITS && finding.id.starts_with(&*id) => {
            (finding.id.clone(), rest)
        }
        Some(finding) => (finding.id.clone(), text),
        // Every run reads the command again, so a whole id must never come to mean a longer one.
        None if (MIN_ID_DIGITS..WHOLE_ID).contains(&id.len()) => {
            let only = with_id(state.findings(), &id).ok().flatten();
            (only.map_or(id, |finding| finding.id.clone()), rest)
        }
        None => (id, rest),
    }
}

/// The command that `word` nearly is. A short one is near many ordinary words, so it counts only if
/// the rest `looks_like_command`.
fn mistyped(word: &str, looks_like_command: bool) -> Option<&'static str> {
    let is_near = |verb: &&str| match (strsim::damerau_levenshtein(word, verb), verb.len()) {
        (1..=2, 7..) => true,
        (1, _) | (2, 6..) => looks_like_command,
        _ => false,
    };
    VERBS.into_iter().find(is_near)
}

/// Whether a reply begins or ends by addressing another person than `us`.
pub fn is_for_someone_else(reply: &str, us: &str) -> bool {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"\A(?:(?:hey|hi|thanks|thank you|fyi|ping)\W+)?";
        let pattern =
            format!(r"(?i){opening}@([\w/-]+)|\bcc:? @([\w/-]+)|[,.?!\n]\s*@([\w/-]+)[\s.?!]*\z");
        Regex::new(&pattern).expect("a valid pattern")
    });
    let own_words = unquoted_lines(reply).join("\n");
    let names = ADDRESS.captures_iter(own_words.trim()).map(|found| found.extract::<1>().1[0]);
    let is_us = |name: &str| {
        [us.trim_end_matches("[bot]"), &PREFIX[1..]].iter().any(|it| it.eq_ignore_ascii_case(name))
    };
    names.filter(|name| !is_listed(&name.to_lowercase(), DECORATORS)).map(is_us).max()
        == Some(false)
}

/// The lines of `comment` that do not quote someone else.
pub(super) fn unquoted_lines(comment: &str) -> impl Iterator<Item = &str> {
    comment.lines().filter(|line| !line.starts_with('>'))
}

/// Short words such as "a" and "bad" look like the start of an id, so they count only when `is_alone`.
fn is_id(word: &str, is_alone: bool) -> bool {
    let id = FindingId::from_typed(word);
    id.chars().all(|c| c.is_ascii_hexdigit() || c == '-') && (is_alone || id.len() >= WHOLE_ID)
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim_start())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_read_as_people_type_them() {
        let dismiss = CommentCommand::Dismiss("`3FA9C1`: it is\r\nchecked".into());
        let help = |meant| Some(CommentCommand::Help(meant));
        let ask = |text: &str| Some(CommentCommand::Ask(text.into()));
        let cases = [
            ("/agent-review", Some(CommentCommand::Review { full: false })),
            (
                "\r\n /Agent-Review  FULL \r\n\r\nthanks",
                Some(CommentCommand::Review { full: true }),
            ),
            ("/agent-review dismiss `3FA9C1`: it is\r\nchecked", Some(dismiss)),
            (
                "/agent-review full scans: why?",
                Some(CommentCommand::Ask("full scans: why?".into())),
            ),
            ("/agent-review \r\nplease take a look", Some(CommentCommand::Review { full: false })),
            (
                "/agent-review Fix `3FA9`",
                Some(CommentCommand::Fix { id: FindingId("3fa9".into()) }),
            ),
            ("/agent-review fix a typo?", Some(CommentCommand::Ask("fix a typo?".into()))),
            ("/agent-review review please", Some(CommentCommand::Review { full: false })),
            ("/agent-review --full", Some(CommentCommand::Review { full: true })),
            ("/agent-review Pause, I am rebasing", Some(CommentCommand::Pause)),
            ("/agent-review override: a hotfix", Some(CommentCommand::Override("a hotfix".into()))),
            ("/agent-review help", help(None)),
            ("/agent-review explain", help(None)),
            ("/agent-review stop reviewing", help(Some("pause"))),
            ("/agent-review full review please", Some(CommentCommand::Review { full: true })),
            ("/agent-review dismiss this? Or is it real?", help(Some("dismiss"))),
            ("/agent-review override of equals() looks wrong", help(Some("override"))),
            ("/agent-review override\nShould we use this?", help(Some("override"))),
            ("/agent-review pause handling looks racy. Explain it.", help(Some("pause"))),
            ("/agent-review reveiw", help(Some("review"))),
            ("/agent-review dismis 3fa9c1d2 it is checked", help(Some("dismiss"))),
            ("/agent-review overide this is a hotfix", help(Some("override"))),
            ("/agent-review fxi 3fa9c1d2", help(Some("fix"))),
            ("/agent-review why?", ask("why?")),
            ("/agent-review override this method?", help(Some("override"))),
            ("/agent-review help me with this lock", ask("help me with this lock")),
            ("/agent-review fill me in on the lock", ask("fill me in on the lock")),
            ("/agent-reviewer", None),
            ("> /agent-review", None),
            ("try /agent-review", None),
        ];
        for (comment, expected) in cases {
            assert_eq!(CommentCommand::parse(comment), expected, "{comment:?}");
        }
    }
}
