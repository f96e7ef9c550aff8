//! What the finders and verifiers of one review share.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::coverage::FileCoverage;
use super::finding_set::FindingSet;
use super::prompts::{self, Overview, parts};
use super::reviewer::Reviewer;
use super::verifier_prompt;
use crate::agent::{Agents, Assignment, DescribedFiles, Outcome};
use crate::findings::ReviewState;
use crate::model::Part;
use crate::plan::{FileDecision, Plan};
use crate::repo::Change;
use crate::report::{Failure, FailureKind, Finding, Fingerprint};

/// Receives the files and findings of each finished piece of work, so that a kill does not lose them.
pub type Checkpoint<'a> = &'a (dyn Fn(ReviewState) + Sync);

/// What the agents have produced so far.
pub struct ReviewProgress<'a> {
    pub findings: FindingSet,
    pub coverage: FileCoverage<'a>,
    /// Why some findings have no verdict.
    pub unverified: Vec<Failure>,
    /// The marks that count failed verifiers. `None` takes one back.
    pub verdict_marks: BTreeMap<String, Option<Fingerprint>>,
    pub summary: Option<String>,
    /// What each finder said of its files for the walkthrough, by rank.
    pub groups: BTreeMap<usize, Vec<DescribedFiles>>,
}

impl<'a> ReviewProgress<'a> {
    pub fn new(findings: FindingSet, change: &'a Change, plan: &'a Plan) -> Mutex<Self> {
        let coverage = FileCoverage::new(change, plan);
        Mutex::new(Self {
            findings,
            coverage,
            unverified: Vec::new(),
            verdict_marks: BTreeMap::new(),
            summary: None,
            groups: BTreeMap::new(),
        })
    }
}

pub struct ReviewRun<'a, 'plan> {
    pub reviewer: &'a Reviewer,
    pub agents: &'a Agents,
    pub plan: &'a Arc<Plan>,
    pub progress: &'a Mutex<ReviewProgress<'plan>>,
    pub cancel: &'a CancellationToken,
    pub overview: Arc<Overview>,
    /// For prompts that turn out too long.
    pub lean_overview: Overview,
    /// Some files are unchanged, so no finder sees the whole change.
    pub is_rerun: bool,
    checkpoint: Checkpoint<'a>,
    /// One for each model that several finders share.
    warmed: HashMap<&'a str, OnceCell<()>>,
}

impl<'a, 'plan> ReviewRun<'a, 'plan> {
    pub fn new(
        reviewer: &'a Reviewer,
        agents: &'a Agents,
        plan: &'a Arc<Plan>,
        overview: Overview,
        progress: &'a Mutex<ReviewProgress<'plan>>,
        cancel: &'a CancellationToken,
        checkpoint: Checkpoint<'a>,
    ) -> Result<Self> {
        let (overview, lean_overview) =
            (Arc::new(overview), prompts::overview(reviewer, plan, true)?);
        // A broken override must show now, not after a finder has been paid for.
        if let Some(task) = plan.tasks.first() {
            prompts::finder_role(reviewer, task, true, true, true)?;
            verifier_prompt::role(
                reviewer,
                &[Finding::default()],
                &(vec![Finding::default()], 1),
                &[],
            )?;
        }
        let shared_models = plan.tasks.iter().map(|task| task.model.as_str()).duplicates();
        let in_parallel = reviewer.settings.concurrency.get() > 1;
        let warmed =
            shared_models.filter(|_| in_parallel).map(|model| (model, OnceCell::new())).collect();
        let is_rerun = plan.decisions.iter().any(|it| matches!(it, FileDecision::Unchanged { .. }));
        Ok(Self {
            reviewer,
            agents,
            plan,
            progress,
            cancel,
            overview,
            lean_overview,
            is_rerun,
            checkpoint,
            warmed,
        })
    }

    pub fn concurrency(&self) -> usize {
        self.reviewer.settings.concurrency.get() as usize
    }

    /// Waits until the overview is in `model`'s prompt cache, if other finders share it.
    pub async fn warm(&self, model: &str, material: &str) {
        if let Some(warmed) = self.warmed.get(model).filter(|warmed| !warmed.initialized())
            && let Some(overview) = parts(&[&self.overview.text]).pop()
        {
            warmed.get_or_init(|| self.agents.warm(model, overview, material, self.cancel)).await;
        }
    }

    pub async fn ask(
        &self,
        assignment: Assignment,
        shared: &[Part],
        role: Result<String>,
    ) -> Outcome {
        match role {
            Ok(role) => {
                self.agents
                    .report(assignment, [shared, &[Part::own(role)]].concat(), self.cancel)
                    .await
            }
            Err(error) => Outcome::failed(assignment.submission, bad_prompt(error)),
        }
    }

    /// Hands on the `finished` files and new marks, with every finding that changed since the last checkpoint.
    pub fn save(&self, finished: Vec<(String, Fingerprint)>) {
        // The lock is held throughout, so that checkpoints arrive in the order in which things happened.
        let mut progress = self.progress.lock();
        let mut checkpoint = progress.findings.checkpoint(finished);
        checkpoint.summary.clone_from(&progress.summary);
        (self.checkpoint)(checkpoint);
    }
}

/// Runs heavy work where it holds up no request.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

pub fn bad_prompt(error: anyhow::Error) -> Failure {
    Failure::new(FailureKind::BadRequest, format!("{error:#}"))
}
