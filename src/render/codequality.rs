//! GitLab's Code Quality report. <https://docs.gitlab.com/ci/testing/code_quality/#code-quality-report-format>

use itertools::Itertools;
use serde_json::{Value, json};

use super::{overview, safe_json};
use crate::report::{Finding, Report, Severity};

const SOURCE: &str = env!("CARGO_PKG_NAME");

pub fn render(report: &Report) -> String {
    // The format has no status, and an empty list would read as an all-clear.
    let warning = overview::warning(report).map(|text| {
        let name = format!("{SOURCE}/{}", report.status);
        json!({
            "description": one_line(&text),
            "check_name": name,
            "fingerprint": name,
            "severity": "major",
            "location": {"path": ".", "lines": {"begin": 1}},
        })
    });
    let entries = warning.into_iter().chain(report.findings.iter().map(entry));
    safe_json(&entries.collect_vec(), true) + "\n"
}

fn entry(finding: &Finding) -> Value {
    let begin = finding.place.line.max(1);
    json!({
        "description": one_line(&overview::message(finding).replacen("\n\n", ": ", 1)),
        "check_name": format!("{SOURCE}/{}", finding.category),
        // GitLab tells new findings from old ones by this, and an id outlasts moves and new wording.
        "fingerprint": finding.id,
        "severity": match finding.severity {
            Severity::Critical => "critical",
            Severity::High => "major",
            Severity::Medium => "minor",
            Severity::Low => "info",
        },
        "location": {
            "path": finding.place.path,
            "lines": {"begin": begin, "end": finding.place.end_line.max(begin)},
        },
    })
}

/// GitLab shows nothing but the description, as plain text.
fn one_line(text: &str) -> String {
    text.split_whitespace().join(" ")
}
