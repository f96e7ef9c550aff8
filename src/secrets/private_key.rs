//! Armoured private keys, also inside string literals. Only the base64 is masked, so code that
//! merely mentions the armour stays readable.

use std::ops::Range;

use memchr::memmem;

use super::Secret;

/// The shortest stretch of base64 that counts as a line of a key.
const LINE: usize = 32;
const FULL_LINE: usize = 60;
/// Room for headers such as `DEK-Info` between the armour and the key.
const HEADERS: usize = 300;
/// Room for quotes, operators and indentation between two lines of a key.
const GAP: usize = 120;

pub fn find(text: &str) -> Vec<Secret> {
    let mut found: Vec<Secret> = Vec::new();
    for at in memmem::find_iter(text.as_bytes(), "PRIVATE KEY") {
        let before = &text.as_bytes()[at.saturating_sub(32)..at];
        let covered = found.last().is_some_and(|last| at < last.bytes.end);
        if memmem::find(before, b"BEGIN ").is_some() && !covered {
            found.extend(
                body(text, at).into_iter().map(|bytes| Secret { bytes, kind: Some("private key") }),
            );
        }
    }
    found
}

/// Whatever could be a line of a key whose armour is out of sight.
pub fn find_headless(text: &str) -> Vec<Secret> {
    let mut lines: Vec<_> = base64_runs(text, 0)
        .filter(|run| run.len() >= FULL_LINE && is_scrambled(&text[run.clone()]))
        .collect();
    for end in memmem::find_iter(text.as_bytes(), "-----END ") {
        let start = text.floor_char_boundary(end.saturating_sub(GAP));
        let last = base64_runs(&text[..end], start).last();
        lines.extend(last.filter(|run| {
            run.len() % 4 == 0
                && ["\n", "\\n"].iter().any(|line_break| text[run.end..end].contains(line_break))
        }));
    }
    lines.into_iter().map(|bytes| Secret { bytes, kind: None }).collect()
}

fn body(text: &str, armour: usize) -> Vec<Range<usize>> {
    let mut lines: Vec<Range<usize>> = Vec::new();
    // A key's last line, and the checksum of a PGP block, can be short.
    let mut short = Vec::new();
    for run in base64_runs(text, armour) {
        if run.start > lines.last().map_or(armour + HEADERS, |last| last.end + GAP) {
            break;
        }
        if &text[run.clone()] == "END" {
            lines.append(&mut short);
            break;
        }
        if is_key_line(&text[run.clone()]) {
            // A line that only looked like a name is part of the key after all.
            lines.extend(short.drain(..).filter(|run| run.len() >= LINE));
            lines.push(run);
        } else if !lines.is_empty() && run.len() >= 4 {
            short.push(run);
        }
    }
    // Code that parses keys has long names and addresses after the armour.
    if lines.iter().all(|run| is_wordy(&text[run.clone()])) { Vec::new() } else { lines }
}

/// A seventh of base64 lies in runs of three small letters or more, and most of a name or path.
fn is_wordy(run: &str) -> bool {
    let words = run.split(|c: char| !c.is_ascii_lowercase()).map(str::len);
    100 * words.filter(|&length| length >= 3).sum::<usize>() / run.len() >= 45
}

/// Neither a hash nor a long name. A full line of a key can be letters alone, like a name.
fn is_key_line(run: &str) -> bool {
    let is_hash = run.bytes().all(|byte| byte.is_ascii_hexdigit() || b"=/+".contains(&byte));
    let is_name = run.len() < FULL_LINE && run.bytes().all(|byte| byte.is_ascii_alphabetic());
    run.len() >= LINE && !is_hash && !is_name
}

/// Base64 is two fifths capitals and one sixth digits. A long path or name has far fewer.
fn is_scrambled(run: &str) -> bool {
    let percent = |test: fn(&u8) -> bool| 100 * run.bytes().filter(test).count() / run.len();
    let (capitals, digits) = (percent(u8::is_ascii_uppercase), percent(u8::is_ascii_digit));
    is_key_line(run) && (capitals >= 30 || (capitals >= 10 && digits >= 5))
}

/// The stretches of base64 characters from `start` on. The `n` of a written `\n` is not one.
fn base64_runs(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let is_base64 = move |at: usize| {
        let escaped = at > 0 && bytes[at - 1] == b'\\' && matches!(bytes[at], b'n' | b'r');
        !escaped && (bytes[at].is_ascii_alphanumeric() || b"+/=".contains(&bytes[at]))
    };
    let mut next = start;
    std::iter::from_fn(move || {
        let first = (next..bytes.len()).find(|&at| is_base64(at))?;
        next = (first..bytes.len()).find(|&at| !is_base64(at)).unwrap_or(bytes.len());
        Some(first..next)
    })
}
