//! Puts together what a review needs, and refuses what is wrong before anything is spent.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;
use tokio::sync::SetOnce;

use super::background::Background;
use super::diagnostics;
use super::input::ReviewInput;
use super::precedent::Precedent;
use crate::agent::tools::{self, Sources};
use crate::agent::{
    Agents, CommandHooks, Engine, Hook, Job, Run, Tool, Toolbox, choose_engine, mcp,
};
use crate::code::CodeMap;
use crate::condense::Condensed;
use crate::findings::{Locator, ReviewState};
use crate::model::RateLimits;
use crate::plan::{Plan, Planner, is_reviewable};
use crate::repo::{Change, FileEdit};
use crate::report::{Finding, Fingerprint, HabitsByModel};
use crate::rules::Rules;
use crate::settings::Settings;
use crate::template::Templates;
use crate::trace::{EventKind, EventLog};

/// Reviews one change. Clones share everything.
#[derive(Clone)]
pub struct Reviewer {
    pub(crate) settings: Arc<Settings>,
    pub(crate) change: Arc<Change>,
    pub(crate) events: EventLog,
    pub(crate) templates: Arc<Templates>,
    /// Added to a file's risk, by path. A kind of file is worth 10, and its size and reach up to 10.
    pub(crate) boosts: Arc<HashMap<String, f64>>,
    /// How models worked in other reviews on this machine.
    pub(crate) habits: Arc<HabitsByModel>,
    /// The states of other branches and selections, whose reviews of the same code are reused.
    pub(super) other_views: Arc<Vec<ReviewState>>,
    pub(crate) background: Arc<Background>,
    /// They may still be on their way while the finders work.
    pub(crate) precedents: Arc<SetOnce<Vec<Precedent>>>,
    pub(super) code: Arc<CodeMap>,
    pub(super) condensed: Arc<Condensed>,
    pub(super) rules: Arc<Rules>,
    pub(super) locator: Arc<Locator>,
    engine: Option<Arc<Engine>>,
    pub(crate) extensions: Extensions,
    _base_copy: Arc<Option<tempfile::TempDir>>,
}

/// Tools and hooks beside the built-in ones.
#[derive(Clone, Default)]
pub struct Extensions {
    pub tools: Vec<Arc<dyn Tool>>,
    pub hooks: Vec<Arc<dyn Hook>>,
}

impl Reviewer {
    /// Chooses the engine, and starts the MCP servers that the settings name.
    pub async fn new(input: ReviewInput, mut extensions: Extensions) -> Result<Self> {
        let ReviewInput { settings, change, events, base_copy } = input;
        let (settings, change) = (Arc::new(settings), Arc::new(change));
        let templates = Arc::new(Templates::load(&change.snapshot)?);
        let paths: Vec<&str> = change.files.iter().map(|file| file.path.as_str()).collect();
        let rules = Arc::new(Rules::load(&change, &paths));

        let engine = if settings.plan { None } else { choose_engine(&settings, &events).await? };
        let mut background = Background::default();
        if engine.is_some() || settings.plan {
            background =
                Background::with_diagnostics(diagnostics::load(&settings.diagnostics, &change)?);
        }
        if engine.is_some() {
            extensions.tools.extend(mcp::connect(&settings, &events).await?);
            let root = change.root.clone().unwrap_or_default();
            extensions.hooks.push(Arc::new(CommandHooks::new(
                settings.hooks.clone(),
                root,
                events.clone(),
            )));
        }
        let code = Arc::new(CodeMap::new(change.clone()));
        let reviewable =
            change.files.iter().filter(|file| is_reviewable(file, &settings)).collect();
        Ok(Self {
            condensed: Arc::new(Condensed::new(change.clone(), &code, reviewable)),
            locator: Arc::new(Locator::new(change.clone(), CodeMap::clone(&code))),
            boosts: Arc::default(),
            habits: Arc::default(),
            other_views: Arc::default(),
            background: Arc::new(background),
            precedents: Arc::new(SetOnce::new_with(Some(Vec::new()))),
            _base_copy: Arc::new(base_copy),
            settings,
            change,
            events,
            templates,
            code,
            rules,
            engine,
            extensions,
        })
    }

    /// This reviewer, reusing the reviews in `other_views` wherever they saw the same code.
    pub(crate) fn reusing(&self, mut other_views: Vec<ReviewState>) -> Self {
        other_views.iter_mut().for_each(ReviewState::forget_reviews_fixed_from_afar);
        Self { other_views: Arc::new(other_views), ..self.clone() }
    }

    /// Plans the review of the files that neither `state` nor another view has seen as they are now.
    pub(super) fn plan(&self, state: &ReviewState) -> Plan {
        let Self { settings, change, code, condensed, rules, boosts, .. } = self;
        let is_reviewed = |path: &str, fingerprint: &Fingerprint| {
            [state]
                .into_iter()
                .chain(&*self.other_views)
                .any(|view| view.reviewed.get(path) == Some(fingerprint))
        };
        Planner {
            settings,
            change,
            code,
            condensed,
            rules,
            boosts,
            stored: &|key| state.reviewed.get(key).cloned(),
            prompts_digest: self.templates.prompts_digest(),
        }
        .plan(is_reviewed)
    }

    pub(crate) fn announce_start(&self) {
        let (subject, max_cost_usd) = (self.change.subject.clone(), self.settings.max_cost.0);
        self.events.emit(None, EventKind::RunStarted { subject, max_cost_usd });
    }

    pub(super) fn announce(&self, findings: Vec<Finding>) {
        for finding in findings {
            self.events.emit(None, EventKind::Finding { finding: Box::new(finding) });
        }
    }

    pub fn has_model(&self) -> bool {
        self.engine.is_some()
    }

    /// What the service last said of the limits on `model`, which the settings must name.
    pub(crate) fn rate_limits(&self, model: &str) -> Option<RateLimits> {
        self.engine.as_ref()?.rate_limits(model)
    }

    /// This reviewer with `--plan`: it asks no model, and nobody hears its events.
    pub(crate) fn planner(&self) -> Self {
        let mut settings = Settings::clone(&self.settings);
        settings.plan = true;
        Self { settings: Arc::new(settings), engine: None, ..self.with_own_log() }
    }

    /// This reviewer, with a log that has none of its subscribers.
    pub(crate) fn with_own_log(&self) -> Self {
        Self { events: EventLog::new(self.change.snapshot.secrets().clone()), ..self.clone() }
    }

    /// This reviewer on the change as it would be after `edits`.
    pub(super) fn patched(&self, edits: &[FileEdit]) -> Result<Self> {
        let change = Arc::new(self.change.patched(edits)?);
        let code = Arc::new(CodeMap::new(change.clone()));
        Ok(Self {
            condensed: Arc::new(Condensed::new(change.clone(), &code, Vec::new())),
            locator: Arc::new(Locator::new(change.clone(), CodeMap::clone(&code))),
            change,
            code,
            ..self.clone()
        })
    }

    /// The tools with which agents read this change.
    pub(super) fn toolbox(&self, job: Job) -> Result<Arc<Toolbox>> {
        let mut all_tools = tools::builtin(&Sources {
            change: self.change.clone(),
            code: self.code.clone(),
            rules: self.rules.clone(),
        });
        all_tools.extend(self.extensions.tools.iter().cloned());
        let secrets = self.change.snapshot.secrets().clone();
        let hooks = self.extensions.hooks.clone();
        Ok(Arc::new(Toolbox::new(all_tools, hooks, job, &self.settings, secrets)?))
    }

    /// Agents with a fresh budget and clock. `None` without a model.
    pub(crate) fn agents(&self, job: Job) -> Result<Option<Agents>> {
        let toolbox = self.toolbox(job)?;
        let language = Some(&*self.settings.language)
            .filter(|language| !language.eq_ignore_ascii_case("english"));
        let date = jiff::Timestamp::now().strftime("%Y-%m-%d").to_string();
        let system = self.templates.render(
            job.system_template(),
            &json!({ "date": date, "language": language, "audit": self.change.subject.mode }),
        )?;
        let run = Run::new(self.settings.clone(), self.events.clone(), system);
        Ok(self.engine.clone().map(|engine| Agents {
            run,
            engine,
            toolbox,
            templates: self.templates.clone(),
        }))
    }
}
