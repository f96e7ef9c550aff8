//! The types of settings. Each refuses a bad value as it is read, so later code trusts it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::globs::{PathGlobs, path_globs};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Text,
    Short,
    Json,
    Markdown,
    Sarif,
    Rdjsonl,
    Codequality,
    Html,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EngineChoice {
    Api,
    ClaudeCode,
    None,
}

/// One line of text that is not blank.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("it must not be empty"),
            name if name.contains(char::is_control) => Err("it must be one line of text"),
            name => Ok(Self::from(name)),
        }
    }
}

impl From<&str> for Name {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Dollars(pub f64);

impl TryFrom<f64> for Dollars {
    type Error = &'static str;

    fn try_from(amount: f64) -> Result<Self, Self::Error> {
        let valid = amount.is_finite() && amount >= 0.0;
        valid.then_some(Self(amount)).ok_or("it must be an amount of zero or more, such as 2.50")
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Timeout(pub Duration);

impl TryFrom<String> for Timeout {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let week = Duration::from_hours(7 * 24);
        match humantime::parse_duration(&text) {
            Ok(time) if !time.is_zero() && time <= week => Ok(Self(time)),
            _ => Err("it must be a duration with a unit, such as 90s or 15m, of at most 7 days"),
        }
    }
}

impl From<Timeout> for String {
    fn from(timeout: Timeout) -> Self {
        humantime::format_duration(timeout.0).to_string()
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    matcher: PathGlobs,
}

impl Globs {
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn matches(&self, path: &str) -> bool {
        self.matcher.is_match(path)
    }

    /// Like [`Self::matches`], but an empty list covers every path.
    pub fn covers(&self, path: &str) -> bool {
        self.patterns.is_empty() || self.matches(path)
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = String;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let matcher = path_globs(&patterns).map_err(|error| format!("{error:#}"))?;
        Ok(Self { patterns, matcher })
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExtraReviewer {
    pub name: Name,
    pub instructions: String,
    /// The files that it reviews; all of them when empty.
    #[serde(default)]
    pub paths: Globs,
    pub model: Option<Name>,
    /// The folder whose file names it, with a final slash. `paths` are relative to it.
    #[serde(skip)]
    pub folder: String,
}

impl ExtraReviewer {
    pub fn covers(&self, path: &str) -> bool {
        path.strip_prefix(&self.folder).is_some_and(|rest| self.paths.covers(rest))
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "PascalCase")]
pub struct Hooks {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pre_tool_use: Vec<CommandHook>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_tool_use: Vec<CommandHook>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub post_tool_use_failure: Vec<CommandHook>,
}

impl Hooks {
    pub fn is_empty(&self) -> bool {
        [&self.pre_tool_use, &self.post_tool_use, &self.post_tool_use_failure]
            .iter()
            .all(|hooks| hooks.is_empty())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandHook {
    #[serde(default)]
    pub matcher: ToolMatcher,
    /// A shell command.
    pub command: String,
    /// In seconds.
    pub timeout: Option<NonZeroU32>,
    /// The folder that it runs in, which is the config file's unless the file says otherwise.
    pub cwd: PathBuf,
}

/// A regular expression for whole tool names. Empty or `*` matches every tool.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ToolMatcher {
    pattern: String,
    regex: Option<regex::Regex>,
}

impl ToolMatcher {
    pub fn matches(&self, tool: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(tool))
    }
}

impl TryFrom<String> for ToolMatcher {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let regex = match pattern.as_str() {
            "" | "*" => None,
            _ => Some(regex::Regex::new(&format!("^(?i:{pattern})$"))?),
        };
        Ok(Self { pattern, regex })
    }
}

impl From<ToolMatcher> for String {
    fn from(matcher: ToolMatcher) -> Self {
        matcher.pattern
    }
}

/// A program to start, or a URL to call. `${NAME}` in `env` and `headers` reads a variable.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct McpServer {
    pub command: Option<String>,
    pub args: Vec<String>,
    #[serde(skip_serializing)]
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub url: Option<String>,
    #[serde(skip_serializing)]
    pub headers: BTreeMap<String, String>,
}

/// Prices are in dollars for a million tokens.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelFacts {
    pub input: Option<Dollars>,
    pub output: Option<Dollars>,
    pub cache_read: Option<Dollars>,
    pub cache_write: Option<Dollars>,
    pub cache_write_1h: Option<Dollars>,
    pub context_window: Option<NonZeroU32>,
    pub max_output: Option<NonZeroU32>,
}
