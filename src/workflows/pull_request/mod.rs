//! Loading and reviewing a pull request.

pub(super) mod publishing;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::OptionFuture;
use tokio_util::sync::CancellationToken;

use self::publishing::{Payment, apply_dismissals, conclude, give_back, publish, update_threads};
use super::session::{Finished, Session};
use crate::findings::Delta;
use crate::forge::{Forge, LocalClone, NamedPullRequest, PullRequest, compare};
use crate::publish::spending::{ReservedCost, cap};
use crate::publish::status::{self, Gate};
use crate::publish::{
    Notice, Publisher, PullRequestContext, PullRequestHistory, background, other_reviewer,
};
use crate::repo::{MAX_MESSAGES, Selection};
use crate::report::{Failure, FailureKind, Report, Status};
use crate::review::{ReviewInput, Reviewer, recap};
use crate::settings::{EngineChoice, Invocation, Settings};

/// A pull request with its commits fetched, its settings read and its earlier reviews recalled.
pub struct LoadedPullRequest<'a> {
    pub context: PullRequestContext<'a>,
    pub input: ReviewInput,
    /// Holds the commits for as long as the change is read.
    pub clone: LocalClone,
    /// The earlier reviews are those of another identity than the token's.
    is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Spending {
    /// Held to what is left of `max-pr-cost`.
    Automatic,
    /// A person asked for this review.
    Asked,
}

impl<'a> LoadedPullRequest<'a> {
    /// With a `bot` that has reviewed it, the earlier reviews are that bot's. Nothing may then be posted.
    pub async fn named(
        NamedPullRequest { forge, number, checkout }: &'a NamedPullRequest,
        invocation: &Invocation,
        paths: &[PathBuf],
        bot: Option<&str>,
    ) -> Result<Self> {
        let load = async {
            let (mut pull, checkout) = (forge.pull_request(*number).await?, checkout.as_deref());
            let Some((bot, job)) = bot.and_then(|bot| other_reviewer(&pull, bot)) else {
                return Self::fetch(&**forge, invocation, pull, checkout, paths).await;
            };
            pull.viewer = bot;
            let invocation = invocation.with_default("name", &job)?;
            let mut loaded = Self::read(&**forge, &invocation, pull, checkout, paths).await?;
            // Only those who can push may ask for a person's role. Others see the dismissals that
            // the bot has recorded.
            _ = apply_dismissals(&mut loaded.context).await;
            Ok(Self { is_borrowed: true, ..loaded })
        };
        load.await.with_context(|| format!("cannot load {}#{number}", forge.name()))
    }

    pub async fn fetch(
        forge: &'a dyn Forge,
        invocation: &Invocation,
        pull: PullRequest,
        checkout: Option<&Path>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let mut loaded = Self::read(forge, invocation, pull, checkout, paths).await?;
        apply_dismissals(&mut loaded.context).await?;
        Ok(loaded)
    }

    async fn read(
        forge: &'a dyn Forge,
        invocation: &Invocation,
        pull: PullRequest,
        checkout: Option<&Path>,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let clone = LocalClone::open(checkout, &pull.head).await?;
        let comparison = compare(forge, &pull.base, &pull.head).await?;
        let commits = [&comparison.merge_base, &pull.head, &pull.base];
        // Fetch the commits together, so that the files that they share are sent only once.
        clone.fetch(&forge.git_remote(), &commits).await?;
        let [merge_base, head, base_tip] = commits.map(|commit| commit.to_string());
        let mut input = ReviewInput::load(
            invocation,
            clone.dir(),
            &Selection::PullRequest { merge_base, head, base_tip },
            paths,
        )?;

        let said = [&pull.title, &pull.body]
            .into_iter()
            .chain(comparison.messages.iter().rev().take(MAX_MESSAGES));
        let description = said.filter(|text| !text.trim().is_empty()).cloned().collect();
        input.change.description = input.change.snapshot.secrets().mask_fields(description);
        input.change.subject.pull_request = Some(pull.number);
        let publisher = Publisher::new(forge, &input.settings, Some(&input.change))?;
        let history = PullRequestHistory::of(&pull, &publisher);
        let context =
            PullRequestContext { publisher, pull, comparison, history, has_closed: false };
        Ok(Self { context, input, clone, is_borrowed: false })
    }

    /// Whether a bot's review of this very change can be shown, in place of a new one.
    pub fn has_bots_review(&self) -> bool {
        let Settings { full, plan, .. } = self.input.settings;
        self.is_borrowed && self.context.last_status() == Some(Status::Complete) && !full && !plan
    }

    /// The last review as it stands. It costs nothing, whichever model the bot had.
    pub async fn show_bots_review(self) -> Result<Finished> {
        let Self { context, input, clone: _clone, .. } = self;
        let session = start_without_model(input).await?;
        let mut report = recap_of(&session, &context);
        let PullRequest { viewer, head, .. } = &context.pull;
        report.notes.push(format!(
            "This is the review of {} by {viewer}. --full makes a new one.",
            head.short()
        ));
        Ok(session.finish(report))
    }

    /// Sets the commit status to pending, unless the head has been reviewed.
    pub async fn await_review(&self) {
        if self.context.last_status().is_none() && self.context.overridden().is_none() {
            // The token may be read-only, and a required status that is missing blocks just as well.
            _ = status::set(&self.context.publisher, &self.context.pull.head, Gate::Waiting).await;
        }
    }

    /// Nothing is published without `post`, with `--plan`, or after a signal.
    pub async fn review(
        self,
        post: bool,
        spending: Spending,
        cancel: &CancellationToken,
    ) -> Result<Finished> {
        let Self { mut context, mut input, clone: _clone, .. } = self;
        let post = post && !input.settings.plan;
        let capped = match spending {
            Spending::Automatic => cap(&mut input.settings, &context.history),
            Spending::Asked => None,
        };
        let budget = input.settings.max_cost.0;
        let is_rerun = context.last_status() == Some(Status::Complete) && !input.settings.full;

        let mut session = Session::start(input).await?;
        let mut notes = Vec::new();
        let reads_background = session.reviewer.has_model() && !is_rerun;
        if reads_background {
            let briefed = cancel.run_until_cancelled(brief(&mut session.reviewer, &context)).await;
            notes.extend(briefed.flatten());
        }
        let reservation = match post && session.reviewer.has_model() && budget > 0.0 && !is_rerun {
            true => Some(ReservedCost::store(&mut context, budget).await),
            false => None,
        };
        // A failure here is ignored, because setting the final status will report the same one.
        let hold_gate = async {
            if post && context.overridden().is_none() {
                _ = status::set(&context.publisher, &context.pull.head, Gate::Reviewing).await;
            }
        };
        let review = session.reviewer.review(context.history.state.clone(), cancel, &drop);
        // Only verifiers need the precedents, so they are read while the finders work.
        let learn = async {
            let read = reads_background
                .then(|| cancel.run_until_cancelled(background::precedents(&context)));
            let (precedents, failure) =
                OptionFuture::from(read).await.flatten().unwrap_or_default();
            _ = session.reviewer.precedents.set(precedents);
            failure
        };
        let ((), failure, report) = tokio::join!(hold_gate, learn, review);
        notes.extend(failure);
        let mut report = match report {
            Ok(report) => report,
            Err(error) => {
                give_back(&mut context, reservation).await;
                return Err(error);
            }
        };
        report.notes.extend(notes);
        if let Some(notice) = capped {
            reword_budget_stop(&mut report, &context.publisher.words(&notice));
        }
        let payment = Payment::OwnRun(reservation);
        let published = match post {
            true => publish(&mut context, &session.reviewer.change, &mut report, payment).await,
            false => None,
        };
        Ok(Finished { published, ..session.finish(report) })
    }

    /// Shows new dismissals in the summary, their threads and the gate. Nothing is reviewed, so the
    /// gate of a head that has had no review stays as it is.
    pub async fn show_dismissals(self) -> Result<Finished> {
        let Self { mut context, input, clone: _clone, .. } = self;
        let session = start_without_model(input).await?;
        // A review of a later push has applied the dismissal too, and must not be overwritten.
        let post = !context.read_again().await && !session.reviewer.settings.plan;
        let refused = apply_dismissals(&mut context).await?;

        let mut report = recap_of(&session, &context);
        let mut published = None;
        if post {
            update_threads(&context, &session.reviewer.change, &Delta::default(), &mut report)
                .await;
            published = Some(conclude(&context, &mut report, &BTreeSet::new(), &refused).await);
        }
        Ok(Finished { published, ..session.finish(report) })
    }
}

/// Gives `reviewer` the linked issues and people's comments. Returns a note if that fails.
async fn brief(
    reviewer: &mut Reviewer,
    PullRequestContext { publisher, pull, .. }: &PullRequestContext<'_>,
) -> Option<String> {
    reviewer.precedents = Arc::default();
    let known = Arc::make_mut(&mut reviewer.background);
    known.comments = background::comments(pull);
    let failure =
        background::linked_issues(publisher.forge, pull).await.map(|it| known.issues = it).err();
    // Many tokens may not read issues, which is worth a word only if there seems to be one.
    let names_issue = background::closed_by(&pull.body).next().is_some();
    failure.filter(|_| names_issue).map(|error| format!("The linked issues were not read. {error}"))
}

async fn start_without_model(mut input: ReviewInput) -> Result<Session> {
    (input.settings.engine, input.settings.full) = (Some(EngineChoice::None), false);
    Session::start_unrecorded(input).await
}

fn recap_of(session: &Session, context: &PullRequestContext<'_>) -> Report {
    let unreviewed =
        Failure::new(FailureKind::Pending, context.publisher.words(&Notice::Unreviewed));
    recap(&session.reviewer, &context.history.state, context.last_status(), unreviewed)
}

/// Raising `max-cost`, as the pipeline advises, would not help when the pull request's cap was hit.
fn reword_budget_stop(report: &mut Report, advice: &str) {
    for stop in report.failures.iter_mut().filter(|failure| failure.kind == FailureKind::Budget) {
        let stopped =
            report.files.iter_mut().filter(|file| file.reason.as_ref() == Some(&stop.message));
        stopped.for_each(|file| file.reason = Some("max-pr-cost was reached".to_owned()));
        advice.clone_into(&mut stop.message);
    }
    report.failures.dedup();
}
