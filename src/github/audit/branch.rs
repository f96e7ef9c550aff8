//! Which commits may speak for a branch. An audit of any other would close its live findings.

use anyhow::{Context, Result, ensure};
use percent_encoding::utf8_percent_encode;

use super::{Repository, Tracker};
use crate::github::host::ESCAPED_IN_PATH;
use crate::github::{Client, Comparison, Error, Permission, variable};

/// The commit that started the workflow, or else the newest of its branch or the default one.
pub async fn commit_to_audit(client: &Client) -> Result<String> {
    if let Some(commit) = variable("GITHUB_SHA") {
        return Ok(commit);
    }
    let branch = match variable("GITHUB_REF") {
        Some(reference) => reference,
        None => Repository::read(client).await?.default_branch,
    };
    let tip = merge_base(client, &branch, &branch).await?;
    tip.with_context(|| format!("GitHub has no branch {branch}. Set GITHUB_SHA"))
}

impl Tracker<'_> {
    pub async fn require_on_branch(&self, commit: &str) -> Result<()> {
        let started_the_workflow = variable("GITHUB_SHA").as_deref() == Some(commit)
            && variable("GITHUB_REF").as_ref() == Some(&self.reference);
        ensure!(
            started_the_workflow || self.is_on_branch(commit).await?,
            "{commit:.7} is not on GitHub's {}, so it cannot be published as its audit. Push it, \
             or name its branch with `audit --head BRANCH` or GITHUB_REF=refs/heads/BRANCH",
            self.reference
        );
        Ok(())
    }

    /// Whether `published` comes after `commit`, and no forced push has taken it back.
    pub(super) async fn is_outdated(&self, commit: &str, published: &str) -> Result<bool, Error> {
        Ok(commit != published
            && merge_base(self.client, commit, published).await?.as_deref() == Some(commit)
            && self.is_on_branch(published).await?)
    }

    async fn is_on_branch(&self, commit: &str) -> Result<bool, Error> {
        Ok(merge_base(self.client, &self.reference, commit).await?.as_deref() == Some(commit))
    }
}

/// `None` when GitHub lacks one of the two, or they share no history. With the newer one as
/// `base`, the answer holds no diff.
async fn merge_base(client: &Client, base: &str, head: &str) -> Result<Option<String>, Error> {
    let [base, head] = [base, head].map(|name| {
        utf8_percent_encode(name.strip_prefix("refs/heads/").unwrap_or(name), ESCAPED_IN_PATH)
    });
    let path = format!("/compare/{base}...{head}");
    match client.get::<Comparison>(&path, Permission::ReadContents).await {
        Err(Error::NotFound { .. }) => Ok(None),
        found => Ok(Some(found?.merge_base().to_owned())),
    }
}
