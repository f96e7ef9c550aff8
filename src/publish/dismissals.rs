//! Who asked to dismiss a finding of a pull request, and whether they may.
//!
//! Every run reads the requests afresh from the pull request, so none is lost when the run that a
//! comment started is dropped, or when the summary is deleted.

use itertools::Itertools;

use super::command::{CommentCommand, meant_by_dismiss};
use super::context::PullRequestContext;
use crate::findings::Dismissal;
use crate::forge::{ForgeError, Role};
use crate::report::{Finding, FindingId, FindingState};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DismissalRuling {
    Granted,
    NoWriteAccess,
    /// The author asked, and the finding blocks their own merge.
    OwnGate,
}

/// The dismissals of `open` findings that someone entitled asked for, and the ids of those that stay
/// open although the author asked.
pub async fn granted_dismissals<'a>(
    context: &PullRequestContext<'_>,
    open: impl Iterator<Item = &'a Finding>,
) -> Result<(Vec<Dismissal>, Vec<FindingId>), ForgeError> {
    // Threads are updated before the summary, so one may record a dismissal that the summary lacks.
    let marked =
        context.history.threads.iter().filter(|(_, told)| told.state == FindingState::Dismissed);
    let mut granted = marked.map(|(_, told)| Dismissal::recorded_in(told)).collect_vec();
    let mut refused = Vec::new();
    let requests = requests(context).into_group_map_by(|request| request.id.clone());
    for finding in open {
        for request in requests.get(&finding.id).into_iter().flatten() {
            match rule_on(context, finding, &request.by).await? {
                DismissalRuling::Granted => granted.push(request.clone()),
                DismissalRuling::OwnGate if !finding.outside => refused.push(finding.id.clone()),
                DismissalRuling::OwnGate | DismissalRuling::NoWriteAccess => {}
            }
        }
    }
    refused.retain(|id| granted.iter().all(|dismissal| dismissal.id != *id));
    Ok((granted, refused.into_iter().unique().collect()))
}

pub async fn rule_on(
    context: &PullRequestContext<'_>,
    finding: &Finding,
    login: &str,
) -> Result<DismissalRuling, ForgeError> {
    let gates = context.publisher.settings.is_blocking(finding);
    Ok(match context.publisher.role_of(login).await? {
        Role::Reader => DismissalRuling::NoWriteAccess,
        Role::Writer if gates && login.eq_ignore_ascii_case(&context.pull.author) => {
            DismissalRuling::OwnGate
        }
        Role::Writer | Role::Admin => DismissalRuling::Granted,
    })
}

/// Every request to dismiss: commands, then answers that withdrew a finding, then resolved threads.
fn requests(
    PullRequestContext { publisher, pull, history, .. }: &PullRequestContext<'_>,
) -> impl Iterator<Item = Dismissal> {
    let in_threads = pull
        .threads
        .iter()
        .flat_map(|it| it.replies.iter().map(|reply| (reply, Some(it.opening.id))));
    let openings = pull.threads.iter().map(|thread| &thread.opening);
    let all = pull.comments.iter().chain(openings).map(|comment| (comment, None)).chain(in_threads);
    let commands = all.filter_map(|(comment, thread)| {
        let CommentCommand::Dismiss(text) = CommentCommand::given_in(comment)? else {
            return None;
        };
        let (id, reason) = meant_by_dismiss(&history.state, history.finding_under(thread), &text);
        Some(Dismissal {
            id,
            by: comment.author.clone(),
            reason: publisher.secrets.mask(reason).into_owned(),
        })
    });
    let answers = history.replies.iter().filter_map(|reply| reply.dismissal.clone());
    let resolved = history.open_threads().filter(|(thread, _)| thread.resolved);
    let resolutions = resolved.filter_map(|(thread, told)| {
        let by = thread.resolved_by.clone()?;
        Some(Dismissal { id: told.id.clone(), by, reason: String::new() })
    });
    commands.chain(answers).chain(resolutions)
}
