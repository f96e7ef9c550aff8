//! Identifiers and hashes. Each has its own type, so that one cannot be passed for another.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::clipped;

macro_rules! text_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(out)
            }
        }
    };
}

text_type! {
    /// Names one failure. It stays the same when lines move or the wording changes.
    FindingId
}

text_type! {
    /// A hash of everything that the review of one file depends on.
    Fingerprint
}

text_type! {
    /// The full id of a git commit.
    CommitId
}

impl FindingId {
    /// People copy an id with the brackets or backticks around it.
    pub(crate) fn from_typed(text: &str) -> Self {
        Self(text.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase())
    }
}

impl CommitId {
    /// `None` unless `text` is a whole SHA-1 or SHA-256 id, which is safe to hand to git.
    pub fn parse(text: &str) -> Option<Self> {
        let is_hex = text.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_hex && matches!(text.len(), 40 | 64)).then(|| Self(text.to_owned()))
    }

    /// The first seven digits, as people write it.
    pub fn short(&self) -> &str {
        clipped(self, 7)
    }
}

/// A 16-digit hash of `parts` that is the same on every platform and in every release.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    parts.into_iter().fold(PartialDigest::default(), PartialDigest::with).finish()
}

/// A [`digest`] of the parts so far. Digests that begin with the same long part can share it.
#[derive(Clone, Default)]
pub struct PartialDigest(Sha256);

impl PartialDigest {
    pub fn with(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.update((part.as_ref().len() as u64).to_le_bytes());
        self.0.update(part);
        self
    }

    pub fn finish(self) -> String {
        hex::encode(&self.0.finalize()[..8])
    }
}

/// The key under which a mark of the kind `what` is stored beside the fingerprint of `path`.
pub fn mark_key(path: &str, what: &str) -> String {
    format!("{path}\0{what}")
}

/// The path that a fingerprint or a mark with this `key` is about.
pub fn marked_path(key: &str) -> &str {
    key.split_once('\0').map_or(key, |(path, _)| path)
}
