//! Looks up quoted code in a file, however it is spaced.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use crate::repo::{Hunk, LineKind, Text};
use crate::report::{Anchor, Place, digest};

/// An index costs about as much as this many searches without one.
const SEARCHES_WITHOUT_INDEX: usize = 16;
/// A text is indexed in blocks of this many bytes.
const BLOCK: usize = 4;
/// How many lines away from the expected one a resemblance is looked for.
const RESEMBLANCE_REACH: u32 = 500;

/// The lines of a file as one string, in which each offset can be traced back to its line.
#[derive(Default)]
pub struct QuoteIndex {
    text: String,
    /// The offset at which each line ends, and its number.
    ends: Vec<(usize, u32)>,
    /// The offsets of each pair of blocks.
    offsets: IndexOnDemand<HashMap<[u8; 2 * BLOCK], Vec<usize>>>,
}

/// An index that is built only once it has been missed often enough to pay for itself.
#[derive(Default)]
pub struct IndexOnDemand<T> {
    index: OnceLock<T>,
    searches: AtomicUsize,
}

impl<T> IndexOnDemand<T> {
    /// `build` must not use rayon's threads, whose work may be waiting for this very index.
    pub fn get(&self, build: impl FnOnce() -> T) -> Option<&T> {
        let is_due = self.searches.fetch_add(1, Ordering::Relaxed) >= SEARCHES_WITHOUT_INDEX;
        is_due.then(|| self.index.get_or_init(build))
    }
}

impl QuoteIndex {
    pub fn of(text: &Text, normalize: fn(&str) -> String) -> Self {
        let numbers = 1..=text.line_count();
        Self::from_lines(numbers.filter_map(|number| Some((number, normalize(text.line(number)?)))))
    }

    /// The removed lines, each numbered as the line of the new file that follows its gap.
    pub fn removed(hunks: &[Hunk]) -> Self {
        Self::from_lines(hunks.iter().flat_map(|hunk| {
            let mut next = hunk.new_range().start;
            hunk.lines.iter().filter_map(move |line| {
                next = line.new.map_or(next, |number| number + 1);
                matches!(line.kind, LineKind::Removed).then(|| (next, squeeze(&line.text)))
            })
        }))
    }

    pub fn from_lines(lines: impl Iterator<Item = (u32, String)>) -> Self {
        let mut index = Self::default();
        for (number, line) in lines {
            index.text += &line;
            index.ends.push((index.text.len(), number));
        }
        index
    }

    /// The lines of each occurrence of `needle`, normalized as the lines were, overlapping ones too.
    pub fn find(&self, needle: &str) -> Vec<RangeInclusive<u32>> {
        let line_at =
            |offset: usize| self.ends[self.ends.partition_point(|(end, _)| *end <= offset)].1;
        let starts = self.starts_by_index(needle.as_bytes()).unwrap_or_else(|| self.starts(needle));
        let lines = |start| line_at(start)..=line_at(start + needle.len() - 1);
        starts.into_iter().map(lines).dedup().collect()
    }

    fn starts(&self, needle: &str) -> Vec<usize> {
        let finder = memchr::memmem::Finder::new(needle);
        let next = |from: usize| Some(from + finder.find(self.text.as_bytes().get(from..)?)?);
        let first = next(0).filter(|_| !needle.is_empty());
        std::iter::successors(first, |start| next(start + 1)).collect()
    }

    /// `None` if there is no index yet, or `needle` may be too short to hold two whole blocks.
    fn starts_by_index(&self, needle: &[u8]) -> Option<Vec<usize>> {
        let text = self.text.as_bytes();
        let pair_at = |bytes: &[u8], at: usize| bytes.get(at..)?.first_chunk().copied();
        let offsets = self.offsets.get(|| {
            (0..).step_by(BLOCK).map_while(|at| Some((pair_at(text, at)?, at))).into_group_map()
        })?;
        let mut starts = Vec::new();
        // The needle may begin anywhere in a block. For each such place, its rarest pair is tried.
        for shift in 0..BLOCK {
            let pairs = (shift..).step_by(BLOCK).map_while(|at| {
                Some((at, offsets.get(&pair_at(needle, at)?).map_or(&[][..], Vec::as_slice)))
            });
            let (at, found) = pairs.min_by_key(|(_, found)| found.len())?;
            let likely = found.iter().filter_map(|offset| offset.checked_sub(at));
            starts.extend(likely.filter(|start| text[*start..].starts_with(needle)));
        }
        starts.sort_unstable();
        Some(starts)
    }
}

/// The lines around `near` that are most like `code`, if they are at least `likeness` alike.
pub fn resembling(
    text: &Text,
    code: &str,
    near: u32,
    likeness: f64,
) -> Option<RangeInclusive<u32>> {
    let (wanted, extra_lines) = (squeeze(code), code.trim().lines().skip(1).count() as u32);
    let last = text.line_count().min(near.saturating_add(RESEMBLANCE_REACH));
    let starts = (near.min(last).saturating_sub(RESEMBLANCE_REACH).max(1)..=last)
        .sorted_by_key(|line| line.abs_diff(near));
    // Texts of very different lengths cannot be alike, and comparing them is slow.
    let may_be_alike = |other: &str| {
        let [own, other] = [&*wanted, other].map(|text| text.len() as f64 - 1.0);
        2.0 * own.min(other) + 1.0 >= likeness * (own + other)
    };
    let texts = starts.rev().map(|line| (line, squeeze(&text.lines(line..=line + extra_lines))));
    let texts = texts.filter(|(_, other)| may_be_alike(other));
    let scored = texts.map(|(line, other)| (line, strsim::sorensen_dice(&wanted, &other)));
    let (line, best) = scored.max_by(|a, b| a.1.total_cmp(&b.1))?;
    (best >= likeness && !wanted.is_empty()).then_some(line..=line + extra_lines)
}

pub fn place_at(path: &str, text: &Text, lines: RangeInclusive<u32>, anchor: Anchor) -> Place {
    let within = |line: u32| line.clamp(1, text.line_count().max(1));
    let (line, end_line) = (within(*lines.start()), within(*lines.end().max(lines.start())));
    Place {
        path: path.to_owned(),
        line,
        end_line,
        code: text.lines(line..=end_line),
        anchor,
        outdated: false,
    }
}

/// `text` without white space, which quotes rarely get right.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// `text` without what a formatter adds, removes or swaps: white space, round brackets, commas,
/// semicolons, continuation marks and the kind of quote.
pub fn without_layout(text: &str) -> String {
    let kept = text.chars().filter(|mark| !mark.is_whitespace() && !"(),;\\".contains(*mark));
    kept.map(|mark| if mark == '\'' { '"' } else { mark }).collect()
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|mark: char| !mark.is_alphanumeric() && mark != '_').filter(|word| !word.is_empty())
}

pub fn small_hash(text: &str) -> u32 {
    u32::from_str_radix(&digest([text])[..8], 16).expect("a digest is hexadecimal")
}

pub fn line_hash(line: &str) -> String {
    digest([squeeze(line)])[..4].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_index_finds_what_a_plain_search_does() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut indexed = 0;
        for _ in 0..40 {
            let text: String =
                (0..300).map(|_| if random.u8(..8) == 0 { 'b' } else { 'a' }).collect();
            let index = QuoteIndex::from_lines([(1, text.clone())].into_iter());
            for _ in 0..60 {
                let start = random.usize(..text.len());
                let found = &text[start..text.len().min(start + random.usize(..30))];
                let needle = found.to_owned() + random.choice(["", "", "b"]).unwrap();
                let Some(starts) = index.starts_by_index(needle.as_bytes()) else { continue };
                assert_eq!(starts, index.starts(&needle), "{needle} in {text}");
                indexed += 1;
            }
        }
        assert!(indexed > 500, "{indexed}");
    }

    #[test]
    fn any_run_of_lines_is_found_however_it_is_spaced() {
        let mut random = fastrand::Rng::with_seed(7);
        let words = ["let x = 1;", "}", "", "  ", "\tcall(é, 名);", "return x", "x"];
        for _ in 0..2_000 {
            let lines: Vec<&str> =
                (0..random.usize(1..12)).map(|_| words[random.usize(..words.len())]).collect();
            let filled = lines.iter().positions(|line| !line.trim().is_empty());
            let Some((first, last)) = filled.filter(|_| random.bool()).minmax().into_option()
            else {
                continue;
            };
            let quote = lines[first..=last].iter().map(|line| line.replace(' ', "  ")).join("\r\n");

            let index = QuoteIndex::from_lines((1..).zip(lines.iter().copied().map(squeeze)));
            let expected = first as u32 + 1..=last as u32 + 1;
            assert!(index.find(&squeeze(&quote)).contains(&expected), "{quote:?} in {lines:?}");
        }
    }
}
