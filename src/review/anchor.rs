//! Finds quoted code in a file. A model's line number only breaks ties.

use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::repo::{Change, ChangeKind, Hunk, LineKind, Side, Text};
use crate::report::{Anchor, Place};

/// A shorter line, such as `}`, identifies nothing by itself.
const MIN_DISTINCT_CHARS: usize = 8;

/// Where `quote` is. When it is nowhere, the place repeats the model's word and says so.
pub fn anchor(change: &Change, written_path: &str, line: u32, quote: &str) -> Place {
    let path = resolve_path(change, written_path);
    let file = change.file(&path);
    let hunks = file.map(|file| change.hunks(file)).unwrap_or_default();
    let deleted = file.is_some_and(|file| matches!(file.kind, ChangeKind::Deleted));
    let text = change.snapshot.read(if deleted { Side::Old } else { Side::New }, &path).ok();
    let (kept, removed) =
        (text.as_deref().map(Haystack::of).unwrap_or_default(), Haystack::removed(&hunks));

    let in_diff = |number: u32| hunks.iter().any(|hunk| hunk.new_range().contains(&number));
    let distance = |lines: &RangeInclusive<u32>| match lines.start().abs_diff(line) {
        _ if lines.contains(&line) => 0,
        far if in_diff(*lines.start()) || in_diff(*lines.end()) => far,
        far => far.saturating_add(1_000),
    };
    let best = readings(quote).into_iter().find_map(|reading| {
        let present =
            kept.find(&reading).into_iter().map(|lines| (distance(&lines), lines, Anchor::Exact));
        // An edited line is on both sides, a few lines apart, and the new one is meant.
        let gone = removed.find(&reading).into_iter().filter(|_| !deleted);
        let gone = gone.map(|lines| {
            (distance(&lines).saturating_add(4), *lines.start()..=*lines.start(), Anchor::Removed)
        });
        present.chain(gone).min_by_key(|(distance, ..)| *distance)
    });

    match (best, text) {
        (Some((_, lines, anchor)), Some(text)) => {
            place_at(&path, &text, lines, if deleted { Anchor::DeletedFile } else { anchor })
        }
        _ => Place {
            path,
            line: line.max(1),
            end_line: line.max(1),
            code: quote.to_owned(),
            anchor: Anchor::Unfound,
        },
    }
}

pub fn place_at(path: &str, text: &Text, lines: RangeInclusive<u32>, anchor: Anchor) -> Place {
    let within = |line: u32| line.clamp(1, text.line_count().max(1));
    let (line, end_line) = (within(*lines.start()), within(*lines.end().max(lines.start())));
    Place { path: path.to_owned(), line, end_line, code: text.lines(line..=end_line), anchor }
}

/// The file that a model means, through the slips that models make.
pub fn resolve_path(change: &Change, written: &str) -> String {
    let exists =
        |path: &str| change.file(path).is_some() || change.snapshot.read(Side::New, path).is_ok();
    let plain = written.trim().trim_start_matches("./").trim_start_matches('/');
    let unprefixed = ["a/", "b/"].into_iter().filter_map(|prefix| plain.strip_prefix(prefix));
    if let Some(path) = [written, plain].into_iter().chain(unprefixed).find(|path| exists(path)) {
        return path.to_owned();
    }
    let paths = change.files.iter().map(|file| file.path.as_str());
    let alike = paths.filter(|path| {
        path.ends_with(&format!("/{plain}")) || crate::agent::listing::path(path) == plain
    });
    change.renamed_to(plain).or(alike.exactly_one().ok()).unwrap_or(plain).to_owned()
}

/// What a quote may stand for, most literal first.
fn readings(quote: &str) -> Vec<String> {
    let unnumbered = |line: &str| {
        let rest =
            line.trim_start().trim_start_matches(|character: char| character.is_ascii_digit());
        rest.strip_prefix(['+', '-']).unwrap_or(rest).to_owned()
    };
    let new_side = quote.lines().filter(|line| !line.starts_with('-')).map(unnumbered).join("\n");
    let either_side = quote.lines().map(unnumbered).join("\n");
    // A quote with an elision or a slip in one line still has its other lines.
    let lines = either_side.lines().map(squeeze).filter(|line| line.len() >= MIN_DISTINCT_CHARS);
    let longest_first = lines.sorted_by_key(|line| std::cmp::Reverse(line.len())).take(8);
    [quote, &new_side, &either_side]
        .map(squeeze)
        .into_iter()
        .chain(longest_first)
        .unique()
        .collect()
}

/// Without white space, which quotes rarely get right.
pub fn squeeze(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Squeezed lines, joined, that still know their numbers.
#[derive(Default)]
pub struct Haystack {
    text: String,
    /// The offset at which each line ends, and its number.
    ends: Vec<(usize, u32)>,
}

impl Haystack {
    pub fn of(text: &Text) -> Self {
        Self::from_lines(
            (1..=text.line_count()).filter_map(|number| Some((number, text.line(number)?))),
        )
    }

    /// The removed lines, each numbered as the line of the new file that follows its gap.
    fn removed(hunks: &[Hunk]) -> Self {
        Self::from_lines(hunks.iter().flat_map(|hunk| {
            let mut next = hunk.new_range().start;
            hunk.lines.iter().filter_map(move |line| {
                next = line.new.map_or(next, |number| number + 1);
                matches!(line.kind, LineKind::Removed).then_some((next, line.text.as_str()))
            })
        }))
    }

    fn from_lines<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Self {
        let mut haystack = Self::default();
        for (number, line) in lines {
            haystack.text.extend(line.split_whitespace());
            haystack.ends.push((haystack.text.len(), number));
        }
        haystack
    }

    /// The lines of each occurrence of a squeezed `needle`, overlapping ones too.
    pub fn find(&self, needle: &str) -> Vec<RangeInclusive<u32>> {
        let line_at =
            |offset: usize| self.ends[self.ends.partition_point(|(end, _)| *end <= offset)].1;
        let finder = memchr::memmem::Finder::new(needle);
        let next = |from: usize| Some(from + finder.find(self.text.as_bytes().get(from..)?)?);
        let starts =
            std::iter::successors(next(0).filter(|_| !needle.is_empty()), |start| next(start + 1));
        starts.map(|start| line_at(start)..=line_at(start + needle.len() - 1)).dedup().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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

            let haystack = Haystack::from_lines((1..).zip(lines.iter().copied()));
            let expected = first as u32 + 1..=last as u32 + 1;
            assert!(haystack.find(&squeeze(&quote)).contains(&expected), "{quote:?} in {lines:?}");
        }
    }
}
