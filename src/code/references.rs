//! Of all the places that have a name, those that are likely to mean what a change means by it.

use itertools::Itertools;

use super::changed_symbol::{ChangedSymbol, SymbolRole};
use super::closeness;
use super::mention::Shape;
use super::search::Hit;
use crate::paths::{is_test_or_example, is_vendored};

/// A name with more definitions, or in more files, stands for many things.
const MAX_DEFINERS: usize = 4;
const MAX_FILES: usize = 30;

pub struct References {
    pub symbol: ChangedSymbol,
    /// The users of what the change touched, or the definitions of what it uses. They are grouped
    /// by file, with the nearest first and tests last.
    pub hits: Vec<Hit>,
}

impl References {
    /// `origin` is the changed file that `symbol` comes from.
    pub fn new(symbol: ChangedSymbol, all: &[Hit], origin: &str, paths: &[String]) -> Self {
        let path = |hits: &[Hit]| paths[hits[0].file as usize].as_str();
        let defines = |hits: &[Hit]| hits.iter().any(|hit| hit.shape == Shape::Definition);
        let mut files = all.chunk_by(|a, b| a.file == b.file).collect_vec();
        let is_ambiguous = files.iter().filter(|hits| defines(hits)).count() > MAX_DEFINERS
            || (symbol.role == SymbolRole::Edited && files.len() > MAX_FILES);
        let may_mean_it = |hits: &[Hit]| {
            // A file that defines the name itself most likely means its own.
            let is_wanted = defines(hits) == (symbol.role == SymbolRole::Used);
            is_wanted && is_vendored(path(hits)) == is_vendored(origin)
        };
        files.retain(|hits| {
            path(hits) == origin || (!symbol.is_private && !is_ambiguous && may_mean_it(hits))
        });
        let distance =
            |hits| f32::from(is_test_or_example(path(hits))) - closeness(origin, path(hits));
        let ranked = files.into_iter().map(|hits| (distance(hits), hits));
        let files = ranked.sorted_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, hits)| hits);
        let is_tied = |hit: &&Hit| match symbol.role {
            SymbolRole::Used => hit.shape == Shape::Definition,
            SymbolRole::Dropped => hit.shape == Shape::Quoted,
            _ => hit.shape != Shape::Definition,
        };
        let hits = files.take(MAX_FILES).flatten().filter(is_tied).copied().collect();
        Self { symbol, hits }
    }
}
