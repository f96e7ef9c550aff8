//! Inline comments: posting new findings as one review, and closing the threads of old ones.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::history::{InlineNote, Posted};
use super::marker::pack;
use super::placement::Placement;
use super::state::{Detail, Spent};
use super::view::FindingView;
use super::{BODY_LIMIT, Error, History, Job, Permission, Reviewed, clipped};
use crate::report::{Finding, Report, Severity, State};

/// GitHub refuses larger reviews as "submitted too quickly". With as many edits, a run also stays
/// under its limit of 80 writes a minute.
const MOST_IN_ONE_RUN: usize = 30;
const LARGEST_NOTE: usize = BODY_LIMIT / 4;

/// A comment that is ready to post.
pub(super) struct Draft {
    pub id: String,
    comment: Value,
}

impl Job<'_> {
    /// Comments for the most severe of the new findings that have a place in the diff.
    pub(super) fn drafts(
        &self,
        reviewed: &Reviewed<'_>,
        new: &[&Finding],
        spent: Spent,
    ) -> Vec<Draft> {
        let notable = new.iter().filter(|finding| finding.severity > Severity::Low);
        let drafts = notable.filter_map(|finding| {
            let placement = Placement::of(&finding.place, reviewed.comparison, reviewed.change)?;
            let view = FindingView::of(finding, self.linker(reviewed));
            let view = if placement.exact { view.with_suggestion(finding) } else { view };
            let body = self.inline_body(&self.render("inline", &view), finding, spent);
            Some(Draft {
                id: finding.id.clone(),
                comment: placement.comment(&finding.place.path, &body),
            })
        });
        drafts.take(MOST_IN_ONE_RUN.min(self.settings.max_inline as usize)).collect()
    }

    fn inline_body(&self, text: &str, finding: &Finding, spent: Spent) -> String {
        let note = |detail: Detail| pack(&InlineNote { finding: detail.of(finding), spent });
        let whole = Some(note(Detail::FULL)).filter(|note| note.len() <= LARGEST_NOTE);
        self.markers.inline.append_within(text, &whole.unwrap_or_else(|| note(Detail::SHORT)))
    }

    /// Posts `drafts`, and adds the ids of those that GitHub took to `posted`.
    pub(super) async fn post_review(
        &self,
        reviewed: &Reviewed<'_>,
        drafts: &[Draft],
        posted: &mut BTreeSet<String>,
    ) -> Result<(), Error> {
        let Some(first) = drafts.first() else { return Ok(()) };
        let pull = reviewed.pull;
        let text = self
            .render("review", &json!({ "title": self.title_markdown(), "count": drafts.len() }));
        let review = json!({
            "commit_id": pull.head,
            "event": "COMMENT",
            "body": self.markers.review.append_within(&text, &pull.head),
            "comments": drafts.iter().map(|draft| &draft.comment).collect_vec(),
        });
        let path = format!("/pulls/{}/reviews", pull.number);
        match self.post(pull, &path, &review, |now| now.has_thread(&first.id)).await {
            Ok(()) => posted.extend(drafts.iter().map(|draft| draft.id.clone())),
            Err(Error::Rejected(_)) => self.post_singly(reviewed, drafts, posted).await?,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// One bad comment fails a whole review, and GitHub does not say which. What it rejects on its
    /// own too is left to the summary.
    async fn post_singly(
        &self,
        reviewed: &Reviewed<'_>,
        drafts: &[Draft],
        posted: &mut BTreeSet<String>,
    ) -> Result<(), Error> {
        let pull = reviewed.pull;
        let path = format!("/pulls/{}/comments", pull.number);
        for Draft { id, comment } in drafts {
            let mut comment = comment.clone();
            comment["commit_id"] = pull.head.as_str().into();
            match self.post(pull, &path, &comment, |now| now.has_thread(id)).await {
                Ok(()) => drop(posted.insert(id.clone())),
                Err(Error::Rejected(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Marks the comments of findings that are no longer open, and resolves their threads.
    pub(super) async fn close_threads(
        &self,
        reviewed: &Reviewed<'_>,
        history: &History,
        report: &Report,
        spent: Spent,
    ) -> Result<(), Error> {
        let closed = history.open_threads().filter_map(|posted| {
            let Posted { thread, finding } = posted;
            let now = report.findings.iter().chain(&report.closed).find(|now| now.id == finding.id);
            let (state, reason) = match now {
                Some(now) => (now.state, now.reason.clone()),
                // The review knew it, and merged it into another.
                None if reviewed.history.has_thread(&finding.id) => (State::Rejected, None),
                None => return None,
            };
            (state != State::Open).then(|| (thread, Finding { state, reason, ..finding.clone() }))
        });
        let mut to_resolve = Vec::new();
        for (thread, finding) in closed.take(MOST_IN_ONE_RUN) {
            let view = FindingView::of(&finding, self.linker(reviewed));
            let data = json!({
                "finding": view,
                "head": clipped(&reviewed.pull.head, super::summary::SHORT_COMMIT),
                "fixed": finding.state == State::Fixed,
                "declined": finding.state == State::Declined,
            });
            let body = self.inline_body(&self.render("closed", &data), &finding, spent);
            let path = format!("/pulls/comments/{}", thread.opening.id);
            match self.client.edit(&path, &body, Permission::PullRequests).await {
                Ok(()) if thread.can_resolve && !thread.resolved => {
                    to_resolve.push(&thread.node_id)
                }
                Ok(()) | Err(Error::NotFound { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        self.resolve(&to_resolve).await
    }

    /// Resolves `threads` in one request. Most tokens may not, which is no fault.
    async fn resolve(&self, threads: &[&String]) -> Result<(), Error> {
        if threads.is_empty() {
            return Ok(());
        }
        let names = (0..threads.len()).map(|index| format!("t{index}")).collect_vec();
        let parameters = names.iter().map(|name| format!("${name}: ID!")).join(", ");
        let mut fields = names.iter().map(|name| {
            format!(
                "{name}: resolveReviewThread(input: {{threadId: ${name}}}) {{ thread {{ id }} }}"
            )
        });
        let mutation = format!("mutation Resolve({parameters}) {{ {} }}", fields.join(" "));
        let variables = names.iter().zip(threads).map(|(name, id)| (name, id.as_str())).collect();
        match self
            .client
            .graphql::<IgnoredAny>(&mutation, variables, Permission::WriteContents)
            .await
        {
            Ok(_) | Err(Error::Forbidden { .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }
}
