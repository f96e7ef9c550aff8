//! github.com and GitHub Enterprise Server.

mod api;
mod client;
mod error;
mod event;
mod grants;
mod host;
mod kind;
mod linked_issues;
mod nodes;
mod pull_request;
mod recent;
mod traits;
mod wire;

pub use kind::GitHubKind;
