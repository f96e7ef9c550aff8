//! What a trial shows about a model: the key, tool calls, the defect, the cache and the cost.

use itertools::Itertools;

use super::check::{Check, Section};
use super::project::broken_template;
use super::rate_limits;
use super::sample::{SURELY_CACHEABLE_TOKENS, is_the_defect};
use super::trial::{MAX_FAILED_ATTEMPTS, Trial, TrialPlan, TrialRun};
use crate::model::Service;
use crate::render::{counted, duration, tokens};
use crate::report::{Failure, FailureKind, Report, Status, Usage, dollars};
use crate::settings::EngineChoice;

pub fn section(plan: &TrialPlan, trial: &Trial, planned_agents: usize) -> Section {
    let checks = match trial {
        Trial::NotWanted(flag) => vec![Check::skipped("trial", format!("{flag} calls no model"))],
        Trial::NoKey(remedy) => vec![Check::bad_setup("key", format!("There is none: {remedy}"))],
        Trial::NotStarted(error) => vec![Check::bad_setup("trial", format!("{error:#}"))],
        Trial::Ran(run) => checks(plan, run, planned_agents),
    };
    Section::new(format!("Model {} ({})", plan.model.name, plan.roles.join(", ")), checks)
}

fn checks(plan: &TrialPlan, run: &TrialRun, planned_agents: usize) -> Vec<Check> {
    let report = &run.report;
    let has_verdict =
        report.all_findings().any(|it| is_the_defect(it) && (it.verified || !it.is_open()));
    let is_finished = has_verdict || report.status == Status::Complete;
    // The cap may only have hurried an agent that got to the end all the same.
    let is_harmless =
        |it: &Failure| has_verdict && plan.has_own_cap && it.kind == FailureKind::Budget;
    let failures = report.failures.iter().filter(|failure| !is_harmless(failure));
    let stops = failures.map(|failure| stop_check(plan, run, failure));
    let mut stops = stops.unique_by(|check| check.message.clone()).collect_vec();
    if stops.is_empty() && !is_finished {
        stops.push(Check::unknown("trial", "It did not finish. Run doctor again"));
    }

    let mut checks = Vec::from_iter(run.template_error.iter().map(broken_template));
    let replies = run.replies();
    // Nothing else can be told of a model that never answered.
    if replies.is_empty() && !is_finished {
        checks.extend(stops);
        if run.rate_limits.is_some() {
            checks.push(rate_limits::check(run.rate_limits, Usage::default(), false, plan, 0));
        }
        return checks;
    }
    let is_claude_code = plan.settings.engine == Some(EngineChoice::ClaudeCode);
    let signed_in = if is_claude_code { "Claude Code is signed in" } else { "It was accepted" };
    if stops.iter().all(|stop| stop.name != "key") {
        checks.push(Check::ok("key", signed_in));
    }
    checks.extend(stops);
    let used = Usage { requests: replies.len() as u64, ..report.usage };
    checks.extend([
        tools_check(run),
        defect_check(report),
        cache_check(plan, &replies),
        cost_check(plan, report),
        rate_limits::check(run.rate_limits, used, is_finished, plan, planned_agents),
    ]);
    checks
}

/// Why the trial is incomplete, and whether that is the model's fault.
fn stop_check(plan: &TrialPlan, run: &TrialRun, failure: &Failure) -> Check {
    let errors = run.last_errors();
    let failing = || {
        let attempts = counted(errors.len(), "attempt");
        Check::incomplete("service", format!("{attempts} failed: {}", errors[0]))
    };
    match failure.kind {
        FailureKind::Account => Check::incomplete("key", &failure.message),
        FailureKind::Cancelled if errors.len() >= MAX_FAILED_ATTEMPTS => failing(),
        FailureKind::Cancelled => Check::unknown("trial", "It was interrupted"),
        // A reply that breaks off counts at its worst case, which can leave no room for a retry.
        FailureKind::Budget if !errors.is_empty() && run.whole_replies() == 0 => failing(),
        FailureKind::Budget if !errors.is_empty() && plan.has_own_cap => Check::warning(
            "service",
            format!("An attempt failed, and doctor's cap left no room for another: {}", errors[0]),
        ),
        FailureKind::Budget if plan.has_own_cap => {
            let remedy = match plan.model.has_price() {
                true => "To finish it, raise --trial-cost",
                false => "A lower --effort may let it finish",
            };
            let cap = plan.cap();
            let stopped = format!("Doctor's own cap of {cap} left no room for another request");
            Check::unknown("trial", format!("{stopped}. {remedy}"))
        }
        _ => Check::incomplete("trial", &failure.message),
    }
}

fn tools_check(run: &TrialRun) -> Check {
    let worked = run.tool_calls().filter(|(_, worked)| *worked).map(|(tool, _)| tool);
    let worked = worked.unique().collect_vec();
    match &worked[..] {
        // After the first reply without a call, the model was reminded to make one.
        [] if run.whole_replies() >= 2 => Check::incomplete(
            "tool calls",
            "It made no valid call. Choose a model that supports tools, \
             and turn them on in its server",
        ),
        [] => Check::unknown("tool calls", "The trial ended before the first one"),
        tools if tools.iter().all(|tool| tool.starts_with("Report")) => Check::ok(
            "tool calls",
            format!("It called {}, but looked nothing up", tools.join(", ")),
        ),
        tools => Check::ok("tool calls", format!("It called {}", tools.join(", "))),
    }
}

fn defect_check(report: &Report) -> Check {
    const REMEDY: &str = "Try a stronger model or a higher --effort";
    match report.all_findings().find(|finding| is_the_defect(finding)) {
        Some(found) if !found.is_open() => Check::warning(
            "defect",
            format!("It found the plain defect, but rejected it as a verifier. {REMEDY}"),
        ),
        Some(found) if found.verified => Check::ok("defect", "It was found and confirmed"),
        Some(_) => Check::ok("defect", "It was found, but the trial ended before a verdict"),
        None if report.status == Status::Complete => {
            Check::warning("defect", format!("It missed a plain defect. {REMEDY}"))
        }
        None => Check::unknown("defect", "The trial ended before a report"),
    }
}

fn cache_check(plan: &TrialPlan, replies: &[Usage]) -> Check {
    let total: Usage = replies.iter().copied().sum();
    let is_too_short = replies.iter().any(|reply| reply.prompt_tokens() < SURELY_CACHEABLE_TOKENS);
    let unknown = |why| Check::unknown("prompt cache", why);
    if total.cache_read_tokens > 0 {
        let (read, all) = (tokens(total.cache_read_tokens), tokens(total.prompt_tokens()));
        Check::ok("prompt cache", format!("{read} of {all} prompt tokens were read from it"))
    } else if replies.len() < 2 {
        unknown("A hit takes two counted requests, and the trial had fewer")
    } else if plan.model.service == Service::Compatible {
        unknown("The server reported no hit, but some servers never do")
    } else if total.cache_write_tokens == 0 && is_too_short {
        unknown("It was not hit, but the prompt may be too short for this model to cache")
    } else {
        Check::warning(
            "prompt cache",
            "It was not hit, so reviews will cost more than their estimate. \
             Have any gateway pass on cache markers, and keep to one account and region",
        )
    }
}

fn cost_check(plan: &TrialPlan, report: &Report) -> Check {
    let usage = report.usage;
    let used = format!(
        "{} with {} tokens in and {} out, in {}",
        counted(usage.requests as usize, "request"),
        tokens(usage.prompt_tokens()),
        tokens(usage.output_tokens),
        duration(report.duration_ms),
    );
    if usage.prompt_tokens() == 0 {
        let remedy =
            "so budgets count each request at its worst case. Have the server report usage";
        Check::warning("cost", format!("The service counted no tokens, {remedy}"))
    } else if plan.model.has_price() {
        Check::ok("cost", format!("{} for {used}", dollars(usage.cost_usd)))
    } else {
        let remedy =
            format!("If it is not free, give its prices under [models.\"{}\"]", plan.model.name);
        Check::unknown(
            "cost",
            format!("{used}. It has no price, so --max-cost does not limit it. {remedy}"),
        )
    }
}
