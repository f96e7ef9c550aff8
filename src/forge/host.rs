//! A kind of code host, as far as it is known before any request: its addresses, its token and its CI.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use secrecy::SecretString;
use url::Url;

use super::api::Forge;
use super::ci::{CiEvent, CiJob};
use super::values::HostTraits;
use crate::report::Place;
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

    /// Files or folders that only a repository on this kind of host has.
    fn own_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Makes no request. Call it inside the tokio runtime.
    fn open(&self, repository: &str) -> Result<Box<dyn Forge>>;

    /// What `init` writes in the checkout at `root`. `None` for GitHub, whose workflows have more options.
    fn pipeline(&self, root: &Path, is_audit: bool) -> Option<Pipeline>;
}

#[derive(Default)]
pub struct Pipeline {
    pub template: &'static str,
    pub file: String,
    /// What is left for the user to do, such as which token to make.
    pub steps: Vec<String>,
    /// How to make the gate block a merge, if that is not by requiring its status.
    pub gate_step: Option<&'static str>,
    /// The stage of the project's pipeline that the job belongs to.
    pub stage: Option<String>,
    /// Another file and its new text, by which the host comes to read `file`.
    pub including: Option<(&'static str, String)>,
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

pub(super) fn require_owner_and_name(repository: &str) -> Result<()> {
    ensure!(
        repository.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name)),
        "{repository:?} is not a repository: write it as OWNER/NAME"
    );
    Ok(())
}

/// The last two parts of a remote's `path`.
pub(super) fn owner_and_name_at(path: &str) -> Option<String> {
    let mut parts = path.rsplit('/');
    let (name, owner) = (parts.next()?, parts.next()?);
    Some(format!("{owner}/{name}"))
}

/// The repository and the number in a `path` that begins `OWNER/NAME/WORD/NUMBER`.
pub(super) fn pull_request_below(path: &str, word: &str) -> Option<(String, u64)> {
    let [owner, name, found, number, ..] = path.split('/').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some((format!("{owner}/{name}"), number.parse().ok().filter(|_| found == word)?))
}

/// A file's or a branch's name as part of an address. Its slashes stay.
pub(super) fn escaped_path(name: &str) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    utf8_percent_encode(name, ESCAPED).to_string()
}

/// The end of a link to `place`, such as `a.py#L3-L5`. `to` stands between the two numbers.
pub(super) fn file_lines(place: &Place, to: &str) -> String {
    let end = (place.end_line > place.line).then(|| format!("{to}{}", place.end_line));
    format!("{}#L{}{}", escaped_path(&place.path), place.line, end.unwrap_or_default())
}
