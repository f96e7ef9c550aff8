//! Answering `/agent-review fix` with a patch. Nothing is ever pushed.

use serde_json::{Value, json};

use super::context::PullRequestContext;
use super::history::ReplyNote;
use super::reply::{PostedAnswer, reply, typed_id};
use super::view::suggestion_info;
use crate::findings::Spent;
use crate::forge::{BODY_LIMIT, CommentEvent};
use crate::render::markdown::{fence, sanitize_markdown_line};
use crate::render::patch;
use crate::report::{Anchor, Finding, FindingId, dollars};
use crate::review::{Fix, NoFix};
use crate::text::clipped;

const MAX_LINE_BYTES: usize = 1_000;

/// Says that no open finding has this `id`.
pub async fn answer_unknown(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    id: &FindingId,
) -> PostedAnswer {
    let data = json!({ "unknown": { "id": typed_id(id) } });
    post(context, comment, comment.thread, &data, Spent::default(), None).await
}

pub async fn answer(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    finding: &Finding,
    fix: Result<Fix, NoFix>,
    spent: Spent,
) -> PostedAnswer {
    let line = |text: &str| {
        sanitize_markdown_line(clipped(&context.publisher.secrets.mask(text), MAX_LINE_BYTES))
    };
    let mut data = json!({
        "id": finding.id,
        "title": line(&finding.title),
        "number": context.pull.number,
        "cost": dollars(spent.total()),
    });
    let mut thread = comment.thread;
    match &fix {
        Ok(fix) => {
            data["verdict"] = fix.verdict.as_deref().map(line).into();
            let block = match suggestion(context, finding, fix)
                .zip(suggestion_info(context.publisher.forge, &finding.place))
            {
                Some(((opening, text), info)) => {
                    thread = Some(opening);
                    fence(&info, &text)
                }
                None => fence("diff", patch(&fix.edits).trim_end_matches('\n')),
            };
            data["patch"] = Some(block).filter(|it| it.len() <= BODY_LIMIT / 2).into();
        }
        Err(why) => data["no_fix"] = line(&why.to_string()).into(),
    }
    post(context, comment, thread, &data, spent, fix.err()).await
}

/// The finding's thread, and the new text of its lines, if the fix changes only those.
fn suggestion(
    context: &PullRequestContext<'_>,
    finding: &Finding,
    fix: &Fix,
) -> Option<(u64, String)> {
    let ([edit], place) = (&fix.edits[..], &finding.place) else { return None };
    let (thread, _) = context.history.open_threads().find(|(_, told)| told.id == finding.id)?;
    let lines = thread.start_line.or(thread.line)?..=thread.line?;
    let is_on_finding = lines == (place.line..=place.end_line) && place.anchor == Anchor::Exact;
    let fits =
        is_on_finding && thread.path == edit.path && place.path == edit.path && edit.is_utf8();
    // An empty suggestion could mean no line or an empty one.
    let text = edit.within(lines).filter(|text| fits && !text.trim().is_empty())?;
    Some((thread.opening.id, text))
}

async fn post(
    context: &PullRequestContext<'_>,
    comment: &CommentEvent,
    thread: Option<u64>,
    data: &Value,
    spent: Spent,
    no_fix: Option<NoFix>,
) -> PostedAnswer {
    let failure = if let Some(NoFix::Failed(failure)) = no_fix { Some(failure) } else { None };
    let note = ReplyNote { failed: failure.is_some(), ..ReplyNote::new(comment.id, spent) };
    let text = context.publisher.render("fix", data);
    let unposted =
        reply(context, thread, &text, &note).await.err().map(|error| error.posting("the answer"));
    PostedAnswer {
        text,
        dismissed: false,
        failures: failure.into_iter().chain(unposted).collect(),
        cost_usd: note.cost_usd,
    }
}
