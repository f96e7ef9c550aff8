//! Finders at work: each task is found, anchored and verified without waiting for the others.

use futures::{StreamExt, stream};
use itertools::Itertools;

use super::anchor::resolve_path;
use super::candidate::to_finding;
use super::coverage::{Shortfall, ShortfallKind};
use super::prompts::{self, parts};
use super::run::{ReviewRun, bad_prompt, blocking};
use super::verify::verify_candidates;
use super::walkthrough;
use crate::agent::{Assignment, Candidate, FindingsReport, Limit, Outcome, Submission, Ticket};
use crate::model::{Model, Opening, Part};
use crate::plan::{Piece, Task};
use crate::report::{Failure, FailureKind, Finding, Stage};

/// How often a prompt that is too long is halved before its files fail.
const MAX_HALVINGS: u32 = 8;
/// If a task this small is too long for the model, all tasks are.
const TINY_TASK_BYTES: usize = 500;

pub async fn review_tasks(run: &ReviewRun<'_, '_>) {
    // Briefings are built on other threads but start in rank order, which the budget relies on.
    let briefed = stream::iter(0..run.plan.tasks.len()).map(|rank| brief(run, rank)).buffered(4);
    let work = |(rank, material)| review_task(run, rank, material);
    briefed.for_each_concurrent(run.concurrency(), work).await;
}

async fn brief(run: &ReviewRun<'_, '_>, rank: usize) -> (usize, Result<String, Failure>) {
    let agents = run.agents;
    if let Some(failure) = agents.stop_reason(run.cancel).or_else(|| agents.run.schedule.closed()) {
        return (rank, Err(failure));
    }
    let (reviewer, plan, overview) = (run.reviewer.clone(), run.plan.clone(), run.overview.clone());
    let material = blocking(move || {
        prompts::material(&reviewer, &plan.tasks[rank], &overview, Some(&plan.survey))
    });
    (rank, material.await.map_err(bad_prompt))
}

async fn review_task(run: &ReviewRun<'_, '_>, rank: usize, material: Result<String, Failure>) {
    let (task, settings) = (&run.plan.tasks[rank], &run.reviewer.settings);
    let opening = Opening {
        shared: run.overview.shared_tokens(),
        own: run.overview.own_tokens(run.reviewer, task),
    };
    let ticket =
        run.agents.run.schedule.enter(rank, Model::named(&task.model, settings), opening, settings);
    let admitted = async {
        let material = material?;
        run.warm(&task.model, &material).await;
        run.agents.admit(rank, &task.model, run.cancel).await?;
        Ok(material)
    };
    let shortfalls = attempt(run, &ticket, task, admitted.await, 0).await;
    let of_piece = |piece: &Piece| {
        let overlaps = |part: &Piece| {
            part.file == piece.file && piece.positions.contains(&part.positions.start)
        };
        let parts = shortfalls.iter().filter(|(part, _)| overlaps(part));
        Shortfall::worst(parts.map(|(_, shortfall)| Some(shortfall.clone())))
    };
    let shortfalls = task.pieces.iter().map(of_piece).collect_vec();
    if shortfalls.iter().any(|it| Shortfall::is_kept(it.as_ref())) {
        ticket.finish();
    }
    let finished = run.progress.lock().coverage.end(task, shortfalls);
    run.save(finished);
}

/// Has a finder and its verifiers work on `task`, or on its halves if it proves too much. Returns the
/// pieces that fell short.
async fn attempt(
    run: &ReviewRun<'_, '_>,
    ticket: &Ticket<'_>,
    task: &Task,
    material: Result<String, Failure>,
    halvings: u32,
) -> Vec<(Piece, Shortfall)> {
    let (rank, settings) = (ticket.rank(), &run.reviewer.settings);
    let overview = if halvings == 0 { &run.overview } else { &run.lean_overview };
    let Outcome { submission, failure, cut_short, .. } = match &material {
        Ok(material) => find(run, rank, task, &parts(&[&overview.text, material])).await,
        Err(failure) => Outcome::failed(Submission::NotRequired, failure.clone()),
    };
    let FindingsReport { findings, summary, groups, unfinished } = submission.into_findings();
    let had_its_share = |limit| ticket.had_its_share(limit, settings);
    let hurried = cut_short.map(|limit| hurried_by(limit, had_its_share(limit)));
    let failed = failure.as_ref().map(|failure| {
        let limit = if failure.kind == FailureKind::Budget { Limit::Budget } else { Limit::Time };
        // Only a task that had the run to itself shows that no run is enough.
        Shortfall::after(
            failure,
            rank == 0 && failure.kind != FailureKind::RateLimit && had_its_share(limit),
        )
    });

    ticket.begin_verifying();
    let findings = anchor_all(run, findings, task).await;
    let candidates = run.progress.lock().findings.admit(findings);
    run.reviewer.announce(candidates.clone());
    verify_candidates(run, rank, &task.model, &candidates, overview, &material.unwrap_or_default())
        .await;
    {
        let mut progress = run.progress.lock();
        progress.summary = progress.summary.take().or(summary.filter(|_| rank == 0));
        progress.groups.entry(rank).or_default().extend(groups);
    }

    let smaller =
        failure.as_ref().map(|failure| smaller(run, task, failure, halvings)).unwrap_or_default();
    let mut shortfalls = Vec::new();
    for half in &smaller {
        run.save(Vec::new());
        let material =
            prompts::material(run.reviewer, half, &run.lean_overview, None).map_err(bad_prompt);
        shortfalls.extend(Box::pin(attempt(run, ticket, half, material, halvings + 1)).await);
    }
    let unfinished = unfinished_paths(run, task, &unfinished);
    let shortfall = |piece: &Piece| match &failed {
        Some(failed) => Some(failed.clone()),
        None if unfinished.contains(&&*run.reviewer.change.files[piece.file].path) => {
            Some(left_out(cut_short, hurried.as_ref()))
        }
        None => hurried.clone(),
    };
    let own = task.pieces.iter().filter(|_| smaller.is_empty());
    shortfalls.extend(own.filter_map(|piece| Some((piece.clone(), shortfall(piece)?))));
    shortfalls
}

fn hurried_by(limit: Limit, had_its_share: bool) -> Shortfall {
    let mut failure = limit.failure("a finder had to report early, at");
    if had_its_share {
        failure.message += ", or run it again to accept that report as it is";
    }
    let kind = if had_its_share { ShortfallKind::AtItsLimit } else { ShortfallKind::Hurried };
    Shortfall { kind, failure }
}

async fn find(run: &ReviewRun<'_, '_>, rank: usize, task: &Task, shared: &[Part]) -> Outcome {
    let change = &run.reviewer.change;
    let summarize = rank == 0 && change.has_old_side() && !run.is_rerun;
    let role = prompts::finder_role(
        run.reviewer,
        task,
        run.plan.tasks.len() > 1 || run.is_rerun,
        summarize,
        task.reviewer.is_none() && walkthrough::is_wanted(change, run.plan),
    );
    let files = task.paths(change).into_iter().map(str::to_owned).collect();
    let assignment = Assignment {
        stage: Stage::Find,
        model: task.model.clone(),
        rank,
        files,
        submission: Submission::for_findings(),
    };
    run.ask(assignment, shared, role).await
}

async fn anchor_all(
    run: &ReviewRun<'_, '_>,
    candidates: Vec<Candidate>,
    task: &Task,
) -> Vec<Finding> {
    if candidates.is_empty() {
        return Vec::new();
    }
    let (reviewer, task) = (run.reviewer.clone(), task.clone());
    blocking(move || {
        candidates.into_iter().map(|candidate| to_finding(&reviewer, candidate, &task)).collect()
    })
    .await
}

/// The files that a finder says it left out. If we cannot tell which it means, that is all of them.
fn unfinished_paths<'a>(run: &ReviewRun<'a, '_>, task: &Task, named: &[String]) -> Vec<&'a str> {
    let assigned = task.paths(&run.reviewer.change);
    let meant = named.iter().map(|name| resolve_path(&run.reviewer.change, name)).collect_vec();
    let is_clear = meant.iter().all(|path| assigned.contains(&path.as_str()));
    assigned
        .into_iter()
        .filter(|path| !is_clear || meant.iter().any(|other| other == path))
        .collect()
}

/// What to try after a prompt was too long or was refused: halves, or at least the same task without
/// its extras.
fn smaller(run: &ReviewRun<'_, '_>, task: &Task, failure: &Failure, halvings: u32) -> Vec<Task> {
    match failure.kind {
        FailureKind::TooLong => {}
        // One hunk may be the cause, and it may be in another agent's file that the overview shares.
        FailureKind::Refusal if task.pieces.len() > 1 => {}
        FailureKind::Refusal if halvings == 0 && run.plan.tasks.len() > 1 => {
            return vec![task.clone()];
        }
        _ => return Vec::new(),
    }
    match task.halve(&run.reviewer.change, &run.reviewer.condensed) {
        Some(halves) if halvings < MAX_HALVINGS => halves,
        None if halvings == 0 => vec![task.clone()],
        _ => {
            if task.bytes() < TINY_TASK_BYTES
                && task.reviewer.is_none()
                && run.agents.run.has_no_answers()
            {
                run.agents.run.halt(failure.clone());
            }
            Vec::new()
        }
    }
}

/// The shortfall of a file that the finder says it did not get to.
fn left_out(cut_short: Option<Limit>, hurried: Option<&Shortfall>) -> Shortfall {
    let failure = match cut_short {
        Some(limit) => limit.failure("the finder did not get to this file before"),
        None => Failure::new(
            FailureKind::NoAnswer,
            "the model says that it did not get to this file. Run it again",
        ),
    };
    Shortfall::after(&failure, hurried.is_none_or(|it| it.kind == ShortfallKind::AtItsLimit))
}
