//! The credentials of this run, as written and as base64.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::Secret;

const VARIABLE_ENDINGS: &[&str] = &[
    "_KEY",
    "_APIKEY",
    "_KEY_ID",
    "_TOKEN",
    "_SECRET",
    "_PASSWORD",
    "_PAT",
    "_WEBHOOK",
    "_WEBHOOK_URL",
    "_BEARER_TOKEN_BEDROCK",
    "_CUSTOM_HEADERS",
    // GitLab puts the job's token in this address.
    "_CI_REPOSITORY_URL",
];

/// Whether an environment variable's name says that it holds a credential.
pub fn is_credential_variable(name: &str) -> bool {
    let name = format!("_{}", name.to_ascii_uppercase().replace('-', "_"));
    VARIABLE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

/// The values of this process's credential variables.
pub fn credentials_in_env() -> Vec<String> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(name, _)| is_credential_variable(name))
        .flat_map(|(name, value)| {
            let parts = if name.ends_with("_HEADERS") { header_values(&value) } else { Vec::new() };
            parts.into_iter().chain([value])
        })
        .collect()
}

/// The values of `Name: value` lines, word by word: a token may follow a scheme such as `Bearer`.
fn header_values(headers: &str) -> Vec<String> {
    let values = headers.lines().filter_map(|line| Some(line.split_once(':')?.1));
    values.flat_map(str::split_whitespace).map(str::to_owned).collect()
}

#[derive(Clone, Default)]
pub struct Credentials(Option<AhoCorasick>);

impl Credentials {
    pub fn new(values: &[String]) -> anyhow::Result<Self> {
        let real = values.iter().map(|value| value.trim()).filter(|value| could_be_real(value));
        let forms: Vec<String> =
            real.flat_map(|value| base64_forms(value).chain([value.to_owned()])).collect();
        if forms.is_empty() {
            return Ok(Self(None));
        }
        // A DFA of long tokens would take milliseconds to build on every start.
        Ok(Self(Some(
            AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(forms)?,
        )))
    }

    pub fn find(&self, text: &str) -> impl Iterator<Item = Secret> {
        let matches = self.0.iter().flat_map(move |forms| forms.find_overlapping_iter(text));
        matches.map(|found| Secret { bytes: found.range(), kind: None })
    }
}

/// Local servers take any key, and masking one such as `test` would garble ordinary code.
fn could_be_real(value: &str) -> bool {
    let mixed = value.contains(|c: char| c.is_ascii_digit()) && value.contains(char::is_alphabetic);
    value.len() >= if mixed { 10 } else { 16 }
}

/// How `value` looks inside longer base64, such as a Basic header, at each of the three offsets.
/// The characters at either end depend on its neighbours, and are left out.
fn base64_forms(value: &str) -> impl Iterator<Item = String> {
    (0..3).flat_map(move |offset: usize| {
        let shifted = [&[0; 2][..offset], value.as_bytes()].concat();
        let decided = (offset * 4).div_ceil(3)..shifted.len() * 4 / 3;
        [STANDARD_NO_PAD, URL_SAFE_NO_PAD]
            .map(|alphabet| alphabet.encode(&shifted)[decided.clone()].to_owned())
    })
}
