//! The statistics as GitHub-flavoured Markdown, for a job summary or an issue.

use itertools::Itertools;

use super::figures::Statistics;
use super::pull::PullLink;
use super::wording::{self, GAPS, MAX_LISTED, PROPOSALS, UNANSWERED};
use crate::render::markdown::{code_span, fence, sanitize_markdown_line, table};
use crate::render::{first, plain_lines};

pub fn render(statistics: &Statistics) -> String {
    let Statistics { repository, unanswered, proposals, gaps, cost, .. } = statistics;
    let mut blocks = vec![
        format!("## agent-review on {}", code_span(repository)),
        format!("{}.", wording::scope(statistics)),
    ];
    let alert = wording::alert(statistics).map(|alert| sanitize_markdown_line(&alert));
    blocks.extend(alert.map(|alert| format!("> [!WARNING]\n> {alert}")));
    let figures = wording::key_figures(statistics, true).into_iter().map(|it| {
        let detail = if it.detail.is_empty() { it.detail } else { format!(" ({})", it.detail) };
        format!("- {}", sanitize_markdown_line(&format!("{}: **{}**{detail}", it.label, it.value)))
    });
    blocks.push({ figures }.join("\n"));
    let by_fate = wording::fate_tables(statistics).into_iter().map(|it| it.cells(code_span));
    blocks.extend(by_fate.chain(wording::week_cells(statistics)).map(|rows| table(&rows, 1..7)));

    let mut section = |title: &str, body: String| {
        blocks.extend((!body.is_empty()).then(|| format!("### {title}\n\n{body}")));
    };
    let unanswered = first(unanswered, MAX_LISTED, |it| {
        let title = sanitize_markdown_line(it.shown_title());
        let path = (!it.path.is_empty()).then(|| code_span(&it.path));
        let parts = [format!("**{}**", it.severity), title].into_iter().chain(path);
        parts.chain([link(&it.pull_request)]).join(" · ")
    });
    section(UNANSWERED, unanswered.iter().map(|item| format!("- {item}")).join("\n"));
    let proposals = first(proposals, MAX_LISTED, |it| {
        format!("{}: {}\n\n{}", it.grounds(), links(&it.pull_requests), fence("markdown", &it.line))
    });
    section(PROPOSALS, proposals.join("\n\n"));
    let mut gaps = gaps.iter().map(|it| {
        format!("- {}: {}", sanitize_markdown_line(&it.sentence(cost)), links(&it.pull_requests))
    });
    section(GAPS, gaps.join("\n"));
    blocks.push(sanitize_markdown_line(&wording::footnotes(statistics).join(" ")));

    // This document may be printed to a CI log, so commands are broken up even inside code blocks.
    plain_lines(&(blocks.iter().filter(|block| !block.is_empty()).join("\n\n") + "\n"))
}

fn link(PullLink { number, url }: &PullLink) -> String {
    format!("[#{number}]({url})")
}

fn links(all: &[PullLink]) -> String {
    wording::links(all, link).join(", ")
}
