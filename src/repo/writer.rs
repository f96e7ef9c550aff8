//! The only code that writes to the work tree. It takes each fix whole or not at all.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use git2::{DiffOptions, Patch};
use itertools::Itertools;
use tempfile::NamedTempFile;

use super::{Change, EditedFile, FileEdit, ReadError, Snapshot, Text, disk};
use crate::secrets::MASK;

/// A file's bytes before and after some edits. It has none before if it is new.
struct Rewritten {
    before: Option<Vec<u8>>,
    after: Vec<u8>,
    /// In a dry run, `before` holds a secret, which a patch must not show.
    has_secret: bool,
}

pub struct WorkTreeWriter {
    root: PathBuf,
    snapshot: Arc<Snapshot>,
    /// In a dry run, the files as they would be.
    unwritten: Option<BTreeMap<String, Rewritten>>,
    edited: HashMap<String, EditedFile>,
}

impl WorkTreeWriter {
    pub fn new(change: &Change, is_dry_run: bool) -> Self {
        Self {
            root: change.root.clone().unwrap_or_default(),
            snapshot: change.snapshot.clone(),
            unwritten: is_dry_run.then(BTreeMap::new),
            edited: HashMap::new(),
        }
    }

    pub fn apply(&mut self, edits: &[FileEdit]) -> Result<()> {
        let files: BTreeMap<String, Rewritten> = edits
            .iter()
            .map(|edit| Ok((edit.path.clone(), self.rewritten(edit)?)))
            .collect::<Result<_>>()?;
        if self.unwritten.is_none() {
            return self.write(&files);
        }
        let mut with_secrets = files.iter().filter(|(_, file)| file.has_secret);
        with_secrets.try_for_each(|(path, file)| self.patch_of(path, file).map(drop))?;
        self.unwritten.get_or_insert_default().extend(files);
        Ok(())
    }

    /// What a dry run would have written, for `git apply`.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let files = self.unwritten.iter().flatten();
        files.map(|(path, file)| self.patch_of(path, file)).flatten_ok().collect()
    }

    fn rewritten(&mut self, edit: &FileEdit) -> Result<Rewritten> {
        let path = &edit.path;
        if let Some(earlier) = self.unwritten.as_ref().and_then(|files| files.get(path)) {
            let Rewritten { before, after, has_secret } = earlier;
            let (before, current, has_secret) = (before.clone(), after.clone(), *has_secret);
            return Ok(Rewritten { before, after: self.edit(edit, Some(&current))?, has_secret });
        }
        let file = disk::without_links(&self.root, Path::new(path));
        let before = match file.and_then(|file| disk::read_file(&file)) {
            Err(ReadError::NotFound) => None,
            read => Some(read.with_context(|| format!("cannot edit {path}"))?),
        };
        let masked = |bytes| Text::new(bytes, self.snapshot.secrets(), false);
        let has_secret = self.unwritten.is_some()
            && before.as_deref().is_some_and(|bytes| masked(bytes).as_str().contains(MASK));
        Ok(Rewritten { after: self.edit(edit, before.as_deref())?, before, has_secret })
    }

    /// The `current` bytes with `edit`. The file is compared anew only if another has changed it.
    fn edit(&mut self, edit: &FileEdit, current: Option<&[u8]>) -> Result<Vec<u8>> {
        let file = match self.edited.entry(edit.path.clone()) {
            Entry::Occupied(known) if known.get().can_take(edit, current) => known.into_mut(),
            entry => entry
                .insert_entry(EditedFile::open(edit, current, self.snapshot.secrets())?)
                .into_mut(),
        };
        file.add(edit)?;
        Ok(file.bytes.clone())
    }

    /// Every file is written beside its place first, so that a full disk changes nothing.
    fn write(&self, files: &BTreeMap<String, Rewritten>) -> Result<()> {
        let cannot = |path: &str| format!("cannot write {path}");
        let drafts: Vec<_> = (files.iter())
            .map(|(path, file)| self.draft(path, &file.after).with_context(|| cannot(path)))
            .try_collect()?;
        for (done, (draft, path)) in drafts.into_iter().zip(files.keys()).enumerate() {
            let file = self.root.join(path);
            let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
            if let Err(error) = folder.and_then(|()| Ok(draft.persist(&file)?)) {
                for (path, file) in files.iter().take(done) {
                    self.restore(path, file)
                        .with_context(|| format!("{path} has only a part of a fix"))?;
                }
                return Err(error).with_context(|| cannot(path));
            }
        }
        Ok(())
    }

    fn restore(&self, path: &str, file: &Rewritten) -> Result<()> {
        match &file.before {
            Some(before) => _ = self.draft(path, before)?.persist(self.root.join(path))?,
            None => fs::remove_file(self.root.join(path))?,
        }
        Ok(())
    }

    /// A file with `bytes`, and with the mode and the owner of the one at `path`.
    fn draft(&self, path: &str, bytes: &[u8]) -> Result<NamedTempFile> {
        let file = self.root.join(path);
        let folder = file.ancestors().skip(1).find(|it| it.is_dir()).unwrap_or(&self.root);
        // Unlike a usual temporary file, this has the mode that any new file gets.
        let mut draft = tempfile::Builder::new().make_in(folder, |at| fs::File::create_new(at))?;
        if let Ok(metadata) = file.symlink_metadata() {
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                // Only root can give a file away. Anyone else becomes its owner, as with git.
                _ = fchown(draft.as_file(), Some(metadata.uid()), Some(metadata.gid()));
            }
            draft.as_file().set_permissions(metadata.permissions())?;
        }
        draft.write_all(bytes)?;
        Ok(draft)
    }

    /// It has as much context as it can without showing a secret.
    fn patch_of(&self, path: &str, Rewritten { before, after, .. }: &Rewritten) -> Result<Vec<u8>> {
        let (name, old) = (Some(Path::new(path)), before.as_deref().unwrap_or_default());
        let masked = Text::new(old, self.snapshot.secrets(), false);
        let is_secret = |at: u32| masked.line(at).is_some_and(|line| line.contains(MASK));
        for context in [3, 1] {
            let mut options = DiffOptions::new();
            // Git takes UTF-16 for binary, and applies such a patch only with full ids.
            options.context_lines(context).show_binary(true).id_abbrev(40);
            let mut patch = Patch::from_buffers(old, name, after, name, Some(&mut options))?;
            let mut shows_secret = patch.num_hunks() == 0 && masked.as_str().contains(MASK);
            let mut text = Vec::new();
            patch.print(&mut |_, _, line| {
                shows_secret |= line.old_lineno().is_some_and(is_secret);
                match line.origin() {
                    mark @ (' ' | '+' | '-') => {
                        text.extend([&[mark as u8], line.content()].concat())
                    }
                    'F' if before.is_none() => text.extend(new_file_header(path).bytes()),
                    // git2 gives every buffer this mode, and git would warn of it for an executable.
                    'F' => text.extend(
                        String::from_utf8_lossy(line.content())
                            .replacen(" 100644\n", "\n", 1)
                            .bytes(),
                    ),
                    // A heading is a line from further up, which may be a secret too.
                    'H' => text.extend(without_heading(line.content())),
                    _ => text.extend(line.content()),
                }
                true
            })?;
            if !shows_secret {
                return Ok(text);
            }
        }
        bail!("its patch would show a secret of {path}. Leave out --dry-run")
    }
}

/// git2 cannot compare a buffer with no file at all.
fn new_file_header(path: &str) -> String {
    format!("diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n")
}

fn without_heading(header: &[u8]) -> Vec<u8> {
    let end = memchr::memmem::find(header, b" @@").unwrap_or(header.len());
    [&header[..end], b" @@\n"].concat()
}
