//! The only place where a finding changes state. It is pure: callers gather the facts, and this
//! draws the conclusions. ARCHITECTURE.md shows the same rules as a table.

use std::collections::BTreeSet;

use super::dismissal::Dismissal;
use super::state::ReviewState;
use crate::report::FindingState::{self, Dismissed, Fixed, Open, Rejected};
use crate::report::{
    Chapter, Finding, FindingId, FindingSource, Fingerprint, HabitsByModel, Severity,
};

/// What a run, or one step of it, has learned.
#[derive(Debug, Default)]
pub struct Observations {
    pub findings: Vec<Observation>,
    /// Files with a finished review, and marks. `None` takes an earlier one back.
    pub reviewed: Vec<(String, Option<Fingerprint>)>,
    /// New findings that most likely repeat an announced one. They are kept, but are no news.
    pub quiet: Vec<FindingId>,
    /// Rejected candidates whose review no longer stands.
    pub forgotten: Vec<FindingId>,
    pub summary: Option<String>,
    pub walkthrough: Vec<Chapter>,
    pub habits: HabitsByModel,
    /// A model has seen every file, so whatever the state could not hold has been looked for again.
    pub is_whole: bool,
}

#[derive(Debug, Clone)]
pub struct Observation {
    /// The finding with its present place and text. Its own `state` counts only as `fact` says.
    pub finding: Finding,
    pub fact: Fact,
}

/// What is known about a finding's failure.
#[derive(Debug, Clone, PartialEq)]
pub enum Fact {
    /// A finder or a check raised it, a verifier confirmed it, or its code is as it was then.
    Present,
    /// Its code has changed, and no verifier has judged it since.
    Unknown,
    /// A verifier says that the failure is not there.
    Refuted { reason: String, code_changed: bool },
    /// Its code was deleted outright, or the check that raised it no longer does.
    Removed,
    /// It describes the same failure as this other finding, which took over whatever it added.
    Repeats(FindingId),
    /// Nothing new. It has the state in which this run or another one left it, by these same rules.
    Reported,
}

/// What one call of [`reconcile`] changed, for those who tell people about it.
#[derive(Debug, Default)]
pub struct Delta {
    /// New findings, and fixed ones that came back.
    pub opened: BTreeSet<FindingId>,
    pub fixed: BTreeSet<FindingId>,
    /// Open findings that a merge gave more text or a graver severity.
    pub extended: BTreeSet<FindingId>,
}

pub fn reconcile(
    previous: ReviewState,
    observations: Observations,
    dismissals: &[Dismissal],
) -> (ReviewState, Delta) {
    let (mut state, mut delta) = (previous, Delta::default());
    observations.forgotten.iter().for_each(|id| _ = state.findings.remove(id));
    for Observation { finding, fact } in observations.findings {
        let before = state.findings.remove(&finding.id);
        let after = transition(before.as_ref(), finding, fact);
        record(before.as_ref(), &after, &mut state, &mut delta);
        state.findings.insert(after.id.clone(), after);
    }
    for dismissal @ Dismissal { id, .. } in dismissals {
        if let Some(finding) = state.findings.get_mut(id).filter(|finding| finding.is_open()) {
            (finding.state, finding.reason) = (Dismissed, dismissal.as_recorded());
            delta.opened.remove(id);
            state.unannounced.remove(id);
        }
    }
    for id in observations.quiet.iter().filter(|id| delta.opened.remove(id)) {
        state.unannounced.remove(id);
    }
    for (path, fingerprint) in observations.reviewed {
        state.reviewed.set(path, fingerprint);
    }
    state.habits.extend(observations.habits);
    state.summary = observations.summary.or(state.summary);
    if !observations.walkthrough.is_empty() {
        state.walkthrough = observations.walkthrough;
    }
    if observations.is_whole {
        state.findings.retain(|_, finding| !finding.is_stub() || finding.state == Dismissed);
        (state.has_gaps, state.unreadable) = (false, 0);
    }
    (state, delta)
}

/// The finding after `fact`. `seen` is what the run saw of it, and `before` what the state held.
fn transition(before: Option<&Finding>, seen: Finding, fact: Fact) -> Finding {
    let Some(before) = before else {
        return if fact == Fact::Reported { seen } else { Finding { state: Open, ..seen } };
    };
    let close = |state: FindingState, reason: String, finding: Finding| {
        let mut closed = Finding { state, reason: Some(reason), outside: false, ..finding };
        closed.place.outdated |= state == Fixed;
        closed
    };
    match (before.state, fact) {
        (Dismissed, _) => Finding { state: Dismissed, reason: before.reason.clone(), ..seen },
        // The other run rejected a fresh candidate with the same id. That does not undo a verdict
        // that it never saw.
        (Open | Fixed, Fact::Reported)
            if seen.state == Rejected && before.verified && !seen.verified =>
        {
            before.clone()
        }
        (_, Fact::Reported) => seen,
        (Fixed | Rejected, Fact::Present) if before.reason == seen.reason => {
            Finding { state: Open, reason: None, ..seen }
        }
        (_, Fact::Present) | (Open, Fact::Unknown) => Finding { state: Open, ..seen },
        (Open, Fact::Refuted { reason, code_changed: true }) if before.verified => {
            close(Fixed, reason, seen)
        }
        (Fixed, Fact::Refuted { reason, .. }) => close(Fixed, reason, seen),
        (Fixed, Fact::Unknown) => Finding { state: Fixed, ..seen },
        (Open, Fact::Refuted { reason, .. }) => close(Rejected, reason, seen),
        (Open, Fact::Removed) => {
            let reason = match before.source {
                FindingSource::Model => "Its code was removed.",
                FindingSource::Check => "The check no longer finds it.",
            };
            close(Fixed, reason.to_owned(), seen)
        }
        (Open, Fact::Repeats(other)) => {
            let reason = format!("It is the same failure as {other}.");
            close(Rejected, reason, Finding { same_as: Some(other), ..seen })
        }
        // A closed finding keeps the code that it was judged on, to be known again if that returns.
        (Fixed | Rejected, _) => before.clone(),
    }
}

/// Notes what people have to be told about a transition.
fn record(before: Option<&Finding>, after: &Finding, state: &mut ReviewState, delta: &mut Delta) {
    let id = after.id.clone();
    match before.filter(|before| before.is_open()) {
        // The state has security findings that it cannot decrypt. They were announced, and this is
        // most likely one of them.
        None if after.is_open() && after.is_sensitive() && state.unreadable > 0 => {
            state.unreadable -= 1
        }
        None if after.is_open() => {
            state.unannounced.insert(id.clone());
            delta.opened.insert(id);
        }
        Some(before) if after.is_open() => {
            // A low finding had no comment or alert of its own.
            if before.severity == Severity::Low && after.severity > Severity::Low {
                state.unannounced.insert(id.clone());
            }
            let has_grown = after.body.len() > before.body.len() && !before.body.is_empty();
            delta.extended.extend((has_grown || after.severity > before.severity).then_some(id));
        }
        Some(_) => {
            state.unannounced.remove(&id);
            delta.fixed.extend((after.state == Fixed).then_some(id));
        }
        None => {}
    }
}
