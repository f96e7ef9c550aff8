//! Which change to review, and the commits that it lies between.

use std::collections::HashMap;

use anyhow::Context;
use git2::Oid;

use super::compare::FilePair;
use super::{base, history};
use crate::report::{CommitId, Mode, Subject};

/// Which change to review.
#[derive(Debug, Clone)]
pub enum Selection {
    /// From the merge base with `base` to the work tree.
    WorkTree { base: Option<String> },
    /// From `HEAD`, or from the merge base with `base`, to the index.
    Staged { base: Option<String> },
    /// From the merge base with `base` to `head`.
    Commits { base: Option<String>, head: String },
    /// One commit, against its first parent.
    Commit { name: String },
    /// A unified diff, inside a repository or outside one.
    Patch { bytes: Vec<u8> },
    /// Commits that were already fetched, perhaps without their history.
    PullRequest { merge_base: String, head: String, base_tip: String },
    /// Every file of a commit (`HEAD` by default), as if it were added.
    WholeTree { commit: Option<String> },
}

/// What is known about a selection besides the files on each side.
#[derive(Default)]
pub struct SelectionInfo {
    pub subject: Subject,
    pub branch: Option<String>,
    pub tip: Option<CommitId>,
    pub messages: Vec<String>,
    /// Set for a patch, which lists its changed files and renames itself.
    pub pairs: Option<Vec<FilePair>>,
    /// Other paths that a file of a patch may have. It is protected if any of them is.
    pub aliases: HashMap<String, Vec<String>>,
    pub notes: Vec<String>,
}

/// The commits of a selection. A side is `None` when it is empty, the index or the work tree.
#[derive(Default)]
pub struct CommitRange {
    pub old: Option<Oid>,
    pub new: Option<Oid>,
    /// The commit that settings and rules come from. `None` means the work tree.
    pub trusted: Option<Oid>,
    pub info: SelectionInfo,
}

impl CommitRange {
    pub fn of(repository: &git2::Repository, selection: &Selection) -> anyhow::Result<CommitRange> {
        let commit = |name: &str| base::commit(repository, name);
        let mut range = CommitRange::default();
        let mut tip = None;
        range.info.branch = base::branch(repository, "HEAD");
        range.info.subject.label = match selection {
            Selection::WorkTree { base } | Selection::Staged { base } => {
                let staged = matches!(selection, Selection::Staged { .. });
                let to = if staged { "index" } else { "work tree" };
                tip = base::head(repository)?;
                match tip {
                    Some(head) if base.is_some() || !staged => {
                        let base = base::find(repository, base.as_deref(), head)?;
                        range.old = Some(base.merge_base);
                        format!("{}...{to}", base.name)
                    }
                    _ => {
                        range.old = tip;
                        if staged { "staged changes" } else { "first commit" }.to_owned()
                    }
                }
            }
            Selection::Commits { base, head } => {
                let id = commit(head)?;
                let base = base::find(repository, base.as_deref(), id)?;
                (range.old, range.new) = (Some(base.merge_base), Some(id));
                range.info.branch = base::branch(repository, head);
                format!("{}...{head}", base.name)
            }
            Selection::Commit { name } => {
                let id = commit(name)?;
                (range.old, range.new) = (base::parent(repository, id)?, Some(id));
                format!("commit {:.7}", id.to_string())
            }
            Selection::PullRequest { merge_base, head, base_tip } => {
                (range.old, range.new) = (Some(commit(merge_base)?), Some(commit(head)?));
                range.trusted = Some(commit(base_tip)?);
                range.info.branch = None;
                format!("{merge_base:.7}...{head:.7}")
            }
            Selection::WholeTree { commit: named } => {
                let id = match named {
                    Some(name) => commit(name)?,
                    None => base::head(repository)?.context("there is no commit to audit yet")?,
                };
                (range.new, range.trusted) = (Some(id), named.as_ref().map(|_| id));
                range.info.subject.mode = Mode::Audit;
                range.info.branch =
                    base::pushed_name(repository, named.as_deref().unwrap_or("HEAD"));
                format!("all files at {:.7}", id.to_string())
            }
            Selection::Patch { .. } => String::new(),
        };
        range.info.subject.base = range.old.map(|id| CommitId(id.to_string()));
        range.info.subject.head = range.new.map(|id| CommitId(id.to_string()));
        range.info.tip = range.new.or(tip).map(|id| CommitId(id.to_string()));
        if let (Some(old), Some(new)) = (range.old, range.new.or(tip)) {
            range.info.messages = history::messages(repository, old, new);
        }
        Ok(range)
    }
}
