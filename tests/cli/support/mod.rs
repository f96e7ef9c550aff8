//! What every test shares: a repository, a way to run the binary, and the stand-in services.

pub mod cli;
mod git;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod model;
pub mod repo;
mod schemas;
pub mod server;
#[cfg(unix)]
pub mod terminal;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use itertools::Itertools;

pub use cli::{API_KEY, Cli, Run, Running};
pub use github::GitHubServer;
pub use model::{CODE_IS_GONE, Meter, ModelServer, Reply, Request, planted};
pub use repo::Repo;

/// Only a test that hangs waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Returns once `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Asserts that `text` holds `part`, and shows both when it does not.
#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected to find {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// The text of every file under `folder`.
pub fn everything_in(folder: &Path) -> String {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let text = |path: PathBuf| match path.is_dir() {
        true => everything_in(&path),
        false => String::from_utf8_lossy(&std::fs::read(&path).unwrap_or_default()).into_owned(),
    };
    entries.map(|entry| entry.path()).sorted().map(text).collect()
}
