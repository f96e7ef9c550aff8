//! What the commits say: their messages, and which files they keep touching.

use git2::{Oid, Repository};

const MESSAGES: usize = 20;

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
