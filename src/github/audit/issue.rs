//! Finds, reads and writes the tracking issue.

use http::Method;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Tracker;
use super::page::Page;
use super::record::Record;
use super::secrecy::seal_for;
use crate::github::{Command, Error, Permission, Role, clipped};
use crate::report::digest;

const ACTIONS_BOT: &str = "github-actions[bot]";
const REASON_BYTES: usize = 200;

pub struct Issue {
    number: u64,
    is_closed: bool,
    /// With the dismissals made since it was written.
    pub record: Record,
    comments: Vec<Post>,
}

/// An issue, or a comment on one.
#[derive(Deserialize)]
struct Post {
    #[serde(default)]
    number: u64,
    state: Option<String>,
    body: Option<String>,
    user: Option<User>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

impl Post {
    fn body(&self) -> &str {
        self.body.as_deref().unwrap_or_default()
    }

    fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }
}

impl Tracker<'_> {
    pub(super) async fn read_issue(&self) -> Result<Option<Issue>, Error> {
        let Some(post) = self.find_issue().await? else { return Ok(None) };
        let seal = || self.seal.clone().or_else(|| seal_for(&self.client.host.repository));
        let mut record = Record::decode(self.marker("audit").payload(post.body()), seal);
        // Only someone with write access can tick a box in another's issue.
        for id in ticked(post.body()) {
            record.dismissed.entry(id.to_owned()).or_default();
        }
        let comments = self.comments(post.number).await?;
        for comment in &comments {
            if let Some(Command::Dismiss { id, reason }) = Command::parse(comment.body())
                && record.knows(&id)
                && !record.dismissed.contains_key(&id)
                && self.client.role_of(comment.author()).await? != Role::Reader
            {
                record.dismissed.insert(id, clipped(&reason, REASON_BYTES).to_owned());
            }
        }
        Ok(Some(Issue {
            number: post.number,
            is_closed: post.state.as_deref() == Some("closed"),
            record,
            comments,
        }))
    }

    /// Anyone can paste our marker, so the author must be this token, Actions or a maintainer.
    async fn find_issue(&self) -> Result<Option<Post>, Error> {
        let viewer: Value = self
            .client
            .graphql("query { viewer { login } }", json!({}), Permission::Issues)
            .await?;
        let viewer = viewer["viewer"]["login"].as_str().unwrap_or(ACTIONS_BOT);
        let own =
            format!("/issues?state=all&creator={}", utf8_percent_encode(viewer, NON_ALPHANUMERIC));
        // The second list finds the issue that an earlier token made.
        for list in [own.as_str(), "/issues?state=open"] {
            let mut posts: Vec<Post> = self.client.list(list, Permission::Issues).await?;
            posts.retain(|post| {
                post.pull_request.is_none() && self.marker("audit").text(post.body()).is_some()
            });
            posts.sort_by_key(|post| post.number);
            for post in posts {
                if [viewer, ACTIONS_BOT].contains(&post.author())
                    || self.client.role_of(post.author()).await? != Role::Reader
                {
                    return Ok(Some(post));
                }
            }
        }
        Ok(None)
    }

    async fn comments(&self, number: u64) -> Result<Vec<Post>, Error> {
        self.client.list(&format!("/issues/{number}/comments"), Permission::Issues).await
    }

    /// The comment comes before the edit: once the issue holds a finding, it is new no more.
    pub(super) async fn write_issue(
        &self,
        issue: Option<&Issue>,
        page: &Page<'_>,
    ) -> Result<(), Error> {
        let payload = page.record.encode(self.seal.as_ref());
        let body = self.marker("audit").append_within(&page.issue(payload.len()), &payload);
        let Some(issue) = issue else {
            let title = if self.name.is_empty() {
                "Audit findings".to_owned()
            } else {
                format!("Audit findings ({})", self.name)
            };
            let exists = async || Ok(self.find_issue().await?.is_some());
            return self
                .client
                .create(
                    "/issues",
                    &json!({ "title": title, "body": body }),
                    Permission::Issues,
                    exists,
                )
                .await;
        };
        let path = format!("/issues/{}", issue.number);
        let mut edit = json!({ "body": body });
        if !page.news.new.is_empty() {
            self.announce(issue, page).await?;
            if issue.is_closed {
                edit["state"] = "open".into();
            }
        }
        self.client
            .set::<IgnoredAny>(Method::PATCH, &path, &edit, Permission::Issues)
            .await
            .map(drop)
    }

    /// The comment's marker stands for its news, so a run that repeats a failed one stays quiet.
    /// It cannot stand for a hidden finding, whose news may come twice.
    async fn announce(&self, issue: &Issue, page: &Page<'_>) -> Result<(), Error> {
        let new = page.record.open().filter(|finding| page.news.new.contains(&finding.id));
        let commit = page.report.subject.head.as_deref().unwrap_or_default();
        let stamp = digest(
            new.map(|finding| if self.hides(finding) { "" } else { &finding.id }).chain([commit]),
        );
        let marker = self.marker("audit-news");
        let is_posted = |comments: &[Post]| {
            comments.iter().any(|comment| marker.payload(comment.body()) == Some(&stamp))
        };
        if is_posted(&issue.comments)
            && !page
                .record
                .open()
                .any(|finding| page.news.new.contains(&finding.id) && self.hides(finding))
        {
            return Ok(());
        }
        let body = json!({ "body": marker.append_within(&page.comment(), &stamp) });
        let exists = async || {
            Ok(is_posted(
                self.comments(issue.number).await?.get(issue.comments.len()..).unwrap_or_default(),
            ))
        };
        self.client
            .create(
                &format!("/issues/{}/comments", issue.number),
                &body,
                Permission::Issues,
                exists,
            )
            .await
    }
}

/// The ids on lines such as ``- [x] `1a2b3c4d` …``.
fn ticked(body: &str) -> impl Iterator<Item = &str> {
    body.lines()
        .filter_map(|line| {
            line.strip_prefix("- [x] `").or(line.strip_prefix("- [X] `"))?.split_once('`')
        })
        .map(|(id, _)| id)
}
