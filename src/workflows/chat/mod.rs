//! A conversation about a change and its last review, on the agents, gate and budget of a review.
//!
//! Its text and tool calls stream through the reviewer's event log.

mod handover;
mod opening;
mod withdraw;

use std::sync::Arc;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use handover::Handover;
pub use opening::{Remark, Topic};
use withdraw::Withdraw;

use crate::agent::{Agent, Assignment, Job, Run, Submission, missing_key};
use crate::findings::ReviewState;
use crate::model::Part;
use crate::repo::{Change, Side};
use crate::report::{Failure, FailureKind, Stage, Usage};
use crate::review::{Reviewer, escape_prompt_tags};

/// Above GitHub's limit for a comment.
const MAX_QUESTION_BYTES: usize = 300_000;

pub struct Chat {
    agent: Agent,
    run: Arc<Run>,
    /// Sent with the first question.
    opening: Vec<Part>,
    withdraw: Arc<Withdraw>,
    reviewer: Reviewer,
    /// All that was said, and what agents before this one spent.
    history: Handover,
    /// After some failures of the service, the agent sends no further request.
    may_be_halted: bool,
}

#[derive(Debug)]
pub struct Answer {
    /// Untrusted Markdown, masked.
    pub text: String,
    /// Why the agent dismissed the thread's finding, if it did.
    pub dismissal: Option<String>,
}

impl Chat {
    /// Nothing is sent until the first question. The whole conversation shares one `--max-cost`.
    pub fn start(reviewer: &Reviewer, state: &ReviewState, topic: Topic) -> Result<Self> {
        let withdraw = Arc::new(Withdraw::default());
        let mut reviewer = reviewer.clone();
        if topic.finding.is_some() {
            reviewer.extensions.tools.push(withdraw.clone());
        }
        let agents = reviewer.agents(Job::Chat)?.with_context(|| {
            let hint = missing_key(&reviewer.settings)
                .unwrap_or("leave out --engine none and --plan".to_owned());
            format!("a conversation needs a model: {hint}")
        })?;
        let model = reviewer.settings.model.to_string();
        let agent = agents.start(Assignment {
            stage: Stage::Chat,
            model,
            rank: 0,
            files: Vec::new(),
            submission: Submission::NotRequired,
        });
        reviewer.announce_start();
        let opening = opening::parts(&reviewer, state, &topic)?;
        let history = Handover { said: topic.earlier, spent: Usage::default() };
        let (run, may_be_halted) = (agents.run, false);
        Ok(Self { agent, run, opening, withdraw, reviewer, history, may_be_halted })
    }

    /// Goes on with the conversation of another agent, on what is left of its budget.
    pub fn resume(reviewer: &Reviewer, state: &ReviewState, earlier: Handover) -> Result<Self> {
        let mut reviewer = reviewer.clone();
        earlier.deduct_from(Arc::make_mut(&mut reviewer.settings));
        let topic = Topic { finding: None, earlier: earlier.said };
        let mut chat = Self::start(&reviewer, state, topic)?;
        chat.history.spent = earlier.spent;
        Ok(chat)
    }

    /// Whether this agent can take a question about `change`. If not, a new one should [`Self::resume`].
    pub fn fits(&self, change: &Change) -> bool {
        let known = &self.reviewer.change;
        let paths = change.snapshot.paths(Side::New);
        !self.may_be_halted
            && change.subject == known.subject
            && paths == known.snapshot.paths(Side::New)
            && paths.iter().all(|path| change.snapshot.blob(path) == known.snapshot.blob(path))
    }

    pub fn handover(&self) -> Handover {
        Handover { said: self.history.said.clone(), spent: self.usage() }
    }

    /// After a failure or a cancellation, the conversation can go on.
    pub async fn ask(
        &mut self,
        question: &str,
        cancel: &CancellationToken,
    ) -> Result<Answer, Failure> {
        check_question(question)?;
        if cancel.is_cancelled() {
            return Err(stopped());
        }
        let secrets = self.reviewer.change.snapshot.secrets();
        let mut parts = std::mem::take(&mut self.opening);
        parts.push(Part::own(escape_prompt_tags(&secrets.mask(question))));
        self.run.restart_clock();
        let said = self.agent.ask(parts, cancel).await;
        self.may_be_halted = said.as_ref().is_err_and(|failure| {
            matches!(
                failure.kind,
                FailureKind::Account | FailureKind::RateLimit | FailureKind::Outage
            )
        });
        let dismissal = self.withdraw.take_reason();
        let text = match said {
            Err(failure) if failure.kind == FailureKind::Cancelled => return Err(stopped()),
            Ok(text) if !text.trim().is_empty() => text,
            // If the agent dismissed the finding and then said nothing, its reason is the answer.
            _ if dismissal.is_some() => dismissal.clone().unwrap_or_default(),
            Ok(_) => {
                return Err(Failure::new(
                    FailureKind::NoAnswer,
                    "the model's answer was empty. Ask again",
                ));
            }
            Err(failure) => return Err(secrets.mask_fields(failure)),
        };
        let text = secrets.mask(&text).into_owned();
        self.history.add(question, &text);
        Ok(Answer { text, dismissal })
    }

    /// What the conversation has used so far.
    pub fn usage(&self) -> Usage {
        [self.run.usage(), self.history.spent].into_iter().sum()
    }
}

pub fn check_question(question: &str) -> Result<(), Failure> {
    if question.trim().is_empty() || question.len() > MAX_QUESTION_BYTES {
        let message = format!("a question needs some text, and at most {MAX_QUESTION_BYTES} bytes");
        return Err(Failure::new(FailureKind::BadRequest, message));
    }
    Ok(())
}

fn stopped() -> Failure {
    Failure::new(FailureKind::Cancelled, "the answer was stopped")
}
