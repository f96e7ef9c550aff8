//! `Read`, `Diff` and `Skill`: one file at a time.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::query::{Query, Sources, repository_path};
use super::tool::{ToolError, protected};
use crate::agent::listing;
use crate::condense::whole_diff;
use crate::model::ToolCall;
use crate::paths::file_name;
use crate::repo::{Change, Content, ReadError, Side};

const PAGE_LINES: u32 = 300;
/// A longer line is data, such as an image in a notebook.
const MAX_LINE_BYTES: usize = 2_000;

#[derive(Deserialize, JsonSchema)]
pub struct ReadQuery {
    file_path: String,
    /// First line
    offset: Option<u32>,
    /// Number of lines
    limit: Option<u32>,
    /// `old` reads it as it was before the change
    side: Option<ReadSide>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ReadSide {
    New,
    Old,
}

impl Query for ReadQuery {
    const NAME: &str = "Read";
    const DESCRIPTION: &str = "Lines of a file. All paths are relative to the repository's root.";

    fn answer(self, Sources { change, .. }: &Sources) -> Result<String, ToolError> {
        let path = repository_path(&self.file_path)?;
        let (side, stored_as) = match self.side {
            Some(ReadSide::Old) => {
                (Side::Old, change.file(&path).and_then(|file| file.old_path.as_ref()))
            }
            _ => (Side::New, None),
        };
        let text = change.snapshot.read(side, stored_as.unwrap_or(&path));
        let text = text.map_err(|error| unreadable(change, &path, &error))?;

        let (first, total) = (self.offset.unwrap_or(1).max(1), text.line_count());
        if first > total {
            return Ok(format!("`{path}` has {total} lines."));
        }
        let count = self.limit.filter(|count| *count > 0).unwrap_or(PAGE_LINES);
        let last = first.saturating_add(count - 1).min(total);
        let shown = (first..=last).chunk_by(|number| text.shows(*number));
        let runs = shown.into_iter().map(|(is_shown, mut numbers)| {
            let first = numbers.next().unwrap_or(first);
            let last = numbers.last().unwrap_or(first);
            match is_shown {
                true => listing::numbered(
                    first,
                    &text
                        .lines(first..=last)
                        .split('\n')
                        .map(|line| listing::cut(line, MAX_LINE_BYTES))
                        .join("\n"),
                ),
                false => format!("[The patch does not show lines {first} to {last}.]"),
            }
        });
        let page = runs.collect_vec().join("\n");
        Ok(match last < total && self.limit.is_none() {
            true => format!("{page}\n[Cut at line {last} of {total}. Go on with `offset`.]"),
            false => page,
        })
    }
}

/// The path of the file, if `call` reads its new side.
pub fn file_read_by(call: &ToolCall) -> Option<String> {
    let query =
        ReadQuery::deserialize(&call.input).ok().filter(|_| call.name == ReadQuery::NAME)?;
    repository_path(&query.file_path).ok().filter(|_| query.side != Some(ReadSide::Old))
}

fn unreadable(change: &Change, path: &str, error: &ReadError) -> ToolError {
    let hint = match (error, change.renamed_to(path)) {
        (ReadError::Protected, _) => return ToolError::Denied(format!("`{path}`: {error}")),
        (ReadError::NotFound, Some(new)) => format!(" The change renamed it to `{new}`."),
        (ReadError::NotFound, None) if change.file(path).is_some() => {
            " It exists only on the other `side`.".to_owned()
        }
        (ReadError::NotFound, None) => {
            let name = file_name(path);
            let paths = change.snapshot.paths(Side::New).iter();
            let namesakes = paths.filter(|other| file_name(other) == name).take(5).join(", ");
            if namesakes.is_empty() {
                namesakes
            } else {
                format!(" Files of that name: {namesakes}")
            }
        }
        _ => String::new(),
    };
    ToolError::Failed(format!("`{path}`: {error}.{hint}"))
}

#[derive(Deserialize, JsonSchema)]
pub struct DiffQuery {
    #[serde(alias = "path")]
    file_path: Option<String>,
    /// Lines to skip
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Query for DiffQuery {
    const NAME: &str = "Diff";
    const DESCRIPTION: &str =
        "The whole diff of a changed file. With no path, the list of changed files.";

    fn answer(self, Sources { change, .. }: &Sources) -> Result<String, ToolError> {
        let (skip, count) =
            (self.offset.unwrap_or(0), self.limit.filter(|it| *it > 0).unwrap_or(usize::MAX));
        let Some(written) = self.file_path else {
            return Ok(change
                .files
                .iter()
                .skip(skip)
                .take(count)
                .map(listing::headline)
                .join("\n"));
        };
        let path = repository_path(&written)?;
        let Some(file) = change.file(change.renamed_to(&path).unwrap_or(&path)) else {
            return Err(ToolError::Failed(format!(
                "`{path}` is not part of the change. Use Read."
            )));
        };
        if matches!(file.content, Content::Protected) {
            return Err(protected(&path));
        }
        let (hunks, end) = (whole_diff(change, file).hunks, skip.saturating_add(count));
        let total: usize = hunks.iter().map(|hunk| hunk.lines.len()).sum();
        let more =
            if end < total { format!("\n[Cut at {end} of {total} lines.]") } else { String::new() };
        Ok(format!(
            "{}\n{}{more}",
            listing::headline(file),
            listing::diff(&hunks, skip..end, &Default::default())
        ))
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct SkillQuery {
    #[serde(alias = "name")]
    skill: String,
    /// Another file in the skill's folder
    file: Option<String>,
}

impl Query for SkillQuery {
    const NAME: &str = "Skill";
    const DESCRIPTION: &str = "The instructions of one of the team's skills.";

    fn answer(self, sources: &Sources) -> Result<String, ToolError> {
        sources.rules.skill(&self.skill, self.file.as_deref()).map_err(ToolError::Failed)
    }
}
