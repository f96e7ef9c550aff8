//! `Grep`, `Glob` and `Symbol`: finding things across the repository.

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::SearcherBuilder;
use grep_searcher::sinks::UTF8;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::query::{Query, Sources, repository_path};
use super::read::ReadSide;
use super::tool::ToolError;
use crate::agent::listing;
use crate::globs::path_globs;
use crate::repo::{Change, Side, Text};
use crate::report::is_under;

const MAX_MATCHES: usize = 80;
const MAX_PATHS: usize = 200;
const MAX_LINE_BYTES: usize = 240;
const MAX_CONTEXT_LINES: u32 = 60;

#[derive(Deserialize, JsonSchema)]
pub struct GrepQuery {
    pattern: String,
    /// A file or folder
    path: Option<String>,
    glob: Option<String>,
    /// Lines to show around each match
    #[serde(alias = "-C")]
    context: Option<u32>,
    /// Lines to show after each match
    #[serde(alias = "-A")]
    after: Option<u32>,
    #[serde(alias = "-B")]
    #[schemars(skip)]
    before: Option<u32>,
    side: Option<ReadSide>,
    #[serde(default, rename = "-i")]
    #[schemars(skip)]
    ignore_case: bool,
}

impl Query for GrepQuery {
    const NAME: &str = "Grep";
    const DESCRIPTION: &str = "Lines that match a regular expression (ripgrep syntax), as path:line:text. Further lines of a file leave out the path.";

    fn answer(self, Sources { change, .. }: &Sources) -> Result<String, ToolError> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(self.ignore_case)
            .multi_line(true)
            .crlf(true)
            .build(&self.pattern)
            .map_err(|error| ToolError::Failed(format!("invalid pattern: {error}")))?;
        let side = if self.side == Some(ReadSide::Old) { Side::Old } else { Side::New };
        let mut paths = select(change, side, self.path.as_deref(), self.glob.as_deref())?;
        if paths.is_empty() {
            return Ok("No file has that path or matches that glob.".to_owned());
        }
        let might_match = |bytes: &[u8]| matcher.is_match(bytes).unwrap_or(true);
        let search = |path: &str, text: &Text| (path.to_owned(), matching_lines(&matcher, text));
        // The two sides differ only in the changed files.
        let differs = |path: &mut &str| {
            side == Side::Old
                && (change.file(path).is_some() || change.snapshot.blob(path).is_none())
        };
        let old = paths
            .extract_if(.., differs)
            .filter_map(|path| Some(search(path, &*change.snapshot.read(side, path).ok()?)));
        let mut hits = old.collect_vec();
        hits.extend(change.snapshot.scan(&paths, might_match, search));

        let margins = [self.before, self.after]
            .map(|it| it.or(self.context).unwrap_or(0).min(MAX_CONTEXT_LINES));
        let total: usize = hits.iter().map(|(_, lines)| lines.len()).sum();
        let matches =
            hits.iter().flat_map(|(path, lines)| lines.iter().map(move |line| (path, *line)));
        let mut shown = Vec::new();
        for (path, lines) in &matches.take(MAX_MATCHES).chunk_by(|(path, _)| *path) {
            let Ok(text) = change.snapshot.read(side, path) else { continue };
            shown.push(show(path, &text, lines.map(|(_, line)| line), margins));
        }
        Ok(listed(shown, total, MAX_MATCHES, "matches"))
    }
}

fn matching_lines(matcher: &RegexMatcher, text: &Text) -> Vec<u32> {
    let mut lines = Vec::new();
    let note = UTF8(|number, _| {
        lines.push(number as u32);
        Ok(true)
    });
    let mut searcher = SearcherBuilder::new();
    searcher.line_terminator(grep_matcher::LineTerminator::crlf()).bom_sniffing(false);
    searcher
        .build()
        .search_slice(matcher, text.as_str().as_bytes(), note)
        .expect("searching memory cannot fail");
    lines
}

/// Gives the path only once, since on every line it would often cost more tokens than the code.
fn show(
    path: &str,
    text: &Text,
    matches: impl Iterator<Item = u32>,
    [before, after]: [u32; 2],
) -> String {
    let numbers = matches.flat_map(|line| line.saturating_sub(before)..=line + after).unique();
    let mut lines = numbers.filter_map(|number| {
        Some(format!("{number}:{}", listing::cut(text.line(number)?, MAX_LINE_BYTES)))
    });
    format!("{path}:{}", lines.join("\n"))
}

#[derive(Deserialize, JsonSchema)]
pub struct GlobQuery {
    pattern: String,
    #[schemars(skip)]
    path: Option<String>,
}

impl Query for GlobQuery {
    const NAME: &str = "Glob";
    const DESCRIPTION: &str = "Paths that match a glob.";

    fn answer(self, Sources { change, .. }: &Sources) -> Result<String, ToolError> {
        let paths = select(change, Side::New, self.path.as_deref(), Some(&self.pattern))?;
        let shown = paths.iter().take(MAX_PATHS).map(|path| (*path).to_owned()).collect();
        Ok(listed(shown, paths.len(), MAX_PATHS, "files"))
    }
}

/// The files at or under `place` whose path matches `glob`, relative to the root or to `place`.
fn select<'a>(
    change: &'a Change,
    side: Side,
    place: Option<&str>,
    glob: Option<&str>,
) -> Result<Vec<&'a str>, ToolError> {
    let place = repository_path(place.unwrap_or_default())?;
    // As in ripgrep, a lone `!glob` means all files except those that match.
    let everything = glob.filter(|glob| glob.starts_with('!')).map(|_| "*");
    let glob = glob.filter(|glob| !glob.is_empty()).map(|glob| {
        path_globs(&everything.into_iter().chain([glob]).map(str::to_owned).collect_vec())
    });
    let glob = glob.transpose().map_err(|error| ToolError::Failed(format!("{error:#}")))?;
    let selected = change.snapshot.paths(side).iter().map(String::as_str).filter(|path| {
        let Some(rest) = path.strip_prefix(&place) else { return false };
        is_under(path, &place)
            && glob.as_ref().is_none_or(|glob| {
                glob.is_match(path) || glob.is_match(rest.trim_start_matches('/'))
            })
    });
    Ok(selected.collect())
}

fn listed(mut lines: Vec<String>, total: usize, limit: usize, things: &str) -> String {
    if total == 0 {
        return format!("No {things}.");
    }
    if total > limit {
        lines.push(format!("[Cut at {limit} of {total} {things}. Narrow the search.]"));
    }
    lines.join("\n")
}

#[derive(Deserialize, JsonSchema)]
pub struct SymbolQuery {
    name: String,
}

impl Query for SymbolQuery {
    const NAME: &str = "Symbol";
    const DESCRIPTION: &str = "The definition of a function, type or constant, and its uses.";

    fn answer(self, sources: &Sources) -> Result<String, ToolError> {
        Ok(sources.code.symbol(&self.name))
    }
}
