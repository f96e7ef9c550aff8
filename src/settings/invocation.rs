//! The sources of a run's settings, and the order in which they apply.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::{REPOSITORY_CONFIG, read_config, user_config_path};
use super::key::Origin;
use super::merge::MergedSettings;
use super::organisation::{OrganisationDefaults, defaults_path};
use super::sources::{self, Author, GivenSetting};
use super::table::Settings;

/// What the person who started the run asked for: every source but the repository.
#[derive(Debug, Clone, Default)]
pub struct Invocation {
    user_config: Vec<GivenSetting>,
    /// Variables, then flags.
    explicit: Vec<GivenSetting>,
}

/// The config files that the repository supplies.
#[derive(Debug, Default)]
pub struct RepositoryConfig {
    /// The text of `.agent-review.toml` on the trusted side.
    pub current: Option<String>,
    /// The same file in the base commit, which alone may raise a limit.
    pub base: Option<String>,
    /// The base's text of a `--config` file that lies inside a pull request's checkout,
    /// and the folder in which its programs run.
    pub explicit: Option<(String, PathBuf)>,
    /// The base's text of a `--defaults` file that lies inside a pull request's checkout.
    pub defaults: Option<String>,
}

impl RepositoryConfig {
    /// The config file in the work tree at `root`, with no base that could raise a limit.
    pub fn on_disk(root: &Path) -> Result<Self> {
        let file = root.join(REPOSITORY_CONFIG);
        let current = file.is_file().then(|| read_config(&file)).transpose()?;
        Ok(Self { current, ..Self::default() })
    }

    /// A config file with this `text` on the base branch, where it may raise limits.
    pub fn merged(text: Option<String>) -> Self {
        Self { base: text.clone(), current: text, ..Self::default() }
    }
}

impl Invocation {
    /// Reads the user's config and the `AGENT_REVIEW_` variables.
    pub fn from_environment() -> Result<Self> {
        let user_config = match user_config_path().filter(|path| path.exists()) {
            Some(path) => sources::from_disk(&path)?,
            None => Vec::new(),
        };
        let explicit = sources::from_environment()?;
        Ok(Self { user_config, explicit })
    }

    /// The same invocation with one more flag, which wins over all others.
    pub fn with(&self, name: &str, text: &str) -> Result<Self> {
        let mut changed = self.clone();
        changed.explicit.push(sources::from_text(name, text)?);
        Ok(changed)
    }

    /// The same invocation with one more flag, which yields to any other flag or variable.
    pub(crate) fn with_default(&self, name: &str, text: &str) -> Result<Self> {
        let mut changed = self.clone();
        changed.explicit.insert(0, sources::from_text(name, text)?);
        Ok(changed)
    }

    /// Without what a CI job would lack: the user's config and their shell's variables. The
    /// organisation's defaults stay, since the job is given those too.
    pub(crate) fn without_personal(mut self) -> Self {
        self.user_config.clear();
        self.explicit
            .retain(|it| matches!(it.origin, Origin::Flag(_)) || it.key.name == "defaults");
        self
    }

    /// The file given with `--config`.
    pub(crate) fn config_path(&self) -> Option<&Path> {
        self.given("config")?.value.as_str().map(Path::new)
    }

    /// The file given with `--defaults`, if that is not TOML itself.
    pub(crate) fn defaults_path(&self) -> Option<&Path> {
        defaults_path(self.given("defaults")?.value.as_str()?)
    }

    fn given(&self, name: &str) -> Option<&GivenSetting> {
        self.explicit.iter().rfind(|given| given.key.name == name)
    }

    /// Later sources win: user config, `--defaults`, repository, `--config`, environment, flags.
    pub(crate) fn resolve(&self, repository: &RepositoryConfig) -> Result<Settings> {
        let parse = |text: &Option<String>| {
            sources::from_file(
                REPOSITORY_CONFIG,
                text.as_deref().unwrap_or_default(),
                Author::Repository,
            )
        };
        let explicit_config = match (self.config_path(), &repository.explicit) {
            (Some(path), Some((text, folder))) => {
                sources::from_file(&path.to_string_lossy(), text, Author::User { folder })?
            }
            (Some(path), None) => sources::from_disk(path)?,
            (None, _) => Vec::new(),
        };
        // Ignore a broken config in the base, so that it cannot block the change that fixes it.
        let base = parse(&repository.base).unwrap_or_default();

        let mut merged = MergedSettings::default();
        for given in &self.user_config {
            merged.apply(given)?;
        }
        if let Some(given) = self.given("defaults") {
            let trusted_text = repository.defaults.as_deref();
            merged.apply_defaults(OrganisationDefaults::read(given, trusted_text)?)?;
        }
        for given in parse(&repository.current)? {
            merged.apply_repository(given, &base)?;
        }
        for given in explicit_config.iter().chain(&self.explicit) {
            merged.apply_explicit(given)?;
        }
        merged.finish()
    }
}
