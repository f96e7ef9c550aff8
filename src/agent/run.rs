//! What all agents of a run share: the system text, the budget and the deadline.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::SetOnce;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::budget::{Budget, Refused};
use super::clock;
use super::schedule::{Means, Schedule};
use super::state::AgentState;
use crate::model::{Model, RateLimits};
use crate::report::{Failure, FailureKind, Stage, StageUsage, Usage};
use crate::settings::Settings;
use crate::trace::{AgentId, EventLog};

/// How long before the deadline agents are told to report, unless their turns take longer.
const WRAP_UP_TIME: Duration = Duration::from_secs(120);

pub struct Run {
    pub settings: Arc<Settings>,
    pub events: EventLog,
    /// The system text of every agent.
    pub system: String,
    pub budget: Budget,
    pub schedule: Schedule,
    deadline: Mutex<Instant>,
    halt: SetOnce<Failure>,
    last_agent: AtomicU32,
    bill: Mutex<BTreeMap<(Stage, String), Usage>>,
    notes: Mutex<Vec<String>>,
}

impl Run {
    pub fn new(settings: Arc<Settings>, events: EventLog, system: String) -> Arc<Self> {
        Arc::new(Self {
            budget: Budget::new(&settings),
            schedule: Schedule::default(),
            deadline: Mutex::new(clock::after(settings.timeout.0)),
            settings,
            events,
            system,
            halt: SetOnce::new(),
            last_agent: AtomicU32::new(0),
            bill: Mutex::default(),
            notes: Mutex::default(),
        })
    }

    /// Sends no further request, because none can succeed. Those under way are paid for, so they end.
    pub fn halt(&self, failure: Failure) {
        _ = self.halt.set(failure);
    }

    pub(super) fn stop_reason(&self, cancel: &CancellationToken) -> Option<Failure> {
        let stopped = cancel.is_cancelled().then(cancelled).or_else(|| self.halt.get().cloned());
        stopped.or_else(|| self.time_left().is_zero().then(|| self.timed_out()))
    }

    /// Runs `work`, but drops it if the run is cancelled or its time is up.
    pub(super) async fn until_stopped<T>(
        &self,
        cancel: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> Result<T, Failure> {
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(cancelled()),
            () = clock::sleep(self.time_left()) => Err(self.timed_out()),
            done = work => Ok(done),
        }
    }

    /// Runs `wait`, which must cost nothing, unless the run is halted first.
    pub(super) async fn until_halted<T>(
        &self,
        wait: impl Future<Output = T>,
    ) -> Result<T, Refused> {
        tokio::select! {
            biased;
            failure = self.halt.wait() => Err(Refused::Failed(failure.clone())),
            done = wait => Ok(done),
        }
    }

    fn timed_out(&self) -> Failure {
        let limit = String::from(self.settings.timeout);
        Failure::new(
            FailureKind::Timeout,
            format!("the time limit of {limit} passed. Raise --timeout"),
        )
    }

    /// Gives the agents the whole of `--timeout` from now.
    pub fn restart_clock(&self) {
        *self.deadline.lock() = clock::after(self.settings.timeout.0);
    }

    pub fn time_left(&self) -> Duration {
        clock::until(*self.deadline.lock())
    }

    pub fn elapsed(&self) -> Duration {
        self.settings.timeout.0.saturating_sub(self.time_left())
    }

    /// Whether `agent` has no time for another look and then a last turn.
    pub(super) fn deadline_is_near(&self, agent: &AgentState) -> bool {
        // Both may be long turns. An agent that misses the deadline loses all that it did, so one
        // that has done more allows for that.
        let habits = self.schedule.habits_of(&agent.model.name, agent.effort);
        let long_turn = habits
            .map_or(1.0, |it| f64::from(it.longest_output_tokens) / it.output_tokens.max(1.0));
        self.time_left() < WRAP_UP_TIME.min(self.settings.timeout.0 / 4)
            || !self.has_time_for(
                2.0 * long_turn.clamp(1.05, if agent.counts().turns > 1 { 1.5 } else { 1.05 }),
                agent,
            )
    }

    /// Whether this many of `agent`'s usual turns would end before the deadline.
    pub(super) fn has_time_for(&self, turns: f64, agent: &AgentState) -> bool {
        let seconds = self
            .schedule
            .habits_of(&agent.model.name, agent.effort)
            .map_or(0.0, |habits| habits.seconds);
        turns * seconds <= self.time_left().as_secs_f64()
    }

    /// Waits until the finder of this `rank` may take a turn.
    pub(super) async fn next_turn(
        &self,
        rank: usize,
        model: &Model,
        rate_limits: impl Fn() -> Option<RateLimits>,
    ) -> Result<(), Refused> {
        let means = || Means {
            settings: &self.settings,
            time_left: self.time_left(),
            amount: self.budget.left_for(model),
            rate_limits: rate_limits().unwrap_or_default(),
        };
        self.until_halted(self.schedule.next_turn(rank, means)).await?.map_err(Refused::Failed)
    }

    pub(super) fn next_agent(&self) -> AgentId {
        self.last_agent.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn bill(&self, stage: Stage, model: &str, usage: Usage) {
        *self.bill.lock().entry((stage, model.to_owned())).or_default() += usage;
    }

    /// True until a model has produced output in this run.
    pub fn has_no_answers(&self) -> bool {
        self.bill.lock().values().all(|usage| usage.output_tokens == 0)
    }

    /// What has been used so far.
    pub fn usage(&self) -> Usage {
        self.bill.lock().values().copied().sum()
    }

    /// What has been used so far, by stage and model.
    pub fn stages(&self) -> Vec<StageUsage> {
        let bill = self.bill.lock();
        let rows = bill.iter().map(|((stage, model), usage)| StageUsage {
            stage: *stage,
            model: model.clone(),
            usage: *usage,
        });
        rows.collect()
    }

    /// Puts `note` in the report, once.
    pub fn note(&self, note: String) {
        self.note_with(&note, "");
    }

    /// Puts `note` in the report, once, followed by the `details` of its first time.
    pub(super) fn note_with(&self, note: &str, details: &str) {
        let mut notes = self.notes.lock();
        if !notes.iter().any(|it| it.starts_with(note)) {
            notes.push(format!("{note}{details}"));
        }
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }
}

fn cancelled() -> Failure {
    Failure::new(FailureKind::Cancelled, "the run was interrupted. Run it again to go on")
}
