//! The findings of one run, earlier ones included, and which of them still need a verdict.
//!
//! It turns what finders and verifiers say into facts. `reconcile` draws the conclusions.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::comparable::{ComparableFindings, is_comparable};
use crate::agent::{Ruling, Verdict};
use crate::findings::identity::{
    adds_to, dismissal_covers, merge, new_id, same_body, same_code, same_place, same_title,
};
use crate::findings::{
    Fact, Locator, Observation, Observations, PlaceIndex, ReviewState, reconcile,
};
use crate::report::FindingState::{Dismissed, Fixed, Open, Rejected};
use crate::report::{Finding, FindingId, FindingSource, Fingerprint, Place};

/// How many findings a verifier is shown beside those on its candidates' own lines.
const KNOWN_SHOWN: usize = 16;
/// How many of those may be from files that its candidates do not name.
const UNRELATED_SHOWN: usize = 4;
/// A stored state may have findings that were merged into each other.
const MAX_MERGE_CHAIN: usize = 16;

pub struct FindingSet {
    locator: Arc<Locator>,
    state: ReviewState,
    places: PlaceIndex,
    comparable: ComparableFindings,
    /// The ids that this run raised, oldest first. All others are from earlier runs.
    raised: Vec<FindingId>,
    is_raised: HashSet<FindingId>,
    /// Open findings with no verdict on the code as it is now, and fixed ones that may be back.
    awaiting: BTreeSet<FindingId>,
    /// Findings that are said to repeat another. They merge once both have their verdicts.
    repeats: Vec<(FindingId, FindingId)>,
    /// What changed since the last checkpoint.
    unsaved: BTreeSet<FindingId>,
}

impl FindingSet {
    pub fn new(locator: Arc<Locator>, state: ReviewState) -> Self {
        let (places, comparable, raised, is_raised, awaiting, repeats, unsaved) =
            Default::default();
        Self { locator, state, places, comparable, raised, is_raised, awaiting, repeats, unsaved }
    }

    pub fn state(&self) -> &ReviewState {
        &self.state
    }

    /// Records a fact, and returns the finding as that leaves it.
    pub fn observe(&mut self, finding: Finding, fact: Fact) -> Finding {
        let id = finding.id.clone();
        let is_unknown = fact == Fact::Unknown;
        let seen = Observations {
            findings: vec![Observation { finding, fact }],
            ..Observations::default()
        };
        (self.state, _) = reconcile(std::mem::take(&mut self.state), seen, &[]);
        let now = self.get(&id).clone();
        let lacks_verdict = match now.state {
            Open => is_unknown || (!now.verified && !now.outside),
            Fixed => is_unknown,
            Dismissed | Rejected => false,
        };
        match lacks_verdict {
            true => self.awaiting.insert(id.clone()),
            false => self.awaiting.remove(&id),
        };
        self.places.insert(&now);
        self.comparable.update(&now);
        self.unsaved.insert(id);
        now
    }

    /// Takes the findings of one answer, and returns those that are news, with their ids.
    pub fn admit(&mut self, mut answer: Vec<Finding>) -> Vec<Finding> {
        // Equal titles are paired first, so that a second defect on a line cannot take the first one's id.
        answer.sort_by_cached_key(|new| !self.on_lines_of(new).any(|known| same_title(known, new)));
        let mut in_answer = HashSet::new();
        answer.into_iter().filter_map(|new| self.admit_one(new, &mut in_answer)).collect()
    }

    fn admit_one(&mut self, new: Finding, in_answer: &mut HashSet<FindingId>) -> Option<Finding> {
        // Two findings of one answer are two defects, unless even their titles are the same.
        let says_the_same = |known: &&Finding| match known.source {
            FindingSource::Check => same_title(known, &new) && !in_answer.contains(&known.id),
            // Its code was rewritten, and the same title may now stand for another failure.
            FindingSource::Model
                if known.place.outdated
                    && matches!(known.state, Open | Dismissed)
                    && !same_code(known, &new) =>
            {
                same_body(known, &new) && !in_answer.contains(&known.id)
            }
            FindingSource::Model if new.severity > known.severity => same_title(known, &new),
            FindingSource::Model => {
                same_title(known, &new)
                    || (same_body(known, &new) && !in_answer.contains(&known.id))
            }
        };
        let twins = self.on_lines_of(&new).filter(says_the_same);
        let twin = twins
            .min_by_key(|known| {
                let is_covering = known.state == Dismissed && dismissal_covers(known, &new);
                (!same_title(known, &new), !is_covering, !known.is_open())
            })
            .cloned();
        in_answer.extend(twin.iter().map(|twin| twin.id.clone()));

        // A finding of which only the id was kept is known again by that id.
        let is_this = |known: &Finding| {
            known.is_stub() && (known.state != Dismissed || dismissal_covers(known, &new))
        };
        let fresh_id =
            || new_id(&new, |id| self.state.finding(id).is_some_and(|known| !is_this(known)));
        let id = match twin {
            Some(twin) if twin.state == Dismissed && dismissal_covers(&twin, &new) => {
                self.refresh(twin, new);
                return None;
            }
            Some(twin) if twin.state == Dismissed => fresh_id(),
            Some(twin) if twin.source == FindingSource::Check || twin.state == Fixed => twin.id,
            Some(twin) if twin.state == Rejected && !self.is_raised.contains(&twin.id) => twin.id,
            Some(twin) if new.severity <= twin.severity => {
                self.refresh(twin, new);
                return None;
            }
            // A graver grade needs a verdict of its own.
            Some(twin) => {
                let id = fresh_id();
                self.repeats.push((id.clone(), twin.id));
                id
            }
            None => fresh_id(),
        };
        in_answer.insert(id.clone());
        if self.is_raised.insert(id.clone()) {
            self.raised.push(id.clone());
        }
        Some(self.observe(Finding { id, ..new }, Fact::Present)).filter(Finding::is_open)
    }

    /// A repeat tells where a finding's code is now, and restores text that was cut for storage.
    fn refresh(&mut self, mut known: Finding, repeat: Finding) {
        if known.state == Rejected
            || !(known.place.outdated || known.outside || known.body.is_empty())
        {
            return;
        }
        if known.place.outdated {
            (known.place, known.scope, known.suggestion) =
                (repeat.place, repeat.scope, repeat.suggestion);
        }
        if known.body.is_empty() {
            (known.title, known.body) = (repeat.title, repeat.body);
        }
        let fact = if self.awaiting.contains(&known.id) { Fact::Unknown } else { Fact::Present };
        // It was judged inside the diff of another base. From now on it counts for this change.
        if known.outside && fact == Fact::Present {
            self.locator.stamper.stamp(&mut known);
        }
        self.observe(Finding { outside: false, ..known }, fact);
    }

    /// The findings that `candidates` may repeat: all on their lines, then others of their files,
    /// then the latest. Also returns how many of their files' findings that leaves out.
    pub fn known(&self, candidates: &[Finding]) -> (Vec<Finding>, usize) {
        let stands = |known: &&Finding| {
            is_comparable(known) && candidates.iter().all(|candidate| candidate.id != known.id)
        };
        let in_files = self.comparable.in_files_of(candidates);
        let latest = self.raised.iter().rev().filter(|id| stands(&self.get(id)));
        let latest = latest.take(UNRELATED_SHOWN).collect_vec();
        let others = in_files.iter().chain(latest.iter().copied()).unique();
        let others = others.map(|id| self.get(id)).filter(stands).take(KNOWN_SHOWN);
        let on_lines =
            candidates.iter().flat_map(|candidate| self.on_lines_of(candidate)).filter(stands);
        let shown = on_lines.chain(others).unique_by(|known| &known.id).collect_vec();
        let listed = shown.iter().copied().chain(candidates).map(|it| &it.id).collect();
        let unlisted = in_files.count(&latest, &listed);
        // A verifier names the first that fits, and a repeat of an announced one matters most.
        let shown = shown.into_iter().sorted_by_key(|known| {
            (
                self.state.unannounced.contains(&known.id),
                known.state == Dismissed,
                self.is_raised.contains(&known.id),
            )
        });
        (shown.cloned().collect(), unlisted)
    }

    /// Takes over what covers a candidate, unless a merge has settled it meanwhile.
    pub fn note_cover(&mut self, Finding { id, precedent, already_said, .. }: Finding) {
        if self.awaiting.contains(&id) {
            self.observe(
                Finding { precedent, already_said, ..self.get(&id).clone() },
                Fact::Unknown,
            );
        }
    }

    /// Records a verdict on the code as it is now, and returns the findings that this changed.
    /// `moved_to` is where the verifier says that the failure is now.
    pub fn settle(
        &mut self,
        id: &FindingId,
        verdict: Verdict,
        moved_to: Option<Place>,
    ) -> Vec<Finding> {
        // A merge has settled it meanwhile.
        if !self.awaiting.contains(id) {
            return Vec::new();
        }
        let mut finding = self.get(id).clone();
        let fact = match verdict.verdict {
            Ruling::Rejected => {
                self.locator.stamper.stamp_refuted(&mut finding);
                Fact::Refuted {
                    reason: verdict.reason,
                    code_changed: !self.locator.stamper.is_as_judged(&finding),
                }
            }
            Ruling::Confirmed => {
                // A later verdict says whether it is still there. It does not grade it again.
                if !finding.verified {
                    finding.severity = verdict.severity.unwrap_or(finding.severity);
                    finding.suggestion.take_if(|_| verdict.bad_suggestion == Some(true));
                    let title = verdict.title.map(|title| title.split_whitespace().join(" "));
                    finding.title = title.filter(|it| !it.is_empty()).unwrap_or(finding.title);
                    finding.body =
                        verdict.body.filter(|body| !body.trim().is_empty()).unwrap_or(finding.body);
                }
                (finding.verified, finding.reason) = (true, Some(verdict.reason));
                self.locator.place_again(&mut finding, moved_to);
                self.locator.stamper.stamp(&mut finding);
                let other = verdict.same_as.map(|other| FindingId(other.trim().to_owned()));
                self.repeats.extend(
                    other
                        .filter(|other| self.state.finding(other).is_some())
                        .map(|other| (id.clone(), other)),
                );
                Fact::Present
            }
        };
        [self.observe(finding, fact)].into_iter().chain(self.merge_repeats(false)).collect()
    }

    /// The findings that still need a verdict, in the order of their places.
    pub fn awaiting(&self) -> impl Iterator<Item = &Finding> {
        let awaiting = self.awaiting.iter().map(|id| self.get(id));
        awaiting.sorted_by_key(|finding| (&finding.place.path, finding.place.line))
    }

    /// Those that this run's finders did not raise, and so no verifier has been asked about.
    pub fn due_for_recheck(&self) -> Vec<Finding> {
        self.awaiting().filter(|finding| !self.is_raised.contains(&finding.id)).cloned().collect()
    }

    /// The `finished` files, and the findings that changed since the last checkpoint.
    pub fn checkpoint(&mut self, finished: Vec<(String, Fingerprint)>) -> ReviewState {
        self.state.part(&std::mem::take(&mut self.unsaved), finished)
    }

    pub fn finish(mut self) -> ReviewState {
        self.merge_repeats(true);
        self.state
    }

    /// Merges the repeats that have their verdicts, or at the end all. Returns what changed.
    fn merge_repeats(&mut self, is_the_end: bool) -> Vec<Finding> {
        let mut changed = Vec::new();
        for (id, other) in std::mem::take(&mut self.repeats) {
            let [one, other] = [&id, &other].map(|id| self.survivor_of(id).clone());
            // A verifier that has seen a lost finding's failure elsewhere has confirmed it.
            let waits = |it: &Finding| self.awaiting.contains(&it.id) && !it.place.outdated;
            if !is_the_end && (waits(&one) || waits(&other)) {
                self.repeats.push((one.id, other.id));
            } else if one.id != other.id && one.is_open() {
                changed.extend(self.merge(one, other));
            }
        }
        changed
    }

    fn merge(&mut self, one: Finding, other: Finding) -> Vec<Finding> {
        let is_announced = |it: &Finding| !self.state.unannounced.contains(&it.id);
        let precedence = |it: &Finding| {
            (is_announced(it), !self.is_raised.contains(&it.id), it.verified, it.severity)
        };
        let (mut kept, duplicate) = match other.state {
            // A dismissed finding takes over no text, so other words on other lines stay apart.
            Dismissed
                if !other.place.outdated && !same_place(&other, &one) && adds_to(&other, &one) =>
            {
                return Vec::new();
            }
            Dismissed if !is_announced(&one) && dismissal_covers(&other, &one) => (other, one),
            Open if precedence(&one) > precedence(&other) => (one, other),
            Open => (other, one),
            Dismissed | Fixed | Rejected => return Vec::new(),
        };
        if kept.source != duplicate.source
            || !duplicate.verified && duplicate.severity > kept.severity
        {
            return Vec::new();
        }
        merge(&mut kept, &duplicate);
        kept.verified |= duplicate.verified;
        kept.outside &= duplicate.outside;
        self.locator.stamper.stamp(&mut kept);
        let repeats = Fact::Repeats(kept.id.clone());
        vec![self.observe(kept, Fact::Present), self.observe(duplicate, repeats)]
    }

    /// The finding that `id` was merged into, or else that finding itself.
    fn survivor_of(&self, id: &FindingId) -> &Finding {
        let merged_into = |it: &&Finding| self.state.finding(it.same_as.as_ref()?);
        let chain = std::iter::successors(Some(self.get(id)), merged_into);
        chain.take(MAX_MERGE_CHAIN).last().expect("the chain begins with the finding")
    }

    fn get(&self, id: &FindingId) -> &Finding {
        self.state.finding(id).expect("a run drops no finding")
    }

    fn on_lines_of<'a>(&'a self, new: &'a Finding) -> impl Iterator<Item = &'a Finding> {
        let near = self.places.near(new).into_iter().map(|id| self.get(id));
        near.filter(|known| same_place(known, new))
    }
}
