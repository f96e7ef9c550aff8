//! Narrows down what may be at the same place as a finding, so that it is not compared with all.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;

use super::quote_index::without_layout;
use crate::report::{Finding, FindingId};

const LINES_A_BUCKET: u32 = 16;
/// What is on more buckets than this counts as being everywhere in its file.
const MAX_BUCKETS: u32 = 64;

/// Items by the lines that they are on.
#[derive(Clone)]
pub struct LineMap<T>(HashMap<String, BTreeMap<Option<u32>, BTreeSet<T>>>);

impl<T> Default for LineMap<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T: Ord + Clone> LineMap<T> {
    pub fn insert(&mut self, path: &str, lines: RangeInclusive<u32>, item: &T) {
        let (file, (first, last)) = (self.0.entry(path.to_owned()).or_default(), buckets(lines));
        let mut add = |bucket| _ = file.entry(bucket).or_default().insert(item.clone());
        match last - first < MAX_BUCKETS {
            true => (first..=last).map(Some).for_each(add),
            false => add(None),
        }
    }

    /// All items on `lines` and some that are only near, in no order and perhaps more than once.
    pub fn near(
        &self,
        path: &str,
        lines: RangeInclusive<u32>,
    ) -> impl Iterator<Item = &T> + use<'_, T> {
        let (first, last) = buckets(lines);
        self.0.get(path).into_iter().flat_map(move |file| {
            let on_lines = file.range(Some(first)..=Some(last)).map(|(_, items)| items);
            on_lines.chain(file.get(&None)).flatten()
        })
    }
}

/// A saved report may have lines in the wrong order.
fn buckets(lines: RangeInclusive<u32>) -> (u32, u32) {
    let (one, other) = (lines.start() / LINES_A_BUCKET, lines.end() / LINES_A_BUCKET);
    (one.min(other), one.max(other))
}

/// The ids of findings, under everything by which `same_place` and `same_code` can match them.
#[derive(Default)]
pub struct PlaceIndex {
    by_lines: LineMap<FindingId>,
    by_code: HashMap<(String, String), BTreeSet<FindingId>>,
    /// Only those whose line numbers say nothing.
    by_definition: HashMap<(String, String), BTreeSet<FindingId>>,
}

impl PlaceIndex {
    /// A finding that has moved is inserted again, and is then listed at both places.
    pub fn insert(&mut self, finding: &Finding) {
        let Finding { id, place, scope, .. } = finding;
        for place in finding.locations() {
            self.by_lines.insert(&place.path, place.line..=place.end_line, id);
        }
        self.by_code.entry(code_key(finding)).or_default().insert(id.clone());
        if (place.outdated || place.code.is_empty()) && !scope.is_empty() {
            let definition = (place.path.clone(), scope.clone());
            self.by_definition.entry(definition).or_default().insert(id.clone());
        }
    }

    /// All that have the same place or code as `new`, and some that do not.
    pub fn near(&self, new: &Finding) -> BTreeSet<&FindingId> {
        let place = &new.place;
        let in_definition = self.by_definition.get(&(place.path.clone(), new.scope.clone()));
        let alike = self.by_code.get(&code_key(new)).into_iter().chain(in_definition).flatten();
        self.by_lines.near(&place.path, place.line..=place.end_line).chain(alike).collect()
    }
}

impl<'a> FromIterator<&'a Finding> for PlaceIndex {
    fn from_iter<T: IntoIterator<Item = &'a Finding>>(findings: T) -> Self {
        let mut index = Self::default();
        findings.into_iter().for_each(|finding| index.insert(finding));
        index
    }
}

fn code_key(finding: &Finding) -> (String, String) {
    (finding.place.path.clone(), without_layout(&finding.place.code))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::identity::{same_code, same_place};
    use crate::report::{FindingSource, Place};

    #[test]
    fn no_finding_with_the_same_place_or_code_is_missed() {
        let random = &mut fastrand::Rng::with_seed(1);
        let place = |random: &mut fastrand::Rng| {
            let (line, length) = (random.u32(..400), random.choice([0, 0, 3, 40, -20, i32::MAX]));
            Place {
                path: random.choice(["a", "b"]).unwrap().into(),
                line,
                end_line: line.saturating_add_signed(length.unwrap()),
                code: random.choice(["", "f(x)", "f x", "g", "h", "i"]).unwrap().into(),
                outdated: random.u8(..4) == 0,
                ..Place::default()
            }
        };
        let findings = Vec::from_iter((0..300).map(|number| Finding {
            id: FindingId(number.to_string()),
            place: place(random),
            also: (0..random.u8(..2)).map(|_| place(random)).collect(),
            scope: random.choice(["", "f", "g"]).unwrap().into(),
            source: random.choice([FindingSource::Model, FindingSource::Check]).unwrap(),
            ..Finding::default()
        }));
        let index = PlaceIndex::from_iter(&findings);
        for new in &findings {
            let near = index.near(new);
            for known in findings.iter().filter(|it| same_place(it, new) || same_code(it, new)) {
                assert!(near.contains(&known.id), "{known:?} for {new:?}");
            }
        }
    }
}
