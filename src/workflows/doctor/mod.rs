//! Finds out whether a review would work here, without posting anything or sending the user's code.

mod check;
mod ci_checks;
mod ci_events;
mod ci_files;
mod ci_key;
mod ci_step;
mod diagnosis;
mod extensions;
mod host;
mod model;
mod project;
mod rate_limits;
mod redact;
mod sample;
mod trial;

use std::path::Path;

use anyhow::Result;
use futures::future::join_all;
use tokio_util::sync::CancellationToken;

pub use check::Breakage;
pub use diagnosis::Diagnosis;

use crate::report::Usage;
use crate::settings::{Invocation, RepositoryConfig, Settings};
use check::{Check, Section};
use project::Project;
use redact::Redactor;
use trial::TrialPlan;

pub struct Doctor<'a> {
    pub dir: &'a Path,
    /// Settings that cannot be read are one more thing to report.
    pub invocation: Result<Invocation>,
    /// The repository's config file as it is on disk.
    pub config: RepositoryConfig,
    pub base: Option<String>,
    /// Dollars for each model's trial, in place of the built-in cap.
    pub trial_cost: Option<f64>,
}

impl Doctor<'_> {
    /// Runs every check, and returns the settings too if they could be read. `say` gets lines of
    /// progress. They and the diagnosis are safe to paste.
    pub async fn examine(
        self,
        cancel: &CancellationToken,
        say: fn(&str),
    ) -> (Diagnosis, Option<Settings>) {
        let Project { mut sections, settings, folder_files, snapshot, templates, planned_agents } =
            Project::examine(self.dir, self.invocation, &self.config, self.base).await;
        let redactor = Redactor::new(settings.as_ref());
        let progress = redactor.clone();
        let say = move |line: &str| say(&progress.clean(line));

        let plans = settings.iter().flat_map(|settings| TrialPlan::all(settings, self.trial_cost));
        let trials = plans.map(async |plan| {
            let trial = plan.run(templates.clone(), cancel, say.clone()).await;
            (model::section(&plan, &trial, planned_agents), trial.usage())
        });
        let (trials, extensions, host) = tokio::join!(
            join_all(trials),
            cancel.run_until_cancelled(extensions::section(settings.as_ref())),
            cancel.run_until_cancelled(host::section(self.dir, settings.as_ref())),
        );
        let (models, usages): (Vec<Section>, Vec<Usage>) = trials.into_iter().unzip();

        sections.extend(extensions.flatten());
        sections.extend(models);
        if settings.is_none() {
            let why = "Which models to try is not known until the settings can be read";
            sections.push(Section::new("Models", vec![Check::skipped("trial", why)]));
        }
        sections.extend(ci_files::sections(snapshot.as_deref(), &self.config, &folder_files));
        sections.extend(host);
        if cancel.is_cancelled() {
            let stopped = "A signal stopped the checks before they were done. Run doctor again";
            sections.push(Section::new("Doctor", vec![Check::incomplete("run", stopped)]));
        }
        let usage = usages.into_iter().sum();
        (Diagnosis::new(settings.as_ref(), sections, usage, &redactor), settings)
    }
}
