//! Which engine runs the agents.

use std::sync::Arc;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::api::ApiEngine;
use super::engine::Engine;
use crate::model::{Model, credentials_hint, has_credentials};
use crate::settings::{EngineChoice, Settings};
use crate::trace::EventLog;

/// What to do to get a model, when there is none although the user did not ask for `--engine none`.
pub fn missing_key(settings: &Settings) -> Option<String> {
    let model = Model::named(&settings.model, settings);
    let missing = settings.engine != Some(EngineChoice::None) && !has_credentials(&model);
    missing.then(|| credentials_hint(&model))
}

/// The engine of the run, or `None` when there is no model. Errors mean that nothing was attempted.
pub async fn choose_engine(
    settings: &Settings,
    _events: &EventLog,
) -> Result<Option<Arc<dyn Engine>>> {
    match settings.engine {
        Some(EngineChoice::None) => return Ok(None),
        Some(EngineChoice::ClaudeCode) => {
            bail!("the claude-code engine is not available. Use --engine api")
        }
        None if missing_key(settings).is_some() => return Ok(None),
        Some(EngineChoice::Api) | None => {}
    }
    let models = models_of(settings);
    if let Some(model) = models.iter().find(|model| !has_credentials(model)) {
        bail!("there are no credentials for {}: {}", model.name, credentials_hint(model));
    }
    Ok(Some(Arc::new(ApiEngine::connect(&models).await?)))
}

/// Every model that the settings name.
fn models_of(settings: &Settings) -> Vec<Model> {
    let of_reviewers = settings.reviewers.iter().map(|reviewer| &reviewer.model);
    let optional =
        [&settings.verify_model, &settings.fallback_model].into_iter().chain(of_reviewers);
    let names = [&settings.model].into_iter().chain(optional.flatten()).map(|name| &**name);
    names.unique().map(|name| Model::named(name, settings)).collect()
}
