//! Checks one workflow step that runs agent-review, and the inputs that it is given.
//! Expressions are not evaluated, so what depends on one is unknown.

use super::check::Check;
use super::ci_events::{event_problems, permission_problems};
use super::ci_key::key_checks;
use super::ci_step::{ActionStep, is_expression, text};
use crate::forge::PLACEHOLDER_OWNER;
use crate::settings::{FolderFile, Invocation, KEYS, RepositoryConfig, Settings, did_you_mean};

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
    if step
        .variable("RELEASE_URL")
        .is_some_and(|url| url.contains(&format!("{PLACEHOLDER_OWNER}/")))
    {
        checks.push(Check::warning(
            "program",
            format!("{PLACEHOLDER_OWNER} is a placeholder. Replace it, unless the runner has agent-review on its PATH"),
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
    if uses.split_once('/').is_some_and(|(owner, _)| [PLACEHOLDER_OWNER, "OWNER"].contains(&owner))
    {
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

fn known_inputs() -> Vec<String> {
    let others = SECRET_INPUTS.into_iter().chain(OTHER_INPUTS).map(str::to_owned);
    KEYS.iter().map(|key| key.flag()).chain(others).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::super::ci_step::names;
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
