//! A secret's place in a text, and its replacement by the mask.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;

/// The text that replaces a secret.
pub const MASK: &str = "[MASKED_SECRET]";

/// Whether `text`, as we read it, may lack something of the file: a secret, or invalid bytes.
pub fn is_lossy(text: &str) -> bool {
    text.contains(MASK) || text.contains(char::REPLACEMENT_CHARACTER)
}

/// A stretch of text that is masked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret {
    pub bytes: Range<usize>,
    /// Such as "GitHub token". `None` when it is masked as a precaution and proves no leak.
    pub kind: Option<&'static str>,
}

/// Replaces `secrets`, which are in order and do not overlap. Lines keep their numbers.
pub fn hide<'a>(text: &'a str, secrets: &[Secret]) -> Cow<'a, str> {
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    let mut masked = String::with_capacity(text.len());
    let mut copied = 0;
    for secret in secrets {
        masked.push_str(&text[copied..secret.bytes.start]);
        masked.push_str(&text[secret.bytes.clone()].split('\n').map(|_| MASK).join("\n"));
        copied = secret.bytes.end;
    }
    masked.push_str(&text[copied..]);
    Cow::Owned(masked)
}

/// Sorts `found`, and joins the secrets that overlap.
pub fn merge(mut found: Vec<Secret>) -> Vec<Secret> {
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
