//! Where in the diff a finding's comment goes.

use std::ops::{Range, RangeInclusive};

use crate::forge::{Comparison, DiffSide};
use crate::repo::Change;
use crate::report::{Anchor, Place};

/// Lines of one hunk, which the host accepts a comment on.
#[derive(Debug, PartialEq)]
pub struct Placement {
    pub side: DiffSide,
    pub lines: RangeInclusive<u32>,
    /// These are all the finding's lines and no others, so a suggestion may replace them.
    pub exact: bool,
}

impl Placement {
    /// `None` when no line of `place` is in the diff.
    pub fn of(place: &Place, comparison: &Comparison, change: &Change) -> Option<Self> {
        let side = match place.anchor {
            Anchor::Exact | Anchor::Removed => DiffSide::New,
            Anchor::DeletedFile => DiffSide::Old,
            Anchor::Unfound => return None,
        };
        if let Some(hunks) = comparison.hunks.get(&(place.path.clone(), side)) {
            return Self::within(place, side, hunks);
        }
        // Past the files that the host lists, our own diff stands in for its.
        let hunks = change.hunks(change.file(&place.path).filter(|_| comparison.is_cut)?);
        let ranges = hunks.iter().map(|hunk| match side {
            DiffSide::New => hunk.new_range(),
            DiffSide::Old => hunk.old_range(),
        });
        Self::within(place, side, &ranges.collect::<Vec<_>>())
    }

    /// A range may not leave its hunk, so it is cut to the first one that it touches.
    fn within(place: &Place, side: DiffSide, hunks: &[Range<u32>]) -> Option<Self> {
        hunks.iter().find_map(|hunk| {
            let lines = place.line.max(hunk.start)..=place.end_line.min(hunk.end.checked_sub(1)?);
            let exact = lines == (place.line..=place.end_line) && place.anchor == Anchor::Exact;
            (!lines.is_empty()).then_some(Self { side, lines, exact })
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_placement_is_the_findings_own_lines_within_one_hunk(
            line in 1..40_u32, length in 0..30_u32, start in 0..20_u32, size in 0..9_u32,
        ) {
            let place = Place { line, end_line: line + length, ..Place::default() };
            let hunks = [start..start + size, 30..37];
            let in_diff = |line: u32| hunks.iter().position(|hunk| hunk.contains(&line));
            match Placement::within(&place, DiffSide::New, &hunks) {
                None => prop_assert!((line..=place.end_line).all(|line| in_diff(line).is_none())),
                Some(Placement { lines, exact, .. }) => {
                    let (first, last) = lines.into_inner();
                    prop_assert!(line <= first && first <= last && last <= place.end_line);
                    prop_assert!(in_diff(first).is_some() && in_diff(first) == in_diff(last));
                    prop_assert_eq!(exact, last - first == length);
                }
            }
        }
    }
}
