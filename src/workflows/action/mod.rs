//! Does what the event of a CI job calls for: a review, a dismissal, an answer, a fix or an audit.

mod answer;
mod comment;
mod fix;

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::pull_request::{LoadedPullRequest, Spending};
use super::session::Finished;
use super::{audit, saved_reports};
use crate::agent::missing_key;
use crate::forge::{CiEvent, Forge, LocalClone, PullRequest, PushEvent, SecretAccess, ci_job};
use crate::publish::audit::tip_of;
use crate::publish::status::{self, Gate};
use crate::publish::{
    Notice, Publisher, PullRequestContext, PullRequestHistory, control, reply, waiting_comments,
};
use crate::repo::Selection;
use crate::report::{CommitId, Failure, FailureKind};
use crate::review::ReviewInput;
use crate::settings::{EngineChoice, Invocation, RepositoryConfig, variable};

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
            CiEvent::CommentOrReply(comment) => self.handle_unplaced_comment(comment).await,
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

/// The head and the description that the event had, even if they have changed since.
fn as_at(push: &PushEvent, now: PullRequest) -> PullRequest {
    let (title, body) =
        (push.title.clone().unwrap_or(now.title), push.body.clone().unwrap_or(now.body));
    PullRequest { head: push.head.clone(), title, body, ..now }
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
