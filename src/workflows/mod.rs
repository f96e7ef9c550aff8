//! The use cases, such as a local review, a pull request's, an audit, a chat or a fix. Each joins
//! the pipeline to a store or a code host, and knows no command line.

pub mod action;
pub mod audit;
pub mod chat;
pub mod dismissals;
pub mod doctor;
pub mod eval;
pub mod fix;
pub mod habits;
pub mod last_review;
pub mod local;
pub mod progress;
mod pruning;
pub mod pull_request;
pub mod saved_reports;
mod session;
mod source;
pub mod stats;

pub use session::{Finished, Session, after_review, check_output, require_model, reviewer_of};
pub use source::ChangeSource;
