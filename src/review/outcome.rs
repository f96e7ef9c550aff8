//! Puts what a run planned and did into its report.

use super::coverage::FileCoverage;
use super::earlier::is_concerned;
use super::finding_set::FindingSet;
use super::precedent::release_grave;
use super::prompts::Overview;
use super::reviewer::Reviewer;
use super::run::ReviewProgress;
use super::verdict_tries::VerdictTries;
use super::walkthrough;
use crate::agent::{Agents, missing_key};
use crate::findings::ReviewState;
use crate::plan::{Estimator, FileDecision, Plan};
use crate::repo::Side;
use crate::report::{
    Anchor, Excerpt, Failure, FileStatus, Finding, HabitsByModel, Mode, PlanSummary,
    REPORT_VERSION, Report, Status, dollars,
};
use crate::trace::EventKind;

/// Lines before and after a finding in its excerpt.
const EXCERPT_MARGIN: u32 = 2;

pub fn announce_plan(
    reviewer: &Reviewer,
    plan: &Plan,
    overview: &Overview,
    habits: &HabitsByModel,
    findings: &FindingSet,
) -> PlanSummary {
    let Reviewer { settings, change, .. } = reviewer;
    let tries = VerdictTries::new(reviewer, plan, findings);
    let verdicts = findings.awaiting().filter(|it| tries.given_up(it).is_none()).collect();
    let tasks = plan.tasks.iter().map(|task| (task, overview.own_tokens(reviewer, task)));
    let estimator = Estimator { settings, change, habits, shared: overview.shared_tokens() };
    let planned = estimator.summarize(tasks, verdicts);
    for loaded in reviewer.rules.loaded() {
        let (path, role) = (loaded.path.clone(), loaded.role.to_string());
        reviewer.events.emit(None, EventKind::Loaded { path, role });
    }
    if reviewer.has_model() || reviewer.settings.plan {
        let files =
            plan.decisions.iter().filter(|it| matches!(it, FileDecision::Review { .. })).count();
        reviewer.events.emit(
            None,
            EventKind::Planned { agents: plan.tasks.len(), files, estimate: planned.estimate },
        );
    }
    if reviewer.has_model() && planned.estimate.cost_usd > Some(settings.max_cost.0) {
        reviewer.events.note(format!(
            "That is over the budget of {}. The riskiest files go first, and the rest wait for the next run. To finish in one, raise --max-cost",
            dollars(Some(settings.max_cost.0))
        ));
    }
    planned
}

pub fn report(
    reviewer: &Reviewer,
    plan: &Plan,
    progress: ReviewProgress<'_>,
    agents: Option<&Agents>,
    planned: PlanSummary,
) -> Report {
    let ReviewProgress { findings, coverage, unverified, verdict_marks, summary, groups } =
        progress;
    let state = findings.finish();
    let mut report = report_of(reviewer, &state, &coverage);
    report.summary = summary.or(report.summary);
    if agents.is_some() {
        report.walkthrough =
            walkthrough::updated(&state.walkthrough, &reviewer.change, plan, &groups);
    }
    // An audit works out from its plan what is left to do.
    report.plan = (agents.is_none() || report.subject.mode == Mode::Audit).then_some(planned);
    match agents {
        Some(agents) => {
            (report.status, report.stages) = (Status::Complete, agents.run.stages());
            report.usage = report.stages.iter().map(|stage| stage.usage).sum();
            report.notes.extend(agents.run.notes().into_iter().chain(coverage.hurried_note()));
            report.habits = agents.run.schedule.learned(&reviewer.settings, agents.run.elapsed());
            (report.marks, report.runs_left) = (coverage.marks(), coverage.runs_left());
            report.marks.extend(verdict_marks);
            coverage.failures().cloned().chain(unverified).for_each(|failure| report.fail(failure));
        }
        None => {
            let hint = missing_key(&reviewer.settings);
            report
                .notes
                .splice(..0, hint.map(|hint| format!("To have a model review this, {hint}")));
        }
    }
    report
}

/// What earlier reviews have done so far, without reviewing or judging anything. The last review of
/// this very change ended as `status`; `unreviewed` says so if there was none, or it was incomplete.
pub fn recap(
    reviewer: &Reviewer,
    state: &ReviewState,
    status: Option<Status>,
    unreviewed: Failure,
) -> Report {
    let plan = reviewer.plan(state);
    let mut report = report_of(reviewer, state, &FileCoverage::new(&reviewer.change, &plan));
    report.status = status.unwrap_or(Status::Incomplete);
    report.walkthrough =
        walkthrough::updated(&state.walkthrough, &reviewer.change, &plan, &Default::default());
    for (file, decision) in report.files.iter_mut().zip(&plan.decisions) {
        (file.status, file.reason) = match (decision, report.status) {
            (FileDecision::Review { .. }, Status::Complete) => (FileStatus::Unchanged, None),
            (FileDecision::Review { .. }, Status::Incomplete) => {
                (FileStatus::Failed, Some("awaits a review".to_owned()))
            }
            _ => continue,
        };
    }
    if report.status == Status::Incomplete {
        report.fail(unreviewed);
    }
    reviewer.change.snapshot.secrets().mask_fields(report)
}

fn report_of(reviewer: &Reviewer, state: &ReviewState, coverage: &FileCoverage<'_>) -> Report {
    let Reviewer { settings, change, rules, .. } = reviewer;
    let mut report = Report {
        version: REPORT_VERSION,
        status: Status::ChecksOnly,
        files: coverage.files(if settings.plan { "only planned" } else { "no model" }),
        subject: change.subject.clone(),
        summary: state.summary.clone(),
        notes: [&settings.notes, &change.notes, rules.notes()].concat(),
        untracked: change.untracked.clone(),
        instructions: rules.loaded().iter().map(|loaded| loaded.path.clone()).collect(),
        ..Report::default()
    };
    let findings = state.findings().filter(|finding| is_concerned(reviewer, finding));
    report.set_findings(
        findings.map(|it| Finding { excerpt: excerpt(reviewer, it), ..it.clone() }).collect(),
    );
    release_grave(&mut report, settings);
    report
}

fn excerpt(reviewer: &Reviewer, Finding { place, .. }: &Finding) -> Option<Excerpt> {
    let side = match place.anchor {
        _ if place.outdated => return None,
        Anchor::Unfound => return None,
        Anchor::DeletedFile => Side::Old,
        Anchor::Exact | Anchor::Removed => Side::New,
    };
    let text = reviewer.change.snapshot.read(side, &place.path).ok()?;
    let first_line = place.line.saturating_sub(EXCERPT_MARGIN).max(1);
    Some(Excerpt { first_line, text: text.lines(first_line..=place.end_line + EXCERPT_MARGIN) })
}
