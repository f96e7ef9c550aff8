//! Builds the walkthrough from the groups of files that each finder adds to its report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::anchor::resolve_path;
use crate::agent::DescribedFiles;
use crate::paths::{is_prose, is_test_or_example};
use crate::plan::{FileDecision, Plan, risk};
use crate::repo::Change;
use crate::report::Chapter;
use crate::text::clipped;

/// A pull request with no more files than this needs no guide.
const FEW_FILES: usize = 4;
/// The walkthrough is stored in a comment, which has little room.
const MAX_CHAPTERS: usize = 20;
const MAX_PATHS: usize = 12;
const MAX_TEXT_BYTES: usize = 200;
const NAMES_IN_TEXT: usize = 4;

pub fn is_wanted(change: &Change, plan: &Plan) -> bool {
    let for_models = plan.decisions.iter().filter(|it| !matches!(it, FileDecision::Skip(_)));
    change.subject.pull_request.is_some() && for_models.count() > FEW_FILES
}

/// `groups` are what finders said, by the rank of their tasks. A later push has only some files
/// reviewed, so an `earlier` chapter stays unless a new one holds all of it.
pub fn updated(
    earlier: &[Chapter],
    change: &Change,
    plan: &Plan,
    groups: &BTreeMap<usize, Vec<DescribedFiles>>,
) -> Vec<Chapter> {
    if !is_wanted(change, plan) {
        return Vec::new();
    }
    let (mut told, mut untold) = (Vec::new(), Vec::new());
    for (rank, task) in plan.tasks.iter().enumerate().filter(|(_, task)| task.reviewer.is_none()) {
        let mut left = task.paths(change);
        for DescribedFiles { paths, about } in groups.get(&rank).into_iter().flatten() {
            let named = paths.iter().map(|path| resolve_path(change, path)).collect_vec();
            let paths = left.extract_if(.., |path| named.iter().any(|it| it == path)).collect_vec();
            told.push(chapter(paths, Some(about), change, plan));
        }
        // What a finder did not describe is grouped by its kind.
        let kinds =
            left.into_iter().into_group_map_by(|path| (is_prose(path), is_test_or_example(path)));
        untold.extend(
            kinds.into_iter().sorted().map(|(_, paths)| chapter(paths, None, change, plan)),
        );
    }
    let mut earlier = earlier.to_vec();
    earlier.iter_mut().for_each(|it| it.paths.retain(|path| change.file(path).is_some()));
    earlier.retain(|old| {
        !told.iter().any(|new| old.paths.iter().all(|path| new.paths.contains(path)))
    });

    let mut seen = HashSet::new();
    let chapters = earlier.into_iter().chain(told).chain(untold).filter_map(|mut chapter| {
        chapter.paths.retain(|path| seen.insert(path.clone()));
        chapter.paths.truncate(MAX_PATHS);
        Some(chapter).filter(|it| !it.paths.is_empty())
    });
    chapters.sorted_by_key(|it| Reverse(it.weight)).take(MAX_CHAPTERS).collect()
}

fn chapter(mut paths: Vec<&str>, line: Option<&String>, change: &Change, plan: &Plan) -> Chapter {
    let weight =
        |path: &&str| change.file(path).map_or(0, |file| (risk(file, &plan.survey) * 10.0) as u32);
    paths.sort_by_key(|path| Reverse(weight(path)));
    let links = || paths.iter().filter_map(|path| plan.survey.file(path));
    let names = links().flat_map(|it| &it.touched).unique().take(NAMES_IN_TEXT);
    let names = names.map(|name| format!("`{name}`")).join(", ");
    let text = match line.filter(|line| !line.trim().is_empty()) {
        Some(line) => line.split_whitespace().join(" "),
        None if names.is_empty() => String::new(),
        None => format!("Touches {names}."),
    };
    Chapter {
        paths: paths.iter().map(|path| (*path).to_owned()).collect(),
        text: clipped(&text, MAX_TEXT_BYTES).to_owned(),
        weight: paths.first().map_or(0, weight),
        users: links().map(|it| it.reach).max().unwrap_or(0),
    }
}
