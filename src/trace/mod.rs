//! The event log of a run. Progress, the trace file and the web page are its readers.

mod event;
mod log;

pub use event::{AgentId, Decision, Event, EventKind};
pub use log::EventLog;
