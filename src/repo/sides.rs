//! Turns a selection into the listings on either side of it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use git2::Oid;

use super::compare::Pair;
use super::git::Git;
use super::index::Index;
use super::listing::Listing;
use super::worktree::WorkTree;
use super::{Selection, Side, base, history, patch};
use crate::report::Subject;

#[derive(Default)]
pub struct Sides {
    pub git: Option<Git>,
    pub checkout: Option<Checkout>,
    pub old: Arc<Listing>,
    pub new: Arc<Listing>,
    pub trusted: Arc<Listing>,
}

/// What a selection says besides its files.
#[derive(Default)]
pub struct About {
    pub subject: Subject,
    pub branch: Option<String>,
    pub messages: Vec<String>,
    /// A patch names its own files and renames.
    pub pairs: Option<Vec<Pair>>,
    /// Other paths that a file of a patch may have. Any of them can protect it.
    pub aliases: HashMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

pub struct Checkout {
    pub index: Index,
    pub tracked: Arc<Listing>,
    pub untracked: Listing,
}

impl Sides {
    pub fn select(dir: &Path, selection: &Selection) -> anyhow::Result<(Sides, About)> {
        let git = Git::discover(dir)?;
        if let Selection::Patch { bytes } = selection {
            let checkout = git.as_ref().map(Checkout::read).transpose()?.flatten();
            let mut sides = Sides { git, checkout, ..Sides::default() };
            let about = patch::load(bytes, dir, &mut sides)?;
            return Ok((sides.trusting_checkout(), about));
        }
        let git = git.ok_or_else(|| {
            anyhow!("{} is not in a git repository. Run this in one, or review a patch with --diff FILE", dir.display())
        })?;
        let span = git.with(|repository| Span::of(repository, selection))?;
        let listing = |commit: Option<Oid>| {
            commit
                .map(|commit| Listing::of_commit(&git, commit))
                .transpose()
                .map(|found| Arc::new(found.unwrap_or_default()))
        };
        let (checkout, (old, new)) = rayon::join(
            || if span.trusted.is_some() { Ok(None) } else { Checkout::read(&git) },
            || rayon::join(|| listing(span.old), || listing(span.new)),
        );
        let (checkout, old) = (checkout?, old?);
        let checked_out = || {
            checkout.as_ref().context("this repository has no work tree. Name a commit with --head")
        };
        let new = match selection {
            Selection::WorkTree { .. } => checked_out()?.tracked.clone(),
            Selection::Staged { .. } => Arc::new(checked_out()?.index.staged()?),
            _ => new?,
        };
        let trusted = match span.trusted.or(span.old) {
            commit if commit == span.old && commit.is_some() => old.clone(),
            commit if commit == span.new || commit.is_none() => new.clone(),
            commit => listing(commit)?,
        };
        Ok((Sides { git: Some(git), checkout, old, new, trusted }.trusting_checkout(), span.about))
    }

    pub fn listing(&self, side: Side) -> &Listing {
        match side {
            Side::Old => &self.old,
            Side::New => &self.new,
            Side::Trusted => &self.trusted,
        }
    }

    fn trusting_checkout(mut self) -> Sides {
        if let Some(Checkout { tracked, untracked, .. }) = &self.checkout {
            self.trusted = match untracked.entries() {
                [] => tracked.clone(),
                untracked => Arc::new(Listing::new([tracked.entries(), untracked].concat())),
            };
        }
        self
    }
}

impl Checkout {
    fn read(git: &Git) -> anyhow::Result<Option<Checkout>> {
        if git.work_dir.is_none() {
            return Ok(None);
        }
        let index = Index::read(git)?;
        let work_tree = WorkTree::new(git, &index)?;
        let (tracked, untracked) = rayon::join(|| work_tree.tracked(), || work_tree.untracked());
        Ok(Some(Checkout { tracked: Arc::new(tracked), untracked: untracked?, index }))
    }
}

/// The commits of a selection. A side that is no commit, or is empty, has none.
#[derive(Default)]
struct Span {
    old: Option<Oid>,
    new: Option<Oid>,
    /// Set when the work tree has no say.
    trusted: Option<Oid>,
    about: About,
}

impl Span {
    fn of(repository: &git2::Repository, selection: &Selection) -> anyhow::Result<Span> {
        let commit = |name: &str| base::commit(repository, name);
        let mut span = Span::default();
        let mut tip = None;
        span.about.branch = base::branch(repository, "HEAD");
        span.about.subject.label = match selection {
            Selection::WorkTree { base } | Selection::Staged { base } => {
                let staged = matches!(selection, Selection::Staged { .. });
                let to = if staged { "index" } else { "work tree" };
                tip = base::head(repository)?;
                match tip {
                    Some(head) if base.is_some() || !staged => {
                        let base = base::find(repository, base.as_deref(), head)?;
                        span.old = Some(base.merge_base);
                        format!("{}...{to}", base.name)
                    }
                    _ => {
                        span.old = tip;
                        if staged { "staged changes" } else { "first commit" }.to_owned()
                    }
                }
            }
            Selection::Commits { base, head } => {
                let id = commit(head)?;
                let base = base::find(repository, base.as_deref(), id)?;
                (span.old, span.new) = (Some(base.merge_base), Some(id));
                span.about.branch = base::branch(repository, head);
                format!("{}...{head}", base.name)
            }
            Selection::PullRequest { merge_base, head, base_tip } => {
                (span.old, span.new) = (Some(commit(merge_base)?), Some(commit(head)?));
                span.trusted = Some(commit(base_tip)?);
                span.about.branch = None;
                format!("{merge_base:.7}...{head:.7}")
            }
            Selection::WholeTree { commit: named } => {
                let id = match named {
                    Some(name) => commit(name)?,
                    None => base::head(repository)?.context("there is no commit to audit yet")?,
                };
                (span.new, span.trusted) = (Some(id), named.as_ref().map(|_| id));
                span.about.subject.audit = true;
                span.about.branch =
                    base::pushed_name(repository, named.as_deref().unwrap_or("HEAD"));
                format!("all files at {:.7}", id.to_string())
            }
            Selection::Patch { .. } => String::new(),
        };
        span.about.subject.base = span.old.map(|id| id.to_string());
        span.about.subject.head = span.new.map(|id| id.to_string());
        if let (Some(old), Some(new)) = (span.old, span.new.or(tip)) {
            span.about.messages = history::messages(repository, old, new);
        }
        Ok(span)
    }
}
