//! The engine carries the agents' requests: over a service's API, or through `claude`.

mod patience;
mod route;
mod throttle;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

pub use route::{BilledReply, Prompt, Route};

use super::claude_code;
use crate::model::{self, Model, RateLimits, Service};
use crate::settings::{EngineChoice, Settings};
use crate::trace::EventLog;

/// Holds a route to each model that the settings name.
pub struct Engine {
    routes: HashMap<String, Route>,
}

impl Engine {
    /// The route for a new conversation with the model of this name.
    pub(super) fn route_to(&self, model: &str) -> Route {
        self.routes[model].for_conversation()
    }

    /// What the service last said of the limits on the model of this name.
    pub fn rate_limits(&self, model: &str) -> Option<RateLimits> {
        self.routes[model].rate_limits()
    }
}

/// Tells the user how to get a model, if there is none and they did not choose `--engine none`.
pub fn missing_key(settings: &Settings) -> Option<String> {
    let model = Model::named(&settings.model, settings);
    match (settings.engine, engine_of(settings)) {
        (Some(EngineChoice::None), _) | (_, EngineChoice::ClaudeCode) => None,
        _ if !model.service.is_set_up() => Some(model.service.how_to_set_up().to_owned()),
        _ => settings.folder_models().find_map(|(folder, name)| {
            let service = Model::named(name, settings).service;
            let hint = service.how_to_set_up();
            (!service.is_set_up()).then(|| format!("{hint}, for the model {name} of the {folder}"))
        }),
    }
}

/// The engine of the run, or `None` when there is no model. Errors mean that nothing was attempted.
pub async fn choose_engine(settings: &Settings, events: &EventLog) -> Result<Option<Arc<Engine>>> {
    let models = models_of(settings);
    let providers = match engine_of(settings) {
        EngineChoice::None => return Ok(None),
        EngineChoice::Api => models.iter().map(model::connect).try_collect()?,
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
    let names = models.into_iter().map(|model| model.name);
    let routes = names.zip(providers.into_iter().map(Route::new)).collect();
    Ok(Some(Arc::new(Engine { routes })))
}

/// The engine that the settings name, or else the first that can run their main model.
pub fn engine_of(settings: &Settings) -> EngineChoice {
    settings.engine.unwrap_or_else(|| by_default(&Model::named(&settings.model, settings)))
}

fn by_default(model: &Model) -> EngineChoice {
    if model.service.is_set_up() {
        EngineChoice::Api
    } else if model.service == Service::Anthropic && claude_code::is_installed() {
        EngineChoice::ClaudeCode
    } else {
        EngineChoice::None
    }
}

/// Every model that the settings name, `--model` first, and the ones that follow their refusals.
fn models_of(settings: &Settings) -> Vec<Model> {
    let named = settings.named_models().map(|(_, name)| Model::named(name, settings)).collect_vec();
    let after_refusals = named.iter().filter_map(Model::refusal_fallback).collect_vec();
    let after_refusals = after_refusals.iter().map(|name| Model::named(name, settings));
    named.into_iter().chain(after_refusals).unique_by(|model| model.name.clone()).collect()
}
