//! Reviews on the user's machine, whose state is kept in the cache folder.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::dismissals::dismissed_in;
use super::last_review::{self, journal_of};
use crate::findings::{ReviewState, Store, StoredViews, reconcile_report};
use crate::plan::has_same_patch;
use crate::repo::{Change, Selection};
use crate::report::{FailureKind, FileStatus, Report, Status, digest};
use crate::review::Reviewer;

/// Reviews what no earlier local review has seen. If the cache does not work, it reviews everything.
pub async fn review(
    reviewer: &Reviewer,
    selection: &Selection,
    cancel: &CancellationToken,
) -> Result<Report> {
    let is_checks_only = !reviewer.has_model() && !reviewer.settings.plan;
    // The checks alone say nothing of a model's findings, so they have a view of their own.
    let apart = |store: Store| Store { view: format!("{} checks", store.view), ..store };
    let store =
        store(&reviewer.change, selection).map(|it| if is_checks_only { apart(it) } else { it });
    let StoredViews { mut own, mut others } = load(&reviewer.change, store.as_ref());
    if is_checks_only {
        own = own.only_dismissals();
        others = others.into_iter().map(ReviewState::only_dismissals).collect();
    }
    let store = store.filter(|_| !reviewer.settings.plan);
    let checkpoint = |finished| _ = store.as_ref().map(|store| store.append(&finished));
    let mut report = reviewer.reusing(others).review(own, cancel, &checkpoint).await?;

    // What the checks found is kept only so that it can be dismissed.
    let saved = store.filter(|_| !is_checks_only || !report.findings.is_empty()).map(|store| {
        store.update(|state| reconcile_report(state, &report))?;
        if reviewer.settings.full && report.status == Status::Incomplete {
            store
                .update_all(|state| without_unrepeated_reviews(state, &reviewer.change, &report))?;
        }
        let root = reviewer.change.root.as_deref().filter(|_| !is_checks_only);
        root.map_or(Ok(()), |root| last_review::mark(root, &store.view, &report))
    });
    if let Some(Err(error)) = saved {
        report.notes.push(format!(
            "The cache folder cannot be written ({error}), so a rerun will review every file again"
        ));
    }
    Ok(report)
}

/// `state` without its reviews of the files that the `--full` run of `report` did not get to, so
/// that the next run goes on with them. A run that merely failed, as with a wrong key, loses nothing.
fn without_unrepeated_reviews(
    mut state: ReviewState,
    change: &Change,
    report: &Report,
) -> ReviewState {
    let was_stopped = report.failures.iter().any(|it| it.kind == FailureKind::Cancelled);
    let left = (report.files.iter())
        .filter(|file| file.status == FileStatus::Failed && (was_stopped || file.queued));
    for file in left.filter_map(|file| change.file(&file.path)) {
        if state.reviewed.get(&file.path).is_some_and(|it| has_same_patch(change, file, it)) {
            state.reviewed.by_path.remove(&file.path);
        }
    }
    state
}

/// What local reviews have found in the change of `reviewer`.
pub fn stored_state(reviewer: &Reviewer, selection: &Selection) -> ReviewState {
    let StoredViews { own, others } =
        load(&reviewer.change, store(&reviewer.change, selection).as_ref());
    reviewer.reusing(others).bring_up_to_date(own)
}

fn load(change: &Change, store: Option<&Store>) -> StoredViews {
    let mut stored = store.and_then(|store| store.load().ok()).unwrap_or_default();
    stored.others.extend(change.root.as_deref().and_then(dismissed_in));
    stored
}

/// The journal of the repository, at the view of this branch and selection.
fn store(change: &Change, selection: &Selection) -> Option<Store> {
    let (journal, root) =
        (journal_of(change.root.as_deref())?, change.root.as_deref().map(Path::to_string_lossy));
    let source = match selection {
        Selection::Patch { bytes } => digest([bytes]),
        Selection::Commits { head, .. } if head != "HEAD" => head.clone(),
        _ => change.branch.clone().unwrap_or_default(),
    };
    let store = Store { journal, view: format!("{source} {}", change.subject.label), seal: None };
    if !matches!(selection, Selection::Staged { .. } | Selection::Commit { .. }) {
        let name = digest([&*source].into_iter().chain(root.as_deref()));
        _ = store.import(&store.journal.with_file_name(name).with_extension("jsonl"));
    }
    Some(store)
}
