//! The parts of Gitea's answers that we read.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::forge::Issue;
use crate::report::CommitId;

#[derive(Deserialize)]
pub struct GiteaUser {
    pub login: String,
}

/// A comment that was imported from another host has no user.
fn login_of(user: &Option<GiteaUser>) -> &str {
    user.as_ref().map_or("", |user| &user.login)
}

#[derive(Deserialize)]
pub struct GiteaRepository {
    pub owner: GiteaUser,
    pub private: bool,
    pub archived: bool,
    pub default_branch: String,
    /// Those of the token's owner, which the token itself may not have in full.
    #[serde(default)]
    pub permissions: GiteaPermissions,
}

#[derive(Default, Deserialize)]
pub struct GiteaPermissions {
    pub push: bool,
    pub admin: bool,
}

#[derive(Deserialize)]
pub struct GiteaPull {
    pub number: u64,
    pub title: String,
    pub body: String,
    user: Option<GiteaUser>,
    pub labels: Option<Vec<GiteaLabel>>,
    #[serde(default)]
    pub draft: bool,
    state: String,
    pub merged: bool,
    /// How many it has on the pull request as a whole.
    pub comments: u64,
    pub head: GiteaCommitRef,
    pub base: GiteaCommitRef,
    pub merge_base: CommitId,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

impl GiteaPull {
    pub fn author(&self) -> &str {
        login_of(&self.user)
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }
}

#[derive(Deserialize)]
pub struct GiteaLabel {
    pub name: String,
}

#[derive(Deserialize)]
pub struct GiteaCommitRef {
    pub sha: CommitId,
}

#[derive(Deserialize)]
pub struct GiteaComment {
    pub id: u64,
    pub body: String,
    user: Option<GiteaUser>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    /// The rest is only on lines.
    #[serde(default)]
    pub path: String,
    /// The line on the new side when it was written, or else 0.
    #[serde(default)]
    pub position: u32,
    /// The same on the old side.
    #[serde(default)]
    pub original_position: u32,
    pub resolver: Option<GiteaUser>,
}

impl GiteaComment {
    pub fn author(&self) -> &str {
        login_of(&self.user)
    }
}

#[derive(Deserialize)]
pub struct GiteaReview {
    pub id: u64,
    user: Option<GiteaUser>,
    state: String,
    /// The head when it was submitted.
    pub commit_id: CommitId,
    pub comments_count: u64,
    pub submitted_at: Timestamp,
}

impl GiteaReview {
    pub fn author(&self) -> &str {
        login_of(&self.user)
    }

    /// Only its author and the server's administrators can see it yet.
    pub fn is_draft(&self) -> bool {
        self.state == "PENDING"
    }
}

#[derive(Deserialize)]
pub struct GiteaIssue {
    number: u64,
    state: String,
    user: Option<GiteaUser>,
    title: String,
    body: String,
    pull_request: Option<IgnoredAny>,
}

impl GiteaIssue {
    /// `None` if it is a pull request.
    pub fn convert(self) -> Option<Issue> {
        self.pull_request.is_none().then(|| Issue {
            number: self.number,
            open: self.state == "open",
            author: login_of(&self.user).to_owned(),
            title: self.title,
            body: self.body,
        })
    }
}
