//! A trace for a terminal: the run, then by agent, by tool, and what was denied or failed.

use itertools::Itertools;

use super::overview::{LISTED, first};
use super::{counted, duration, plain, plain_lines, table, tokens};
use crate::report::{Stage, Usage, dollars};
use crate::trace::{Summary, Trace};

pub fn trace(trace: &Trace) -> String {
    let mut run = Summary::default();
    trace.events.iter().for_each(|event| run.add(event));
    let sections = [
        ("", totals(trace, &run)),
        ("By agent\n", agents(&run)),
        ("By tool\n", tools(&run)),
        ("Denied\n", denials(&run)),
        ("Failed\n", failures(&run)),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    plain_lines(&sections.map(|(title, body)| format!("{title}{body}")).join("\n"))
}

fn totals(trace: &Trace, run: &Summary) -> String {
    let is_chat = run.agents.values().any(|agent| agent.stage == Stage::Chat);
    let unended = if is_chat { "a chat" } else { "did not end" };
    let status = run.status.map_or(unended.to_owned(), |status| status.to_string());
    let started = trace.header.started.strftime("%Y-%m-%d %H:%M:%S UTC");
    let Usage { requests, output_tokens, cost_usd, .. } = run.usage;
    let mut out = format!(
        "run: {}, {status}, {}, started {started}\n\
         cost: {} for {}, {} retried\n\
         tokens: {} in, {} out, cache hit rate {}\n",
        plain(&run.label),
        duration(run.elapsed_ms),
        dollars(cost_usd),
        counted(requests as usize, "request"),
        run.retries,
        tokens(run.usage.prompt_tokens()),
        tokens(output_tokens),
        hit_rate(&run.usage),
    );
    if trace.unread_lines > 0 {
        out += &format!(
            "note: {} of the trace could not be read\n",
            counted(trace.unread_lines, "line")
        );
    }
    out
}

fn agents(run: &Summary) -> String {
    let rows = run.agents.iter().map(|(id, agent)| {
        [
            id.to_string(),
            agent.stage.to_string(),
            agent.model.clone(),
            duration(agent.started_ms),
            duration(agent.ended_ms.unwrap_or(run.elapsed_ms).saturating_sub(agent.started_ms)),
            agent.usage.requests.to_string(),
            agent.calls.to_string(),
            tokens(agent.usage.prompt_tokens()),
            hit_rate(&agent.usage),
            tokens(agent.usage.output_tokens),
            dollars(agent.usage.cost_usd),
            first(&agent.files, 1, String::clone).join(" "),
        ]
    });
    let header = [
        "agent", "stage", "model", "start", "time", "requests", "calls", "in", "cached", "out",
        "cost", "files",
    ];
    table_if_any(header, rows, 3..11)
}

fn tools(run: &Summary) -> String {
    let rows = run.tools.iter().sorted_by_key(|(_, tool)| std::cmp::Reverse(tool.calls)).map(
        |(name, tool)| {
            let [calls, denied, failed, bytes] =
                [tool.calls, tool.denied, tool.failed, tool.output_bytes]
                    .map(|count| count.to_string());
            [name.clone(), calls, denied, failed, duration(tool.duration_ms), bytes]
        },
    );
    table_if_any(["tool", "calls", "denied", "failed", "time", "bytes out"], rows, 1..6)
}

fn denials(run: &Summary) -> String {
    indented(first(&run.denials, 5 * LISTED, |denial| {
        format!("agent {}: {}: {}", denial.agent.unwrap_or(0), denial.call, denial.reason)
    }))
}

fn failures(run: &Summary) -> String {
    let failed =
        run.agents.iter().filter_map(|(id, agent)| Some((&agent.failure.as_ref()?.message, id)));
    let by_cause = failed.into_group_map().into_iter().sorted_by_key(|(_, ids)| ids[0]);
    indented(by_cause.map(|(why, ids)| {
        format!("agent {}: {why}", first(&ids, LISTED, ToString::to_string).join(", "))
    }))
}

fn hit_rate(usage: &Usage) -> String {
    format!("{:.0}%", 100.0 * usage.cache_read_tokens as f64 / usage.prompt_tokens().max(1) as f64)
}

fn indented(lines: impl IntoIterator<Item = String>) -> String {
    lines.into_iter().map(|line| format!("  {}\n", plain(&line))).collect()
}

fn table_if_any<const COLUMNS: usize>(
    header: [&str; COLUMNS],
    rows: impl Iterator<Item = [String; COLUMNS]>,
    numeric: std::ops::Range<usize>,
) -> String {
    let rows = [header.map(String::from)].into_iter().chain(rows).map(Vec::from).collect_vec();
    if rows.len() > 1 { table(&rows, numeric) } else { String::new() }
}
