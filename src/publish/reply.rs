//! Answering a comment where it was made.

use itertools::Itertools;
use serde_json::json;

use super::command::unquoted_lines;
use super::context::PullRequestContext;
use super::dismissals::{DismissalRuling, rule_on};
use super::history::{PullRequestHistory, ReplyNote};
use crate::findings::codec::pack;
use crate::findings::{Dismissal, Spent};
use crate::forge::{CommentEvent, ForgeError, Post};
use crate::render::markdown::{code_span, sanitize_markdown, sanitize_markdown_line};
use crate::report::{Failure, FindingId, dollars};
use crate::text::clipped;

const MAX_ANSWER_BYTES: usize = 10_000;
const MAX_REASON_BYTES: usize = 500;

pub struct PostedAnswer {
    pub text: String,
    /// It dismissed the thread's finding, in the name of the person who asked.
    pub dismissed: bool,
    /// Why the agent gave no answer, and why the reply is not on the pull request.
    pub failures: Vec<Failure>,
    pub cost_usd: Option<f64>,
}

/// Tells the writer of a `dismiss` command why it had no effect, if it had none.
pub async fn explain_dismissal(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    id: &FindingId,
) -> Result<(), ForgeError> {
    let PullRequestContext { publisher, history, .. } = context;
    let data = match history.state.finding(id) {
        _ if history.has_answered(comment.id) => return Ok(()),
        Some(finding)
            if finding.is_open()
                && rule_on(context, finding, &comment.author).await?
                    == DismissalRuling::OwnGate =>
        {
            json!({ "refused": finding.id })
        }
        None if id.is_empty() || !is_another_jobs(context, id) => {
            json!({ "unknown": { "id": typed_id(id) } })
        }
        _ => return Ok(()),
    };
    let note = ReplyNote::new(comment.id, Spent::default());
    reply(context, comment.thread, &publisher.render("reply", &data), &note).await
}

/// Whether another job of ours shows a finding whose id is, or begins with, `id`.
pub fn is_another_jobs(
    PullRequestContext { publisher, pull, .. }: &PullRequestContext<'_>,
    id: &FindingId,
) -> bool {
    let mut ours = pull.all_comments().filter(|it| it.author == pull.viewer);
    let is_others = |body: &str| {
        ["reply", "summary", "finding"]
            .iter()
            .all(|kind| publisher.marker(kind).text(body).is_none())
    };
    ours.any(|it| is_others(&it.body) && it.body.contains(&format!("`{id}")))
}

pub(super) fn typed_id(id: &FindingId) -> Option<String> {
    (!id.is_empty()).then(|| code_span(clipped(id, 40)))
}

/// Posts an agent's `answer`. `dismissal` is its reason for withdrawing the thread's finding.
pub async fn answer(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    answer: Result<&str, &Failure>,
    dismissal: Option<&str>,
    spent: Spent,
) -> PostedAnswer {
    let cost_usd = spent.total();
    let mut data = match answer {
        Ok(text) => json!({ "answer": sanitize_markdown(clipped(text, MAX_ANSWER_BYTES)) }),
        Err(failure) => json!({ "failure": sanitize_markdown_line(&failure.message) }),
    };
    data["cost"] = dollars(cost_usd).into();
    let mut note = ReplyNote { failed: answer.is_err(), ..ReplyNote::new(comment.id, spent) };
    let finding = context.history.finding_under(comment.thread).filter(|finding| finding.is_open());
    if let Some((reason, finding)) = dismissal.zip(finding) {
        let ruling = rule_on(context, finding, &comment.author).await;
        let granted = matches!(ruling, Ok(DismissalRuling::Granted));
        data[if granted { "withdrawn" } else { "refused" }] = json!(finding.id);
        let short = |text: &str| {
            clipped(&context.publisher.secrets.mask(text), MAX_REASON_BYTES).to_owned()
        };
        let own_words = unquoted_lines(&comment.body).join(" ");
        let (id, by) = (finding.id.clone(), comment.author.clone());
        note.dismissal =
            granted.then(|| Dismissal::agreed(id, by, &short(own_words.trim()), &short(reason)));
    }
    let text = context.publisher.render("reply", &data);
    let unposted = reply(context, comment.thread, &text, &note).await.err();
    let dismissed = unposted.is_none() && note.dismissal.is_some();
    let failures = [answer.err().cloned(), unposted.map(|error| error.posting("the answer"))];
    PostedAnswer { text, dismissed, failures: failures.into_iter().flatten().collect(), cost_usd }
}

/// Posts in `thread`, or else on the pull request itself.
pub(super) async fn reply(
    context: &PullRequestContext<'_>,
    thread: Option<u64>,
    text: &str,
    note: &ReplyNote,
) -> Result<(), ForgeError> {
    let body = &context.publisher.marker("reply").append_within(text, &pack(note));
    let count =
        |history: &PullRequestHistory| history.replies.iter().filter(|it| it.to == note.to).count();
    let post = Post::Comment { pull: context.pull.number, thread, body };
    context.post(post, |now| count(now) > count(&context.history)).await
}
