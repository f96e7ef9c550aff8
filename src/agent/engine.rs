//! The seam between what an agent is told and what carries its conversation.

use std::sync::Arc;

use async_trait::async_trait;

use super::seat::{Limit, Seat};
use crate::model::Part;
use crate::report::Failure;

#[async_trait]
pub trait Engine: Send + Sync {
    fn start(&self, seat: Arc<Seat>) -> Box<dyn Conversation>;

    /// Writes the tools, the system text and `shared` to the prompt cache, if the engine can.
    /// A failure here is only a missed saving, so it is not reported.
    async fn warm(&self, _seat: Arc<Seat>, _shared: Part) {}
}

#[async_trait]
pub trait Conversation: Send {
    /// Adds `parts` to the conversation and lets the model work, with every tool call going through
    /// [`Seat::call_tool`]. Before each further request it ends with [`Seat::ending`], if there is one.
    /// Dropping the future stops the work and leaves the conversation fit for another `send`.
    async fn send(&mut self, parts: Vec<Part>) -> Ending;
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// The seat holds a valid report.
    Reported,
    /// The model ended its turn with this prose.
    Said(String),
    /// The reply was cut off or otherwise unusable, and was discarded.
    Discarded,
    /// A limit leaves room for a last turn at most.
    Limit(Limit),
    Failed(Failure),
}
