//! Checks one workflow step that uses the Action: its inputs, events, permissions and key.
//! Expressions are not evaluated, so what depends on one is unknown.

use itertools::Itertools;

use super::check::{Breakage, Check, CheckStatus};
use super::ci_step::{ActionStep, is_checkout, is_expression, names, text};
use crate::model::Service;
use crate::settings::{
    EngineChoice, FolderFile, Invocation, KEYS, RepositoryConfig, Settings, did_you_mean,
    parse_switch,
};

const PUSH_EVENTS: [&str; 3] = ["pull_request", "pull_request_target", "workflow_run"];
const COMMENT_EVENTS: [&str; 2] = ["issue_comment", "pull_request_review_comment"];
const AUDIT_EVENTS: [&str; 2] = ["schedule", "workflow_dispatch"];
const OTHER_EVENTS: [&str; 2] = ["merge_group", "workflow_call"];

/// The Action's inputs that are not settings.
const SECRET_INPUTS: [&str; 7] = [
    "anthropic-api-key",
    "claude-code-oauth-token",
    "openai-api-key",
    "github-token",
    "release-token",
    "slack-webhook",
    "state-key",
];
const OTHER_INPUTS: [&str; 3] = ["shard", "reports", "install-only"];

pub fn checks(
    step: &ActionStep,
    config: &RepositoryConfig,
    folder_files: &[FolderFile],
) -> Vec<Check> {
    let (mut settings, mut inputs) = settings_of(step, config);
    // The broken ones have their own check.
    settings.add_every_folder(folder_files);
    inputs.extend(input_problems(step));
    if step.input("install-only").is_some_and(|value| value == "true") {
        return or_ok(inputs, "inputs", "They are valid, and the step only installs the program");
    }
    let groups = [
        or_ok(inputs, "inputs", "They are valid"),
        or_ok(event_problems(step, &settings), "events", &step.events().join(", ")),
        or_ok(permission_problems(step, &settings), "permissions", "The job has what it needs"),
        key_checks(step, &settings),
    ];
    groups.into_iter().flatten().collect()
}

/// For a step that runs `agent-review action` itself, as `init` writes it for Gitea.
pub fn gitea_checks(
    step: &ActionStep,
    config: &RepositoryConfig,
    folder_files: &[FolderFile],
) -> Vec<Check> {
    let (mut settings, problems) = settings_of(step, config);
    settings.add_every_folder(folder_files);
    let mut checks = or_ok(problems, "inputs", "They are valid");
    if step.variable("RELEASE_URL").is_some_and(|url| url.contains("YOUR_ORG/")) {
        checks.push(Check::warning(
            "program",
            "YOUR_ORG is a placeholder. Replace it, unless the runner has agent-review on its PATH",
        ));
    }
    checks.push(match step.variable("GITEA_TOKEN") {
        Some(_) => Check::unknown("token", "The step is given GITEA_TOKEN, whose value cannot be seen here"),
        None => Check::bad_setup(
            "token",
            "The step has no token. Add `GITEA_TOKEN: ${{ secrets.AGENT_REVIEW_TOKEN }}` under `env:`",
        ),
    });
    checks.extend(key_checks(step, &settings));
    checks
}

fn or_ok(problems: Vec<Check>, name: &'static str, fine: &str) -> Vec<Check> {
    if problems.is_empty() { vec![Check::ok(name, fine)] } else { problems }
}

/// The settings that the step would run with, and a failure for each bad value.
fn settings_of(step: &ActionStep, config: &RepositoryConfig) -> (Settings, Vec<Check>) {
    let (mut invocation, mut problems) = (Invocation::default(), Vec::new());
    // A `config` or `defaults` file is the job's to read, and may lie anywhere.
    for key in KEYS.iter().filter(|key| !["config", "defaults"].contains(&key.name)) {
        let given = step.given(&key.flag(), &key.variable());
        let Some(text) = given.filter(|text| !is_expression(text)) else { continue };
        match invocation.with(key.name, &text) {
            Ok(extended) => invocation = extended,
            Err(error) => problems.push(Check::bad_setup(
                "inputs",
                format!("{error:#}\n(Correct it under `{}:`)", step.settings_key()),
            )),
        }
    }
    // A broken config of the repository has its own check.
    let settings =
        invocation.resolve(config).or_else(|_| invocation.resolve(&RepositoryConfig::default()));
    (settings.unwrap_or_default(), problems)
}

fn input_problems(step: &ActionStep) -> Vec<Check> {
    let mut problems = Vec::new();
    let uses = step.own["uses"].as_str().unwrap_or_default();
    if uses.starts_with("YOUR_ORG/") || uses.starts_with("OWNER/") {
        let remedy = "Name the repository that holds the Action";
        problems.push(Check::bad_setup("inputs", format!("`uses` is a placeholder. {remedy}")));
    }
    let known = known_inputs();
    for (name, value) in step.own["with"].as_object().into_iter().flatten() {
        let name = name.to_lowercase();
        if !known.contains(&name) {
            let hint = did_you_mean(&name, known.iter().map(String::as_str));
            let hint = hint.as_deref().unwrap_or("Remove it");
            let message = format!("`{name}` is no input, and is ignored. {hint}");
            problems.push(Check::warning("inputs", message));
        } else if SECRET_INPUTS.contains(&&*name)
            && text(value).is_some_and(|it| !is_expression(&it))
        {
            let remedy = "Revoke it, and pass a new one as `${{ secrets.NAME }}`";
            problems.push(Check::warning(
                "inputs",
                format!("`{name}` is written in the file. {remedy}"),
            ));
        }
    }
    problems
}

fn event_problems(step: &ActionStep, settings: &Settings) -> Vec<Check> {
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

fn permission_problems(step: &ActionStep, settings: &Settings) -> Vec<Check> {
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

fn key_checks(step: &ActionStep, settings: &Settings) -> Vec<Check> {
    let only_merges = step.given("reports", "AGENT_REVIEW_REPORTS").is_some();
    if only_merges || settings.plan || settings.engine == Some(EngineChoice::None) {
        return vec![Check::skipped("key", "The step calls no model")];
    }
    let is_computed =
        |input, variable| step.given(input, variable).is_some_and(|it| is_expression(&it));
    if is_computed("model", "AGENT_REVIEW_MODEL")
        || step.given("config", "AGENT_REVIEW_CONFIG").is_some()
    {
        return vec![Check::unknown(
            "key",
            "An expression or a `config` file may choose the model",
        )];
    }
    let models = settings.named_models().map(|(_, model)| model);
    let services = models.map(|model| service_of(step, model)).unique_by(|it| *it as u8);
    services.map(|service| key_check(step, service)).collect()
}

/// By the job's variables, since those of this machine do not apply there.
fn service_of(step: &ActionStep, model: &str) -> Service {
    let may_be_on = |text: String| is_expression(&text) || parse_switch(text.trim()) == Some(true);
    Service::of_model(model, |name| step.variable(name).is_some_and(may_be_on)).0
}

fn key_check(step: &ActionStep, service: Service) -> Check {
    let variables: &[&str] = match service {
        Service::Anthropic => &[
            "ANTHROPIC_API_KEY",
            "CLAUDE_CODE_OAUTH_TOKEN",
            "ANTHROPIC_AUTH_TOKEN",
            "ANTHROPIC_FEDERATION_RULE_ID",
        ],
        Service::OpenAi => &["OPENAI_API_KEY"],
        Service::Compatible => &["OPENAI_BASE_URL"],
        _ => return Check::unknown("key", "The job's sign-in to its cloud is not checked"),
    };
    let input_for = |name: &str| name.to_lowercase().replace('_', "-");
    let (usual, under) = (variables[0], step.settings_key());
    let remedy = match (service, under) {
        (Service::Compatible, _) => format!("`{usual}` under `env:`"),
        (_, "env") => format!("`{usual}: ${{{{ secrets.{usual} }}}}` under `env:`"),
        _ => format!("`{}: ${{{{ secrets.{usual} }}}}` under `with:`", input_for(usual)),
    };
    let is_given = |name: &&&str| step.given(&input_for(name), name).is_some();
    match variables.iter().find(is_given) {
        Some(&"ANTHROPIC_FEDERATION_RULE_ID") if !step.is_permitted("id-token", "write") => {
            Check::bad_setup(
                "key",
                "Federation cannot sign in. Add `id-token: write` under `permissions:`",
            )
        }
        Some(name) => Check::unknown(
            "key",
            format!(
                "The step is given {name}, whose value cannot be seen here. Check that the repository has that secret"
            ),
        ),
        None if step.earlier.iter().all(is_checkout) => {
            Check::bad_setup("key", format!("The step has no key for its model. Add {remedy}"))
        }
        None => Check::unknown(
            "key",
            format!("The step has no key, unless an earlier step sets one. Add {remedy}"),
        ),
    }
}

fn known_inputs() -> Vec<String> {
    let others = SECRET_INPUTS.into_iter().chain(OTHER_INPUTS).map(str::to_owned);
    KEYS.iter().map(|key| key.flag()).chain(others).collect()
}

fn failed_if(is_certain: bool) -> CheckStatus {
    if is_certain { CheckStatus::Failed(Breakage::BadSetup) } else { CheckStatus::Unknown }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn every_input_of_the_action_is_known() {
        let action: Value = serde_saphyr::from_str(include_str!("../../../action.yml")).unwrap();
        let known = known_inputs();
        for input in names(&action["inputs"]) {
            assert!(known.iter().any(|it| it == input), "add `{input}` to OTHER_INPUTS");
        }
    }
}
