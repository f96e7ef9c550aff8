//! A pull-request reviewer that verifies its findings and accounts for every file.

pub mod agent;
pub mod audit;
pub mod chat;
pub mod checks;
pub mod cli;
pub mod context;
pub mod eval;
#[cfg(test)]
mod fuzz;
pub mod github;
pub mod model;
pub mod plan;
pub mod render;
pub mod repo;
pub mod report;
pub mod review;
pub mod secrets;
pub mod settings;
pub mod store;
pub mod template;
pub mod trace;
pub mod ui;

pub use agent::{Hook, Tool, ToolError};
pub use async_trait::async_trait;
pub use model::{ToolCall, ToolResult, ToolSpec};
pub use repo::Selection;
pub use review::{Checkpoint, Extensions, Prepared, Reviewer};
pub use settings::Invocation;
pub use tokio_util::sync::CancellationToken;
pub use trace::{AgentId, Decision, Event, EventKind, EventLog};
