//! Inline comments: posting new findings as one review, and keeping the threads of old ones up to date.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::json;

use super::context::PullRequestContext;
use super::history::InlineNote;
use super::placement::Placement;
use super::view::FindingView;
use crate::findings::Delta;
use crate::findings::codec::{Detail, StoredFinding, pack};
use crate::forge::{BODY_LIMIT, EditTarget, ForgeError, ForgeErrorKind, LineComment, Post};
use crate::render::markdown::sanitize_markdown_line;
use crate::repo::Change;
use crate::report::{Failure, Finding, FindingId, FindingState, Report, Severity};

/// GitHub refuses larger reviews as "submitted too quickly". With as many edits, a run also stays
/// under its limit of 80 writes a minute. See <https://github.com/src-d/lookout/issues/264>.
const MAX_IN_ONE_RUN: usize = 30;
const MAX_NOTE_BYTES: usize = BODY_LIMIT / 4;

#[derive(Default)]
pub struct InlineResult {
    pub posted: BTreeSet<FindingId>,
    /// These should have had a comment, and get it from the next run.
    pub owed: BTreeSet<FindingId>,
    pub failure: Option<Failure>,
}

/// Comments on the most severe of the findings that nobody has been told of, and that have a place
/// in the diff.
pub async fn post_new(
    context: &PullRequestContext<'_>,
    change: &Change,
    report: &Report,
) -> InlineResult {
    let PullRequestContext { publisher, pull, history, .. } = context;
    let is_new = |finding: &&Finding| {
        history.state.unannounced.contains(&finding.id)
            && !history.has_thread(&finding.id)
            && finding.already_said.is_none()
    };
    let new =
        report.findings.iter().filter(is_new).filter(|finding| finding.severity > Severity::Low);
    let (in_doubt, due): (Vec<_>, Vec<_>) =
        new.partition(|finding| history.state.is_in_doubt(finding));
    let drafts = due
        .into_iter()
        .filter_map(|finding| Some((finding.id.clone(), draft(context, change, finding)?)));
    let (ids, comments): (Vec<_>, Vec<_>) =
        drafts.take(MAX_IN_ONE_RUN.min(publisher.settings.max_inline as usize)).unzip();

    let mut result = InlineResult {
        owed: in_doubt.iter().map(|it| it.id.clone()).collect(),
        ..InlineResult::default()
    };
    // After another push the comments may be wrong already, so they wait for the next review.
    let must_wait = pull.has_moved() || context.has_closed;
    if !must_wait {
        let posted = post_review(context, &ids, &comments, &mut result.posted).await;
        result.failure = posted.err().map(|error| error.posting("the inline comments"));
    }
    if must_wait || result.failure.is_some() {
        result.owed.extend(ids.into_iter().filter(|id| !result.posted.contains(id)));
    }
    result
}

fn draft(
    context: &PullRequestContext<'_>,
    change: &Change,
    finding: &Finding,
) -> Option<LineComment> {
    let Placement { side, lines, exact } =
        Placement::of(&finding.place, &context.comparison, change)?;
    let view = FindingView::of(finding, context.linker());
    let text = context.publisher.render(
        "inline",
        &if exact { view.with_suggestion(finding, context.publisher.forge) } else { view },
    );
    Some(LineComment {
        path: finding.place.path.clone(),
        side,
        lines,
        body: with_marker(context, &text, finding),
    })
}

fn with_marker(context: &PullRequestContext<'_>, text: &str, finding: &Finding) -> String {
    let spent = context.history.state.spent;
    let note = |detail| pack(&InlineNote { finding: StoredFinding::of(finding, detail), spent });
    let whole = Some(note(Detail::Full)).filter(|note| note.len() <= MAX_NOTE_BYTES);
    let payload = whole.unwrap_or_else(|| note(Detail::Short));
    context.publisher.marker("finding").append_within(text, &payload)
}

/// Posts `comments`, and adds the `ids` of those that the host took to `posted`.
async fn post_review(
    context: &PullRequestContext<'_>,
    ids: &[FindingId],
    comments: &[LineComment],
    posted: &mut BTreeSet<FindingId>,
) -> Result<(), ForgeError> {
    let Some(first) = ids.first() else { return Ok(()) };
    let (publisher, pull, commit) = (&context.publisher, context.pull.number, &context.pull.head);
    let data = json!({ "title": sanitize_markdown_line(&publisher.title()), "count": ids.len() });
    let body =
        &publisher.marker("review").append_within(&publisher.render("review", &data), commit);
    let review = Post::Review { pull, commit, body, comments };
    match context.post(review, |now| now.has_thread(first)).await {
        Err(error) if error.kind == ForgeErrorKind::Rejected => {}
        answered => return answered.map(|()| posted.extend(ids.iter().cloned())),
    }
    // One bad comment fails a whole review, and the host does not say which. A comment that it
    // rejects on its own too is left to the summary.
    for (id, comment) in ids.iter().zip(comments) {
        let alone = Post::LineComment { pull, commit, comment };
        match context.post(alone, |now| now.has_thread(id)).await {
            Err(error) if error.kind == ForgeErrorKind::Rejected => {}
            answered => answered.map(|()| _ = posted.insert(id.clone()))?,
        }
    }
    Ok(())
}

/// Marks the comments of findings that are no longer open, and resolves their threads. A finding
/// that a merge extended gets its new text.
pub async fn update_threads(
    context: &PullRequestContext<'_>,
    change: &Change,
    delta: &Delta,
) -> Result<(), ForgeError> {
    let PullRequestContext { publisher, pull, history, .. } = context;
    let edits = history.open_threads().filter_map(|(thread, told)| {
        let now = history
            .state
            .finding(&told.id)
            .filter(|now| !now.is_open() || delta.extended.contains(&now.id))?;
        if now.is_open() {
            return Some((thread, false, draft(context, change, now)?.body));
        }
        // The summary may have had to cut its text, which the thread still has.
        let closed = Finding { title: told.title.clone(), body: told.body.clone(), ..now.clone() };
        let data = json!({
            "finding": FindingView::of(&closed, context.linker()),
            "head": pull.head.short(),
            "fixed": closed.state == FindingState::Fixed,
            "declined": closed.state == FindingState::Dismissed,
        });
        Some((thread, true, with_marker(context, &publisher.render("closed", &data), &closed)))
    });
    let mut to_resolve = Vec::new();
    for (thread, is_closed, body) in edits.take(MAX_IN_ONE_RUN).collect_vec() {
        match publisher.forge.edit(EditTarget::LineComment(thread.opening.id), &body).await {
            Ok(()) if is_closed && thread.can_resolve && !thread.resolved => {
                to_resolve.push(&*thread.id)
            }
            Err(error) if error.kind != ForgeErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    if to_resolve.is_empty() { Ok(()) } else { publisher.forge.resolve_threads(&to_resolve).await }
}
