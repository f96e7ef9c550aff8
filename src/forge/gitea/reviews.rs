//! Threads on lines, which Gitea has only as reviews.
//!
//! A reply from its web page joins the review of the comment above it. The API can only add another
//! review on the same line, so our replies name their thread in their signature.

use std::collections::HashMap;

use http::Method;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::client::{GiteaClient, several};
use super::signature::{self, Proof, WrittenAt};
use super::wire::{GiteaComment, GiteaPull, GiteaReview};
use crate::forge::error::Repeat;
use crate::forge::{Comment, DiffSide, ForgeError, ForgeErrorKind, LineComment, Thread};
use crate::report::CommitId;

/// A younger draft may be the review that another job is posting just now.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_secs(60);

/// Everything that was said on a pull request.
pub struct Discussion {
    pub pull: GiteaPull,
    pub comments: Vec<Comment>,
    pub threads: Vec<Thread>,
}

/// A comment, with the review that holds it if it is on a line.
type Placed<'a> = (&'a GiteaComment, Option<&'a GiteaReview>);

pub async fn read(client: &GiteaClient, number: u64) -> Result<Discussion, ForgeError> {
    let on_lines = async {
        let reviews = reviews(client, number).await?;
        let reviews = reviews.into_iter().filter(|it| it.comments_count > 0 && !it.is_draft());
        let with_comments =
            |review| async move { Ok((comments_of(client, number, &review).await?, review)) };
        several(reviews.map(with_comments).collect()).await
    };
    let routes = [format!("/pulls/{number}"), format!("/issues/{number}/comments")];
    let (pull, viewer, general, on_lines) = tokio::try_join!(
        client.get::<GiteaPull>(&routes[0]),
        client.viewer(),
        client.list::<GiteaComment>(&routes[1]),
        on_lines
    )?;
    let on_lines =
        on_lines.iter().flat_map(|(all, review)| all.iter().map(move |it| (it, Some(review))));
    let all = general.iter().map(|it| (it, None)).chain(on_lines);
    let mut discussion = Discussion { pull, comments: Vec::new(), threads: Vec::new() };
    discussion.sort_in(client, viewer, all.sorted_by_key(|(it, _)| it.id).collect());
    Ok(discussion)
}

impl Discussion {
    fn sort_in(&mut self, client: &GiteaClient, viewer: &str, oldest_first: Vec<Placed>) {
        // The indices of threads, by their first comment and by each place at which they go on.
        let (mut begun_by, mut at_place) = (HashMap::new(), HashMap::new());
        for (json, review) in oldest_first {
            let (comment, reply_to) =
                client.signer.read(json, self.pull.number, Proof::CodeFrom(viewer));
            let place = review.map(|it| (it.id, &json.path, json.position, json.original_position));
            let known = reply_to.and_then(|id| begun_by.get(&id)).or(at_place.get(&place)).copied();
            let Some(review) = review else {
                match known {
                    Some(index) => self.reply(index, comment, json),
                    None => self.comments.push(comment),
                }
                continue;
            };
            let index = known.unwrap_or(self.threads.len());
            at_place.insert(place, index);
            if known.is_some() {
                self.reply(index, comment, json);
                continue;
            }
            begun_by.insert(json.id, index);
            // Gitea does not follow a line through later pushes.
            let is_current = review.commit_id == self.pull.head.sha && json.position > 0;
            self.threads.push(Thread {
                id: json.id.to_string(),
                path: json.path.clone(),
                line: is_current.then_some(json.position),
                start_line: None,
                resolved: json.resolver.is_some(),
                resolved_by: json.resolver.as_ref().map(|user| user.login.clone()),
                can_resolve: false,
                opening: comment,
                replies: Vec::new(),
            });
        }
    }

    /// The page shows our reply apart from its thread too, and people resolve it there.
    fn reply(&mut self, index: usize, comment: Comment, json: &GiteaComment) {
        let thread = &mut self.threads[index];
        thread.replies.push(comment);
        if let Some(user) = json.resolver.as_ref().filter(|_| !thread.resolved) {
            (thread.resolved, thread.resolved_by) = (true, Some(user.login.clone()));
        }
    }
}

/// Posts one review, whose comments go on the last of their lines.
pub async fn post(
    client: &GiteaClient,
    pull: u64,
    commit: &CommitId,
    body: &str,
    comments: &[LineComment],
    reply_to: Option<u64>,
) -> Result<(), ForgeError> {
    if !comments.iter().map(|it| (&it.path, it.side, it.lines.end())).all_unique() {
        let why = "two comments of one review on one line would share a thread";
        return Err(client.rest.error(ForgeErrorKind::Rejected, why, ""));
    }
    clear_draft(client, pull).await?;
    let comments = comments.iter().map(|LineComment { path, side, lines, body }| {
        let position = match side {
            DiffSide::New => "new_position",
            DiffSide::Old => "old_position",
        };
        let body = client.signer.sign(body, WrittenAt::Issue(pull), reply_to);
        json!({ "path": path, position: lines.end(), "body": body })
    });
    let review = json!({ "event": "COMMENT", "commit_id": commit, "body": body, "comments": comments.collect_vec() });
    client.write(Method::POST, &format!("/pulls/{pull}/reviews"), review, Repeat::Never).await
}

/// Gitea gathers a review's comments in its author's one draft, and then submits all that it holds.
/// That would repeat those of an attempt that failed, or publish a person's unfinished notes.
async fn clear_draft(client: &GiteaClient, pull: u64) -> Result<(), ForgeError> {
    let viewer = client.viewer().await?;
    let reviews = reviews(client, pull).await?;
    let Some(draft) = reviews.iter().find(|it| it.is_draft() && it.author() == viewer) else {
        return Ok(());
    };
    let comments = comments_of(client, pull, draft).await?;
    if comments.iter().any(|it| signature::split(&it.body).1.is_empty()) {
        let message = format!(
            "{viewer} has an unfinished review of this pull request, which Gitea would publish with ours: submit or delete it"
        );
        return Err(ForgeError { kind: ForgeErrorKind::Forbidden, message });
    }
    if Timestamp::now().duration_since(draft.submitted_at) < ABANDONED_AFTER {
        return Err(client.rest.error(
            ForgeErrorKind::Unanswered,
            "another review is under way",
            "",
        ));
    }
    let route = format!("/pulls/{pull}/reviews/{}", draft.id);
    client.write(Method::DELETE, &route, json!(null), Repeat::Never).await
}

async fn reviews(client: &GiteaClient, pull: u64) -> Result<Vec<GiteaReview>, ForgeError> {
    client.list(&format!("/pulls/{pull}/reviews")).await
}

async fn comments_of(
    client: &GiteaClient,
    pull: u64,
    review: &GiteaReview,
) -> Result<Vec<GiteaComment>, ForgeError> {
    let route = format!("/pulls/{pull}/reviews/{}/comments", review.id);
    Ok(client.get::<Option<_>>(&route).await?.unwrap_or_default())
}
