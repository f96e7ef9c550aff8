//! A local change that is read again whenever it is needed, since the user may be editing it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::repo::Selection;
use crate::review::ReviewInput;
use crate::settings::Invocation;

/// A change of the repository in the current folder.
#[derive(Clone)]
pub struct ChangeSource {
    pub invocation: Invocation,
    pub selection: Selection,
    pub paths: Vec<PathBuf>,
}

impl ChangeSource {
    /// Blocks while it reads the repository and its settings as they are now.
    pub fn load(&self) -> Result<ReviewInput> {
        ReviewInput::load(&self.invocation, Path::new("."), &self.selection, &self.paths)
    }

    /// `None` for a selection that has no base to choose.
    pub fn base(&mut self) -> Option<&mut Option<String>> {
        match &mut self.selection {
            Selection::WorkTree { base }
            | Selection::Staged { base }
            | Selection::Commits { base, .. } => Some(base),
            _ => None,
        }
    }
}
