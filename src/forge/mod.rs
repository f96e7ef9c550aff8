//! Code hosts. Each has a folder that speaks its API and reads its CI's events. None has any policy:
//! what to post, when, and whom to believe is decided in `publish/` and `workflows/`.

mod actions;
mod api;
mod ci;
mod clone;
mod compare;
mod error;
mod gitea;
mod github;
mod gitlab;
mod host;
mod marker;
mod rest;
pub mod runner;
mod target;
mod values;

pub use actions::{PLACEHOLDER_OWNER, WORKFLOW_FOLDERS};
pub use api::{EditTarget, Forge, GitRemote, Link, NamedPullRequest, Post};
pub use ci::{CiEvent, CiJob, CommentEvent, PushEvent, SecretAccess};
pub use clone::LocalClone;
pub use compare::compare;
pub use error::{ForgeError, ForgeErrorKind, if_found};
pub use host::{CodeHost, Pipeline};
pub use marker::{BODY_LIMIT, Marker};
pub use target::{
    ci_event, ci_job, connect, connect_in_ci, connect_to, connect_to_pull_request, host_named,
    likely_host, unrecognised_server, why_not_set_up,
};
pub use values::{
    Comment, CommitState, CommitStatus, Comparison, DiffSide, Grant, HostTraits, Issue,
    LineComment, LinkedIssue, ListedPullRequest, PullRequest, PullRequestPage, RepositoryInfo,
    Role, Thread, TokenGrants,
};
