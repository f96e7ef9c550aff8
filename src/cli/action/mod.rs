//! `agent-review action`: does what the workflow's event calls for.

mod answer;
mod comment;
mod conclusion;
mod schedule;

use std::path::PathBuf;

use anyhow::{Result, bail};
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::pull_request::{Loaded, Spending};
use super::signals::cancel_on_signal;
use crate::agent::missing_key;
use crate::github::{Client, Event, Gate, Host, Job, LocalClone, Notice, PullRequest, variable};
use crate::repo::Selection;
use crate::review::Prepared;
use crate::settings::{EngineChoice, Flags, Invocation};
use conclusion::{conclude, give_up, skip};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let event = Event::from_env()?;
    let outcome = async {
        let action = Action {
            invocation: args.settings.invocation()?,
            client: Client::new(Host::of_workflow()?)?,
            workspace: variable("GITHUB_WORKSPACE").map(PathBuf::from),
            cancel: cancel_on_signal()?,
        };
        action.handle(event).await
    };
    outcome.await.or_else(|error| give_up(&error))
}

struct Action {
    invocation: Invocation,
    client: Client,
    workspace: Option<PathBuf>,
    cancel: CancellationToken,
}

impl Action {
    async fn handle(&self, event: Event) -> Result<Exit> {
        match event {
            Event::Push(push) => {
                let without_secrets = push.without_secrets;
                let pull = self.read(push.number).await?;
                self.review_unasked(push.rewind(pull), without_secrets).await
            }
            Event::WorkflowRun(run) => {
                let Some(number) = run.pull_request(&self.client).await? else {
                    return skip("No open pull request has this head.");
                };
                let pull = PullRequest { head: run.head, ..self.read(number).await? };
                self.review_unasked(pull, run.without_secrets).await
            }
            Event::Comment(remark) => self.heed(&remark).await,
            Event::MergeGroup { base, head } => self.pass_merge_group(&base, &head).await,
            Event::IssueComment(_) => skip("The comment is not on a pull request."),
            Event::Schedule => self.audit().await,
            Event::Ignored(why) => skip(&why),
        }
    }

    async fn review_unasked(&self, pull: PullRequest, without_secrets: bool) -> Result<Exit> {
        if !pull.open {
            return skip("The pull request is closed.");
        }
        let loaded = self.load(&self.invocation, pull).await?;
        let Loaded { job, pull, history, prepared, .. } = &loaded;
        if history.supersedes(pull) {
            return skip(&job.words(&Notice::Superseded));
        }
        if pull.draft && !prepared.settings.drafts {
            // A required status that is missing blocks the merge just as well.
            _ = job.set_gate(&pull.head, Gate::Waiting).await;
            return skip(&job.words(&Notice::Draft));
        }
        self.review(loaded, Spending::Automatic, without_secrets).await
    }

    async fn review(
        &self,
        loaded: Loaded<'_>,
        spending: Spending,
        without_secrets: bool,
    ) -> Result<Exit> {
        let Loaded { job, pull, prepared: Prepared { settings, .. }, .. } = &loaded;
        let gating = settings.fail_on.is_some();
        let no_key = || job.words(&Notice::NoKey { gating });
        match missing_key(settings).filter(|_| !settings.plan) {
            None => {
                // The checks need no secret, but such a token cannot post: annotations are all there is.
                let may_only_annotate =
                    without_secrets && !gating && settings.engine == Some(EngineChoice::None);
                let exit = conclude(loaded.review(true, spending, &self.cancel).await?, gating)?;
                Ok(if may_only_annotate { Exit::Done } else { exit })
            }
            Some(hint) if !without_secrets => {
                bail!("there is no model key: {hint}. For the checks alone, set `engine: none`")
            }
            // Where GitHub withholds secrets it is nobody's mistake, but it never opens a gate.
            Some(_) if !gating => skip(&no_key()),
            Some(_) => {
                // The token of such a run is usually read-only.
                _ = job.set_gate(&pull.head, Gate::Waiting).await;
                bail!(no_key())
            }
        }
    }

    /// Each pull request in the queue has passed the gate, which must report here too.
    async fn pass_merge_group(&self, base: &str, head: &str) -> Result<Exit> {
        let clone = LocalClone::open(self.workspace.as_deref(), base).await?;
        self.unless_cancelled(clone.fetch(&self.client.host, &[base])).await?;
        let [merge_base, unchanged, base_tip] = [base; 3].map(str::to_owned);
        let selection = Selection::PullRequest { merge_base, head: unchanged, base_tip };
        let Prepared { settings, change, .. } =
            Prepared::load(&self.invocation, clone.dir(), &selection, &[])?;
        Job::new(&self.client, &settings, &change)?.set_gate(head, Gate::Queued).await?;
        skip("A merge group is not reviewed again.")
    }

    async fn read(&self, number: u64) -> Result<PullRequest> {
        self.unless_cancelled(async { Ok(PullRequest::read(&self.client, number).await?) }).await
    }

    async fn load(&self, invocation: &Invocation, pull: PullRequest) -> Result<Loaded<'_>> {
        let workspace = self.workspace.as_deref();
        self.unless_cancelled(Loaded::fetch(&self.client, invocation, pull, workspace, &[])).await
    }

    async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(conclusion::cancelled().into()))
    }
}
