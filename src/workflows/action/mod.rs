//! Does what the event of a CI job calls for: a review, a dismissal, an answer, a fix or an audit.

mod answer;
mod fix;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::pull_request::{LoadedPullRequest, Spending};
use super::session::Finished;
use super::{audit, saved_reports};
use crate::agent::missing_key;
use crate::forge::runner::{self, AnnotationLevel};
use crate::forge::{
    CiEvent, CommentEvent, Forge, ForgeError, LocalClone, Marker, PullRequest, PushEvent, Role,
    SecretAccess, ci_job,
};
use crate::publish::audit::tip_of;
use crate::publish::status::{self, Gate};
use crate::publish::{
    CommentCommand, Notice, Publisher, PullRequestContext, PullRequestHistory, control,
    is_for_someone_else, is_ours, meant_by_dismiss, reply, waiting_comments,
};
use crate::repo::Selection;
use crate::report::{CommitId, Failure, FailureKind, FindingId};
use crate::review::ReviewInput;
use crate::secrets::mask_message;
use crate::settings::{EngineChoice, Invocation, RepositoryConfig, variable};

const NOT_FOR_US: &str = "The comment asks nothing of agent-review.";

pub struct Action {
    pub invocation: Invocation,
    pub forge: Box<dyn Forge>,
    pub cancel: CancellationToken,
}

pub enum ActionOutcome {
    /// There was nothing to review, for this reason.
    Skipped(String),
    Answered(reply::PostedAnswer),
    Reviewed {
        finished: Box<Finished>,
        /// The token was never meant to post, so that is no failure of the step.
        can_only_annotate: bool,
    },
}

impl Action {
    pub async fn handle(&self, event: CiEvent) -> Result<ActionOutcome> {
        match event {
            CiEvent::Push(push) => self.handle_push(push).await,
            CiEvent::Comment(comment) => self.handle_comment(&comment).await,
            CiEvent::CommentOrReply(comment) => {
                let pull = self.read(comment.number).await?;
                let thread = pull.thread_with(comment.id).map(|thread| thread.opening.id);
                self.handle_comment(&CommentEvent { thread, ..comment }).await
            }
            CiEvent::MergeGroup { base, head } => self.pass_merge_group(base.as_ref(), &head).await,
            CiEvent::Schedule => self.audit().await,
            CiEvent::Ignored(why) => skip(why),
        }
    }

    async fn handle_push(&self, push: PushEvent) -> Result<ActionOutcome> {
        let number = match push.number {
            Some(number) => Some(number),
            None => self.forge.find_pull_request(&push.head, push.branch.as_deref()).await?,
        };
        let Some(number) = number else { return skip("No open pull request has this head.") };
        let now = self.read(number).await?;
        if !now.open {
            return skip("The pull request is closed.");
        }
        let mut loaded = self.load(&self.invocation, as_at(&push, now)).await?;
        // A run for an older head leaves the comments to the run for the newer one.
        let may_heed = !loaded.context.pull.has_moved()
            && push.access != SecretAccess::Withheld
            && !loaded.input.settings.plan;
        let waiting = if may_heed {
            waiting_comments(&loaded.context, push.access).await?
        } else {
            Vec::new()
        };
        if !waiting.is_empty() {
            let asked = self.heed(&loaded.context, &waiting).await;
            let invocation = if asked == Some(true) {
                &self.invocation.with("full", "true")?
            } else {
                &self.invocation
            };
            loaded = self.load(invocation, as_at(&push, self.read(number).await?)).await?;
            if asked.is_some() && !loaded.context.pull.has_moved() {
                return self.review(loaded, Spending::Asked, push.access).await;
            }
        }
        let PullRequestContext { publisher, pull, history, .. } = &loaded.context;
        // What is stored may be about a later head, and must not be overwritten.
        if pull.has_moved() && !history.has_same_reviews(&PullRequestHistory::default()) {
            return skip(publisher.words(&Notice::Superseded));
        }
        // If the head has been reviewed, an event that still calls it a draft is out of date.
        let is_draft = pull.draft || (push.draft && loaded.context.last_status().is_none());
        if is_draft && !publisher.settings.drafts {
            loaded.await_review().await;
            return skip(publisher.words(&Notice::Draft));
        }
        if let Some(notice) = control::why_not_automatic(&loaded.context).await? {
            loaded.await_review().await;
            return skip(publisher.words(&notice));
        }
        self.review(loaded, Spending::Automatic, push.access).await
    }

    /// Does what `comments` ask, but for reviews. If one is asked for, returns whether it is a full one.
    /// A comment that could not be answered waits for the next run, and never stops the review.
    async fn heed(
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

    async fn handle_comment(&self, comment: &CommentEvent) -> Result<ActionOutcome> {
        let command = CommentCommand::parse(&comment.body);
        // Under a person's token our own comments start jobs too, so skip those with our marker.
        if Marker::ends(&comment.body)
            || (command.is_none() && comment.thread.is_none_or(|opening| opening == comment.id))
        {
            return skip(NOT_FOR_US);
        }
        if self.forge.role_of(&comment.author).await? == Role::Reader {
            return skip("Only someone with write access can ask agent-review for something.");
        }
        let pull = self.read(comment.number).await?;
        let opening = pull.thread(comment.thread).map(|thread| &thread.opening);
        let is_on_finding =
            opening.is_some_and(|opening| is_ours(&pull, opening) && Marker::ends(&opening.body));
        let invocation = match command {
            None if !is_on_finding || is_for_someone_else(&comment.body, &pull.viewer) => {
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
                let (id, _) =
                    meant_by_dismiss(loaded.context.history.finding_under(comment.thread), &text);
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

    async fn review(
        &self,
        loaded: LoadedPullRequest<'_>,
        spending: Spending,
        access: SecretAccess,
    ) -> Result<ActionOutcome> {
        let settings = &loaded.input.settings;
        let (gating, withheld) = (settings.has_gate(), access == SecretAccess::Withheld);
        let no_key = || loaded.context.publisher.words(&Notice::NoKey { gating, withheld });
        match missing_key(settings).filter(|_| !settings.plan) {
            None => {
                // The checks need no secret, but a token that comes without secrets cannot post.
                let can_only_annotate =
                    withheld && !gating && settings.engine == Some(EngineChoice::None);
                let finished = Box::new(loaded.review(true, spending, &self.cancel).await?);
                Ok(ActionOutcome::Reviewed { finished, can_only_annotate })
            }
            Some(hint) if access == SecretAccess::Granted => Err(no_model_key(&hint)),
            // An outside contributor cannot supply a key, so only a job with a gate fails.
            Some(_) if !gating => skip(no_key()),
            Some(_) => {
                loaded.await_review().await;
                bail!(no_key())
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

    /// Each pull request in the queue has passed the gate, but the queue waits for the status too.
    async fn pass_merge_group(
        &self,
        base: Option<&CommitId>,
        head: &CommitId,
    ) -> Result<ActionOutcome> {
        let inputs = self.invocation.resolve(&RepositoryConfig::default())?;
        let publisher = if inputs.has_gate() {
            Publisher::new(&*self.forge, &inputs, None)?
        } else {
            let commit = base.unwrap_or(head);
            let [merge_base, head, base_tip] = [commit; 3].map(CommitId::to_string);
            let (input, _clone) = self
                .load_commit(commit, &Selection::PullRequest { merge_base, head, base_tip })
                .await?;
            Publisher::new(&*self.forge, &input.settings, Some(&input.change))?
        };
        status::set(&publisher, head, Gate::Queued).await?;
        skip("A merge group is not reviewed again.")
    }

    /// An audit, one shard of it, or the merging of its shards.
    async fn audit(&self) -> Result<ActionOutcome> {
        let (shard, reports, job) =
            (audit::shard_in_env()?, variable("AGENT_REVIEW_REPORTS"), ci_job());
        ensure!(
            shard.is_none() || reports.is_none(),
            "`shard` and `reports` belong to different jobs. Remove one"
        );
        let commit = match job.commit {
            Some(commit) => CommitId(commit),
            None => self.unless_cancelled(tip_of(&*self.forge, job.reference)).await?,
        };
        let (input, _clone) = self
            .load_commit(&commit, &Selection::WholeTree { commit: Some(commit.to_string()) })
            .await?;
        let settings = &input.settings;
        let publisher = Publisher::new(&*self.forge, settings, Some(&input.change))?;
        let branch = self.unless_cancelled(audit::open_branch(publisher, None)).await?;
        let finished = match (reports, missing_key(settings).filter(|_| !settings.plan)) {
            (Some(folder), _) => {
                let report =
                    saved_reports::merged(&[folder.into()], branch.seal.as_ref(), settings)?;
                audit::publish_saved(report, &branch).await?
            }
            (None, Some(hint)) => return Err(no_model_key(&hint)),
            (None, None) => audit::run(input, shard, Some(&branch), None, &self.cancel).await?,
        };
        let finished = Box::new(Finished { view: None, ..finished });
        Ok(ActionOutcome::Reviewed { finished, can_only_annotate: false })
    }

    async fn read(&self, number: u64) -> Result<PullRequest> {
        self.unless_cancelled(async { Ok(self.forge.pull_request(number).await?) }).await
    }

    async fn load(
        &self,
        invocation: &Invocation,
        pull: PullRequest,
    ) -> Result<LoadedPullRequest<'_>> {
        let checkout = workspace();
        let fetch = LoadedPullRequest::fetch(&*self.forge, invocation, pull, Some(&checkout), &[]);
        self.unless_cancelled(fetch).await
    }

    async fn load_commit(
        &self,
        commit: &CommitId,
        selection: &Selection,
    ) -> Result<(ReviewInput, LocalClone)> {
        let clone = LocalClone::open(Some(&workspace()), commit).await?;
        self.unless_cancelled(clone.fetch(&self.forge.git_remote(), &[commit])).await?;
        Ok((ReviewInput::load(&self.invocation, clone.dir(), selection, &[])?, clone))
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let cancelled =
            || Err(Failure::new(FailureKind::Cancelled, "The run was cancelled.").into());
        self.cancel.run_until_cancelled(work).await.unwrap_or_else(cancelled)
    }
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

/// The head and the description that the event had, even if they have changed since.
fn as_at(push: &PushEvent, now: PullRequest) -> PullRequest {
    let (title, body) =
        (push.title.clone().unwrap_or(now.title), push.body.clone().unwrap_or(now.body));
    PullRequest { head: push.head.clone(), title, body, ..now }
}

fn unanswered(error: ForgeError) -> Failure {
    error.posting("the reply")
}

fn workspace() -> PathBuf {
    ci_job().workspace.unwrap_or(".".into())
}

fn skip(why: impl Into<String>) -> Result<ActionOutcome> {
    Ok(ActionOutcome::Skipped(why.into()))
}

fn no_model_key(hint: &str) -> anyhow::Error {
    anyhow!("there is no model key: {hint}. For the checks alone, set `engine: none`")
}
