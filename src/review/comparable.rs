//! The findings that a candidate may repeat, by file: those of a model that are open or dismissed.

use std::collections::{BTreeSet, HashMap, HashSet};

use itertools::Itertools;

use crate::report::{Finding, FindingId, FindingSource, FindingState};

#[derive(Default)]
pub struct ComparableFindings {
    by_path: HashMap<String, BTreeSet<FindingId>>,
    /// Every file that a finding has been in during this run.
    paths_by_id: HashMap<FindingId, HashSet<String>>,
    /// Those whose code was not found again, and so may have moved to any file.
    unplaced: BTreeSet<FindingId>,
}

pub fn is_comparable(finding: &Finding) -> bool {
    matches!(finding.state, FindingState::Open | FindingState::Dismissed)
        && finding.source == FindingSource::Model
}

impl ComparableFindings {
    /// Takes note of `finding` as it is now.
    pub fn update(&mut self, finding: &Finding) {
        let (id, is_listed) = (&finding.id, is_comparable(finding));
        let set = |ids: &mut BTreeSet<FindingId>, is_in| match is_in {
            true => ids.insert(id.clone()),
            false => ids.remove(id),
        };
        let paths = self.paths_by_id.entry(id.clone()).or_default();
        paths.extend(finding.locations().map(|it| &it.path).chain(&finding.raised_for).cloned());
        for path in paths.iter() {
            set(self.by_path.entry(path.clone()).or_default(), is_listed);
        }
        set(&mut self.unplaced, is_listed && finding.place.outdated);
    }

    /// Those that may be in the files of `candidates`, the candidates included.
    pub fn in_files_of<'a>(&'a self, candidates: &[Finding]) -> IdSets<'a> {
        let paths = candidates.iter().flat_map(Finding::paths).unique();
        let in_files = paths.filter_map(|path| self.by_path.get(path));
        IdSets([&self.unplaced].into_iter().chain(in_files).collect())
    }
}

/// The union of some sets, of which only a few members are ever wanted.
pub struct IdSets<'a>(Vec<&'a BTreeSet<FindingId>>);

impl<'a> IdSets<'a> {
    /// Set after set, so an id may come twice.
    pub fn iter(&self) -> impl Iterator<Item = &'a FindingId> {
        self.0.iter().copied().flatten()
    }

    /// How many ids it has together with `more`, and without `less`.
    pub fn count(&self, more: &[&FindingId], less: &HashSet<&FindingId>) -> usize {
        let Some(largest) = self.0.iter().copied().max_by_key(|it| it.len()) else { return 0 };
        let smaller = self.0.iter().copied().filter(|it| !std::ptr::eq(*it, largest));
        let rest = smaller.flatten().chain(more.iter().copied());
        let rest = rest.filter(|id| !largest.contains(id) && !less.contains(id)).unique();
        largest.len() - less.iter().filter(|id| largest.contains(id)).count() + rest.count()
    }
}
