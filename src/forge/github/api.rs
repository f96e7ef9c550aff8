//! The requests behind [`Forge`].

use std::io::Read;
use std::time::Duration;

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::{Compression, read::GzEncoder};
use itertools::Itertools;
use octocrab::models::StatusState;
use octocrab::models::code_scannings::UploadSarif;
use octocrab::models::reactions::ReactionContent;
use secrecy::ExposeSecret;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::client::{GitHubClient, send, write};
use super::error::{Permission, explain};
use super::host::GitHubHost;
use super::traits::TRAITS;
use super::wire::{AnalysisJson, ComparisonJson, PostJson, RepositoryJson, line_comment};
use super::{grants, linked_issues, pull_request, recent};
use crate::forge::error::Repeat;
use crate::forge::host::{escaped_path, file_lines};
use crate::forge::{
    Comment, CommitState, CommitStatus, Comparison, EditTarget, Forge, ForgeError, ForgeErrorKind,
    GitRemote, HostTraits, Issue, Link, LinkedIssue, Post, PullRequest, PullRequestPage,
    RepositoryInfo, Role, TokenGrants, if_found,
};
use crate::report::CommitId;

const MAX_STATUS_CHARS: usize = 140;
/// The pauses before each look at an upload. One that is still pending after them is left to GitHub.
const UPLOAD_PAUSES_MS: [u64; 5] = [0, 1_000, 2_000, 4_000, 8_000];

pub struct GitHub {
    host: GitHubHost,
    client: GitHubClient,
}

impl GitHub {
    pub fn open(repository: &str) -> anyhow::Result<Box<dyn Forge>> {
        let host = GitHubHost::named(repository)?;
        Ok(Box::new(Self { client: GitHubClient::new(&host)?, host }))
    }

    fn owner_and_name(&self) -> (&str, &str) {
        self.host.repository.split_once('/').unwrap_or_default()
    }

    fn route(&self, path: &str) -> String {
        format!("/repos/{}{path}", self.host.repository)
    }

    async fn post_json(&self, path: &str, body: Value) -> Result<(), ForgeError> {
        let route = self.route(path);
        write(Repeat::Never, Permission::WritePullRequests, || {
            self.client.api.post::<_, IgnoredAny>(&route, Some(&body))
        })
        .await
    }
}

#[async_trait]
impl Forge for GitHub {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn name(&self) -> &str {
        &self.host.repository
    }

    fn link(&self, to: Link<'_>) -> String {
        let page = match to {
            Link::Repository => String::new(),
            Link::PullRequest(number) => format!("/pull/{number}"),
            Link::Thread { pull, opening } => format!("/pull/{pull}#discussion_r{opening}"),
            Link::SecurityAlerts => "/security/code-scanning".to_owned(),
            Link::Lines(commit, place) => format!("/blob/{commit}/{}", file_lines(place, "-L")),
        };
        format!("{}/{}{page}", self.host.server_url, self.host.repository)
    }

    fn git_remote(&self) -> GitRemote {
        let credentials = format!("x-access-token:{}", self.host.token.expose_secret()).into();
        GitRemote {
            url: self.link(Link::Repository),
            credentials,
            server: self.host.server_url.clone(),
        }
    }

    async fn repository(&self) -> Result<RepositoryInfo, ForgeError> {
        let json: RepositoryJson =
            self.client.get(&self.route(""), Permission::ReadContents).await?;
        Ok(RepositoryInfo { is_private: json.private, default_branch: json.default_branch })
    }

    /// The REST API refuses to name a workflow's token.
    /// See <https://github.com/marocchino/sticky-pull-request-comment/pull/332>.
    async fn viewer(&self) -> Result<String, ForgeError> {
        let data: Value = self
            .client
            .graphql("query { viewer { login } }", &json!({}), Permission::WriteIssues)
            .await?;
        Ok(data["viewer"]["login"].as_str().unwrap_or_default().to_owned())
    }

    async fn token_grants(&self) -> Result<TokenGrants, ForgeError> {
        grants::read(&self.client, &self.route("")).await
    }

    /// A comment's `author_association` would cost no request, but it says nothing of write access.
    async fn role_of(&self, login: &str) -> Result<Role, ForgeError> {
        if login.is_empty() || login.ends_with("[bot]") {
            return Ok(Role::Reader);
        }
        let route = self.route(&format!("/collaborators/{}/permission", escaped_path(login)));
        match self.client.get::<Value>(&route, Permission::ReadContents).await {
            Ok(answer) if answer["permission"] == "admin" => Ok(Role::Admin),
            Ok(answer) if answer["permission"] == "write" => Ok(Role::Writer),
            Err(error) if error.kind != ForgeErrorKind::NotFound => Err(error),
            _ => Ok(Role::Reader),
        }
    }

    async fn compare(&self, base: &str, head: &str) -> Result<Comparison, ForgeError> {
        let [base, head] = [base, head].map(escaped_path);
        let route = self.route(&format!("/compare/{base}...{head}"));
        Ok(self.client.get::<ComparisonJson>(&route, Permission::ReadContents).await?.into())
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, ForgeError> {
        pull_request::read(&self.client, self.name(), number).await
    }

    async fn recent_pull_requests(
        &self,
        page: Option<&str>,
        with_dates: bool,
    ) -> Result<PullRequestPage, ForgeError> {
        recent::read(&self.client, self.owner_and_name(), page, with_dates).await
    }

    async fn linked_issues(&self, pull: u64) -> Result<Vec<LinkedIssue>, ForgeError> {
        linked_issues::read(&self.client, self.owner_and_name(), pull).await
    }

    async fn find_pull_request(
        &self,
        head: &CommitId,
        branch: Option<&str>,
    ) -> Result<Option<u64>, ForgeError> {
        let mut query = vec![("state", "open")];
        query.extend(branch.map(|branch| ("head", branch)));
        let open: Vec<Value> =
            self.client.list(&self.route("/pulls"), &query, Permission::ReadPullRequests).await?;
        let found = open.iter().find(|pull| pull["head"]["sha"] == head.0);
        Ok(found.and_then(|pull| pull["number"].as_u64()))
    }

    async fn issues(&self, author: Option<&str>) -> Result<Vec<Issue>, ForgeError> {
        let query = author
            .map_or(vec![("state", "open")], |author| vec![("state", "all"), ("creator", author)]);
        let posts: Vec<PostJson> =
            self.client.list(&self.route("/issues"), &query, Permission::WriteIssues).await?;
        Ok(posts.into_iter().filter(|post| post.pull_request.is_none()).map(Issue::from).collect())
    }

    async fn issue(&self, number: u64) -> Result<Option<Issue>, ForgeError> {
        let route = self.route(&format!("/issues/{number}"));
        let post = if_found(self.client.get::<PostJson>(&route, Permission::ReadIssues).await)?;
        let issue = post.filter(|it| it.pull_request.is_none()).map(Issue::from);
        // An issue that was transferred answers from its new repository, with its new number.
        Ok(issue.filter(|it| it.number == number))
    }

    async fn issue_comments(&self, number: u64) -> Result<Vec<Comment>, ForgeError> {
        let route = self.route(&format!("/issues/{number}/comments"));
        let posts: Vec<PostJson> = self.client.list(&route, &[], Permission::WriteIssues).await?;
        Ok(posts.into_iter().map(Comment::from).collect())
    }

    async fn post(&self, post: Post<'_>) -> Result<(), ForgeError> {
        let (api, (owner, name)) = (&self.client.api, self.owner_and_name());
        let (issues, pulls) = (api.issues(owner, name), api.pulls(owner, name));
        match post {
            Post::Review { pull, commit, body, comments } => {
                let comments = comments.iter().map(line_comment).collect_vec();
                let review = json!({ "commit_id": commit, "event": "COMMENT", "body": body, "comments": comments });
                self.post_json(&format!("/pulls/{pull}/reviews"), review).await
            }
            Post::LineComment { pull, commit, comment } => {
                let mut comment = line_comment(comment);
                comment["commit_id"] = json!(commit);
                self.post_json(&format!("/pulls/{pull}/comments"), comment).await
            }
            Post::Comment { pull, thread: Some(opening), body } => {
                write(Repeat::Never, Permission::WritePullRequests, || {
                    pulls.reply_to_comment(pull, opening.into(), body)
                })
                .await
            }
            Post::Comment { pull, thread: None, body } => {
                write(Repeat::Never, Permission::WritePullRequests, || {
                    issues.create_comment(pull, body)
                })
                .await
            }
            Post::Issue { title, body } => {
                write(Repeat::Never, Permission::WriteIssues, || {
                    issues.create(title).body(body).send()
                })
                .await
            }
            Post::IssueComment { issue, body } => {
                write(Repeat::Never, Permission::WriteIssues, || issues.create_comment(issue, body))
                    .await
            }
        }
    }

    /// octocrab's `update_comment` sends a POST, which GitHub's API description does not have.
    async fn edit(&self, target: EditTarget, body: &str) -> Result<(), ForgeError> {
        let mut fields = json!({ "body": body });
        let (route, needs) = match target {
            EditTarget::Comment(id) => {
                (format!("/issues/comments/{id}"), Permission::WritePullRequests)
            }
            EditTarget::LineComment(id) => {
                (format!("/pulls/comments/{id}"), Permission::WritePullRequests)
            }
            EditTarget::Issue { number, .. } => {
                (format!("/issues/{number}"), Permission::WriteIssues)
            }
        };
        if let EditTarget::Issue { open: Some(open), .. } = target {
            fields["state"] = if open { "open" } else { "closed" }.into();
        }
        let route = self.route(&route);
        write(Repeat::Safe, needs, || {
            self.client.api.patch::<IgnoredAny, _, _>(&route, Some(&fields))
        })
        .await
    }

    /// It needs `contents: write`. See <https://github.com/platisd/clang-tidy-pr-comments/issues/76>.
    async fn resolve_threads(&self, thread_ids: &[&str]) -> Result<(), ForgeError> {
        let names = (0..thread_ids.len()).map(|index| format!("t{index}")).collect_vec();
        let parameters = names.iter().map(|name| format!("${name}: ID!")).join(", ");
        let field = |name| {
            format!(
                "{name}: resolveReviewThread(input: {{threadId: ${name}}}) {{ thread {{ id }} }}"
            )
        };
        let mutation =
            format!("mutation Resolve({parameters}) {{ {} }}", names.iter().map(field).join(" "));
        let variables = names.iter().zip(thread_ids.iter().copied()).collect();
        self.client
            .graphql::<IgnoredAny>(&mutation, &variables, Permission::WriteContents)
            .await
            .map(drop)
    }

    async fn acknowledge(&self, comment: u64, is_in_thread: bool) -> Result<(), ForgeError> {
        let (api, (owner, name)) = (&self.client.api, self.owner_and_name());
        let (issues, pulls) = (api.issues(owner, name), api.pulls(owner, name));
        let react = || async {
            match is_in_thread {
                true => pulls.create_comment_reaction(comment, ReactionContent::Eyes).await,
                false => issues.create_comment_reaction(comment, ReactionContent::Eyes).await,
            }
        };
        write(Repeat::Never, Permission::WritePullRequests, react).await
    }

    async fn set_status(&self, commit: &CommitId, status: CommitStatus) -> Result<(), ForgeError> {
        let (owner, name) = self.owner_and_name();
        let repository = self.client.api.repos(owner, name);
        let state = match status.state {
            CommitState::Pending => StatusState::Pending,
            CommitState::Success => StatusState::Success,
            CommitState::Failure => StatusState::Failure,
            CommitState::Error => StatusState::Error,
        };
        let set = || {
            let mut call =
                repository.create_status(commit.to_string(), state).context(status.name.clone());
            call.target_url.clone_from(&status.url);
            // GitHub refuses four-byte characters here. <https://github.com/wip/app/issues/138>
            let text = status.description.chars().filter(|it| it.len_utf8() < 4);
            call.description(text.take(MAX_STATUS_CHARS).collect()).send()
        };
        write(Repeat::Safe, Permission::WriteStatuses, set).await
    }

    async fn last_scanned(
        &self,
        reference: &str,
        tool: &str,
        category: &str,
    ) -> Result<Option<CommitId>, ForgeError> {
        let route = self.route("/code-scanning/analyses");
        let query = [("ref", reference), ("tool_name", tool), ("per_page", "100")];
        // The newest come first, so one page is enough.
        let newest = || self.client.api.get::<Vec<AnalysisJson>, _, _>(&route, Some(&query));
        // Before the first upload, the list is not found.
        let analyses = if_found(send(Repeat::Safe, Permission::WriteSecurityEvents, newest).await)?
            .unwrap_or_default();
        Ok(analyses.into_iter().find(|it| it.is_of(category)).map(|it| it.commit_sha))
    }

    async fn upload_sarif(
        &self,
        commit: &CommitId,
        reference: &str,
        log: &str,
    ) -> Result<(), ForgeError> {
        let mut packed = Vec::new();
        GzEncoder::new(log.as_bytes(), Compression::default())
            .read_to_end(&mut packed)
            .expect("it is all in memory");
        let upload = json!({ "commit_sha": commit, "ref": reference, "sarif": BASE64_STANDARD.encode(packed) });
        let upload: UploadSarif =
            serde_json::from_value(upload).expect("these are its required fields");
        let ((owner, name), needs) = (self.owner_and_name(), Permission::WriteSecurityEvents);
        let repository = self.client.api.repos(owner, name);
        let scanning = repository.code_scanning();
        let receipt = send(Repeat::Safe, needs, || scanning.upload_sarif(&upload)).await?;
        // A receipt does not mean that the log was accepted.
        for pause in UPLOAD_PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            // An upload can be unknown for a moment after it was received.
            let Ok(analysis) = send(Repeat::Safe, needs, || scanning.get_sarif(&receipt.id)).await
            else {
                continue;
            };
            match analysis.processing_status.as_str() {
                "complete" => break,
                "failed" => {
                    let causes = analysis.errors.unwrap_or_default().join("; ");
                    return Err(explain(ForgeErrorKind::Rejected, &causes, needs));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
