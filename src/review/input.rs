//! Loads a change together with the settings that apply to it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;
use tempfile::TempDir;

use crate::agent::mcp;
use crate::paths::normalized;
use crate::repo::{self, Change, ConfigFiles, Privacy, Selection, Side};
use crate::secrets::{Secrets, credentials_in_env, is_credential_variable};
use crate::settings::{Invocation, REPOSITORY_CONFIG, RepositoryConfig, Settings};
use crate::trace::EventLog;

/// Everything that is known before a model is chosen.
pub struct ReviewInput {
    pub(crate) settings: Settings,
    pub(crate) change: Change,
    /// Subscribe before the review starts.
    pub events: EventLog,
    /// The base's files, when a pull request's hooks or servers run from them.
    pub(super) base_copy: Option<TempDir>,
}

impl ReviewInput {
    pub(crate) fn of(settings: Settings, change: Change) -> Self {
        let events = EventLog::new(change.snapshot.secrets().clone());
        Self { settings, change, events, base_copy: None }
    }

    /// Blocks while it reads the repository at `dir`. `paths` narrow the change, and are relative to `dir`.
    pub fn load(
        invocation: &Invocation,
        dir: &Path,
        selection: &Selection,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let mut input = Self::load_without_folders(invocation, dir, selection, paths)?;
        input.change.apply_folder_files(dir, &mut input.settings)?;
        Ok(input)
    }

    /// Like [`Self::load`], with the settings of the repository's root alone.
    pub(crate) fn load_without_folders(
        invocation: &Invocation,
        dir: &Path,
        selection: &Selection,
        paths: &[PathBuf],
    ) -> Result<Self> {
        let mut resolved = None;
        let change = Change::load(dir, selection, paths, |files| {
            let is_pull_request = matches!(selection, Selection::PullRequest { .. });
            let (settings, base_copy) = resolve(invocation, files, is_pull_request)?;
            let (secrets, no_untracked) = (secrets_of(&settings)?, settings.no_untracked);
            resolved = Some((settings, base_copy));
            Ok(Privacy { secrets, no_untracked })
        })?;
        let (settings, base_copy) = resolved.context("the settings were never read")?;
        Ok(Self { base_copy, ..Self::of(settings, change) })
    }
}

fn resolve(
    invocation: &Invocation,
    files: &ConfigFiles,
    is_pull_request: bool,
) -> Result<(Settings, Option<TempDir>)> {
    let base_side = if is_pull_request { Side::Trusted } else { Side::Old };
    let mut repository = RepositoryConfig {
        current: files.read(Side::Trusted, REPOSITORY_CONFIG)?,
        base: files.read(base_side, REPOSITORY_CONFIG).unwrap_or_default(),
        ..RepositoryConfig::default()
    };
    let in_checkout =
        |file: Option<&Path>| file.filter(|_| is_pull_request).and_then(path_in_checkout);
    let from_base = |flag: &str, path: &str| {
        files.read(Side::Trusted, path)?.with_context(|| {
            format!("{flag} names {path}, which the base branch lacks. On a pull request it is read from there: merge it first")
        })
    };
    if let Some(path) = in_checkout(invocation.defaults_path()) {
        repository.defaults = Some(from_base("--defaults", &path)?);
    }
    let Some(path) = in_checkout(invocation.config_path()) else {
        return Ok((invocation.resolve(&repository)?, None));
    };

    let text = from_base("--config", &path)?;
    let base_copy = TempDir::new()?;
    let folder = base_copy.path().join(Path::new(&path).parent().unwrap_or(Path::new("")));
    repository.explicit = Some((text, folder));
    let settings = invocation.resolve(&repository)?;
    if !settings.hooks.is_empty() || !settings.mcp_servers.is_empty() {
        files.export_trusted(base_copy.path())?;
    }
    Ok((settings, Some(base_copy)))
}

/// `file` relative to the checkout's root, if a pull request could have written it.
fn path_in_checkout(file: &Path) -> Option<String> {
    let workspace =
        std::env::var_os("GITHUB_WORKSPACE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let written = std::path::absolute(file).ok()?;
    let roots = [repo::work_tree_of(Path::new(".")), workspace].into_iter().flatten();
    // Both spellings are tried. The written one catches a link that leads out of the checkout, and
    // the resolved one a link that leads into it.
    let spellings = |path: PathBuf| {
        [Some(path.clone()), path.canonicalize().ok()].into_iter().flatten().collect_vec()
    };
    let pairs =
        spellings(written).into_iter().cartesian_product(roots.flat_map(spellings).collect_vec());
    pairs.into_iter().find_map(|(file, root)| {
        let relative =
            file.strip_prefix(root).ok()?.iter().map(|name| name.to_string_lossy()).join("/");
        normalized(&relative)
    })
}

/// What to protect and mask under `settings`.
pub fn secrets_of(settings: &Settings) -> Result<Arc<Secrets>> {
    let of_servers = settings.mcp_servers.values().flat_map(|server| {
        let named = server.env.iter().chain(&server.headers);
        named.filter(|(name, _)| {
            is_credential_variable(name) || name.eq_ignore_ascii_case("authorization")
        })
    });
    let written = of_servers.filter_map(|(_, value)| {
        mcp::expand(value).ok()?.split_whitespace().last().map(str::to_owned)
    });
    let credentials = credentials_in_env().into_iter().chain(written).collect();
    Ok(Arc::new(Secrets::new(settings.protected_paths.patterns(), credentials)?))
}
