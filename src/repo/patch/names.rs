//! The file names in a patch's headers.

use bstr::ByteSlice;
use itertools::Itertools;

use super::parse::FilePatch;
use crate::repo::listing::join_path;

/// The old and the new path, without `a/` and `b/` or whatever stands for them.
pub fn paths(file: &FilePatch) -> (String, String) {
    if let (Some(from), Some(to)) = (&file.from, &file.to) {
        return (tidy(from), tidy(to));
    }
    let (old, new) = (tidy(&file.old_name), tidy(&file.new_name));
    let path = match (old.split_once('/'), new.split_once('/')) {
        (Some((from, old)), Some((to, new))) if from != to && old == new => new,
        (_, Some(("b", new))) if old.is_empty() || old.starts_with("a/") => new,
        (Some(("a", old)), _) if new.is_empty() => old,
        _ if new.is_empty() => &old,
        _ if old.is_empty() || old.starts_with(&new) => &new,
        // Unlike `diff -u app.py.orig app.py`, this compares two files, and either may be protected.
        _ => return (old, new),
    };
    (path.to_owned(), path.to_owned())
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

/// The name on a `---` or `+++` line. `None` when the file does not exist on that side.
pub fn header_name(line: &[u8]) -> Option<String> {
    let (name, time) = line.split_once_str("\t").unwrap_or((line, b""));
    // `diff -N` dates a missing file at the epoch, in the local zone.
    let at_epoch = time.starts_with(b"1970-01-01") || time.starts_with(b"1969-12-31");
    (name.trim() != b"/dev/null" && !at_epoch).then(|| unquote(name.trim()))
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
