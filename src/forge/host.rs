//! A kind of code host, as far as it is known before any request: its addresses, its token and its CI.

use anyhow::{Context, Result, ensure};
use secrecy::SecretString;
use url::Url;

use super::api::Forge;
use super::ci::{CiEvent, CiJob};
use super::values::HostTraits;
use crate::settings::variable;

pub trait CodeHost: Sync {
    fn traits(&self) -> &'static HostTraits;

    /// The only server that gets its token. `None` if the environment names none, and it has no usual one.
    fn server(&self) -> Result<Option<Url>>;

    /// Outside its CI, each field has whatever the user set by hand.
    fn ci_job(&self) -> CiJob;

    fn ci_event(&self) -> Result<CiEvent>;

    /// The repository in a remote's `path`, which has no slash at either end and no `.git`.
    fn repository_at(&self, path: &str) -> Option<String>;

    /// The repository and the number in the `path` of a pull request's page, below the server's own.
    fn pull_request_at(&self, path: &str) -> Option<(String, u64)>;

    /// Makes no request. Call it inside the tokio runtime.
    fn open(&self, repository: &str) -> Result<Box<dyn Forge>>;

    /// What `init` writes. `None` for GitHub, whose workflows have more options.
    fn pipeline(&self, is_audit: bool) -> Option<Pipeline>;
}

pub struct Pipeline {
    pub template: &'static str,
    pub file: &'static str,
    /// What is left for the user to do, such as which token to make.
    pub steps: Vec<String>,
}

/// The address in the variable `name`, without a final slash.
pub(super) fn url_in(name: &str) -> Result<Option<String>> {
    let Some(value) = variable(name) else { return Ok(None) };
    Url::parse(&value).with_context(|| format!("{name} is not a URL such as https://HOST"))?;
    Ok(Some(value.trim_end_matches('/').to_owned()))
}

/// The token in the variable `name`. `advice` says how to get one.
pub(super) fn token_in(name: &str, advice: &str) -> Result<SecretString> {
    let token = variable(name).with_context(|| format!("{name} is not set: {advice}"))?;
    ensure!(
        token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{name} holds a space or another character that no token has: copy it again"
    );
    Ok(token.into())
}

/// Whether `part` can be an owner's, a group's or a repository's name, and so is safe in an address.
pub(super) fn is_name(part: &str) -> bool {
    !part.trim_matches('.').is_empty()
        && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}
