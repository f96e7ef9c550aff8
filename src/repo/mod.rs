//! The change under review, and a read-only, masked view of the repository around it.
//!
//! A [`Selection`] becomes two lists of files. Their difference is the [`Change`], and the
//! [`Snapshot`] serves their content. Nothing here is async: every call may block.

mod attributes;
mod base;
mod change;
mod classify;
mod compare;
pub mod diff;
mod disk;
mod edit;
mod error;
mod file;
mod file_list;
mod folder_files;
mod git;
mod history;
mod index;
mod lfs;
mod long_diff;
pub mod notebook;
mod partial;
mod patch;
mod patched;
mod position;
mod rewrite;
mod scope;
mod selection;
mod sides;
mod snapshot;
mod text;
mod untracked;
mod worktree;
mod writer;

pub use change::{Change, ConfigFiles, Privacy};
pub use diff::{DiffLine, Hunk, LineKind};
pub use edit::{EditedFile, FileEdit};
pub use error::ReadError;
pub use file::{ChangeKind, ChangedFile, Content, LINE_TOO_LONG, TOO_LARGE};
pub use folder_files::{name_in_repository, work_tree_folder_files};
pub use git::{Git, open_repository, work_tree_of};
pub use history::MAX_MESSAGES;
pub use position::Position;
pub use selection::Selection;
pub use snapshot::Snapshot;
pub use text::{MaskedSecret, Text};
pub use writer::WorkTreeWriter;

/// Larger files are not read.
pub const MAX_FILE_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    Old,
    New,
    /// Where settings, rules and templates come from: the base tip on a pull request, else the
    /// work tree, with its untracked files.
    Trusted,
}
