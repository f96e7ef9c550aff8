//! What a run says on standard error while it works.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::render::{counted, duration, location, plain, tokens};
use crate::report::{FindingState, Stage, dollars};
use crate::trace::{Decision, Event, EventKind, EventLog, Summary, describe_call};

/// Without a terminal, a long run says where it stands this often.
const HEARTBEAT_MS: u64 = 30_000;

/// Shows a live bar on a terminal, and a few lines elsewhere. Notes are always printed.
pub fn attach(events: &EventLog, verbose: bool) -> ProgressDisplay {
    let display = Arc::new(Mutex::new(Display { verbose, ..Display::default() }));
    let subscribed = display.clone();
    events.subscribe(move |event| subscribed.lock().show(event));
    ProgressDisplay(display)
}

/// Dropping it clears the bar.
pub struct ProgressDisplay(Arc<Mutex<Display>>);

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.0.lock().clear();
    }
}

#[derive(Default)]
struct Display {
    verbose: bool,
    summary: Summary,
    /// Present on a terminal, while there are agents to wait for.
    bar: Option<ProgressBar>,
    last_line_ms: u64,
}

impl Display {
    fn show(&mut self, event: &Event) {
        self.summary.add(event);
        match &event.kind {
            EventKind::Note { message } => self.print(&format!("note: {message}")),
            EventKind::Retry { reason, notable: true, .. } => {
                self.print(&format!("note: Waiting to try again, because {reason}"))
            }
            EventKind::Planned { agents, files, estimate } if *agents > 0 => {
                let (files, agents) = (counted(*files, "file"), counted(*agents, "agent"));
                let cost = dollars(estimate.cost_usd);
                self.print(&format!("Reviewing {files} with {agents} (estimated cost {cost})"));
                self.clear();
                self.bar = new_bar();
            }
            EventKind::RunEnded { .. } => self.clear(),
            _ => {}
        }
        if let Some(line) = self.verbose.then(|| log_line(event)).flatten() {
            let agent = event.agent.map_or("run".to_owned(), |id| format!("agent {id}"));
            self.print(&format!("{:>8.3}s {agent:<9} {line}", event.at_ms as f64 / 1e3));
        }
        if let EventKind::Planned { .. }
        | EventKind::AgentStarted { .. }
        | EventKind::AgentEnded { .. }
        | EventKind::RequestEnded { .. }
        | EventKind::Finding { .. }
        | EventKind::Retry { .. } = event.kind
        {
            self.update(event);
        }
    }

    fn update(&mut self, event: &Event) {
        let summary = &self.summary;
        let is_due = summary.planned_finders > 0 && event.at_ms >= self.last_line_ms + HEARTBEAT_MS;
        if self.bar.is_none() && !is_due {
            return;
        }
        let done = summary.agents.values().filter(|agent| agent.ended_ms.is_some()).count();
        let finders = summary.agents.values().filter(|agent| agent.stage == Stage::Find).count();
        let total = summary.agents.len() + summary.planned_finders.saturating_sub(finders);
        let cost = match summary.usage.cost_usd {
            None => format!(
                "{} tokens",
                tokens(summary.usage.prompt_tokens() + summary.usage.output_tokens)
            ),
            spent => format!("{} of {}", dollars(spent), dollars(Some(summary.max_cost_usd))),
        };
        let mut status = format!(
            "{done}/{total} agents, {}, {cost}",
            counted(summary.findings.len(), "finding")
        );
        if let EventKind::Retry { reason, .. } = &event.kind {
            status += &format!(", retrying: {}", plain(reason));
        }
        match &self.bar {
            Some(bar) => {
                bar.set_length(total as u64);
                bar.set_position(done as u64);
                bar.set_message(status);
            }
            None => self.print(&format!("{}: {status}", duration(event.at_ms))),
        }
    }

    fn print(&mut self, line: &str) {
        self.last_line_ms = self.summary.elapsed_ms;
        // A closed standard error must not end a review.
        let write = || _ = writeln!(std::io::stderr(), "{}", plain(line));
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    fn clear(&mut self) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
    }
}

fn new_bar() -> Option<ProgressBar> {
    let style =
        ProgressStyle::with_template("{spinner:.cyan} {elapsed:>3} [{bar:20.cyan}] {wide_msg}")
            .ok()?;
    let bar = Some(ProgressBar::new(1).with_style(style.progress_chars("=> ")))
        .filter(|bar| !bar.is_hidden())?;
    bar.enable_steady_tick(Duration::from_millis(100));
    Some(bar)
}

/// The event for `--verbose`, unless it is shown anyway or is mere streaming.
fn log_line(event: &Event) -> Option<String> {
    Some(match &event.kind {
        EventKind::RunStarted { subject, max_cost_usd } => {
            format!(
                "started on {}, with a budget of {}",
                subject.label,
                dollars(Some(*max_cost_usd))
            )
        }
        EventKind::Loaded { path, role } => format!("loaded {path} ({role})"),
        EventKind::McpServer { name, error: Some(error), .. } => {
            format!("MCP server {name} failed: {error}")
        }
        EventKind::McpServer { name, tools, .. } => {
            format!("MCP server {name} offers {}", tools.join(", "))
        }
        EventKind::AgentStarted { stage, model, files } => {
            format!("{stage} on {model}: {}", files.join(", "))
        }
        EventKind::AgentEnded { failure: Some(failure) } => format!("failed: {failure}"),
        EventKind::AgentEnded { failure: None } => "done".to_owned(),
        EventKind::RequestEnded { usage, duration_ms, outcome, .. } => format!(
            "request: {} in ({} cached), {} out, {}, {}: {outcome}",
            tokens(usage.prompt_tokens()),
            tokens(usage.cache_read_tokens),
            tokens(usage.output_tokens),
            dollars(usage.cost_usd),
            duration(*duration_ms),
        ),
        EventKind::Retry { delay_ms, reason, .. } => {
            format!("retrying in {}: {reason}", duration(*delay_ms))
        }
        EventKind::ToolStarted { tool, input, .. } => describe_call(tool, input),
        EventKind::ToolEnded { tool, decision, output, duration_ms, .. } => match decision {
            Decision::Allowed => {
                format!(
                    "{tool} gave {} in {}",
                    counted(output.len(), "byte"),
                    duration(*duration_ms)
                )
            }
            _ => format!("{tool} {decision}: {}", output.lines().next().unwrap_or_default()),
        },
        EventKind::Finding { finding } => {
            let state = match (finding.state, finding.verified) {
                (FindingState::Open, false) => "raised".to_owned(),
                (FindingState::Open, true) => "confirmed".to_owned(),
                (closed, _) => closed.to_string(),
            };
            format!("finding {state} at {}: {}", location(&finding.place), finding.title)
        }
        EventKind::RunEnded { status, usage } => format!("{status}, {}", dollars(usage.cost_usd)),
        _ => return None,
    })
}
