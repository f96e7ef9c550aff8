//! Keeps the saved reviews and audits in the cache folder from growing for ever.
//!
//! Each work tree and each audit has a journal, a lock and perhaps bookmarks, under one name. The
//! name is a hash, so only age tells that a work tree is gone. Traces are pruned by `CacheFolder`.

use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use itertools::Itertools;

use crate::findings::Store;
use crate::render::counted;
use crate::settings::cache_dir;
use crate::trace::{EventLog, MAX_CACHE_AGE, MAX_CACHE_BYTES, age_of};

pub(super) const REVIEWS_FOLDER: &str = "reviews";
pub(super) const AUDITS_FOLDER: &str = "audits";
/// An empty file, whose time is that of the last pruning.
const STAMP: &str = "last-pruned";
/// The time between two prunings. Nothing younger is pruned, since a run may still be using it.
const DAY: Duration = Duration::from_secs(24 * 3_600);

/// The files of one work tree or audit.
struct SavedState {
    journal: PathBuf,
    bytes: u64,
    age: Duration,
}

/// Prunes the cache folder if that is due, and says how many open findings went. Whatever cannot
/// be pruned is left for another day.
pub fn prune_cache(events: &EventLog) {
    let Some(cache) = cache_dir().filter(|cache| begin_if_due(cache)) else { return };
    let folders = [REVIEWS_FOLDER, AUDITS_FOLDER].map(|name| cache.join(name));
    let open: usize = folders.iter().map(|folder| prune_folder(folder)).sum();
    if open > 0 {
        events.note(format!(
            "The oldest reviews in {} were pruned, with {}. Dismissals were kept. To get those findings back, review that code again",
            cache.display(),
            counted(open, "open finding")
        ));
    }
}

/// On most runs, this look at one file is all that pruning costs.
fn begin_if_due(cache: &Path) -> bool {
    let stamp = cache.join(STAMP);
    let last = stamp.symlink_metadata().and_then(|file| file.modified());
    // After the clock was put back, a time in the future must not stop all pruning.
    if last.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < DAY)) {
        return false;
    }
    _ = fs::remove_file(&stamp);
    fs::File::create_new(stamp).is_ok()
}

/// Returns how many open findings were dropped.
fn prune_folder(folder: &Path) -> usize {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let files = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?)));
    let (drafts, others): (Vec<_>, Vec<_>) = files.partition(|(path, _)| is_draft(path));
    for (path, _) in drafts.iter().filter(|(_, file)| file.is_file() && age_of(file) > DAY) {
        _ = fs::remove_file(path);
    }
    let (mut bytes, mut open) = (0, 0);
    for state in saved_states(others).sorted_by_key(|state| state.age) {
        bytes += state.bytes;
        if state.age > MAX_CACHE_AGE || (bytes > MAX_CACHE_BYTES && state.age > DAY) {
            open += prune(state.journal).unwrap_or(0);
        }
    }
    open
}

fn prune(journal: PathBuf) -> std::io::Result<usize> {
    let bookmarks = journal.with_extension("last");
    let open = Store { journal, view: String::new(), seal: None }.prune(SystemTime::now() - DAY)?;
    // Without this, `fix` would say that the last review left no open finding.
    _ = fs::remove_file(bookmarks);
    Ok(open)
}

/// Leaves out any state of which a file is a link or a folder, since we make neither.
fn saved_states(files: Vec<(PathBuf, Metadata)>) -> impl Iterator<Item = SavedState> {
    let own = files.into_iter().filter(|(path, _)| is_part_of_a_state(path));
    let by_journal = own.map(|(path, file)| (path.with_extension("jsonl"), file)).into_group_map();
    let states = by_journal.into_iter().filter(|(_, files)| files.iter().all(Metadata::is_file));
    states.map(|(journal, files)| SavedState {
        journal,
        bytes: files.iter().map(Metadata::len).sum(),
        age: files.iter().map(age_of).min().unwrap_or_default(),
    })
}

fn is_part_of_a_state(path: &Path) -> bool {
    let parts = path.file_name().and_then(|name| name.to_str()?.split_once('.'));
    parts.is_some_and(|(hash, ending)| {
        hash.len() == 16 && hex::decode(hash).is_ok() && ["jsonl", "lock", "last"].contains(&ending)
    })
}

/// A run that is killed while it saves its state leaves such a file.
fn is_draft(path: &Path) -> bool {
    let letters = path.file_name().and_then(|name| name.to_str()?.strip_prefix(".tmp"));
    letters.is_some_and(|it| it.len() == 6 && it.bytes().all(|byte| byte.is_ascii_alphanumeric()))
}
