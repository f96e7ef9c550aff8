//! The code outside a diff that is needed to judge it: unchanged users of what the change removed
//! or declared anew, which a finder cannot know to ask for, and the rest of each changed function.

use std::collections::{BTreeMap, HashSet};

use itertools::Itertools;

use super::excerpt;
use super::mention::Shape;
use super::references::References;
use super::survey::Survey;
use crate::paths::is_test_or_example;
use crate::repo::{DiffLine, LineKind};

/// A function is shown up to each of these many lines from a change in turn, while there is room.
const DISTANCES: [u32; 3] = [12, 30, 80];
const USERS_OF_A_NAME: usize = 6;

/// The text of some lines, by path and number.
pub type Briefing = BTreeMap<String, BTreeMap<u32, String>>;

impl Survey {
    /// What to show beside the `shown` lines of some files' diffs, in at most `room` bytes.
    pub fn briefing(&self, shown: &[(&str, Vec<&DiffLine>)], mut room: usize) -> Briefing {
        let mut taken: HashSet<(&str, u32)> = HashSet::new();
        let (mut users, mut changes) = (Vec::new(), Vec::new());
        for (path, lines) in shown {
            taken.extend(lines.iter().filter_map(|line| Some((*path, line.new?))));
            let all = self.files.get(*path).into_iter().flat_map(|file| &file.references);
            let is_shown = |it: &&References| {
                lines.iter().all(|line| line.new.is_none())
                    || it.symbol.lines.iter().any(|line| taken.contains(&(*path, *line)))
            };
            users.extend(all.filter(is_shown).flat_map(|it| self.unchanged_users(it).enumerate()));
            // A test is read for what it claims, which its diff shows.
            if !is_test_or_example(path) {
                let is_in_function = |line: &u32| self.map.function_start(path, *line).is_some();
                changes.extend(
                    edges_of_changes(lines).filter(is_in_function).map(|line| (*path, line)),
                );
            }
        }

        let mut briefing = Briefing::new();
        let mut take = |path, mut lines: Vec<u32>| {
            let Some(source) = self.map.source(path) else { return };
            lines.retain(|line| !taken.contains(&(path, *line)));
            let texts = lines.iter().map(|line| excerpt::line(&source, *line)).collect_vec();
            let cost = texts.iter().map(|text| text.len() + 5).sum();
            if let Some(left) = room.checked_sub(cost).filter(|_| cost > 0) {
                room = left;
                taken.extend(lines.iter().map(|line| (path, *line)));
                briefing.entry(path.to_owned()).or_default().extend(lines.into_iter().zip(texts));
            }
        };
        // Each name gets its first user before any gets its second.
        for (_, (path, lines)) in users.into_iter().sorted_by_key(|(rank, _)| *rank) {
            take(path, lines);
        }
        for (distance, (path, line)) in DISTANCES.into_iter().cartesian_product(changes) {
            let source = self.map.source(path);
            take(
                path,
                source.map_or(Vec::new(), |it| excerpt::function_around(&it, line, distance)),
            );
        }
        briefing
    }

    /// The lines that show each use of a name that may be broken, where the change left that use alone.
    fn unchanged_users(&self, references: &References) -> impl Iterator<Item = (&str, Vec<u32>)> {
        let hits = references.hits.iter().filter(|_| references.symbol.role.may_break_users());
        let users = hits.filter_map(|hit| {
            let path = self.map.paths()[hit.file as usize].as_str();
            let is_edited = self.map.change.edits(path, &(hit.line..=hit.line));
            let source = self.map.source(path).filter(|_| !is_edited)?;
            let is_use = matches!(hit.shape, Shape::Quoted | Shape::Aliased)
                || source.evaluates(hit.line, &references.symbol.name);
            (is_use && !source.is_import(hit.line))
                .then(|| (path, excerpt::usage(&source, hit.line)))
        });
        users.take(USERS_OF_A_NAME)
    }
}

/// The lines of the new file at which each run of changed lines begins and ends.
fn edges_of_changes(lines: &[&DiffLine]) -> impl Iterator<Item = u32> {
    let is_changed = |line: &DiffLine| line.kind != LineKind::Context;
    let pairs = lines.iter().tuple_windows().filter(move |(a, b)| is_changed(a) != is_changed(b));
    pairs.filter_map(move |(a, b)| if is_changed(a) { a.new.or(b.new) } else { b.new.or(a.new) })
}
