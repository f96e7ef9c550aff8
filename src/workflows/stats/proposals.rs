//! Lines for `REVIEW.md`, from dismissals that recur. Words are compared, and no model is asked.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::LazyLock;

use itertools::Itertools;
use serde::Serialize;

use super::pull::{CountedPull, Fate, PullLink};
use crate::findings::OwnWords;
use crate::paths::folders_above;
use crate::render::markdown::{code_span, sanitize_markdown_line};
use crate::report::{Finding, FindingSource};
use crate::text::clipped;

/// Words that any two titles or reasons may share. "False positive, will fix later" is no rule.
const FILLER: &str = "the and for are but not this that these those with from when then than was \
    were has have had its our you your they their there here can cannot may might could should \
    would will won don doesn does isn aren all any into only also just because already always \
    never false positive intended intentional intentionally expected design purpose fine okay \
    fix fixed wontfix later follow followup issue bug problem real really know known works \
    working thanks ignore needed need relevant applicable now out scope next separate another \
    each every some very";
const MAX_QUOTE_BYTES: usize = 300;

#[derive(Serialize)]
pub struct ProposedRule {
    /// One line of Markdown, in which nothing acts.
    pub line: String,
    pub dismissals: usize,
    /// The rule would silence security findings.
    pub security: bool,
    pub pull_requests: Vec<PullLink>,
}

struct PastDismissal<'a> {
    finding: &'a Finding,
    pull: &'a PullLink,
    /// Empty unless it says something of its own.
    reason: &'a str,
    title_words: BTreeSet<String>,
    reason_words: BTreeSet<String>,
}

/// Two dismissals that are alike have one of these in common.
#[derive(PartialEq, Eq, Hash)]
enum Clue<'a> {
    Title(&'a str),
    TitleWord(&'a str),
    ReasonWord(&'a str),
}

/// Those with the most pull requests come first.
pub fn propose(pulls: &[&CountedPull]) -> Vec<ProposedRule> {
    let dismissals = pulls.iter().flat_map(|pull| {
        let dismissed = pull.findings.iter().filter(|(_, fate)| *fate == Fate::Dismissed);
        dismissed.filter_map(|(finding, _)| PastDismissal::of(finding, &pull.link))
    });
    let dismissals = dismissals.sorted_by_key(|it| it.reason.is_empty()).collect_vec();
    let rules = groups(&dismissals).into_iter().filter_map(|group| rule_for(&group));
    rules.sorted_by_key(|rule| Reverse(rule.pull_requests.len())).collect()
}

/// Each is compared with the first of a group, whose words the rule quotes. Comparing with any
/// member would chain unlike ones together.
fn groups<'a>(dismissals: &'a [PastDismissal<'a>]) -> Vec<Vec<&'a PastDismissal<'a>>> {
    let words = dismissals.iter().flat_map(|it| it.title_words.iter().chain(&it.reason_words));
    let counts = words.counts();
    // Two sets that share over half of their words share one from the rarer half of each. So only
    // the groups with such a word are compared.
    let rarer_half = |words: &'a BTreeSet<String>| {
        let rarest_first = words.iter().sorted_by_key(|word| counts[word]);
        rarest_first.take(words.len().div_ceil(2)).map(String::as_str)
    };
    let (mut groups, mut by_clue) =
        (Vec::<Vec<&PastDismissal<'_>>>::new(), HashMap::<_, Vec<usize>>::new());
    for dismissal in dismissals {
        let clues = rarer_half(&dismissal.title_words).map(Clue::TitleWord);
        let clues = clues.chain(rarer_half(&dismissal.reason_words).map(Clue::ReasonWord));
        let clues = clues.chain([Clue::Title(&dismissal.finding.title)]).collect_vec();
        let mut likely = clues.iter().filter_map(|clue| by_clue.get(clue)).kmerge().copied();
        match likely.find(|index: &usize| groups[*index][0].is_like(dismissal)) {
            Some(index) => groups[index].push(dismissal),
            None => {
                for clue in clues {
                    by_clue.entry(clue).or_default().push(groups.len());
                }
                groups.push(vec![dismissal]);
            }
        }
    }
    groups
}

impl<'a> PastDismissal<'a> {
    /// A check reads no rules, and a stub has no words.
    fn of(finding: &'a Finding, pull: &'a PullLink) -> Option<Self> {
        if finding.source == FindingSource::Check || finding.is_stub() {
            return None;
        }
        let reason = OwnWords::of(finding).map_or("", |words| words.text);
        let reason_words = telling_words(reason);
        let reason = if reason_words.is_empty() { "" } else { reason };
        let title_words = telling_words(&finding.title);
        Some(Self { finding, pull, reason, title_words, reason_words })
    }

    fn is_like(&self, other: &Self) -> bool {
        self.finding.title == other.finding.title
            || are_alike(&self.title_words, &other.title_words)
            || are_alike(&self.reason_words, &other.reason_words)
    }
}

/// Two words or more are shared, and they are over half of all the words.
fn are_alike(a: &BTreeSet<String>, b: &BTreeSet<String>) -> bool {
    let shared = a.intersection(b).count();
    shared >= 2 && shared * 2 > a.len() + b.len() - shared
}

/// In lower case and without a plural's `s`.
fn telling_words(text: &str) -> BTreeSet<String> {
    static IS_FILLER: LazyLock<HashSet<&str>> = LazyLock::new(|| FILLER.split(' ').collect());
    let text = text.to_lowercase();
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    let telling = words.filter(|word| !IS_FILLER.contains(word));
    let singular = telling.map(|word| word.strip_suffix('s').unwrap_or(word));
    singular.filter(|word| word.len() > 2).map(str::to_owned).collect()
}

fn rule_for(group: &[&PastDismissal<'_>]) -> Option<ProposedRule> {
    let pull_requests = group.iter().map(|it| it.pull.clone()).sorted().rev().dedup().collect_vec();
    if pull_requests.len() < 2 {
        return None;
    }
    let quote = |text: &str| {
        let start = clipped(text, MAX_QUOTE_BYTES);
        let ellipsis = if start.len() < text.len() { "…" } else { "" };
        sanitize_markdown_line(start.trim().trim_end_matches('.')) + ellipsis
    };
    let PastDismissal { finding, reason, .. } = group[0];
    let mut line = format!("- Do not report findings like \"{}\"", quote(&finding.title));
    if let Some(folder) = shared_folder(group) {
        line += &format!(" under {}", code_span(&folder));
    }
    if !reason.is_empty() {
        line += &format!(": {}", quote(reason));
    }
    let security = group.iter().any(|it| it.finding.is_sensitive());
    Some(ProposedRule { line: line + ".", dismissals: group.len(), security, pull_requests })
}

/// A rule should reach no further than the dismissals behind it.
fn shared_folder(group: &[&PastDismissal<'_>]) -> Option<String> {
    let path = &group[0].finding.place.path;
    let holds_all =
        |folder: &&str| group.iter().all(|it| it.finding.place.path.starts_with(folder));
    folders_above(path).rfind(holds_all).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dismissal_joins_the_first_group_that_is_like_it() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut words =
            || (0..random.usize(..7)).map(|_| format!("word{}", random.u8(..14))).join(" ");
        let finding = |_| Finding { title: words(), body: words(), ..Finding::default() };
        let findings = (0..400).map(finding).collect_vec();
        let pull = PullLink { number: 1, url: String::new() };
        let dismissals = Vec::from_iter(findings.iter().map(|finding| PastDismissal {
            finding,
            pull: &pull,
            reason: &finding.body,
            title_words: telling_words(&finding.title),
            reason_words: telling_words(&finding.body),
        }));

        let groups = groups(&dismissals);
        assert!((20..300).contains(&groups.len()), "{}", groups.len());
        for (index, group) in groups.iter().enumerate() {
            for member in group {
                assert_eq!(groups.iter().position(|it| it[0].is_like(member)), Some(index));
            }
        }
    }
}
