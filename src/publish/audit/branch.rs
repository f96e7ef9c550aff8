//! The branch for which an audit is published. The audited commit must be on it, or publishing
//! would close findings that the branch still has.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::findings::Seal;
use crate::forge::{Forge, ForgeError, Marker, ci_job, if_found};
use crate::publish::publisher::Publisher;
use crate::report::{CommitId, Finding};

pub struct AuditedBranch<'a> {
    pub publisher: Publisher<'a>,
    /// Empty for the usual audit. Otherwise its `name` setting, its branch, or both.
    pub name: String,
    /// Such as `refs/heads/main`.
    pub reference: String,
    /// Set when the repository is public.
    pub seal: Option<Seal>,
}

impl<'a> AuditedBranch<'a> {
    /// `branch` is that of the audited commit, if known. `seal` is used if the repository is public.
    pub async fn open(
        publisher: Publisher<'a>,
        branch: Option<&str>,
        seal: impl FnOnce() -> Seal,
    ) -> Result<Self> {
        let repository = publisher.forge.repository().await?;
        let default = format!("refs/heads/{}", repository.default_branch);
        let named = branch.map(|branch| format!("refs/heads/{branch}"));
        let reference = named.or(ci_job().reference).unwrap_or(default.clone());
        // A run by hand on another branch must not close the default branch's findings.
        let other_branch =
            (reference != default).then(|| reference.splitn(3, '/').last().unwrap_or_default());
        let name = publisher.settings.name.as_deref().into_iter().chain(other_branch).join(" ");
        Ok(Self { publisher, name, reference, seal: (!repository.is_private).then(seal) })
    }

    pub async fn require_commit(&self, commit: &CommitId) -> Result<()> {
        let job = ci_job();
        let started_the_job = job.commit.as_deref() == Some(commit)
            && job.reference.as_ref() == Some(&self.reference);
        ensure!(
            started_the_job || self.has_commit(commit).await?,
            "{commit:.7} is not on {}'s {}, so it cannot be published as its audit. Push it, \
             or name its branch with `audit --head BRANCH` or GITHUB_REF=refs/heads/BRANCH",
            self.publisher.forge.traits().name,
            self.reference
        );
        Ok(())
    }

    /// Whether `published` comes after `commit`, and no forced push has taken it back.
    pub async fn is_outdated(
        &self,
        commit: &CommitId,
        published: &CommitId,
    ) -> Result<bool, ForgeError> {
        Ok(commit != published
            && merge_base(self.publisher.forge, commit, published).await?.as_ref() == Some(commit)
            && self.has_commit(published).await?)
    }

    /// Whether only code scanning may learn the details of `finding`.
    pub fn hides(&self, finding: &Finding) -> bool {
        self.seal.is_some() && finding.is_sensitive()
    }

    pub(super) fn marker(&self, kind: &str) -> Marker {
        Marker::new(kind, if self.name.is_empty() { "audit" } else { &self.name })
    }

    async fn has_commit(&self, commit: &CommitId) -> Result<bool, ForgeError> {
        Ok(merge_base(self.publisher.forge, &self.reference, commit).await?.as_ref()
            == Some(commit))
    }
}

/// The newest commit of `reference`, or else of the default branch.
pub async fn tip_of(forge: &dyn Forge, reference: Option<String>) -> Result<CommitId> {
    let branch = match reference {
        Some(reference) => reference,
        None => forge.repository().await?.default_branch,
    };
    let tip = merge_base(forge, &branch, &branch).await?;
    tip.with_context(|| format!("the host has no branch {branch}. Set GITHUB_SHA"))
}

/// `None` when the host lacks one of the two, or they share no history. With the newer one as
/// `base`, the answer holds no diff and so is quick.
async fn merge_base(
    forge: &dyn Forge,
    base: &str,
    head: &str,
) -> Result<Option<CommitId>, ForgeError> {
    let [base, head] = [base, head].map(|name| name.strip_prefix("refs/heads/").unwrap_or(name));
    Ok(if_found(forge.compare(base, head).await)?.map(|found| found.merge_base))
}
