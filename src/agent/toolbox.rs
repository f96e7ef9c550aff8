//! Every tool call goes through [`Toolbox::call`], on every engine. It checks that the call is
//! allowed, runs the hooks and the tool, masks and shortens the result, and traces it all.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::hooks::Hook;
use super::state::AgentState;
use super::submission::{Job, REPORT_TOOLS};
use super::tools::{OPTIONAL_TOOLS, Tool, ToolError, file_read_by, protected};
use crate::model::{ToolCall, ToolResult, ToolSpec, arguments};
use crate::secrets::Secrets;
use crate::settings::{Settings, did_you_mean};
use crate::text::clipped;
use crate::trace::{Decision, EventKind};

/// The most that one call returns. `claude` replaces results over 50,000 characters with a preview.
const MAX_OUTPUT_BYTES: usize = 24_000;

pub struct Toolbox {
    /// What models are offered. The order never changes, since that would miss the prompt cache.
    specs: Vec<ToolSpec>,
    /// The allowed tools, in the order of `specs`, which then ends with the report tools.
    tools: Vec<Arc<dyn Tool>>,
    hooks: Vec<Arc<dyn Hook>>,
    secrets: Arc<Secrets>,
    max_calls: u32,
}

impl Toolbox {
    pub fn new(
        mut tools: Vec<Arc<dyn Tool>>,
        hooks: Vec<Arc<dyn Hook>>,
        job: Job,
        settings: &Settings,
        secrets: Arc<Secrets>,
    ) -> Result<Self> {
        check_disallowed_tools(&tools, settings)?;
        tools.retain(|tool| !settings.disallows_tool(&tool.spec().name));
        let specs = tools.iter().map(|tool| tool.spec()).chain(job.report_tools()).collect();
        Ok(Self { specs, tools, hooks, secrets, max_calls: settings.max_tool_calls.get() })
    }

    pub fn specs(&self) -> &[ToolSpec] {
        &self.specs
    }

    pub(super) async fn call(&self, agent: &AgentState, mut call: ToolCall) -> ToolResult {
        let began = Instant::now();
        // This comes first, so that the masks, the gate and the hooks see what the tool will get.
        call.name = arguments::tool_name(&call.name).to_owned();
        if let Some(spec) = self.specs.iter().find(|spec| spec.name == call.name) {
            call.input = arguments::conform(call.input, &spec.schema);
        }
        call.input = self.secrets.mask_fields(call.input);
        let (id, tool) = (call.id.clone(), call.name.clone());
        agent.emit(EventKind::ToolStarted {
            call: id.clone(),
            tool: tool.clone(),
            input: call.input.clone(),
        });

        let (decision, text) = match self.run(agent, &mut call).await {
            Ok(text) => (Decision::Allowed, text),
            Err(error @ ToolError::Denied(_)) => (Decision::Denied, error.to_string()),
            Err(error) => (Decision::Failed, error.to_string()),
        };
        let text = self.fit_for_model(&text, agent);
        let mut result =
            ToolResult { call_id: id.clone(), text, is_error: decision != Decision::Allowed };
        for hook in self.hooks.iter().filter(|_| decision != Decision::Denied) {
            if let Some(remark) = hook.after(agent.id, &call, &result).await {
                result.text = format!("{}\n\n{}", result.text, self.fit_for_model(&remark, agent));
            }
        }

        let duration_ms = began.elapsed().as_millis() as u64;
        agent.emit(EventKind::ToolEnded {
            call: id,
            tool,
            decision,
            output: result.text.clone(),
            duration_ms,
        });
        result
    }

    async fn run(&self, agent: &AgentState, call: &mut ToolCall) -> Result<String, ToolError> {
        if !REPORT_TOOLS.contains(&call.name.as_str()) {
            let mut counts = agent.counts.lock();
            counts.tool_calls += 1;
            if counts.tool_calls > self.max_calls {
                return Err(ToolError::Denied("you have used all your tool calls.".to_owned()));
            }
        }
        self.gate(agent, call)?;
        for hook in &self.hooks {
            hook.before(agent.id, call).await.map_err(ToolError::Denied)?;
        }
        // Check again, since a hook may have changed the call.
        match self.gate(agent, call)? {
            Some(tool) => {
                let text = tool.call(call.input.clone()).await?;
                let read = file_read_by(call).zip(agent.shown.get());
                Ok(read.map(|(path, shown)| shown.leave_out(&path, &text)).unwrap_or(text))
            }
            None => {
                let turn = agent.counts().turns;
                let recorded = agent.submission.lock().record(&call.input, turn);
                agent.counts.lock().mistakes += u32::from(recorded.is_err());
                recorded.map_err(ToolError::Failed)?;
                Ok("Recorded. Your work is done.".to_owned())
            }
        }
    }

    /// Finds the tool for an allowed call, or denies it. `None` means the agent's own report tool.
    fn gate(&self, agent: &AgentState, call: &ToolCall) -> Result<Option<&dyn Tool>, ToolError> {
        let report_tool = agent.submission.lock().tool();
        if report_tool == Some(&call.name) {
            return Ok(None);
        }
        let mut allowed = self.specs.iter().zip(&self.tools);
        let Some((_, tool)) = allowed.find(|(spec, _)| spec.name == call.name) else {
            let names = self.specs[..self.tools.len()]
                .iter()
                .map(|spec| spec.name.as_str())
                .chain(report_tool);
            let names = itertools::join(names, ", ");
            return Err(ToolError::Denied(format!(
                "`{}` is not allowed. You may use: {names}.",
                call.name
            )));
        };
        let mut paths = ["file_path", "path"].iter().filter_map(|field| call.input[field].as_str());
        match paths.find(|path| self.secrets.is_protected(path)) {
            Some(path) => Err(protected(path)),
            None => Ok(Some(tool.as_ref())),
        }
    }

    fn fit_for_model(&self, text: &str, agent: &AgentState) -> String {
        // A few results must fit even a small context window.
        let limit = MAX_OUTPUT_BYTES.min(agent.model.context_window as usize / 2);
        let text = self.secrets.mask(text);
        if text.len() <= limit {
            return if text.trim().is_empty() { "(empty)".to_owned() } else { text.into_owned() };
        }
        let kept = clipped(&text, limit);
        let kept = kept.rsplit_once('\n').map_or(kept, |(whole_lines, _)| whole_lines);
        format!(
            "{kept}\n[Output cut here, at {} of {} bytes. Ask for a narrower part.]",
            kept.len(),
            text.len()
        )
    }
}

/// Refuses a misspelt name, which would leave the tool that was meant callable. One setting serves
/// every command, so it may name a tool that this run does not have.
fn check_disallowed_tools(tools: &[Arc<dyn Tool>], settings: &Settings) -> Result<()> {
    let names: Vec<String> = tools.iter().map(|tool| tool.spec().name).collect();
    let known: Vec<&str> = names.iter().map(String::as_str).chain(OPTIONAL_TOOLS).collect();
    for name in settings.disallowed_tools.iter().map(|name| &**name) {
        ensure!(
            !REPORT_TOOLS.contains(&name),
            "`disallowed_tools` names `{name}`, without which no review can finish. Remove it"
        );
        ensure!(
            known.contains(&name) || name.starts_with("mcp__"),
            "`disallowed_tools` names `{name}`, which is no tool. {}",
            did_you_mean(name, known.iter().copied())
                .unwrap_or(format!("The tools are {}", known.join(", ")))
        );
    }
    Ok(())
}
