//! The agents at work: each task is found, anchored and verified without waiting for the others.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use futures::{StreamExt, stream};
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::coverage::Coverage;
use super::ledger::Ledger;
use super::prompts::{Overview, parts};
use super::{Checkpoint, Reviewer};
use crate::agent::{Agents, Assignment, FindingsReport, Sheet};
use crate::model::Part;
use crate::plan::{Fate, Plan, Task};
use crate::report::{Failure, FailureKind, Finding, Memory, Stage};
use crate::trace::EventKind;

const CANDIDATES_A_VERIFIER: usize = 12;
/// How often a prompt that is too long is halved before its files fail.
const MAX_HALVINGS: u32 = 8;

/// What the agents have produced so far.
pub struct Tally<'a> {
    pub ledger: Ledger,
    pub coverage: Coverage<'a>,
    /// Why some findings have no verdict.
    pub unverified: Vec<Failure>,
    pub summary: Option<String>,
}

pub struct Crew<'a, 'plan> {
    reviewer: &'a Reviewer,
    agents: &'a Agents,
    plan: &'a Arc<Plan>,
    tally: &'a Mutex<Tally<'plan>>,
    cancel: &'a CancellationToken,
    checkpoint: Checkpoint<'a>,
    overview: Arc<Overview>,
    /// For prompts that turn out too long.
    lean_overview: Overview,
    /// One for each model that several finders share.
    warmed: HashMap<&'a str, OnceCell<()>>,
    /// Some files are unchanged, so no finder sees the whole change.
    is_rerun: bool,
}

impl<'a, 'plan> Crew<'a, 'plan> {
    pub fn new(
        reviewer: &'a Reviewer,
        agents: &'a Agents,
        plan: &'a Arc<Plan>,
        tally: &'a Mutex<Tally<'plan>>,
        cancel: &'a CancellationToken,
        checkpoint: Checkpoint<'a>,
    ) -> Result<Self> {
        let (overview, lean_overview) =
            (Arc::new(reviewer.overview(plan, false)?), reviewer.overview(plan, true)?);
        let shared_models = plan.tasks.iter().map(|task| task.model.as_str()).duplicates();
        let in_parallel = reviewer.settings.concurrency.get() > 1;
        let warmed =
            shared_models.filter(|_| in_parallel).map(|model| (model, OnceCell::new())).collect();
        let is_rerun = plan.fates.contains(&Fate::Unchanged);
        Ok(Self {
            reviewer,
            agents,
            plan,
            tally,
            cancel,
            checkpoint,
            overview,
            lean_overview,
            warmed,
            is_rerun,
        })
    }

    fn concurrency(&self) -> usize {
        self.reviewer.settings.concurrency.get() as usize
    }

    pub async fn review_tasks(&self) {
        // Briefings are built on other threads but start in rank order, which the budget relies on.
        let briefed =
            stream::iter(0..self.plan.tasks.len()).map(|rank| self.brief(rank)).buffered(4);
        let work = |(rank, material)| self.review_task(rank, &self.plan.tasks[rank], material, 0);
        briefed.for_each_concurrent(self.concurrency(), work).await;
    }

    async fn brief(&self, rank: usize) -> (usize, Result<String, Failure>) {
        if let Some(failure) = self.agents.stop_reason(self.cancel) {
            return (rank, Err(failure));
        }
        let (reviewer, plan, overview) =
            (self.reviewer.clone(), self.plan.clone(), self.overview.clone());
        let material = super::blocking(move || {
            reviewer.material(&plan.tasks[rank], &overview, Some(&plan.survey))
        });
        (rank, material.await.map_err(bad_prompt))
    }

    async fn review_task(
        &self,
        rank: usize,
        task: &Task,
        material: Result<String, Failure>,
        halvings: u32,
    ) {
        let overview = if halvings == 0 { &self.overview } else { &self.lean_overview };
        let shared = material.map(|material| parts(&[&overview.text, &material]));
        let (report, failure) = match &shared {
            Ok(shared) => self.find(rank, task, shared).await,
            Err(failure) => (FindingsReport::default(), Some(failure.clone())),
        };

        let findings = report
            .findings
            .into_iter()
            .map(|candidate| self.reviewer.ground(candidate, task))
            .collect();
        let candidates = self.tally.lock().ledger.admit(findings);
        candidates.iter().for_each(|finding| self.announce(finding.clone()));
        let shared = shared.unwrap_or_default();
        for batch in candidates.chunks(CANDIDATES_A_VERIFIER) {
            self.verify(rank, &task.model, batch, &shared, false).await;
        }

        let too_long = failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::TooLong);
        let smaller = if too_long { self.smaller(task, halvings) } else { Vec::new() };
        let unfinished = Failure::new(
            FailureKind::NoAnswer,
            "the model did not get to it within its limits. Run it again",
        );
        let failure_of = |path: &str| match &failure {
            Some(_) if !smaller.is_empty() => None,
            Some(failure) => Some(failure.clone()),
            None => report.unfinished.iter().any(|other| other == path).then(|| unfinished.clone()),
        };
        let finished = {
            let mut tally = self.tally.lock();
            smaller.iter().for_each(|half| tally.coverage.expect(half));
            tally.summary = tally.summary.take().or(report.summary.filter(|_| rank == 0));
            tally.coverage.end(task, failure_of)
        };
        self.save(finished);

        for half in &smaller {
            let material =
                self.reviewer.material(half, &self.lean_overview, None).map_err(bad_prompt);
            Box::pin(self.review_task(rank, half, material, halvings + 1)).await;
        }
    }

    /// What to try after a prompt was too long: halves, or at least the same task without its extras.
    fn smaller(&self, task: &Task, halvings: u32) -> Vec<Task> {
        match task.halve(&self.reviewer.change) {
            Some(halves) if halvings < MAX_HALVINGS => halves,
            None if halvings == 0 => vec![task.clone()],
            _ => Vec::new(),
        }
    }

    async fn find(
        &self,
        rank: usize,
        task: &Task,
        shared: &[Part],
    ) -> (FindingsReport, Option<Failure>) {
        if let Some((warmed, overview)) =
            self.warmed.get(task.model.as_str()).zip(parts(&[&self.overview.text]).pop())
        {
            warmed.get_or_init(|| self.agents.warm(&task.model, overview, self.cancel)).await;
        }
        let change = &self.reviewer.change;

        let summarize = rank == 0 && !change.subject.audit && !self.is_rerun;
        let role =
            self.reviewer.finder_role(task, self.plan.tasks.len() > 1 || self.is_rerun, summarize);
        let files = task.paths(change).into_iter().map(str::to_owned).collect();
        let assignment = Assignment {
            stage: Stage::Find,
            model: task.model.clone(),
            rank,
            files,
            sheet: Sheet::for_findings(),
        };
        match self.ask(assignment, shared, role).await {
            (Sheet::Findings { report, .. }, failure) => (report, failure),
            (_, failure) => (FindingsReport::default(), failure),
        }
    }

    /// Has earlier findings judged again, because their code changed or they never had a verdict.
    pub async fn recheck(&self, findings: &[Finding]) {
        let shared = parts(&[&self.overview.text]);
        let work = async |batch: &[Finding]| {
            self.verify(0, &self.reviewer.settings.model, batch, &shared, true).await;
            self.save(Vec::new());
        };
        let batches = findings
            .chunk_by(|a, b| a.verified == b.verified)
            .flat_map(|alike| alike.chunks(CANDIDATES_A_VERIFIER));
        stream::iter(batches.map(work).collect_vec())
            .buffer_unordered(self.concurrency())
            .collect()
            .await
    }

    async fn verify(
        &self,
        rank: usize,
        finder_model: &str,
        candidates: &[Finding],
        shared: &[Part],
        earlier: bool,
    ) {
        let known = if earlier { Vec::new() } else { self.tally.lock().ledger.known(candidates) };
        let assignment = Assignment {
            stage: Stage::Verify,
            model: self
                .reviewer
                .settings
                .verify_model
                .as_deref()
                .unwrap_or(finder_model)
                .to_owned(),
            rank,
            files: candidates.iter().map(|finding| finding.place.path.clone()).unique().collect(),
            sheet: Sheet::for_verdicts(
                candidates.iter().map(|finding| finding.id.clone()).collect(),
            ),
        };
        let role =
            |shared: &[Part]| self.reviewer.verifier_role(candidates, &known, shared, earlier);
        let (mut sheet, mut failure) = self.ask(assignment.clone(), shared, role(shared)).await;
        if failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::TooLong) {
            (sheet, failure) = self.ask(assignment, &[], role(&[])).await;
        }

        let mut verdicts =
            if let Sheet::Verdicts { given, .. } = sheet { given } else { Default::default() };
        for candidate in candidates {
            let basis = self.reviewer.basis(candidate);
            let settled = self.tally.lock().ledger.settle(
                &candidate.id,
                verdicts.remove(&candidate.id),
                basis,
            );
            settled.into_iter().for_each(|finding| self.announce(finding));
        }
        let unverified = failure.map(|cause| {
            Failure::new(cause.kind, format!("some findings were not verified: {cause}"))
        });
        self.tally.lock().unverified.extend(unverified);
    }

    async fn ask(
        &self,
        assignment: Assignment,
        shared: &[Part],
        role: Result<String>,
    ) -> (Sheet, Option<Failure>) {
        match role {
            Ok(role) => {
                self.agents
                    .report(assignment, [shared, &[Part::own(role)]].concat(), self.cancel)
                    .await
            }
            Err(error) => (assignment.sheet, Some(bad_prompt(error))),
        }
    }

    fn announce(&self, finding: Finding) {
        self.reviewer.events.emit(None, EventKind::Finding { finding: Box::new(finding) });
    }

    fn save(&self, finished: Vec<(String, String)>) {
        let mut tally = self.tally.lock();
        let mut checkpoint = Memory::default();
        checkpoint.findings = tally.ledger.take_changed();
        checkpoint.files.extend(finished);
        checkpoint.summary.clone_from(&tally.summary);
        // Under the lock, so that checkpoints arrive in the order in which things happened.
        if !checkpoint.files.is_empty() || !checkpoint.findings.is_empty() {
            (self.checkpoint)(checkpoint);
        }
    }
}

fn bad_prompt(error: anyhow::Error) -> Failure {
    Failure::new(FailureKind::BadRequest, format!("{error:#}"))
}
