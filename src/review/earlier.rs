//! What a run starts from: the reviews that it can reuse, the earlier findings where their code is
//! now, and the findings of the checks that need no model.

use std::collections::HashSet;

use itertools::Itertools;

use super::finding_set::FindingSet;
use super::reviewer::Reviewer;
use crate::checks;
use crate::findings::{CodeStatus, Fact, Observations, ReviewState, adopt, reconcile};
use crate::plan::{FileDecision, Plan, in_scope};
use crate::repo::{ReadError, Side};
use crate::report::{Finding, FindingSource, FindingState};

/// `state`, with the findings of the reviews that `plan` takes over from other views of the
/// repository. A review is never reused without what it found. Dismissals hold in every view.
pub fn with_reused_findings(
    reviewer: &Reviewer,
    plan: &Plan,
    mut state: ReviewState,
) -> ReviewState {
    let unchanged =
        reviewer.change.files.iter().zip(&plan.decisions).filter_map(|(file, decision)| {
            match decision {
                FileDecision::Unchanged { fingerprint } => Some((&file.path, fingerprint)),
                _ => None,
            }
        });
    let is_new_view = state.is_blank();
    let mut lacking =
        unchanged.filter(|(path, print)| state.reviewed.get(path) != Some(print)).collect_vec();
    for other in reviewer.other_views.iter() {
        let reused =
            lacking.extract_if(.., |(path, print)| other.reviewed.get(path) == Some(print));
        let reused: HashSet<&String> = reused.map(|(path, _)| path).collect();
        // A verdict on the same code holds in a new view too, such as a renamed branch.
        let holds_here = |finding: &Finding| {
            let is_wanted = is_new_view
                && finding.verified
                && finding.source == FindingSource::Model
                && state.finding(&finding.id).is_none();
            is_wanted
                && reviewer.change.file(finding.home()).is_some()
                && reviewer
                    .locator
                    .relocate(&[finding])
                    .iter()
                    .all(|(it, status)| *status == CodeStatus::Unchanged && !it.outside)
        };
        let wanted = other.findings().filter(|finding| match finding.state {
            FindingState::Dismissed => reviewer.change.file(finding.home()).is_some(),
            // It was fixed in that view. Whether it ever was in this one is not known.
            FindingState::Fixed if state.finding(&finding.id).is_none() => holds_here(finding),
            _ => {
                finding.paths().any(|path| reused.contains(path))
                    || (finding.is_open() && holds_here(finding))
            }
        });
        let findings = adopt(wanted, &state, |_| false);
        (state, _) = reconcile(state, Observations { findings, ..Observations::default() }, &[]);
    }
    state
}

/// Finds the code of each finding of `state` again.
pub fn relocate(reviewer: &Reviewer, plan: &Plan, mut state: ReviewState) -> FindingSet {
    let Reviewer { change, settings, locator, .. } = reviewer;
    let planned = change.files.iter().zip(&plan.decisions);
    let unchanged =
        planned.filter(|(_, decision)| matches!(decision, FileDecision::Unchanged { .. }));
    let unchanged: HashSet<&str> = unchanged.map(|(file, _)| &*file.path).collect();
    // A candidate that was rejected is listed for as long as the review that raised it stands.
    state.forget_closed(|it| it.state == FindingState::Rejected && !unchanged.contains(it.home()));

    let is_in_view = |it: &&Finding| is_concerned(reviewer, it) && !is_too_large(reviewer, it);
    let earlier = state.findings().filter(is_in_view).cloned().collect_vec();
    let is_excluded = |it: &&Finding| {
        it.raised_for.iter().chain([&it.place.path]).all(|path| !in_scope(path, settings))
    };
    // A file that is no longer staged may well be in the work tree as it was.
    let is_unstaged = |it: &&Finding| {
        change.is_staged
            && change.snapshot.blob(&it.place.path).is_none()
            && change.file(&it.place.path).is_none()
    };
    let (excluded, included): (Vec<_>, Vec<_>) =
        earlier.iter().partition(|it| is_excluded(it) || is_unstaged(it));
    let mut findings = FindingSet::new(locator.clone(), state);
    for finding in excluded {
        findings.observe(Finding { outside: true, ..finding.clone() }, Fact::Reported);
    }
    // On a pull request, `full` must not let its author ask again until a verifier gives in.
    let may_ask_again =
        |it: &Finding| change.subject.pull_request.is_none() || !locator.stamper.is_as_judged(it);
    for (finding, status) in locator.relocate(&included) {
        let fact = match (finding.state, finding.source, status) {
            // It keeps the code that it was judged on, to be known again if that returns.
            (_, _, CodeStatus::Mended) => {
                findings.observe(
                    findings.state().finding(&finding.id).cloned().unwrap_or(finding),
                    Fact::Reported,
                );
                continue;
            }
            // A check judges its own findings, and a rejected candidate has to be raised anew.
            (_, FindingSource::Check, _) | (FindingState::Rejected, ..) => Fact::Reported,
            (FindingState::Open, _, CodeStatus::Unchanged)
                if settings.full && !finding.outside && may_ask_again(&finding) =>
            {
                Fact::Unknown
            }
            (_, _, CodeStatus::Unchanged) => Fact::Present,
            (_, _, CodeStatus::Changed) => Fact::Unknown,
            (_, _, CodeStatus::Removed) => Fact::Removed,
        };
        findings.observe(finding, fact);
    }
    findings
}

/// Whether `finding` is in the paths or the shard of this run, and more than its id is known.
pub fn is_concerned(reviewer: &Reviewer, finding: &Finding) -> bool {
    !finding.is_stub() && reviewer.change.subject.covers(finding.home())
}

/// Whether the file of `finding` has grown too large to be read, so that nothing can judge it.
fn is_too_large(reviewer: &Reviewer, finding: &Finding) -> bool {
    let path = &finding.place.path;
    in_scope(path, &reviewer.settings)
        && matches!(reviewer.change.snapshot.read(Side::New, path), Err(ReadError::TooLarge))
}

/// Runs the checks, and returns what they raise. What they raised before and do no longer is fixed,
/// unless they did not look at it.
pub fn run_checks(reviewer: &Reviewer, findings: &mut FindingSet) -> Vec<Finding> {
    let Reviewer { change, settings, locator, .. } = reviewer;
    let files = change.files.iter().filter(|file| in_scope(&file.path, settings)).collect_vec();
    let mut found = checks::run(change, &files);
    let counts = found.iter().counts_by(|finding| finding.place.path.clone());
    found.iter_mut().for_each(|finding| locator.stamper.stamp(finding));
    let raised = findings.admit(found);

    let ids: HashSet<_> = raised.iter().map(|finding| &finding.id).collect();
    let earlier = findings
        .state()
        .open()
        .filter(|it| it.source == FindingSource::Check && !ids.contains(&it.id));
    for finding in earlier
        .filter(|it| is_concerned(reviewer, it) && in_scope(it.home(), settings))
        .filter(|it| !is_too_large(reviewer, it))
        .cloned()
        .collect_vec()
    {
        let place = &finding.place;
        let is_there = !place.outdated && change.snapshot.blob(&place.path).is_some();
        let was_checked = match place.code.is_empty() {
            true => change.file(&place.path).is_some(),
            false => locator.file(&place.path).in_diff(place.line),
        };
        if is_there && !was_checked {
            findings.observe(Finding { outside: true, ..finding }, Fact::Present);
        } else if !is_there
            || counts.get(&place.path).is_none_or(|count| *count < checks::MAX_PLACES)
        {
            findings.observe(finding, Fact::Removed);
        }
    }
    raised
}
