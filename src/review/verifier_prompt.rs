//! What a verifier is told: its candidates, the code that they rest on, and the findings so far.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use super::markup::{attribute, escape_prompt_tags};
use super::prompts::file_lines;
use super::reviewer::Reviewer;
use crate::agent::{ShownLines, listing};
use crate::condense::whole_diff;
use crate::model::Part;
use crate::repo::diff::hunks_around;
use crate::repo::{Hunk, Side};
use crate::report::{Anchor, Finding, FindingState, Place};

/// A longer line is data, and not what a claim rests on.
const MAX_LINE_BYTES: usize = 2_000;

/// `seen` is the prompt before the role, whose code is not repeated. `known` are other findings, and
/// how many more there are.
pub fn role(
    reviewer: &Reviewer,
    candidates: &[Finding],
    known: &(Vec<Finding>, usize),
    seen: &[Part],
) -> Result<String> {
    reviewer.templates.render("prompts/verifier", &data(reviewer, candidates, known, seen))
}

/// What the template of [`role`] gets. A fixer is shown its finding in the same way.
pub fn data(
    reviewer: &Reviewer,
    candidates: &[Finding],
    (known, unlisted): &(Vec<Finding>, usize),
    seen: &[Part],
) -> Value {
    let recheck = candidates.iter().all(|finding| finding.verified);
    let shown = ShownLines::in_prompt(seen);
    let mut wanted: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for (finding, place) in
        candidates.iter().flat_map(|it| it.places().map(move |place| (it, place)))
    {
        let is_shown = (place.line..)
            .zip(place.code.lines())
            .all(|(at, line)| shown.has(&place.path, at, line));
        let lines = match recheck || place.outdated || (*place == finding.place && !is_shown) {
            true => reviewer.code.surroundings(place),
            false => place.line..=place.end_line,
        };
        wanted.entry(&place.path).or_default().extend(lines);
    }
    let passages =
        wanted.into_iter().filter_map(|(path, lines)| passage(reviewer, path, lines, &shown));
    json!({
        "audit": !reviewer.change.has_old_side(),
        "recheck": recheck,
        "several": candidates.len() + known.len() > 1,
        "passages": passages.collect_vec(),
        "candidates": candidates.iter().map(|finding| finding_data(reviewer, finding)).collect_vec(),
        "known": known.iter().map(|finding| finding_data(reviewer, finding)).collect_vec(),
        "unlisted": unlisted,
    })
}

/// Those of `lines` that are not `shown`, with what the change did to them.
fn passage(
    reviewer: &Reviewer,
    path: &str,
    mut lines: BTreeSet<u32>,
    shown: &ShownLines,
) -> Option<Value> {
    let text = reviewer.change.snapshot.read(Side::New, path).ok()?;
    lines.retain(|at| text.line(*at).is_some_and(|line| !shown.has(path, *at, line)));
    let further: BTreeMap<_, _> = lines
        .iter()
        .filter_map(|at| Some((*at, listing::cut(text.line(*at)?, MAX_LINE_BYTES).into_owned())))
        .collect();
    let file = reviewer.change.file(path).filter(|_| reviewer.change.has_old_side());
    let whole = file.map(|file| whole_diff(&reviewer.change, file).hunks).unwrap_or_default();
    let wanted = *lines.first()?..=*lines.last()?;
    let part_of = |hunk: &Hunk| {
        let mut next = hunk.new_start;
        let kept = hunk.lines.iter().filter(|line| {
            next = line.new.map_or(next, |number| number + 1);
            let at = line.new.unwrap_or(next);
            wanted.contains(&at) && lines.contains(&at)
        });
        Hunk { lines: kept.cloned().collect(), heading: hunk.heading.clone(), ..*hunk }
    };
    let hunks = hunks_around(&whole, &wanted).iter().map(part_of).collect_vec();
    Some(file_lines(reviewer, path, &hunks, &further))
}

fn finding_data(reviewer: &Reviewer, finding: &Finding) -> Value {
    let mut reviewers = reviewer.settings.reviewers.iter();
    let extra = reviewers.find(|extra| Some(&*extra.name) == finding.reviewer.as_deref());
    let named = |place: &Place| match place.end_line > place.line {
        true => format!("{}:{}-{}", attribute(&place.path), place.line, place.end_line),
        false => format!("{}:{}", attribute(&place.path), place.line),
    };
    let place = &finding.place;
    json!({
        "id": finding.id,
        "place": format!("{}:{}", attribute(&place.path), place.line),
        "also": finding.also.iter().map(named).join(", "),
        "evidence": finding.evidence.iter().map(named).join(", "),
        "severity": finding.severity,
        "category": finding.category,
        "title": escape_prompt_tags(&finding.title),
        "body": escape_prompt_tags(&finding.body),
        "rule": finding.rule.as_deref().map(escape_prompt_tags),
        "instructions": extra.map(|extra| &extra.instructions),
        "suggestion": finding.suggestion.as_deref().map(escape_prompt_tags),
        "outdated": place.outdated,
        "removed": matches!(place.anchor, Anchor::Removed | Anchor::DeletedFile),
        "dismissed": finding.state == FindingState::Dismissed,
        "found": place.anchor != Anchor::Unfound,
        "code": escape_prompt_tags(&match place.anchor {
            Anchor::Removed => finding.removed_code.clone().unwrap_or_default(),
            Anchor::Exact | Anchor::DeletedFile if !place.outdated => listing::numbered(place.line, &place.code),
            _ => place.code.clone(),
        }),
    })
}
