//! The event log of a run. Progress, the trace file and the web page are its readers.

mod cache_folder;
mod event;
mod file;
mod log;
mod summary;

pub use cache_folder::{CacheFolder, MAX_CACHE_AGE, MAX_CACHE_BYTES, age_of};
pub use event::{AgentId, Decision, Event, EventKind};
pub use file::{Recording, Trace, record};
pub use log::{EventLog, Kept};
pub use summary::{Summary, describe_call};
