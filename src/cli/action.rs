//! `agent-review action`: how a CI step ends, with its log, summary, annotations, outputs and exit status.

use anyhow::Result;

use super::deliver::deliver;
use super::exit::Exit;
use super::signals::cancel_on_signal;
use crate::forge::runner::{self, AnnotationLevel};
use crate::forge::{self, CiEvent, ForgeError, ForgeErrorKind};
use crate::publish::reply::PostedAnswer;
use crate::render::markdown::sanitize_markdown_line;
use crate::render::render;
use crate::report::{Failure, FailureKind, Finding, Status};
use crate::secrets::mask_message;
use crate::settings::{Flags, Format};
use crate::workflows::Finished;
use crate::workflows::action::{Action, ActionOutcome};

pub async fn run(flags: Flags) -> Result<Exit> {
    let exit = async {
        let event = forge::ci_event()?;
        // Such a job may have no token to connect with.
        if let CiEvent::Ignored(why) = event {
            return conclude(ActionOutcome::Skipped(why));
        }
        let action = Action {
            invocation: flags.invocation()?,
            forge: forge::connect_in_ci()?,
            cancel: cancel_on_signal()?,
        };
        conclude(action.handle(event).await?)
    };
    exit.await.or_else(|error| give_up(&error))
}

fn conclude(outcome: ActionOutcome) -> Result<Exit> {
    match outcome {
        ActionOutcome::Skipped(why) => {
            runner::announce(AnnotationLevel::Notice, &why);
            runner::add_to_job_summary(&why)?;
            runner::set_outputs("skipped", &[], Some(0.0))?;
            Ok(Exit::Done)
        }
        ActionOutcome::Answered(PostedAnswer { text, failures, cost_usd, .. }) => {
            runner::add_to_job_summary(&text)?;
            let status = if failures.is_empty() { "skipped" } else { "incomplete" };
            runner::set_outputs(status, &[], cost_usd)?;
            Ok(if announce(&failures, &[], false) { Exit::Done } else { Exit::Incomplete })
        }
        ActionOutcome::Reviewed { finished, can_only_annotate } => {
            let exit = show_review(*finished)?;
            Ok(if can_only_annotate { Exit::Done } else { exit })
        }
    }
}

fn show_review(finished: Finished) -> Result<Exit> {
    let exit = deliver(&finished);
    let Finished { report, settings, published, .. } = finished;
    let is_unposted = published.as_ref().is_some_and(|published| published.shown_at.is_none());
    let is_overridden = published.as_ref().is_some_and(|published| published.is_overridden);
    let unposted = if is_unposted { &report.findings[..] } else { &[] };
    let is_excused = announce(&report.failures, unposted, settings.has_gate() && !is_overridden);
    let page = published
        .map_or_else(|| render(&report, Format::Markdown, false), |published| published.page);
    runner::add_to_job_summary(&page)?;
    runner::output_report(&report)?;
    let exit = match exit {
        Exit::Gated if is_overridden && report.status == Status::Incomplete => Exit::Incomplete,
        Exit::Gated if is_overridden => Exit::Done,
        exit => exit,
    };
    let passes = report.status == Status::Incomplete && is_excused && exit != Exit::Gated;
    Ok(if passes { Exit::Done } else { exit })
}

/// Shows both lists on the run's page, and returns whether the step passes in spite of `failures`.
fn announce(failures: &[Failure], findings: &[Finding], gating: bool) -> bool {
    let excuses = |failure: &Failure| {
        // A push that awaits its review is blocked by its pending status, so the step need not fail.
        failure.kind == FailureKind::Pending || (!gating && is_temporary(failure))
    };
    let is_excused = failures.iter().all(excuses);
    let level = if is_excused { AnnotationLevel::Warning } else { AnnotationLevel::Error };
    let messages: Vec<&str> = failures.iter().map(|failure| &*failure.message).collect();
    runner::annotate(level, &messages, findings);
    is_excused
}

/// An outage or a spent budget says nothing about the pull request, and needs nobody to act.
fn is_temporary(failure: &Failure) -> bool {
    use FailureKind::{Budget, Outage, RateLimit, Timeout};
    matches!(failure.kind, Budget | Timeout | RateLimit | Outage)
}

/// Ends a run that could not get to its work.
fn give_up(error: &anyhow::Error) -> Result<Exit> {
    let message = mask_message(&format!("{error:#}"));
    runner::announce(AnnotationLevel::Error, &message);
    runner::add_to_job_summary(&format!(
        "**agent-review did not finish.** {}",
        sanitize_markdown_line(&message)
    ))?;
    runner::set_outputs("incomplete", &[], Some(0.0))?;
    let is_unavailable = error.downcast_ref::<ForgeError>().is_some_and(|error| {
        matches!(error.kind, ForgeErrorKind::Unanswered | ForgeErrorKind::RateLimited(_))
    });
    Ok(if is_unavailable || error.is::<Failure>() { Exit::Incomplete } else { Exit::Usage })
}
