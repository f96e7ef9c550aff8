//! The files of one side of a change, and where each one's bytes are.

use std::fmt::Write;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, bail};
use git2::{Oid, Repository};

use super::git::Git;
use super::patch::Excerpt;
use super::{ReadError, worktree};

pub const REGULAR: u32 = 0o100644;
pub const EXECUTABLE: u32 = 0o100755;
pub const SYMLINK: u32 = 0o120000;
pub const SUBMODULE: u32 = 0o160000;
const TREE: u32 = 0o040000;

#[derive(Default)]
pub struct Listing {
    /// In path order.
    entries: Vec<Entry>,
    regular_paths: OnceLock<Vec<String>>,
}

#[derive(Clone)]
pub struct Entry {
    pub path: String,
    pub mode: u32,
    pub id: Oid,
    pub source: Source,
}

#[derive(Clone)]
pub enum Source {
    /// The blob `id`.
    Object,
    Memory(Arc<[u8]>),
    /// An untracked file, read when it is asked for.
    Disk(PathBuf),
    /// Only the lines that a patch shows.
    Excerpt(Arc<Excerpt>),
    Unavailable(ReadError),
}

impl Entry {
    pub fn is_regular(&self) -> bool {
        self.mode != SYMLINK && self.mode != SUBMODULE
    }

    /// The blob to fetch before this entry can be read.
    pub fn object(&self) -> Option<Oid> {
        (self.is_regular() && matches!(self.source, Source::Object)).then_some(self.id)
    }

    pub fn bytes(&self, git: Option<&Git>) -> Result<Vec<u8>, ReadError> {
        match (&self.source, self.mode) {
            (_, SYMLINK) => Err(ReadError::Symlink),
            (_, SUBMODULE) => Err(ReadError::NotFound),
            (Source::Object, _) => git.ok_or(ReadError::NotFound)?.blob(self.id),
            (Source::Memory(bytes), _) => Ok(bytes.to_vec()),
            (Source::Disk(file), _) => worktree::read_file(file),
            (Source::Excerpt(excerpt), _) => Ok(excerpt.bytes.clone()),
            (Source::Unavailable(why), _) => Err(why.clone()),
        }
    }

    pub fn excerpt(&self) -> Option<&Excerpt> {
        if let Source::Excerpt(excerpt) = &self.source { Some(excerpt) } else { None }
    }
}

impl Listing {
    /// Of two entries with one path, the first is kept.
    pub fn new(mut entries: Vec<Entry>) -> Listing {
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        entries.dedup_by(|next, kept| next.path == kept.path);
        Listing { entries, regular_paths: OnceLock::new() }
    }

    pub fn of_commit(git: &Git, commit: Oid) -> anyhow::Result<Listing> {
        let root =
            git.with(|repository| repository.find_commit(commit).map(|commit| commit.tree_id()))?;
        let mut entries = Vec::new();
        // A treeless clone lacks folders too. Each round fetches all that the last one missed.
        let mut missing = git.with(|repository| {
            anyhow::Ok(walk(repository, vec![(String::new(), root)], &mut entries))
        })?;
        while let Some(&(_, first)) = missing.first() {
            git.fetch_missing(missing.iter().map(|(_, id)| *id))?;
            git.with(|repository| repository.find_tree(first).map(drop)).with_context(|| {
                format!("commit {commit} is incomplete in this clone; fetch it again")
            })?;
            missing = git.with(|repository| anyhow::Ok(walk(repository, missing, &mut entries)))?;
        }
        if entries.len() > MAX_FILES {
            bail!("commit {commit} has more than {MAX_FILES} files");
        }
        Ok(Listing::new(entries))
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn differs_from(&self, other: &Listing) -> bool {
        self.entries
            .iter()
            .map(|entry| (&entry.path, entry.id))
            .ne(other.entries.iter().map(|entry| (&entry.path, entry.id)))
    }

    pub fn position(&self, path: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| entry.path.as_str().cmp(path)).ok()
    }

    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.position(path).map(|at| &self.entries[at])
    }

    pub fn regular_paths(&self) -> &[String] {
        self.regular_paths.get_or_init(|| {
            self.entries
                .iter()
                .filter(|entry| entry.is_regular())
                .map(|entry| entry.path.clone())
                .collect()
        })
    }
}

/// A few nested trees can spell out billions of paths.
const MAX_FILES: usize = 2_000_000;

/// Adds the files under `folders`, and returns the folders that could not be read.
fn walk(
    repository: &Repository,
    mut folders: Vec<(String, Oid)>,
    entries: &mut Vec<Entry>,
) -> Vec<(String, Oid)> {
    let mut missing = Vec::new();
    while let Some((prefix, id)) = folders.pop().filter(|_| entries.len() <= MAX_FILES) {
        let Ok(tree) = repository.find_tree(id) else {
            missing.push((prefix, id));
            continue;
        };
        for item in tree.iter() {
            let path = join_path(&prefix, item.name_bytes());
            match item.filemode() as u32 {
                TREE => folders.push((path + "/", item.id())),
                mode => entries.push(Entry { path, mode, id: item.id(), source: Source::Object }),
            }
        }
    }
    missing
}

/// Bytes that are not UTF-8 are written `\xNN`, so that two paths never get the same name.
pub fn join_path(prefix: &str, bytes: &[u8]) -> String {
    let mut path = String::with_capacity(prefix.len() + bytes.len() + 1);
    path.push_str(prefix);
    for chunk in bytes.utf8_chunks() {
        path.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(path, "\\x{byte:02x}");
        }
    }
    path
}
