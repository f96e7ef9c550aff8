//! What summaries say of the other pull requests of the repository.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::history::ReplyNote;
use crate::findings::{ReviewState, Spent, codec, merge_states};
use crate::forge::{Comment, ListedPullRequest, Marker};

/// A comment that ends in the marker of a job.
pub struct PastComment<'a> {
    pub id: u64,
    pub job: String,
    /// By someone other than its author.
    pub is_edited: bool,
    /// `None` if it is not believed, or has the format of a later version.
    payload: Option<&'a str>,
}

/// The state in each job's summary that `bot` wrote and nobody else edited, by the job's name.
///
/// Overlapping first runs can leave two summaries of one job. They are joined, as its next run would.
pub fn states_of(pull: &ListedPullRequest, bot: &str) -> BTreeMap<String, ReviewState> {
    let believed = summaries_of(pull, bot)
        .into_iter()
        .filter_map(|it| Some((codec::from_payload(it.payload?, || None)?, it)));
    // The dearest comes first. If it has taken in another already, it holds the receipt for that.
    let dearest_first = believed.sorted_by(|(a, _), (b, _)| b.spent.usd.total_cmp(&a.spent.usd));
    let mut states = BTreeMap::<String, ReviewState>::new();
    for (state, summary) in dearest_first {
        match states.get_mut(&summary.job) {
            Some(kept) => {
                merge_states(kept, &state, &summary.id.to_string());
                kept.last = kept.last.take().or(state.last);
            }
            None => _ = states.insert(summary.job, state),
        }
    }
    states
}

/// Every summary that `bot` wrote, whether or not it can be believed.
pub fn summaries_of<'a>(pull: &'a ListedPullRequest, bot: &str) -> Vec<PastComment<'a>> {
    comments_of(pull, bot, "summary")
}

/// Each reply that `bot` wrote outside the review threads, with its cost if that can be read.
pub fn replies_of<'a>(
    pull: &'a ListedPullRequest,
    bot: &str,
) -> Vec<(Option<Spent>, PastComment<'a>)> {
    let cost = |payload: Option<&str>| Some(codec::unpack::<ReplyNote>(payload?)?.cost());
    comments_of(pull, bot, "reply").into_iter().map(|it| (cost(it.payload), it)).collect()
}

fn comments_of<'a>(pull: &'a ListedPullRequest, bot: &str, kind: &str) -> Vec<PastComment<'a>> {
    let past = |comment: &'a Comment| {
        let (job, is_edited) = (Marker::job_of(&comment.body, kind)?, comment.altered_by.is_some());
        let payload = Marker::new(kind, &job).payload(&comment.body).filter(|_| !is_edited);
        Some(PastComment { id: comment.id, job, is_edited, payload })
    };
    pull.comments.iter().filter(|it| it.author.eq_ignore_ascii_case(bot)).filter_map(past).collect()
}
