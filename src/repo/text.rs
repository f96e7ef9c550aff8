//! A file's content as masked text, with git's line numbers: only LF ends a line.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use itertools::Itertools;

use super::patch::GAP;
use crate::report::digest;
use crate::secrets::{Secrets, hide};

#[derive(Debug, Default)]
pub struct Text {
    text: String,
    /// The offset at which each line starts.
    starts: Vec<u32>,
    transcoded: bool,
    /// Lines that a patch does not show, in order. They are empty in `text`.
    gaps: Vec<u32>,
    pub(super) secrets: Vec<MaskedSecret>,
}

/// A recognised secret that the text held before it was masked.
#[derive(Debug)]
pub(super) struct MaskedSecret {
    pub line: u32,
    pub kind: &'static str,
    pub digest: String,
}

impl Text {
    #[cfg(test)]
    pub fn new(bytes: &[u8], secrets: &Secrets) -> Text {
        Text::build(bytes, secrets, false)
    }

    /// An excerpt has gaps, so a private key in it may lack its first line.
    pub(super) fn build(bytes: &[u8], secrets: &Secrets, is_excerpt: bool) -> Text {
        let (mut plain, transcoded) = decode(bytes);
        let mut gaps = Vec::new();
        if is_excerpt {
            gaps = (1..)
                .zip(plain.split('\n'))
                .filter(|(_, line)| line.starts_with(GAP))
                .map(|(n, _)| n)
                .collect();
            plain = plain
                .split('\n')
                .map(|line| if line.starts_with(GAP) { "" } else { line })
                .join("\n")
                .into();
        }
        let found =
            if is_excerpt { secrets.find_in_fragment(&plain) } else { secrets.find(&plain) };
        let (mut line, mut counted) = (1, 0);
        let recognised = found.iter().filter_map(|secret| {
            line += plain[counted..secret.bytes.start].matches('\n').count() as u32;
            counted = secret.bytes.start;
            Some(MaskedSecret {
                line,
                kind: secret.kind?,
                digest: digest([&plain[secret.bytes.clone()]]),
            })
        });
        let secrets = recognised.collect();
        let mut text = hide(&plain, &found).into_owned();
        if text.contains('\0') {
            text = text.replace('\0', "\u{FFFD}");
        }
        let after_breaks = memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1);
        let starts = [0]
            .into_iter()
            .chain(after_breaks)
            .filter(|&at| at < text.len())
            .map(|at| at as u32)
            .collect();
        Text { text, starts, transcoded, gaps, secrets }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn line_count(&self) -> u32 {
        self.starts.len() as u32
    }

    /// Line `number`, counted from 1, without its line ending.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.starts.get(number.checked_sub(1)? as usize)? as usize;
        let end = self.starts.get(number as usize).map_or(self.text.len(), |&next| next as usize);
        let line = &self.text[start..end];
        Some(line.strip_suffix('\n').map_or(line, |line| line.strip_suffix('\r').unwrap_or(line)))
    }

    /// Those of the lines that exist, joined by `\n`.
    pub fn lines(&self, range: RangeInclusive<u32>) -> String {
        (*range.start()..=self.line_count().min(*range.end()))
            .filter_map(|number| self.line(number))
            .join("\n")
    }

    /// The file is not UTF-8, so writing this text back would change its other characters.
    pub fn is_transcoded(&self) -> bool {
        self.transcoded
    }

    /// False for a line that reads as empty only because a patch does not show it.
    pub fn shows(&self, number: u32) -> bool {
        self.gaps.binary_search(&number).is_err()
    }

    pub(super) fn weight(&self) -> usize {
        self.text.len() + 4 * (self.starts.len() + self.gaps.len()) + size_of::<Text>()
    }
}

/// The text, and whether it was anything but UTF-8.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, encoding, damaged) = guess_encoding(bytes).decode(bytes);
    (text, damaged || encoding != UTF_8)
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

pub fn is_utf16(bytes: &[u8]) -> bool {
    Encoding::for_bom(bytes).is_some_and(|(encoding, _)| encoding != UTF_8)
}
