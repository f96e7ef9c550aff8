//! Talking to a CI's runner: step outputs, the job summary and annotations, as GitHub Actions has them.
//! A runner without them gets plain lines in its log.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use itertools::Itertools;

use super::target::ci_host;
use crate::render::{plain, plain_lines, render};
use crate::report::{Anchor, Finding, Report, Severity};
use crate::settings::{Format, variable};
use crate::text::clipped;

const SEVERITIES: [Severity; 4] =
    [Severity::Critical, Severity::High, Severity::Medium, Severity::Low];

/// The runner drops a step's further annotations of a level, and cuts a longer message.
const MAX_OF_A_LEVEL: usize = 10;
const MAX_MESSAGE_BYTES: usize = 4_096;

/// How loudly an annotation shows on the run's page.
#[derive(Debug, Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum AnnotationLevel {
    Notice,
    Warning,
    Error,
}

/// Shows `message` on the run's page. It goes to stderr, so that stdout stays one report.
pub fn announce(level: AnnotationLevel, message: &str) {
    command(level, &[("title", "agent-review".to_owned())], message);
}

/// Shows `messages` at `level`, and then `findings` on their lines, without needing a token. Where
/// a level has more than the runner shows, its last annotation counts the rest. So call this once.
pub fn annotate(level: AnnotationLevel, messages: &[&str], findings: &[Finding]) {
    for shown in [AnnotationLevel::Error, AnnotationLevel::Warning, AnnotationLevel::Notice] {
        let messages = if shown == level { messages } else { &[] };
        let findings = findings.iter().filter(|it| level_of(it) == shown).collect_vec();
        let all = messages.len() + findings.len();
        let room = if all > MAX_OF_A_LEVEL { MAX_OF_A_LEVEL - 1 } else { all };
        messages.iter().take(room).for_each(|message| announce(shown, message));
        findings.into_iter().take(room.saturating_sub(messages.len())).for_each(annotate_finding);
        if all > room {
            let rest = all - room;
            let why = format!("A step shows only {MAX_OF_A_LEVEL}");
            announce(shown, &format!("{rest} more {shown}s are in the job summary. {why}."));
        }
    }
}

fn level_of(finding: &Finding) -> AnnotationLevel {
    match finding.severity {
        Severity::Low => AnnotationLevel::Notice,
        Severity::Medium => AnnotationLevel::Warning,
        Severity::High | Severity::Critical => AnnotationLevel::Error,
    }
}

fn annotate_finding(finding: &Finding) {
    let place = &finding.place;
    let mut properties = vec![("file", place.path.clone())];
    if matches!(place.anchor, Anchor::Exact | Anchor::Removed) && !place.outdated {
        properties.push(("line", place.line.to_string()));
        properties.push(("endLine", place.end_line.max(place.line).to_string()));
    }
    properties.push(("title", finding.title.clone()));
    command(level_of(finding), &properties, &finding.body);
}

fn command(level: AnnotationLevel, properties: &[(&str, String)], message: &str) {
    if !ci_host().traits().has_workflow_commands {
        let about = properties.iter().map(|(_, value)| plain(value)).join(": ");
        _ = writeln!(std::io::stderr(), "{level}: {about}: {}", plain_lines(message));
        return;
    }
    let escape = |text: String| text.replace('%', "%25").replace('\n', "%0A");
    let mut properties = properties.iter().map(|(name, value)| {
        format!("{name}={}", escape(plain(value)).replace(':', "%3A").replace(',', "%2C"))
    });
    let mut message = plain_lines(message);
    if message.len() > MAX_MESSAGE_BYTES {
        const CUT: &str = "\n\nThe rest is in the job summary.";
        message = clipped(&message, MAX_MESSAGE_BYTES - CUT.len()).to_owned() + CUT;
    }
    let line = format!("::{level} {}::{}\n", properties.join(","), escape(message));
    // If the log is closed, there is nowhere to report that.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

pub fn add_to_job_summary(markdown: &str) -> anyhow::Result<()> {
    append("GITHUB_STEP_SUMMARY", &format!("{}\n", markdown.trim_end()))
}

/// Saves `report` as JSON and SARIF, and sets the step's outputs.
pub fn output_report(report: &Report) -> anyhow::Result<()> {
    let parent = variable("RUNNER_TEMP").map_or_else(std::env::temp_dir, PathBuf::from);
    let folder = tempfile::Builder::new().prefix("agent-review-").tempdir_in(&parent);
    let folder = folder.with_context(|| format!("cannot write in {}", parent.display()))?.keep();
    let files = [("report", "report.json", Format::Json), ("sarif", "report.sarif", Format::Sarif)];
    let mut paths = String::new();
    for (output, name, format) in files {
        let path = folder.join(name);
        std::fs::write(&path, render(report, format, false))
            .with_context(|| format!("cannot write {}", path.display()))?;
        paths += &format!("{output}={}\n", path.display());
    }
    set_outputs(&report.status.to_string(), &report.findings, report.usage.cost_usd)?;
    append("GITHUB_OUTPUT", &paths)
}

/// Sets the step's outputs. No value comes from a pull request or a model, so none can hold
/// a line break.
pub fn set_outputs(
    status: &str,
    findings: &[Finding],
    cost_usd: Option<f64>,
) -> anyhow::Result<()> {
    let counts = findings.iter().counts_by(|finding| finding.severity);
    let mut lines = vec![format!("status={status}"), format!("findings={}", findings.len())];
    lines.extend(
        SEVERITIES.map(|severity| format!("{severity}={}", counts.get(&severity).unwrap_or(&0))),
    );
    let cost = cost_usd.map(|cost| format!("{cost:.6}")).unwrap_or_default();
    lines.push(format!("cost-usd={cost}"));
    append("GITHUB_OUTPUT", &(lines.join("\n") + "\n"))
}

fn append(file_variable: &str, text: &str) -> anyhow::Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    let file = OpenOptions::new().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write to {file_variable} ({path})"))
}
