//! Dismissing and fixing a finding of the page, through the workflows of `dismiss` and `fix`.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use futures::StreamExt;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::error::{ApiError, explain};
use super::proposals::{FixProgress, UnwrittenFix};
use super::state::PageState;
use crate::render::html::{Card, edit_diffs};
use crate::repo::FileEdit;
use crate::report::{FindingId, Status};
use crate::review::Fix;
use crate::trace::EventKind;
use crate::workflows::dismissals;
use crate::workflows::fix::{FixRun, left_over};

pub fn dismiss(app: &App, id: &FindingId, reason: &str) -> Result<(), ApiError> {
    check_is_open(&app.state.borrow(), id)?;
    block_in_place(|| {
        dismissals::dismiss(Path::new("."), id, reason)?;
        app.state.send_modify(|state| {
            state.fixes.discard(id);
            show_dismissals(state);
        });
        Ok(())
    })
}

/// Closes each finding on show that has been dismissed since its run.
pub fn show_dismissals(state: &mut PageState) {
    let shown = state.run.iter().flat_map(|run| &run.findings).map(|Card(finding)| finding);
    let dismissed = dismissals::dismissed_among(Path::new("."), shown);
    state.revise(dismissed);
}

/// Returns once the work on a fix has begun. Nothing is written until it is applied.
pub fn propose_fix(app: &App, id: FindingId) -> Result<(), ApiError> {
    let cancel = app.shutdown.child_token();
    let number = app.edit(|state| {
        check_is_open(state, &id)?;
        match state.fixes.is_working_on(&id) {
            true => Err(ApiError::conflict("a fix for that finding is being prepared")),
            false => Ok(state.fixes.begin(id.clone(), cancel.clone().drop_guard())),
        }
    })?;
    let (tasks, app) = (&app.tasks, app.clone());
    tasks.spawn(async move {
        let progress = prepare(&app, &id, number, &cancel).await;
        let progress =
            progress.unwrap_or_else(|error| FixProgress::Refused { error: explain(&error) });
        app.edit(|state| state.fixes.edit(&id, number).map(|it| it.progress = progress));
    });
    Ok(())
}

async fn prepare(
    app: &App,
    id: &FindingId,
    number: u64,
    cancel: &CancellationToken,
) -> Result<FixProgress> {
    let run = FixRun::start(&app.source.invocation, &[id.to_string()], false).await?;
    let (page, id) = (app.state.clone(), id.clone());
    run.session.reviewer.events.subscribe(move |event| {
        page.send_modify(|state| {
            let Some(proposal) = state.fixes.edit(&id, number) else { return };
            match (&event.kind, &mut proposal.progress) {
                (EventKind::RequestEnded { usage, .. }, _) => proposal.usage += *usage,
                (kind, FixProgress::Working { waiting }) => *waiting = kind.reason_to_wait(),
                _ => {}
            }
        })
    });
    let proposed = run.proposals(1, cancel).next().await.zip(run.findings.first().cloned());
    let (fix, finding) = proposed.context("the last review no longer has that finding")?;
    let writer = run.writer(false);
    run.finish(if fix.is_ok() { Status::Complete } else { Status::Incomplete });

    let Fix { edits, verdict } = fix?;
    let fix = Fix { edits: edits.into_iter().map(FileEdit::pinned).collect(), verdict };
    Ok(FixProgress::Ready {
        diffs: edit_diffs(&fix.edits),
        verdict: fix.verdict.clone(),
        note: left_over(&finding, &fix),
        unwritten: Box::new(UnwrittenFix { finding, fix, writer }),
    })
}

/// Writes the proposal with this `number`, unless one of its files has changed since it was made.
pub fn apply_fix(app: &App, id: &FindingId, number: u64) -> Result<(), ApiError> {
    let apply = |state: &mut PageState| {
        let outdated = || ApiError::conflict("that patch is no longer on offer. Ask for a new fix");
        let progress = &mut state.fixes.edit(id, number).ok_or_else(outdated)?.progress;
        let FixProgress::Ready { diffs, unwritten, .. } = progress else { return Err(outdated()) };
        let UnwrittenFix { finding, fix, writer } = &mut **unwritten;
        let written = writer.apply(finding, fix).map_err(|error| explain(&error));
        *progress = match &written {
            Ok(()) => FixProgress::Applied { diffs: std::mem::take(diffs) },
            Err(error) => FixProgress::Refused { error: error.clone() },
        };
        written.map_err(ApiError::conflict)
    };
    block_in_place(|| app.edit(apply))
}

fn check_is_open(state: &PageState, id: &FindingId) -> Result<(), ApiError> {
    state.refuse_if_running()?;
    let mut shown = state.run.iter().flat_map(|run| &run.findings);
    match shown.any(|Card(finding)| finding.id == *id && finding.is_open()) {
        true => Ok(()),
        false => Err(anyhow!("the run on show has no open finding with the id `{id}`").into()),
    }
}
