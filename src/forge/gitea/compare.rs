//! Where a change branched. Gitea lists its commits, and their parents lead there.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use super::client::GiteaClient;
use super::wire::GiteaCommitRef;
use crate::forge::host::escaped_path;
use crate::forge::{Comparison, ForgeError, ForgeErrorKind};
use crate::report::CommitId;

#[derive(Deserialize)]
struct GiteaComparison {
    commits: Option<Vec<GiteaCommit>>,
}

#[derive(Deserialize)]
struct GiteaCommit {
    sha: CommitId,
    parents: Option<Vec<GiteaCommitRef>>,
    commit: GiteaCommitText,
}

#[derive(Deserialize)]
struct GiteaCommitText {
    message: String,
}

/// Gitea takes a comment on any line, so our own diff says where they go.
pub async fn read(client: &GiteaClient, base: &str, head: &str) -> Result<Comparison, ForgeError> {
    let commits = ahead(client, base, head).await?;
    let merge_base = match commits.is_empty() {
        true => commit_of(client, head).await?,
        false => newest_parent(client, &commits).await?,
    };
    let messages = commits.iter().rev().map(|it| it.commit.message.trim().to_owned());
    Ok(Comparison { merge_base, messages: messages.collect(), hunks: HashMap::new(), is_cut: true })
}

/// The commits that `head` has and `base` lacks, newest first.
async fn ahead(
    client: &GiteaClient,
    base: &str,
    head: &str,
) -> Result<Vec<GiteaCommit>, ForgeError> {
    let [base, head] = [base, head].map(escaped_path);
    // Each of these would cost the server a run of git for every commit.
    let route = format!("/compare/{base}...{head}?files=false&stat=false&verification=false");
    Ok(client.get::<GiteaComparison>(&route).await?.commits.unwrap_or_default())
}

/// Each time that the base was merged into the change, it got another parent on the base.
async fn newest_parent(
    client: &GiteaClient,
    commits: &[GiteaCommit],
) -> Result<CommitId, ForgeError> {
    let own: HashSet<_> = commits.iter().map(|it| &it.sha).collect();
    let parents = commits.iter().flat_map(|it| it.parents.iter().flatten()).map(|it| &it.sha);
    let mut on_base = parents.filter(|id| !own.contains(id)).unique().collect_vec().into_iter();
    let unrelated = || client.rest.error(ForgeErrorKind::Rejected, "the two share no history", "");
    let mut newest = on_base.next().ok_or_else(unrelated)?;
    for other in on_base {
        if !ahead(client, newest, other).await?.is_empty() {
            newest = other;
        }
    }
    Ok(newest.clone())
}

async fn commit_of(client: &GiteaClient, name: &str) -> Result<CommitId, ForgeError> {
    if let Some(id) = CommitId::parse(name) {
        return Ok(id);
    }
    let branch: Value = client.get(&format!("/branches/{}", escaped_path(name))).await?;
    let tip = branch["commit"]["id"].as_str().and_then(CommitId::parse);
    tip.ok_or_else(|| client.rest.error(ForgeErrorKind::Malformed, "a branch has no commit", ""))
}
