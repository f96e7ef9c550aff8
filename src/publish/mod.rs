//! What people see on a code host: the summary, inline comments, the commit status, replies and
//! the audit's issue. It works through [`crate::forge::Forge`], and so for any host.
//!
//! A publisher reads a report, and returns what it could not post. It never changes a finding.

pub mod audit;
pub mod background;
mod command;
mod context;
pub mod control;
mod dismissals;
pub mod fix;
mod history;
pub mod inline;
mod once;
pub mod past;
mod placement;
mod publisher;
pub mod reply;
pub mod spending;
pub mod status;
pub mod summary;
mod view;
mod waiting;
mod walkthrough;

pub use command::{CommentCommand, is_for_someone_else, meant_by_dismiss};
pub use context::PullRequestContext;
pub use dismissals::granted_dismissals;
pub use history::{PullRequestHistory, is_ours, other_reviewer, unnamed_reviewer};
pub use publisher::{Notice, Publisher};
pub use waiting::waiting_comments;
