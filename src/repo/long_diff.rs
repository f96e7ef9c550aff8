//! Compares long data files a part at a time.
//!
//! Git's algorithm takes time that grows with the length times the number of edits, and an export or
//! a lock file can have an edit in every record. So both sides are cut at lines that each has once.

use std::collections::HashMap;

use git2::Patch;
use itertools::Itertools;

use super::diff::{self, CONTEXT_LINES, FileVersion};
use super::text::from_utf16;
use super::{DiffLine, Hunk, LineKind};

/// A part has at least this many old lines, and a shorter file is compared whole.
const PART_LINES: usize = 2_000;

/// As [`diff::hunks`]. Where lines were moved, the hunks may differ from git's.
pub fn hunks(old: &FileVersion, new: &FileVersion) -> Result<Vec<Hunk>, git2::Error> {
    let lengths = [old, new].map(|it| it.text.line_count() as usize);
    if lengths.iter().any(|lines| *lines <= PART_LINES) || new.text.is_partial() {
        return diff::hunks(old, new);
    }
    let bytes = [old, new].map(|it| from_utf16(&it.bytes));
    let [before, after] =
        bytes.each_ref().map(|it| it.split_inclusive(|byte| *byte == b'\n').collect_vec());
    let mut cuts = vec![(0, 0)];
    for anchor in anchors(&before, &after) {
        cuts.extend((anchor.0 >= cuts[cuts.len() - 1].0 + PART_LINES).then_some(anchor));
    }
    cuts.push((before.len(), after.len()));

    let (mut is_removed, mut is_added) = (vec![false; before.len()], vec![false; after.len()]);
    for (from, to) in cuts.into_iter().tuple_windows() {
        let (one, other) = (before[from.0..to.0].concat(), after[from.1..to.1].concat());
        let patch = Patch::from_buffers(&one, None, &other, None, Some(&mut diff::options(0)))?;
        for number in 0..patch.num_hunks() {
            let (header, _) = patch.hunk(number)?;
            let mark = |part: &mut [bool], start: u32, count: u32| {
                part[start.saturating_sub(1) as usize..][..count as usize].fill(true)
            };
            mark(&mut is_removed[from.0..], header.old_start(), header.old_lines());
            mark(&mut is_added[from.1..], header.new_start(), header.new_lines());
        }
    }
    Ok(framed(&merged(&is_removed, &is_added), old, new))
}

/// The positions on both sides of as many lines as possible that each has once, in the same order.
fn anchors(before: &[&[u8]], after: &[&[u8]]) -> Vec<(usize, usize)> {
    let mut places: HashMap<&[u8], [(u32, usize); 2]> = HashMap::new();
    for (side, lines) in [before, after].into_iter().enumerate() {
        for (at, line) in lines.iter().enumerate() {
            let place = &mut places.entry(line).or_default()[side];
            *place = (place.0 + 1, at);
        }
    }
    let unique = places.into_values().filter(|[old, new]| old.0 == 1 && new.0 == 1);
    let pairs = unique.map(|[old, new]| (old.1, new.1)).sorted().collect_vec();

    // The longest rising sequence, by patience sorting. `ends` has the best last pair for each length.
    let (mut ends, mut previous) = (Vec::<usize>::new(), Vec::new());
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|end| pairs[*end].1 < pair.1);
        previous.push(ends[..length].last().copied());
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |index| previous[*index]);
    backwards.map(|index| pairs[index]).collect_vec().into_iter().rev().collect()
}

/// Every line of both sides in the order of a diff, with its old and its new number.
fn merged(is_removed: &[bool], is_added: &[bool]) -> Vec<(LineKind, Option<u32>, Option<u32>)> {
    let (mut lines, mut old, mut new) = (Vec::new(), 0, 0);
    loop {
        let kind = match (is_removed.get(old as usize), is_added.get(new as usize)) {
            (Some(true), _) => LineKind::Removed,
            (_, Some(true)) => LineKind::Added,
            (Some(_), Some(_)) => LineKind::Context,
            _ => return lines,
        };
        let (has_old, has_new) = (kind != LineKind::Added, kind != LineKind::Removed);
        (old, new) = (old + u32::from(has_old), new + u32::from(has_new));
        lines.push((kind, has_old.then_some(old), has_new.then_some(new)));
    }
}

/// The changed ones of `lines` with their context, as hunks.
fn framed(
    lines: &[(LineKind, Option<u32>, Option<u32>)],
    old: &FileVersion,
    new: &FileVersion,
) -> Vec<Hunk> {
    let (changed, context) =
        (lines.iter().positions(|it| it.0 != LineKind::Context), CONTEXT_LINES as usize);
    let spans = changed.map(|at| at.saturating_sub(context)..lines.len().min(at + context + 1));
    let spans =
        spans.coalesce(|a, b| if b.start <= a.end { Ok(a.start..b.end) } else { Err((a, b)) });
    let with_text = |&(kind, in_old, in_new): &(LineKind, Option<u32>, Option<u32>)| {
        let text = in_new.map_or_else(|| old.text.line(in_old?), |at| new.text.line(at));
        DiffLine { kind, old: in_old, new: in_new, text: text.unwrap_or_default().to_owned() }
    };
    let hunk = |lines: Vec<DiffLine>| Hunk {
        old_start: lines.iter().find_map(|line| line.old).unwrap_or(0),
        new_start: lines.iter().find_map(|line| line.new).unwrap_or(0),
        heading: String::new(),
        lines,
    };
    let mut hunks =
        spans.map(|span| hunk(lines[span].iter().map(with_text).collect())).collect_vec();
    diff::add_headings(&mut hunks, &old.text);
    hunks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::Text;

    fn version(records: &[(usize, u8)], ending: &str) -> FileVersion {
        let record =
            |(id, price): &(usize, u8)| format!("{{\n \"id\": {id},\n \"price\": {price}\n}},");
        let text = records.iter().map(record).join("\n") + ending;
        FileVersion { bytes: text.clone().into(), text: Text::unmasked(text) }
    }

    #[test]
    fn edits_give_the_hunks_of_git_and_any_change_gives_the_new_file() {
        for seed in 0..16 {
            let mut random = fastrand::Rng::with_seed(seed);
            let before = (0..1_300).map(|id| (id, random.u8(..50))).collect_vec();
            let mut after = before.clone();
            for _ in 0..random.choice([1, 40, 600]).unwrap() {
                after[random.usize(..before.len())].1 = random.u8(50..);
            }
            let only_edits = seed % 2 == 0;
            if !only_edits {
                after.rotate_left(random.usize(..before.len()));
                after.retain(|_| random.u8(..20) > 0);
            }
            let [old, new] =
                [&before, &after].map(|it| version(it, random.choice(["", "\n"]).unwrap()));
            let found = hunks(&old, &new).unwrap();
            assert!(!only_edits || found == diff::hunks(&old, &new).unwrap(), "seed {seed}");

            let mut lines = old.text.as_str().lines().collect_vec();
            for hunk in found.iter().rev() {
                let side = |without| {
                    hunk.lines.iter().filter(move |it| it.kind != without).map(|it| &*it.text)
                };
                let start = hunk.old_start as usize - 1;
                let replaced = lines
                    .splice(start..start + side(LineKind::Added).count(), side(LineKind::Removed));
                assert!(replaced.eq(side(LineKind::Added)), "seed {seed}");
            }
            assert!(new.text.as_str().lines().eq(lines), "seed {seed}");
        }
    }
}
