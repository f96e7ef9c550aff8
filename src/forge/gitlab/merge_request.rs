//! Reads merge requests, with what was said on them.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{GitLabClient, UserJson, escaped};
use super::notes::{NOTE_FRAGMENT, NodePage, NoteNode, local_id};
use super::status::StatusTarget;
use crate::forge::{
    Comment, ForgeError, ForgeErrorKind, ListedPullRequest, PullRequest, PullRequestPage, Thread,
};
use crate::report::CommitId;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InProject<T> {
    current_user: UserJson,
    project: Option<T>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OneMergeRequest {
    merge_request: Option<MergeRequestNode>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MergeRequestNode {
    title: String,
    description: Option<String>,
    state: String,
    draft: bool,
    author: Option<UserJson>,
    labels: Option<NodePage<LabelTitle>>,
    target_branch: String,
    diff_refs: Option<DiffRefs>,
    head_pipeline: Option<Value>,
    notes: NodePage<NoteNode>,
}

#[derive(Deserialize)]
struct LabelTitle {
    title: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DiffRefs {
    head_sha: CommitId,
    /// The tip of the target branch when the head was pushed.
    start_sha: CommitId,
}

/// The merge request, and the pipeline of its head if that runs in this project.
pub async fn read(
    client: &GitLabClient,
    number: u64,
) -> Result<(PullRequest, Option<StatusTarget>), ForgeError> {
    let (viewer, mut node) = page(client, number, None).await?;
    let Some(refs) = node.diff_refs else {
        let cause = format!("!{number} has no diff yet");
        return Err(client.rest.error(ForgeErrorKind::Unanswered, &cause, ""));
    };
    let (mut notes, mut after) = (node.notes.take().collect_vec(), node.notes.next());
    while after.is_some() {
        let mut more = page(client, number, after).await?.1.notes;
        notes.extend(more.take());
        after = more.next();
    }
    let (comments, mut threads) = sorted(notes, &refs.head_sha);
    discount_automatic_resolutions(client, &mut threads).await?;

    let open = node.state == "opened";
    let tip = if open { tip_of(client, &node.target_branch).await? } else { None };
    let labels = node.labels.iter_mut().flat_map(NodePage::take);
    let pull = PullRequest {
        number,
        title: node.title,
        body: node.description.unwrap_or_default(),
        author: node.author.map(|author| author.username).unwrap_or_default(),
        labels: labels.map(|label| label.title).collect(),
        draft: node.draft,
        open,
        head: refs.head_sha.clone(),
        latest_head: refs.head_sha,
        base: tip.unwrap_or(refs.start_sha),
        viewer,
        comments,
        threads,
    };
    Ok((pull, node.head_pipeline.and_then(|pipeline| own_pipeline(client, &pipeline))))
}

/// The token's login, and the merge request with one page of its notes.
async fn page(
    client: &GitLabClient,
    number: u64,
    after: Option<String>,
) -> Result<(String, MergeRequestNode), ForgeError> {
    let query = [include_str!("merge_request.graphql"), NOTE_FRAGMENT].concat();
    let answer: InProject<OneMergeRequest> =
        client.query(&query, json!({ "number": number.to_string(), "after": after })).await?;
    let node = answer.project.and_then(|project| project.merge_request);
    let node = node.ok_or_else(|| client.missing(format!("merge request !{number}")))?;
    Ok((answer.current_user.username, node))
}

async fn tip_of(client: &GitLabClient, branch: &str) -> Result<Option<CommitId>, ForgeError> {
    let found: Option<Value> =
        client.find(&format!("/repository/branches/{}", escaped(branch))).await?;
    Ok(found.and_then(|branch| CommitId::parse(branch["commit"]["id"].as_str()?)))
}

fn own_pipeline(client: &GitLabClient, pipeline: &Value) -> Option<StatusTarget> {
    pipeline["project"]["fullPath"].as_str().filter(|it| it.eq_ignore_ascii_case(&client.path))?;
    Some(StatusTarget {
        pipeline: local_id(pipeline["id"].as_str()?).parse().ok()?,
        commit: CommitId::parse(pipeline["sha"].as_str()?)?,
    })
}

/// The comments on the whole, replies to them included, and the threads on the diff.
fn sorted(notes: Vec<NoteNode>, head: &CommitId) -> (Vec<Comment>, Vec<Thread>) {
    let (mut comments, mut threads) = (Vec::new(), Vec::<Thread>::new());
    let mut thread_of = HashMap::<String, usize>::new();
    let said = notes.into_iter().filter_map(|note| Some((note.comment()?, note)));
    for (comment, note) in said.sorted_by_key(|(comment, _)| comment.id) {
        let id = note.discussion.map(|discussion| discussion.id).unwrap_or_default();
        if let Some(&index) = thread_of.get(&id) {
            // A discussion is resolved only while all of its notes are.
            threads[index].resolved &= note.resolved;
            threads[index].replies.push(comment);
        } else if let Some(position) = note.position.filter(|_| !id.is_empty()) {
            let is_current = position.diff_refs.is_some_and(|refs| refs.head_sha == *head);
            thread_of.insert(id.clone(), threads.len());
            threads.push(Thread {
                id,
                path: position.file_path,
                line: position.new_line.filter(|_| is_current),
                // GraphQL does not give a position's range.
                start_line: None,
                resolved: note.resolved,
                resolved_by: note.resolved_by.map(|user| user.username),
                can_resolve: note.user_permissions.is_some_and(|may| may.resolve_note),
                opening: comment,
                replies: Vec::new(),
            });
        } else {
            comments.push(comment);
        }
    }
    (comments, threads)
}

/// A project can have each push resolve the threads whose lines it changed. GitLab then names
/// whoever pushed, who decided nothing, and the API does not tell the two cases apart.
/// <https://docs.gitlab.com/user/project/merge_requests/#automatically-resolve-threads-in-a-merge-request-when-they-become-outdated>
async fn discount_automatic_resolutions(
    client: &GitLabClient,
    threads: &mut [Thread],
) -> Result<(), ForgeError> {
    for thread in threads.iter_mut().filter(|it| it.resolved && it.line.is_none()) {
        if client.project().await?.resolve_outdated_diff_discussions != Some(false) {
            thread.resolved_by = None;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RecentMergeRequests {
    merge_requests: Option<NodePage<ListedMergeRequest>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedMergeRequest {
    iid: String,
    state: String,
    created_at: Timestamp,
    updated_at: Timestamp,
    notes: NodePage<NoteNode>,
}

pub async fn recent(
    client: &GitLabClient,
    after: Option<&str>,
) -> Result<PullRequestPage, ForgeError> {
    let query = [include_str!("recent.graphql"), NOTE_FRAGMENT].concat();
    let answer: InProject<RecentMergeRequests> =
        client.query(&query, json!({ "after": after })).await?;
    let list = answer.project.and_then(|project| project.merge_requests);
    let mut list = list.ok_or_else(|| client.missing("merge requests"))?;
    let listed = |mut node: ListedMergeRequest| {
        let general = node.notes.take().filter(|note| note.position.is_none());
        Some(ListedPullRequest {
            number: node.iid.parse().ok()?,
            open: node.state == "opened",
            merged: node.state == "merged",
            dates: Some(node.created_at..=node.updated_at),
            comments: general.filter_map(|it| it.comment()).sorted_by_key(|it| it.id).collect(),
            has_more_comments: node.notes.next().is_some(),
        })
    };
    Ok(PullRequestPage { pulls: list.take().filter_map(listed).collect(), next: list.next() })
}
