//! Turns what a finder reported into a finding on real lines.

use itertools::Itertools;

use super::anchor::{anchor, resolve_path};
use super::indent::indented_like;
use super::markup::unescape_prompt_tags;
use super::reviewer::Reviewer;
use crate::agent::{Candidate, Citation};
use crate::code::Language;
use crate::findings::{place_at, squeeze};
use crate::plan::Task;
use crate::repo::Side;
use crate::repo::notebook::is_notebook;
use crate::report::{Anchor, Finding, Place};
use crate::secrets::is_lossy;

const MAX_CITATIONS: usize = 8;
const MAX_CITED_LINES: u32 = 40;

pub fn to_finding(reviewer: &Reviewer, candidate: Candidate, task: &Task) -> Finding {
    let quote = unescape_prompt_tags(&candidate.code);
    let anchor_in =
        |path: &str| anchor(&reviewer.change, &reviewer.locator, path, candidate.line, &quote);
    let mut place = anchor_in(&candidate.path);
    // A line that a move dropped is shown where the code went, but stood where it came from.
    let is_literal = |it: &Place| {
        it.anchor == Anchor::Removed
            || (it.anchor != Anchor::Unfound && squeeze(&it.code).contains(&squeeze(&quote)))
    };
    if let Some(file) = reviewer.change.file(&place.path).filter(|_| !is_literal(&place)) {
        let sources = reviewer.condensed.diff(file).sources;
        place = sources.iter().map(|path| anchor_in(path)).find(is_literal).unwrap_or(place);
    }
    let suggestion = candidate
        .suggestion
        .and_then(|fix| usable_fix(reviewer, &place, &quote, &unescape_prompt_tags(&fix)));
    let mut finding = Finding {
        severity: candidate.severity,
        category: candidate.category,
        title: candidate.title.split_whitespace().join(" "),
        body: candidate.body.trim().to_owned(),
        also: cited(reviewer, &candidate.also, &place),
        evidence: cited(reviewer, &candidate.evidence, &place),
        rule: candidate.rule.filter(|rule| !rule.trim().is_empty()),
        reviewer: task.reviewer.map(|index| reviewer.settings.reviewers[index].name.to_string()),
        removed_code: (place.anchor == Anchor::Removed).then_some(quote),
        // A notebook's code stands in JSON strings, which a fix must not break.
        suggestion: suggestion.filter(|_| !is_notebook(&place.path)),
        place,
        ..Finding::default()
    };
    let assigned = task.paths(&reviewer.change);
    let names_its_cause = finding.places().any(|place| assigned.contains(&&*place.path));
    if !names_its_cause || finding.place.anchor == Anchor::Unfound {
        finding.raised_for = assigned.into_iter().map(str::to_owned).collect();
    }
    reviewer.locator.stamper.stamp(&mut finding);
    finding
}

/// The citations that name real lines other than the finding's own.
fn cited(reviewer: &Reviewer, citations: &[Citation], own: &Place) -> Vec<Place> {
    let places = citations.iter().filter_map(|citation| cited_place(reviewer, citation));
    places.filter(|place| place != own).take(MAX_CITATIONS).collect()
}

/// `None` if the new side has no such line.
pub fn cited_place(reviewer: &Reviewer, citation: &Citation) -> Option<Place> {
    let path = resolve_path(&reviewer.change, &citation.path);
    let text = reviewer.change.snapshot.read(Side::New, &path).ok()?;
    text.line(citation.line)?;
    let last = citation.end_line.unwrap_or(citation.line).min(citation.line + MAX_CITED_LINES - 1);
    Some(place_at(&path, &text, citation.line..=last, Anchor::Exact))
}

/// A fix is offered only if applying it to exactly the anchored lines is safe.
fn usable_fix(reviewer: &Reviewer, place: &Place, quote: &str, fix: &str) -> Option<String> {
    let text = reviewer.change.snapshot.read(Side::New, &place.path).ok()?;
    // A fix is applied as UTF-8, which another encoding shares only for ASCII.
    let would_garble = text.is_transcoded() && !(place.code.is_ascii() && fix.is_ascii());
    if place.anchor != Anchor::Exact
        || would_garble
        || is_lossy(&place.code)
        || is_lossy(fix)
        || fix.trim().is_empty()
    {
        return None;
    }
    let (original, quoted, replacement) = (squeeze(&place.code), squeeze(quote), squeeze(fix));
    // For a quote of part of a line, only a fix that repeats the rest of it is a whole line.
    let (before, after) = original.split_once(&quoted)?;
    if !replacement.starts_with(before) || !replacement.ends_with(after) {
        return None;
    }
    let fix = fix.trim_matches(['\r', '\n']).lines().join("\n");
    let has_grammar = Language::of(&place.path).parser().is_some();
    let fix = indented_like(&place.code, quote, &fix, has_grammar)?;
    let usable = fix != place.code
        && !reviewer.code.breaks_syntax(&place.path, place.line..=place.end_line, &fix);
    usable.then_some(fix)
}
