//! What the page's reviews, its decisions and its chat share.

use std::sync::Arc;

use anyhow::{Result, ensure};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::state::PageState;
use crate::review::ReviewInput;
use crate::workflows::ChangeSource;

/// Clones share everything.
#[derive(Clone)]
pub struct App {
    /// The change that the command line chose. The page can choose another base.
    pub source: Arc<ChangeSource>,
    /// Each open page subscribes to it.
    pub state: watch::Sender<PageState>,
    pub tasks: TaskTracker,
    pub shutdown: CancellationToken,
}

impl App {
    /// The change against `base`, which is empty for the default branch.
    pub async fn load(&self, base: &str) -> Result<ReviewInput> {
        let mut source = ChangeSource::clone(&self.source);
        match source.base() {
            Some(chosen) => *chosen = Some(base.to_owned()).filter(|base| !base.is_empty()),
            None => ensure!(base.is_empty(), "a patch or a single commit has no base to choose"),
        }
        let mut input = spawn_blocking(move || source.load()).await??;
        input.settings.plan = false;
        Ok(input)
    }

    /// Runs `edit` while no other command can read or change the state.
    pub fn edit<T>(&self, edit: impl FnOnce(&mut PageState) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(edit(state)));
        result.expect("the edit has run")
    }
}
