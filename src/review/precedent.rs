//! Precedents: the reasons for which the team dismissed earlier findings.

use std::cmp::Reverse;
use std::collections::HashSet;

use itertools::Itertools;

use crate::findings::identity::vocabulary;
use crate::report::{Finding, Quotation, Report, Severity};
use crate::settings::Settings;
use crate::text::is_listed;

const MAX_FOR_A_CANDIDATE: usize = 4;
/// "timeout" and "timeouts" agree in this many letters.
const STEM: usize = 6;
/// Any two findings share these.
const COMMON_WORDS: &str = "after also always been before being cannot could does each every fails \
    flag from have here instead into longer missing never only should still than that their them then \
    there these they this those when where which while will with without would";

pub struct Precedent {
    /// The reason.
    pub quotation: Quotation,
    pub dismissed: Finding,
}

/// No precedent holds such a finding back.
pub fn is_grave(finding: &Finding, settings: &Settings) -> bool {
    finding.severity == Severity::Critical || settings.is_blocking(finding)
}

/// A verifier may have raised a severity, or the gate may have become stricter.
pub fn release_grave(report: &mut Report, settings: &Settings) {
    report.release(|finding| is_grave(finding, settings));
}

/// Those of `all` that may cover `candidate`, because their words meet. A verifier decides.
pub(super) fn bearing_on<'a>(all: &'a [Precedent], candidate: &Finding) -> Vec<&'a Precedent> {
    let (title, text) = (stems(&[&candidate.title]), stems(&[&candidate.title, &candidate.body]));
    let likeness = |Precedent { quotation, dismissed }: &Precedent| {
        let (headline, body) =
            (stems(&[&dismissed.title, &quotation.text]), stems(&[&dismissed.body]));
        2 * headline.intersection(&text).count() + body.intersection(&title).count()
    };
    let rated = all.iter().map(|it| (likeness(it), it)).filter(|(likeness, _)| *likeness > 1);
    let best = rated.sorted_by_key(|(likeness, _)| Reverse(*likeness));
    best.map(|(_, precedent)| precedent).take(MAX_FOR_A_CANDIDATE).collect()
}

fn stems(texts: &[&str]) -> HashSet<String> {
    let words = texts.iter().flat_map(|text| vocabulary(text));
    let telling = words.filter(|word| !is_listed(word, COMMON_WORDS));
    telling.map(|word| word.chars().take(STEM).collect()).collect()
}
