//! Turns a suggestion, or what a fixer wrote, into edits that are safe to make.

use std::ops::Range;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::{Match, Regex};

use crate::agent::tools::repository_path;
use crate::agent::{FixReport, ProposedEdit};
use crate::render::is_plain;
use crate::repo::notebook::is_notebook;
use crate::repo::{FileEdit, LineKind, ReadError, Side};
use crate::report::Place;
use crate::review::anchor::readings;
use crate::review::markup::unescape_prompt_tags;
use crate::review::reviewer::Reviewer;

const MAX_EDITS: usize = 100;
static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Format}").expect("a valid pattern"));

pub fn suggested(reviewer: &Reviewer, place: &Place, suggestion: &str) -> Result<Vec<FileEdit>> {
    let Place { path, line, end_line, .. } = place;
    let text = reviewer
        .change
        .snapshot
        .read(Side::New, path)
        .with_context(|| format!("cannot edit {path}"))?;
    // A suggestion that only adds lines leaves the finding's code there, and must not be added twice.
    let spare = suggestion.lines().count().saturating_sub(place.code.lines().count()) as u32;
    ensure!(
        spare == 0
            || !text.lines(line.saturating_sub(spare)..=end_line + spare).contains(suggestion),
        "its suggestion is in the code already. Review it again"
    );
    let edit = FileEdit::replacing(path, text, *line..end_line + 1, suggestion)?;
    Ok(vec![checked(reviewer, edit)?])
}

/// `place` is the finding's. The error is worded for the fixer, which may then try again.
pub fn proposed(reviewer: &Reviewer, place: &Place, report: &FixReport) -> Result<Vec<FileEdit>> {
    ensure!(report.edits.len() <= MAX_EDITS, "a fix has at most {MAX_EDITS} edits");
    let mut by_file = std::collections::BTreeMap::<String, Vec<&ProposedEdit>>::new();
    for edit in &report.edits {
        by_file.entry(repository_path(&edit.path)?).or_default().push(edit);
    }
    by_file
        .iter()
        .map(|(path, edits)| checked(reviewer, of_file(reviewer, place, path, edits)?))
        .collect()
}

fn of_file(
    reviewer: &Reviewer,
    place: &Place,
    path: &str,
    edits: &[&ProposedEdit],
) -> Result<FileEdit> {
    let as_meant = |text: &str| unescape_prompt_tags(text).replace("\r\n", "\n");
    ensure!(!is_notebook(path), "{path} is a notebook, which cannot be edited");
    let before = match (reviewer.change.snapshot.read(Side::New, path), edits) {
        (Err(ReadError::NotFound), [edit]) if edit.old.is_empty() => {
            reviewer.change.check_new_file(path)?;
            return FileEdit::new(path, None, &as_meant(&edit.new));
        }
        (read, _) => read.with_context(|| format!("cannot edit {path}"))?,
    };
    let mut text = before.with_line_feeds();
    let own_lines = (path == place.path).then_some(place.line..place.end_line + 1);
    let located = edits.iter().map(|edit| {
        let (old, new) = (as_meant(&edit.old), as_meant(&edit.new));
        let bytes = locate(&text, &old, own_lines.clone()).with_context(|| format!("in {path}"))?;
        // Whole lines that give way to nothing leave no empty line.
        let is_whole = (bytes.start == 0 || text[..bytes.start].ends_with('\n'))
            && text[bytes.end..].starts_with('\n');
        let end = bytes.end + usize::from(new.is_empty() && is_whole && !old.ends_with('\n'));
        anyhow::Ok((bytes.start..end, new))
    });
    let mut located: Vec<_> = located.try_collect()?;
    located.sort_by_key(|(bytes, _)| bytes.start);
    let are_apart = located.iter().tuple_windows().all(|(a, b)| a.0.end <= b.0.start);
    ensure!(are_apart, "two edits of {path} overlap");
    located.into_iter().rev().for_each(|(bytes, new)| text.replace_range(bytes, &new));
    FileEdit::new(path, Some(before), &text)
}

/// Where `old` stands in `text`. Of several copies, one on the finding's `own_lines` is meant.
fn locate(text: &str, old: &str, own_lines: Option<Range<u32>>) -> Result<Range<usize>> {
    ensure!(!old.trim().is_empty() || text.is_empty(), "`old` is empty, but the file exists");
    // Otherwise `n = 1` would be found in `max_n = 10`.
    let is_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    let splits_word = |at: usize| text[..at].ends_with(is_word) && text[at..].starts_with(is_word);
    let copies = text.match_indices(old).map(|(at, _)| at..at + old.len());
    let copies =
        copies.filter(|it| !splits_word(it.start) && !splits_word(it.end)).take(100).collect_vec();
    let [_, unmarked, _] = readings(old);
    let has_marks = !unmarked.split_whitespace().eq(old.split_whitespace());
    let is_own = |bytes: &&Range<usize>| {
        let line_at = |offset: usize| text[..offset].matches('\n').count() as u32 + 1;
        own_lines.as_ref().is_some_and(|own| own.contains(&line_at(bytes.start)))
    };
    let first_line = old.trim().lines().next().unwrap_or_default();
    match (&copies[..], copies.iter().filter(is_own).exactly_one()) {
        ([only], _) | (_, Ok(only)) => Ok(only.clone()),
        ([], _) if has_marks && text.contains(unmarked.trim()) => {
            bail!("`old` and `new` must have no line numbers or diff marks")
        }
        ([], _) => {
            bail!("the `old` that begins `{first_line}` is not there, with this white space")
        }
        _ => bail!(
            "the `old` that begins `{first_line}` is there {} times: add lines around it",
            copies.len()
        ),
    }
}

fn checked(reviewer: &Reviewer, edit: FileEdit) -> Result<FileEdit> {
    let path = &edit.path;
    let lines = || edit.hunks.iter().flat_map(|hunk| &hunk.lines);
    ensure!(!edit.hunks.is_empty(), "it changes nothing in {path}");
    let of_kind = |kind| lines().filter(move |line| line.kind == kind).map(|line| &line.text);
    // Emoji and some scripts need invisible joiners, so a fix may keep those that are there.
    let is_kept =
        |found: Match| of_kind(LineKind::Removed).any(|text| text.contains(found.as_str()));
    ensure!(
        of_kind(LineKind::Added)
            .all(|text| is_plain(text) && INVISIBLE.find_iter(text).all(is_kept)),
        "it adds an invisible or control character to {path}"
    );
    if let Some((first, last)) = lines().filter_map(|line| line.old).minmax().into_option() {
        let breaks = |text: String| reviewer.code.breaks_syntax(path, first..=last, &text);
        ensure!(
            !edit.within(first..=last).is_some_and(breaks),
            "it leaves {path} with a syntax error"
        );
    }
    Ok(edit)
}
