//! Rebuilds a file's two versions from its patches, and from its content where that is at hand.

use anyhow::bail;
use bstr::ByteSlice;
use itertools::Itertools;

use super::GAP;
use super::parse::{FilePatch, PatchHunk};
use crate::repo::LineKind;

/// A patch of a few bytes can name any line number.
const MAX_UNSHOWN_LINES: usize = 5_000_000;
/// Each patch of a series copies the lines of its file once more.
const MAX_COPIED_LINES: usize = 100_000_000;

#[derive(Clone, Copy)]
pub enum Direction {
    Forward,
    Backward,
}

impl<'a> PatchHunk<'a> {
    /// Where the hunk starts, the lines that it expects there, and those that replace them.
    fn sides(&self, direction: Direction) -> (usize, Vec<&'a [u8]>, Vec<&'a [u8]>) {
        let without =
            |kind| self.lines.iter().filter(|line| line.0 != kind).map(|line| line.1).collect();
        match direction {
            Direction::Forward => {
                (self.old_offset, without(LineKind::Added), without(LineKind::Removed))
            }
            Direction::Backward => {
                (self.new_offset, without(LineKind::Removed), without(LineKind::Added))
            }
        }
    }
}

/// A file before and after its patches. Line endings become LF.
pub struct Versions {
    pub old: Vec<u8>,
    pub new: Vec<u8>,
    /// How many lines the hunks lie from where they say, in all.
    pub drift: usize,
}

/// `None` unless `patches` fit `content` in `direction`.
pub fn apply(content: &[u8], patches: &[FilePatch], direction: Direction) -> Option<Versions> {
    let (given, mut drift) = (content.lines().collect_vec(), 0);
    let step = |lines: Vec<_>, patch| apply_one(&lines, patch, direction, &mut drift);
    let (old, new) = match direction {
        Direction::Forward => (join(&given), join(&patches.iter().try_fold(given.clone(), step)?)),
        Direction::Backward => {
            (join(&patches.iter().rev().try_fold(given.clone(), step)?), join(&given))
        }
    };
    Some(Versions { old, new, drift })
}

fn apply_one<'a>(
    lines: &[&'a [u8]],
    patch: &FilePatch<'a>,
    direction: Direction,
    drift: &mut usize,
) -> Option<Vec<&'a [u8]>> {
    let (mut result, mut copied) = (Vec::new(), 0);
    for hunk in &patch.hunks {
        let (offset, expected, replacement) = hunk.sides(direction);
        let last = lines.len().checked_sub(expected.len())?;
        // The file may have gained or lost lines since the patch was made.
        let mut nearest_first =
            (offset.max(copied)..=last).interleave((copied..offset.min(last + 1)).rev());
        let at = nearest_first.find(|&at| lines[at..at + expected.len()] == expected)?;
        *drift += at.abs_diff(offset);
        result.extend(lines[copied..at].iter().chain(&replacement));
        copied = at + expected.len();
    }
    result.extend(&lines[copied..]);
    Some(result)
}

#[derive(Clone, Copy)]
enum Line<'a> {
    /// This line of the old version.
    Old(usize),
    Added(&'a [u8]),
}

/// Both versions as far as `patches` show them. Every other line is [`GAP`] and a number that it
/// has in both. `unshown` counts those lines over the whole patch.
pub fn excerpts(patches: &[FilePatch], unshown: &mut usize) -> anyhow::Result<(Vec<u8>, Vec<u8>)> {
    let mut old: Vec<Option<&[u8]>> = Vec::new();
    let mut current: Vec<Line> = Vec::new();
    for patch in patches {
        if current.len().saturating_mul(patches.len()) > MAX_COPIED_LINES {
            bail!("the series changes {} too often. Review it as one diff", patch.new_name);
        }
        let (mut next, mut copied) = (Vec::new(), 0);
        for hunk in &patch.hunks {
            let end = hunk.old_offset
                + hunk.lines.iter().filter(|line| line.0 != LineKind::Added).count();
            *unshown += hunk.old_offset.saturating_sub(current.len());
            if hunk.old_offset < copied {
                bail!(
                    "the patch is damaged: the hunks of {} overlap or are out of order",
                    patch.new_name
                );
            } else if *unshown > MAX_UNSHOWN_LINES {
                bail!(
                    "the patch skips over more than {MAX_UNSHOWN_LINES} lines. Review it inside its repository"
                );
            }
            while current.len() < end {
                current.push(Line::Old(old.len()));
                old.push(None);
            }
            next.extend(&current[copied..hunk.old_offset]);
            copied = hunk.old_offset;
            for &(kind, text) in &hunk.lines {
                if kind == LineKind::Added {
                    next.push(Line::Added(text));
                    continue;
                }
                if let Line::Old(at) = current[copied] {
                    old[at] = Some(text);
                }
                next.extend((kind == LineKind::Context).then_some(current[copied]));
                copied += 1;
            }
        }
        next.extend(&current[copied..]);
        current = next;
    }
    let write = |lines: &mut dyn Iterator<Item = Line>| {
        let text = |line| match line {
            Line::Added(text) => text.to_vec(),
            Line::Old(at) => {
                old[at].map_or_else(|| format!("{GAP}{at}").into_bytes(), <[u8]>::to_vec)
            }
        };
        lines.flat_map(|line| text(line).into_iter().chain([b'\n'])).collect()
    };
    Ok((write(&mut (0..old.len()).map(Line::Old)), write(&mut current.into_iter())))
}

fn join(lines: &[&[u8]]) -> Vec<u8> {
    lines.iter().flat_map(|line| line.iter().chain(b"\n")).copied().collect()
}
