//! gitlab.com and self-managed GitLab.
//!
//! Comments are read and edited through GraphQL, because only that says who last edited one.
//! Everything else uses the REST API.

mod api;
mod client;
mod event;
mod grants;
mod issues;
mod kind;
mod merge_request;
mod notes;
mod pipeline;
mod position;
mod quick_actions;
mod status;

pub use kind::GitLabKind;
