//! Turns what another run concluded into observations, for a state that it may not have known.
//!
//! The run may have overlapped with another, run in a job with no state, or reviewed the same
//! code on another branch. No verifier is at hand here, so in doubt both findings are kept.

use std::cell::LazyCell;
use std::collections::HashSet;

use itertools::Itertools;

use super::dismissal::Dismissal;
use super::identity::{dismissal_covers, new_id, same_body, same_code, same_place, same_title};
use super::nearby::PlaceIndex;
use super::quote_index::without_layout;
use super::reconcile::{Fact, Observation, Observations, reconcile};
use super::state::ReviewState;
use crate::report::{Finding, FindingId, FindingState, Report};

/// All that `report` says about findings and files, in the ids of `state`.
pub fn observations_of(report: &Report, state: &ReviewState) -> Observations {
    let is_absent = report.lacks();
    let mut findings = adopt(report.all_findings(), state, &is_absent);
    let mentioned: HashSet<_> = findings.iter().map(|seen| seen.finding.id.clone()).collect();
    let unmentioned = state.findings().filter(|known| {
        !mentioned.contains(&known.id) && !known.is_stub() && report.subject.covers(known.home())
    });
    let (open, closed): (Vec<_>, Vec<_>) = unmentioned.partition(|known| known.is_open());
    let announced = open.iter().copied().filter(|known| !state.unannounced.contains(&known.id));
    let quiet = likely_repeats(&findings, announced.collect(), state);

    // The run did not know these, so nothing says where their code is in the commit that it saw.
    let is_other_commit = state.head() != report.subject.head.as_ref();
    findings.extend(open.into_iter().cloned().map(|mut finding| {
        finding.place.outdated |= is_other_commit;
        finding.outside = finding.outside || finding.paths().all(|path| is_absent(path));
        Observation { finding, fact: Fact::Unknown }
    }));

    // An old review must not stand for a file that goes back to what it was before a fix.
    let fixed = report.closed.iter().filter(|finding| finding.state == FindingState::Fixed);
    let taken_back = fixed.map(|finding| (finding.home().to_owned(), None));
    let finished =
        report.files.iter().filter_map(|it| Some((it.path.clone(), Some(it.fingerprint.clone()?))));
    let rejected = closed.into_iter().filter(|known| known.state == FindingState::Rejected);
    Observations {
        findings,
        reviewed: taken_back.chain(finished).chain(report.marks.clone()).collect(),
        habits: report.habits.clone(),
        quiet,
        forgotten: rejected.map(|known| known.id.clone()).collect(),
        summary: report.summary.clone(),
        walkthrough: report.walkthrough.clone(),
        is_whole: report.is_whole(),
    }
}

/// Those of `new` that stand on the code of an `announced` finding of the same kind. No verifier has
/// compared the two, so both are kept, but the second gets no comment.
fn likely_repeats(
    new: &[Observation],
    announced: PlaceIndex,
    state: &ReviewState,
) -> Vec<FindingId> {
    let repeats = new.iter().map(|seen| &seen.finding).filter(|new| {
        in_file_near(new, &announced, state).any(|known| {
            known.category == new.category
                && known.severity >= new.severity
                && is_on_code_of(known, new)
        })
    });
    repeats.map(|new| new.id.clone()).collect()
}

impl From<&Report> for ReviewState {
    fn from(report: &Report) -> Self {
        reconcile_report(Self::default(), report)
    }
}

/// `state` after `report`, where nobody has to be told of the difference.
pub fn reconcile_report(state: ReviewState, report: &Report) -> ReviewState {
    let observations = observations_of(report, &state);
    reconcile(state, observations, &[]).0
}

/// Takes into `state` that of a run which began at the same time, and so knew nothing of it.
/// `receipt` names `other`, whose cost counts once however often it is merged.
pub fn merge_states(state: &mut ReviewState, other: &ReviewState, receipt: &str) {
    state.charge(Some(receipt), other.spent);
    let theirs = adopt(other.findings(), state, |_| false);
    state.fill_in(theirs.into_iter().map(|seen| seen.finding));
}

/// An audit's `cache`, with the findings and the ids of its `published` copy. Either may know
/// findings that the other does not, after a night on which one of them was lost or unreadable.
pub fn with_published(
    cache: ReviewState,
    published: &ReviewState,
    dismissals: &[Dismissal],
    is_gone: impl Fn(&str) -> bool,
) -> ReviewState {
    let mut findings = adopt(cache.findings(), published, is_gone);
    // A rejection is forgotten when its file changes. If it never reached the published copy, that
    // would show the candidate as open for another night, so it is judged again. A verified finding
    // would get no new verdict, so its rejection stays.
    findings.retain(|Observation { finding, .. }| {
        finding.state != FindingState::Rejected
            || !published.finding(&finding.id).is_some_and(|it| it.is_open() && !it.verified)
    });
    let cached: HashSet<_> = findings.iter().map(|seen| seen.finding.id.clone()).collect();
    let observations = Observations { findings, ..Observations::default() };
    let (both, _) = reconcile(published.clone(), observations, dismissals);
    // The cache notes each alert as it is sent, so it knows best.
    let is_unannounced = |id: &FindingId| !cached.contains(id) || cache.unannounced.contains(id);
    let unannounced = both.unannounced.into_iter().filter(is_unannounced).collect();
    ReviewState { findings: both.findings, unannounced, ..cache }
}

/// Gives each of `theirs` the id that `state` has for the same failure, or else one that is free.
/// A finding in a file that `is_gone` may be in any other file now.
pub fn adopt<'a>(
    theirs: impl Iterator<Item = &'a Finding>,
    state: &ReviewState,
    is_gone: impl Fn(&str) -> bool,
) -> Vec<Observation> {
    let code_of = |it: &Finding| (without_layout(&it.place.code), it.scope.clone());
    let homeless = state.findings().filter(|known| is_gone(&known.place.path));
    let homeless = homeless.into_group_map_by(|known| code_of(known));
    let places = LazyCell::new(|| PlaceIndex::from_iter(state.findings()));
    let (same_id, others): (Vec<_>, Vec<_>) =
        theirs.unique_by(|finding| (&finding.id, &finding.place.path)).partition(|finding| {
            state
                .finding(&finding.id)
                .is_some_and(|known| !known.verified || says_the_same(known, finding))
        });
    let mut used: HashSet<_> = same_id.iter().map(|finding| finding.id.clone()).collect();
    let mut adopted = same_id.into_iter().cloned().collect_vec();
    for finding in others {
        let twin = in_file_near(finding, &places, state)
            .filter(|known| is_on_code_of(known, finding))
            .chain(homeless.get(&code_of(finding)).into_iter().flatten().copied())
            .find(|known| says_the_same(known, finding) && !used.contains(&known.id));
        let is_taken = |id: &_| used.contains(id) || state.finding(id).is_some();
        let id = match twin {
            Some(twin) => twin.id.clone(),
            None if is_taken(&finding.id) => new_id(finding, is_taken),
            None => finding.id.clone(),
        };
        used.insert(id.clone());
        adopted.push(Finding { id, ..finding.clone() });
    }
    adopted.into_iter().map(|finding| Observation { finding, fact: Fact::Reported }).collect()
}

/// The findings in `index` whose own place is in the file of `new`, and may be on its code.
fn in_file_near<'a>(
    new: &'a Finding,
    index: &'a PlaceIndex,
    state: &'a ReviewState,
) -> impl Iterator<Item = &'a Finding> {
    let near = index.near(new).into_iter().filter_map(|id| state.finding(id));
    near.filter(|known| known.place.path == new.place.path)
}

/// The two may be about different commits, so equal code counts as much as equal lines.
fn is_on_code_of(known: &Finding, new: &Finding) -> bool {
    same_code(known, new) || same_place(known, new)
}

fn says_the_same(known: &Finding, new: &Finding) -> bool {
    (same_title(known, new) || same_body(known, new))
        && (known.state != FindingState::Dismissed || dismissal_covers(known, new))
}
