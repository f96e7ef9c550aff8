//! One changed file: what kind it is, and its hunks.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;

use super::attributes::FileMarks;
use super::compare::FilePair;
use super::diff::{self, FileVersion};
use super::file_list::{FileEntry, SUBMODULE, SYMLINK};
use super::{
    Hunk, LineKind, MAX_FILE_BYTES, MaskedSecret, ReadError, Snapshot, classify, lfs, long_diff,
    notebook,
};
use crate::paths;
use crate::secrets::leak_in_protected;

/// A longer line cannot fit a prompt, however its file is split.
const MAX_LINE_BYTES: usize = 50_000;
/// The reasons of [`Content::Oversized`].
pub const TOO_LARGE: &str = "too large to audit: over 16 MiB";
pub const LINE_TOO_LONG: &str = "too large to audit: a line has over 50,000 bytes";

#[derive(Debug, Clone)]
pub struct ChangedFile {
    pub path: String,
    /// Set for a rename.
    pub old_path: Option<String>,
    pub kind: ChangeKind,
    pub content: Content,
    /// The id of its latest content in git. All zeros for a file of a patch.
    pub blob: String,
    pub mode_change: Option<(u32, u32)>,
    pub additions: u32,
    pub deletions: u32,
    /// The size of the hunks' text.
    pub diff_bytes: usize,
    /// Whether the base's attributes say so, or a header that the base's copy already had.
    pub generated: bool,
    /// Secrets that the old version did not hold.
    pub added_secrets: Vec<MaskedSecret>,
    /// Shared, since each proposed fix makes a copy of the change.
    pub(super) hunks: Arc<[Hunk]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Content {
    Text,
    Binary,
    /// Minified on both sides, or new, minified and named like data or a bundle.
    Minified,
    /// Git holds only a pointer to it.
    Lfs,
    Symlink,
    Submodule,
    Protected,
    /// It should be reviewed and cannot be, for this reason.
    Unreadable(String),
    /// No audit can read it, for this reason. In a change it is `Unreadable` instead, since an
    /// author could hide code by padding its file.
    Oversized(&'static str),
}

impl ChangedFile {
    /// Its path on the old side, whether or not it was renamed.
    pub fn path_before(&self) -> &str {
        self.old_path.as_ref().unwrap_or(&self.path)
    }

    pub fn changed_lines(&self) -> u32 {
        self.additions + self.deletions
    }

    /// In an audit the file is its own base, and its hunks are made on demand.
    pub(super) fn read(
        pair: &FilePair,
        marks: FileMarks,
        audit: bool,
        snapshot: &Snapshot,
    ) -> ChangedFile {
        let (old, new) = pair.as_ref().left_and_right();
        let entry = pair.as_ref().reduce(|_, new| new);
        let mut file = ChangedFile {
            path: entry.path.clone(),
            old_path: old.map(|old| old.path.clone()).filter(|path| *path != entry.path),
            kind: match (old, new) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                (Some(old), Some(new)) if old.path == new.path => ChangeKind::Modified,
                _ => ChangeKind::Renamed,
            },
            content: Content::Text,
            blob: entry.id.to_string(),
            mode_change: old
                .zip(new)
                .map(|(old, new)| (old.mode, new.mode))
                .filter(|(old, new)| old != new),
            additions: 0,
            deletions: 0,
            diff_bytes: 0,
            generated: false,
            added_secrets: Vec::new(),
            hunks: Arc::default(),
        };
        file.content = match entry.mode {
            SYMLINK => Content::Symlink,
            SUBMODULE => Content::Submodule,
            _ => file.read_content(pair, marks, audit, snapshot),
        };
        file.generated = marks.generated.unwrap_or(file.generated);
        file
    }

    fn read_content(
        &mut self,
        pair: &FilePair,
        marks: FileMarks,
        audit: bool,
        snapshot: &Snapshot,
    ) -> Content {
        let (old_entry, new_entry) = pair.as_ref().left_and_right();
        let old_entry = old_entry.filter(|entry| entry.is_regular());
        let bytes = |entry: Option<&FileEntry>| entry.map_or(Ok(Vec::new()), FileEntry::bytes);
        let (old, new) = (bytes(old_entry), bytes(new_entry));
        if snapshot.is_protected(&self.path) || new == Err(ReadError::Protected) {
            let version =
                |entry, bytes: Result<_, _>| snapshot.version(entry, bytes.unwrap_or_default());
            self.find_leak(&version(old_entry, old), &version(new_entry, new));
            return Content::Protected;
        }
        let is_source =
            paths::is_source(&self.path) || new.as_ref().is_ok_and(|new| new.starts_with(b"#!"));
        let latest = if new_entry.is_some() { &new } else { &old };
        if latest.as_deref().is_ok_and(lfs::is_pointer) {
            return match !audit && !marks.lfs && self.is_code_new_to_lfs(old.as_deref().ok()) {
                true => Content::Unreadable("code that this change puts in Git LFS".into()),
                false => Content::Lfs,
            };
        }
        let as_text = |bytes: Vec<u8>| {
            let is_text = !classify::is_binary(&bytes) && !lfs::is_pointer(&bytes);
            if is_text { Ok(bytes) } else { Err(ReadError::Binary) }
        };
        let (old, new) = match (old.and_then(as_text), new.and_then(as_text)) {
            (Ok(old), Ok(new)) => (old, new),
            (Err(ReadError::Binary | ReadError::TooLarge), Ok(new)) if new_entry.is_some() => {
                (Vec::new(), new)
            }
            (Err(why @ ReadError::Io(_)), _) | (_, Err(why @ ReadError::Io(_))) => {
                return Content::Unreadable(why.to_string());
            }
            (old, new) => {
                let was_text = old.as_ref().is_ok_and(|old| !old.is_empty());
                return match new {
                    Err(ReadError::TooLarge) if is_source && audit => Content::Oversized(TOO_LARGE),
                    Err(ReadError::TooLarge) if is_source || was_text => {
                        Content::Unreadable(format!("larger than {} MiB", MAX_FILE_BYTES >> 20))
                    }
                    Err(_) if was_text => {
                        Content::Unreadable("a text file that this change turns binary".into())
                    }
                    Err(_) if is_source && old.is_ok() && !audit => {
                        Content::Unreadable("named like a source file, but binary".into())
                    }
                    _ => Content::Binary,
                };
            }
        };
        let (old, new) = (snapshot.version(old_entry, old), snapshot.version(new_entry, new));
        let is_data = paths::is_data_or_asset(&self.path) || notebook::is_notebook(&self.path);
        let compare = if is_data { long_diff::hunks } else { diff::hunks };
        let mut hunks = match compare(&old, &new) {
            Ok(hunks) => hunks,
            Err(error) => return Content::Unreadable(error.message().to_owned()),
        };
        if let Some(partial) = old_entry.and_then(FileEntry::partial) {
            partial.add_headings(&mut hunks, snapshot.secrets());
        }
        // Agents get only the cells of a notebook, so its images are not in the way.
        let cells = [&new, &old]
            .into_iter()
            .find(|it| !it.bytes.is_empty())
            .filter(|_| notebook::is_notebook(&self.path));
        let cells = cells.and_then(|it| notebook::source_lines(it.text.as_str()));
        let longest_added = self.count(&hunks, cells.as_ref());
        self.added_secrets = added_secrets(&old, &new);
        if !audit {
            self.hunks = hunks.into();
        }

        // Both versions need the header, so that a change cannot hide a file by adding one.
        let base = if audit { &new } else { &old };
        let latest = if new_entry.is_some() { &new } else { &old };
        self.generated = [base, latest]
            .iter()
            .all(|version| classify::has_generated_header(version.text.as_str()));
        let may_be_minified = (!is_source && paths::is_data_or_asset(&self.path))
            || paths::is_bundle(&self.path)
            || (self.old_path.is_none() && classify::is_minified(&base.bytes));
        let was_readable = !base.bytes.is_empty() && !classify::is_minified(&base.bytes);
        if classify::is_minified(&latest.bytes)
            && may_be_minified
            && !was_readable
            && cells.is_none()
        {
            Content::Minified
        } else if longest_added > MAX_LINE_BYTES && audit {
            Content::Oversized(LINE_TOO_LONG)
        } else if longest_added > MAX_LINE_BYTES {
            Content::Unreadable(format!(
                "it has a line of {longest_added} bytes; the limit is {MAX_LINE_BYTES}"
            ))
        } else {
            Content::Text
        }
    }

    /// Whether this file, which is now a pointer, is code that was not one under the same name.
    fn is_code_new_to_lfs(&self, old: Option<&[u8]>) -> bool {
        match old.filter(|old| !old.is_empty() && !classify::is_binary(old)) {
            Some(old) if lfs::is_pointer(old) => {
                self.old_path.is_some() && paths::is_source(&self.path)
            }
            Some(_) => paths::is_source(&self.path) || paths::may_be_code(&self.path),
            None => paths::is_source(&self.path),
        }
    }

    /// Counts the hunks' lines and bytes, and returns the length of the longest added line, of
    /// those that are `shown`.
    fn count(&mut self, hunks: &[Hunk], shown: Option<&HashSet<u32>>) -> usize {
        let mut longest_added = 0;
        for line in hunks.iter().flat_map(|hunk| &hunk.lines) {
            self.diff_bytes += line.text.len() + 2;
            self.deletions += u32::from(line.kind == LineKind::Removed);
            if line.kind == LineKind::Added {
                self.additions += 1;
                let is_shown =
                    shown.zip(line.new).is_none_or(|(lines, number)| lines.contains(&number));
                longest_added = longest_added.max(if is_shown { line.text.len() } else { 0 });
            }
        }
        longest_added
    }

    fn find_leak(&mut self, old: &FileVersion, new: &FileVersion) {
        self.added_secrets = added_secrets(old, new);
        if self.added_secrets.is_empty() && self.kind == ChangeKind::Added {
            let kind = leak_in_protected(&self.path, &new.bytes);
            let whole_file = |kind| MaskedSecret { line: 1, kind, digest: String::new() };
            self.added_secrets.extend(kind.map(whole_file));
        }
    }
}

/// Neighbouring lines of one kind count once, because each line of a private key is masked apart.
fn added_secrets(old: &FileVersion, new: &FileVersion) -> Vec<MaskedSecret> {
    let known: HashSet<_> = old.text.secrets.iter().map(|secret| &secret.digest).collect();
    let added = new.text.secrets.iter().filter(|it| !known.contains(&it.digest)).collect_vec();
    let runs = added.chunk_by(|one, next| one.kind == next.kind && next.line <= one.line + 1);
    runs.map(|run| run[0].clone()).collect()
}
