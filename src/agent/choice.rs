//! Which engine runs the agents.

use std::sync::Arc;

use anyhow::Result;
use futures::future::try_join_all;
use itertools::Itertools;

use super::claude_code;
use super::engine::Engine;
use crate::model::{self, Model, Service, credentials_hint, has_credentials};
use crate::settings::{EngineChoice, Settings};
use crate::trace::EventLog;

/// What to do to get a model, when there is none although the user did not ask for `--engine none`.
pub fn missing_key(settings: &Settings) -> Option<String> {
    let model = Model::named(&settings.model, settings);
    let missing = match settings.engine {
        None => by_default(&model) == EngineChoice::None,
        Some(engine) => engine == EngineChoice::Api && !has_credentials(&model),
    };
    missing.then(|| credentials_hint(&model))
}

/// The engine of the run, or `None` when there is no model. Errors mean that nothing was attempted.
pub async fn choose_engine(settings: &Settings, events: &EventLog) -> Result<Option<Arc<Engine>>> {
    let models = models_of(settings);
    let providers = match settings.engine.unwrap_or_else(|| by_default(&models[0])) {
        EngineChoice::None => return Ok(None),
        EngineChoice::Api => try_join_all(models.iter().map(model::connect)).await?,
        EngineChoice::ClaudeCode => {
            let providers = claude_code::connect(&models).await?;
            if settings.engine.is_none() {
                events.note(
                    "There is no API key, so Claude Code runs the agents with its own login.",
                );
            }
            providers
        }
    };
    Ok(Some(Arc::new(Engine::new(models.into_iter().map(|model| model.name).zip(providers)))))
}

fn by_default(model: &Model) -> EngineChoice {
    if has_credentials(model) {
        EngineChoice::Api
    } else if model.service == Service::Anthropic && claude_code::is_installed() {
        EngineChoice::ClaudeCode
    } else {
        EngineChoice::None
    }
}

/// Every model that the settings name, `--model` first.
fn models_of(settings: &Settings) -> Vec<Model> {
    let of_reviewers = settings.reviewers.iter().map(|reviewer| &reviewer.model);
    let optional =
        [&settings.verify_model, &settings.fallback_model].into_iter().chain(of_reviewers);
    let names = [&settings.model].into_iter().chain(optional.flatten()).map(|name| &**name);
    names.unique().map(|name| Model::named(name, settings)).collect()
}
