//! The lines that an ordinary fix found fault with.

use std::ops::Range;

use anyhow::Result;
use git2::{Commit, Delta, Repository};
use itertools::Itertools;

use super::code_line::{TokenEdit, is_logic, tokens};
use super::fix_message::FixClaim;
use super::repair::{MAX_FIXED_FILES, edits};
use crate::paths::{is_bundle, is_source, is_test_or_example, is_translation, is_vendored};
use crate::text::is_listed;

/// A larger fix is usually a feature or a redesign, and most of its lines were not at fault.
const MAX_PROGRAM_FILES: usize = 4;
const MAX_EDITS: usize = 6;
const MAX_EDITED_LINES: usize = 30;
/// What is mended in these is a version, a setting or a page's looks far more often than logic.
const DECLARATIVE_EXTENSIONS: &str =
    "cfg conf gradle htm html ini json properties pyi toml txt yaml yml";

/// The suspect lines of one file, as it was before the fix.
pub struct SuspectFile {
    pub path: String,
    pub lines: Vec<SuspectLine>,
}

pub struct SuspectLine {
    pub number: u32,
    pub tokens: Vec<String>,
    /// What the fix did to this line and those that it changed with it.
    pub mended: TokenEdit,
    /// Whether the fix only moved this line, or added something next to it.
    pub is_kept: bool,
}

/// The logic that `fix` replaced, or else the logic around what it added. A fix that is too large
/// to say where the fault was has no suspects.
pub fn suspects(
    repository: &Repository,
    fix: &Commit,
    claim: FixClaim,
) -> Result<Vec<SuspectFile>> {
    let diff =
        repository.diff_tree_to_tree(Some(&fix.parent(0)?.tree()?), Some(&fix.tree()?), None)?;
    let programs = diff.deltas().filter_map(|delta| {
        let path = delta.old_file().path()?.to_str().filter(|path| is_program(path))?;
        Some((path.to_owned(), delta))
    });
    let programs = programs.collect_vec();
    if diff.deltas().len() > MAX_FIXED_FILES
        || programs.len() > MAX_PROGRAM_FILES
        || programs.iter().any(|(_, delta)| delta.status() != Delta::Modified)
    {
        return Ok(Vec::new());
    }

    let (mut files, mut edit_count, mut line_count) = (Vec::new(), 0, 0);
    for (path, delta) in programs {
        let old = repository.find_blob(delta.old_file().id())?;
        let new = repository.find_blob(delta.new_file().id())?;
        let [old_logic, new_logic] = [&old, &new].map(|blob| Logic::of(blob.content()));
        let (mut lines, mut written) = (Vec::new(), Vec::new());
        for edit in edits(old.content(), new.content())? {
            let removed = old_logic.within(edit.old.clone()).collect_vec();
            let added = new_logic.within(edit.new).collect_vec();
            let [before, after] = [&removed, &added]
                .map(|lines| lines.iter().flat_map(|line| line.1.clone()).collect_vec());
            if before == after {
                continue;
            }
            edit_count += 1;
            line_count += removed.len() + added.len();
            written.extend(added.into_iter().map(|(_, tokens)| tokens));
            let (mended, is_kept) = (TokenEdit::between(&before, &after), removed.is_empty());
            let at_fault = if is_kept { old_logic.around(&edit.old) } else { removed };
            lines.extend(at_fault.into_iter().map(|(number, tokens)| SuspectLine {
                number,
                tokens,
                mended: mended.clone(),
                is_kept,
            }));
        }
        lines.iter_mut().for_each(|line| line.is_kept |= written.contains(&line.tokens));
        files.push(SuspectFile { path, lines });
    }
    let replaces = files.iter().flat_map(|file| &file.lines).any(|line| !line.is_kept);
    let scale = match (claim, replaces) {
        // With both signs of a repair, a larger fix can be believed.
        (FixClaim::Failure, true) => 2,
        // Code that is only added or moved, with no failure named, is a feature or a refactoring.
        (FixClaim::Bare, false) => return Ok(Vec::new()),
        _ => 1,
    };
    if edit_count > MAX_EDITS * scale || line_count > MAX_EDITED_LINES * scale {
        return Ok(Vec::new());
    }
    files.iter_mut().for_each(|file| file.lines.retain(|line| line.is_kept != replaces));
    files.retain(|file| !file.lines.is_empty());
    Ok(files)
}

/// Whether the file holds logic that the project wrote and ships.
pub fn is_program(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension);
    is_source(path)
        && extension.is_some_and(|extension| !is_listed(extension, DECLARATIVE_EXTENSIONS))
        && !path.ends_with(".d.ts")
        && !path.split('/').any(|folder| is_listed(folder, ".github dist doc docs"))
        && !(is_test_or_example(path) || is_vendored(path))
        && !(is_bundle(path) || is_translation(path))
}

/// A file's lines, of which only those with logic are given out, numbered and as tokens.
struct Logic(Vec<String>);

impl Logic {
    fn of(content: &[u8]) -> Self {
        Self(String::from_utf8_lossy(content).lines().map(str::to_owned).collect())
    }

    fn within(&self, lines: Range<u32>) -> impl DoubleEndedIterator<Item = (u32, Vec<String>)> {
        lines.filter_map(|number| {
            let line = self.0.get(number as usize - 1).filter(|line| is_logic(line))?;
            Some((number, tokens(line))).filter(|(_, tokens)| !tokens.is_empty())
        })
    }

    /// The nearest line on each side, if both are close enough to belong to what was added.
    fn around(&self, gap: &Range<u32>) -> Vec<(u32, Vec<String>)> {
        const REACH: u32 = 4;
        let above = self.within(gap.start.saturating_sub(REACH).max(1)..gap.start).next_back();
        let below = self.within(gap.end..gap.end + REACH).next();
        above.zip(below).map_or_else(Vec::new, |(above, below)| vec![above, below])
    }
}
