//! Checks that a workflow step is given a key for each of its models.

use itertools::Itertools;

use super::check::Check;
use super::ci_step::{ActionStep, is_checkout, is_expression};
use crate::model::Service;
use crate::settings::{EngineChoice, Settings, parse_switch};

pub fn key_checks(step: &ActionStep, settings: &Settings) -> Vec<Check> {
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
