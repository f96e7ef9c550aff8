//! What the commits say: their messages, and which files they keep touching.

use std::collections::HashMap;

use git2::{ObjectType, Oid, Repository};

use super::listing::join_path;

const MESSAGES: usize = 20;
const RECENT_COMMITS: usize = 300;
/// A commit that edits more files is a sweep, and says little about any of them.
const SWEEP_FILES: usize = 100;

/// The newest messages in `base..head`. A shallow clone gives those that it has.
pub fn messages(repository: &Repository, base: Oid, head: Oid) -> Vec<String> {
    let walk = repository.revwalk().and_then(|mut walk| {
        walk.push(head)?;
        walk.hide(base)?;
        Ok(walk)
    });
    let commits = walk.into_iter().flatten().map_while(|id| repository.find_commit(id.ok()?).ok());
    commits
        .filter(|commit| commit.parent_count() < 2)
        .take(MESSAGES)
        .map(|commit| String::from_utf8_lossy(commit.message_bytes()).trim().to_owned())
        .collect()
}

/// How many of the latest commits on the first-parent line edited each file.
pub fn churn(repository: &Repository, head: &str) -> Result<HashMap<String, u32>, git2::Error> {
    let head = repository.revparse_single(head)?.peel_to_commit()?;
    let trees: Vec<Oid> = std::iter::successors(Some(head), |commit| commit.parent(0).ok())
        .take(RECENT_COMMITS + 1)
        .map(|commit| commit.tree_id())
        .collect();
    let mut counts = HashMap::new();
    for pair in trees.windows(2) {
        for path in edited(repository, pair[1], pair[0]).unwrap_or_default() {
            *counts.entry(path).or_default() += 1;
        }
    }
    Ok(counts)
}

/// libgit2's own diff lists both trees in full. This enters only the folders that differ.
fn edited(repository: &Repository, old: Oid, new: Oid) -> Option<Vec<String>> {
    let (mut paths, mut folders) = (Vec::new(), vec![(String::new(), Some(old), new)]);
    while let Some((prefix, old, new)) = folders.pop() {
        let old = old.and_then(|id| repository.find_tree(id).ok());
        for entry in repository.find_tree(new).ok()?.iter() {
            let before =
                old.as_ref().and_then(|tree| Some(tree.get_name_bytes(entry.name_bytes())?.id()));
            match entry.kind() {
                _ if before == Some(entry.id()) => {}
                Some(ObjectType::Tree) => {
                    folders.push((join_path(&prefix, entry.name_bytes()) + "/", before, entry.id()))
                }
                _ => paths.push(join_path(&prefix, entry.name_bytes())),
            }
        }
        if paths.len() > SWEEP_FILES {
            return None;
        }
    }
    Some(paths)
}
