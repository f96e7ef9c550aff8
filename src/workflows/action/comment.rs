//! What a comment asks of the action: who may ask, and what each command does.

use anyhow::Result;

use super::{Action, ActionOutcome, answer, fix, skip};
use crate::agent::missing_key;
use crate::forge::runner::{self, AnnotationLevel};
use crate::forge::{CommentEvent, ForgeError, Marker, PullRequest, Role, SecretAccess};
use crate::publish::{
    CommentCommand, Notice, PullRequestContext, control, is_for_someone_else, is_ours,
    meant_by_dismiss, reply,
};
use crate::report::{Failure, FindingId};
use crate::secrets::mask_message;
use crate::workflows::pull_request::{LoadedPullRequest, Spending};

const NOT_FOR_US: &str = "The comment asks nothing of agent-review.";

impl Action {
    /// Does what `comments` ask, but for reviews. If one is asked for, returns whether it is a full one.
    /// A comment that could not be answered waits for the next run, and never stops the review.
    pub(super) async fn heed(
        &self,
        context: &PullRequestContext<'_>,
        comments: &[CommentEvent],
    ) -> Option<bool> {
        let mut asked = None;
        for comment in comments {
            match CommentCommand::parse(&comment.body) {
                Some(CommentCommand::Review { full }) => {
                    _ = control::confirm_review(context, comment).await;
                    asked = asked.max(Some(full));
                }
                _ => {
                    if let Err(error) = self.handle_comment(comment).await {
                        let message =
                            mask_message(&format!("A comment was not answered: {error:#}"));
                        runner::announce(AnnotationLevel::Warning, &message);
                    }
                }
            }
        }
        asked
    }

    pub(super) async fn handle_comment(&self, comment: &CommentEvent) -> Result<ActionOutcome> {
        if let Some(why) = self.why_not_heeded(comment, is_reply(comment)).await? {
            return skip(why);
        }
        self.obey(comment, self.read(comment.number).await?).await
    }

    /// Only the pull request says whether such a comment is in a thread.
    pub(super) async fn handle_unplaced_comment(
        &self,
        comment: CommentEvent,
    ) -> Result<ActionOutcome> {
        if let Some(why) = self.why_not_heeded(&comment, true).await? {
            return skip(why);
        }
        let pull = self.read(comment.number).await?;
        let thread = pull.thread_with(comment.id).map(|thread| thread.opening.id);
        self.obey(&CommentEvent { thread, ..comment }, pull).await
    }

    /// Rules a comment out without reading its pull request, which takes several requests.
    async fn why_not_heeded(
        &self,
        comment: &CommentEvent,
        may_be_reply: bool,
    ) -> Result<Option<&'static str>> {
        // Under a person's token our own comments start jobs too, so skip those with our marker.
        if Marker::ends(&comment.body)
            || (CommentCommand::parse(&comment.body).is_none() && !may_be_reply)
        {
            return Ok(Some(NOT_FOR_US));
        }
        let is_reader = self.forge.role_of(&comment.author).await? == Role::Reader;
        Ok(is_reader
            .then_some("Only someone with write access can ask agent-review for something."))
    }

    async fn obey(&self, comment: &CommentEvent, pull: PullRequest) -> Result<ActionOutcome> {
        let command = CommentCommand::parse(&comment.body);
        let opening = pull.thread(comment.thread).map(|thread| &thread.opening);
        let is_on_finding =
            opening.is_some_and(|opening| is_ours(&pull, opening) && Marker::ends(&opening.body));
        let invocation = match command {
            None if !is_reply(comment)
                || !is_on_finding
                || is_for_someone_else(&comment.body, &pull.viewer) =>
            {
                return skip(NOT_FOR_US);
            }
            Some(CommentCommand::Review { full: true }) => &self.invocation.with("full", "true")?,
            _ => &self.invocation,
        };
        let loaded = self.load(invocation, pull).await?;
        let command = command.unwrap_or_else(|| CommentCommand::Ask(comment.body.clone()));
        let is_own_thread = loaded.context.history.finding_under(comment.thread).is_some();
        let is_about_thread = match &command {
            CommentCommand::Fix { id } => id.is_empty(),
            other => matches!(other, CommentCommand::Ask(_) | CommentCommand::Dismiss(_)),
        };
        if is_about_thread && is_on_finding && !is_own_thread {
            return skip("The thread is another job's.");
        }
        // A reaction is a courtesy, so its failure is not reported.
        _ = self.forge.acknowledge(comment.id, comment.thread.is_some()).await;
        // A job that gets no secrets has no model key, and its token cannot write.
        let is_powerless = comment.access == SecretAccess::Withheld
            && missing_key(&loaded.input.settings).is_some();
        match command {
            CommentCommand::Review { .. } if !loaded.context.pull.open => {
                skip("The pull request is closed.")
            }
            CommentCommand::Review { .. } => {
                self.review(loaded, Spending::Asked, comment.access).await
            }
            CommentCommand::Dismiss(_) if is_powerless => {
                skip(loaded.context.publisher.words(&Notice::DismissalWaits))
            }
            CommentCommand::Dismiss(text) => {
                let history = &loaded.context.history;
                let (id, _) =
                    meant_by_dismiss(&history.state, history.finding_under(comment.thread), &text);
                dismiss(loaded, comment, &id).await
            }
            CommentCommand::Ask(_) | CommentCommand::Fix { .. }
                if loaded.context.history.has_answered(comment.id) =>
            {
                skip("The comment has been answered already.")
            }
            _ if is_powerless => skip(loaded.context.publisher.words(&Notice::NoKeyInThread)),
            CommentCommand::Help(meant) => {
                skip(control::help(&loaded.context, comment, meant).await.map_err(unanswered)?)
            }
            CommentCommand::Pause => skip(
                control::confirm(&loaded.context, comment, "pause").await.map_err(unanswered)?,
            ),
            CommentCommand::Resume => {
                let said = control::confirm(&loaded.context, comment, "resume")
                    .await
                    .map_err(unanswered)?;
                let PullRequestContext { pull, publisher, .. } = &loaded.context;
                // The pushes during the pause are owed their review.
                let is_due = pull.open
                    && (!pull.draft || publisher.settings.drafts)
                    && control::why_not_automatic(&loaded.context).await?.is_none();
                if is_due {
                    self.review(loaded, Spending::Automatic, comment.access).await
                } else {
                    skip(said)
                }
            }
            CommentCommand::Override(text) => {
                match control::request_override(&loaded.context, comment, &text)
                    .await
                    .map_err(unanswered)?
                {
                    Some(refusal) => skip(refusal),
                    None => show_dismissals(loaded, Some(0.0)).await,
                }
            }
            CommentCommand::Ask(question) => self.answer(loaded, comment, &question).await,
            CommentCommand::Fix { id } => {
                match fix::answer(loaded, comment, &id, &self.cancel).await? {
                    Some(posted) => Ok(ActionOutcome::Answered(posted)),
                    None => skip("This job has no finding with that ID."),
                }
            }
        }
    }

    async fn answer(
        &self,
        loaded: LoadedPullRequest<'_>,
        comment: &CommentEvent,
        question: &str,
    ) -> Result<ActionOutcome> {
        let posted = answer::answer(loaded, comment, question, &self.cancel).await?;
        if !posted.dismissed {
            return Ok(ActionOutcome::Answered(posted));
        }
        let loaded = self.load(&self.invocation, self.read(comment.number).await?).await?;
        show_dismissals(loaded, posted.cost_usd).await
    }
}

fn is_reply(comment: &CommentEvent) -> bool {
    comment.thread.is_some_and(|opening| opening != comment.id)
}

/// Loading the pull request has applied the dismissal already, so this only shows the result.
async fn dismiss(
    loaded: LoadedPullRequest<'_>,
    comment: &CommentEvent,
    id: &FindingId,
) -> Result<ActionOutcome> {
    reply::explain_dismissal(&loaded.context, comment, id).await.map_err(unanswered)?;
    if loaded.context.history.state.finding(id).is_none() {
        return skip("This job has no finding with that ID.");
    }
    show_dismissals(loaded, Some(0.0)).await
}

async fn show_dismissals(
    loaded: LoadedPullRequest<'_>,
    cost_usd: Option<f64>,
) -> Result<ActionOutcome> {
    let mut finished = Box::new(loaded.show_dismissals().await?);
    finished.report.usage.cost_usd = cost_usd;
    Ok(ActionOutcome::Reviewed { finished, can_only_annotate: false })
}

fn unanswered(error: ForgeError) -> Failure {
    error.posting("the reply")
}
