//! What a code host must implement.

use std::path::PathBuf;

use async_trait::async_trait;
use secrecy::SecretString;

use super::error::{ForgeError, ForgeErrorKind};
use super::values::{
    Comment, CommitStatus, Comparison, HostTraits, Issue, LineComment, LinkedIssue, PullRequest,
    PullRequestPage, RepositoryInfo, Role, TokenGrants,
};
use crate::report::{CommitId, Place};

/// One repository on a code host.
///
/// Every method but [`Forge::post`] may be sent twice without harm, and retries by itself.
#[async_trait]
pub trait Forge: Send + Sync {
    fn traits(&self) -> &'static HostTraits;

    /// Such as `owner/name`.
    fn name(&self) -> &str;

    /// An address that is safe inside Markdown's parentheses.
    fn link(&self, to: Link<'_>) -> String;

    fn git_remote(&self) -> GitRemote;

    async fn repository(&self) -> Result<RepositoryInfo, ForgeError>;

    /// The login that the token posts under.
    async fn viewer(&self) -> Result<String, ForgeError>;

    /// What the token may do, as far as that shows without writing.
    async fn token_grants(&self) -> Result<TokenGrants, ForgeError>;

    async fn role_of(&self, login: &str) -> Result<Role, ForgeError>;

    /// The host's own diff between two commits or branches, from their merge base.
    async fn compare(&self, base: &str, head: &str) -> Result<Comparison, ForgeError>;

    /// A pull request with everything that was said on it.
    async fn pull_request(&self, number: u64) -> Result<PullRequest, ForgeError>;

    /// Pull requests in any state, those that were updated last first.
    async fn recent_pull_requests(
        &self,
        page: Option<&str>,
        with_dates: bool,
    ) -> Result<PullRequestPage, ForgeError>;

    /// The issues that the host will close with this pull request, in any repository.
    async fn linked_issues(&self, pull: u64) -> Result<Vec<LinkedIssue>, ForgeError>;

    /// The number of the open pull request with this head. `branch` only narrows the search.
    async fn find_pull_request(
        &self,
        head: &CommitId,
        branch: Option<&str>,
    ) -> Result<Option<u64>, ForgeError>;

    /// All issues that `author` opened or, without one, all open issues.
    async fn issues(&self, author: Option<&str>) -> Result<Vec<Issue>, ForgeError>;

    /// `None` if this repository has no such issue.
    async fn issue(&self, number: u64) -> Result<Option<Issue>, ForgeError>;

    async fn issue_comments(&self, number: u64) -> Result<Vec<Comment>, ForgeError>;

    /// Never sends it again after a lost answer, since it may have been stored all the same.
    async fn post(&self, post: Post<'_>) -> Result<(), ForgeError>;

    /// Replaces the text of something that was posted.
    async fn edit(&self, target: EditTarget, body: &str) -> Result<(), ForgeError>;

    async fn resolve_threads(&self, thread_ids: &[&str]) -> Result<(), ForgeError>;

    /// Shows the writer of a comment that it was seen.
    async fn acknowledge(&self, comment: u64, is_in_thread: bool) -> Result<(), ForgeError>;

    async fn set_status(&self, commit: &CommitId, status: CommitStatus) -> Result<(), ForgeError>;

    /// The commit of the latest SARIF log that `tool` uploaded for this branch and category.
    /// Only a host that has code scanning implements this and the next.
    async fn last_scanned(
        &self,
        _reference: &str,
        _tool: &str,
        _category: &str,
    ) -> Result<Option<CommitId>, ForgeError> {
        Ok(None)
    }

    /// Replaces the branch's security alerts with those of a SARIF log.
    async fn upload_sarif(
        &self,
        _commit: &CommitId,
        _reference: &str,
        _log: &str,
    ) -> Result<(), ForgeError> {
        let message = format!("{} has no code scanning", self.traits().name);
        Err(ForgeError { kind: ForgeErrorKind::NotFound, message })
    }
}

/// The pull request that `--pr` names.
pub struct NamedPullRequest {
    pub forge: Box<dyn Forge>,
    pub number: u64,
    /// The user's folder, if it is a clone of that repository.
    pub checkout: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Link<'a> {
    Repository,
    PullRequest(u64),
    /// The thread that a comment began on a pull request.
    Thread {
        pull: u64,
        opening: u64,
    },
    Lines(&'a CommitId, &'a Place),
    SecurityAlerts,
}

/// Where git fetches the repository's commits, and those of its pull requests.
pub struct GitRemote {
    pub url: String,
    /// `USER:TOKEN`, for HTTP basic authentication.
    pub credentials: SecretString,
    /// The start of the addresses that may be sent those credentials.
    pub server: String,
}

#[derive(Clone, Copy)]
pub enum Post<'a> {
    /// Comments on lines, which the host takes or refuses together.
    Review {
        pull: u64,
        commit: &'a CommitId,
        body: &'a str,
        comments: &'a [LineComment],
    },
    LineComment {
        pull: u64,
        commit: &'a CommitId,
        comment: &'a LineComment,
    },
    /// On the pull request as a whole, or in the thread that the comment `thread` began.
    Comment {
        pull: u64,
        thread: Option<u64>,
        body: &'a str,
    },
    Issue {
        title: &'a str,
        body: &'a str,
    },
    IssueComment {
        issue: u64,
        body: &'a str,
    },
}

#[derive(Clone, Copy)]
pub enum EditTarget {
    Comment(u64),
    LineComment(u64),
    /// With `open`, it is also reopened or closed.
    Issue {
        number: u64,
        open: Option<bool>,
    },
}
