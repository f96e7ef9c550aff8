//! Learns a model's habits from the turns of a run, starting from those of earlier runs.

use std::time::Duration;

use crate::model::{Tokens, assumed_habits};
use crate::report::Habits;
use crate::settings::Effort;

/// Earlier runs count as at most this many tasks, so that a change of habits soon shows.
const MAX_EARLIER_TASKS: u32 = 3;
/// Until a task has ended, each is given this many turns. Guessing too few would start more tasks
/// than can end, and lose them all.
const CAUTIOUS_TURNS: u32 = 8;
/// A service that has held us up for this long limits our rate, whether or not it says so.
const TELLING_WAIT: Duration = Duration::from_secs(60);

pub struct Learning {
    earlier: Option<Habits>,
    assumed: Habits,
    output: Mean,
    added: Mean,
    seconds: Mean,
    /// Of the tasks that have ended well.
    turns: Mean,
    longest_output: u32,
    most_turns: u32,
    /// The longest time that one request has waited for a rate limit.
    held_up: Duration,
    pub used: Tokens,
    pub requests: u32,
}

#[derive(Default, Clone, Copy)]
struct Mean {
    sum: f64,
    count: f64,
}

impl Mean {
    fn with(self, value: f64, count: f64) -> Self {
        Self { sum: self.sum + value * count, count: self.count + count }
    }

    fn get(self) -> Option<f64> {
        (self.count > 0.0).then(|| self.sum / self.count)
    }
}

impl Learning {
    pub fn new(earlier: Option<Habits>, effort: Effort) -> Self {
        Self {
            earlier,
            assumed: assumed_habits(effort),
            output: Mean::default(),
            added: Mean::default(),
            seconds: Mean::default(),
            turns: Mean::default(),
            longest_output: 0,
            most_turns: 0,
            held_up: Duration::ZERO,
            used: Tokens::default(),
            requests: 0,
        }
    }

    /// Notes the reply that was a task's `turn`, counted from 1.
    pub fn replied(&mut self, turn: u32, tokens: &Tokens, took: Duration) {
        let added = tokens.prompt() - tokens.cache_read;
        self.output = self.output.with(tokens.output as f64, 1.0);
        self.seconds = self.seconds.with(took.as_secs_f64(), 1.0);
        self.added = self.added.with(added as f64, f64::from(turn > 1));
        self.longest_output = self.longest_output.max(tokens.output.try_into().unwrap_or(u32::MAX));
        self.most_turns = self.most_turns.max(turn);
        self.requests += 1;
        self.used.input += added;
        self.used.cache_read += tokens.cache_read;
        self.used.output += tokens.output;
    }

    pub fn ended(&mut self, turns: u32) {
        self.turns = self.turns.with(turns.into(), 1.0);
    }

    pub fn waited_for_rate_limit(&mut self, time: Duration) {
        self.held_up = self.held_up.max(time);
    }

    /// Whether this run or an earlier one has seen a reply.
    pub fn has_seen_a_reply(&self) -> bool {
        self.earlier.is_some() || self.requests > 0
    }

    /// How many turns a task took, in this run or else in earlier ones.
    pub fn usual_turns(&self) -> Option<f64> {
        self.turns.get().or(self.earlier.map(|habits| habits.turns))
    }

    /// How many turns to allow for a task, while others have taken the turns `under_way`.
    pub fn turns_to_allow(&self, under_way: impl Iterator<Item = u32>) -> f64 {
        let furthest = f64::from(self.most_turns);
        match (self.turns.get(), self.earlier) {
            // The shortest tasks end first, so those that have passed them count too.
            (Some(mean), _) => {
                let longer = under_way.map(f64::from).filter(|done| *done > mean);
                longer.fold(self.turns, |all, done| all.with(done + 2.0, 1.0)).get().unwrap_or(mean)
            }
            (None, Some(earlier)) if furthest < earlier.turns + 1.0 => earlier.turns,
            (None, _) => f64::from(CAUTIOUS_TURNS).max(furthest + f64::from(CAUTIOUS_TURNS / 2)),
        }
    }

    /// All that is known, `elapsed` into the run.
    pub fn habits(&self, elapsed: Duration) -> Habits {
        let before = self.earlier.unwrap_or(self.assumed);
        let weight = f64::from(before.tasks.min(MAX_EARLIER_TASKS));
        let blend = |now: Mean, before: f64| now.with(before, weight).get().unwrap_or(before);
        // With no task at its end, all that is known is that they need more than they got.
        let at_least = if self.turns.count > 0.0 { 0 } else { self.most_turns + 1 };
        let seen_limit = (self.held_up >= TELLING_WAIT && self.used.output > 0)
            .then(|| self.used.output as f64 / (elapsed.as_secs_f64() / 60.0 + 1.0));
        Habits {
            tasks: before.tasks.saturating_add(self.turns.count as u32),
            turns: blend(self.turns, before.turns).max(at_least.into()),
            output_tokens: blend(self.output, before.output_tokens),
            longest_output_tokens: self.longest_output.max(before.longest_output_tokens / 10 * 9),
            added_tokens: blend(self.added, before.added_tokens),
            // Speed depends on the day and the server, so earlier runs count only until a reply comes.
            seconds: self.seconds.get().unwrap_or(before.seconds),
            // A limit that we stay within is not met again, so each run tries a little more.
            unstated_limit: seen_limit.or(before.unstated_limit.map(|limit| limit * 1.25)),
        }
    }
}
