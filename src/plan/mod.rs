//! Decides which files a model reviews, and how they are shared among agents. No model takes part.

mod estimate;
mod fingerprint;
mod marks;
mod pack;
mod rank;
mod renames;
mod select;
mod task;

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use rayon::prelude::*;

pub use estimate::Estimator;
pub use fingerprint::has_same_patch;
pub use marks::{LAST_TRY, Mark, Marks, PaidFailures};
pub use rank::risk;
pub use select::{FileDecision, in_scope, is_reviewable};
pub use task::{Piece, Task};

use crate::code::{CodeMap, Survey};
use crate::condense::Condensed;
use crate::model::Model;
use crate::repo::{Change, ChangedFile};
use crate::report::{Failure, Fingerprint};
use crate::rules::Rules;
use crate::settings::{Effort, Settings};

/// What a plan is made from.
pub struct Planner<'a> {
    pub settings: &'a Settings,
    pub change: &'a Change,
    pub code: &'a CodeMap,
    pub condensed: &'a Condensed,
    pub rules: &'a Rules,
    pub prompts_digest: String,
    /// Added to a file's risk, by path.
    pub boosts: &'a HashMap<String, f64>,
    /// The mark that earlier runs on this change left under a key.
    pub stored: &'a (dyn Fn(&str) -> Option<Fingerprint> + Sync),
}

pub struct Plan {
    /// One for each file of the change, in its order.
    pub decisions: Vec<FileDecision>,
    /// Riskiest first.
    pub tasks: Vec<Task>,
    pub survey: Survey,
    pub marks: Marks,
    /// One for each file of the change, in its order.
    pub histories: Vec<FileHistory>,
}

impl Plan {
    /// The effort of each task, in their order.
    pub fn efforts(&self) -> Vec<Effort> {
        self.tasks.iter().map(|task| task.effort).collect()
    }
}

/// What earlier runs did about a file as it is now.
#[derive(Clone, Default)]
pub struct FileHistory {
    /// Its review, or a finished part of it, was cut short by a limit.
    pub was_hurried: bool,
    pub paid_failures: u32,
    /// The keys of its marks.
    pub keys: Vec<String>,
}

impl Planner<'_> {
    pub fn plan(&self, is_reviewed: impl Fn(&str, &Fingerprint) -> bool + Sync) -> Plan {
        let files = &self.change.files;
        let missed = renames::still_mentioned(self.change);
        let ruled_out: Vec<Option<FileDecision>> = files
            .iter()
            .map(|file| select::rule_out(file, self.settings, missed.contains(&*file.path)))
            .collect();
        // An audit has no change to follow through the code, and far too many files to try.
        let surveyed = files
            .iter()
            .zip(&ruled_out)
            .filter(|(_, decision)| decision.is_none() && self.change.has_old_side());
        let survey = self.code.survey(&surveyed.map(|(file, _)| file).collect::<Vec<_>>());

        let marks = Marks::new(self.settings);
        let decide = |(file, out): (&ChangedFile, Option<FileDecision>)| match out {
            Some(decision) => (decision, FileHistory::default()),
            None => self.decide(file, &survey, &marks, &is_reviewed),
        };
        let (decisions, histories) = files.par_iter().zip(ruled_out).map(decide).unzip();
        let mut plan = Plan { decisions, tasks: Vec::new(), survey, marks, histories };

        let extra = (0..self.settings.reviewers.len()).map(Some);
        for reviewer in [None].into_iter().chain(extra) {
            for ((model, effort), files) in self.files_of(reviewer) {
                let tasks = self.tasks_for(reviewer, model, effort, files, &mut plan);
                plan.tasks.extend(tasks);
            }
        }
        plan.tasks.sort_by(|a, b| {
            b.risk.total_cmp(&a.risk).then(a.pieces[0].file.cmp(&b.pieces[0].file))
        });
        plan
    }

    /// What to do with a file that is meant for a model.
    fn decide(
        &self,
        file: &ChangedFile,
        survey: &Survey,
        marks: &Marks,
        is_reviewed: impl Fn(&str, &Fingerprint) -> bool,
    ) -> (FileDecision, FileHistory) {
        let Self { change, rules, settings, prompts_digest, .. } = self;
        let fingerprint =
            fingerprint::fingerprint(change, file, survey, rules, settings, prompts_digest);
        let mut history = FileHistory::default();
        if settings.full {
            return (FileDecision::Review { fingerprint }, history);
        }
        if is_reviewed(&file.path, &fingerprint) {
            return (FileDecision::Unchanged { fingerprint }, history);
        }
        let hurried = marks.hurried(&fingerprint);
        if is_reviewed(&file.path, &hurried) {
            history.was_hurried = true;
            return (FileDecision::Unchanged { fingerprint: hurried }, history);
        }
        let key = Marks::failure_key(&file.path);
        let stored = (self.stored)(&key);
        history.keys.extend(stored.is_some().then_some(key));
        match stored.and_then(|stored| marks.failures(&fingerprint, &stored)) {
            Some(PaidFailures { tries: LAST_TRY, kind, advice }) => {
                let message = format!(
                    "earlier runs paid for this file in vain, so it was not sent again: {advice}, or exclude it. --full tries again"
                );
                return (FileDecision::Fail(Failure::new(kind, message)), history);
            }
            Some(PaidFailures { tries, .. }) => history.paid_failures = tries,
            None => {}
        }
        (FileDecision::Review { fingerprint }, history)
    }

    /// The pieces of a file to review that no earlier run has finished.
    fn pieces_left(
        &self,
        file: usize,
        reviewer: Option<usize>,
        max_bytes: usize,
        plan: &mut Plan,
    ) -> Vec<Piece> {
        let FileDecision::Review { fingerprint } = &plan.decisions[file] else { return Vec::new() };
        let (path, history) = (&self.change.files[file].path, &mut plan.histories[file]);
        let mut pieces = Piece::split(self.change, self.condensed, file, max_bytes);
        pieces.retain(|piece| {
            let (key, done) = plan.marks.part(path, fingerprint, reviewer, piece);
            let Some(stored) = (self.stored)(&key) else { return true };
            history.keys.push(key);
            let was_hurried = !self.settings.full && stored == plan.marks.hurried(&done);
            history.was_hurried |= was_hurried;
            !was_hurried && (self.settings.full || stored != done)
        });
        pieces
    }

    /// The files that `reviewer` covers, by the model and effort that they get.
    fn files_of(&self, reviewer: Option<usize>) -> BTreeMap<(&str, Effort), Vec<usize>> {
        let (extra, files) = (reviewer.map(|it| &self.settings.reviewers[it]), &self.change.files);
        // Each folder of a monorepo may have a reviewer, so none goes through all files.
        let folder = extra.map_or("", |extra| &extra.folder);
        let first = files.partition_point(|file| file.path.as_str() < folder);
        let within = files[first..].iter().take_while(|file| file.path.starts_with(folder));
        let mut groups = BTreeMap::<_, Vec<usize>>::new();
        for (file, index) in within.zip(first..) {
            if extra.is_none_or(|extra| extra.covers(&file.path)) {
                let (model, effort) = self.settings.model_and_effort(&file.path);
                let model = extra.and_then(|extra| extra.model.as_deref()).unwrap_or(model);
                groups.entry((model, effort)).or_default().push(index);
            }
        }
        groups
    }

    fn tasks_for(
        &self,
        reviewer: Option<usize>,
        model: &str,
        effort: Effort,
        files: Vec<usize>,
        plan: &mut Plan,
    ) -> Vec<Task> {
        let model = Model::named(model, self.settings);
        let max_bytes = allowance(self.settings.task_tokens.get(), &model);
        let (unchanged, others): (Vec<_>, Vec<_>) = files
            .into_iter()
            .partition(|file| matches!(plan.decisions[*file], FileDecision::Unchanged { .. }));
        let pieces =
            others.iter().flat_map(|file| self.pieces_left(*file, reviewer, max_bytes, plan));
        let pieces = pieces.collect_vec();
        // Before a file is given up, it is tried alone, since another may have been the cause.
        let (alone, pieces): (Vec<_>, Vec<_>) = pieces
            .into_iter()
            .partition(|piece| plan.histories[piece.file].paid_failures + 1 == LAST_TRY);
        let limits = pack::Limits {
            bytes: max_bytes,
            work: self.settings.task_lines.get(),
            files: self.settings.files_per_agent.map_or(usize::MAX, usize::from),
            earlier_work: pack::work_of_files(
                unchanged.iter().map(|file| &self.change.files[*file]),
            ),
        };
        let survey = &plan.survey;
        let risk_of = |piece: &Piece| {
            let file = &self.change.files[piece.file];
            rank::risk(file, survey) + self.boosts.get(&file.path).unwrap_or(&0.0)
        };
        let groups = pack::pack_by_risk(self.change, pieces, survey, limits, risk_of);
        let tasks =
            groups.into_iter().chain(alone.into_iter().map(|piece| vec![piece])).map(|pieces| {
                let risk = pieces.iter().map(risk_of).fold(f64::MIN, f64::max);
                Task { model: model.name.clone(), effort, reviewer, pieces, risk }
            });
        tasks.collect()
    }
}

/// The bytes that one part of a prompt may take: `tokens`, or less in a small context window.
pub fn allowance(tokens: u32, model: &Model) -> usize {
    3 * tokens.min(model.context_window / 8) as usize
}
