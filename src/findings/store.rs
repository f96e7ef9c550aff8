//! States on disk, which survive a kill at any moment and two runs at once.
//!
//! One journal holds a state for each view of a repository: a branch against a base, the staged
//! changes, or an audited branch. Findings belong to their view, so a narrower one closes none of
//! them. A run appends a line for each finished piece of work, and at its end rewrites the file
//! with one line for each view.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;
use serde_json::Value;

use super::codec;
use super::seal::Seal;
use super::state::ReviewState;

/// Past this many, the view that was used longest ago is dropped.
const MAX_VIEWS: usize = 32;

pub struct Store {
    pub journal: PathBuf,
    /// The view that this run reads and writes.
    pub view: String,
    /// Encrypts each line. Lines under another key are passed over.
    pub seal: Option<Seal>,
}

#[derive(Default)]
pub struct StoredViews {
    pub own: ReviewState,
    /// The latest first. Any review in them can be reused for the same code.
    pub others: Vec<ReviewState>,
}

impl Store {
    /// What earlier runs left. Nothing, if there were none.
    pub fn load(&self) -> io::Result<StoredViews> {
        // A journal that is only read is still in use, and must not be pruned.
        let journal = File::options().write(true).open(&self.journal);
        _ = journal.and_then(|file| file.set_modified(SystemTime::now()));
        let (own, others) = self.read(&self.journal)?;
        Ok(StoredViews { own, others: others.into_iter().rev().map(|(_, state)| state).collect() })
    }

    /// Adds a checkpoint: the files and findings of one finished piece of work.
    pub fn append(&self, checkpoint: &ReviewState) -> io::Result<()> {
        let _lock = self.lock()?;
        private_file()
            .append(true)
            .open(&self.journal)?
            .write_all(self.line(checkpoint, &self.view)?.as_bytes())
    }

    /// Edits the state as it is stored now, which includes the checkpoints of any run beside this one.
    pub fn update(&self, edit: impl FnOnce(ReviewState) -> ReviewState) -> io::Result<()> {
        let _lock = self.lock()?;
        // A journal that cannot be read is replaced, or it would stay unreadable.
        let (own, mut views) = self.read(&self.journal).unwrap_or_default();
        views.push((self.view.clone(), edit(own)));
        self.write(&views)
    }

    /// Edits the state of every view. Nothing is written if the journal cannot be read.
    pub fn update_all(&self, edit: impl Fn(ReviewState) -> ReviewState) -> io::Result<()> {
        let _lock = self.lock()?;
        let views = self.read_all(&self.journal)?.into_iter();
        self.write(&Vec::from_iter(views.map(|(view, state)| (view, edit(state)))))
    }

    /// Drops all but the dismissals, and returns how many open findings went. With no dismissals,
    /// the journal and its lock are deleted.
    ///
    /// It fails, and changes nothing, if the journal was used after `last_use`, is locked, or holds
    /// anything that this release cannot read without a key.
    pub fn prune(&self, last_use: SystemTime) -> io::Result<usize> {
        let mut lock = self.lock_file()?;
        lock.try_lock()?;
        let bytes = read_if_there(&self.journal)?;
        let modified = self.journal.metadata().and_then(|file| file.modified());
        let is_plain = |line: &[u8]| line.is_empty() || line.starts_with(b"{");
        if modified.is_ok_and(|time| time > last_use)
            || !bytes.split(|byte| *byte == b'\n').all(is_plain)
        {
            return Err(io::Error::other("the journal is in use, or cannot be read"));
        }
        let views = self.views_in(&bytes)?;
        let open = views.iter().flat_map(|(_, state)| state.open());
        let open = open.map(|finding| &finding.id).unique().count();
        let kept = views.iter().map(|(view, it)| (view.clone(), it.clone().only_dismissals()));
        let kept = kept.filter(|(_, state)| state.findings().next().is_some()).collect_vec();
        if kept.is_empty() {
            self.journal.exists().then(|| fs::remove_file(&self.journal)).transpose()?;
            // A run that is waiting for this lock sees the mark, and takes a new one.
            _ = fs::remove_file(self.lock_path()).and_then(|()| lock.write_all(b"deleted"));
        } else if kept.iter().any(|(view, _)| *view == self.view) {
            // A journal of version 1 names no view, and `import` needs it as it is.
            return Ok(0);
        } else if kept != views {
            self.write(&kept)?;
        }
        Ok(open)
    }

    fn write(&self, views: &[(String, ReviewState)]) -> io::Result<()> {
        let latest = views.iter().skip(views.len().saturating_sub(MAX_VIEWS));
        let lines: io::Result<String> =
            latest.map(|(view, state)| self.line(state, view)).collect();
        write_atomically(&self.journal, lines?.as_bytes())
    }

    /// Makes the state in `file` that of this view. Version 1 had a file for each branch.
    pub fn import(&self, file: &Path) -> io::Result<()> {
        if file.is_file() {
            self.append(&self.read(file)?.0)?;
            fs::remove_file(file)?;
        }
        Ok(())
    }

    /// The state of this view, and those of the others.
    fn read(&self, file: &Path) -> io::Result<(ReviewState, Vec<(String, ReviewState)>)> {
        let mut views = self.read_all(file)?;
        Ok((take_view(&mut views, &self.view), views))
    }

    fn read_all(&self, file: &Path) -> io::Result<Vec<(String, ReviewState)>> {
        self.views_in(&read_if_there(file)?)
    }

    /// The views in the order in which they were last written.
    fn views_in(&self, bytes: &[u8]) -> io::Result<Vec<(String, ReviewState)>> {
        let open = |line: &[u8]| match line.starts_with(b"{") {
            true => serde_json::from_slice::<Value>(line).ok(),
            false => self.seal.as_ref()?.open(str::from_utf8(line).ok()?),
        };
        let mut views: Vec<(String, ReviewState)> = Vec::new();
        // A kill in mid-write leaves a cut line, whose work is simply done again.
        for json in bytes.split(|byte| *byte == b'\n').filter_map(open) {
            let (view, checkpoint) = codec::from_json(json)?;
            let view = view.unwrap_or_else(|| self.view.clone());
            let mut state = take_view(&mut views, &view);
            state.apply(checkpoint);
            views.push((view, state));
        }
        Ok(views)
    }

    /// The line break comes first, so that it ends a line that a kill has cut.
    fn line(&self, state: &ReviewState, view: &str) -> io::Result<String> {
        let json = codec::to_json(state, view);
        let line = self
            .seal
            .as_ref()
            .map_or_else(|| serde_json::to_string(&json), |seal| Ok(seal.close(&json)))?;
        Ok(format!("\n{line}"))
    }

    fn lock(&self) -> io::Result<File> {
        fs::create_dir_all(folder_of(&self.journal))?;
        let locked = || self.lock_file().and_then(|file| file.lock().map(|()| file));
        let lock = locked()?;
        if lock.metadata()?.len() == 0 {
            return Ok(lock);
        }
        // `prune` deleted that file while this run waited for it.
        drop(lock);
        locked()
    }

    /// Windows cannot lock a file that is open only for appending.
    fn lock_file(&self) -> io::Result<File> {
        private_file().read(true).append(true).open(self.lock_path())
    }

    fn lock_path(&self) -> PathBuf {
        self.journal.with_extension("lock")
    }
}

fn read_if_there(file: &Path) -> io::Result<Vec<u8>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        other => other,
    }
}

fn take_view(views: &mut Vec<(String, ReviewState)>, view: &str) -> ReviewState {
    let found = views.iter().position(|(name, _)| name == view);
    found.map(|index| views.remove(index).1).unwrap_or_default()
}

/// Writes a file that only its owner can read. A reader sees all of the old text or all of the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(folder_of(path))?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reviewed(path: &str) -> ReviewState {
        let mut state = ReviewState::default();
        state.reviewed.set(path.to_owned(), Some(Default::default()));
        state
    }

    #[test]
    fn a_kill_at_any_byte_loses_only_the_line_being_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("state.jsonl");
        let store = Store { journal: path.clone(), view: "main".into(), seal: None };
        store.update(|_| reviewed("a")).unwrap();
        let saved = fs::read(&path).unwrap().len();
        store.append(&reviewed("é")).unwrap();
        let whole = fs::read(&path).unwrap();

        for kept in saved..whole.len() {
            fs::write(&path, &whole[..kept]).unwrap();
            store.append(&reviewed("c")).unwrap();
            assert_eq!(
                store.load().unwrap().own.reviewed.by_path.into_keys().collect::<Vec<_>>(),
                ["a", "c"]
            );
        }
    }
}
