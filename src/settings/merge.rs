//! Applies the settings of one source after another.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use toml::Value;

use super::key::{Access, ValueKind};
use super::organisation::{OrganisationDefaults, stays_at};
use super::sources::GivenSetting;
use super::table::Settings;

#[derive(Default)]
pub struct MergedSettings {
    settings: Settings,
    /// The values so far as they were written, which later sources may add to.
    written: toml::Table,
    organisation: OrganisationDefaults,
}

impl MergedSettings {
    pub fn apply(&mut self, given: &GivenSetting) -> Result<()> {
        let GivenSetting { key, value, origin } = given;
        let adds_up = key.access == Access::Additive || key.kind == ValueKind::Table;
        let origins = self.settings.origins.entry(key.name).or_default();
        match self.written.get_mut(key.name) {
            Some(earlier) if adds_up => merge(earlier, value.clone()),
            _ => {
                origins.clear();
                self.written.insert(key.name.to_owned(), value.clone());
            }
        }
        origins.push(origin.clone());
        Ok(self.settings.set(key, self.written[key.name].clone())?)
    }

    /// Applies a flag, a variable or a setting of `--config`.
    pub fn apply_explicit(&mut self, given: &GivenSetting) -> Result<()> {
        self.settings.explicit.insert(given.key.name);
        self.apply(given)
    }

    /// Applies `defaults`, and holds the repository's settings to them from now on.
    pub fn apply_defaults(&mut self, defaults: OrganisationDefaults) -> Result<()> {
        for given in &defaults.given {
            let given = self.within_limit(given.clone(), &defaults.given);
            self.apply(&given)?;
        }
        self.settings.organisation_gate = defaults.gate();
        self.organisation = defaults;
        Ok(())
    }

    /// Applies as much of a repository's setting as the repository may decide.
    pub fn apply_repository(&mut self, given: GivenSetting, base: &[GivenSetting]) -> Result<()> {
        let Some(given) = self.organisation.allow(given, &mut self.settings.notes) else {
            return Ok(());
        };
        let given = self.within_limit(given, base);
        self.apply(&given)
    }

    /// Caps a limit that a repository sets. The cap is the user's or the organisation's value if
    /// there is one, and otherwise the larger of the default and the base commit's value.
    fn within_limit(&mut self, given: GivenSetting, base: &[GivenSetting]) -> GivenSetting {
        let Some(in_effect) =
            self.settings.get(given.key).filter(|_| given.key.access == Access::Limit)
        else {
            return given;
        };
        let is_capped = !self.settings.origins(given.key).is_empty();
        let in_base = base.iter().find(|other| other.key.name == given.key.name && !is_capped);
        let ceiling = match in_base {
            Some(other) if magnitude(&other.value) > magnitude(&in_effect) => other.value.clone(),
            _ => in_effect,
        };
        if magnitude(&given.value) <= magnitude(&ceiling) {
            return given;
        }
        if let Some(own) = self.organisation.get(given.key.name) {
            self.settings.notes.push(stays_at(&given.origin, given.key, &ceiling));
            return GivenSetting { value: ceiling, ..own.clone() };
        }
        let why = match is_capped {
            true => "a repository cannot raise a limit of your user config",
            false => "only the base's copy can raise a limit",
        };
        let (name, flag) = (given.key.name, given.key.flag());
        self.settings.notes.push(format!(
            "{}: `{name}` stays at {ceiling}, since {why}. Use --{flag}",
            given.origin
        ));
        GivenSetting { value: ceiling, ..given }
    }

    /// Makes the checks that span several values.
    pub fn finish(self) -> Result<Settings> {
        if let Some(twin) = self.settings.reviewers.iter().map(|it| &*it.name).duplicates().next() {
            bail!("two reviewers are named `{twin}`. Rename one");
        }
        for (name, server) in &self.settings.mcp_servers {
            let one_transport = server.command.is_some() != server.url.is_some();
            ensure!(one_transport, "the MCP server `{name}` needs either `command` or `url`");
        }
        Ok(self.settings)
    }
}

fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Array(items), Value::Array(more)) => {
            let new: Vec<Value> = more.into_iter().filter(|item| !items.contains(item)).collect();
            items.extend(new);
        }
        (Value::Table(table), Value::Table(more)) => {
            for (name, value) in more {
                match table.get_mut(&name) {
                    Some(inner @ Value::Array(_)) => merge(inner, value),
                    _ => drop(table.insert(name, value)),
                }
            }
        }
        (earlier, later) => *earlier = later,
    }
}

fn magnitude(limit: &Value) -> f64 {
    match limit {
        Value::Integer(count) => *count as f64,
        Value::Float(amount) => *amount,
        Value::String(time) => humantime::parse_duration(time).unwrap_or_default().as_secs_f64(),
        _ => 0.0,
    }
}
