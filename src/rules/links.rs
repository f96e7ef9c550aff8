//! Symbolic links to rules and skills, followed within the trusted side and never on disk.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use crate::paths::{folders_above, normalized};
use crate::repo::{ReadError, Side, Snapshot, Text};

const MAX_LINKS: usize = 8;

/// `path` with each link on the way replaced by its target.
pub fn follow(snapshot: &Snapshot, path: &str) -> Result<String> {
    let mut path = path.to_owned();
    for _ in 0..=MAX_LINKS {
        let Some((end, target)) = first_link(snapshot, &path) else { return Ok(path) };
        let (link, rest) = path.split_at(end);
        let target = resolve(link, &target?)
            .with_context(|| format!("the link {link} leads outside the repository"))?;
        let is_folder = || !snapshot.under(Side::Trusted, &format!("{target}/")).is_empty();
        ensure!(
            is_file(snapshot, &target) || is_folder() || first_link(snapshot, &target).is_some(),
            "the link {link} leads to no tracked file"
        );
        path = format!("{target}{rest}");
    }
    bail!("it is behind more than {MAX_LINKS} links")
}

pub fn read(snapshot: &Snapshot, path: &str) -> Result<Arc<Text>> {
    Ok(snapshot.read(Side::Trusted, &follow(snapshot, path)?)?)
}

/// The files under `folder`, named by their paths through it. Broken links are added to `notes`.
pub fn under(snapshot: &Snapshot, folder: &str, notes: &mut Vec<String>) -> Vec<String> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = VecDeque::from([folder.trim_end_matches('/').to_owned()]);
    while let Some(name) = pending.pop_front() {
        match follow(snapshot, &name) {
            Err(error) => notes.push(format!("{name} was not loaded: {error}.")),
            Ok(real) if is_file(snapshot, &real) => files.push(name),
            Ok(real) if seen.insert(real.clone()) => {
                let inside = snapshot.under(Side::Trusted, &format!("{real}/"));
                pending.extend(inside.iter().map(|path| format!("{name}{}", &path[real.len()..])));
            }
            Ok(_) => {}
        }
    }
    files.retain(|file| file.starts_with(folder));
    files.sort();
    files
}

pub fn is_file(snapshot: &Snapshot, path: &str) -> bool {
    snapshot.paths(Side::Trusted).binary_search_by(|it| it.as_str().cmp(path)).is_ok()
}

/// Where the name of the first link in `path` ends, and its target.
fn first_link(snapshot: &Snapshot, path: &str) -> Option<(usize, Result<String, ReadError>)> {
    let mut ends = path.match_indices('/').map(|(slash, _)| slash).chain([path.len()]);
    ends.find_map(|end| Some((end, snapshot.link_target(Side::Trusted, &path[..end])?)))
}

/// The path that `target` names from the file `source`, unless it leaves the repository.
pub fn resolve(source: &str, target: &str) -> Option<String> {
    if target.starts_with(['/', '~', '\\']) {
        return None;
    }
    let folder = folders_above(source).next_back().unwrap_or_default();
    normalized(&format!("{folder}{}", target.replace('\\', "/")))
}
