//! Has one model review the sample through the real pipeline, under a small cap.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::sample;
use crate::agent::{engine_of, missing_key};
use crate::findings::ReviewState;
use crate::model::{Model, RateLimits, Stop, Tokens};
use crate::render::{duration, tokens};
use crate::report::{Report, Usage, dollars};
use crate::review::{Extensions, Reviewer};
use crate::settings::{Dollars, EngineChoice, Settings};
use crate::template::Templates;
use crate::trace::{Decision, Event, EventKind};

/// The cap is the price of this many prompt tokens and as many output tokens. A trial mostly uses
/// a small part of it, but a request must reserve room for a long thought before it is sent.
const CAP_TOKENS: u64 = 16_000;
const UNPRICED_CAP_TOKENS: NonZeroU32 = NonZeroU32::new(100_000).expect("it is positive");
/// A review goes on retrying for much longer, but the user is waiting for this answer.
pub const MAX_FAILED_ATTEMPTS: usize = 3;

pub struct TrialPlan {
    pub model: Model,
    /// The settings that name the model.
    pub roles: Vec<String>,
    /// The user's settings, narrowed to this model and the sample.
    pub settings: Settings,
    /// The cap is below the user's own budget, so reaching it does not mean that a review would.
    pub has_own_cap: bool,
}

pub enum Trial {
    /// The settings ask for no model, by this flag.
    NotWanted(&'static str),
    /// With the remedy.
    NoKey(String),
    NotStarted(anyhow::Error),
    Ran(Box<TrialRun>),
}

pub struct TrialRun {
    pub report: Report,
    pub events: Vec<Event>,
    pub rate_limits: Option<RateLimits>,
    /// Why the repository's prompts could not be used, in which case the built-in ones were.
    pub template_error: Option<anyhow::Error>,
}

impl TrialRun {
    /// The usage of each request that the model answered, or began to.
    pub fn replies(&self) -> Vec<Usage> {
        let usages = self.events.iter().filter_map(|event| match event.kind {
            EventKind::RequestEnded { usage, .. } => Some((event, usage)),
            _ => None,
        });
        let replies = usages.filter(|(event, usage)| is_reply(event) || usage.prompt_tokens() > 0);
        replies.map(|(_, usage)| usage).collect()
    }

    pub fn whole_replies(&self) -> usize {
        self.events.iter().filter(|event| is_whole_reply(event)).count()
    }

    /// Each tool that was called, and whether the call worked.
    pub fn tool_calls(&self) -> impl Iterator<Item = (&str, bool)> {
        self.events.iter().filter_map(|event| match &event.kind {
            EventKind::ToolEnded { tool, decision, .. } => {
                Some((tool.as_str(), *decision == Decision::Allowed))
            }
            _ => None,
        })
    }

    /// Why the attempts after the last reply failed, the latest first.
    pub fn last_errors(&self) -> Vec<&str> {
        let since = self.events.iter().rev().take_while(|event| !is_reply(event));
        let reasons = since.filter_map(|event| match &event.kind {
            EventKind::Retry { reason, .. } => Some(reason.as_str()),
            _ => None,
        });
        reasons.collect()
    }
}

fn is_reply(event: &Event) -> bool {
    is_whole_reply(event) || ended_with(event, &Stop::MaxTokens)
}

fn is_whole_reply(event: &Event) -> bool {
    ended_with(event, &Stop::Finished)
}

fn ended_with(event: &Event, stop: &Stop) -> bool {
    matches!(&event.kind, EventKind::RequestEnded { outcome, .. } if *outcome == stop.to_string())
}

impl Trial {
    pub fn usage(&self) -> Usage {
        match self {
            Self::Ran(run) => run.report.usage,
            Self::NotWanted(_) | Self::NoKey(_) | Self::NotStarted(_) => Usage::default(),
        }
    }
}

impl TrialPlan {
    /// One for each model that `settings` name. Together they stay within the user's budget.
    pub fn all(settings: &Settings, trial_cost: Option<f64>) -> Vec<Self> {
        let named = settings.named_models().collect_vec();
        let models = named.iter().map(|(_, model)| *model).unique().collect_vec();
        let plan = |name: &&str| {
            let model = Model::named(name, settings);
            let mut narrowed = narrowed(settings, name);
            let has_own_cap = apply_cap(&mut narrowed, &model, trial_cost, models.len() as u32);
            let roles = named.iter().filter(|(_, model)| model == name);
            let roles = roles.map(|(role, _)| role.clone()).collect();
            Self { model, roles, settings: narrowed, has_own_cap }
        };
        models.iter().map(plan).collect()
    }

    /// The cap as people read it.
    pub fn cap(&self) -> String {
        match self.model.has_price() {
            true => dollars(Some(self.settings.max_cost.0)),
            false => format!("{} tokens", tokens(self.settings.max_unpriced_tokens.get().into())),
        }
    }

    /// `templates` are the repository's. Nothing is read from the review cache, or saved to it.
    pub async fn run(
        &self,
        templates: Option<Arc<Templates>>,
        cancel: &CancellationToken,
        say: impl Fn(&str) + Send + 'static,
    ) -> Trial {
        if self.settings.plan {
            Trial::NotWanted("--plan")
        } else if self.settings.engine == Some(EngineChoice::None) {
            Trial::NotWanted("--engine none")
        } else if let Some(remedy) = missing_key(&self.settings) {
            Trial::NoKey(remedy)
        } else {
            let run = self.review(templates, &cancel.child_token(), say).await;
            run.map_or_else(Trial::NotStarted, |run| Trial::Ran(Box::new(run)))
        }
    }

    async fn review(
        &self,
        templates: Option<Arc<Templates>>,
        cancel: &CancellationToken,
        say: impl Fn(&str) + Send + 'static,
    ) -> Result<TrialRun> {
        let (input, _folder) = sample::load(self.settings.clone())?;
        let (log, events) = (input.events.clone(), input.events.keep());
        let built_in = Reviewer::new(input, Extensions::default()).await?;
        say(&format!(
            "Trying {} on a built-in change, for at most {}",
            self.model.name,
            self.cap()
        ));
        log.subscribe(watch_retries(self.model.name.clone(), cancel.clone(), say));

        let review = async |reviewer: &Reviewer| {
            reviewer.review(ReviewState::default(), cancel, &|_| {}).await
        };
        let mut own = built_in.clone();
        own.templates = templates.unwrap_or(own.templates);
        // An error means that nothing was sent, so trying again costs nothing more.
        let (report, template_error) = match review(&own).await {
            Ok(report) => (report, None),
            Err(error) => (review(&built_in).await?, Some(error)),
        };
        let rate_limits = built_in.rate_limits(&self.model.name);
        Ok(TrialRun { report, events: events.take(), rate_limits, template_error })
    }
}

/// Tells of each wait, and stops the trial after [`MAX_FAILED_ATTEMPTS`] in a row.
fn watch_retries(
    model: String,
    cancel: CancellationToken,
    say: impl Fn(&str),
) -> impl FnMut(&Event) {
    let mut failed = 0;
    move |event| {
        if is_reply(event) {
            failed = 0;
        }
        let EventKind::Retry { delay_ms, .. } = event.kind else { return };
        failed += 1;
        if failed >= MAX_FAILED_ATTEMPTS {
            cancel.cancel();
        } else {
            say(&format!("A request to {model} failed. Trying again in {}", duration(delay_ms)));
        }
    }
}

/// `settings` with `model` as finder and verifier, and without what is checked elsewhere or could
/// keep the sample from being reviewed.
fn narrowed(settings: &Settings, model: &str) -> Settings {
    let (mut trial, default) = (settings.clone(), Settings::default());
    // A review chooses one engine for all models, by its main model. If that has no key, the
    // others may still have theirs.
    trial.engine = match engine_of(settings) {
        EngineChoice::None if settings.engine.is_none() => Some(EngineChoice::Api),
        engine => Some(engine),
    };
    (trial.model, trial.verify_model, trial.fallback_model) = (model.into(), None, None);
    (trial.include, trial.exclude) = (default.include, default.exclude);
    (trial.protected_paths, trial.task_tokens) = (default.protected_paths, default.task_tokens);
    (trial.hooks, trial.mcp_servers) = (default.hooks, default.mcp_servers);
    (trial.allowed_tools, trial.disallowed_tools) = (Vec::new(), Vec::new());
    (trial.reviewers, trial.folders, trial.notes) = Default::default();
    trial
}

/// Lowers the budget to the cap, or to an equal share for each of `models` if that is less.
/// Returns whether the budget is now lower than it was.
fn apply_cap(settings: &mut Settings, model: &Model, trial_cost: Option<f64>, models: u32) -> bool {
    // Claude Code may repeat a request by itself, so each attempt reserves twice as much.
    let count = CAP_TOKENS * if settings.engine == Some(EngineChoice::ClaudeCode) { 2 } else { 1 };
    match model.cost(&Tokens { cache_write_5m: count, output: count, ..Tokens::default() }) {
        Some(cap) => {
            let budget = settings.max_cost.0;
            settings.max_cost = Dollars(trial_cost.unwrap_or(cap).min(budget / f64::from(models)));
            settings.max_cost.0 < budget
        }
        None => {
            let budget = settings.max_unpriced_tokens;
            let share = NonZeroU32::new(budget.get() / models).unwrap_or(NonZeroU32::MIN);
            settings.max_unpriced_tokens = share.min(UNPRICED_CAP_TOKENS);
            settings.max_unpriced_tokens < budget
        }
    }
}
