//! A pull request with everything said on it, read in one GraphQL request for each 100 comments.

use serde::Deserialize;
use serde_json::{Value, json};

use super::marker::Marker;
use super::{Client, Error, Permission, Remark};

#[derive(Debug, Clone)]
pub struct PullRequest {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
    pub draft: bool,
    pub open: bool,
    /// The commit to review.
    pub head: String,
    /// The head when this was read, which a later push makes differ from `head`.
    pub latest_head: String,
    /// The tip of the base branch, or its last tip if the pull request is closed.
    pub base: String,
    /// The token's own login.
    pub viewer: String,
    /// Oldest first.
    pub comments: Vec<Comment>,
    pub threads: Vec<Thread>,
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
    pub node_id: String,
    pub path: String,
    pub line: Option<u32>,
    pub resolved: bool,
    pub resolved_by: Option<String>,
    pub can_resolve: bool,
    pub opening: Comment,
    pub replies: Vec<Comment>,
}

impl PullRequest {
    pub async fn read(client: &Client, number: u64) -> Result<Self, Error> {
        let (owner, name) = client.host.repository.split_once('/').unwrap_or_default();
        let mut variables = json!({ "owner": owner, "name": name, "number": number });
        let (mut comments, mut threads) = (Vec::new(), Vec::new());
        loop {
            let query = include_str!("pull_request.graphql");
            let page: Page =
                client.graphql(query, variables.clone(), Permission::ReadPullRequests).await?;
            let mut pull = page.repository.pull_request;
            let more = pull.comments.advance(&mut variables["commentsAfter"])
                | pull.review_threads.advance(&mut variables["threadsAfter"]);
            comments.extend(pull.comments.nodes.drain(..).filter_map(CommentNode::convert));
            threads.extend(pull.review_threads.nodes.drain(..).filter_map(ThreadNode::convert));
            if !more {
                return Ok(pull.convert(number, page.viewer.login, comments, threads));
            }
        }
    }

    /// Whether another commit has been pushed since `head`.
    pub fn has_moved(&self) -> bool {
        self.head != self.latest_head
    }

    /// Whether we wrote `comment` as it stands. Only then is its marker believed.
    pub fn is_ours(&self, comment: &Comment) -> bool {
        comment.author == self.viewer && comment.altered_by.is_none()
    }

    /// Comments on the pull request, then those in its threads.
    pub fn all_comments(&self) -> impl Iterator<Item = &Comment> {
        self.comments.iter().chain(self.threads.iter().flat_map(Thread::comments))
    }

    pub fn thread_of(&self, remark: &Remark) -> Option<&Thread> {
        self.threads.iter().find(|thread| Some(thread.opening.id) == remark.thread)
    }

    /// Whether `remark` is in the thread of a finding, of whichever job.
    pub fn is_our_thread(&self, remark: &Remark) -> bool {
        let opening = self.thread_of(remark).map(|thread| &thread.opening);
        opening.is_some_and(|opening| self.is_ours(opening) && Marker::ends(&opening.body))
    }
}

impl Thread {
    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        std::iter::once(&self.opening).chain(&self.replies)
    }
}

#[derive(Deserialize)]
struct Page {
    viewer: User,
    repository: RepositoryNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RepositoryNode {
    pull_request: PullNode,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullNode {
    title: String,
    body: String,
    is_draft: bool,
    state: String,
    author: Option<User>,
    head_ref_oid: String,
    base_ref_oid: String,
    base_ref: Value,
    comments: Connection<CommentNode>,
    review_threads: Connection<ThreadNode>,
}

impl PullNode {
    fn convert(
        self,
        number: u64,
        viewer: String,
        comments: Vec<Comment>,
        threads: Vec<Thread>,
    ) -> PullRequest {
        let open = self.state == "OPEN";
        // `baseRefOid` can lag the branch, but a merged branch's tip already holds the change.
        let tip = self.base_ref["target"]["oid"].as_str().filter(|_| open);
        PullRequest {
            number,
            title: self.title,
            body: self.body,
            author: self.author.map(User::rest_login).unwrap_or_default(),
            draft: self.is_draft,
            open,
            head: self.head_ref_oid.clone(),
            latest_head: self.head_ref_oid,
            base: tip.map_or(self.base_ref_oid, str::to_owned),
            viewer,
            comments,
            threads,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Connection<T> {
    nodes: Vec<T>,
    #[serde(default)]
    page_info: Value,
}

impl<T> Connection<T> {
    /// Moves `cursor` past this page, and says whether another follows.
    fn advance(&mut self, cursor: &mut Value) -> bool {
        if !self.nodes.is_empty() {
            *cursor = self.page_info["endCursor"].take();
        }
        self.page_info["hasNextPage"] == true
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ThreadNode {
    id: String,
    is_resolved: bool,
    resolved_by: Option<User>,
    viewer_can_resolve: bool,
    path: String,
    line: Option<u32>,
    opening: Connection<CommentNode>,
    latest: Connection<CommentNode>,
}

impl ThreadNode {
    fn convert(mut self) -> Option<Thread> {
        let opening = self.opening.nodes.pop()?.convert()?;
        let latest = self.latest.nodes.into_iter().filter_map(CommentNode::convert);
        Some(Thread {
            node_id: self.id,
            path: self.path,
            line: self.line,
            resolved: self.is_resolved,
            resolved_by: self.resolved_by.map(User::rest_login),
            can_resolve: self.viewer_can_resolve,
            replies: latest.filter(|comment| comment.id != opening.id).collect(),
            opening,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentNode {
    full_database_id: Option<String>,
    body: String,
    author: Option<User>,
    editor: Option<User>,
}

impl CommentNode {
    fn convert(self) -> Option<Comment> {
        let author = self.author.map(User::rest_login).unwrap_or_default();
        Some(Comment {
            id: self.full_database_id?.parse().ok()?,
            body: self.body,
            altered_by: self.editor.map(User::rest_login).filter(|editor| *editor != author),
            author,
        })
    }
}

#[derive(Deserialize)]
struct User {
    #[serde(default, rename = "__typename")]
    kind: String,
    login: String,
}

impl User {
    /// GraphQL drops a bot's suffix, which would let a person of the same name pass for it.
    fn rest_login(self) -> String {
        match self.kind.as_str() {
            "Bot" => format!("{}[bot]", self.login.trim_end_matches("[bot]")),
            _ => self.login,
        }
    }
}
