//! A file that only moved has no lines to review, but code that still uses its old name is broken.

use std::collections::HashSet;

use aho_corasick::AhoCorasick;
use itertools::Itertools;

use crate::paths::is_prose;
use crate::repo::{Change, Side};

/// The files that were renamed without changes, while some code still mentions the old name.
pub fn still_mentioned(change: &Change) -> HashSet<&str> {
    let moved =
        change.files.iter().filter(|file| file.changed_lines() == 0 && !is_prose(&file.path));
    let names =
        moved.filter_map(|file| Some((file, file.old_path.as_ref()?))).flat_map(|(file, old)| {
            lost_names(old, &file.path).into_iter().map(|name| (name, file.path.as_str()))
        });
    let (names, paths): (Vec<String>, Vec<&str>) = names.unzip();
    let Some(search) = AhoCorasick::new(&names).ok().filter(|_| !names.is_empty()) else {
        return HashSet::new();
    };

    let code = change
        .snapshot
        .paths(Side::New)
        .iter()
        .map(String::as_str)
        .filter(|path| !is_prose(path))
        .collect_vec();
    let mentioned = change.snapshot.scan(
        &code,
        |bytes| search.is_match(bytes),
        |_, text| {
            let text = text.as_str();
            let is_word = |character: char| character.is_alphanumeric() || character == '_';
            let found = search.find_overlapping_iter(text);
            let whole = found.filter(|found| {
                !text[..found.start()].ends_with(is_word)
                    && !text[found.end()..].starts_with(is_word)
            });
            whole.map(|found| paths[found.pattern()]).unique().collect_vec()
        },
    );
    mentioned.into_iter().flatten().collect()
}

/// How imports spell `old` but not `new`: by its stem, or else by its stem with the folders that changed.
fn lost_names(old: &str, new: &str) -> Vec<String> {
    let stem = |path: &str| {
        path.rsplit_once('.')
            .filter(|(_, end)| !end.contains('/'))
            .map_or(path, |(stem, _)| stem)
            .to_owned()
    };
    let (old, new) = (stem(old), stem(new));
    let kept = old.rsplit('/').zip(new.rsplit('/')).take_while(|(old, new)| old == new).count();
    let tail = old.split('/').collect_vec().into_iter().tail(kept + 1).collect_vec();
    ["/", ".", "::"]
        .map(|separator| tail.join(separator))
        .into_iter()
        .filter(|name| !name.is_empty())
        .unique()
        .collect()
}
