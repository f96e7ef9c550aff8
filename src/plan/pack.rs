//! Packs pieces into tasks of about equal work, keeping related files together.
//!
//! Each agent has a fixed cost and sees less of the whole, while the slowest one sets the wall time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;

use super::task::Piece;
use crate::code::Survey;
use crate::paths::{is_prose, is_test_or_example};
use crate::repo::{Change, ChangedFile};

/// Work is counted in changed lines. Opening a file costs as much as this many.
const FILE_WORK: u32 = 20;
const MAX_TASK_WORK: u32 = 1_000;
/// Tasks grow before a change needs more agents than the default budget lets start at once.
const ONE_WAVE: u32 = 12;
/// How many of the latest tasks a group may join. More would mix distant folders.
const OPEN_TASKS: usize = 6;

#[derive(Clone, Copy)]
pub struct Limits {
    pub bytes: usize,
    pub files: usize,
    /// The work of a task in a small change.
    pub work: u32,
    /// The work of the files that an earlier run reviewed.
    pub earlier_work: u32,
}

#[derive(Default)]
struct Group {
    pieces: Vec<Piece>,
    work: u32,
    bytes: usize,
}

/// An audit's budget covers only its riskiest tasks, so files of unlike risk do not share one.
pub fn pack_by_risk(
    change: &Change,
    pieces: Vec<Piece>,
    survey: &Survey,
    limits: Limits,
    risk: impl Fn(&Piece) -> f64,
) -> Vec<Vec<Piece>> {
    let work: u32 = pieces.iter().map(|piece| FILE_WORK + piece.changed_lines).sum();
    if change.has_old_side() || work <= MAX_TASK_WORK {
        return pack(change, pieces, survey, limits);
    }
    let mut bands = BTreeMap::<i64, Vec<Piece>>::new();
    for piece in pieces {
        bands.entry((risk(&piece) / 10.0).floor() as i64).or_default().push(piece);
    }
    bands.into_values().flat_map(|band| pack(change, band, survey, limits)).collect()
}

fn pack(change: &Change, pieces: Vec<Piece>, survey: &Survey, limits: Limits) -> Vec<Vec<Piece>> {
    let saved: u32 = pieces.iter().map(|piece| lines_left_out(piece, change)).sum();
    let shown: u32 = pieces.iter().map(|piece| piece.changed_lines).sum();
    // A change that is mostly mechanical should cost little, and is quick to review all the same.
    let mechanical = saved.saturating_sub(shown * 3 / 2);
    let mut groups =
        pieces.into_iter().map(|piece| Group::of(piece, change, mechanical > 0)).collect_vec();
    let total = work_of(&groups);
    let limits = Limits { work: task_work(change, total, mechanical, limits), ..limits };
    join_related(&mut groups, change, survey, limits);

    // Tests and documents are read for what they say about the code, so they go along with it.
    let is_code = |piece: &Piece| {
        let path = &change.files[piece.file].path;
        !change.has_old_side() || !(is_test_or_example(path) || is_prose(path))
    };
    let groups = groups.into_iter().filter(|group| !group.pieces.is_empty());
    let (code, rest): (Vec<_>, Vec<_>) = groups.partition(|it| it.pieces.iter().any(is_code));
    let mut tasks = fill_tasks(code, total, limits);
    let mut left = Vec::new();
    for group in rest.into_iter().sorted_by_key(|group| Reverse(group.work)) {
        let hosts = tasks
            .iter_mut()
            .filter(|task| task.work / 2 < limits.work && task.can_share(&group, limits));
        match hosts.min_by_key(|task| task.work) {
            Some(task) => task.take(group),
            None => left.push(group),
        }
    }
    left.sort_by_key(|group| group.pieces[0].file);
    let left_work = work_of(&left);
    tasks.extend(fill_tasks(left, left_work, limits));

    let in_order = |mut task: Group| {
        task.pieces.sort_by_key(|piece| (piece.file, piece.positions.start));
        task.pieces
    };
    tasks.into_iter().map(in_order).collect()
}

/// The work of one task of a change that has `total`, and in which several tasks
/// each take `extra` more.
fn task_work(change: &Change, total: u32, extra: u32, limits: Limits) -> u32 {
    let least = limits.work;
    if !change.has_old_side() {
        return MAX_TASK_WORK.max(least);
    }
    // Two agents would cost more than one, and be little faster.
    if total / 5 < least / 2 {
        return total.max(1);
    }
    // Each further agent saves less time than the one before, so tasks grow with the change.
    // They do not shrink as runs work through a queue, which would make each file dearer.
    let whole = total.saturating_add(limits.earlier_work);
    let grown = (total / 3).min(least.saturating_mul(8) / 5).max(whole / ONE_WAVE);
    (grown + extra).min(MAX_TASK_WORK).max(least)
}

fn lines_left_out(piece: &Piece, change: &Change) -> u32 {
    let file = &change.files[piece.file];
    match piece.is_whole() {
        true => file.changed_lines().saturating_sub(piece.changed_lines),
        false => 0,
    }
}

pub fn work_of_files<'a>(files: impl Iterator<Item = &'a ChangedFile>) -> u32 {
    files.fold(0, |sum, file| sum.saturating_add(FILE_WORK + file.changed_lines()))
}

fn work_of(groups: &[Group]) -> u32 {
    groups.iter().map(|group| group.work).sum()
}

/// Joins `groups` into about as many tasks as `total` work needs, keeping near folders together.
fn fill_tasks(groups: Vec<Group>, total: u32, limits: Limits) -> Vec<Group> {
    let count = ((total + limits.work / 2) / limits.work).max(1);
    let share = Limits { work: work_of(&groups).div_ceil(count).max(limits.work / 2), ..limits };
    let mut tasks: Vec<Group> = Vec::new();
    for group in groups {
        match tasks.iter_mut().rev().take(OPEN_TASKS).find(|task| task.fits(&group, share)) {
            Some(task) => task.take(group),
            None => tasks.push(group),
        }
    }
    // Scraps are not worth agents of their own, so the lightest tasks join.
    let generous = Limits { work: limits.work.saturating_mul(3) / 2, ..limits };
    tasks.sort_by_key(|task| Reverse(task.work));
    while tasks.len() > count as usize
        && tasks[tasks.len() - 2].fits(&tasks[tasks.len() - 1], generous)
    {
        let mut joined = Group::default();
        tasks.drain(tasks.len() - 2..).for_each(|task| joined.take(task));
        tasks.insert(tasks.partition_point(|task| task.work > joined.work), joined);
    }
    tasks
}

/// Joins each file's group to that of its closest relative, then to the next closest, while they fit.
fn join_related(groups: &mut [Group], change: &Change, survey: &Survey, limits: Limits) {
    let path_of = |piece: &Piece| change.files[piece.file].path.as_str();
    let paths: Vec<&str> = groups.iter().map(|group| path_of(&group.pieces[0])).collect();
    let mut group_of: HashMap<&str, usize> = paths.iter().copied().zip(0..).collect();
    let mut links: Vec<(usize, &str, &str)> = Vec::new();
    for path in paths {
        let related = survey.file(path).into_iter().flat_map(|links| &links.related);
        links.extend((1..).zip(related).map(|(distance, other)| (distance, path, other.as_str())));
        // A test that is named after a file is its closest relative.
        let tested = ["_test", ".test", ".spec", "test_"].iter().filter(|it| path.contains(*it));
        let tested = tested.filter_map(|it| group_of.get_key_value(&*path.replacen(it, "", 1)));
        links.extend(tested.map(|(other, _)| (0, path, *other)));
    }
    links.sort_unstable();

    for (_, path, other) in links {
        let (Some(&one), Some(&another)) = (group_of.get(path), group_of.get(other)) else {
            continue;
        };
        if one != another && groups[one].fits(&groups[another], limits) {
            let leaving = std::mem::take(&mut groups[another]);
            group_of.extend(leaving.pieces.iter().map(|piece| (path_of(piece), one)));
            groups[one].take(leaving);
        }
    }
}

impl Group {
    fn of(piece: Piece, change: &Change, is_mechanical: bool) -> Self {
        // Prose takes little thought, and so do lines that are left out.
        let left_out = lines_left_out(&piece, change);
        let work = match piece.changed_lines {
            lines if is_prose(&change.files[piece.file].path) => FILE_WORK + lines / 4,
            lines if is_mechanical && left_out > 0 => FILE_WORK.min(lines + 1) + lines,
            lines => FILE_WORK + lines + left_out / 4,
        };
        Self { work, bytes: piece.bytes, pieces: vec![piece] }
    }

    fn can_share(&self, other: &Group, limits: Limits) -> bool {
        self.bytes + other.bytes <= limits.bytes
            && self.pieces.len() + other.pieces.len() <= limits.files
    }

    fn fits(&self, other: &Group, limits: Limits) -> bool {
        self.work + other.work <= limits.work && self.can_share(other, limits)
    }

    fn take(&mut self, other: Group) {
        self.work += other.work;
        self.bytes += other.bytes;
        self.pieces.extend(other.pieces);
    }
}
