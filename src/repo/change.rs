//! The change under review.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Context;
use itertools::Itertools;
use rayon::prelude::*;

use super::attributes::Attributes;
use super::compare::{FilePair, compare, versions};
use super::file_list::fetch_blobs;
use super::sides::Sides;
use super::{ChangeKind, LineKind};
use super::{
    ChangedFile, Content, Hunk, ReadError, Selection, Side, Snapshot, diff, disk, history, scope,
    text, untracked,
};
use crate::report::{CommitId, Mode, Subject};
use crate::secrets::Secrets;

#[derive(Clone)]
pub struct Change {
    /// In path order.
    pub files: Vec<ChangedFile>,
    pub snapshot: Arc<Snapshot>,
    pub subject: Subject,
    /// The untracked files that are left out of the review.
    pub untracked: Vec<String>,
    /// The new side is the index, so the work tree may hold more.
    pub is_staged: bool,
    /// The work tree, or a bare repository's own folder. `None` for a patch outside one.
    pub root: Option<PathBuf>,
    pub branch: Option<String>,
    /// The commit of the new side, or the one that the work tree or the index is on top of.
    pub tip: Option<CommitId>,
    /// Commit messages, newest first. They are masked, and not to be trusted.
    pub description: Vec<String>,
    pub notes: Vec<String>,
    /// The new path of each renamed file, by its old one.
    pub(super) renames: OnceLock<HashMap<String, String>>,
}

/// What the settings keep from a model.
#[derive(Default)]
pub struct Privacy {
    pub secrets: Arc<Secrets>,
    pub no_untracked: bool,
}

impl Change {
    /// `paths` are relative to `dir`; none means all. Settings decide what is secret, so
    /// `privacy_for` gets to read them before anything is masked.
    pub fn load(
        dir: &Path,
        selection: &Selection,
        paths: &[PathBuf],
        privacy_for: impl FnOnce(&ConfigFiles) -> anyhow::Result<Privacy>,
    ) -> anyhow::Result<Change> {
        let (mut sides, mut info) = Sides::select(dir, selection)?;
        let Privacy { secrets, no_untracked } = privacy_for(&ConfigFiles { sides: &sides, dir })?;
        info.subject.paths = scope::prefixes(dir, paths, &sides)?;
        let scope = &info.subject;
        let is_work_tree = matches!(selection, Selection::WorkTree { .. });
        if is_work_tree && !no_untracked {
            info.notes.extend(untracked::take_source(&mut sides, scope, &secrets)?);
        }
        scope::check(dir, paths, &sides)?;
        let audit = info.subject.mode == Mode::Audit;

        let mut pairs = info.pairs.map_or_else(|| compare(&sides.old, &sides.new), Ok)?;
        let tracked = sides.new.entries().iter().map(|entry| entry.path.as_str());
        let commits = scope.base.iter().chain(&scope.head).map(|commit| &**commit);
        let public = commits.chain(info.branch.as_deref()).chain([&*scope.label]).chain(tracked);
        let secrets =
            Arc::new(secrets.with_public_names(public.chain(pairs.iter().flat_map(names))));
        let is_protected = |name: &str| {
            let mut aliases = info.aliases.get(name).into_iter().flatten();
            secrets.is_protected(name) || aliases.any(|alias| secrets.is_protected(alias))
        };
        let protected = pairs.iter().filter(|pair| names(pair).any(is_protected));
        let protected = protected.flat_map(names).map(str::to_owned).collect();
        pairs.retain(|pair| names(pair).any(|name| scope.covers(name)));

        let mut attributes = Attributes::read(if audit { &sides.new } else { &sides.old })?;
        let marks = pairs.iter().map(|pair| attributes.marks(names(pair))).collect_vec();

        let mut notes = info.notes;
        let untracked =
            if is_work_tree { untracked::left_out(&sides, scope, &mut notes) } else { Vec::new() };
        if pairs.is_empty() && !paths.is_empty() {
            notes.push(format!(
                "Nothing changed in {}.",
                paths.iter().map(|path| path.display()).join(", ")
            ));
        }
        if audit && sides.checkout.as_ref().is_some_and(|it| it.tracked.differs_from(&sides.new)) {
            notes.push("An audit reads the last commit, so the edits that are not committed were left out.".to_owned());
        }
        let root = sides.git.as_ref().map(|git| git.root().to_owned());
        let mask = |message: &String| secrets.mask_fragment(message).into_owned();
        let description = info.messages.iter().map(mask).collect();
        let snapshot = Arc::new(Snapshot::new(sides, secrets, protected));
        let read = |(pair, marks)| ChangedFile::read(pair, marks, audit, &snapshot);
        let mut files: Vec<_> = pairs.par_iter().zip(marks).map(read).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Change {
            renames: OnceLock::new(),
            files,
            snapshot,
            subject: info.subject,
            untracked,
            is_staged: matches!(selection, Selection::Staged { .. }),
            root,
            branch: info.branch,
            tip: info.tip,
            description,
            notes,
        })
    }

    /// An audit has none: it shows every file as added.
    pub fn has_old_side(&self) -> bool {
        self.subject.mode == Mode::Change
    }

    pub fn file(&self, path: &str) -> Option<&ChangedFile> {
        self.files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()
            .map(|at| &self.files[at])
    }

    /// Whether the change adds or removes a line among these `lines` of the new file.
    pub fn edits(&self, path: &str, lines: &RangeInclusive<u32>) -> bool {
        let Some(file) = self.file(path) else { return false };
        let is_edited = |hunk: &Hunk| {
            let mut last = hunk.new_start.saturating_sub(1);
            hunk.lines.iter().any(|line| {
                last = line.new.unwrap_or(last);
                match line.kind {
                    LineKind::Context => false,
                    LineKind::Added => lines.contains(&last),
                    LineKind::Removed => lines.contains(&last) || lines.contains(&(last + 1)),
                }
            })
        };
        file.kind == ChangeKind::Added
            || diff::hunks_around(&file.hunks, lines).iter().any(is_edited)
    }

    pub fn renamed_to(&self, old_path: &str) -> Option<&str> {
        let renames = self.renames.get_or_init(|| {
            let files = self.files.iter().rev();
            files.filter_map(|file| Some((file.old_path.clone()?, file.path.clone()))).collect()
        });
        renames.get(old_path).map(String::as_str)
    }

    /// How many of the latest commits touched each file. Empty without history.
    pub fn churn(&self) -> HashMap<String, u32> {
        let commit = self.snapshot.sides.git.as_ref().zip(self.subject.head.as_ref());
        commit.and_then(|(git, head)| history::churn(git, head).ok()).unwrap_or_default()
    }

    /// The masked hunks of `file`. Binary, protected and Git LFS files have none.
    pub fn hunks<'a>(&self, file: &'a ChangedFile) -> Cow<'a, [Hunk]> {
        if self.has_old_side() || matches!(file.content, Content::Binary | Content::Lfs) {
            return Cow::Borrowed(&file.hunks);
        }
        self.snapshot
            .read(Side::New, &file.path)
            .map(|text| diff::all_added(&text))
            .unwrap_or_default()
            .into()
    }
}

fn names(pair: &FilePair) -> impl Iterator<Item = &str> {
    versions(pair).map(|entry| entry.path.as_str())
}

/// Reads settings files, unmasked.
pub struct ConfigFiles<'a> {
    pub(super) sides: &'a Sides,
    pub(super) dir: &'a Path,
}

impl ConfigFiles<'_> {
    /// `None` when that side has no such file.
    pub fn read(&self, side: Side, path: &str) -> anyhow::Result<Option<String>> {
        let bytes = match self.sides.files(side).get(path) {
            Some(entry) => entry.bytes(),
            // Local settings count even when git ignores them, or there is no repository.
            None if side == Side::Trusted && self.trusts_disk() => {
                disk::without_links(self.root(), Path::new(path))
                    .and_then(|file| disk::read_file(&file))
            }
            None => Err(ReadError::NotFound),
        };
        match bytes {
            Err(ReadError::NotFound) => Ok(None),
            bytes => Ok(Some(
                text::decode(&bytes.with_context(|| format!("cannot read {path}"))?).0.into_owned(),
            )),
        }
    }

    pub(super) fn trusts_disk(&self) -> bool {
        self.sides.git.is_none() || self.sides.checkout.is_some()
    }

    /// Writes the trusted side's regular files under `to`, so that a program can be run from it.
    pub fn export_trusted(&self, to: &Path) -> anyhow::Result<()> {
        let entries = self.sides.trusted.entries();
        fetch_blobs(entries.iter())?;
        entries.par_iter().try_for_each(|entry| match entry.bytes() {
            Err(ReadError::Symlink | ReadError::NotFound | ReadError::TooLarge) => Ok(()),
            bytes => disk::write_file(to, &entry.path, entry.mode, &bytes?)
                .with_context(|| format!("cannot write {}", entry.path)),
        })
    }

    /// The work tree, a bare repository's own folder, or else the current folder.
    pub fn root(&self) -> &Path {
        self.sides.git.as_ref().map_or(self.dir, |git| git.root())
    }
}
