//! Sends requests to one model, with retries. Each attempt is budgeted, throttled and billed.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::patience::Patience;
use super::throttle::Throttle;
use crate::agent::budget::{Claim, Refused, ReplyRoom, Reservation};
use crate::agent::clock;
use crate::agent::limits::Limit;
use crate::agent::run::Run;
use crate::agent::state::AgentState;
use crate::model::{
    AttemptError, AttemptObserver, Provider, RateLimits, Reply, Request, Tokens, ToolSpec, Turn,
};
use crate::report::{Failure, FailureKind, Stage, Usage};
use crate::trace::EventKind;

/// A wait of this long is announced, and then again after each minute.
const NOTABLE_WAIT: Duration = Duration::from_secs(3);
const MINUTE: Duration = Duration::from_secs(60);

pub struct Route {
    provider: Arc<dyn Provider>,
    health: Arc<Health>,
}

/// The state of the service, which all conversations with it share.
#[derive(Default)]
struct Health {
    throttle: Throttle,
    replies: AtomicU32,
    /// When the user was last told that we wait.
    announced: Mutex<Option<Instant>>,
    /// Requests in a row that failed through all their retries.
    failures_in_a_row: AtomicU32,
    /// Set when so many requests have failed that further ones should fail without being sent.
    down: Mutex<Option<Failure>>,
    /// As the latest response stated them.
    limits: Mutex<Option<RateLimits>>,
}

pub struct Prompt<'a> {
    pub tools: &'a [ToolSpec],
    pub history: &'a [Turn],
    pub token_ceiling: u64,
    pub room: ReplyRoom,
}

pub struct BilledReply {
    pub reply: Reply,
    pub usage: Usage,
    /// What the budget let the reply have.
    pub max_tokens: u32,
}

impl Route {
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, health: Arc::default() }
    }

    pub fn for_conversation(&self) -> Self {
        let provider = self.provider.for_conversation().unwrap_or_else(|| self.provider.clone());
        Self { provider, health: self.health.clone() }
    }

    pub fn rate_limits(&self) -> Option<RateLimits> {
        *self.health.limits.lock()
    }

    /// Warming only pays if the budget lets two agents with a prompt like `first` start together.
    pub fn is_worth_warming(&self, run: &Run, agent: &AgentState, first: &Prompt<'_>) -> bool {
        self.provider.can_warm() && run.budget.has_room_for_two(&self.claim(run, agent, first))
    }

    fn claim<'a>(&self, run: &Run, agent: &'a AgentState, prompt: &Prompt<'_>) -> Claim<'a> {
        let counts = agent.counts();
        Claim {
            agent: agent.id,
            model: &agent.model,
            priority: agent.priority(),
            prompt_tokens: prompt.token_ceiling,
            room: prompt.room,
            sharers: run.schedule.tasks_at_work(),
            requests: self.provider.most_requests(),
            can_wrap_up: counts.turns > 0 && counts.wrapping_up.is_none(),
        }
    }

    /// Gets one reply, with as many attempts as it takes and the limits allow.
    pub async fn request(
        &self,
        run: &Run,
        agent: &AgentState,
        prompt: &Prompt<'_>,
    ) -> Result<BilledReply, Refused> {
        let fallback = run.settings.fallback_model.as_deref();
        let has_fallback = fallback.is_some_and(|name| name != agent.model.name);
        let new_patience = || Patience::new(has_fallback, run.settings.is_impatient);
        let (mut patience, mut waited) = (new_patience(), Duration::ZERO);
        let mut replies = self.health.replies.load(Ordering::Relaxed);
        loop {
            if let Some(failure) = self.health.down.lock().clone() {
                return Err(Refused::Failed(failure));
            }
            let error = match self.attempt(run, agent, prompt).await? {
                Ok(answer) => {
                    self.health.failures_in_a_row.store(0, Ordering::Relaxed);
                    self.health.replies.fetch_add(1, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(error) => error,
            };
            let kind = error.failure.kind;
            if agent.stage == Stage::Warm
                || !matches!(kind, FailureKind::RateLimit | FailureKind::Outage)
            {
                return Err(Refused::Failed(error.failure));
            }
            let replies_before =
                std::mem::replace(&mut replies, self.health.replies.load(Ordering::Relaxed));
            // While others get through, this request's turn will come.
            if kind == FailureKind::RateLimit && replies > replies_before {
                patience = new_patience();
            }
            let Some(delay) = patience.delay_after(&error).filter(|it| *it < run.time_left())
            else {
                return Err(Refused::Failed(self.count_failure(run, error.failure, waited)));
            };
            waited += delay;
            agent.emit(EventKind::Retry {
                delay_ms: delay.as_millis() as u64,
                reason: error.failure.message,
                notable: self.is_notable(waited),
            });
            run.until_halted(clock::sleep(delay)).await?;
            if kind == FailureKind::RateLimit {
                run.schedule.waited_for_rate_limit(agent.rank, waited);
            }
        }
    }

    /// Of the long waits of all agents, one in a minute is worth telling the user about.
    fn is_notable(&self, waited: Duration) -> bool {
        let mut announced = self.health.announced.lock();
        let is_due =
            waited >= NOTABLE_WAIT && announced.is_none_or(|then| clock::since(then) >= MINUTE);
        if is_due {
            *announced = Some(Instant::now());
        }
        is_due
    }

    async fn attempt(
        &self,
        run: &Run,
        agent: &AgentState,
        prompt: &Prompt<'_>,
    ) -> Result<Result<BilledReply, AttemptError>, Refused> {
        let counts = agent.counts();
        if agent.stage == Stage::Find {
            run.next_turn(agent.rank, &agent.model, || self.rate_limits()).await?;
        }
        // A reply that the deadline cuts off is paid for, and gives nothing.
        // An agent that has begun has more to lose by not trying than one that can wait for the next run.
        let turns_needed = if counts.turns > 0 { 0.7 } else { 1.0 };
        if !run.has_no_answers() && !run.has_time_for(turns_needed, agent) {
            return Err(Refused::Failed(
                Limit::Time.failure("another turn would not have ended within"),
            ));
        }
        let claim = self.claim(run, agent, prompt);
        let reservation = run.until_halted(run.budget.reserve(claim)).await??;
        let permit = run.until_halted(self.health.throttle.admit()).await?;
        let request = Request {
            effort: agent.effort,
            system: &run.system,
            tools: prompt.tools,
            history: prompt.history,
            max_tokens: reservation.max_tokens,
            // A verifier nearly always answers after one look.
            is_likely_last: counts.wrapping_up.is_some()
                || (agent.stage == Stage::Verify && counts.turns == 1),
        };
        let max_tokens = reservation.max_tokens;
        let mut meter = Meter::start(run, agent, &self.health, reservation);
        let result = self.provider.attempt(&request, &mut meter).await;
        meter.finish(&result);

        match &result {
            Ok(_) => permit.succeeded(),
            Err(error) if error.failure.kind == FailureKind::RateLimit => {
                permit.rate_limited(
                    error.retry_after.filter(|wait| *wait < run.time_left()).unwrap_or_default(),
                );
            }
            Err(error) if error.failure.kind == FailureKind::Account => {
                match run.settings.named_models().any(|(_, name)| name == agent.model.name) {
                    true => run.halt(error.failure.clone()),
                    // The user never asked for this model, so the review goes on without it.
                    false => *self.health.down.lock() = Some(error.failure.clone()),
                }
            }
            Err(_) => {}
        }
        let (usage, tokens, took) = (meter.usage(), meter.tokens, clock::since(meter.began));
        // The budget is settled first, so that the schedule sees what is really left.
        drop(meter);
        if result.is_ok() && agent.stage != Stage::Warm {
            run.schedule.replied(agent.rank, &tokens, took);
        }
        Ok(result.map(|reply| BilledReply { reply, usage, max_tokens }))
    }

    fn count_failure(&self, run: &Run, failure: Failure, waited: Duration) -> Failure {
        // A short outage can fail every running agent once. Twice that many means it is down.
        let two_waves = run.settings.concurrency.get().max(4).saturating_mul(2);
        let failures = self.health.failures_in_a_row.fetch_add(1, Ordering::Relaxed) + 1;
        if failures >= two_waves || (failures > 1 && waited >= MINUTE) {
            *self.health.down.lock() = Some(failure.clone());
        }
        failure
    }
}

/// Bills one attempt when it is dropped, so that an abandoned attempt is billed too.
struct Meter<'a> {
    run: &'a Run,
    agent: &'a AgentState,
    health: &'a Health,
    reservation: Reservation<'a>,
    began: Instant,
    tokens: Tokens,
    /// The provider may have sent a further request, which `tokens` does not cover.
    has_uncounted_request: bool,
    outcome: String,
}

impl<'a> Meter<'a> {
    fn start(
        run: &'a Run,
        agent: &'a AgentState,
        health: &'a Health,
        mut reservation: Reservation<'a>,
    ) -> Self {
        reservation.charge_worst_case();
        agent.emit(EventKind::RequestStarted {
            model: agent.model.name.clone(),
            max_tokens: reservation.max_tokens,
        });
        Self {
            run,
            agent,
            health,
            reservation,
            began: Instant::now(),
            tokens: Tokens::default(),
            has_uncounted_request: false,
            outcome: "abandoned".to_owned(),
        }
    }

    fn finish(&mut self, result: &Result<Reply, AttemptError>) {
        let usage_is_whole = match result {
            Ok(_) => self.tokens != Tokens::default(),
            Err(error) => !error.maybe_billed,
        };
        if usage_is_whole && !self.has_uncounted_request {
            self.reservation.charge(&self.tokens);
        }
        self.outcome = match result {
            Ok(reply) => reply.stop.to_string(),
            Err(error) => error.failure.message.clone(),
        };
    }

    fn usage(&self) -> Usage {
        Usage {
            requests: 1,
            input_tokens: self.tokens.input,
            output_tokens: self.tokens.output,
            cache_read_tokens: self.tokens.cache_read,
            cache_write_tokens: self.tokens.cache_write_5m + self.tokens.cache_write_1h,
            cost_usd: self.agent.model.cost(&self.tokens),
        }
    }
}

impl AttemptObserver for Meter<'_> {
    fn tokens(&mut self, tokens: Tokens) {
        self.tokens = tokens;
    }

    fn text(&mut self, piece: &str) {
        self.agent.emit(EventKind::Text { text: piece.to_owned() });
    }

    fn headers(&mut self, headers: &http::HeaderMap) {
        if let Some(limits) = RateLimits::in_headers(headers) {
            *self.health.limits.lock() = Some(limits);
        }
    }

    fn uncounted_request(&mut self) {
        self.has_uncounted_request = true;
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let (stage, model, usage) = (self.agent.stage, self.agent.model.name.clone(), self.usage());
        self.run.bill(stage, &model, usage);
        let duration_ms = self.began.elapsed().as_millis() as u64;
        let outcome = std::mem::take(&mut self.outcome);
        self.agent.emit(EventKind::RequestEnded { stage, model, usage, duration_ms, outcome });
    }
}
