//! An edit of one file, made on its masked text and carried over to its real bytes.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::rewrite::{Replacement, rewrite};
use super::{Hunk, LineKind, Text, diff};
use crate::secrets::{MASK, Secrets};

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
        // Writing a line back as we see it would destroy what we do not see of it.
        let is_lossy =
            |text: &str| text.contains(MASK) || text.contains(char::REPLACEMENT_CHARACTER);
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
        let (path, mut replacements) = (&self.path, replacements(&self.hunks));
        match &self.before {
            None => ensure!(current.is_none(), "{path} exists already"),
            Some(before) => {
                let now =
                    Text::new(current.with_context(|| format!("{path} is gone"))?, secrets, false);
                let meanwhile = self::replacements(&line_hunks(before, &now)?);
                ensure!(
                    !self.is_pinned || meanwhile.is_empty(),
                    "{path} has changed since this patch was made, so nothing was written"
                );
                for replacement in &mut replacements {
                    replacement.lines = moved(&replacement.lines, &meanwhile)
                        .with_context(|| format!("its lines of {path} were edited meanwhile"))?;
                }
            }
        }
        rewrite(current.unwrap_or_default(), &replacements)
            .with_context(|| format!("cannot edit {path}"))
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
        // An insertion depends on the lines on both sides of it.
        let margin = u32::from(lines.is_empty());
        if other.start < lines.end + margin && lines.start < other.end + margin {
            return None;
        }
        if other.end <= lines.start {
            shift += text.len() as i32 - other.len() as i32;
        }
    }
    Some(lines.start.checked_add_signed(shift)?..lines.end.checked_add_signed(shift)?)
}
