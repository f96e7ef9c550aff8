//! Replaces whole lines in a file's bytes, and leaves every other byte as it is.

use std::ops::Range;

use anyhow::{Result, ensure};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use super::text::encoding_of;

/// New lines, without their endings, in place of `lines`. An empty range inserts before its start.
#[derive(Debug, Clone, PartialEq)]
pub struct Replacement {
    pub lines: Range<u32>,
    pub text: Vec<String>,
}

/// A [`Replacement`] in the bytes that one file needs, endings included.
pub struct Splice {
    pub lines: Range<u32>,
    bytes: Vec<u8>,
}

/// A file's bytes, split into lines once for all replacements.
pub struct RawFile {
    /// The last line has an ending here, even if it has none in the file.
    bytes: Vec<u8>,
    ends_bare: bool,
    encoding: &'static Encoding,
    /// Where each line starts, and then where another would.
    starts: Vec<usize>,
    /// CRLF and LF in the file's encoding.
    endings: [Vec<u8>; 2],
    /// The ending of the first line.
    usual: Vec<u8>,
}

impl RawFile {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        let (encoding, mark_length) = encoding_of(bytes);
        let endings = [encode("\r\n", encoding)?, encode("\n", encoding)?];
        let lf = &endings[1];
        // In UTF-16 a line feed has two bytes, and counts only at an even offset.
        let feeds = memchr::memmem::find_iter(bytes, lf).filter(|at| at % lf.len() == 0);
        let mut starts =
            Vec::from_iter([mark_length].into_iter().chain(feeds.map(|at| at + lf.len())));
        let first = starts.get(1).map(|end| ending_of(&bytes[mark_length..*end], &endings));
        let usual = first.unwrap_or(lf).to_vec();
        let (ends_bare, mut bytes) = (starts.last() != Some(&bytes.len()), bytes.to_vec());
        if ends_bare {
            bytes.extend(&usual);
            starts.push(bytes.len());
        }
        Ok(Self { bytes, ends_bare, encoding, starts, endings, usual })
    }

    /// New lines get the encoding of the file and the ending of the line that they replace or follow.
    pub fn splice(&self, Replacement { lines, text }: Replacement) -> Result<Splice> {
        let (start, end) = (lines.start as usize - 1, lines.end as usize - 1);
        ensure!(end < self.starts.len(), "it does not have those lines");
        let neighbour = if start < end { start } else { start.saturating_sub(1) };
        let ending = match self.starts.get(neighbour..neighbour + 2) {
            Some(&[from, to]) if !self.ends_bare || to < self.bytes.len() => {
                ending_of(&self.bytes[from..to], &self.endings)
            }
            _ => &self.usual,
        };
        let mut bytes = Vec::new();
        for line in text {
            bytes.extend(encode(&line, self.encoding)?);
            bytes.extend(ending);
        }
        Ok(Splice { lines, bytes })
    }

    /// The file after `splices`, which are in order and do not overlap.
    pub fn with(&self, splices: &[Splice]) -> Vec<u8> {
        let (mut new, mut next) = (Vec::with_capacity(self.bytes.len()), 0);
        for Splice { lines, bytes } in splices {
            new.extend_from_slice(&self.bytes[next..self.starts[lines.start as usize - 1]]);
            new.extend_from_slice(bytes);
            next = self.starts[lines.end as usize - 1];
        }
        new.extend_from_slice(&self.bytes[next..]);
        // Only the last line can lack an ending, and it does if the old last line did.
        if self.ends_bare {
            let is_old = next < self.bytes.len();
            let ending = if is_old { &self.usual } else { ending_of(&new, &self.endings) };
            new.truncate(new.len() - ending.len());
        }
        new
    }
}

fn ending_of<'a>(line: &[u8], endings: &'a [Vec<u8>; 2]) -> &'a [u8] {
    endings.iter().find(|ending| line.ends_with(ending)).map_or(&[], Vec::as_slice)
}

fn encode(text: &str, encoding: &'static Encoding) -> Result<Vec<u8>> {
    // encoding_rs has no encoder for UTF-16. <https://docs.rs/encoding_rs/#utf-16le-utf-16be-and-unicode-encoding-schemes>
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let to_bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Ok(text.encode_utf16().flat_map(to_bytes).collect());
    }
    let (bytes, _, is_lossy) = encoding.encode(text);
    ensure!(!is_lossy, "its encoding, {}, lacks a character of the new lines", encoding.name());
    Ok(bytes.into_owned())
}
