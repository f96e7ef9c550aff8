//! Agents: each is a conversation with a model, held to its limits and to the run's budget.

mod budget;
mod child;
mod claude_code;
mod clock;
mod conversation;
mod engine;
mod hooks;
mod learning;
mod limits;
pub mod listing;
pub mod mcp;
mod run;
mod schedule;
mod shown;
mod state;
mod submission;
mod toolbox;
pub mod tools;

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use budget::Refused;
pub use conversation::Agent;
pub use engine::{Engine, choose_engine, engine_of, missing_key};
pub use hooks::{CommandHooks, Hook};
pub use limits::Limit;
pub use run::Run;
pub use schedule::Ticket;
pub use shown::ShownLines;
use state::AgentState;
pub use submission::forms::{
    Candidate, Citation, DescribedFiles, FindingsReport, FixReport, ProposedEdit, Ruling, Verdict,
};
pub use submission::{Job, Submission};
pub use toolbox::Toolbox;
pub use tools::{Tool, ToolError};

use crate::model::{Model, Part};
use crate::report::{Failure, FailureKind, Stage};
use crate::settings::Effort;
use crate::template::Templates;

/// Starts the agents of one run.
#[derive(Clone)]
pub struct Agents {
    pub run: Arc<Run>,
    pub engine: Arc<Engine>,
    pub toolbox: Arc<Toolbox>,
    pub templates: Arc<Templates>,
}

/// The work that one agent is given.
#[derive(Clone)]
pub struct Assignment {
    pub stage: Stage,
    pub model: String,
    /// Lower ranks are served first by the budget.
    pub rank: usize,
    pub files: Vec<String>,
    pub submission: Submission,
}

/// The result of an agent that had to report.
pub struct Outcome {
    /// It holds the valid items even after a failure.
    pub submission: Submission,
    pub failure: Option<Failure>,
    /// Set if the agent reported only because it reached a limit.
    pub cut_short: Option<Limit>,
    /// Without one, a failure for want of money or time says nothing about the work itself.
    pub had_a_reply: bool,
}

impl Outcome {
    pub fn failed(submission: Submission, failure: Failure) -> Self {
        Self { submission, failure: Some(failure), cut_short: None, had_a_reply: false }
    }
}

impl Agents {
    /// Runs one agent until it reports.
    pub async fn report(
        &self,
        assignment: Assignment,
        opening: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Outcome {
        if let Some(failure) = self.stop_reason(cancel) {
            return Outcome::failed(assignment.submission, failure);
        }
        let mut agent = self.start(assignment.clone());
        let mut failure = agent.ask(opening.clone(), cancel).await.err();

        if let Some((fallback, why)) = failure.as_ref().and_then(|it| self.fallback(&agent, it)) {
            let note = format!(
                "{} {why}, so some agents ran on the fallback model {fallback}",
                assignment.model
            );
            // Start a new conversation, since one model cannot continue from another's turns.
            let submission = agent.state.submission.lock().clone();
            agent = self.start(Assignment { model: fallback, submission, ..assignment });
            match agent.ask(opening, cancel).await.err() {
                // The account may not use the fallback, which leaves the first failure as the cause.
                Some(second)
                    if second.kind == FailureKind::Account
                        && self.stop_reason(cancel).is_none() => {}
                second => {
                    self.run.note(note);
                    failure = second;
                }
            }
        }
        let (cut_short, had_a_reply) = (agent.state.counts().cut_short_by(), agent.had_a_reply());
        let submission = std::mem::take(agent.state.submission.get_mut());
        Outcome { submission, failure, cut_short, had_a_reply }
    }

    /// The model to try after `agent` ended in `failure`, and what went wrong.
    fn fallback(&self, agent: &Agent, failure: &Failure) -> Option<(String, &'static str)> {
        let model = &agent.state.model;
        let chosen = self.run.settings.fallback_model.as_deref().map(str::to_owned);
        let (fallback, why) = match failure.kind {
            FailureKind::Outage => (chosen?, "was unavailable"),
            FailureKind::Refusal => (chosen.or_else(|| model.refusal_fallback())?, "refused"),
            _ => return None,
        };
        (fallback != model.name).then_some((fallback, why))
    }

    /// Waits until the finder of this `rank` may begin.
    pub async fn admit(
        &self,
        rank: usize,
        model: &str,
        cancel: &CancellationToken,
    ) -> Result<(), Failure> {
        let (named, limits) =
            (Model::named(model, &self.run.settings), || self.engine.rate_limits(model));
        match self.run.until_stopped(cancel, self.run.next_turn(rank, &named, limits)).await? {
            Err(Refused::Failed(failure)) => Err(failure),
            _ => Ok(()),
        }
    }

    /// Opens a conversation. Nothing is sent until the agent is asked something.
    pub fn start(&self, assignment: Assignment) -> Agent {
        let settings = &self.run.settings;
        let effort = assignment.files.iter().map(|path| settings.effort_for(path)).max();
        self.start_at(effort.unwrap_or(settings.effort), assignment)
    }

    fn start_at(&self, effort: Effort, assignment: Assignment) -> Agent {
        let Assignment { stage, model, rank, files, submission } = assignment;
        let state = AgentState {
            id: self.run.next_agent(),
            stage,
            model: Model::named(&model, &self.run.settings),
            effort,
            rank,
            files,
            submission: submission.into(),
            counts: Default::default(),
            shown: Default::default(),
            events: self.run.events.clone(),
        };
        let route = self.engine.route_to(&model);
        Agent::new(state, self.run.clone(), route, self.toolbox.clone(), self.templates.clone())
    }

    /// Writes the prefix that agents share to the prompt cache. Requests that start together would
    /// otherwise each pay for writing it. `own` is what the first of them sends besides.
    /// <https://platform.claude.com/docs/en/build-with-claude/prompt-caching>
    pub async fn warm(&self, model: &str, shared: Part, own: &str, cancel: &CancellationToken) {
        let assignment = Assignment {
            stage: Stage::Warm,
            model: model.to_owned(),
            rank: 0,
            files: Vec::new(),
            submission: Submission::NotRequired,
        };
        let effort = self.run.schedule.first_effort(model).unwrap_or(self.run.settings.effort);
        self.start_at(effort, assignment).warm(shared, own, cancel).await;
    }

    /// Why no further agent may start, or `None` if one may.
    pub fn stop_reason(&self, cancel: &CancellationToken) -> Option<Failure> {
        self.run.stop_reason(cancel)
    }
}
