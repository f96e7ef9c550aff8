//! Where in the diff a finding's comment goes.

use std::ops::Range;

use serde_json::{Value, json};

use super::Comparison;
use super::comparison::DiffSide;
use crate::repo::Change;
use crate::report::{Anchor, Place};

/// Lines of one hunk, which GitHub accepts a comment on.
#[derive(Debug, PartialEq)]
pub(super) struct Placement {
    side: DiffSide,
    first: u32,
    last: u32,
    /// These are all the finding's lines and no others, so a suggestion may replace them.
    pub exact: bool,
}

impl Placement {
    /// `None` when no line of `place` is in the diff.
    pub fn of(place: &Place, comparison: &Comparison, change: &Change) -> Option<Self> {
        let side = match place.anchor {
            Anchor::Exact | Anchor::Removed => DiffSide::Right,
            Anchor::DeletedFile => DiffSide::Left,
            Anchor::Unfound => return None,
        };
        Self::within(place, side, &comparison.hunks(change, &place.path, side))
    }

    /// A range may not leave its hunk, so it is cut to the first one that it touches.
    fn within(place: &Place, side: DiffSide, hunks: &[Range<u32>]) -> Option<Self> {
        hunks.iter().find_map(|hunk| {
            let first = place.line.max(hunk.start);
            let last = place.end_line.min(hunk.end.checked_sub(1)?);
            let whole = (first, last) == (place.line, place.end_line);
            let exact = whole && place.anchor == Anchor::Exact;
            (first <= last).then_some(Self { side, first, last, exact })
        })
    }

    /// A comment on these lines, as the REST API takes it.
    pub fn comment(&self, path: &str, body: &str) -> Value {
        let mut comment =
            json!({ "path": path, "body": body, "line": self.last, "side": self.side });
        if self.first < self.last {
            comment["start_line"] = self.first.into();
            comment["start_side"] = json!(self.side);
        }
        comment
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
            match Placement::within(&place, DiffSide::Right, &hunks) {
                None => prop_assert!((line..=place.end_line).all(|line| in_diff(line).is_none())),
                Some(Placement { first, last, exact, .. }) => {
                    prop_assert!(line <= first && first <= last && last <= place.end_line);
                    prop_assert!(in_diff(first).is_some() && in_diff(first) == in_diff(last));
                    prop_assert_eq!(exact, last - first == length);
                }
            }
        }
    }
}
