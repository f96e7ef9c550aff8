//! Finds the code around a change: the definitions that it touches or uses, and their users.
//!
//! A text search finds candidate lines, indentation shows which statement each is in, and a grammar
//! parses only the first lines of that statement. Limits are counts, so results do not depend on
//! timing. The one exception is a deadline for text that stalls a grammar.

mod briefing;
mod changed_symbol;
mod excerpt;
mod language;
mod layout;
mod lexer;
mod mention;
mod references;
mod search;
mod source;
mod spacing;
mod survey;
mod symbol;
mod syntax;
mod tags;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use parking_lot::Mutex;

pub use language::{Language, family, module_name};
pub use lexer::has_word;
pub use mention::is_everyday;
pub use spacing::without_free_spacing;
pub use survey::Survey;

use crate::repo::{Change, ChangedFile, Side};
use crate::report::Place;
use source::SourceFile;
use tags::DefinitionKind;

/// The cache of parsed files is emptied when their text exceeds this.
const MAX_CACHED_BYTES: usize = 8 << 20;
/// How many lines on either side enclose a line that is in no definition.
const LOOSE_LINES: u32 = 2;
/// How many lines away from a place an edit can still bear on it.
const REACH: u32 = 30;

/// Answers questions about the new side's code. Clones share what has been read.
#[derive(Clone)]
pub struct CodeMap {
    change: Arc<Change>,
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    sources: HashMap<String, Arc<SourceFile>>,
    bytes: usize,
}

impl CodeMap {
    pub fn new(change: Arc<Change>) -> Self {
        Self { change, cache: Arc::default() }
    }

    /// Finds the names that `files` change or use, and the other places that have those names.
    pub fn survey(&self, files: &[&ChangedFile]) -> Survey {
        Survey::new(self, files)
    }

    /// The lines of the innermost definition around `line`, or else a few on either side.
    pub fn enclosing(&self, path: &str, line: u32) -> RangeInclusive<u32> {
        let Some(source) = self.source(path) else { return line..=line };
        let last = line.saturating_add(LOOSE_LINES).min(source.text.line_count()).max(line);
        let loose = line.saturating_sub(LOOSE_LINES).max(1)..=last;
        source.enclosing(line).map_or(loose, |statement| statement.lines())
    }

    /// The definition around `lines`, or as much of it as is near.
    pub fn near(&self, path: &str, lines: RangeInclusive<u32>) -> RangeInclusive<u32> {
        let ((first, last), around) =
            (lines.clone().into_inner(), self.enclosing(path, *lines.start()));
        (*around.start()).clamp(first.saturating_sub(REACH).max(1), first.max(1))
            ..=(*around.end()).clamp(last, last.saturating_add(REACH))
    }

    pub fn surroundings(&self, place: &Place) -> RangeInclusive<u32> {
        self.near(&place.path, place.line..=place.end_line)
    }

    /// The first line of the function around `line`, if there is one.
    pub fn function_start(&self, path: &str, line: u32) -> Option<u32> {
        Some(self.source(path)?.function_around(line)?.first)
    }

    pub fn function_name(&self, path: &str, line: u32) -> Option<String> {
        let around = self.source(path)?.definitions(line);
        around.into_iter().rfind(|it| it.kind == DefinitionKind::Function).map(|it| it.name)
    }

    /// Whether putting `replacement` in place of `lines` would add a syntax error.
    pub fn breaks_syntax(&self, path: &str, lines: RangeInclusive<u32>, replacement: &str) -> bool {
        let Some(source) = self.source(path) else { return false };
        let (first, last) = (source.layout.span(*lines.start()), source.layout.span(*lines.end()));
        if lines.is_empty() || first.is_empty() || last.is_empty() {
            return true;
        }
        let replacement = format!("{replacement}\n");
        source.breaks_context(lines, &replacement).unwrap_or_else(|| {
            syntax::breaks(
                source.text.as_str(),
                first.start..last.end,
                &replacement,
                source.language,
            )
        })
    }

    fn paths(&self) -> &[String] {
        self.change.snapshot.paths(Side::New)
    }

    fn source(&self, path: &str) -> Option<Arc<SourceFile>> {
        if let Some(source) = self.cache.lock().sources.get(path) {
            return Some(source.clone());
        }
        let source =
            Arc::new(SourceFile::new(path, self.change.snapshot.read(Side::New, path).ok()?));
        let mut cache = self.cache.lock();
        if cache.bytes > MAX_CACHED_BYTES {
            *cache = Cache::default();
        }
        cache.bytes += source.text.as_str().len();
        cache.sources.insert(path.to_owned(), source.clone());
        Some(source)
    }
}

/// How near two files are: 1 for the same file, and towards 0.5 with each folder between them.
fn closeness(one: &str, other: &str) -> f32 {
    let shared = one.split('/').zip(other.split('/')).take_while(|(a, b)| a == b).count();
    let steps = one.split('/').count() + other.split('/').count() - 2 * shared;
    0.5 + 0.5 / (1.0 + steps as f32 / 8.0)
}
