//! What a pull request and its neighbours tell the agents: issues, comments and precedents.

use std::sync::LazyLock;
use std::time::Duration;

use futures::future::try_join_all;
use itertools::Itertools;
use regex::Regex;

use super::command::CommentCommand;
use super::context::PullRequestContext;
use super::past::states_of;
use crate::findings::{OwnWords, ReviewState};
use crate::forge::{Comment, Forge, ForgeError, Marker, PullRequest};
use crate::report::Quotation;
use crate::review::{PlacedRemark, Precedent};

const MAX_ISSUES: usize = 5;
const RECENT_PAGES: usize = 2;
/// Verifiers wait for the precedents, and a review is worth having without them.
const PATIENCE: Duration = Duration::from_secs(30);

/// The name and the text of each issue that the pull request is to close.
///
/// The description comes first, since GitHub links no issue to a pull request into another branch
/// than the default one. An issue of another private repository is left out, since a model may quote
/// it to people who cannot read it.
pub async fn linked_issues(
    forge: &dyn Forge,
    pull: &PullRequest,
) -> Result<Vec<(String, String)>, ForgeError> {
    let named = try_join_all(closed_by(&pull.body).map(|number| forge.issue(number))).await?;
    let own = named
        .into_iter()
        .flatten()
        .map(|it| (format!("#{}", it.number), it.title + "\n\n" + &it.body))
        .collect_vec();
    if !own.is_empty() {
        return Ok(own);
    }
    let issues = forge.linked_issues(pull.number).await?.into_iter();
    let readable =
        issues.filter(|it| !it.is_private || it.repository.eq_ignore_ascii_case(forge.name()));
    Ok(readable
        .map(|it| (format!("{}#{}", it.repository, it.number), it.title + "\n\n" + &it.body))
        .collect())
}

/// The numbers that follow a closing keyword, outside the comments of a pull request's template.
/// <https://docs.github.com/en/issues/tracking-your-work-with-issues/using-issues/linking-a-pull-request-to-an-issue>
pub fn closed_by(description: &str) -> impl Iterator<Item = u64> {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?is)<!--.*?-->|\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+#(\d+)\b")
            .expect("a valid pattern")
    });
    let numbers =
        CLOSES.captures_iter(description).filter_map(|found| found.get(1)?.as_str().parse().ok());
    numbers.unique().take(MAX_ISSUES)
}

/// The open threads that others began, and then what people said of the whole.
pub fn comments(pull: &PullRequest) -> Vec<PlacedRemark> {
    let is_talk =
        |it: &&Comment| !Marker::ends(&it.body) && CommentCommand::parse(&it.body).is_none();
    let quotation = |comment: &Comment, thread| Quotation {
        by: comment.author.clone(),
        text: comment.body.clone(),
        pull_request: Some(pull.number),
        thread,
    };
    let open = pull.threads.iter().filter(|it| !it.resolved && is_talk(&&it.opening));
    // A thread's lines are those of the latest head.
    let in_threads = open.flat_map(|thread| {
        let last = thread.line.filter(|_| !pull.has_moved());
        thread.comments().filter(is_talk).map(move |comment| PlacedRemark {
            quotation: quotation(comment, Some(thread.opening.id)),
            path: thread.path.clone(),
            lines: last.map(|last| thread.start_line.unwrap_or(last)..=last),
        })
    });
    let by_people = pull.comments.iter().filter(is_talk).filter(|it| !it.author.ends_with("[bot]"));
    let general = by_people.map(|it| PlacedRemark {
        quotation: quotation(it, None),
        path: String::new(),
        lines: None,
    });
    in_threads.chain(general).collect()
}

/// The precedents of this pull request and of recent others, and why some could not be read. Only
/// our own summaries are believed, and they record only dismissals by people with write access.
pub async fn precedents(context: &PullRequestContext<'_>) -> (Vec<Precedent>, Option<String>) {
    let PullRequestContext { publisher, pull, history, .. } = context;
    let mut all = precedents_in(&history.state, pull.number);
    let read = async {
        let mut next = None;
        for _ in 0..RECENT_PAGES {
            let page = publisher.forge.recent_pull_requests(next.as_deref(), false).await?;
            for other in page.pulls.iter().filter(|it| it.number != pull.number) {
                let state = states_of(other, &pull.viewer).remove(publisher.name());
                all.extend(state.iter().flat_map(|state| precedents_in(state, other.number)));
            }
            next = page.next;
            if next.is_none() {
                break;
            }
        }
        Ok::<_, ForgeError>(())
    };
    let failure = match tokio::time::timeout(PATIENCE, read).await {
        Ok(read) => read.err().map(|error| error.to_string()),
        Err(_) => Some("The code host took too long.".to_owned()),
    };
    (all, failure.map(|cause| format!("Dismissals on other pull requests were not read. {cause}")))
}

fn precedents_in(state: &ReviewState, number: u64) -> Vec<Precedent> {
    let explained = state.findings().filter(|it| !it.is_stub()).filter_map(|dismissed| {
        let OwnWords { by, text } = OwnWords::of(dismissed)?;
        let (by, text) = (by.to_owned(), text.to_owned());
        let quotation = Quotation { by, text, pull_request: Some(number), thread: None };
        Some(Precedent { quotation, dismissed: dismissed.clone() })
    });
    explained.collect_vec()
}
