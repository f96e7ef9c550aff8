//! Finds code that was removed in one place and added in another, and leaves only its edits shown.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;

use itertools::Itertools;

use super::file_diff::FileDiff;
use super::hide::{hide, ranges};
use crate::code::{CodeMap, family};
use crate::paths::is_test;
use crate::repo::{ChangedFile, DiffLine, Hunk, LineKind};

/// Two lines with fewer letters than this are alike by chance.
const MIN_LETTERS: usize = 30;
/// A shorter stretch costs little, and shows best as it is.
const MIN_HIDDEN_LINES: usize = 10;
const CONTEXT_LINES: usize = 3;
/// How many copies of two lines are compared.
const MAX_COPIES: usize = 16;
/// Up to this many lines between two moved stretches count as an edit of the moved code.
const MAX_EDITED_LINES: usize = 12;
/// How far above a moved line the head of its function is looked for.
const MAX_FUNCTION_LINES: usize = 500;

/// A changed line that is not blank.
struct Row {
    file: usize,
    hunk: usize,
    index: usize,
    /// The rows of one unbroken run of added or removed lines share this.
    run: usize,
    indent: isize,
    line: DiffLine,
}

/// Added rows that repeat removed ones, all indented by the same amount more.
struct Move {
    from: Range<usize>,
    to: Range<usize>,
    shift: isize,
}

#[derive(Default)]
struct Hidden {
    positions: HashSet<(usize, usize)>,
    /// The lines and the other files, for code that left and for code that came.
    left: (BTreeSet<u32>, BTreeSet<usize>),
    came: (BTreeSet<u32>, BTreeSet<usize>),
    /// Lines that the move dropped or rewrote, by the position that they would have had.
    dropped: HashMap<(usize, usize), Vec<DiffLine>>,
}

pub fn condense(code: &CodeMap, files: &[&ChangedFile], diffs: &mut [FileDiff<'_>]) {
    let [removed, added] = [LineKind::Removed, LineKind::Added].map(|kind| rows(diffs, kind));
    let moves = find_moves(&removed, &added);
    let mut hidden: HashMap<usize, Hidden> = HashMap::new();

    let by_source = moves.iter().sorted_by_key(|it| it.from.start).collect_vec();
    let follows = |a: &&Move, b: &&Move| {
        a.from.end == b.from.start && removed[a.from.start].run == removed[b.from.start].run
    };
    for stretch in by_source.chunk_by(follows) {
        let rows = &removed[stretch[0].from.start..stretch[stretch.len() - 1].from.end];
        if let Some(file) = hide_inside(rows, &mut hidden) {
            file.left.0.extend(numbers(rows));
            file.left.1.extend(stretch.iter().map(|it| added[it.to.start].file));
        }
    }

    let is_moved = |row: usize| {
        let it = moves.get(moves.partition_point(|it| it.to.end <= row));
        it.is_some_and(|it| it.to.contains(&row))
    };
    let mut previous: Option<&Move> = None;
    for stretch in stretches(&moves, &added) {
        let rows = &added[stretch[0].to.start..stretch[stretch.len() - 1].to.end];
        let (first, sources) = (&rows[0], stretch.iter().map(|it| removed[it.from.start].file));
        let path = &files[first.file].path;
        let keeps_its_role =
            |from: &str| family(from) == family(path) && (is_test(path) || !is_test(from));
        // Statements mean something else in another function, or in another order.
        let may_hide = rows.len() >= MIN_HIDDEN_LINES
            && sources.clone().all(|from| keeps_its_role(&files[from].path))
            && code.function_start(path, first.line.new.unwrap_or(0)).is_none_or(|line| {
                let place = |row: &Row| (row.file, row.line.new);
                added.binary_search_by_key(&(first.file, Some(line)), place).is_ok_and(|head| {
                    is_moved(head) || stood_under(&removed[..=stretch[0].from.start], &added[head])
                })
            });
        if let Some(file) = may_hide.then(|| hide_inside(rows, &mut hidden)).flatten() {
            file.came.0.extend(numbers(rows));
            file.came.1.extend(sources);
        }
        if let Some(before) = previous.filter(|it| added[it.to.start].run == first.run)
            && let Some(gap) = removed.get(before.from.end..stretch[0].from.start)
            && (1..=MAX_EDITED_LINES).contains(&gap.len())
            && removed[before.from.start].run == removed[stretch[0].from.start].run
        {
            let (at, lines) = (&added[before.to.end], gap.iter().map(|row| row.line.clone()));
            hidden
                .entry(first.file)
                .or_default()
                .dropped
                .insert((at.hunk, at.index), lines.collect());
        }
        previous = stretch.last();
    }

    for (index, file) in hidden.into_iter().filter(|(_, file)| !file.positions.is_empty()) {
        file.apply(&mut diffs[index], files);
    }
}

/// Whether the last of the `removed` rows stood in a function that began as `head` does, but for
/// leading words such as `pub` or `export`. Moving code to another file often needs those.
fn stood_under(removed: &[Row], head: &Row) -> bool {
    let Some((last, before)) = removed.split_last() else { return false };
    let (new, mut indent) = (head.line.text.trim(), last.indent + 1);
    let before = before.iter().rev().take(MAX_FUNCTION_LINES).take_while(|it| it.run == last.run);
    let mut enclosing = before.filter(|row| {
        let is_outer = row.indent < indent;
        indent = indent.min(row.indent + isize::from(row.line.text.trim().starts_with(')')));
        is_outer
    });
    enclosing.any(|row| {
        let old = row.line.text.trim();
        let has_more_words = |long: &str, short| {
            long.strip_suffix(short).is_some_and(|it| it.is_empty() || it.ends_with(' '))
        };
        old.contains('(') && (has_more_words(new, old) || has_more_words(old, new))
    })
}

fn rows(diffs: &[FileDiff<'_>], kind: LineKind) -> Vec<Row> {
    let (mut rows, mut run) = (Vec::new(), 0);
    for (file, diff) in diffs.iter().enumerate() {
        for (hunk, Hunk { lines, .. }) in diff.hunks.iter().enumerate() {
            run += 1;
            for (index, line) in lines.iter().enumerate() {
                let indent = (line.text.len() - line.text.trim_start().len()) as isize;
                match line.text.trim().is_empty() {
                    true => {}
                    false if line.kind == kind => {
                        rows.push(Row { file, hunk, index, run, indent, line: line.clone() })
                    }
                    false => run += 1,
                }
            }
        }
    }
    rows
}

/// In the order of the added rows. A removed row moves only once, since a second copy is new code.
fn find_moves(removed: &[Row], added: &[Row]) -> Vec<Move> {
    fn key(pair: &[Row]) -> [&str; 2] {
        [0, 1].map(|at| pair[at].line.text.trim())
    }
    let mut starts: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (start, pair) in removed.windows(2).enumerate() {
        starts.entry(key(pair)).or_default().push_back(start);
    }
    let (mut moves, mut is_taken, mut to) = (Vec::new(), vec![false; removed.len()], 0);
    while let Some(pair) = added.get(to..to + 2) {
        let move_from = |from: usize| {
            let (old, new) = (&removed[from], &added[to]);
            let shift = new.indent - old.indent;
            let pairs = removed[from..].iter().zip(&is_taken[from..]).zip(&added[to..]);
            let length = pairs.take_while(|((a, is_taken), b)| {
                !**is_taken
                    && (a.run, b.run) == (old.run, new.run)
                    && b.indent - a.indent == shift
                    && a.line.text.trim() == b.line.text.trim()
            });
            // Within one hunk, both versions are read side by side.
            let length =
                if (old.file, old.hunk) == (new.file, new.hunk) { 0 } else { length.count() };
            Move { from: from..from + length, to: to..to + length, shift }
        };
        let copies = starts.get_mut(&key(pair)).into_iter().flat_map(|copies| {
            while copies.pop_front_if(|from| is_taken[*from]).is_some() {}
            copies.iter().take(MAX_COPIES).rev()
        });
        let is_telling = |it: &Move| {
            let letters = added[it.to.clone()]
                .iter()
                .flat_map(|row| row.line.text.matches(char::is_alphanumeric));
            it.to.len() >= MIN_HIDDEN_LINES || (it.to.len() >= 2 && letters.count() >= MIN_LETTERS)
        };
        let Some(longest) =
            copies.map(|from| move_from(*from)).max_by_key(|it| it.to.len()).filter(is_telling)
        else {
            to += 1;
            continue;
        };
        is_taken[longest.from.clone()].fill(true);
        to = longest.to.end;
        moves.push(longest);
    }
    moves
}

/// Joins moves that follow each other as whole definitions do: after a blank line, and no deeper.
fn stretches<'a>(moves: &'a [Move], added: &'a [Row]) -> impl Iterator<Item = &'a [Move]> {
    let mut outermost = None;
    moves.chunk_by(move |a, b| {
        let (last, next) = (&added[a.to.end - 1], &added[b.to.start]);
        let indent = outermost
            .take()
            .into_iter()
            .chain(added[a.to.clone()].iter().map(|row| row.indent))
            .min();
        let joins = a.to.end == b.to.start
            && last.run == next.run
            && a.shift == b.shift
            && next.index > last.index + 1
            && Some(next.indent) <= indent;
        outermost = indent.filter(|_| joins);
        joins
    })
}

/// Hides all of a long stretch but its ends, which show what it is and where it stands.
fn hide_inside<'a>(rows: &[Row], hidden: &'a mut HashMap<usize, Hidden>) -> Option<&'a mut Hidden> {
    let (first, last) = rows.first().zip(rows.last()).filter(|_| rows.len() >= MIN_HIDDEN_LINES)?;
    let file = hidden.entry(first.file).or_default();
    file.positions.extend((first.index + 1..last.index).map(|index| (first.hunk, index)));
    Some(file)
}

fn numbers(rows: &[Row]) -> impl Iterator<Item = u32> {
    let number = |row: &Row| row.line.new.or(row.line.old).unwrap_or(0);
    number(&rows[0])..=number(&rows[rows.len() - 1])
}

impl Hidden {
    fn apply(mut self, diff: &mut FileDiff<'_>, files: &[&ChangedFile]) {
        let paths = |indexes: BTreeSet<usize>| {
            indexes.into_iter().map(|it| files[it].path.clone()).collect_vec()
        };
        if !self.left.0.is_empty() {
            let (lines, to) = (ranges(self.left.0.into_iter()), paths(self.left.1).join(", "));
            diff.notes.push(format!("Old lines {lines} moved to {to}, and are left out."));
        }
        if self.came.0.is_empty() {
            self.dropped.clear();
        } else {
            diff.sources = paths(self.came.1);
            let (lines, from) = (ranges(self.came.0.into_iter()), diff.sources.join(", "));
            diff.notes.push(format!(
                "Lines {lines} moved here from {from}. Only what was edited on the way is shown."
            ));
        }
        // Putting the dropped lines in shifts the positions after them.
        let mut positions = HashSet::new();
        for (number, hunk) in diff.hunks.to_mut().iter_mut().enumerate() {
            for (index, line) in std::mem::take(&mut hunk.lines).into_iter().enumerate() {
                hunk.lines.extend(self.dropped.remove(&(number, index)).into_iter().flatten());
                positions.extend(
                    self.positions.contains(&(number, index)).then_some((number, hunk.lines.len())),
                );
                hunk.lines.push(line);
            }
        }
        diff.hunks = hide(&diff.hunks, &positions, CONTEXT_LINES).into();
    }
}
