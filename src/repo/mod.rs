//! The change under review, and a read-only, masked view of the repository around it.
//!
//! A [`Selection`] becomes two listings of files. Their difference is the [`Change`], and the
//! [`Snapshot`] serves their content. Everything here blocks.

mod attributes;
mod base;
mod change;
mod classify;
mod compare;
mod diff;
mod file;
mod git;
mod history;
mod index;
mod listing;
mod patch;
mod scope;
mod sides;
mod snapshot;
mod text;
mod worktree;

pub use change::{Change, ConfigFiles};
pub use diff::{DiffLine, Hunk, LineKind};
pub use file::{AddedSecret, ChangeKind, ChangedFile, Content};
pub use git::{open_repository, work_tree_of};
pub use snapshot::{ReadError, Snapshot};
pub use text::Text;

/// Larger files are not read.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Which change to review.
#[derive(Debug, Clone)]
pub enum Selection {
    /// From the merge base with `base` to the work tree.
    WorkTree { base: Option<String> },
    /// From `HEAD`, or from the merge base with `base`, to the index.
    Staged { base: Option<String> },
    /// From the merge base with `base` to `head`.
    Commits { base: Option<String>, head: String },
    /// A unified diff, inside a repository or outside one.
    Patch { bytes: Vec<u8> },
    /// Commits that were already fetched, perhaps without their history.
    PullRequest { merge_base: String, head: String, base_tip: String },
    /// Every file of a commit (`HEAD` by default), as if it were added.
    WholeTree { commit: Option<String> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Old,
    New,
    /// Where settings, rules and templates come from: the base tip on a pull request, else the
    /// work tree, with its untracked files.
    Trusted,
}
