//! A folder in the user's cache that keeps a file for each recent run.

use std::fs::{self, File, Metadata};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use itertools::Itertools;

const MAX_FILES: usize = 50;
/// Each kind of file in the cache has this much room.
pub const MAX_CACHE_BYTES: u64 = 200 << 20;
pub const MAX_CACHE_AGE: Duration = Duration::from_secs(90 * 24 * 3_600);
/// A file's name is the time in this format, a dash and some random letters.
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%.6f";

pub struct CacheFolder(PathBuf);

impl CacheFolder {
    pub fn named(name: &str) -> anyhow::Result<Self> {
        Ok(Self(crate::settings::cache_dir().context("there is no home folder")?.join(name)))
    }

    /// Creates a file that only the user can read, and deletes the oldest files to make room.
    pub fn create(&self) -> anyhow::Result<(File, PathBuf)> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.0)?;
        self.prune();
        let now = jiff::Timestamp::now().strftime(TIME_FORMAT).to_string() + "-";
        Ok(tempfile::Builder::new().prefix(&now).suffix(".jsonl").tempfile_in(&self.0)?.keep()?)
    }

    pub fn newest_first(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        paths
            .filter(|path| path.extension().is_some_and(|ends| ends == "jsonl"))
            .sorted()
            .rev()
            .collect()
    }

    fn prune(&self) {
        let own = self.newest_first().into_iter().filter(|path| has_our_name(path));
        let own = own.filter_map(|path| Some((path.symlink_metadata().ok()?, path)));
        let mut bytes = 0;
        for ((file, path), newer_files) in own.filter(|(file, _)| file.is_file()).zip(1..) {
            bytes += file.len();
            if newer_files >= MAX_FILES || bytes > MAX_CACHE_BYTES || age_of(&file) > MAX_CACHE_AGE
            {
                // Another run may have pruned it first.
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// A file that the user has put in the folder, or renamed, is theirs.
fn has_our_name(path: &Path) -> bool {
    let parts = path.file_stem().and_then(|stem| stem.to_str()?.split_once('-'));
    parts.is_some_and(|(time, letters)| {
        jiff::civil::DateTime::strptime(TIME_FORMAT, time).is_ok() && letters.len() == 6
    })
}

/// The time since `file` was last written. It is zero if that is unknown or in the future.
pub fn age_of(file: &Metadata) -> Duration {
    file.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default()
}
