//! Every setting, defined once. A row becomes a field, a flag, a variable and a config key.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::folder::Folders;
use super::key::{Access, Key, Origin, ValueKind};
use super::values::*;
use crate::report::Severity;

macro_rules! settings {
    ($($(#[doc = $help:literal])+ $name:ident: $type:ty = $default:expr, $kind:expr, $access:expr;)+) => {
        /// The validated settings of a run.
        #[derive(Debug, Clone)]
        pub struct Settings {
            $($(#[doc = $help])+ pub $name: $type,)+
            pub(super) origins: BTreeMap<&'static str, Vec<Origin>>,
            /// The keys that a flag, a variable or `--config` set. A folder yields to them.
            pub(super) explicit: BTreeSet<&'static str>,
            /// The gate of the organisation's defaults, which no folder may loosen.
            pub(super) organisation_gate: Option<(Severity, Origin)>,
            pub(crate) folders: Arc<Folders>,
            pub(crate) notes: Vec<String>,
            /// A commit waits for this run, so a busy service is soon given up on.
            pub(crate) is_impatient: bool,
        }

        pub static KEYS: &[Key] = &[$(
            Key { name: stringify!($name), help: concat!($($help),+).trim_ascii(), kind: $kind, access: $access },
        )+];

        impl Default for Settings {
            fn default() -> Self {
                Self {
                    $($name: $default,)+
                    origins: BTreeMap::new(),
                    explicit: BTreeSet::new(),
                    organisation_gate: None,
                    folders: Arc::default(),
                    notes: Vec::new(),
                    is_impatient: false,
                }
            }
        }

        impl Settings {
            pub(super) fn set(&mut self, key: &Key, value: toml::Value) -> Result<(), toml::de::Error> {
                $(if key.name == stringify!($name) {
                    self.$name = value.try_into()?;
                    return Ok(());
                })+
                unreachable!("every key has a field")
            }

            /// The value in effect, or `None` for a setting that is not set.
            pub(crate) fn get(&self, key: &Key) -> Option<toml::Value> {
                $(if key.name == stringify!($name) {
                    return toml::Value::try_from(&self.$name).ok();
                })+
                unreachable!("every key has a field")
            }
        }
    };
}

impl Settings {
    /// The sources of a setting's value; none for a default.
    pub fn origins(&self, key: &Key) -> &[Origin] {
        self.origins.get(key.name).map_or(&[], Vec::as_slice)
    }

    /// Every model that is named, with the setting that names it. `model` comes first.
    pub fn named_models(&self) -> impl Iterator<Item = (String, &str)> {
        let own = [
            ("model", Some(&self.model)),
            ("verify_model", self.verify_model.as_ref()),
            ("fallback_model", self.fallback_model.as_ref()),
        ];
        let own = own.map(|(role, model)| (role.to_owned(), model));
        let extra = self.reviewers.iter().filter(|it| it.folder.is_empty());
        let extra = extra.map(|it| (format!("reviewer {}", &*it.name), it.model.as_ref()));
        let named = own.into_iter().chain(extra).filter_map(|(role, it)| Some((role, &**it?)));
        named.chain(self.folder_models())
    }

    /// Every model that a folder names for its files or its reviewers, with the first such folder.
    pub fn folder_models(&self) -> impl Iterator<Item = (String, &str)> {
        let named = self.folders.by_path.iter().flat_map(|(name, folder)| {
            let of_reviewers = self.reviewers[folder.reviewers.clone()].iter().map(|it| &it.model);
            [&folder.model].into_iter().chain(of_reviewers).flatten().map(move |it| (name, &**it))
        });
        named.unique_by(|(_, model)| *model).map(|(name, model)| (format!("folder {name}"), model))
    }

    /// Whether `disallowed_tools` names `tool`, or the MCP server that it belongs to.
    pub fn disallows_tool(&self, tool: &str) -> bool {
        let mut names = self.disallowed_tools.iter().map(|name| &**name);
        names.any(|name| tool == name || tool.starts_with(&format!("{name}__")))
    }
}

const fn at_least_one(count: u32) -> NonZeroU32 {
    NonZeroU32::new(count).expect("defaults are positive")
}

use Access::{Limit, Run, Trusted, Tuning};
use ValueKind::{List, Number, Switch, Table, Text};

settings! {
    /// The form of the report: text, short, json, markdown, sarif, rdjsonl, codequality or html
    format: Format = Format::Text, Text("FORMAT"), Tuning;
    /// Write the report to this file instead of stdout
    output: Option<PathBuf> = None, Text("FILE"), Trusted;
    /// Print the agents and an estimated cost without calling a model
    plan: bool = false, Switch, Run;
    /// Review every file again, even if an earlier review still stands
    full: bool = false, Switch, Run;
    /// The model that looks for defects
    model: Name = Name::from("claude-sonnet-5-6"), Text("MODEL"), Tuning;
    /// The model that checks each finding (by default, the one that found it)
    verify_model: Option<Name> = None, Text("MODEL"), Tuning;
    /// The model to use when another refuses or stays overloaded
    fallback_model: Option<Name> = None, Text("MODEL"), Tuning;
    /// How hard the model thinks: low, medium, high, xhigh or max
    effort: Effort = Effort::Medium, Text("EFFORT"), Tuning;
    /// What runs the agents: api, claude-code or none (by default, the first that is available)
    engine: Option<EngineChoice> = None, Text("ENGINE"), Trusted;
    /// The most that one run may spend, in US dollars
    max_cost: Dollars = Dollars(5.0), Number("USD"), Limit;
    /// The most tokens that one run may use on models with no known price
    max_unpriced_tokens: NonZeroU32 = at_least_one(2_000_000), Number("N"), Limit;
    /// The most requests that one agent may make, its last turn included
    max_turns: NonZeroU32 = at_least_one(20), Number("N"), Limit;
    /// The most tool calls that one agent may make
    max_tool_calls: NonZeroU32 = at_least_one(100), Number("N"), Limit;
    /// How long the agents may take in all, such as 90s or 15m
    timeout: Timeout = Timeout(Duration::from_mins(15)), Text("DURATION"), Limit;
    /// The most agents that work at once
    concurrency: NonZeroU32 = at_least_one(16), Number("N"), Limit;
    /// The most files that one agent gets (by default, as many as suit their size)
    files_per_agent: Option<NonZeroUsize> = None, Number("N"), Tuning;
    /// The changed lines that one agent gets of a small change, each file counting as 20 more
    task_lines: NonZeroU32 = at_least_one(110), Number("N"), Tuning;
    /// The most tokens of diff that one agent gets; a larger file is split
    task_tokens: NonZeroU32 = at_least_one(24_000), Number("N"), Tuning;
    /// The most tokens of changed functions and unchanged callers that one agent is handed
    briefing_tokens: u32 = 1_200, Number("N"), Tuning;
    /// Every agent is handed the whole diff while it has at most this many tokens
    shared_diff_tokens: u32 = 12_000, Number("N"), Tuning;
    /// Exit with 1 if a finding is at least this severe: low, medium, high or critical
    fail_on: Option<Severity> = None, Text("SEVERITY"), Tuning;
    /// The least severity of a new audit finding that the webhook is told of
    alert_on: Severity = Severity::High, Text("SEVERITY"), Tuning;
    /// The language in which findings are written
    language: Name = Name::from("English"), Text("LANGUAGE"), Tuning;
    /// Review only files that match one of these globs
    include: Globs = Globs::default(), List("GLOB"), Tuning;
    /// Skip files that match one of these globs
    exclude: Globs = Globs::default(), List("GLOB"), Access::Additive;
    /// Leave untracked source files out of a review of the work tree
    no_untracked: bool = false, Switch, Trusted;
    /// More paths that never reach a model
    protected_paths: Globs = Globs::default(), List("GLOB"), Access::Additive;
    /// Tools of MCP servers that agents may call, each by its full name
    allowed_tools: Vec<Name> = Vec::new(), List("TOOL"), Trusted;
    /// Tools that agents may not call
    disallowed_tools: Vec<Name> = Vec::new(), List("TOOL"), Access::Additive;
    /// A further config file, which may also name hooks, MCP servers and prices
    config: Option<PathBuf> = None, Text("FILE"), Run;
    /// An organisation's defaults, which a repository may only tighten: TOML, or a file's path
    defaults: Option<String> = None, Text("TOML"), Run;
    /// Write the trace to this file instead of the cache folder
    trace: Option<PathBuf> = None, Text("FILE"), Trusted;
    /// Log each request and tool call to stderr
    verbose: bool = false, Switch, Run;
    /// Keeps this job's comments and commit status apart from another's (by default, the job's id)
    name: Option<Name> = None, Text("NAME"), Run;
    /// The most inline comments of one review, up to 30; the rest go in the summary
    max_inline: u32 = 20, Number("N"), Tuning;
    /// The most that automatic reviews may spend on one pull request, in US dollars
    max_pr_cost: Dollars = Dollars(20.0), Number("USD"), Limit;
    /// Review draft pull requests too
    drafts: bool = false, Switch, Tuning;
    /// Logins whose pull requests get no automatic review
    skip_authors: Vec<Name> = Vec::new(), List("LOGIN"), Tuning;
    /// Labels that keep a pull request from automatic review
    skip_labels: Vec<Name> = Vec::new(), List("LABEL"), Tuning;
    /// SARIF or rdjsonl files from linters and compilers, for the agents to read
    diagnostics: Vec<PathBuf> = Vec::new(), List("FILE"), Run;
    /// Extra reviewers that run beside the default one
    reviewers: Vec<ExtraReviewer> = Vec::new(), Table, Tuning;
    /// Commands that run before and after tool calls
    hooks: Hooks = Hooks::default(), Table, Trusted;
    /// MCP servers that add tools
    mcp_servers: BTreeMap<String, McpServer> = BTreeMap::new(), Table, Trusted;
    /// Prices and sizes that add to or replace the built-in ones
    models: BTreeMap<String, ModelFacts> = BTreeMap::new(), Table, Trusted;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(key: &Key) -> String {
        let default = Settings::default().get(key).map(|value| value.to_string());
        let default = default.filter(|text| !["[]", "{}"].contains(&text.as_str()));
        let default =
            default.map(|text| format!("`{}`", text.trim_matches('"'))).unwrap_or_default();
        let in_repository = match key.access {
            Access::Tuning | Access::Additive => "yes",
            Access::Limit => "limit",
            Access::Trusted => "no",
            Access::Run => "one run",
        };
        format!("| `{}` | {} | {default} | {in_repository} |\n", key.name, key.help)
    }

    #[test]
    fn the_reference_lists_every_setting_as_it_is() {
        let table: String = KEYS.iter().map(row).collect();
        let reference = include_str!("../../docs/settings.md").replace("\r\n", "\n");
        assert!(
            reference.contains(&format!("|---|\n{table}\n")),
            "docs/settings.md needs this table:\n{table}"
        );
    }
}
