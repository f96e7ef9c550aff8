//! What a plan should cost, going by each model's habits.

use itertools::Itertools;

use super::task::Task;
use crate::model::{Model, Opening, assumed_habits};
use crate::repo::Change;
use crate::report::{Estimate, Finding, Habits, HabitsByModel, PlanSummary, PlannedAgent};
use crate::settings::{Effort, Settings};

/// The code and the claim that a verifier is given for one earlier finding.
const TOKENS_A_VERDICT: u64 = 800;
const TURNS_OF_A_VERIFIER: f64 = 1.5;

pub struct Estimator<'a> {
    pub settings: &'a Settings,
    pub change: &'a Change,
    pub habits: &'a HabitsByModel,
    /// The tokens that all agents share.
    pub shared: u64,
}

impl Estimator<'_> {
    /// Each task comes with its own tokens. `verdicts` are the earlier findings that a verifier has to judge.
    pub fn summarize<'a>(
        &self,
        tasks: impl Iterator<Item = (&'a Task, u64)>,
        verdicts: Vec<&Finding>,
    ) -> PlanSummary {
        let settings = self.settings;
        let agents = tasks.enumerate().map(|(rank, (task, own))| PlannedAgent {
            model: task.model.clone(),
            reviewer: task.reviewer.map(|index| settings.reviewers[index].name.to_string()),
            files: task.paths(self.change).into_iter().map(str::to_owned).collect(),
            changed_lines: task.pieces.iter().map(|piece| piece.changed_lines).sum(),
            estimate: self
                .estimate(&task.model, task.effort, own, rank == 0, |habits| habits.turns),
        });
        let agents: Vec<PlannedAgent> = agents.collect();
        let batches = verdicts.iter().counts_by(|it| settings.model_and_effort(it.home()));
        let judging = batches.into_iter().sorted().map(|((model, effort), count)| {
            let model = settings.verifier_of(model);
            let own = count as u64 * TOKENS_A_VERDICT;
            self.estimate(model, effort, own, agents.is_empty(), |_| TURNS_OF_A_VERIFIER)
        });
        let estimate = agents.iter().map(|agent| agent.estimate).chain(judging).sum();
        let verdicts = verdicts.iter().map(|finding| finding.id.clone()).collect();
        let (max_cost_usd, requested) = (settings.max_cost.0, settings.plan);
        PlanSummary { agents, verdicts, estimate, max_cost_usd, requested }
    }

    /// The agent that `is_first` pays for writing the shared tokens to the cache.
    fn estimate(
        &self,
        model: &str,
        effort: Effort,
        own: u64,
        is_first: bool,
        turns: impl Fn(&Habits) -> f64,
    ) -> Estimate {
        let model = Model::named(model, self.settings);
        let learned = self.habits.get(&model.habits_key(effort, self.change.subject.mode));
        let habits = learned.copied().unwrap_or_else(|| assumed_habits(effort));
        let opening = match is_first {
            true => Opening { shared: 0, own: self.shared + own },
            false => Opening { shared: self.shared, own },
        };
        let needs = model.needs(&habits, opening, 0, turns(&habits));
        Estimate {
            tokens: needs.tokens() as u64,
            cost_usd: model.has_price().then_some(needs.amount),
        }
    }
}
