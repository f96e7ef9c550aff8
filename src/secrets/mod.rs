//! Keeps secrets home: the paths that are never read out, and the text that is masked.

mod credentials;
mod globs;
mod private_key;
mod protected;
mod randomness;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use anyhow::Context;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use credentials::Credentials;
pub use credentials::{credentials_in_env, is_credential_variable};
pub use globs::{PathGlobs, path_globs};
pub use protected::leak_in_protected;

/// What stands in place of a secret.
pub const MASK: &str = "[MASKED_SECRET]";

/// The default knows the built-in protected paths and secret formats, and no credentials.
#[derive(Default)]
pub struct Secrets {
    more_protected: PathGlobs,
    credentials: Credentials,
}

/// A stretch of text that is masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    pub bytes: Range<usize>,
    /// Such as "GitHub token". `None` when it is masked as a precaution and proves no leak.
    pub kind: Option<&'static str>,
}

impl Secrets {
    /// `more_protected` are globs; `credentials` are values that must never be shown.
    pub fn new(more_protected: &[String], credentials: Vec<String>) -> anyhow::Result<Secrets> {
        Ok(Secrets {
            more_protected: path_globs(more_protected)
                .context("cannot read the protected paths")?,
            credentials: Credentials::new(&credentials)?,
        })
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
        merge(found)
    }

    /// Like [`Self::find`], for text that may start in the middle of a private key.
    pub fn find_in_fragment(&self, text: &str) -> Vec<Secret> {
        let mut found = self.find(text);
        found.extend(private_key::find_headless(text));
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

/// Replaces what [`Secrets::find`] found in `text`.
pub fn hide<'a>(text: &'a str, secrets: &[Secret]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secrets {
        masked.push_str(&text[copied..secret.bytes.start]);
        masked.push_str(MASK);
        for _ in text[secret.bytes.clone()].matches('\n') {
            masked.push('\n');
            masked.push_str(MASK);
        }
        copied = secret.bytes.end;
    }
    masked.push_str(&text[copied..]);
    Cow::Owned(masked)
}

fn merge(mut found: Vec<Secret>) -> Vec<Secret> {
    found.sort_by_key(|secret| secret.bytes.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.bytes.start < kept.bytes.end;
        if overlaps {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
            kept.kind = kept.kind.or(next.kind);
        }
        overlaps
    });
    found
}

#[cfg(test)]
mod tests;
