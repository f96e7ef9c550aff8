//! The hard cap on spending: every attempt reserves its worst case before it is sent.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::model::{Model, Tokens};
use crate::report::{Failure, FailureKind, Habits, dollars};
use crate::settings::Settings;
use crate::trace::AgentId;

/// A reply is never shortened below this, since thinking would leave no room for an answer.
const MIN_REPLY_TOKENS: u32 = 4_000;

/// Counts dollars for models with a price, and tokens for models without one.
pub struct Budget {
    dollars: Pool,
    tokens: Pool,
}

/// What an attempt asks of the budget.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub agent: AgentId,
    pub model: &'a Model,
    pub priority: Priority,
    /// An upper bound, from [`token_ceiling`].
    pub prompt_tokens: u64,
    pub room: ReplyRoom,
    /// How many agents are at work, and will want a share of what is free.
    pub sharers: usize,
    /// How many such requests the attempt can turn into.
    pub requests: u32,
    /// Whether the agent can still be told to wrap up, instead of making this attempt.
    pub can_wrap_up: bool,
}

/// The `max_tokens` that an attempt can do with. A large reservation keeps other agents waiting,
/// and a small one risks paying for a thought that is cut off.
#[derive(Debug, Clone, Copy, Default)]
pub struct ReplyRoom {
    /// When there is plenty.
    pub wanted: u32,
    /// It waits for other agents rather than take less than this.
    pub enough: u32,
    /// With less, the attempt is not worth sending.
    pub least: u32,
}

impl ReplyRoom {
    /// Room of at most `wanted` for a model with these `habits`, if any are known.
    pub fn new(wanted: u32, habits: Option<Habits>) -> Self {
        let (usual, enough) = habits.map_or((0, wanted / 2), |habits| {
            // The shortest replies come in first, so early on the longest says too little.
            let long = f64::from(habits.longest_output_tokens).max(habits.output_tokens * 1.3);
            (habits.output_tokens as u32, (long * 4.0 / 3.0) as u32)
        });
        let least = usual.max(MIN_REPLY_TOKENS).min(wanted);
        Self { wanted, enough: enough.max(2 * MIN_REPLY_TOKENS).clamp(least, wanted), least }
    }
}

/// The order in which claims are served. The number is the task's rank by risk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Verifiers and chats. Only they may spend the share that is kept for verifying.
    Finishing(usize),
    Started(usize),
    New(usize),
}

#[derive(Debug)]
pub enum Refused {
    /// The budget has room only for the agent's last turn.
    WrapUp,
    Failed(Failure),
}

impl Budget {
    pub fn new(settings: &Settings) -> Self {
        let (usd, tokens) = (settings.max_cost.0, settings.max_unpriced_tokens.get());
        Self {
            dollars: Pool::new(usd, &dollars(Some(usd)), "--max-cost"),
            tokens: Pool::new(tokens.into(), &format!("{tokens} tokens"), "--max-unpriced-tokens"),
        }
    }

    /// Waits until the claim fits, or until it is clear that it never will.
    pub async fn reserve<'a>(&'a self, claim: Claim<'a>) -> Result<Reservation<'a>, Refused> {
        let pool = self.pool_of(claim.model);
        let _place = QueuePlace::join(pool, &claim);
        loop {
            let changed = pool.changed.notified();
            let admission = pool.balance.lock().admit(&claim);
            if let Some(admission) = admission {
                return admission.map(|max_tokens| Reservation {
                    pool,
                    claim,
                    max_tokens,
                    charge: 0.0,
                });
            }
            changed.await;
        }
    }

    /// What is not yet spent of the budget that `model` draws on.
    pub fn left_for(&self, model: &Model) -> f64 {
        let balance = self.pool_of(model).balance.lock();
        balance.limit - balance.spent
    }

    /// Whether two claims like this one could be granted together.
    pub fn has_room_for_two(&self, claim: &Claim<'_>) -> bool {
        2.0 * claim.worst_case(claim.room.least)
            <= self.pool_of(claim.model).balance.lock().free_for(claim)
    }

    fn pool_of(&self, model: &Model) -> &Pool {
        if model.has_price() { &self.dollars } else { &self.tokens }
    }
}

/// The right to send one attempt. Dropping it adds the latest charge to what was spent.
pub struct Reservation<'a> {
    pool: &'a Pool,
    claim: Claim<'a>,
    pub max_tokens: u32,
    charge: f64,
}

impl Reservation<'_> {
    /// Charges the whole reservation, for an attempt whose true usage may never be known.
    pub fn charge_worst_case(&mut self) {
        self.charge = self.claim.worst_case(self.max_tokens);
    }

    pub fn charge(&mut self, tokens: &Tokens) {
        self.charge = self.claim.model.amount(tokens);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.pool.update(|balance| {
            let reserved = balance.in_flight.remove(&self.claim.agent).unwrap_or_default();
            balance.spent += self.charge;
            balance.includes_worst_case |= self.charge == reserved;
        });
    }
}

impl Claim<'_> {
    fn worst_case(&self, max_tokens: u32) -> f64 {
        let reply = Tokens { output: max_tokens.into(), ..Tokens::default() };
        let plain = self.model.amount(&Tokens { input: self.prompt_tokens, ..reply });
        let written = self.model.amount(&Tokens { cache_write_5m: self.prompt_tokens, ..reply });
        plain.max(written) * f64::from(self.requests)
    }

    /// The largest `max_tokens` of at least `least` whose worst case is within `amount`.
    fn affordable_tokens(&self, amount: f64, least: u32) -> Option<u32> {
        let lowered = (least..self.room.wanted).step_by(250).rev();
        let mut sizes = [self.room.wanted].into_iter().chain(lowered);
        sizes.find(|tokens| self.worst_case(*tokens) <= amount)
    }
}

/// An upper bound on the tokens of `text` in any tokenizer, even for base64 or CJK. Each byte
/// counts as one, except lowercase letters and spaces, which tokenizers join and count as half.
pub fn token_ceiling(text: &str) -> u64 {
    let merging = text.bytes().filter(|byte| byte.is_ascii_lowercase() || *byte == b' ').count();
    (text.len() - merging / 2) as u64
}

struct Pool {
    balance: Mutex<Balance>,
    changed: Notify,
}

impl Pool {
    /// `amount` is `limit` as the user reads it, and `flag` is how they raise it.
    fn new(limit: f64, amount: &str, flag: &str) -> Self {
        let exhausted =
            format!("the budget of {amount} has no room for another request. Raise {flag}");
        let balance = Mutex::new(Balance { limit, exhausted, ..Balance::default() });
        Self { balance, changed: Notify::new() }
    }

    fn update(&self, change: impl FnOnce(&mut Balance)) {
        change(&mut self.balance.lock());
        self.changed.notify_waiters();
    }
}

#[derive(Default)]
struct Balance {
    limit: f64,
    /// The message for a claim that can never fit.
    exhausted: String,
    spent: f64,
    /// Part of `spent` is the worst case of an attempt whose usage is not known.
    includes_worst_case: bool,
    in_flight: HashMap<AgentId, f64>,
    queue: BTreeSet<(Priority, AgentId)>,
}

impl Balance {
    /// Reserves for `claim` and returns its `max_tokens`, or refuses it. `None` means wait.
    fn admit(&mut self, claim: &Claim<'_>) -> Option<Result<u32, Refused>> {
        if self.queue.first() != Some(&(claim.priority, claim.agent)) {
            return None;
        }
        let free = self.free_for(claim);
        let ReplyRoom { enough, least, .. } = claim.room;
        // A turn that is not the last must leave room for one that is.
        let last_turn = if claim.can_wrap_up { claim.worst_case(least) } else { 0.0 };
        let others = claim.sharers.saturating_sub(self.in_flight.len()).max(1);
        let share = ((free - last_turn) / others as f64).max(claim.worst_case(enough));

        let granted = match claim.affordable_tokens(share.min(free - last_turn), enough) {
            Some(max_tokens) => Ok(max_tokens),
            None if !self.in_flight.is_empty() => return None,
            None => claim.affordable_tokens(free - last_turn, least).ok_or_else(|| {
                if claim.can_wrap_up { Refused::WrapUp } else { Refused::Failed(self.exhausted()) }
            }),
        };
        if let Ok(max_tokens) = granted {
            self.in_flight.insert(claim.agent, claim.worst_case(max_tokens));
        }
        Some(granted)
    }

    fn free_for(&self, claim: &Claim<'_>) -> f64 {
        let room_to_verify = match claim.priority {
            Priority::Finishing(_) => 0.0,
            _ => claim.worst_case(MIN_REPLY_TOKENS).min(self.limit / 3.0),
        };
        self.limit - room_to_verify - self.spent - self.in_flight.values().sum::<f64>()
    }

    fn exhausted(&self) -> Failure {
        let caveat = ". Replies that broke off count at their worst case, since they may be billed";
        let caveat = if self.includes_worst_case { caveat } else { "" };
        Failure::new(FailureKind::Budget, format!("{}{caveat}", self.exhausted))
    }
}

/// A place in a pool's queue. Dropping it leaves the queue, so a cancelled agent blocks nobody.
struct QueuePlace<'a> {
    pool: &'a Pool,
    place: (Priority, AgentId),
}

impl<'a> QueuePlace<'a> {
    fn join(pool: &'a Pool, claim: &Claim<'_>) -> Self {
        let place = (claim.priority, claim.agent);
        pool.update(|balance| _ = balance.queue.insert(place));
        Self { pool, place }
    }
}

impl Drop for QueuePlace<'_> {
    fn drop(&mut self) {
        self.pool.update(|balance| _ = balance.queue.remove(&self.place));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Dollars;

    /// One agent that spends a random share of each reservation, until it is told to stop.
    async fn spend(budget: &Budget, model: &Model, agent: AgentId, seed: u64) -> f64 {
        let mut random = fastrand::Rng::with_seed(seed * 100 + u64::from(agent));
        let (mut spent, mut last, failures) = (0.0, false, random.i32(0..3));
        for turn in 0.. {
            // Its first attempts may fail, which leaves it new.
            let turn = (turn - failures).max(0);
            let priority =
                if turn == 0 { Priority::New } else { Priority::Started }(agent as usize);
            let (prompt_tokens, can_wrap_up) = (random.u64(500..40_000), turn > 0 && !last);
            let claim = Claim {
                agent,
                model,
                priority,
                prompt_tokens,
                room: ReplyRoom::new(32_000, None),
                sharers: random.usize(..16),
                requests: 1,
                can_wrap_up,
            };
            match budget.reserve(claim).await {
                Ok(mut reservation) => {
                    tokio::task::yield_now().await;
                    let output = [random.u32(..=reservation.max_tokens), reservation.max_tokens]
                        [random.usize(..2)]
                    .into();
                    let tokens =
                        Tokens { cache_write_5m: prompt_tokens, output, ..Tokens::default() };
                    reservation.charge(&tokens);
                    spent += model.amount(&tokens);
                }
                Err(Refused::WrapUp) => last = true,
                Err(Refused::Failed(_)) => break,
            }
            tokio::task::yield_now().await;
        }
        spent
    }

    #[tokio::test]
    async fn agents_that_never_stop_use_the_budget_and_never_pass_it() {
        for seed in 0..200 {
            let limit = 0.05 * seed as f64;
            let mut settings = Settings::default();
            settings.max_cost = Dollars(limit);
            let (budget, model) =
                (Budget::new(&settings), Model::named(&settings.model, &settings));
            let agents = (1..=16).map(|agent| spend(&budget, &model, agent, seed));
            let all_ended = tokio::time::timeout(
                std::time::Duration::from_secs(60),
                futures::future::join_all(agents),
            );
            let spent: f64 = all_ended.await.expect("no agent waits forever").into_iter().sum();
            assert!(spent <= limit, "seed {seed}: {spent} of {limit}");
            assert!(spent >= limit - 0.3, "seed {seed}: only {spent} of {limit}");
        }
    }
}
