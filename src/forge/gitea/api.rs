//! The requests behind [`Forge`].

use async_trait::async_trait;
use http::Method;
use secrecy::ExposeSecret;
use serde_json::json;

use super::client::{GiteaClient, TRAITS, several};
use super::reviews::{self, Discussion};
use super::signature::{Proof, WrittenAt};
use super::wire::{GiteaComment, GiteaIssue, GiteaPull, GiteaRepository};
use super::{compare, event, grants};
use crate::forge::error::Repeat;
use crate::forge::host::{escaped_path, file_lines};
use crate::forge::{
    Comment, CommitState, CommitStatus, Comparison, DiffSide, EditTarget, Forge, ForgeError,
    GitRemote, HostTraits, Issue, LineComment, Link, LinkedIssue, ListedPullRequest, Post,
    PullRequest, PullRequestPage, RepositoryInfo, Role, TokenGrants, if_found,
};
use crate::report::CommitId;

pub struct Gitea {
    client: GiteaClient,
    /// The repository's page.
    page: String,
}

impl Gitea {
    pub fn new(client: GiteaClient) -> Self {
        let usual = || format!("{}/{}", client.server, client.repository);
        Self { page: event::repository_page(&client.repository).unwrap_or_else(usual), client }
    }

    async fn comments(&self, issue: u64) -> Result<Vec<Comment>, ForgeError> {
        let all: Vec<GiteaComment> = self.client.list(&format!("/issues/{issue}/comments")).await?;
        Ok(all.iter().map(|it| self.client.signer.read(it, issue, Proof::Checksum).0).collect())
    }

    async fn listed(&self, pull: GiteaPull) -> Result<ListedPullRequest, ForgeError> {
        Ok(ListedPullRequest {
            number: pull.number,
            open: pull.is_open(),
            merged: pull.merged,
            dates: Some(pull.created_at..=pull.updated_at),
            comments: if pull.comments > 0 {
                self.comments(pull.number).await?
            } else {
                Vec::new()
            },
            has_more_comments: false,
        })
    }

    async fn comment(&self, on: u64, text: &str, reply_to: Option<u64>) -> Result<(), ForgeError> {
        let body = json!({ "body": self.client.signer.sign(text, WrittenAt::Issue(on), reply_to) });
        self.client
            .write(Method::POST, &format!("/issues/{on}/comments"), body, Repeat::Never)
            .await
    }

    /// A comment goes on a line of the head. If the thread is about an earlier one, that line may be
    /// other code by now, so the reply goes on the pull request and links to the thread.
    async fn reply(&self, pull: u64, opening: u64, body: &str) -> Result<(), ForgeError> {
        let now = self.pull_request(pull).await?;
        let place = now.thread(Some(opening)).and_then(|it| Some((it.path.clone(), it.line?)));
        let Some((path, line)) = place else {
            let thread = self.link(Link::Thread { pull, opening });
            let text = format!("In reply to [this thread]({thread}):\n\n{body}");
            return self.comment(pull, &text, Some(opening)).await;
        };
        let reply =
            LineComment { path, side: DiffSide::New, lines: line..=line, body: body.into() };
        reviews::post(&self.client, pull, &now.head, "", &[reply], Some(opening)).await
    }
}

#[async_trait]
impl Forge for Gitea {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn name(&self) -> &str {
        &self.client.repository
    }

    fn link(&self, to: Link<'_>) -> String {
        let below = match to {
            Link::Repository | Link::SecurityAlerts => String::new(),
            Link::PullRequest(number) => format!("/pulls/{number}"),
            Link::Thread { pull, opening } => format!("/pulls/{pull}#issuecomment-{opening}"),
            Link::Lines(commit, place) => {
                format!("/src/commit/{commit}/{}", file_lines(place, "-L"))
            }
        };
        format!("{}{below}", self.page)
    }

    fn git_remote(&self) -> GitRemote {
        let GiteaClient { server, repository, token, .. } = &self.client;
        GitRemote {
            url: format!("{server}/{repository}.git"),
            credentials: format!("oauth2:{}", token.expose_secret()).into(),
            server: server.clone(),
        }
    }

    async fn repository(&self) -> Result<RepositoryInfo, ForgeError> {
        let json: GiteaRepository = self.client.get("").await?;
        Ok(RepositoryInfo { is_private: json.private, default_branch: json.default_branch })
    }

    async fn viewer(&self) -> Result<String, ForgeError> {
        self.client.viewer().await.map(str::to_owned)
    }

    async fn token_grants(&self) -> Result<TokenGrants, ForgeError> {
        grants::of_token(&self.client).await
    }

    async fn role_of(&self, login: &str) -> Result<Role, ForgeError> {
        grants::role_of(&self.client, login).await
    }

    async fn compare(&self, base: &str, head: &str) -> Result<Comparison, ForgeError> {
        compare::read(&self.client, base, head).await
    }

    async fn pull_request(&self, number: u64) -> Result<PullRequest, ForgeError> {
        let Discussion { pull, comments, threads } = reviews::read(&self.client, number).await?;
        let (open, author) = (pull.is_open(), pull.author().to_owned());
        Ok(PullRequest {
            number,
            title: pull.title,
            body: pull.body,
            author,
            labels: pull.labels.into_iter().flatten().map(|label| label.name).collect(),
            draft: pull.draft,
            open,
            head: pull.head.sha.clone(),
            latest_head: pull.head.sha,
            // The base that it names moves on after a merge, and then holds the change.
            base: if open { pull.base.sha } else { pull.merge_base },
            viewer: self.viewer().await?,
            comments,
            threads,
        })
    }

    /// `page` is the next page's number, and how many pull requests came before it.
    async fn recent_pull_requests(
        &self,
        page: Option<&str>,
        _with_dates: bool,
    ) -> Result<PullRequestPage, ForgeError> {
        let (page, before) = page.and_then(|it| serde_json::from_str(it).ok()).unwrap_or((1, 0));
        let (pulls, total) = self.client.page("/pulls?state=all&sort=recentupdate", page).await?;
        let read = before + pulls.len();
        let next = (!pulls.is_empty() && read < total).then(|| json!([page + 1, read]).to_string());
        let pulls = several(pulls.into_iter().map(|pull| self.listed(pull)).collect()).await?;
        Ok(PullRequestPage { pulls, next })
    }

    /// Gitea links an issue only by the description, which the caller has read.
    async fn linked_issues(&self, _pull: u64) -> Result<Vec<LinkedIssue>, ForgeError> {
        Ok(Vec::new())
    }

    async fn find_pull_request(
        &self,
        head: &CommitId,
        _branch: Option<&str>,
    ) -> Result<Option<u64>, ForgeError> {
        let open: Vec<GiteaPull> = self.client.list("/pulls?state=open").await?;
        Ok(open.iter().find(|pull| pull.head.sha == *head).map(|pull| pull.number))
    }

    async fn issues(&self, author: Option<&str>) -> Result<Vec<Issue>, ForgeError> {
        let which = author.map_or("state=open".to_owned(), |author| {
            format!("state=all&created_by={}", escaped_path(author))
        });
        let all = self.client.list(&format!("/issues?type=issues&{which}")).await?;
        Ok(all.into_iter().filter_map(GiteaIssue::convert).collect())
    }

    async fn issue(&self, number: u64) -> Result<Option<Issue>, ForgeError> {
        let issue = if_found(self.client.get(&format!("/issues/{number}")).await)?;
        Ok(issue.and_then(GiteaIssue::convert))
    }

    async fn issue_comments(&self, number: u64) -> Result<Vec<Comment>, ForgeError> {
        self.comments(number).await
    }

    async fn post(&self, post: Post<'_>) -> Result<(), ForgeError> {
        let client = &self.client;
        match post {
            Post::Review { pull, commit, body, comments } => {
                reviews::post(client, pull, commit, body, comments, None).await
            }
            Post::LineComment { pull, commit, comment } => {
                reviews::post(client, pull, commit, "", std::slice::from_ref(comment), None).await
            }
            Post::Comment { pull, thread: Some(opening), body } => {
                self.reply(pull, opening, body).await
            }
            Post::Comment { pull: issue, thread: None, body }
            | Post::IssueComment { issue, body } => self.comment(issue, body, None).await,
            Post::Issue { title, body } => {
                let issue = json!({ "title": title, "body": body });
                client.write(Method::POST, "/issues", issue, Repeat::Never).await
            }
        }
    }

    async fn edit(&self, target: EditTarget, body: &str) -> Result<(), ForgeError> {
        let (route, fields) = match target {
            EditTarget::Comment(id) | EditTarget::LineComment(id) => {
                let body = self.client.signer.sign(body, WrittenAt::Comment(id), None);
                (format!("/issues/comments/{id}"), json!({ "body": body }))
            }
            EditTarget::Issue { number, open } => {
                let state = open.map(|open| if open { "open" } else { "closed" });
                (format!("/issues/{number}"), json!({ "body": body, "state": state }))
            }
        };
        self.client.write(Method::PATCH, &route, fields, Repeat::Safe).await
    }

    /// Only its web page can, so no thread says that it can be resolved.
    async fn resolve_threads(&self, _thread_ids: &[&str]) -> Result<(), ForgeError> {
        Ok(())
    }

    async fn acknowledge(&self, comment: u64, _is_in_thread: bool) -> Result<(), ForgeError> {
        let route = format!("/issues/comments/{comment}/reactions");
        self.client.write(Method::POST, &route, json!({ "content": "eyes" }), Repeat::Safe).await
    }

    async fn set_status(&self, commit: &CommitId, status: CommitStatus) -> Result<(), ForgeError> {
        let CommitStatus { name, state, description, url } = status;
        let state = match state {
            CommitState::Pending => "pending",
            CommitState::Success => "success",
            CommitState::Failure => "failure",
            CommitState::Error => "error",
        };
        let status = json!({ "context": name, "state": state, "description": description, "target_url": url });
        self.client.write(Method::POST, &format!("/statuses/{commit}"), status, Repeat::Safe).await
    }
}
