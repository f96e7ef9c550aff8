//! An edit of one file, made on its masked text and carried over to its real bytes.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::rewrite::{RawFile, Replacement, Splice};
use super::{Hunk, LineKind, Text, diff};
use crate::secrets::{MASK, Secrets, is_lossy};

/// Beyond the lines that an edit replaces, a diff needs this many to place and frame its hunks.
const DIFF_MARGIN: u32 = 100;

#[derive(Debug, Clone)]
pub struct FileEdit {
    pub path: String,
    /// What the edit was made on. `None` for a new file.
    before: Option<Arc<Text>>,
    /// From `before` to the edited text.
    pub hunks: Vec<Hunk>,
    is_pinned: bool,
}

impl FileEdit {
    /// The edit that gives the file the lines of `after`.
    pub fn new(path: &str, before: Option<Arc<Text>>, after: &str) -> Result<Self> {
        let hunks =
            line_hunks(before.as_deref().unwrap_or(&Text::default()), &Text::unmasked(after))?;
        Self::of_hunks(path, before, hunks)
    }

    /// The edit that puts `text` in place of `lines`. It does not read the rest of the file.
    pub fn replacing(path: &str, before: Arc<Text>, lines: Range<u32>, text: &str) -> Result<Self> {
        let first = lines.start.min(before.line_count()).saturating_sub(DIFF_MARGIN).max(1);
        let end = lines.end.saturating_add(DIFF_MARGIN);
        let kept = |range: Range<u32>| range.map_while(|at| before.line(at));
        let old = kept(first..end).flat_map(|line| [line, "\n"]);
        let new = kept(first..lines.start).chain([text]).chain(kept(lines.end..end));
        let new = new.flat_map(|line| [line, "\n"]);
        let (old, new) = (String::from_iter(old), String::from_iter(new));
        let mut hunks = line_hunks(&Text::unmasked(old), &Text::unmasked(new))?;
        diff::move_down(&mut hunks, first - 1, &before);
        Self::of_hunks(path, Some(before), hunks)
    }

    fn of_hunks(path: &str, before: Option<Arc<Text>>, hunks: Vec<Hunk>) -> Result<Self> {
        // Writing a line back as we see it would destroy what we do not see of it.
        let mut changed =
            hunks.iter().flat_map(|it| &it.lines).filter(|it| it.kind != LineKind::Context);
        ensure!(
            !changed.any(|line| is_lossy(&line.text)),
            "it changes a line of {path} that holds a secret or invalid bytes"
        );
        Ok(Self { path: path.to_owned(), before, hunks, is_pinned: false })
    }

    /// This edit, to be refused if any line of its file changes first.
    pub fn pinned(self) -> Self {
        Self { is_pinned: true, ..self }
    }

    pub fn creates_file(&self) -> bool {
        self.before.is_none()
    }

    pub fn is_utf8(&self) -> bool {
        self.before.as_ref().is_none_or(|text| !text.is_transcoded())
    }

    /// The file's `current` bytes with the edit, wherever its lines have moved. It fails if they
    /// were edited themselves.
    pub fn apply(&self, current: Option<&[u8]>, secrets: &Secrets) -> Result<Vec<u8>> {
        let mut file = EditedFile::open(self, current, secrets)?;
        file.add(self)?;
        Ok(file.bytes)
    }

    /// The text that takes the place of `lines`, if the edit changes no others.
    pub fn within(&self, lines: RangeInclusive<u32>) -> Option<String> {
        let (before, mut next) = (self.before.as_ref()?, *lines.start());
        let kept = |range: Range<u32>| range.filter_map(|at| before.line(at)).map(str::to_owned);
        let mut text = Vec::new();
        for replacement in replacements(&self.hunks) {
            if replacement.lines.start < next || replacement.lines.end > lines.end() + 1 {
                return None;
            }
            text.extend(kept(next..replacement.lines.start).chain(replacement.text));
            next = replacement.lines.end;
        }
        text.extend(kept(next..lines.end() + 1));
        Some(text.join("\n")).filter(|text| !text.contains(MASK))
    }
}

/// A file that takes one edit after another, without being compared anew for each.
pub struct EditedFile {
    /// With all edits so far.
    pub bytes: Vec<u8>,
    opened: RawFile,
    /// What the edits were made on, and how the file differed from that when it was opened.
    before: Option<Arc<Text>>,
    meanwhile: Vec<Replacement>,
    /// The edits so far, in the order of their lines in `opened`.
    splices: Vec<Splice>,
}

impl EditedFile {
    /// The file with the `current` bytes, for `edit` and others that were made on the same text.
    pub fn open(edit: &FileEdit, current: Option<&[u8]>, secrets: &Secrets) -> Result<Self> {
        let (path, before, bytes) = (&edit.path, edit.before.clone(), current.unwrap_or_default());
        let meanwhile = match (&before, current) {
            (None, None) => Vec::new(),
            (None, Some(_)) => bail!("{path} exists already"),
            (Some(_), None) => bail!("{path} is gone"),
            (Some(before), _) => {
                replacements(&line_hunks(before, &Text::new(bytes, secrets, false))?)
            }
        };
        let opened = RawFile::new(bytes)?;
        Ok(Self { bytes: bytes.to_vec(), opened, before, meanwhile, splices: Vec::new() })
    }

    /// Whether it still stands for a file with the `current` bytes, and `edit` is one of its edits.
    pub fn can_take(&self, edit: &FileEdit, current: Option<&[u8]>) -> bool {
        let texts = self.before.as_ref().zip(edit.before.as_ref());
        texts.is_some_and(|(own, other)| Arc::ptr_eq(own, other)) && current == Some(&self.bytes)
    }

    /// Makes `edit` wherever its lines have moved, or fails and changes nothing.
    pub fn add(&mut self, edit: &FileEdit) -> Result<()> {
        let (path, mut new) = (&edit.path, Vec::new());
        ensure!(
            !edit.is_pinned || (self.meanwhile.is_empty() && self.splices.is_empty()),
            "{path} has changed since this patch was made, so nothing was written"
        );
        for Replacement { lines, text } in replacements(&edit.hunks) {
            let is_free = |lines: &Range<u32>| {
                let later =
                    &self.splices[self.splices.partition_point(|it| it.lines.end < lines.start)..];
                let mut near = later.iter().take_while(|it| it.lines.start <= lines.end);
                !near.any(|it| touches(lines, &it.lines))
            };
            let lines = moved(&lines, &self.meanwhile).filter(is_free);
            let lines =
                lines.with_context(|| format!("its lines of {path} were edited meanwhile"))?;
            let splice = self.opened.splice(Replacement { lines, text });
            new.push(splice.with_context(|| format!("cannot edit {path}"))?);
        }
        for splice in new {
            let at = self.splices.partition_point(|it| it.lines.end <= splice.lines.start);
            self.splices.insert(at, splice);
        }
        self.bytes = self.opened.with(&self.splices);
        Ok(())
    }
}

/// Line endings do not count.
fn line_hunks(old: &Text, new: &Text) -> Result<Vec<Hunk>> {
    let [before, after] = [old, new].map(Text::with_line_feeds);
    Ok(diff::hunks_by((before.as_bytes(), old), (after.as_bytes(), new))?)
}

/// Each run of changed lines.
fn replacements(hunks: &[Hunk]) -> Vec<Replacement> {
    let mut all = Vec::new();
    for hunk in hunks {
        let mut next = hunk.old_start.max(1);
        for (is_context, lines) in &hunk.lines.iter().chunk_by(|it| it.kind == LineKind::Context) {
            let (start, mut text) = (next, Vec::new());
            for line in lines {
                next += u32::from(line.old.is_some());
                text.extend((line.kind == LineKind::Added).then(|| line.text.clone()));
            }
            all.extend((!is_context).then_some(Replacement { lines: start..next, text }));
        }
    }
    all
}

/// Where `lines` are after the `others`. `None` if one of those touches them.
fn moved(lines: &Range<u32>, others: &[Replacement]) -> Option<Range<u32>> {
    let mut shift = 0;
    for Replacement { lines: other, text } in others {
        if touches(lines, other) {
            return None;
        }
        if other.end <= lines.start {
            shift += text.len() as i32 - other.len() as i32;
        }
    }
    Some(lines.start.checked_add_signed(shift)?..lines.end.checked_add_signed(shift)?)
}

/// Whether a replacement of `other` disturbs one of `lines`.
fn touches(lines: &Range<u32>, other: &Range<u32>) -> bool {
    // An insertion depends on the lines on both sides of it.
    let margin = u32::from(lines.is_empty());
    other.start < lines.end + margin && lines.start < other.end + margin
}
