//! What the config files below the repository's root say.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::key::Origin;
use super::values::{Effort, Globs, Name};
use crate::paths::folders_above;
use crate::report::Severity;

/// The settings that can differ from one file to the next.
pub const FOLDER_KEYS: [&str; 5] = ["fail_on", "effort", "model", "exclude", "reviewers"];

#[derive(Debug, Clone, Default)]
pub struct Folders {
    /// By the folder's path, with a final slash.
    pub by_path: BTreeMap<String, FolderSettings>,
    /// The old path of each file that the change moves.
    pub moved_from: HashMap<String, String>,
    /// Some folder names a gate, even if its file is broken.
    pub has_gate: bool,
}

/// What is obeyed of one folder's file.
#[derive(Debug, Clone, Default)]
pub struct FolderSettings {
    /// The run concerns a file in it. Of any other folder only the gate is known.
    pub is_touched: bool,
    pub fail_on: Option<Severity>,
    pub model: Option<Name>,
    pub effort: Option<Effort>,
    /// Relative to the folder.
    pub exclude: Globs,
    /// Its part of the reviewers of the settings.
    pub reviewers: Range<usize>,
    /// The same as it was written, by key.
    pub written: BTreeMap<&'static str, (toml::Value, Origin)>,
}

impl Folders {
    /// The folders that hold `path`, outermost first, each with the rest of `path`.
    pub fn above<'a>(
        &self,
        path: &'a str,
    ) -> impl DoubleEndedIterator<Item = (&FolderSettings, &'a str)> {
        folders_above(path).filter_map(|name| Some((self.by_path.get(name)?, &path[name.len()..])))
    }

    /// The value of the nearest folder above `path` that has one.
    pub fn nearest<'a, T>(
        &'a self,
        path: &str,
        of: impl Fn(&'a FolderSettings) -> Option<T>,
    ) -> Option<T> {
        self.above(path).rev().find_map(|(folder, _)| of(folder))
    }
}
