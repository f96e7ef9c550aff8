//! What the user has dismissed on this machine.
//!
//! Reviews are kept for each work tree, and old ones are dropped. So dismissals also have a journal
//! of their own, which all work trees of a repository share.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::last_review::{position_at, recall, store};
use crate::findings::identity::with_id;
use crate::findings::{Dismissal, Observations, ReviewState, Store, reconcile};
use crate::repo::Position;
use crate::report::{Finding, FindingState};
use crate::secrets::mask_message;

fn journal(position: &Position) -> Result<Store> {
    store(&position.common_folder(), "dismissed")
}

/// The dismissed findings of the repository at `root`.
pub(super) fn dismissed_in(root: &Path) -> Option<ReviewState> {
    Some(journal(&Position::at(root)?).ok()?.load().ok()?.own)
}

/// Those of the open `findings` that have been dismissed since, in their new state.
pub fn dismissed_among<'a>(
    dir: &Path,
    findings: impl Iterator<Item = &'a Finding>,
) -> Vec<Finding> {
    let recorded = dismissed_in(dir).unwrap_or_default();
    let mut state = ReviewState::default();
    state
        .fill_in(findings.filter(|it| it.is_open() && recorded.finding(&it.id).is_some()).cloned());
    let dismissals = recorded.findings().map(Dismissal::recorded_in).collect_vec();
    reconcile(state, Observations::default(), &dismissals).0.findings().cloned().collect()
}

/// Dismisses a finding in every local review of the repository, and returns it. The last review
/// comes first in deciding what a short `id` means.
pub fn dismiss(dir: &Path, id: &str, reason: &str) -> Result<Finding> {
    ensure!(!reason.trim().is_empty(), "say in a few words why it needs no fix");
    let position = position_at(dir)?;
    let (reviews, journal) = (store(&position.root, "")?, journal(&position)?);
    let last = recall(dir, &[]).map(|last| last.state).unwrap_or_default();
    let all = reviews.load().context("cannot read the earlier reviews")?.others;
    let can_be = |it: &&Finding| matches!(it.state, FindingState::Open | FindingState::Dismissed);
    let finding = match with_id(last.findings().filter(can_be), id)? {
        Some(finding) => finding,
        None => with_id(all.iter().flat_map(ReviewState::findings).filter(can_be), id)?.with_context(|| {
            format!("no open finding has the id `{id}`. `agent-review review` shows each in brackets")
        })?,
    };
    let reason = mask_message(reason.trim()).to_string();
    let dismissals = [Dismissal { id: finding.id.clone(), by: String::new(), reason }];
    let dismissed = |state| reconcile(state, Observations::default(), &dismissals).0;
    let with_finding = |mut state: ReviewState| {
        state.fill_in([finding.clone()]);
        dismissed(state)
    };
    (journal.update(with_finding).and_then(|()| reviews.update_all(dismissed)))
        .context("cannot save the dismissal in the cache folder")?;
    Ok(finding.clone())
}
