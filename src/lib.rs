//! A pull-request reviewer that verifies its findings and accounts for every file.
//!
//! To run a review from Rust: read the settings with [`Invocation`], load the change with
//! [`Prepared::load`], make a [`Reviewer`] with any [`Tool`]s and [`Hook`]s of your own, and call
//! [`Reviewer::review`]. `examples/custom_review.rs` does all of that.

mod agent;
mod checks;
mod cli;
mod code;
mod condense;
mod findings;
mod forge;
mod globs;
mod lock_files;
mod model;
mod paths;
mod plan;
mod publish;
mod render;
mod repo;
#[path = "report/mod.rs"]
mod report_values;
mod review;
mod rules;
mod secrets;
mod settings;
mod template;
mod text;
mod trace;
mod ui;
mod workflows;

// These tests call private parsers, so they are compiled as part of the library.
#[cfg(test)]
#[path = "../tests/fuzz/mod.rs"]
mod fuzz;
#[cfg(test)]
#[path = "../tests/real_history/mod.rs"]
mod real_history;

pub use agent::{Hook, Tool, ToolError};
pub use async_trait::async_trait;
#[doc(hidden)]
pub use cli::main;
pub use model::{ToolCall, ToolResult, ToolSpec};
pub use repo::Selection;
pub use review::{Checkpoint, Extensions, ReviewInput as Prepared, Reviewer};
pub use settings::Invocation;
pub use tokio_util::sync::CancellationToken;
pub use trace::{AgentId, Decision, Event, EventKind, EventLog};

/// The result of a run, as plain values. Its JSON form is a public contract: see docs/reports.md.
pub mod report {
    /// What earlier runs reviewed and found. The default is a fresh start.
    pub use crate::findings::ReviewState as Memory;
    pub use crate::report_values::*;
}
