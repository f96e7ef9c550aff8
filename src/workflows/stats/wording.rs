//! The sentences and tables that text, Markdown and HTML share. Each format escapes them itself.

use itertools::Itertools;

use super::figures::{
    CostFigures, FateCounts, Statistics, StatsGap, UnansweredFinding, WeekFigures,
};
use super::proposals::ProposedRule;
use super::pull::{BlindSpot, Fate, PullLink};
use crate::render::{counted, tokens};
use crate::report::dollars;

/// The most folders, findings, rules and links in one list. JSON has them all.
pub const MAX_LISTED: usize = 10;

pub const AT_LEAST: &str = "at least ";
pub const UNANSWERED: &str = "Merged unanswered";
pub const PROPOSALS: &str = "Proposed for REVIEW.md";
pub const GAPS: &str = "What these figures lack";

pub struct KeyFigure {
    pub label: &'static str,
    pub value: String,
    pub detail: String,
}

pub struct FateTable {
    pub subject: &'static str,
    pub rows: Vec<FateRow>,
}

pub struct FateRow {
    pub name: String,
    /// The name comes from the repository.
    pub is_path: bool,
    pub findings: FateCounts,
}

impl Fate {
    pub fn label(self) -> &'static str {
        match self {
            Self::Fixed => "Fixed",
            Self::Dismissed => "Dismissed",
            Self::Unanswered => "Unanswered",
            Self::Open => "Open",
            Self::Dropped => "Dropped",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Fixed => "a later push mended it",
            Self::Dismissed => "a person set it aside",
            Self::Unanswered => "still open at the merge",
            Self::Open => "its pull request is open",
            Self::Dropped => "its code was not merged",
        }
    }
}

pub fn scope(Statistics { period, .. }: &Statistics) -> String {
    format!("Pull requests opened from {} to {}", period.since, period.until)
}

/// What to know before reading any figure.
pub fn alert(statistics: &Statistics) -> Option<String> {
    let Statistics { cut_short, pull_requests: pulls, bot, .. } = statistics;
    match cut_short {
        Some(why) => Some(format!("Incomplete. {why}")),
        None if pulls.total == 0 => {
            Some("No pull request was opened in this period. Try a longer --since.".to_owned())
        }
        None if pulls.not_reviewed == pulls.total => Some(format!(
            "No pull request has a finished review by {bot}. \
             If the reviews are posted under another name, give it to --bot."
        )),
        None => None,
    }
}

/// A figure that nothing was read for is left out, so that it cannot pass for zero.
pub fn key_figures(statistics: &Statistics, with_shares: bool) -> Vec<KeyFigure> {
    let Statistics { pull_requests: pulls, findings, cost, .. } = statistics;
    let mut figures = Vec::new();
    let mut add = |label, value, detail| figures.push(KeyFigure { label, value, detail });
    let some = |parts: &[(usize, &str)]| {
        let parts = parts.iter().filter(|(count, _)| *count > 0);
        parts.map(|(count, what)| format!("{count} {what}")).join(", ")
    };
    if pulls.total > 0 {
        let detail = some(&[
            (pulls.not_reviewed, "not reviewed"),
            (pulls.unreadable, "unreadable"),
            (pulls.incomplete, "reviewed in part"),
        ]);
        add("Pull requests reviewed", format!("{} of {}", pulls.reviewed, pulls.total), detail);
    }
    if pulls.reviewed > 0 {
        let is_partial = statistics.cut_short.is_some()
            || statistics.gaps.iter().any(|gap| gap.kind.hides_findings());
        let value = format!("{}{}", if is_partial { AT_LEAST } else { "" }, findings.total);
        let by_severity = statistics.severities.iter();
        let detail = by_severity.map(|it| format!("{} {}", it.findings.total, it.name)).join(", ");
        add("Findings", value, detail);
    }
    if with_shares && findings.total > 0 {
        for (label, count) in [
            ("Fixed", findings.fixed),
            ("Dismissed", findings.dismissed),
            (UNANSWERED, findings.unanswered),
        ] {
            add(label, share(count, findings.total), counted(count, "finding"));
        }
    }
    if pulls.reviewed > 0 || cost.known_usd > 0.0 || !cost.is_whole {
        let later = Some(cost.later_answers_usd).filter(|usd| *usd > 0.0);
        let detail =
            later.map(|_| format!("with {} for answers in no summary yet", dollars(later)));
        add("Cost", amount(cost), detail.unwrap_or_default());
    }
    if findings.fixed > 0 {
        let is_partial = !cost.is_whole && cost.per_fixed_usd.is_some();
        let detail = if is_partial { "from the known cost" } else { "" };
        add("Cost per fixed finding", dollars(cost.per_fixed_usd), detail.to_owned());
    }
    figures
}

pub fn amount(cost: &CostFigures) -> String {
    match cost.is_whole {
        true => dollars(Some(cost.known_usd)),
        false if cost.known_usd > 0.0 => format!("{AT_LEAST}{}", dollars(Some(cost.known_usd))),
        false => dollars(None),
    }
}

/// Rounding never turns some into none, or most into all.
pub fn share(count: usize, total: usize) -> String {
    match (count as f64 * 100.0 / total.max(1) as f64).round() {
        0.0 if count > 0 => "<1%".to_owned(),
        100.0 if count < total => ">99%".to_owned(),
        percent => format!("{percent}%"),
    }
}

pub fn fate_tables(statistics: &Statistics) -> Vec<FateTable> {
    let row = |name: String, findings| FateRow { name, is_path: false, findings };
    let (listed, others) = statistics.folders.split_at(statistics.folders.len().min(MAX_LISTED));
    let mut folders = Vec::from_iter(listed.iter().map(|it| match it.name.as_deref() {
        None => row("(unknown)".to_owned(), it.findings),
        Some(".") => row("(root)".to_owned(), it.findings),
        Some(path) => FateRow { is_path: true, ..row(format!("{path}/"), it.findings) },
    }));
    if !others.is_empty() {
        let mut rest = FateCounts::default();
        let parts = others.iter().flat_map(|it| it.findings.by_fate());
        parts.for_each(|(fate, count)| rest.add(fate, count));
        folders.push(row(format!("({})", counted(others.len(), "other")), rest));
    }
    let severities = statistics.severities.iter().map(|it| row(it.name.to_string(), it.findings));
    let categories = statistics.categories.iter().map(|it| row(it.name.to_string(), it.findings));
    [("Severity", severities.collect()), ("Category", categories.collect()), ("Folder", folders)]
        .into_iter()
        .map(|(subject, rows)| FateTable { subject, rows })
        .filter(|table| !table.rows.is_empty())
        .collect()
}

impl FateTable {
    /// The header and the rows. `show_path` escapes a name from the repository.
    pub fn cells(&self, show_path: fn(&str) -> String) -> Vec<Vec<String>> {
        let labels = FateCounts::default().by_fate().map(|(fate, _)| fate.label());
        let header = [self.subject, "Findings"].into_iter().chain(labels).map(String::from);
        let rows = self.rows.iter().map(|FateRow { name, is_path, findings }| {
            let name = if *is_path { show_path(name) } else { name.clone() };
            let counts = findings.by_fate().map(|(_, count)| count.to_string());
            [name, findings.total.to_string()].into_iter().chain(counts).collect()
        });
        std::iter::once(header.collect()).chain(rows).collect()
    }
}

/// The header and the rows, if there is a trend to show.
pub fn week_cells(statistics: &Statistics) -> Option<Vec<Vec<String>>> {
    let header = ["Week of", "Reviewed", "Findings", "Fixed", "Dismissed", "Unanswered", "Cost"];
    let rows = statistics.weeks.iter().map(|week| {
        let FateCounts { total, fixed, dismissed, unanswered, .. } = week.findings;
        let mut row =
            vec![week.monday.to_string(), format!("{} of {}", week.reviewed, week.pull_requests)];
        row.extend([total, fixed, dismissed, unanswered].map(|count| week.shown(count)));
        row.push(amount(&week.cost));
        row
    });
    (statistics.weeks.len() > 1 && statistics.pull_requests.reviewed > 0)
        .then(|| std::iter::once(header.map(String::from).to_vec()).chain(rows).collect())
}

impl WeekFigures {
    /// A week with no review to read has no count, which is not the same as no findings.
    pub fn shown(&self, count: usize) -> String {
        if self.reviewed == 0 { "-".to_owned() } else { count.to_string() }
    }
}

impl UnansweredFinding {
    pub fn shown_title(&self) -> &str {
        if self.title.is_empty() { "(its text was not stored)" } else { &self.title }
    }
}

impl ProposedRule {
    /// Its links follow.
    pub fn grounds(&self) -> String {
        let care = if self.security { "Take care: this silences security findings. " } else { "" };
        let pulls = counted(self.pull_requests.len(), "pull request");
        format!("{care}Dismissed {} times on {pulls}", self.dismissals)
    }
}

impl StatsGap {
    /// Its links follow.
    pub fn sentence(&self, cost: &CostFigures) -> String {
        let what = match self.kind {
            BlindSpot::SummaryNotReached => {
                "No summary is among the first 100 comments, and the rest are not read"
            }
            BlindSpot::EditedSummary => "Someone else edited a summary, so it is not counted",
            BlindSpot::DamagedSummary => {
                "A summary is damaged or needs a newer agent-review, so it is not counted"
            }
            BlindSpot::LaterComments => {
                "Answers and further summaries after the first 100 comments are not read"
            }
            BlindSpot::LostFindings => "A summary has lost some of its findings",
            BlindSpot::NoPath => "A summary had no room for the paths of some findings",
            BlindSpot::Unpriced if cost.unpriced_tokens == 0 => {
                "The cost leaves out models with no known price"
            }
            BlindSpot::Unpriced => &format!(
                "The cost leaves out {} tokens of models with no known price",
                tokens(cost.unpriced_tokens)
            ),
            BlindSpot::Reserved => &format!(
                "The cost leaves out up to {} for runs that were killed or are still at work",
                dollars(Some(cost.reserved_usd))
            ),
            BlindSpot::UnreadAnswer => {
                "The cost leaves out an answer that was edited or is damaged"
            }
            BlindSpot::ThreadAnswers => {
                "An older version wrote a summary without the cost of any answers in review threads"
            }
        };
        format!("{what} ({})", counted(self.pull_requests.len(), "pull request"))
    }
}

/// The first few of `links`, each as `show` writes it.
pub fn links(links: &[PullLink], show: impl Fn(&PullLink) -> String) -> Vec<String> {
    crate::render::first(links, MAX_LISTED, show)
}

/// How the figures were made, as far as a reader could mistake it.
pub fn footnotes(statistics: &Statistics) -> Vec<String> {
    let Statistics { pull_requests: pulls, bot, .. } = statistics;
    let source = (pulls.reviewed > 0).then(|| {
        format!(
            "Counted from the summaries by {bot}, as each stood after its last run. \
             A thread that was resolved or answered since then is not seen."
        )
    });
    let older = (pulls.older > 0).then(|| {
        let older = counted(pulls.older, "older pull request");
        format!("Not counted: {older} with updates in this period.")
    });
    source.into_iter().chain(older).collect()
}
