//! All that `doctor` prints. Every text in it has been through the [`Redactor`].

use itertools::Itertools;
use serde::Serialize;

use super::check::{Breakage, CheckStatus, Section};
use super::redact::Redactor;
use crate::render::counted;
use crate::report::{Usage, dollars};
use crate::settings::{KEYS, Key, Settings, variable};

/// These change where requests go. Their values may be private, so only their names are shown.
const ROUTING_VARIABLES: &[&str] = &[
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "ANTHROPIC_FOUNDRY_BASE_URL",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
    "OPENAI_BASE_URL",
    "GITHUB_API_URL",
    "GITEA_SERVER_URL",
    "CI_SERVER_URL",
    "HTTPS_PROXY",
    "https_proxy",
];

#[derive(Serialize)]
pub struct Diagnosis {
    /// The version of this JSON.
    version: u32,
    program_version: &'static str,
    os: &'static str,
    arch: &'static str,
    /// No check failed.
    ok: bool,
    settings: Vec<ChangedSetting>,
    variables: Vec<&'static str>,
    sections: Vec<Section>,
    /// Of all trials together.
    usage: Usage,
}

#[derive(Serialize)]
struct ChangedSetting {
    name: &'static str,
    value: String,
    source: String,
}

impl Diagnosis {
    pub(super) fn new(
        settings: Option<&Settings>,
        mut sections: Vec<Section>,
        usage: Usage,
        redactor: &Redactor,
    ) -> Self {
        for section in &mut sections {
            section.title = redactor.clean(&section.title);
            for check in &mut section.checks {
                check.message = redactor.clean(&check.message);
            }
        }
        let changed = KEYS.iter().filter_map(|key| changed(settings?, key, redactor));
        let variables = ROUTING_VARIABLES.iter().copied().filter(|name| variable(name).is_some());
        let ok = breakages(&sections).next().is_none();
        Self {
            version: 1,
            program_version: env!("CARGO_PKG_VERSION"),
            os: std::env::consts::OS,
            arch: std::env::consts::ARCH,
            ok,
            settings: changed.collect(),
            variables: variables.collect(),
            sections,
            usage,
        }
    }

    /// How a review would fail, if it would.
    pub fn breakage(&self) -> Option<Breakage> {
        breakages(&self.sections).max()
    }

    pub fn text(&self) -> String {
        let mut lines =
            vec![format!("agent-review {} on {} {}", self.program_version, self.os, self.arch)];
        lines.extend(self.settings.iter().map(|ChangedSetting { name, value, source }| {
            format!("  {name} = {value}  # {source}")
        }));
        lines.extend(self.variables.iter().map(|name| format!("  {name} is set")));
        for section in &self.sections {
            lines.push(format!("\n{}", section.title));
            lines.extend(section.checks.iter().map(|check| {
                let status = match check.status {
                    CheckStatus::Failed(_) => "FAILED",
                    other => other.into(),
                };
                format!("  {status:<8} {:<14} {}", check.name, check.message)
            }));
        }
        lines.push(format!("\n{}\n", self.conclusion()));
        lines.join("\n")
    }

    fn conclusion(&self) -> String {
        let count = |status| statuses(&self.sections).filter(|it| *it == status).count();
        let failed = match breakages(&self.sections).count() {
            0 => "No check failed".to_owned(),
            failed => format!("A review would fail: {} failed", counted(failed, "check")),
        };
        let cost = match self.usage {
            Usage { requests: 0, .. } => "No model was called.".to_owned(),
            Usage { cost_usd: None, .. } => "The cost is unknown.".to_owned(),
            Usage { cost_usd, .. } => format!("This cost {}.", dollars(cost_usd)),
        };
        format!(
            "{failed} ({}, {} unknown, {} skipped). {cost}",
            counted(count(CheckStatus::Warning), "warning"),
            count(CheckStatus::Unknown),
            count(CheckStatus::Skipped),
        )
    }
}

fn statuses(sections: &[Section]) -> impl Iterator<Item = CheckStatus> {
    sections.iter().flat_map(|section| &section.checks).map(|check| check.status)
}

fn breakages(sections: &[Section]) -> impl Iterator<Item = Breakage> {
    statuses(sections).filter_map(|status| match status {
        CheckStatus::Failed(breakage) => Some(breakage),
        _ => None,
    })
}

/// The setting, if it differs from its default.
fn changed(settings: &Settings, key: &Key, redactor: &Redactor) -> Option<ChangedSetting> {
    let default = Settings::default().get(key);
    // Tables hold commands, addresses and the team's instructions, so they are only outlined.
    let value = match settings.get(key).filter(|value| Some(value) != default.as_ref())? {
        toml::Value::Table(table) => format!("({})", table.keys().join(", ")),
        toml::Value::Array(items) if items.iter().any(toml::Value::is_table) => {
            format!("({})", counted(items.len(), "table"))
        }
        toml::Value::String(_) if key.name == "defaults" => "(given)".to_owned(),
        value => serde_json::to_string(&value).ok()?,
    };
    let source = settings.origins(key).iter().join(", ");
    let [value, source] = [value, source].map(|text| redactor.clean(&text));
    Some(ChangedSetting { name: key.name, value, source })
}
