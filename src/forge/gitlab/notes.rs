//! GitLab calls every comment a note. A discussion is the notes that answer each other.

use serde::Deserialize;
use serde_json::json;

use super::client::{GitLabClient, UserJson};
use super::quick_actions::without_quick_actions;
use crate::forge::{Comment, ForgeError};
use crate::report::CommitId;

pub const NOTE_FRAGMENT: &str = "
fragment Said on Note { id body system internal author { username } lastEditedBy { username } }";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodePage<T> {
    #[serde(default)]
    page_info: PageInfo,
    /// What the token may not see can be null.
    nodes: Vec<Option<T>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> NodePage<T> {
    /// The cursor of the next page, if there is one.
    pub fn next(&self) -> Option<String> {
        self.page_info.end_cursor.clone().filter(|_| self.page_info.has_next_page)
    }

    pub fn take(&mut self) -> impl Iterator<Item = T> + use<T> {
        std::mem::take(&mut self.nodes).into_iter().flatten()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NoteNode {
    id: String,
    body: String,
    system: bool,
    internal: Option<bool>,
    author: Option<UserJson>,
    last_edited_by: Option<UserJson>,
    /// Each note of a discussion on the diff has its position.
    pub position: Option<PositionNode>,
    pub discussion: Option<DiscussionId>,
    #[serde(default)]
    pub resolved: bool,
    pub resolved_by: Option<UserJson>,
    pub user_permissions: Option<NotePermissions>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PositionNode {
    pub file_path: String,
    #[serde(default)]
    pub new_line: Option<u32>,
    pub diff_refs: Option<PositionRefs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PositionRefs {
    /// GitLab moves a position to each new head, until its line changes.
    pub head_sha: CommitId,
}

#[derive(Deserialize)]
pub struct DiscussionId {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NotePermissions {
    pub resolve_note: bool,
}

impl NoteNode {
    /// `None` for GitLab's own records, and for internal notes: a model may quote what it reads to
    /// people who must not see those.
    pub fn comment(&self) -> Option<Comment> {
        if self.system || self.internal == Some(true) {
            return None;
        }
        let author = self.author.as_ref().map(|it| it.username.clone()).unwrap_or_default();
        let editor = self.last_edited_by.as_ref().map(|it| it.username.clone());
        Some(Comment {
            id: local_id(&self.id).parse().ok()?,
            body: self.body.clone(),
            altered_by: editor.filter(|editor| *editor != author),
            author,
        })
    }
}

/// The REST API's id, which ends a global one such as `gid://gitlab/DiffNote/7`.
pub fn local_id(global: &str) -> &str {
    global.rsplit('/').next().unwrap_or(global)
}

fn global_id(note: u64) -> String {
    format!("gid://gitlab/Note/{note}")
}

pub async fn edit(client: &GitLabClient, note: u64, body: &str) -> Result<(), ForgeError> {
    const EDIT: &str = "mutation Edit($id: NoteID!, $body: String!) {
      result: updateNote(input: { id: $id, body: $body }) { errors }
    }";
    client.mutate(EDIT, json!({ "id": global_id(note), "body": without_quick_actions(body) })).await
}

pub async fn resolve(client: &GitLabClient, discussion: &str) -> Result<(), ForgeError> {
    const RESOLVE: &str = "mutation Resolve($id: DiscussionID!) {
      result: discussionToggleResolve(input: { id: $id, resolve: true }) { errors }
    }";
    client.mutate(RESOLVE, json!({ "id": discussion })).await
}

pub async fn react(client: &GitLabClient, note: u64) -> Result<(), ForgeError> {
    const REACT: &str = r#"mutation React($id: AwardableID!) {
      result: awardEmojiAdd(input: { awardableId: $id, name: "eyes" }) { errors }
    }"#;
    client.mutate(REACT, json!({ "id": global_id(note) })).await
}
