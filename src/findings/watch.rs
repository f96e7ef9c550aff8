//! Watches the code that can mend a finding from a distance: its callers, what it calls, and what it
//! says is missing.
//!
//! A finder does not always cite that code, and cannot cite what is absent. So the rare names that a
//! finding is about are looked up in the change, and it is judged again when their code is edited.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::file_index::FileIndexes;
use super::quote_index::{small_hash, words};
use crate::code::{CodeMap, is_everyday, module_name};
use crate::paths::{file_name, is_document, is_test};
use crate::repo::{Change, ChangedFile, Side};
use crate::report::{Finding, Watch};

const MAX_NAMES: usize = 4;
/// A name in more changed files than this is common, and its uses change with every push.
const RARE_NAME_FILES: usize = 4;
const MENTIONS_IN_A_FILE: usize = 12;

/// Indexes the change once, and only if a finding needs it.
pub struct Watcher {
    change: Arc<Change>,
    code: CodeMap,
    files: FileIndexes,
    files_hash: OnceLock<u32>,
    /// For each word, the first few changed files that hold it or have it as their name.
    files_by_word: OnceLock<HashMap<String, Vec<usize>>>,
    module_counts: OnceLock<HashMap<String, usize>>,
    paths_by_hash: OnceLock<HashMap<u32, usize>>,
    /// The name of every file, written backwards, in order.
    reversed_names: OnceLock<Vec<String>>,
}

impl Watcher {
    pub fn new(change: Arc<Change>, code: CodeMap, files: FileIndexes) -> Self {
        let (files_hash, files_by_word, module_counts, paths_by_hash, reversed_names) =
            Default::default();
        Self {
            change,
            code,
            files,
            files_hash,
            files_by_word,
            module_counts,
            paths_by_hash,
            reversed_names,
        }
    }

    /// The rare names that `finding` is about: that of its function, those that both its code and
    /// its text have, and the files that its text names.
    pub fn names(&self, Finding { place, title, body, .. }: &Finding) -> Vec<String> {
        let (said, first) = (format!("{title} {body}"), *self.code.surroundings(place).start());
        let function = self.code.function_name(&place.path, place.line);
        let text = self.change.snapshot.read(Side::New, &place.path);
        let above =
            text.map(|it| it.lines(first..=place.line.saturating_sub(1))).unwrap_or_default();
        // A name that its definition has used before is a parameter or a local variable.
        let subjects = words(&place.code)
            .filter(|name| words(&said).contains(name) && !words(&above).contains(name));
        let files = said.split(|it: char| !it.is_alphanumeric() && !"._-".contains(it));
        let files = files.map(|it| it.trim_matches('.'));
        let files = files.filter(|it| it.contains('.') && self.ends_a_file_name(it));
        let names = function.as_deref().into_iter().chain(subjects).chain(files).unique();
        let rare = names.filter(|name| {
            !is_everyday(name)
                && !name.starts_with(char::is_numeric)
                && *name != file_name(&place.path)
                && self.files_with(name).len() <= RARE_NAME_FILES
        });
        rare.take(MAX_NAMES).map(str::to_owned).collect()
    }

    fn ends_a_file_name(&self, ending: &str) -> bool {
        let reversed = |name: &str| name.chars().rev().collect::<String>();
        let names = self.reversed_names.get_or_init(|| {
            let paths = self.change.snapshot.paths(Side::New).iter();
            paths.map(|path| reversed(file_name(path))).sorted().collect()
        });
        let start = reversed(ending);
        names.get(names.partition_point(|it| *it < start)).is_some_and(|it| it.starts_with(&start))
    }

    /// A hash of the code that has the names of `watch`, and the files that it is in. A file is
    /// watched from when the change first edits that code, so a narrower view gives the same hash.
    pub fn related(&self, finding: &Finding, watch: &Watch) -> (u32, Vec<u32>) {
        let changed = watch.names.iter().flat_map(|name| self.files_with(name));
        let changed = changed.map(|index| &self.change.files[*index].path);
        let all = self.change.snapshot.paths(Side::New);
        let by_hash = || all.iter().map(|path| small_hash(path)).zip(0..).collect();
        let watched =
            watch.files.iter().filter_map(|it| self.paths_by_hash.get_or_init(by_hash).get(it));
        let paths = watched.map(|index| &all[*index]).chain(changed).unique();
        let (paths, hashes): (Vec<_>, Vec<_>) = paths
            .filter_map(|path| Some((small_hash(path), self.mentions(finding, watch, path)?)))
            .unzip();
        let counts = self
            .module_counts
            .get_or_init(|| all.iter().map(|it| module_name(it).to_owned()).counts());
        let modules: usize =
            words(&finding.place.code).unique().filter_map(|it| counts.get(it)).sum();
        let comes_first = finding
            .places()
            .map(|it| it.path == finding.place.path && it.line < finding.place.line);
        let rest = small_hash(&format!("{modules} {}", comes_first.format(" ")));
        (hashes.into_iter().fold(rest, u32::wrapping_add), paths)
    }

    /// A hash of the definitions in `path` that have a watched name, if that file is watched.
    fn mentions(&self, finding: &Finding, watch: &Watch, path: &str) -> Option<u32> {
        if watch.names.iter().any(|name| name == file_name(path)) {
            return Some(small_hash(&self.change.snapshot.blob(path)?));
        }
        let file = self.files.get(&self.change, path);
        let text = file.new_text()?;
        let own = (path == finding.place.path).then(|| self.code.surroundings(&finding.place));
        let is_elsewhere = |line: &u32| own.as_ref().is_none_or(|own| !own.contains(line));
        let lines = file.lines_with(&watch.names, MENTIONS_IN_A_FILE, is_elsewhere).into_iter();
        let parts = lines.map(|line| self.code.near(path, line..=line)).dedup().collect_vec();
        let is_watched = watch.files.contains(&small_hash(path))
            || parts.iter().any(|lines| self.change.edits(path, lines));
        let code = parts.iter().map(|lines| text.lines(lines.clone())).join("\n");
        (is_watched && !parts.is_empty()).then(|| small_hash(&code.split_whitespace().join(" ")))
    }

    fn files_with(&self, name: &str) -> &[usize] {
        // Not on rayon's threads, whose work may be waiting for this very index.
        let index = self.files_by_word.get_or_init(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (number, ChangedFile { path, .. }) in self.change.files.iter().enumerate() {
                // A text file may be a list of dependencies. Tests and other documents mend nothing.
                let can_mend = !is_test(path) && (!is_document(path) || path.ends_with(".txt"));
                let text =
                    can_mend.then(|| self.change.snapshot.read(Side::New, path).ok()).flatten();
                for word in
                    text.iter().flat_map(|it| words(it.as_str())).chain([file_name(path)]).unique()
                {
                    match index.get_mut(word) {
                        Some(files) => {
                            files.extend((files.len() <= RARE_NAME_FILES).then_some(number))
                        }
                        None => _ = index.insert(word.to_owned(), vec![number]),
                    }
                }
            }
            index
        });
        index.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn base_hash(&self) -> u32 {
        small_hash(self.change.subject.base.as_deref().unwrap_or_default())
    }

    /// A hash of the base and of every changed file but `path`.
    pub fn hash_of_other_files(&self, path: &str) -> u32 {
        let hash = |file: &ChangedFile| small_hash(&format!("{} {}", file.blob, file.path));
        // It is a sum, so that one file can be taken out.
        let all = self.files_hash.get_or_init(|| {
            self.change.files.iter().map(hash).fold(self.base_hash(), u32::wrapping_add)
        });
        all.wrapping_sub(self.change.file(path).map_or(0, hash))
    }
}
