//! How people steer the reviews of one pull request: skips, pauses and overrides of the gate.
//!
//! Only an override opens the gate. A pull request that is skipped or paused still waits for it.

use serde_json::{Value, json};

use super::command::CommentCommand;
use super::context::PullRequestContext;
use super::history::{Override, ReplyNote};
use super::publisher::Notice;
use super::reply::reply;
use crate::findings::Spent;
use crate::forge::{CommentEvent, ForgeError, Role};
use crate::render::markdown::{code_span, sanitize_markdown_line};
use crate::settings::Name;
use crate::text::clipped;

const SKIP_MARK: &str = "[skip review]";
const MAX_REASON_BYTES: usize = 500;
const MIN_COMMIT_DIGITS: usize = 7;

/// Why a push gets no review unless someone asks for it.
pub async fn why_not_automatic(
    context: &PullRequestContext<'_>,
) -> Result<Option<Notice>, ForgeError> {
    let PullRequestContext { publisher, pull, .. } = context;
    // People write a bot's login with or without its suffix.
    let plain = |name: &str| name.trim_start_matches('@').trim_end_matches("[bot]").to_lowercase();
    let has = |names: &[Name], name: &str| names.iter().any(|it| plain(it) == plain(name));
    let label = pull.labels.iter().find(|label| has(&publisher.settings.skip_labels, label));
    let cause = if has(&publisher.settings.skip_authors, &pull.author) {
        Some(("author", &*pull.author))
    } else if pull.title.to_lowercase().contains(SKIP_MARK) {
        Some(("title", SKIP_MARK))
    } else {
        label.map(|label| ("label", &**label))
    };
    if let Some((by, name)) = cause {
        return Ok(Some(Notice::Skipped {
            by,
            name: code_span(name),
            gating: publisher.settings.has_gate(),
        }));
    }
    for comment in pull.comments.iter().rev() {
        let command = CommentCommand::given_in(comment);
        if matches!(command, Some(CommentCommand::Pause | CommentCommand::Resume))
            && publisher.role_of(&comment.author).await? != Role::Reader
        {
            let is_paused = command == Some(CommentCommand::Pause);
            return Ok(is_paused.then(|| Notice::Paused { by: code_span(&comment.author) }));
        }
    }
    Ok(None)
}

/// Answers with the list of commands. `meant` is the one that was probably mistyped.
pub async fn help(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    meant: Option<&str>,
) -> Result<String, ForgeError> {
    respond(context, comment, json!({ "kind": "help", "meant": meant }), None).await
}

/// Confirms a `pause` or a `resume`. The comment itself is the record.
pub async fn confirm(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    kind: &str,
) -> Result<String, ForgeError> {
    // Comments in threads have no order in common with the others.
    let kind = if comment.thread.is_some() { "not_in_thread" } else { kind };
    let data = json!({ "kind": kind, "gating": context.publisher.settings.has_gate() });
    respond(context, comment, data, None).await
}

/// Records that a request for a review is being met, so that later runs do not meet it again.
pub async fn confirm_review(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
) -> Result<String, ForgeError> {
    respond(
        context,
        comment,
        json!({ "kind": "reviewing", "head": context.pull.head.short() }),
        None,
    )
    .await
}

/// Records an override in a reply, or says there why it is refused. Returns the refusal.
///
/// A push can slip in between the comment and this run. So a head that had no review when the comment
/// was written must be named, by the first word of `text`.
pub async fn request_override(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    text: &str,
) -> Result<Option<String>, ForgeError> {
    let PullRequestContext { publisher, pull, comparison, .. } = context;
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let first = first.trim_matches(|it: char| !it.is_alphanumeric()).to_lowercase();
    let names_commit =
        first.len() >= MIN_COMMIT_DIGITS && first.bytes().all(|it| it.is_ascii_hexdigit());
    let reason = publisher.secrets.mask(if names_commit { rest.trim() } else { text });
    let is_meant = if names_commit {
        pull.head.starts_with(&first)
    } else {
        context.last_review().is_some_and(|last| last.after_comment < comment.id)
    };
    let kind = match () {
        _ if comment.thread.is_some() => "not_in_thread",
        _ if !publisher.settings.has_gate() => "no_gate",
        _ if comment.author.eq_ignore_ascii_case(&pull.author) => "own_gate",
        _ if reason.is_empty() => "no_reason",
        _ if !is_meant => "which_head",
        _ => "overridden",
    };
    let granted = (kind == "overridden").then(|| Override {
        head: pull.head.clone(),
        merge_base: comparison.merge_base.clone(),
        by: comment.author.clone(),
        reason: clipped(&reason, MAX_REASON_BYTES).to_owned(),
    });
    let data = json!({
        "kind": kind,
        "head": pull.head.short(),
        "by": code_span(&comment.author),
        "reason": sanitize_markdown_line(clipped(&reason, MAX_REASON_BYTES)),
    });
    let is_refused = granted.is_none();
    Ok(Some(respond(context, comment, data, granted).await?).filter(|_| is_refused))
}

/// Replies once, however often the job is run.
async fn respond(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    data: Value,
    overrides: Option<Override>,
) -> Result<String, ForgeError> {
    let text = context.publisher.render("control", &data);
    if !context.history.has_answered(comment.id) {
        let note = ReplyNote { overrides, ..ReplyNote::new(comment.id, Spent::default()) };
        reply(context, comment.thread, &text, &note).await?;
    }
    Ok(text)
}
