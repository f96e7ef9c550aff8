//! The requests behind [`Forge`].

use std::collections::HashMap;

use async_trait::async_trait;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{GitLabClient, TRAITS, escaped};
use super::notes::local_id;
use super::position::DiffVersion;
use super::quick_actions::without_quick_actions;
use super::status::StatusTarget;
use super::{event, grants, issues, merge_request, notes, status};
use crate::forge::host::file_lines;
use crate::forge::{
    Comment, CommitStatus, Comparison, EditTarget, Forge, ForgeError, ForgeErrorKind, GitRemote,
    HostTraits, Issue, LineComment, Link, LinkedIssue, Post, PullRequest, PullRequestPage,
    RepositoryInfo, Role, TokenGrants,
};
use crate::report::CommitId;

pub struct GitLab {
    /// With no final slash.
    server: String,
    token: SecretString,
    client: GitLabClient,
    /// The first pipeline that was seen for each head, so that a status ends where it began.
    pipelines: Mutex<HashMap<CommitId, StatusTarget>>,
    /// The diff that the last comment was placed in, and the number of its merge request.
    version: tokio::sync::Mutex<Option<(u64, DiffVersion)>>,
}

#[derive(Deserialize)]
struct GitLabCommit {
    id: CommitId,
    message: String,
}

impl GitLab {
    pub fn new(server: String, project: &str, token: SecretString) -> anyhow::Result<Self> {
        let client = GitLabClient::new(&server, project, &token)?;
        Ok(Self { server, token, client, pipelines: Mutex::default(), version: None.into() })
    }

    async fn begin_thread(
        &self,
        pull: u64,
        commit: &CommitId,
        comment: &LineComment,
    ) -> Result<(), ForgeError> {
        let mut kept = self.version.lock().await;
        let version = match kept.take() {
            Some((of, it)) if of == pull && it.head_commit_sha.as_ref() == Some(commit) => it,
            _ => DiffVersion::of(&self.client, pull, commit).await?,
        };
        let position = kept.insert((pull, version)).1.position(comment);
        let position = position.ok_or_else(|| self.rejected("its diff lacks that file"))?;
        let fields = json!({ "body": without_quick_actions(&comment.body), "position": position });
        self.client.create(&format!("/merge_requests/{pull}/discussions"), fields).await
    }

    /// Adds a note to what is `below` the project.
    async fn say(&self, below: &str, body: &str) -> Result<(), ForgeError> {
        let fields = json!({ "body": without_quick_actions(body) });
        self.client.create(&format!("{below}/notes"), fields).await
    }

    fn rejected(&self, cause: &str) -> ForgeError {
        self.client.rest.error(ForgeErrorKind::Rejected, cause, "")
    }
}

#[async_trait]
impl Forge for GitLab {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn name(&self) -> &str {
        &self.client.path
    }

    fn link(&self, to: Link<'_>) -> String {
        let page = match to {
            Link::Repository | Link::SecurityAlerts => String::new(),
            Link::PullRequest(number) => format!("/-/merge_requests/{number}"),
            Link::Thread { pull, opening } => format!("/-/merge_requests/{pull}#note_{opening}"),
            Link::Lines(commit, place) => format!("/-/blob/{commit}/{}", file_lines(place, "-")),
        };
        format!("{}/{}{page}", self.server, self.name())
    }

    fn git_remote(&self) -> GitRemote {
        GitRemote {
            url: format!("{}.git", self.link(Link::Repository)),
            credentials: format!("oauth2:{}", self.token.expose_secret()).into(),
            server: self.server.clone(),
        }
    }

    /// An internal project is open to everyone who can sign in, so it is not private.
    async fn repository(&self) -> Result<RepositoryInfo, ForgeError> {
        let project = self.client.project().await?;
        Ok(RepositoryInfo {
            is_private: project.visibility == "private",
            default_branch: project.default_branch.clone().unwrap_or_default(),
        })
    }

    async fn viewer(&self) -> Result<String, ForgeError> {
        grants::viewer(&self.client).await
    }

    async fn token_grants(&self) -> Result<TokenGrants, ForgeError> {
        grants::of_token(&self.client).await
    }

    async fn role_of(&self, login: &str) -> Result<Role, ForgeError> {
        grants::role_of(&self.client, login).await
    }

    /// It lists no hunks, since GitLab takes a comment on any line of a changed file.
    async fn compare(&self, base: &str, head: &str) -> Result<Comparison, ForgeError> {
        let (base, head) = (escaped(base), escaped(head));
        let (branching, range) = (
            format!("/repository/merge_base?refs%5B%5D={base}&refs%5B%5D={head}"),
            format!("/repository/commits?ref_name={base}..{head}&per_page=100"),
        );
        let (merge_base, newest_first) = tokio::join!(
            self.client.get::<GitLabCommit>(&branching),
            self.client.get::<Vec<GitLabCommit>>(&range)
        );
        let merge_base = merge_base.map_err(|error| match error.kind {
            // GitLab answers 400 for a commit that it lacks.
            ForgeErrorKind::Rejected if error.message.contains("Could not find ref") => {
                ForgeError { kind: ForgeErrorKind::NotFound, ..error }
            }
            _ => error,
        });
        Ok(Comparison {
            merge_base: merge_base?.id,
            messages: newest_first?.into_iter().rev().map(|commit| commit.message).collect(),
            hunks: HashMap::new(),
            is_cut: true,
        })
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, ForgeError> {
        let (pull, pipeline) = merge_request::read(&self.client, number).await?;
        if let Some(pipeline) = pipeline {
            self.pipelines.lock().entry(pull.head.clone()).or_insert(pipeline);
        }
        Ok(pull)
    }

    async fn recent_pull_requests(
        &self,
        page: Option<&str>,
        _with_dates: bool,
    ) -> Result<PullRequestPage, ForgeError> {
        merge_request::recent(&self.client, page).await
    }

    async fn linked_issues(&self, pull: u64) -> Result<Vec<LinkedIssue>, ForgeError> {
        issues::linked(&self.client, pull).await
    }

    async fn find_pull_request(
        &self,
        head: &CommitId,
        branch: Option<&str>,
    ) -> Result<Option<u64>, ForgeError> {
        let branch = branch.map(|branch| format!("&source_branch={}", escaped(branch)));
        let query = format!("state=opened{}", branch.unwrap_or_default());
        let open: Vec<Value> = self.client.list("/merge_requests", &query).await?;
        Ok(open.iter().find(|it| it["sha"] == head.0).and_then(|it| it["iid"].as_u64()))
    }

    async fn issues(&self, author: Option<&str>) -> Result<Vec<Issue>, ForgeError> {
        issues::list(&self.client, author).await
    }

    async fn issue(&self, number: u64) -> Result<Option<Issue>, ForgeError> {
        issues::one(&self.client, number).await
    }

    async fn issue_comments(&self, number: u64) -> Result<Vec<Comment>, ForgeError> {
        issues::comments(&self.client, number).await
    }

    async fn post(&self, post: Post<'_>) -> Result<(), ForgeError> {
        match post {
            // Publishing drafts is not all or nothing, and would publish the token owner's own too.
            Post::Review { .. } => Err(self.rejected("it takes comments one at a time")),
            Post::LineComment { pull, commit, comment } => {
                self.begin_thread(pull, commit, comment).await
            }
            Post::Comment { pull, thread: None, body } => {
                self.say(&format!("/merge_requests/{pull}"), body).await
            }
            Post::Comment { pull, thread, body } => {
                let now = self.pull_request(pull).await?;
                let thread =
                    now.thread(thread).ok_or_else(|| self.client.missing("such thread"))?;
                let discussion = escaped(local_id(&thread.id));
                self.say(&format!("/merge_requests/{pull}/discussions/{discussion}"), body).await
            }
            Post::Issue { title, body } => {
                let fields = json!({ "title": title, "description": without_quick_actions(body) });
                self.client.create("/issues", fields).await
            }
            Post::IssueComment { issue, body } => self.say(&format!("/issues/{issue}"), body).await,
        }
    }

    async fn edit(&self, target: EditTarget, body: &str) -> Result<(), ForgeError> {
        match target {
            EditTarget::Comment(note) | EditTarget::LineComment(note) => {
                notes::edit(&self.client, note, body).await
            }
            EditTarget::Issue { number, open } => {
                issues::edit(&self.client, number, open, body).await
            }
        }
    }

    async fn resolve_threads(&self, thread_ids: &[&str]) -> Result<(), ForgeError> {
        for discussion in thread_ids {
            notes::resolve(&self.client, discussion).await?;
        }
        Ok(())
    }

    async fn acknowledge(&self, comment: u64, _is_in_thread: bool) -> Result<(), ForgeError> {
        notes::react(&self.client, comment).await
    }

    async fn set_status(&self, commit: &CommitId, status: CommitStatus) -> Result<(), ForgeError> {
        let target = event::own_pipeline(self.name(), commit)
            .or_else(|| self.pipelines.lock().get(commit).cloned());
        status::set(&self.client, commit, target, status).await
    }
}
