//! Keeps secrets from models and reports: which files are never shown, and which text is masked.

mod access_token;
mod credentials;
mod placeholders;
mod private_key;
mod protected;
mod randomness;
mod secret;
mod tokens;

use std::borrow::Cow;
use std::collections::HashSet;

use anyhow::Context;
use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use access_token::AccessToken;
use credentials::Credentials;
pub use credentials::{credentials_in_env, is_credential_variable};
pub use protected::leak_in_protected;
use randomness::looks_random;
use secret::merge;
pub use secret::{MASK, Secret, hide, is_lossy};

use crate::globs::{PathGlobs, path_globs};

/// The default knows the built-in protected paths and secret formats, and no credentials.
#[derive(Clone, Default)]
pub struct Secrets {
    more_protected: PathGlobs,
    credentials: Credentials,
    /// Values that look secret, but are part of a public name.
    public: HashSet<String>,
}

impl Secrets {
    /// `more_protected` are globs; `credentials` are values that must never be shown.
    pub fn new(more_protected: &[String], credentials: Vec<String>) -> anyhow::Result<Secrets> {
        Ok(Secrets {
            more_protected: path_globs(more_protected)
                .context("cannot read the protected paths")?,
            credentials: Credentials::new(&credentials)?,
            public: HashSet::new(),
        })
    }

    /// A copy that leaves `names` readable, such as the paths and commits of the repository.
    /// A name that holds a real token, one that is random and of a known form, stays masked.
    pub fn with_public_names<'a>(&self, names: impl Iterator<Item = &'a str>) -> Secrets {
        let masked_parts = |name: &'a str| {
            let found: Vec<_> =
                tokens::find(name).into_iter().chain(self.credentials.find(name)).collect();
            let is_real = |it: &Secret| it.kind.is_some() && looks_random(&name[it.bytes.clone()]);
            let public = if found.iter().any(is_real) { Vec::new() } else { found };
            public.into_iter().map(|secret| name[secret.bytes].to_owned())
        };
        let public = Vec::from_iter(names).into_par_iter().flat_map_iter(masked_parts).collect();
        Secrets { public, ..self.clone() }
    }

    /// Whether the file's content must never reach a model or a report.
    pub fn is_protected(&self, path: &str) -> bool {
        protected::holds_secrets(path) || self.more_protected.is_match(path)
    }

    /// The secrets in `text`, in order and without overlap.
    pub fn find(&self, text: &str) -> Vec<Secret> {
        let mut found = tokens::find(text);
        found.extend(private_key::find(text));
        found.extend(self.credentials.find(text));
        found.retain(|secret| !self.public.contains(&text[secret.bytes.clone()]));
        merge(found)
    }

    /// Like [`Self::find`], for text that may start in the middle of a private key.
    pub fn find_in_fragment(&self, text: &str) -> Vec<Secret> {
        let mut found = self.find(text);
        found.extend(private_key::find_without_header(text));
        merge(found)
    }

    /// `text` with every secret replaced by [`MASK`]. Lines keep their numbers.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, &self.find(text))
    }

    /// Like [`Self::mask`], for text that may start in the middle of a private key.
    pub fn mask_fragment<'a>(&self, text: &'a str) -> Cow<'a, str> {
        hide(text, &self.find_in_fragment(text))
    }

    /// Masks every string inside `value`.
    ///
    /// # Panics
    /// If `T` cannot be read back from its own JSON. Returning it unmasked would be a leak.
    pub fn mask_fields<T: Serialize + DeserializeOwned>(&self, value: T) -> T {
        let mut json = serde_json::to_value(&value).expect("a masked type converts to JSON");
        if self.mask_json(&mut json) {
            serde_json::from_value(json).expect("a masked type converts back from JSON")
        } else {
            value
        }
    }

    /// Returns whether anything was masked.
    fn mask_json(&self, json: &mut Value) -> bool {
        match json {
            Value::String(text) => self.mask_in_place(text),
            Value::Array(items) => {
                items.iter_mut().fold(false, |any, item| self.mask_json(item) | any)
            }
            Value::Object(fields) => {
                let mut any = false;
                for (mut name, mut field) in std::mem::take(fields) {
                    any |= self.mask_in_place(&mut name) | self.mask_json(&mut field);
                    fields.insert(name, field);
                }
                any
            }
            _ => false,
        }
    }

    fn mask_in_place(&self, text: &mut String) -> bool {
        let Cow::Owned(masked) = self.mask(text) else { return false };
        *text = masked;
        true
    }
}

/// Masks an error that may have come before any settings were read.
pub fn mask_message(message: &str) -> String {
    Secrets::new(&[], credentials_in_env()).unwrap_or_default().mask(message).into_owned()
}

#[cfg(test)]
mod tests;
