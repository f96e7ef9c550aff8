//! One file's patches, and how they fit the work tree.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::bail;
use bstr::ByteSlice;

use super::apply::{Direction, Versions, apply, excerpts};
use super::parse::FilePatch;
use super::{Excerpt, names};
use crate::repo::git::Git;
use crate::repo::listing::{Listing, Source};
use crate::repo::{LineKind, ReadError};

/// A series of mails can have several patches for one file.
pub struct History<'a> {
    pub old_path: String,
    pub new_path: String,
    pub patches: Vec<FilePatch<'a>>,
}

struct Fit {
    versions: Versions,
    /// The patch's `index` line names the tracked file's very content.
    is_certain: bool,
}

pub fn histories(files: Vec<FilePatch>) -> anyhow::Result<Vec<History>> {
    let mut histories: Vec<History> = Vec::new();
    let mut by_path: HashMap<String, usize> = HashMap::new();
    for ((old_path, new_path), patch) in names::paths(&files).into_iter().zip(files) {
        if new_path.is_empty() {
            bail!("the patch is damaged: a file in it has no name");
        }
        let earlier = if patch.is_copy { None } else { by_path.remove(&old_path) };
        let at = earlier.unwrap_or(histories.len());
        if earlier.is_none() {
            histories.push(History { old_path, new_path: String::new(), patches: Vec::new() });
        }
        by_path.insert(new_path.clone(), at);
        histories[at].new_path = new_path;
        histories[at].patches.push(patch);
    }
    Ok(histories)
}

impl History<'_> {
    /// How much says that the paths are relative to `folder`, which is empty or ends in `/`.
    pub fn evidence_for(&self, folder: &str, git: Option<&Git>, tracked: &Listing) -> usize {
        let is_tracked = |path| tracked.get(&format!("{folder}{path}")).is_some();
        match self.fit(folder, git, tracked) {
            Some(fit) => 2 + usize::from(fit.is_certain),
            None => usize::from(is_tracked(&self.old_path) || is_tracked(&self.new_path)),
        }
    }

    pub fn sources(
        &self,
        git: Option<&Git>,
        tracked: &Listing,
        unshown: &mut usize,
    ) -> anyhow::Result<(Source, Source)> {
        let first = &self.patches[0];
        let memory = |bytes: Vec<u8>| Source::Memory(bytes.into());
        if self.patches.iter().any(|patch| patch.is_left_out) {
            let why = "the patch only names it. Make the patch with `diff -ruN`";
            let left_out = Source::Unavailable(ReadError::Io(why.to_owned()));
            return Ok((left_out.clone(), left_out));
        }
        if self.patches.iter().any(|patch| patch.is_binary) {
            let binary = Source::Unavailable(ReadError::Binary);
            // A change cannot hide a text file by calling it binary.
            let old = tracked.get(&self.old_path).and_then(|entry| entry.bytes(git).ok());
            return Ok((memory(old.unwrap_or_default()), binary));
        }
        let whole = if first.is_added {
            apply(b"", &self.patches, Direction::Forward)
        } else {
            self.fit("", git, tracked).map(|fit| fit.versions)
        };
        if let Some(Versions { old, new, .. }) = whole {
            return Ok((memory(old), memory(new)));
        }
        let (old, new) = excerpts(&self.patches, unshown)?;
        let excerpt = |bytes| {
            let headings = first
                .hunks
                .iter()
                .map(|hunk| (hunk.old_offset, hunk.heading.to_str_lossy().into_owned()));
            Source::Excerpt(Arc::new(Excerpt { bytes, headings: headings.collect() }))
        };
        Ok((excerpt(old), excerpt(new)))
    }

    /// The patches may have been applied or not, and look-alike code can fit either way.
    fn fit(&self, folder: &str, git: Option<&Git>, tracked: &Listing) -> Option<Fit> {
        let (first, last) = (self.patches.first()?, self.patches.last()?);
        let mut ways = [
            (Direction::Backward, &self.new_path, last.new_blob, last.is_deleted),
            (Direction::Forward, &self.old_path, first.old_blob, first.is_added),
        ];
        // Lines added at the end of a file fit again once applied, so the longer side wins a tie.
        if self.count(LineKind::Added) < self.count(LineKind::Removed) {
            ways.reverse();
        }
        let fits = ways.into_iter().filter_map(|(direction, path, blob, is_absent)| {
            let entry = tracked.get(&format!("{folder}{path}")).filter(|_| !is_absent)?;
            Some(Fit {
                versions: apply(&entry.bytes(git).ok()?, &self.patches, direction)?,
                is_certain: blob.is_some_and(|blob| entry.id.to_string().starts_with(blob)),
            })
        });
        fits.min_by_key(|fit| (!fit.is_certain, fit.versions.drift))
    }

    fn count(&self, kind: LineKind) -> usize {
        let hunks = self.patches.iter().flat_map(|patch| &patch.hunks);
        hunks.flat_map(|hunk| &hunk.lines).filter(|line| line.0 == kind).count()
    }
}
