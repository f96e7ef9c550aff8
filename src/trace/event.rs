//! What happens during a run. One event is one line of the trace file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::report::{Estimate, Failure, Finding, Stage, Status, Subject, Usage};

/// Numbers the agents of a run, from 1.
pub type AgentId = u32;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Event {
    /// The event's number. Numbers start at 1 and have no gaps.
    pub seq: u64,
    /// Milliseconds since the log began.
    pub at_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentId>,
    #[serde(flatten)]
    pub kind: EventKind,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum EventKind {
    RunStarted {
        subject: Subject,
        max_cost_usd: f64,
    },
    /// `agents` counts finders; `files` counts the files that they will review.
    Planned {
        agents: usize,
        files: usize,
        estimate: Estimate,
    },
    /// A rule file, import or skill became part of the run.
    Loaded {
        path: String,
        role: String,
    },
    McpServer {
        name: String,
        tools: Vec<String>,
        error: Option<String>,
    },
    AgentStarted {
        stage: Stage,
        model: String,
        files: Vec<String>,
    },
    AgentEnded {
        failure: Option<Failure>,
    },
    RequestStarted {
        model: String,
        max_tokens: u32,
    },
    /// `outcome` is the stop reason, or the error of a failed attempt.
    RequestEnded {
        stage: Stage,
        model: String,
        usage: Usage,
        duration_ms: u64,
        outcome: String,
    },
    Retry {
        delay_ms: u64,
        reason: String,
        /// The wait is long, and the user has not been told of one lately.
        #[serde(default)]
        notable: bool,
    },
    /// A piece of the model's prose, as it streams.
    Text {
        text: String,
    },
    ToolStarted {
        call: String,
        tool: String,
        input: Value,
    },
    ToolEnded {
        call: String,
        tool: String,
        decision: Decision,
        output: String,
        duration_ms: u64,
    },
    /// A finding was raised, or its state changed.
    Finding {
        finding: Box<Finding>,
    },
    /// Something that the user should be told now.
    Note {
        message: String,
    },
    RunEnded {
        status: Status,
        usage: Usage,
    },
}

impl EventKind {
    /// Why the agent does nothing until its next event, if this one begins such a wait.
    pub fn reason_to_wait(&self) -> Option<String> {
        match self {
            Self::Retry { reason, .. } => Some(reason.clone()),
            _ => None,
        }
    }
}

/// What became of a tool call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Decision {
    Allowed,
    /// The gate or a hook refused it, so it never ran.
    Denied,
    /// It was allowed, and ended in an error.
    Failed,
}
