//! Where our files are, and reading a file of unknown size.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use etcetera::BaseStrategy;

/// The name of a repository's config file.
pub const REPOSITORY_CONFIG: &str = ".agent-review.toml";
pub const MAX_CONFIG_MIB: u64 = 1;

pub fn read_config(path: &Path) -> Result<String> {
    read_text(path, MAX_CONFIG_MIB)
        .with_context(|| format!("cannot read the config file {}", path.display()))
}

/// The text of a file of at most `mebibytes`. A byte order mark may declare it to be UTF-16.
pub fn read_text(path: &Path, mebibytes: u64) -> Result<String> {
    let bytes = read_within(std::fs::File::open(path)?, mebibytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// All of `source`, which may be endless, unless it holds more than `mebibytes`.
pub fn read_within(source: impl Read, mebibytes: u64) -> Result<Vec<u8>> {
    let (limit, mut bytes) = (mebibytes << 20, Vec::new());
    source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is larger than the limit of {mebibytes} MiB");
    Ok(bytes)
}

/// Where earlier reviews and traces are kept. `None` when the user has no home folder.
pub fn cache_dir() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("agent-review"))
}

pub fn user_config_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("agent-review/config.toml"))
}
