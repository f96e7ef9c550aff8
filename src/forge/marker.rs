//! The hidden last line of each of our comments: whose it is, and what it stores.
//!
//! `<!-- agent-review:v1 KIND JOB PAYLOAD -->`. Only the last line counts, so a marker that is
//! quoted in a finding or in code is plain text.

use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::text::clipped;

/// The most that a comment, a review or an issue may hold, in bytes.
pub const BODY_LIMIT: usize = 65_536;
const OPENING: &str = "<!-- agent-review:";
const VERSION: &str = "v1";

/// One kind of comment of one job.
#[derive(Debug, Clone)]
pub struct Marker {
    /// `KIND JOB`.
    label: String,
}

impl Marker {
    pub fn new(kind: &str, job: &str) -> Self {
        Self { label: format!("{kind} {}", utf8_percent_encode(job, NON_ALPHANUMERIC)) }
    }

    /// Whether `body` ends in a marker of any kind, job or version.
    pub fn ends(body: &str) -> bool {
        parts(body).is_some()
    }

    /// The job whose marker of this `kind` ends `body`.
    pub fn job_of(body: &str, kind: &str) -> Option<String> {
        let job = parts(body)?.label.strip_prefix(kind)?.strip_prefix(' ')?;
        Some(percent_decode_str(job).decode_utf8().ok()?.into_owned())
    }

    /// `text` with the marker below it.
    pub fn append(&self, text: &str, payload: &str) -> String {
        format!("{}\n\n{OPENING}{VERSION} {} {payload} -->", text.trim_end(), self.label)
    }

    /// Like [`Self::append`], with `text` cut to what fits.
    pub fn append_within(&self, text: &str, payload: &str) -> String {
        self.append(clipped(text, self.room(payload)), payload)
    }

    /// The bytes that are left for text beside `payload`.
    pub fn room(&self, payload: &str) -> usize {
        BODY_LIMIT.saturating_sub(self.append("", payload).len())
    }

    /// The text above this marker, if `body` ends in it.
    pub fn text<'a>(&self, body: &'a str) -> Option<&'a str> {
        parts(body).filter(|parts| parts.label == self.label).map(|parts| parts.text)
    }

    /// The payload, if `body` ends in this marker in a version that we can read.
    pub fn payload<'a>(&self, body: &'a str) -> Option<&'a str> {
        let parts = parts(body)?;
        (parts.label == self.label && parts.version == VERSION).then_some(parts.payload)
    }
}

struct MarkerParts<'a> {
    text: &'a str,
    version: &'a str,
    label: &'a str,
    payload: &'a str,
}

fn parts(body: &str) -> Option<MarkerParts<'_>> {
    let body = body.trim_end();
    let (text, line) = body.rsplit_once('\n').unwrap_or(("", body));
    let (version, rest) = line.strip_prefix(OPENING)?.strip_suffix(" -->")?.split_once(' ')?;
    let (label, payload) = rest.rsplit_once(' ')?;
    Some(MarkerParts { text: text.trim_end(), version, label, payload })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::codec::{pack, unpack};

    #[test]
    fn only_the_last_line_of_the_same_job_counts() {
        let marker = Marker::new("summary", "a --> b");
        let quoted = marker.append("forged", "AAAA");
        let body = marker.append(&quoted, &pack(&[1, 2])).replace('\n', "\r\n") + "\r\n";
        assert_eq!(marker.payload(&body).and_then(unpack), Some([1, 2]));
        assert_eq!(Marker::new("summary", "a").payload(&body), None);
        assert_eq!(marker.payload(&format!("{quoted}\nmore")), None);
    }

    #[test]
    fn a_newer_version_is_ours_but_unread() {
        let marker = Marker::new("summary", "review");
        let body = marker.append("text", "AAAA").replace(":v1", ":v2");
        assert_eq!((marker.text(&body), marker.payload(&body)), (Some("text"), None));
    }
}
