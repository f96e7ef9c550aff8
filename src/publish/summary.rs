//! The summary, as a comment that also carries the state, and as the CI job's page.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::context::PullRequestContext;
use super::history::is_ours;
use super::publisher::Notice;
use super::view::{FindingView, short_list};
use super::walkthrough;
use crate::findings::codec::{halvings, to_payload};
use crate::forge::{BODY_LIMIT, EditTarget, ForgeError, ForgeErrorKind, Post};
use crate::render::markdown::{code_span, sanitize_markdown_line};
use crate::render::{coverage, duration, file_groups, headline};
use crate::report::{FileStatus, FindingId, FindingState, Report, Severity, Status, dollars};
use crate::text::clipped;

/// However large the state, 8,000 bytes of the comment are left for people to read.
const STATE_ROOM: usize = BODY_LIMIT - 8_000;
/// GitHub's runner drops a job summary of 1 MiB or more whole.
const PAGE_ROOM: usize = (1 << 20) - 1;
/// The most notes, reasons, paths for one reason and closed findings that a comment lists.
const LISTED: usize = 20;

pub struct ReviewSummary<'a> {
    pub context: &'a PullRequestContext<'a>,
    pub report: &'a Report,
    /// The findings that this run gave an inline comment.
    pub posted: &'a BTreeSet<FindingId>,
    /// The findings that their author may not dismiss, and tried to.
    pub refused: &'a [FindingId],
}

/// How much of each list is shown.
#[derive(Clone, Copy)]
struct Extent {
    findings: usize,
    /// The findings that are told in full, because they have no inline comment.
    details: usize,
    others: usize,
}

impl ReviewSummary<'_> {
    /// Writes the summary comment. The text is cut before the state is, since the job's page has it all.
    pub async fn write(&self) -> Result<(), ForgeError> {
        let PullRequestContext { publisher, history, .. } = self.context;
        let (marker, payload) =
            (publisher.marker("summary"), to_payload(&history.state, STATE_ROOM, None));
        let is_inline = |id: &FindingId| self.posted.contains(id) || history.has_thread(id);
        let text = self.fitted(is_inline, LISTED, marker.room(&payload));
        write(self.context, &marker.append(&text, &payload)).await
    }

    /// The same text with every finding in full.
    pub fn page(&self) -> String {
        let all = self.report.files.len().max(self.report.closed.len()).max(LISTED);
        self.fitted(|_| false, all, PAGE_ROOM)
    }

    /// Leaves out details, then rows, until the text fits `room`.
    fn fitted(&self, is_inline: impl Fn(&FindingId) -> bool, others: usize, room: usize) -> String {
        let view = |finding| FindingView::of(finding, self.context.linker());
        let views = self.report.findings.iter().map(view).collect_vec();
        let all = views.len();
        let fewer_details = halvings(all).map(|details| Extent { findings: all, details, others });
        let fewer_rows = halvings(all.max(others)).map(|most| Extent {
            findings: most,
            details: 0,
            others: others.min(most / 4),
        });
        let render = |extent| {
            self.context.publisher.render("summary", &self.view(&views, &is_inline, extent))
        };
        let text =
            fewer_details.chain(fewer_rows).map(render).find_or_last(|text| text.len() <= room);
        clipped(&text.unwrap_or_default(), room).to_owned()
    }

    fn view(
        &self,
        views: &[FindingView],
        is_inline: impl Fn(&FindingId) -> bool,
        extent: Extent,
    ) -> Value {
        let Self { context, report, refused, .. } = self;
        let PullRequestContext { publisher, pull, history, .. } = context;
        let line = |text: &str| sanitize_markdown_line(clipped(text, 1_000));
        let view = |finding| FindingView::of(finding, context.linker());
        let few = extent.others.max(1);
        let closed = |state| {
            short_list(report.closed.iter().filter(|it| it.state == state), extent.others, view)
        };
        let files = |status| {
            short_list(
                file_groups(report, status),
                few,
                |group| json!({ "reason": line(group.reason), "paths": short_list(group.paths, few, code_span) }),
            )
        };
        let details = views.iter().filter(|view| !is_inline(&view.id));
        let has_minor_details =
            report.findings.iter().all(|it| it.severity == Severity::Low || is_inline(&it.id));
        // The gravest come first, so the low ones are at the end.
        let (major, low) =
            views.split_at(report.findings.partition_point(|it| it.severity > Severity::Low));
        let altered_by = history.summaries.last().and_then(|it| it.altered_by.as_deref());
        json!({
            "title": line(&publisher.title()),
            "headline": headline(report).trim_end_matches('.'),
            "status": report.status,
            "incomplete": report.status == Status::Incomplete,
            "summary": report.summary.as_deref().map(line),
            "failures": short_list(&report.failures, few, |failure| line(&failure.message)),
            "notes": short_list(&report.notes, few, |note| line(note)),
            "findings": short_list(views, extent.findings, |view| view),
            "major": short_list(major, extent.findings, |view| view),
            "low": short_list(low, extent.findings.saturating_sub(major.len()), |view| view),
            "details": short_list(details, extent.details, |view| view),
            "minor_details": has_minor_details,
            "fixed": closed(FindingState::Fixed),
            "declined": closed(FindingState::Dismissed),
            "outside": short_list(&report.outside, extent.others, view),
            "held_back": short_list(&report.held_back, extent.others, view),
            "walkthrough": walkthrough::view(report, extent.others),
            "override": context.overridden().map(|it| json!({ "by": code_span(&it.by), "reason": line(&it.reason) })),
            "failed": files(FileStatus::Failed),
            "skipped": files(FileStatus::Skipped),
            "refused": refused,
            "altered_by": altered_by.map(code_span),
            "moved": pull.has_moved(),
            "gating": report.findings.iter().any(|it| publisher.settings.is_blocking(it)),
            "head": pull.head.short(),
            "coverage": coverage(report),
            "cost": dollars(report.usage.cost_usd),
            "total_cost": dollars(history.spent().total()),
            "duration": duration(report.duration_ms),
            "run_url": publisher.run_url,
        })
    }
}

/// Stores the state under the text that the summary has, or under `notice` if it has none yet.
pub async fn write_state_only(
    context: &PullRequestContext<'_>,
    notice: &Notice,
) -> Result<(), ForgeError> {
    let PullRequestContext { publisher, pull, history, .. } = context;
    let (marker, payload) =
        (publisher.marker("summary"), to_payload(&history.state, STATE_ROOM, None));
    let summary = history.summaries.last().filter(|it| is_ours(pull, it));
    let text = summary
        .and_then(|it| marker.text(&it.body))
        .filter(|text| *text != publisher.words(&Notice::Started));
    let same =
        text.map(|text| marker.append(text, &payload)).filter(|body| body.len() <= BODY_LIMIT);
    let fresh = || marker.append_within(&publisher.words(notice), &payload);
    write(context, &same.unwrap_or_else(fresh)).await
}

/// Leaves `body` as the only summary.
async fn write(context: &PullRequestContext<'_>, body: &str) -> Result<(), ForgeError> {
    let (publisher, mut summaries) = (&context.publisher, context.history.summaries.iter());
    let post = Post::Comment { pull: context.pull.number, thread: None, body };
    let create = async || match context.has_closed {
        true => Ok(()),
        false => context.post(post, |now| !now.summaries.is_empty()).await,
    };
    let Some(summary) = summaries.next_back() else { return create().await };
    match publisher.forge.edit(EditTarget::Comment(summary.id), body).await {
        Err(error) if error.kind == ForgeErrorKind::NotFound => create().await?,
        edited => edited?,
    }
    for extra in summaries {
        let notice = publisher.words(&Notice::ExtraSummary);
        // If this fails, the next run tries again.
        _ = publisher.forge.edit(EditTarget::Comment(extra.id), &notice).await;
    }
    Ok(())
}
