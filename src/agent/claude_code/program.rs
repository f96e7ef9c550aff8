//! The installed `claude`, and the command line that confines it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use super::mcp::{ResultServer, SERVER_NAME};
use super::user_settings::{UserSettings, is_provider_variable};
use crate::model::{Model, Request, Service, one_line};
use crate::settings::variable;

/// Earlier versions ignore `client_composed`, and would attach any file that a diff names. See
/// `verbatim_prompts` in <https://pypi.org/project/claude-agent-sdk/0.2.205/>.
const OLDEST_SAFE_VERSION: [u32; 3] = [2, 1, 248];
const INSTALL: &str = "npm install -g @anthropic-ai/claude-code";
const TOKEN_VARIABLE: &str = "REVIEW_MCP_TOKEN";

/// Values follow `=`, because a flag that takes a list would also take the next argument.
const FLAGS: &[&str] = &[
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--max-turns=1",
    "--permission-mode=dontAsk",
    "--tools=",
    "--strict-mcp-config",
    "--setting-sources=",
    "--restricted",
    "--disable-slash-commands",
    "--no-session-persistence",
];

const WEEK_MS: &str = "604800000";
const VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1"),
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    // Each of these would make a request that the budget knows nothing of.
    ("CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK", "1"),
    ("CLAUDE_CODE_NO_MODEL_FALLBACK", "1"),
    ("DISABLE_COMPACT", "1"),
    // One retry lets `claude` refresh an expired login. Our own loop makes any further ones.
    ("CLAUDE_CODE_MAX_RETRIES", "1"),
    // A login would use the one-hour cache, whose markers may not follow our five-minute one.
    ("FORCE_PROMPT_CACHING_5M", "1"),
    // A tool call stays open while we wait for the budget, so only our own deadline may end it.
    ("MCP_TOOL_TIMEOUT", WEEK_MS),
    ("CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT", WEEK_MS),
    ("API_TIMEOUT_MS", WEEK_MS),
    ("CLAUDE_CODE_MAX_MCP_DESCRIPTION_LENGTH", "100000"),
];

/// Variables that hold other services' credentials, or configure a Claude Code that started us.
const WITHHELD_PREFIXES: &[&str] = &[
    "GITHUB_TOKEN",
    "GH_",
    "GITEA_",
    "FORGEJO_",
    "GITLAB_",
    "CI_",
    "OPENAI_",
    "INPUT_",
    "ACTIONS_RUNTIME_",
    "AGENT_REVIEW_",
    "CLAUDE",
    "MCP_",
    "MAX_",
];

pub struct Program {
    path: PathBuf,
    user: UserSettings,
}

pub fn is_installed() -> bool {
    path().is_some()
}

/// Skips relative entries of `PATH`, which could find a program in the checkout.
fn path() -> Option<PathBuf> {
    let search = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&search).filter(|folder| folder.is_absolute());
    which::which_in_global("claude", std::env::join_paths(folders).ok()).ok()?.next()
}

impl Program {
    pub async fn find() -> Result<Self> {
        let path = path()
            .with_context(|| format!("`claude` is not on PATH. Install it with `{INSTALL}`"))?;
        let program = Self { path, user: UserSettings::read()? };
        let (folder, shown) = (tempfile::tempdir()?, program.path.display());
        let mut command = program.bare_command(&folder);
        let output = command.arg("--version").stdin(Stdio::null()).kill_on_drop(true).output();
        let output = tokio::time::timeout(Duration::from_secs(30), output)
            .await
            .map_err(std::io::Error::from)
            .flatten();
        let output = output
            .with_context(|| format!("cannot run {shown}. Install it again with `{INSTALL}`"))?;
        let said = one_line(&String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
        let version = version(&said).with_context(|| {
            format!("{shown} gave no version ({said}). Install it again with `{INSTALL}`")
        })?;
        ensure!(
            version >= OLDEST_SAFE_VERSION,
            "Claude Code {} is too old to be safe with untrusted text; {} is the oldest. Run `claude update`",
            version.iter().join("."),
            OLDEST_SAFE_VERSION.iter().join("."),
        );
        Ok(program)
    }

    /// The command for a conversation, and the folder that it runs in, which is never the checkout.
    pub fn command(
        &self,
        model: &Model,
        request: &Request<'_>,
        server: &ResultServer,
    ) -> Result<(Command, TempDir)> {
        let folder = tempfile::Builder::new().prefix("agent-review-").tempdir()?;
        let mut command = self.bare_command(&folder);
        // `claude` expands the variable, which keeps the token off the disk.
        let headers = json!({ "Authorization": format!("Bearer ${{{TOKEN_VARIABLE}}}") });
        let servers = json!({ "mcpServers": { SERVER_NAME: { "type": "http", "url": server.url, "headers": headers } } });
        let mut settings = json!(self.user.sign_in);
        // The user's other sessions could otherwise send it prompts.
        settings["crossSessionInbound"] = "refuse".into();
        for (flag, content) in [
            ("system-prompt-file", request.system),
            ("mcp-config", &servers.to_string()),
            ("settings", &settings.to_string()),
        ] {
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            std::io::Write::write_all(&mut file, content.as_bytes())?;
            let mut argument = OsString::from(format!("--{flag}="));
            argument.push(file.keep()?.1);
            command.arg(argument);
        }
        command
            .args(FLAGS)
            .arg(format!("--allowedTools=mcp__{SERVER_NAME}"))
            .arg(format!("--model={}", model.id));
        command
            .args(model.nearest_effort(request.effort).map(|effort| format!("--effort={effort}")));
        if request.max_tokens == 0 {
            // A warm-up's reply is cut off at once. This tiny budget stops `claude` from retrying.
            command.arg("--max-budget-usd=0.0000001");
        }
        command.envs(model.service.claude_code_switch().map(|switch| (switch, "1")));
        command.env("CLAUDE_CODE_MAX_OUTPUT_TOKENS", request.max_tokens.max(1).to_string());
        command.env(TOKEN_VARIABLE, server.token.as_str());
        let headers = self.headers_with_workspace().filter(|_| model.service == Service::Anthropic);
        command.envs(headers.map(|headers| ("ANTHROPIC_CUSTOM_HEADERS", headers)));
        Ok((command, folder))
    }

    /// `claude` ignores `ANTHROPIC_WORKSPACE_ID` when it has a key, but it does send custom headers.
    /// <https://github.com/simonx1/ruby-mcp-client/pull/223>
    fn headers_with_workspace(&self) -> Option<String> {
        let workspace = self.variable("ANTHROPIC_WORKSPACE_ID")?;
        let key = self.variable("ANTHROPIC_API_KEY").or(self.variable("ANTHROPIC_AUTH_TOKEN"));
        let has_key = key.is_some() || self.user.sign_in.contains_key("apiKeyHelper");
        let own = self.variable("ANTHROPIC_CUSTOM_HEADERS").unwrap_or_default();
        (has_key && !own.to_lowercase().contains("anthropic-workspace-id"))
            .then(|| format!("{own}\nanthropic-workspace-id: {workspace}").trim().to_owned())
    }

    /// A variable as `claude` will see it.
    fn variable(&self, name: &str) -> Option<String> {
        variable(name).or_else(|| self.user.variables.get(name).cloned())
    }

    fn bare_command(&self, folder: &TempDir) -> Command {
        let is_passed = |name: &str| {
            is_provider_variable(name)
                || !WITHHELD_PREFIXES.iter().any(|start| name.starts_with(start))
        };
        let inherited = std::env::vars_os()
            .filter(|(name, value)| !value.is_empty() && name.to_str().is_some_and(is_passed));
        let mut command = Command::new(&self.path);
        command
            .current_dir(folder)
            .env_clear()
            .envs(&self.user.variables)
            .envs(inherited)
            .envs(VARIABLES.iter().copied());
        // The process is killed and cannot clean up, so its temporary files go in our folder.
        command.env("CLAUDE_CODE_TMPDIR", folder.path());
        // Requests to our MCP server must not go through a proxy.
        let names = ["NO_PROXY", "no_proxy"];
        let exempt = names.into_iter().find_map(|name| self.variable(name));
        let exempt = match exempt {
            Some(all) if all == "*" => all,
            some => some.into_iter().chain(["127.0.0.1".to_owned()]).join(","),
        };
        command.envs(names.map(|name| (name, &exempt)));
        command
    }
}

/// Parses output such as "2.1.358 (Claude Code)".
fn version(said: &str) -> Option<[u32; 3]> {
    let numbers = said.split([' ', '-', '+']).next()?.split('.');
    numbers.map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}
