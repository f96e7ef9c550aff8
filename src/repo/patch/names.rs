//! The file names in a patch's headers.

use std::collections::HashSet;

use bstr::ByteSlice;
use itertools::Itertools;

use super::parse::FilePatch;
use crate::repo::listing::join_path;

/// A path is looked for under this many of its folders.
const MAX_DEPTH: usize = 64;

/// Each file's old and new path, without the two folders that the patch compares.
pub fn paths(files: &[FilePatch]) -> Vec<(String, String)> {
    let names = files.iter().map(unprefixed).collect_vec();
    let compared = files.iter().zip(&names).filter(|(file, _)| file.to.is_none());
    let roots: HashSet<&str> =
        compared.filter_map(|(_, (old, new))| roots(old, new)).flatten().collect();
    let inside = |path: &str| {
        let rest = suffixes(path).find(|rest| roots.contains(&path[..path.len() - rest.len()]));
        rest.unwrap_or(path).to_owned()
    };
    names.iter().map(|(old, new)| (inside(old), inside(new))).collect()
}

/// Every path that the repository may know the file by, for a patch does not say where it was
/// made. `folder` is the current one.
pub fn aliases(file: &FilePatch, folder: &str) -> Vec<String> {
    let written = [&file.old_name, &file.new_name].into_iter().chain(&file.from).chain(&file.to);
    let written = written.map(|name| tidy(name)).filter(|name| !name.is_empty()).collect_vec();
    let rests = written.iter().flat_map(|name| suffixes(name));
    rests.flat_map(|rest| [rest.to_owned(), format!("{folder}{rest}")]).unique().collect()
}

/// `c`, `b/c` and `a/b/c`.
fn suffixes(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').take(MAX_DEPTH).map(|(at, _)| &path[at + 1..]).chain([path])
}

/// `v1/` and `v2/`, for `v1/src/a.py` and `v2/src/a.py`.
fn roots<'a>(old: &'a str, new: &'a str) -> Option<[&'a str; 2]> {
    let (shared, _) = suffixes(old).zip(suffixes(new)).take_while(|(a, b)| a == b).last()?;
    (old != new).then(|| [old, new].map(|path| &path[..path.len() - shared.len()]))
}

/// The old and the new name, without `a/` and `b/` or whatever stands for them.
fn unprefixed(file: &FilePatch) -> (String, String) {
    if let (Some(from), Some(to)) = (&file.from, &file.to) {
        return (tidy(from), tidy(to));
    }
    let (old, new) = (tidy(&file.old_name), tidy(&file.new_name));
    let (old, new) = match (old.split_once('/'), new.split_once('/')) {
        (Some(("a", old)), Some(("b", new))) => (old, new),
        (Some((from, old)), Some((to, new))) if file.is_git && from != to && old == new => {
            (old, new)
        }
        (_, Some(("b", new))) if old.is_empty() => (new, new),
        (Some(("a", old)), _) if new.is_empty() => (old, old),
        _ => (&*old, &*new),
    };
    let (old, new) = match (old, new) {
        (_, "") => (old, old),
        // `diff -u app.py.orig app.py` is about one file.
        _ if old.is_empty() || old.starts_with(new) => (new, new),
        _ => (old, new),
    };
    (old.to_owned(), new.to_owned())
}

/// A path that stays inside the repository.
fn tidy(path: &str) -> String {
    path.split('/').filter(|part| !matches!(*part, "" | "." | "..")).join("/")
}

/// The two names after `diff --git`. They can hold spaces, but are equally long unless later
/// lines name them again.
pub fn git_names(names: &[u8]) -> (String, String) {
    let (old, new) = names.split_at(names.len() / 2);
    (unquote(old.trim()), unquote(new.trim()))
}

/// The name on a `---` or `+++` line, and whether the file is absent from that side.
pub fn header_name(line: &[u8]) -> (Option<String>, bool) {
    let (name, time) = line.split_once_str("\t").unwrap_or((line, b""));
    // `diff -N` dates a missing file at the epoch, in the local zone.
    let at_epoch = time.starts_with(b"1970-01-01") || time.starts_with(b"1969-12-31");
    let is_null = name.trim() == b"/dev/null";
    ((!is_null).then(|| unquote(name.trim())), is_null || at_epoch)
}

/// Undoes git's C-style quoting.
pub fn unquote(name: &[u8]) -> String {
    let Some(mut rest) = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")) else {
        return join_path("", name);
    };
    let mut bytes = Vec::new();
    loop {
        let (byte, tail) = match rest {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', tail @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), tail)
            }
            [b'\\', letter, tail @ ..] => {
                (b"abtnvfr".find_byte(*letter).map_or(*letter, |at| 7 + at as u8), tail)
            }
            [byte, tail @ ..] => (*byte, tail),
            [] => return join_path("", &bytes),
        };
        bytes.push(byte);
        rest = tail;
    }
}
