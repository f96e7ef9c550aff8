//! Pull requests, comments and issues, the same on every host.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use jiff::Timestamp;

use crate::report::CommitId;

/// What differs between hosts, for the policy above them.
pub struct HostTraits {
    pub name: &'static str,
    /// A server whose name has one of these words is most likely of this kind.
    pub name_words: &'static [&'static str],
    pub token_variable: &'static str,
    pub server_variable: &'static str,
    /// The login under which its CI's own token posts.
    pub usual_bot: Option<&'static str>,
    /// Whether a comment on the pull request as a whole starts a job, and whether one in a thread does.
    pub comments_start_jobs: bool,
    pub replies_start_jobs: bool,
    /// Whether either starts a job with secrets when the pull request is from a fork.
    pub heeds_comments_on_forks: bool,
    pub has_code_scanning: bool,
    /// Its runner shows lines such as `::error::` on the job's page.
    pub has_workflow_commands: bool,
    /// The info string of a block that replaces this many lines, the last of which has the comment.
    /// `None` if the host cannot commit a suggestion.
    pub suggestion_info: fn(u32) -> Option<String>,
}

pub struct RepositoryInfo {
    pub is_private: bool,
    pub default_branch: String,
}

/// What a person may do in the repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Reader,
    Writer,
    Admin,
}

/// What the token may do in the repository.
pub struct TokenGrants {
    pub read_code: Grant,
    pub read_pull_requests: Grant,
    pub comment: Grant,
    pub set_status: Grant,
}

/// Each text is the next step, in the host's own terms.
pub enum Grant {
    Given,
    Missing(String),
    Unknown(String),
}

/// Where a change branched, and which of its lines take comments.
pub struct Comparison {
    pub merge_base: CommitId,
    /// The messages of its commits, oldest first.
    pub messages: Vec<String>,
    /// The lines of each hunk, by path and side.
    pub hunks: HashMap<(String, DiffSide), Vec<Range<u32>>>,
    /// The host did not list all of the change's files.
    pub is_cut: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DiffSide {
    Old,
    New,
}

/// A comment on lines that all lie in one hunk.
pub struct LineComment {
    pub path: String,
    pub side: DiffSide,
    pub lines: RangeInclusive<u32>,
    pub body: String,
}

pub struct CommitStatus {
    pub name: String,
    pub state: CommitState,
    pub description: String,
    pub url: Option<String>,
}

#[derive(Clone, Copy)]
pub enum CommitState {
    Pending,
    Success,
    Failure,
    Error,
}

pub struct Issue {
    pub number: u64,
    pub open: bool,
    pub author: String,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub labels: Vec<String>,
    pub draft: bool,
    pub open: bool,
    /// The commit to review.
    pub head: CommitId,
    /// The head when this was read, which a later push makes differ from `head`.
    pub latest_head: CommitId,
    /// The tip of the base branch, or its last tip if the pull request is closed.
    pub base: CommitId,
    /// The token's own login.
    pub viewer: String,
    /// Oldest first.
    pub comments: Vec<Comment>,
    pub threads: Vec<Thread>,
}

/// One page of the repository's pull requests.
pub struct PullRequestPage {
    pub pulls: Vec<ListedPullRequest>,
    /// Asks for the next page, if there is one.
    pub next: Option<String>,
}

pub struct ListedPullRequest {
    pub number: u64,
    pub open: bool,
    pub merged: bool,
    /// From its opening to its last update, if that was asked for.
    pub dates: Option<RangeInclusive<Timestamp>>,
    /// The first ones on the pull request as a whole, oldest first.
    pub comments: Vec<Comment>,
    pub has_more_comments: bool,
}

/// An issue that a pull request is to close.
pub struct LinkedIssue {
    /// Such as `owner/name`.
    pub repository: String,
    pub is_private: bool,
    pub number: u64,
    pub title: String,
    pub body: String,
}

#[derive(Debug, Clone)]
pub struct Comment {
    pub id: u64,
    pub body: String,
    pub author: String,
    /// Who last edited it, if that was not its author. Anyone with write access can.
    pub altered_by: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Thread {
    pub id: String,
    pub path: String,
    /// Its last line at the latest head. `None` if that line is gone.
    pub line: Option<u32>,
    /// Its first line, if it has several.
    pub start_line: Option<u32>,
    pub resolved: bool,
    pub resolved_by: Option<String>,
    pub can_resolve: bool,
    pub opening: Comment,
    pub replies: Vec<Comment>,
}

impl PullRequest {
    /// Whether another commit has been pushed since `head`.
    pub fn has_moved(&self) -> bool {
        self.head != self.latest_head
    }

    /// Comments on the pull request, then those in its threads.
    pub fn all_comments(&self) -> impl Iterator<Item = &Comment> {
        self.comments.iter().chain(self.threads.iter().flat_map(Thread::comments))
    }

    /// The thread that the comment `opening` began.
    pub fn thread(&self, opening: Option<u64>) -> Option<&Thread> {
        self.threads.iter().find(|thread| Some(thread.opening.id) == opening)
    }

    pub fn thread_with(&self, comment: u64) -> Option<&Thread> {
        self.threads.iter().find(|thread| thread.comments().any(|it| it.id == comment))
    }
}

impl Thread {
    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        std::iter::once(&self.opening).chain(&self.replies)
    }
}
