//! The event log of a run. Progress, the trace file and the web page are its readers.

mod event;
mod file;
mod history;
mod log;
mod summary;

pub use event::{AgentId, Decision, Event, EventKind};
pub use file::{Recording, Trace, record};
pub use history::History;
pub use log::{EventLog, Kept};
pub use summary::{Summary, describe_call};
