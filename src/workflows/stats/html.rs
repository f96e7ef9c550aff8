//! The statistics as one page with charts. It has no script, and loads nothing.

use handlebars::Handlebars;
use itertools::Itertools;
use serde_json::{Value, json};

use super::figures::{FateCounts, Statistics, WeekFigures};
use super::pull::PullLink;
use super::wording::{
    self, AT_LEAST, FateTable, GAPS, KeyFigure, MAX_LISTED, PROPOSALS, UNANSWERED, share,
};
use crate::render::html::COLOURS;
use crate::render::{counted, plain};
use crate::report::dollars;

/// How many dates, and how many values, fit side by side in a chart.
const ROOM_FOR_DATES: usize = 7;
const ROOM_FOR_VALUES: usize = 14;

pub fn render(statistics: &Statistics) -> String {
    let Statistics { repository, findings, unanswered, proposals, gaps, cost, .. } = statistics;
    let page = json!({
        "style": COLOURS.to_owned() + include_str!("page.css"),
        "repository": repository,
        "scope": wording::scope(statistics),
        "alert": wording::alert(statistics).map(|alert| plain(&alert)),
        // The shares are in the legend of the first chart.
        "figures": wording::key_figures(statistics, false).iter().map(key_figure).collect_vec(),
        "fates": (findings.total > 0).then(|| fates(findings)),
        "trend": wording::week_cells(statistics).map(|cells| trend(&statistics.weeks, &cells)),
        "tables": wording::fate_tables(statistics).iter().map(fate_table).collect_vec(),
        "titles": { "unanswered": UNANSWERED, "proposals": PROPOSALS, "gaps": GAPS },
        "unanswered": listed(unanswered, |it| json!({
            "severity": it.severity,
            "title": plain(it.shown_title()),
            "path": plain(&it.path),
            "link": it.pull_request,
        })),
        "proposals": listed(proposals, |it| json!({
            "line": plain(&it.line),
            "grounds": it.grounds(),
            "links": links(&it.pull_requests),
        })),
        "gaps": gaps.iter().map(|it| json!({
            "sentence": it.sentence(cost),
            "links": links(&it.pull_requests),
        })).collect_vec(),
        "footnotes": wording::footnotes(statistics).iter().map(|note| plain(note)).collect_vec(),
    });
    // The registry of `Templates` escapes nothing, since it writes prompts and Markdown.
    let mut registry = Handlebars::new();
    registry.set_strict_mode(true);
    registry.render_template(include_str!("page.hbs"), &page).expect("the page fits its template")
}

fn listed<T>(items: &[T], show: impl Fn(&T) -> Value) -> Value {
    let shown = items.iter().take(MAX_LISTED).map(show).collect_vec();
    json!({ "items": shown, "more": items.len().saturating_sub(MAX_LISTED) })
}

fn links(links: &[PullLink]) -> Value {
    listed(links, |link| json!(link))
}

/// A qualifier is set smaller than its number.
fn key_figure(KeyFigure { label, value, detail }: &KeyFigure) -> Value {
    let (qualifier, number) =
        value.strip_prefix(AT_LEAST).map_or(("", &**value), |it| (AT_LEAST, it));
    json!({ "label": label, "qualifier": qualifier, "number": number, "detail": detail })
}

/// The parts of a stacked bar.
fn fates(findings: &FateCounts) -> Value {
    let parts = findings.by_fate().map(|(fate, count)| {
        json!({
            "class": fate.label().to_lowercase(),
            "label": fate.label(),
            "meaning": fate.meaning(),
            "count": count,
            "counted": counted(count, "finding"),
            "share": share(count, findings.total),
        })
    });
    json!(parts)
}

fn fate_table(FateTable { subject, rows }: &FateTable) -> Value {
    let most = rows.iter().map(|row| row.findings.total).max().unwrap_or(0);
    let rows = rows.iter().map(|row| {
        json!({
            "name": plain(&row.name),
            "is_path": row.is_path,
            "total": row.findings.total,
            "size": percent(row.findings.total as f64, most as f64),
            "fates": fates(&row.findings),
        })
    });
    json!({ "subject": subject, "rows": rows.collect_vec(), "fates": fates(&FateCounts::default()) })
}

fn trend(weeks: &[WeekFigures], cells: &[Vec<String>]) -> Value {
    let most_findings = weeks.iter().map(|week| week.findings.total).max().unwrap_or(0);
    let most_usd = weeks.iter().map(|week| week.cost.known_usd).fold(0.0, f64::max);
    let (step, has_room) = (weeks.len().div_ceil(ROOM_FOR_DATES), weeks.len() <= ROOM_FOR_VALUES);
    // A crowded chart shows only the value of its first peak, which gives the scale.
    let findings_peak = weeks.iter().position(|week| week.findings.total == most_findings);
    let cost_peak = weeks.iter().position(|week| week.cost.known_usd == most_usd);
    let columns = weeks.iter().enumerate().map(|(index, week)| {
        let WeekFigures { monday, findings, cost, .. } = week;
        let known = match step > 1 && cost.known_usd >= 1.0 && most_usd >= 10.0 {
            true => format!("${:.0}", cost.known_usd),
            false => dollars(Some(cost.known_usd)),
        };
        let short_cost = match (cost.is_whole, known) {
            (true, known) => known,
            (false, known) if cost.known_usd > 0.0 => format!("≥{known}"),
            (false, _) => "?".to_owned(),
        };
        json!({
            "day": monday.strftime("%b %-d").to_string(),
            "shows_day": index % step == 0,
            "shows_total": has_room || findings_peak == Some(index),
            "shows_cost": has_room || cost_peak == Some(index),
            "total": week.shown(findings.total),
            "size": percent(findings.total as f64, most_findings as f64),
            "fates": fates(findings),
            "cost": short_cost,
            "cost_size": percent(cost.known_usd, most_usd),
        })
    });
    json!({ "columns": columns.collect_vec(), "header": cells[0], "rows": cells[1..] })
}

fn percent(part: f64, whole: f64) -> String {
    format!("{:.1}%", if whole > 0.0 { part * 100.0 / whole } else { 0.0 })
}
