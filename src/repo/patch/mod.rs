//! A patch file as a change. Inside a repository the patch is fitted to the work tree, applied
//! or not, so that whole files can be read. Elsewhere a file is the lines that the patch shows.

mod apply;
mod names;
mod parse;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::bail;
use bstr::ByteSlice;
use git2::Oid;

use super::compare::Pair;
use super::listing::{Entry, Listing, REGULAR, Source};
use super::sides::{About, Sides};
use super::{Hunk, LineKind, ReadError, scope, text};
use crate::secrets::Secrets;
use apply::{Direction, apply, excerpts};
use parse::FilePatch;

/// Begins a line of an excerpt that the patch does not show.
pub const GAP: &str = "\x1fnot shown ";

pub struct Excerpt {
    pub bytes: Vec<u8>,
    /// The patch's hunk headings, each with the number of old lines before it.
    headings: Vec<(usize, String)>,
}

impl Excerpt {
    pub fn add_headings(&self, hunks: &mut [Hunk], secrets: &Secrets) {
        for hunk in hunks {
            let before =
                self.headings.partition_point(|(offset, _)| *offset < hunk.old_start as usize);
            let heading = self.headings[..before].last().map_or("", |(_, heading)| heading);
            // Git cuts a heading at 80 bytes, and half a token would not be recognised.
            let whole = if heading.len() < 80 {
                heading
            } else {
                heading.rsplit_once(' ').map_or("", |cut| cut.0)
            };
            hunk.heading = secrets.mask_fragment(whole).into_owned();
        }
    }
}

/// One file's patches, of which a series of mails can have several.
struct History<'a> {
    old_path: String,
    new_path: String,
    patches: Vec<FilePatch<'a>>,
}

/// Fills in the old and new listings of `sides`.
pub fn load(bytes: &[u8], dir: &Path, sides: &mut Sides) -> anyhow::Result<About> {
    // PowerShell's `>` writes UTF-16.
    let from_utf16 = text::is_utf16(bytes).then(|| text::decode(bytes).0);
    let bytes = from_utf16
        .as_ref()
        .map_or(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes), |text| text.as_bytes());
    let parsed = parse::parse(bytes)?;
    let tracked =
        sides.checkout.as_ref().map(|checkout| checkout.tracked.clone()).unwrap_or_default();
    let folder = sides.git.as_ref().and_then(|git| scope::relative(git.root(), dir, Path::new("")));
    let locate = |path: String| match folder.as_ref().map(|folder| format!("{folder}/{path}")) {
        Some(nested) if tracked.get(&path).is_none() && tracked.get(&nested).is_some() => nested,
        _ => path,
    };

    let (mut pairs, mut touched, mut unshown) = (Vec::new(), HashSet::new(), 0);
    for history in histories(parsed.files, locate)? {
        let (old, new) = history.sources(sides, &tracked, &mut unshown)?;
        let (first, last) = (&history.patches[0], &history.patches[history.patches.len() - 1]);
        let entry = |path: &String, mode: Option<u32>, source| Entry {
            path: path.clone(),
            mode: mode.unwrap_or(REGULAR),
            id: Oid::ZERO_SHA1,
            source,
        };
        let old = entry(&history.old_path, first.old_mode, old);
        let new = entry(&history.new_path, last.new_mode.or(first.old_mode), new);
        match (first.is_added, last.is_deleted) {
            (true, true) => {}
            (true, false) => pairs.push(Pair::Right(new)),
            (false, true) => pairs.push(Pair::Left(old)),
            (false, false) => pairs.push(Pair::Both(old, new)),
        }
        touched.extend((!first.is_copy).then(|| history.old_path.clone()));
        touched.insert(history.new_path);
    }
    let side = |pick: fn(Pair) -> Option<Entry>| {
        let untouched =
            tracked.entries().iter().filter(|entry| !touched.contains(&entry.path)).cloned();
        Arc::new(Listing::new(pairs.iter().cloned().filter_map(pick).chain(untouched).collect()))
    };
    (sides.old, sides.new) = (side(Pair::left), side(Pair::right));

    let mut about = About {
        messages: parsed.messages.into_iter().rev().take(20).collect(),
        ..About::default()
    };
    about.subject.label = "patch".to_owned();
    if unshown > 0 {
        about.notes.push(
            "Some of the patch's files are not here, so only the lines that it shows were read."
                .into(),
        );
    }
    about.pairs = Some(pairs);
    Ok(about)
}

fn histories<'a>(
    files: Vec<FilePatch<'a>>,
    locate: impl Fn(String) -> String,
) -> anyhow::Result<Vec<History<'a>>> {
    let mut histories: Vec<History> = Vec::new();
    let mut by_path: HashMap<String, usize> = HashMap::new();
    for patch in files {
        let (old_path, new_path) = names::paths(&patch);
        let (old_path, new_path) = (locate(old_path), locate(new_path));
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
    fn sources(
        &self,
        sides: &Sides,
        tracked: &Listing,
        unshown: &mut usize,
    ) -> anyhow::Result<(Source, Source)> {
        let first = &self.patches[0];
        let memory = |bytes: Vec<u8>| Source::Memory(bytes.into());
        if self.patches.iter().any(|patch| patch.is_binary) {
            let binary = Source::Unavailable(ReadError::Binary);
            // A change cannot hide a text file by calling it binary.
            let old =
                tracked.get(&self.old_path).and_then(|entry| entry.bytes(sides.git.as_ref()).ok());
            return Ok((old.map_or_else(|| memory(Vec::new()), memory), binary));
        }
        if let Some((old, new)) = self.whole_files(sides, tracked) {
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

    fn whole_files(&self, sides: &Sides, tracked: &Listing) -> Option<(Vec<u8>, Vec<u8>)> {
        let first = &self.patches[0];
        if first.is_added {
            return apply(b"", &self.patches, Direction::Forward);
        }
        let git = sides.git.as_ref()?;
        let fit = |path: &str, direction| {
            apply(&tracked.get(path)?.bytes(Some(git)).ok()?, &self.patches, direction)
        };
        let unapplied = || fit(&self.old_path, Direction::Forward);
        let applied = || fit(&self.new_path, Direction::Backward);
        // Lines added at the end of a file fit again once applied, so the longer side is tried first.
        let count = |kind| {
            self.patches
                .iter()
                .flat_map(|patch| &patch.hunks)
                .flat_map(|hunk| &hunk.lines)
                .filter(|line| line.0 == kind)
                .count()
        };
        if count(LineKind::Added) >= count(LineKind::Removed) {
            applied().or_else(unapplied)
        } else {
            unapplied().or_else(applied)
        }
    }
}
