//! What a fix may touch, and the change as it would be after one. Nothing here writes.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use git2::{ObjectType, Oid};

use super::attributes::FileMarks;
use super::compare::FilePair;
use super::file_list::{FileEntry, FileList, REGULAR, Storage};
use super::{Change, ChangedFile, FileEdit, Side, disk};
use crate::paths;

impl Change {
    /// Fails unless a review of the work tree would take in a new file at `path`.
    pub fn check_new_file(&self, path: &str) -> Result<()> {
        let sides = &self.snapshot.sides;
        // Other file systems read `.GIT`, `git~1` and `.git.` as `.git`, and `\` as a separator.
        let is_plain = |name: &str| {
            !name.is_empty()
                && !name.to_lowercase().starts_with(".git")
                && !name.ends_with(['.', ' '])
                && !name.contains(|c: char| !c.is_alphanumeric() && !" ._-+@[]()".contains(c))
        };
        ensure!(path.split('/').all(is_plain), "{path} is no plain path in the work tree");
        ensure!(
            paths::is_source(path)
                && !paths::is_often_stray(path)
                && !self.snapshot.is_protected(path),
            "{path} is not a source file that a fix may create"
        );
        let is_taken = |at: &Path| {
            let tracked = at.to_str().is_some_and(|at| sides.new.get(at).is_some());
            // On a pull request, the checkout on disk is not the change's.
            let root = self.root.as_ref().filter(|_| sides.checkout.is_some());
            let is_foreign = |root: &Path| match disk::without_links(root, at) {
                Ok(file) => at == path || !file.is_dir() || file.join(".git").exists(),
                Err(error) => error != super::ReadError::NotFound,
            };
            tracked || root.is_some_and(|root| is_foreign(root))
        };
        let mut places = Path::new(path).ancestors().filter(|at| !at.as_os_str().is_empty());
        ensure!(
            !places.any(is_taken),
            "{path} exists, or lies behind a link or in another repository"
        );
        if let Some(git) = sides.git.as_ref().filter(|_| sides.checkout.is_some()) {
            ensure!(!git.with(|it| it.is_path_ignored(path))?, "git ignores {path}");
        }
        Ok(())
    }

    /// This change with `edits` on its new side, in memory.
    pub fn patched(&self, edits: &[FileEdit]) -> Result<Change> {
        let mut entries = Vec::new();
        for edit in edits {
            let entry = self.snapshot.sides.new.get(&edit.path);
            let before = entry.map(FileEntry::bytes).transpose()?;
            let after = edit.apply(before.as_deref(), self.snapshot.secrets())?;
            entries.push(FileEntry {
                path: edit.path.clone(),
                mode: entry.map_or(REGULAR, |entry| entry.mode),
                id: Oid::hash_object(ObjectType::Blob, &after)?,
                storage: Storage::Memory(after.into()),
            });
        }
        let new = FileList::new([&entries, self.snapshot.sides.new.entries()].concat());
        let snapshot = Arc::new(self.snapshot.with_new_side(new));

        let mut files = self.files.clone();
        files.retain(|file| edits.iter().all(|edit| edit.path != file.path));
        for entry in entries {
            let old_path = self.file(&entry.path).and_then(|file| file.old_path.as_ref());
            let pair = match snapshot.sides.files(Side::Old).get(old_path.unwrap_or(&entry.path)) {
                Some(old) => FilePair::Both(old.clone(), entry),
                None => FilePair::Right(entry),
            };
            files.push(ChangedFile::read(&pair, FileMarks::default(), false, &snapshot));
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Change { files, snapshot, renames: Default::default(), ..self.clone() })
    }
}
