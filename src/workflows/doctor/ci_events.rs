//! Checks the events that start a step on GitHub, and the permissions that they call for.

use itertools::Itertools;

use super::check::{Breakage, Check, CheckStatus};
use super::ci_step::{ActionStep, names};
use crate::settings::Settings;

const PUSH_EVENTS: [&str; 3] = ["pull_request", "pull_request_target", "workflow_run"];
const COMMENT_EVENTS: [&str; 2] = ["issue_comment", "pull_request_review_comment"];
const AUDIT_EVENTS: [&str; 2] = ["schedule", "workflow_dispatch"];
const OTHER_EVENTS: [&str; 2] = ["merge_group", "workflow_call"];

pub fn event_problems(step: &ActionStep, settings: &Settings) -> Vec<Check> {
    let mut problems = Vec::new();
    let mut add = |status, message: &str| problems.push(Check::new(status, "events", message));
    let known = [&PUSH_EVENTS[..], &COMMENT_EVENTS, &AUDIT_EVENTS, &OTHER_EVENTS].concat();
    let unusable = step.events().into_iter().filter(|event| !known.contains(event)).join(", ");
    if !unusable.is_empty() {
        let remedy = "Remove it from `on:`, or keep this job from it with `if:`";
        add(failed_if(!step.has_condition()), &format!("The Action fails on {unusable}. {remedy}"));
    }
    if step.events().is_empty() {
        add(failed_if(true), "Nothing starts the workflow. Add `on: pull_request`");
    }
    if step.runs_on(&["workflow_call"]) {
        add(CheckStatus::Unknown, "The workflow that calls this one decides the event");
    }
    for event in
        ["pull_request", "pull_request_target"].into_iter().filter(|it| step.runs_on(&[it]))
    {
        let types = names(&step.workflow["on"][event]["types"]);
        if !types.is_empty() && !types.contains(&"synchronize") {
            add(CheckStatus::Warning, "A new push is not reviewed. Add `synchronize` to `types:`");
        }
        if !types.contains(&"ready_for_review") && !settings.drafts {
            add(
                CheckStatus::Warning,
                "A draft that becomes ready waits for its next push. \
                 Use `types: [opened, synchronize, reopened, ready_for_review]`",
            );
        }
    }
    if step.runs_on(&["pull_request_target", "workflow_run"]) {
        add(
            CheckStatus::Warning,
            "Forks are reviewed unasked, so anyone can spend `max-pr-cost` on each pull request. \
             Prefer `pull_request`, and comment /agent-review on a fork's",
        );
    }
    // <https://github.com/radius-project/radius/issues/13085>
    if step.runs_on(&["pull_request_target"]) {
        add(
            CheckStatus::Unknown,
            "In a public repository GitHub may block pull_request_target, unless an Actions policy allows it",
        );
    }
    if step.runs_on(&["pull_request_target", "workflow_run", "issue_comment"])
        && step.checks_out_the_change()
    {
        add(
            CheckStatus::Warning,
            "The job has secrets, and checks out the pull request's code, which could steal them if it is run. \
             Remove the checkout: the Action needs none",
        );
    }
    problems
}

/// A permission that the step needs.
struct NeededPermission {
    scope: &'static str,
    level: &'static str,
    action: &'static str,
    /// The result if it is missing.
    status: CheckStatus,
}

fn needed_permissions(step: &ActionStep, settings: &Settings) -> Vec<NeededPermission> {
    let reviews = step.runs_on(&PUSH_EVENTS) || step.runs_on(&COMMENT_EVENTS);
    let audits = step.runs_on(&AUDIT_EVENTS);
    let mut needs = Vec::new();
    let mut add = |scope, level, action, status| {
        needs.push(NeededPermission { scope, level, action, status })
    };
    add("contents", "read", "fetch a private repository", CheckStatus::Warning);
    if reviews || (!audits && step.runs_on(&["workflow_call"])) {
        // In a workflow that does both, a condition may leave this job only the audits.
        let status = failed_if(reviews && !(audits && step.has_condition()));
        add("pull-requests", "write", "post a review", status);
        if settings.has_gate() {
            add("statuses", "write", "set the status of `fail-on`", status);
        }
    }
    // A shard leaves the publishing to another job.
    if audits && step.given("shard", "AGENT_REVIEW_SHARD").is_none() {
        let status = if reviews { CheckStatus::Warning } else { failed_if(true) };
        add("issues", "write", "keep the audit's issue", status);
        add("security-events", "write", "upload to code scanning", CheckStatus::Warning);
    }
    needs
}

pub fn permission_problems(step: &ActionStep, settings: &Settings) -> Vec<Check> {
    let needs = needed_permissions(step, settings);
    let written = |need: &NeededPermission| format!("`{}: {}`", need.scope, need.level);
    let all = needs.iter().map(written).join(", ");
    let is_default =
        |token: &str| token.contains("github.token") || token.contains("secrets.GITHUB_TOKEN");
    if step.input("github-token").is_some_and(|token| !is_default(&token)) {
        let message = format!("The step has its own `github-token`, which needs {all}");
        return vec![Check::unknown("permissions", message)];
    }
    if step.permissions().is_null() {
        let message = format!(
            "None are named, and the default may only read. Put {all} under `permissions:`"
        );
        return vec![Check::unknown("permissions", message)];
    }
    let missing = needs.iter().filter(|need| !step.is_permitted(need.scope, need.level));
    let problem = |need: &NeededPermission| {
        let remedy = format!("Add {} under `permissions:`", written(need));
        Check::new(need.status, "permissions", format!("The job cannot {}. {remedy}", need.action))
    };
    missing.map(problem).collect()
}

fn failed_if(is_certain: bool) -> CheckStatus {
    if is_certain { CheckStatus::Failed(Breakage::BadSetup) } else { CheckStatus::Unknown }
}
