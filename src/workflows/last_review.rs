//! The review that `fix` and `dismiss` act on: the latest one of what is checked out.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::findings::identity::with_id;
use crate::findings::{ReviewState, Store, reconcile_report, write_atomically};
use crate::repo::{Position, Selection};
use crate::report::{CommitId, FindingId, Report, Status, Subject, digest};
use crate::settings::cache_dir;

const MAX_BOOKMARKS: usize = 32;

/// Where a review's state is, and what it was a review of.
#[derive(Serialize, Deserialize)]
pub struct Bookmark {
    view: String,
    base: Option<CommitId>,
    /// `None` for the work tree, the index or a patch.
    head: Option<CommitId>,
    /// The branch that was checked out, if the review was of its code. Empty for no branch.
    branch: Option<String>,
    pub pull_request: Option<u64>,
    /// What was compared, in the report's words.
    pub label: String,
    pub status: Status,
    /// The findings for which a fixer's edits have been written since.
    pub mended: Vec<FindingId>,
}

pub struct Bookmarked {
    pub bookmark: Bookmark,
    pub state: ReviewState,
    /// The work tree, against the review's base.
    pub selection: Selection,
}

/// The journal of all local reviews of the repository at `root`.
pub(super) fn journal_of(root: Option<&Path>) -> Option<PathBuf> {
    let name = digest(root.map(Path::to_string_lossy).as_deref());
    Some(cache_dir()?.join(super::pruning::REVIEWS_FOLDER).join(name).with_extension("jsonl"))
}

pub(super) fn store(root: &Path, view: &str) -> Result<Store> {
    let journal = journal_of(Some(root)).context("there is no cache folder. Set HOME")?;
    Ok(Store { journal, view: view.to_owned(), seal: None })
}

pub(super) fn position_at(dir: &Path) -> Result<Position> {
    Position::at(dir)
        .context("this is not a git checkout. Run it in the repository that was reviewed")
}

fn bookmarks_file(position: &Position) -> Option<PathBuf> {
    Some(journal_of(Some(&position.root))?.with_extension("last"))
}

/// The latest first.
fn bookmarks(position: &Position) -> Vec<Bookmark> {
    let bytes = bookmarks_file(position).and_then(|file| std::fs::read(file).ok());
    serde_json::from_slice(&bytes.unwrap_or_default()).unwrap_or_default()
}

fn save(position: &Position, all: &[Bookmark]) -> io::Result<()> {
    let bytes = serde_json::to_vec(all)?;
    bookmarks_file(position).map_or(Ok(()), |file| write_atomically(&file, &bytes))
}

/// Makes `view`, which holds `report`, the last review.
pub(super) fn mark(dir: &Path, view: &str, report: &Report) -> io::Result<()> {
    let Some(position) = Position::at(dir) else { return Ok(()) };
    let Subject { base, head, pull_request, label, .. } = report.subject.clone();
    let is_checked_out = head.as_ref().is_none_or(|head| position.includes(head));
    let branch = is_checked_out.then(|| position.branch.clone().unwrap_or_default());
    let (view, status, mended) = (view.to_owned(), report.status, Vec::new());
    let mut all = bookmarks(&position);
    all.retain(|it| it.view != view);
    all.insert(0, Bookmark { view, base, head, branch, pull_request, label, status, mended });
    all.truncate(MAX_BOOKMARKS);
    save(&position, &all)
}

/// Notes that a fixer's edits for the finding `id` were written, until the next review.
pub fn note_mended(dir: &Path, id: &FindingId) -> io::Result<()> {
    let Some(position) = Position::at(dir) else { return Ok(()) };
    let mut all = bookmarks(&position);
    all.iter_mut().for_each(|it| it.mended.push(id.clone()));
    save(&position, &all)
}

/// Keeps the findings of a pull request's `report` for the checkout at `dir`.
pub fn keep_pull_request(dir: &Path, report: &Report) -> Result<()> {
    let view = format!("pull request {}", report.subject.pull_request.unwrap_or_default());
    store(&position_at(dir)?.root, &view)?.update(|state| {
        let mut state = reconcile_report(state.only_dismissals(), report);
        // A comment may have had no room for some findings, so its reviews must not be reused.
        state.reviewed = Default::default();
        state
    })?;
    Ok(mark(dir, &view, report)?)
}

/// The latest review that knows all of `ids`, or else the very latest. A hook's review of one commit
/// thus hides no finding of the branch from someone who names it.
pub fn recall(dir: &Path, ids: &[String]) -> Result<Bookmarked> {
    let position = position_at(dir)?;
    let is_here = |it: &Bookmark| {
        it.branch == Some(position.branch.clone().unwrap_or_default())
            || it.head.as_ref().is_some_and(|head| position.includes(head))
    };
    let all = bookmarks(&position);
    let pull_request = all.first().and_then(|latest| latest.pull_request);
    let mut latest = None;
    for bookmark in all.into_iter().filter(is_here) {
        let stored = store(&position.root, &bookmark.view)?.load();
        let state = stored.context("cannot read the last review")?.own;
        let base = bookmark.base.as_deref().filter(|base| position.includes(base));
        let selection = Selection::WorkTree { base: Some(base.unwrap_or("HEAD").to_owned()) };
        let knows_all = ids.iter().all(|id| !matches!(with_id(state.findings(), id), Ok(None)));
        let review = Bookmarked { bookmark, state, selection };
        if knows_all {
            return Ok(review);
        }
        latest.get_or_insert(review);
    }
    latest.with_context(|| match pull_request {
        Some(number) => {
            format!("the last review was of #{number}. Check out its branch, and pull it")
        }
        None => "what is checked out has not been reviewed. Run `agent-review review` first".into(),
    })
}
