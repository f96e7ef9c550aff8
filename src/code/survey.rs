//! What each changed file has to do with the rest of the repository.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

use itertools::Itertools;
use rayon::prelude::*;

use super::CodeMap;
use super::changed_symbol::{self, ChangedSymbol};
use super::language::{family, module_name};
use super::mention::Shape;
use super::references::References;
use super::search::{Hit, search};
use super::source::SourceFile;
use super::tags::DefinitionKind;
use crate::paths::{is_test_or_example, may_be_code};
use crate::repo::{ChangeKind, ChangedFile, Content, Side};
use crate::report::digest;

/// How many files of its language are searched around a changed file.
const NEAR_FILES: usize = 400;
/// The same, for a name that was removed or declared anew, whose every user may now be wrong.
const FAR_FILES: usize = 5_000;

pub struct Survey {
    pub(super) map: CodeMap,
    pub(super) files: BTreeMap<String, Surveyed>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct FileLinks {
    /// The definitions that were changed, added or removed.
    pub touched: Vec<String>,
    /// Other changed files that share a definition with this one, closest first.
    pub related: Vec<String>,
    /// How many other files use what was touched.
    pub reach: usize,
    /// Of the text of related definitions and uses, wherever in their files they stand.
    pub digest: String,
}

pub(super) struct Surveyed {
    links: FileLinks,
    pub references: Vec<References>,
}

impl Survey {
    pub(super) fn new(map: &CodeMap, files: &[&ChangedFile]) -> Self {
        let paths = map.paths();
        let mut families: HashMap<&str, Vec<u32>> =
            files.iter().map(|file| (family(&file.path), Vec::new())).collect();
        for (index, path) in paths.iter().enumerate() {
            families.entry(family(path)).and_modify(|members| members.push(index as u32));
        }
        let mut surveyed = BTreeMap::new();
        for (name, files) in files.iter().copied().into_group_map_by(|file| family(&file.path)) {
            surveyed.extend(survey_family(map, &files, &families[name]));
        }
        relate(&mut surveyed, paths);
        Self { map: map.clone(), files: surveyed }
    }

    pub fn file(&self, path: &str) -> Option<&FileLinks> {
        self.files.get(path).map(|file| &file.links)
    }
}

/// One search serves all `files`, but each sees only the hits within its own neighbourhood, so
/// that its result does not depend on what else was changed.
fn survey_family(
    map: &CodeMap,
    files: &[&ChangedFile],
    members: &[u32],
) -> Vec<(String, Surveyed)> {
    let paths = map.paths();
    let read: Vec<_> = files.par_iter().map(|file| read_change(map, file)).collect();
    let scope = |file: &ChangedFile, size| neighbourhood(paths, members, &file.path, size);
    let all_symbols = files
        .iter()
        .zip(&read)
        .flat_map(|(&file, (symbols, _))| symbols.iter().map(move |symbol| (file, symbol)));
    let all_symbols = all_symbols.filter(|(_, symbol)| symbol.words().next().is_some());
    let mut is_searched = vec![false; members.len()];
    // Far files are many, so they are searched only for the few names that need it.
    let [near_hits, far_hits] = [NEAR_FILES, FAR_FILES].map(|size| {
        let symbols =
            all_symbols.clone().filter(|(file, symbol)| search_size(file, symbol) >= size);
        let askers = symbols.clone().map(|(file, _)| file).dedup_by(|a, b| a.path == b.path);
        let in_scope = askers.flat_map(|file| scope(file, size));
        let fresh = in_scope.filter(|&member| !std::mem::replace(&mut is_searched[member], true));
        let fresh = fresh.map(|member| members[member]).sorted().collect_vec();
        let names = symbols.flat_map(|(_, symbol)| symbol.words()).unique().collect_vec();
        let hits = search(&map.change.snapshot, &fresh, &names);
        names.into_iter().map(str::to_owned).zip(hits).collect::<HashMap<_, _>>()
    });

    let finish = |(file, (symbols, edited)): (&&ChangedFile, (Vec<ChangedSymbol>, String))| {
        let [far, near] = [FAR_FILES, NEAR_FILES].map(|size| &members[scope(file, size)]);
        let follow = |symbol: ChangedSymbol| {
            let scope = if search_size(file, &symbol) == FAR_FILES { far } else { near };
            let hits_of = |word: &str| {
                let [one, other] = [&near_hits, &far_hits].map(|hits| {
                    let all = hits.get(word).map_or(&[][..], Vec::as_slice);
                    let start = all.partition_point(|hit| Some(&hit.file) < scope.first());
                    &all[start..all.partition_point(|hit| Some(&hit.file) <= scope.last())]
                });
                one.iter().merge_by(other, |a, b| a.file <= b.file).copied()
            };
            let owners = symbol.owners.iter().flat_map(|owner| hits_of(owner));
            let aware: HashSet<u32> = owners.map(|hit| hit.file).collect();
            let is_meant = |hit: &Hit| {
                let is_own = paths[hit.file as usize] == file.path;
                hit.shape != Shape::Aside
                    && (!symbol.only_calls || hit.is_call || hit.shape == Shape::Definition)
                    && (symbol.owners.is_empty() || is_own || aware.contains(&hit.file))
            };
            let hits = symbol.words().take(1).flat_map(hits_of).filter(is_meant).collect_vec();
            References::new(symbol, &hits, &file.path, paths)
        };
        let references: Vec<References> = symbols.into_iter().map(follow).collect();
        (
            file.path.clone(),
            Surveyed { links: links(&references, edited, &file.path, paths), references },
        )
    };
    files.par_iter().zip(read).map(finish).collect()
}

fn search_size(file: &ChangedFile, symbol: &ChangedSymbol) -> usize {
    let may_break_users = symbol.role.may_break_users() && !symbol.is_private;
    if may_break_users && !is_test_or_example(&file.path) { FAR_FILES } else { NEAR_FILES }
}

/// A file's changed symbols, and a digest of the functions that its change lies in.
fn read_change(map: &CodeMap, file: &ChangedFile) -> (Vec<ChangedSymbol>, String) {
    if !matches!(file.content, Content::Text) || !may_be_code(&file.path) {
        return Default::default();
    }
    let old_path = file.path_before();
    let old = (file.deletions > 0).then(|| map.change.snapshot.read(Side::Old, old_path).ok());
    let old = old.flatten().map(|text| SourceFile::new(old_path, text));
    let new = (file.kind != ChangeKind::Deleted).then(|| map.source(&file.path)).flatten();
    let symbols = changed_symbol::symbols(
        module_name(old_path),
        &map.change.hunks(file),
        old.as_ref(),
        new.as_deref(),
    );
    let Some(new) = new else { return (symbols, String::new()) };
    let edited = symbols.iter().filter(|symbol| symbol.role.is_touched());
    let functions = edited.filter_map(|symbol| new.definitions(*symbol.lines.first()?).pop());
    let functions = functions.filter(|definition| definition.kind == DefinitionKind::Function);
    let edited = digest(functions.map(|function| new.text.lines(function.statement.lines())));
    (symbols, edited)
}

/// The `size` members nearest to `path`: its folder, then the folders around that.
fn neighbourhood(paths: &[String], members: &[u32], path: &str, size: usize) -> Range<usize> {
    let position = |path: &str| members.partition_point(|&it| paths[it as usize].as_str() < path);
    // `0` is the character after `/`.
    let folder = |end| position(&path[..=end])..position(&format!("{}0", &path[..end]));
    let mut inner = position(path)..position(path);
    let mut outer = 0..members.len();
    for range in path.rmatch_indices('/').map(|(end, _)| folder(end)) {
        if range.len() > size {
            outer = range;
            break;
        }
        inner = range;
    }
    let start = inner.start.saturating_sub((size - inner.len()) / 2).max(outer.start);
    let end = (start + size).min(outer.end);
    end.saturating_sub(size).max(outer.start)..end
}

fn links(references: &[References], edited: String, path: &str, paths: &[String]) -> FileLinks {
    let touched = || references.iter().filter(|references| references.symbol.role.is_touched());
    let users: BTreeSet<u32> = touched().flat_map(|it| &it.hits).map(|hit| hit.file).collect();
    let sums = references.iter().flat_map(|it| &it.hits).map(|hit| hit.checksum).sorted();
    FileLinks {
        touched: touched().map(|references| references.symbol.name.clone()).unique().collect(),
        related: Vec::new(),
        reach: users.iter().filter(|&&file| paths[file as usize] != path).count(),
        digest: digest([edited.into_bytes(), sums.flat_map(u32::to_le_bytes).collect()]),
    }
}

/// Fills in `related`, in both directions. The more names two files share, the closer they are.
fn relate(files: &mut BTreeMap<String, Surveyed>, paths: &[String]) {
    let ties = files.iter().flat_map(|(path, file)| {
        let others =
            file.references.iter().flat_map(|it| it.hits.iter().map(|hit| hit.file).dedup());
        let others = others.map(|other| &paths[other as usize]);
        let changed = others.filter(|other| *other != path && files.contains_key(*other));
        changed
            .flat_map(|other| [(path.clone(), other.clone()), (other.clone(), path.clone())])
            .collect_vec()
    });
    for ((path, other), _) in
        ties.counts().into_iter().sorted_by_key(|(pair, count)| (Reverse(*count), pair.clone()))
    {
        files.entry(path).and_modify(|file| file.links.related.push(other));
    }
}
