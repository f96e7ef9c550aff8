//! The comments that ask for something, on a host that starts no job for them. The next run heeds them.

use itertools::Itertools;

use super::command::{CommentCommand, is_for_someone_else, is_persons_own};
use super::context::PullRequestContext;
use crate::forge::{Comment, CommentEvent, ForgeError, Role, SecretAccess};

/// The rest wait for the run after.
const MAX_IN_ONE_RUN: usize = 5;

/// Those by people with write access that have had no answer, oldest first. Dismissals and pauses are
/// not among them, since every run reads those anyway.
pub async fn waiting_comments(
    context: &PullRequestContext<'_>,
    access: SecretAccess,
) -> Result<Vec<CommentEvent>, ForgeError> {
    let PullRequestContext { publisher, pull, history, .. } = context;
    let host = publisher.forge.traits();
    let gets_jobs = access != SecretAccess::GrantedToFork || host.heeds_comments_on_forks;
    let [comments_wait, replies_wait] =
        [host.comments_start_jobs, host.replies_start_jobs].map(|starts| !(starts && gets_jobs));
    let asks = |comment: &Comment, is_last_word: bool| match CommentCommand::parse(&comment.body) {
        Some(CommentCommand::Dismiss(_) | CommentCommand::Pause | CommentCommand::Resume) => false,
        Some(_) => true,
        None => is_last_word && !is_for_someone_else(&comment.body, &pull.viewer),
    };
    let general = pull.comments.iter().filter(|it| comments_wait && asks(it, false));
    let in_threads = pull.threads.iter().filter(|_| replies_wait).flat_map(|thread| {
        // Talk that has moved on, or whose finding is closed, needs no answer any more.
        let is_live = !thread.resolved
            && history.finding_under(Some(thread.opening.id)).is_some_and(|it| it.is_open());
        let last = thread.replies.last().filter(|_| is_live).map(|reply| reply.id);
        thread
            .comments()
            .filter(move |it| asks(it, last == Some(it.id)))
            .map(|it| (it, Some(thread.opening.id)))
    });
    let all = general.map(|comment| (comment, None)).chain(in_threads);
    let unanswered = all.filter(|(it, _)| is_persons_own(it) && !history.has_answered(it.id));

    let mut waiting = Vec::new();
    for (Comment { id, author, body, .. }, thread) in unanswered.sorted_by_key(|(it, _)| it.id) {
        if waiting.len() < MAX_IN_ONE_RUN && publisher.role_of(author).await? != Role::Reader {
            waiting.push(CommentEvent {
                number: pull.number,
                id: *id,
                author: author.clone(),
                body: body.clone(),
                thread,
                access,
            });
        }
    }
    Ok(waiting)
}
