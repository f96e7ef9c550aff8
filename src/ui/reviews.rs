//! What the page's commands do: plan, review, stop and reopen.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::app::App;
use super::archive::Archive;
use super::decisions::show_dismissals;
use super::error::{ApiError, explain};
use super::state::PageState;
use crate::agent::missing_key;
use crate::render::html::{Phase, RunView};
use crate::repo::{Change, work_tree_of};
use crate::report::{Failure, FailureKind, Report};
use crate::review::Reviewer;
use crate::trace;
use crate::workflows::{ChangeSource, after_review, local, reviewer_of};

/// How many branches the base field suggests.
const SUGGESTED_BRANCHES: usize = 200;

pub struct Reviews {
    app: App,
    archive: Archive,
    /// Held by a command while it replaces the run that the page shows.
    replacing: tokio::sync::Mutex<()>,
}

impl Reviews {
    /// Gives the page its first state, which is the plan of a review.
    pub async fn start(app: App) -> Result<Self> {
        let root = work_tree_of(Path::new(".")).map_or_else(std::env::current_dir, Ok)?;
        let given_base = ChangeSource::clone(&app.source).base().and_then(|base| base.clone());
        let branches = branches(&root).unwrap_or_default();
        // If the default base is what cannot be found, the user can choose another on the page.
        let can_choose = given_base.is_none() && !branches.is_empty();
        let archive = Archive { repository: root.clone() };
        app.state.send_replace(PageState {
            repository: root.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            base: given_base.unwrap_or_default(),
            branches,
            runs: archive.list(),
            ..PageState::default()
        });
        let reviews = Self { app, archive, replacing: Default::default() };
        if let Err(error) = reviews.plan(None, false).await {
            ensure!(can_choose, error.message);
            reviews.app.state.send_modify(|state| state.error = Some(error.message));
        }
        Ok(reviews)
    }

    pub async fn plan(&self, base: Option<String>, full: bool) -> Result<(), ApiError> {
        let (_lock, base) = self.lock_for_replacing(base).await?;
        let mut input = self.app.load(&base).await?;
        input.settings.plan = true;
        input.settings.full |= full;
        let planner = reviewer_of(input).await?;
        let plan = self.plan_of(&planner).await?;
        let no_model = missing_key(&planner.settings)
            .map(|hint| format!("To have a model review this, {hint}."));
        let run = RunView::new(Phase::Planned, plan, Some(&planner.change), Vec::new());
        self.app.state.send_modify(|state| {
            (state.base, state.no_model) = (base, no_model);
            // The person may have undone them since.
            state.fixes.discard_applied();
            state.show_another(run, None);
        });
        Ok(())
    }

    /// Returns once the review has started.
    pub async fn review(
        self: &Arc<Self>,
        base: Option<String>,
        full: bool,
    ) -> Result<(), ApiError> {
        let (_lock, base) = self.lock_for_replacing(base).await?;
        let mut input = self.app.load(&base).await?;
        input.settings.full |= full;
        let recording = trace::record(&input.events, input.settings.trace.as_deref())?;
        // Starting the MCP servers may fail, and then the page keeps what it shows.
        let early_events = input.events.keep();
        let reviewer = reviewer_of(input).await?;
        let plan = self.plan_of(&reviewer.planner()).await?;

        let run =
            RunView::new(Phase::Running, plan.clone(), Some(&reviewer.change), early_events.take());
        let (reviews, cancel) = (self.clone(), self.app.shutdown.child_token());
        self.app.state.send_modify(|state| {
            (state.base, state.stop_review) = (base.clone(), cancel.clone());
            state.fixes.discard_all();
            state.show_another(run, None);
        });
        let page = self.app.state.clone();
        reviewer.events.subscribe(move |event| page.send_modify(|state| state.add_event(event)));
        let source = self.app.source.clone();
        self.app.tasks.spawn(async move {
            let started = jiff::Timestamp::now();
            let report = local::review(&reviewer, &source.selection, &cancel).await.unwrap_or_else(
                |error| {
                    let mut report = plan;
                    report.fail(Failure::new(FailureKind::BadRequest, explain(&error)));
                    report
                },
            );
            tokio::task::block_in_place(|| {
                after_review(&reviewer, &report);
                drop(recording);
                reviews.finish(report, &reviewer.change, &base, started)
            });
        });
        Ok(())
    }

    fn finish(&self, report: Report, change: &Change, base: &str, started: jiff::Timestamp) {
        let events =
            self.app.state.borrow().run.as_ref().map(|run| run.events.clone()).unwrap_or_default();
        let mut run = RunView::new(Phase::Finished, report, Some(change), events);
        let id = self.archive.save(&run, base, started);
        if let Err(error) = &id {
            run.report.notes.push(format!(
                "This run cannot be reopened later, since it could not be saved: {error}"
            ));
        }
        let runs = self.archive.list();
        self.app.state.send_modify(|state| {
            state.runs = runs;
            state.show(run, id.ok());
        });
    }

    pub async fn open(&self, id: String) -> Result<(), ApiError> {
        let _lock = self.lock_for_replacing(None).await?;
        let (listed, run) = tokio::task::block_in_place(|| self.archive.load(&id))?;
        self.app.state.send_modify(|state| {
            state.base = listed.base;
            state.show_another(run, Some(id));
            show_dismissals(state);
        });
        Ok(())
    }

    /// Refuses while a review runs. Returns the lock, and `base` or else the base in use.
    async fn lock_for_replacing(
        &self,
        base: Option<String>,
    ) -> Result<(tokio::sync::MutexGuard<'_, ()>, String), ApiError> {
        let lock = self.replacing.lock().await;
        let state = self.app.state.borrow();
        state.refuse_if_running()?;
        Ok((lock, base.unwrap_or_else(|| state.base.clone())))
    }

    async fn plan_of(&self, planner: &Reviewer) -> Result<Report> {
        local::review(planner, &self.app.source.selection, &self.app.shutdown).await
    }
}

fn branches(root: &Path) -> Result<Vec<String>, git2::Error> {
    let repository = crate::repo::open_repository(root)?;
    let branches = repository.branches(None)?.flatten();
    let names = branches.filter_map(|(branch, kind)| {
        Some((kind == git2::BranchType::Remote, branch.name().ok()?.to_owned()))
    });
    Ok(names.sorted().map(|(_, name)| name).take(SUGGESTED_BRANCHES).collect())
}
