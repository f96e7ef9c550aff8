//! Reviews the current branch with a tool and a hook of its own, and prints events as they happen.
//!
//! Run it in a repository with `cargo run --example custom_review`.

#![allow(clippy::print_stdout)]

use std::path::Path;
use std::sync::Arc;

use agent_review::report::Memory;
use agent_review::{
    AgentId, CancellationToken, EventKind, Extensions, Hook, Invocation, Prepared, Reviewer,
    Selection, Tool, ToolCall, ToolError, ToolSpec, async_trait,
};
use serde_json::{Value, json};

/// Tells the agents what no file in the repository does.
struct TableSize;

#[async_trait]
impl Tool for TableSize {
    fn spec(&self) -> ToolSpec {
        ToolSpec {
            name: "TableSize".to_owned(),
            description: "How many rows a production table has.".to_owned(),
            schema: json!({"type": "object", "properties": {"table": {"type": "string"}}, "required": ["table"]}),
        }
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        match input["table"].as_str() {
            Some("orders") => Ok("40 million rows".to_owned()),
            _ => Err(ToolError::Failed("There is no such table.".to_owned())),
        }
    }
}

struct NoReadingFixtures;

#[async_trait]
impl Hook for NoReadingFixtures {
    async fn before(&self, _agent: AgentId, call: &mut ToolCall) -> Result<(), String> {
        match call.input["file_path"].as_str() {
            Some(path) if path.contains("fixtures/") => {
                Err("Fixtures are large and never matter.".to_owned())
            }
            _ => Ok(()),
        }
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let invocation = Invocation::from_environment()?.with("max_cost", "1")?;
    let prepared =
        Prepared::load(&invocation, Path::new("."), &Selection::WorkTree { base: None }, &[])?;
    prepared.events.subscribe(|event| {
        if let EventKind::ToolEnded { tool, decision, .. } = &event.kind {
            println!("{tool:?}: {decision}");
        }
    });

    let extensions =
        Extensions { tools: vec![Arc::new(TableSize)], hooks: vec![Arc::new(NoReadingFixtures)] };
    let reviewer = Reviewer::new(prepared, extensions).await?;
    let report = reviewer.review(Memory::default(), &CancellationToken::new(), &|_| ()).await?;

    println!("{}", report.status);
    for finding in &report.findings {
        println!("{:?} line {}: {:?}", finding.place.path, finding.place.line, finding.title);
    }
    Ok(())
}
