//! Verifiers at work: a fresh agent tries to refute each finding.

use futures::{StreamExt, stream};
use itertools::Itertools;

use super::candidate::cited_place;
use super::covers::Covers;
use super::precedent::{bearing_on, is_grave};
use super::prompts::{self, Overview, parts};
use super::run::{ReviewProgress, ReviewRun};
use super::verdict_tries::VerdictTries;
use super::verifier_prompt;
use crate::agent::{Assignment, Outcome, Submission};
use crate::findings::identity::same_place;
use crate::model::Part;
use crate::plan::LAST_TRY;
use crate::report::{Failure, FailureKind, Finding, FindingState, Stage};

const CANDIDATES_A_VERIFIER: usize = 16;
/// A finder's material is cheap to read from the prompt cache, but more than this buries a candidate.
const MAX_MATERIAL_BYTES: usize = 30_000;

/// Judges a finder's candidates. `material` is what that finder had besides the `overview`.
pub async fn verify_candidates(
    run: &ReviewRun<'_, '_>,
    rank: usize,
    finder_model: &str,
    candidates: &[Finding],
    overview: &Overview,
    material: &str,
) {
    let is_cached = run.reviewer.settings.verifier_of(finder_model) == finder_model;
    let material = Some(material).filter(|it| is_cached && it.len() <= MAX_MATERIAL_BYTES);
    for batch in candidates.chunks(CANDIDATES_A_VERIFIER) {
        verify(run, rank, finder_model, batch, &opening(run, batch, overview, material)).await;
    }
}

/// Without a finder's `material`, the verifier still gets the rules for its candidates' files.
fn opening(
    run: &ReviewRun<'_, '_>,
    candidates: &[Finding],
    overview: &Overview,
    material: Option<&str>,
) -> Vec<Part> {
    let paths = candidates.iter().flat_map(Finding::paths).map(String::as_str).collect();
    match material {
        Some(material) => parts(&[&overview.text, material]),
        // The template has rendered before, for a finder.
        None => parts(&[
            &overview.text,
            &prompts::rules_alone(run.reviewer, paths, overview).unwrap_or_default(),
        ]),
    }
}

/// Judges the earlier findings whose code has changed, and those that never had a verdict.
pub async fn recheck_earlier_findings(run: &ReviewRun<'_, '_>) {
    let due = due_after(run, |tries| tries + 1 < LAST_TRY);
    let settings = &run.reviewer.settings;
    let kinds = due
        .into_iter()
        .into_group_map_by(|it| (!it.verified, settings.model_and_effort(it.home())));
    let kinds = kinds.iter().sorted_by_key(|(kind, _)| *kind);
    let batches = kinds.flat_map(|(_, findings)| findings.chunks(CANDIDATES_A_VERIFIER));
    stream::iter(batches.map(|batch| recheck(run, batch)).collect_vec())
        .buffer_unordered(run.concurrency())
        .collect()
        .await
}

/// Before a finding is given up, it is tried alone, since another may have been the cause. Such a
/// try is likely to fail again, so it waits until all other work is done.
pub async fn make_last_tries(run: &ReviewRun<'_, '_>) {
    for alone in due_after(run, |tries| tries + 1 == LAST_TRY).chunks(1) {
        recheck(run, alone).await;
    }
    let ReviewProgress { findings, unverified, .. } = &mut *run.progress.lock();
    let tries = VerdictTries::new(run.reviewer, run.plan, findings);
    unverified.extend(findings.due_for_recheck().iter().filter_map(|it| tries.given_up(it)));
}

/// The earlier findings that need a verdict, and whose number of failed tries `is_wanted`.
fn due_after(run: &ReviewRun<'_, '_>, is_wanted: impl Fn(u32) -> bool) -> Vec<Finding> {
    let findings = &run.progress.lock().findings;
    let tries = VerdictTries::new(run.reviewer, run.plan, findings);
    findings.due_for_recheck().into_iter().filter(|it| is_wanted(tries.count(it))).collect()
}

async fn recheck(run: &ReviewRun<'_, '_>, batch: &[Finding]) {
    let model = run.reviewer.settings.model_for(batch[0].home());
    verify(run, 0, model, batch, &opening(run, batch, &run.overview, None)).await;
    run.save(Vec::new());
}

/// A grave candidate's verifier sees no precedent, so that none can talk it out of a verdict.
async fn verify(
    run: &ReviewRun<'_, '_>,
    rank: usize,
    finder_model: &str,
    candidates: &[Finding],
    shared: &[Part],
) {
    let all = run.reviewer.precedents.wait().await;
    let (grave, mild): (Vec<_>, Vec<_>) = (candidates.iter().cloned()).partition(|it| {
        (it.verified && it.precedent.is_none()) || is_grave(it, &run.reviewer.settings)
    });
    let precedents = mild.iter().flat_map(|it| bearing_on(all, it)).collect_vec();
    let batches = match precedents.is_empty() {
        true => vec![(candidates, &[][..])],
        false => vec![(&*grave, &[][..]), (&*mild, &*precedents)],
    };
    for (batch, precedents) in batches.into_iter().filter(|(batch, _)| !batch.is_empty()) {
        let covers = Covers::new(run.reviewer, batch, precedents);
        ask_verifier(run, rank, finder_model, batch, shared, &covers).await;
    }
}

async fn ask_verifier(
    run: &ReviewRun<'_, '_>,
    rank: usize,
    finder_model: &str,
    candidates: &[Finding],
    shared: &[Part],
    covers: &Covers<'_>,
) {
    let (reviewer, known) = (run.reviewer, run.progress.lock().findings.known(candidates));
    let assignment = Assignment {
        stage: Stage::Verify,
        model: reviewer.settings.verifier_of(finder_model).to_owned(),
        rank,
        files: candidates.iter().map(|finding| finding.place.path.clone()).unique().collect(),
        submission: Submission::for_verdicts(
            candidates.iter().map(|it| it.id.to_string()).collect(),
        ),
    };
    let role = |shared: &[Part]| {
        Ok(verifier_prompt::role(reviewer, candidates, &known, shared)? + covers.text()?.trim())
    };
    let had_the_whole_run = run.agents.run.has_no_answers();
    let mut outcome = run.ask(assignment.clone(), shared, role(shared)).await;
    // The rest of the change may be what is too long, or what the model refuses.
    let kind = outcome.failure.as_ref().map(|failure| failure.kind);
    if matches!(kind, Some(FailureKind::TooLong | FailureKind::Refusal)) {
        outcome = run.ask(assignment, &[], role(&[])).await;
    }

    let Outcome { submission, failure, had_a_reply, .. } = outcome;
    let mut verdicts = submission.into_verdicts();
    // Other work may have used up the money or the time, and then the next run has more for this.
    let counted = failure.as_ref().map(|it| it.kind).filter(|kind| match kind {
        FailureKind::Budget | FailureKind::Timeout => had_the_whole_run && had_a_reply,
        _ => true,
    });
    for candidate in candidates {
        count_try(run, candidate, verdicts.contains_key(&*candidate.id), counted);
        let Some(mut verdict) = verdicts.remove(&*candidate.id) else { continue };
        let moved_to =
            verdict.moved_to.as_ref().and_then(|citation| cited_place(reviewer, citation));
        // A dismissal of like code in another place is only a precedent, which silences nothing grave.
        let is_dismissed_elsewhere = |id: &mut String| {
            let mut dismissed = known.0.iter().filter(|it| it.state == FindingState::Dismissed);
            dismissed
                .any(|it| *it.id == *id.trim() && !it.place.outdated && !same_place(it, candidate))
        };
        verdict
            .same_as
            .take_if(|id| is_grave(candidate, &reviewer.settings) && is_dismissed_elsewhere(id));
        let findings = &mut run.progress.lock().findings;
        if let Some(covered) = covers.apply(candidate, &verdict) {
            findings.note_cover(covered);
        }
        let settled = findings.settle(&candidate.id, verdict, moved_to);
        reviewer.announce(settled);
    }
    let unverified = failure
        .map(|cause| Failure::new(cause.kind, format!("some findings were not verified: {cause}")));
    run.progress.lock().unverified.extend(unverified);
}

/// Leaves the next run a mark if `candidate` met a `failure`, or takes the mark back.
fn count_try(
    run: &ReviewRun<'_, '_>,
    candidate: &Finding,
    has_verdict: bool,
    failure: Option<FailureKind>,
) {
    let ReviewProgress { findings, verdict_marks, .. } = &mut *run.progress.lock();
    let tries = VerdictTries::new(run.reviewer, run.plan, findings);
    if has_verdict {
        verdict_marks.extend(tries.spent_key(candidate).map(|key| (key, None)));
    } else if let Some((key, mark)) = failure.and_then(|kind| tries.failed(candidate, kind)) {
        verdict_marks.insert(key, Some(mark));
    }
}
