//! Whether two findings are the same one. No model is asked, so this works when every call fails.

use std::collections::HashSet;

use crate::report::Finding;

/// The share of words from which two titles are the same statement.
const SAME_STATEMENT: f64 = 0.85;
/// The share of words from which two findings are about the same thing.
const SAME_TOPIC: f64 = 0.3;

pub const NEARBY_LINES: u32 = 1;

/// The same claim about the same lines, so that one verdict serves both.
pub fn repeats(a: &Finding, b: &Finding) -> bool {
    a.source == b.source
        && a.place.overlaps(&b.place)
        && shared_words(&a.title, &b.title) >= SAME_STATEMENT
}

/// What two separate reviews would make of one defect: the same kind on the same lines, whatever
/// the words, or the same topic on lines that touch.
pub fn rewords(a: &Finding, b: &Finding) -> bool {
    let names =
        |one: &Finding, other: &Finding| one.also.iter().any(|place| place.overlaps(&other.place));
    let touch = a.place.overlaps(&b.place) || names(a, b) || names(b, a);
    a.source == b.source
        && ((same_lines(a, b) && a.category == b.category) || (touch && same_topic(a, b)))
}

/// From one source, on lines of which at least a third are shared.
pub fn same_lines(a: &Finding, b: &Finding) -> bool {
    let length = |finding: &Finding| finding.place.end_line.saturating_sub(finding.place.line) + 1;
    let shared_lines =
        a.place.end_line.min(b.place.end_line).saturating_sub(a.place.line.max(b.place.line)) + 1;
    a.source == b.source
        && a.place.overlaps(&b.place)
        && shared_lines >= length(a).max(length(b)).div_ceil(3)
}

/// In one definition or, outside any, on about the same line.
pub fn same_scope(a: &Finding, b: &Finding) -> bool {
    a.place.path == b.place.path
        && ((a.scope == b.scope && !a.scope.is_empty())
            || a.place.line.abs_diff(b.place.line) <= NEARBY_LINES)
}

pub fn same_topic(a: &Finding, b: &Finding) -> bool {
    likeness(a, b) >= SAME_TOPIC
}

/// From 0 to 1. Titles and bodies must both agree, since bodies about one line share its names.
pub fn likeness(a: &Finding, b: &Finding) -> f64 {
    (shared_words(&a.title, &b.title) * shared_words(&a.body, &b.body)).sqrt()
}

fn shared_words(a: &str, b: &str) -> f64 {
    let words = |text: &str| -> HashSet<String> {
        let all = text.split(|character: char| !character.is_alphanumeric() && character != '_');
        all.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let (ours, theirs) = (words(a), words(b));
    if a == b {
        1.0
    } else {
        ours.intersection(&theirs).count() as f64 / ours.union(&theirs).count().max(1) as f64
    }
}
