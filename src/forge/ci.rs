//! What a host's CI says about the job that this program runs in.

use std::path::PathBuf;

use crate::report::CommitId;

/// Outside CI, each field has whatever the user set by hand.
#[derive(Default)]
pub struct CiJob {
    pub is_running: bool,
    pub name: Option<String>,
    /// The page of this run.
    pub url: Option<String>,
    /// Such as `owner/name`.
    pub repository: Option<String>,
    /// `None` when the job was not told.
    pub is_private: Option<bool>,
    /// The commit that started the job, and its branch, such as `refs/heads/main`.
    pub commit: Option<String>,
    pub reference: Option<String>,
    /// Where a checkout is, if there is one.
    pub workspace: Option<PathBuf>,
}

/// The event that started the job, reduced to what it calls for.
#[derive(Debug)]
pub enum CiEvent {
    /// A pull request was opened, pushed to, marked ready or given another base.
    Push(PushEvent),
    /// A person commented on a pull request.
    Comment(CommentEvent),
    /// The same, from a host that does not say whether it is in a thread.
    CommentOrReply(CommentEvent),
    MergeGroup {
        base: Option<CommitId>,
        head: CommitId,
    },
    /// A schedule, or a run started by hand.
    Schedule,
    /// There is nothing to do, for this reason.
    Ignored(String),
}

/// The pull request as it was when the event fired.
#[derive(Debug)]
pub struct PushEvent {
    /// Without it, the pull request has to be found by `head` and `branch`.
    pub number: Option<u64>,
    pub head: CommitId,
    pub branch: Option<String>,
    pub title: Option<String>,
    pub body: Option<String>,
    pub draft: bool,
    pub access: SecretAccess,
}

#[derive(Debug)]
pub struct CommentEvent {
    /// The number of the pull request.
    pub number: u64,
    pub id: u64,
    pub author: String,
    pub body: String,
    /// The first comment of its review thread, which may be itself.
    pub thread: Option<u64>,
    pub access: SecretAccess,
}

/// Whether the job gets the repository's secrets, which decides what a missing model key means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SecretAccess {
    /// The change is from the repository itself, or a maintainer gave a command.
    Granted,
    /// The change is from a fork, under an event that gets secrets all the same.
    GrantedToFork,
    Withheld,
}
