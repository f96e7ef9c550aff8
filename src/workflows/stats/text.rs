//! The statistics for a terminal.

use itertools::Itertools;

use super::figures::Statistics;
use super::pull::PullLink;
use super::wording::{self, GAPS, MAX_LISTED, PROPOSALS, UNANSWERED};
use crate::render::{first, plain, plain_lines, table};

pub fn render(statistics: &Statistics) -> String {
    let Statistics { repository, unanswered, proposals, gaps, cost, .. } = statistics;
    let mut blocks = vec![format!("{repository}\n{}", wording::scope(statistics))];
    blocks.extend(wording::alert(statistics).map(|alert| plain(&alert)));
    let figures = wording::key_figures(statistics, true).into_iter();
    let figures = figures.map(|it| vec![it.label.to_owned(), it.value, it.detail]).collect_vec();
    blocks.push(table(&figures, 1..2));
    let by_fate = wording::fate_tables(statistics).into_iter().map(|it| it.cells(str::to_owned));
    blocks.extend(by_fate.chain(wording::week_cells(statistics)).map(|rows| table(&rows, 1..7)));

    let mut section = |title: &str, items: Vec<String>| {
        let items = items.iter().map(|item| format!("  {item}")).join("\n");
        blocks.extend((!items.is_empty()).then(|| format!("{title}\n{items}")));
    };
    let unanswered = first(unanswered, MAX_LISTED, |it| {
        let (title, path) = (plain(it.shown_title()), plain(&it.path));
        format!("{}: {title}\n    {}  {path}", it.severity, it.pull_request.url)
    });
    section(UNANSWERED, unanswered);
    let proposals = first(proposals, MAX_LISTED, |it| {
        format!("{}\n    {}:{}", plain(&it.line), it.grounds(), urls(&it.pull_requests))
    });
    section(PROPOSALS, proposals);
    let gaps = gaps.iter().map(|it| {
        let numbers = wording::links(&it.pull_requests, |link| format!("#{}", link.number));
        format!("{}:\n    {}", it.sentence(cost), numbers.join(", "))
    });
    section(GAPS, gaps.collect());
    blocks.push(wording::footnotes(statistics).iter().map(|note| plain(note)).join("\n"));

    let mut blocks = blocks.iter().map(|block| block.trim_end()).filter(|it| !it.is_empty());
    plain_lines(&(blocks.join("\n\n") + "\n"))
}

fn urls(links: &[PullLink]) -> String {
    let urls = wording::links(links, |link| link.url.clone());
    urls.iter().map(|url| format!("\n      {url}")).join("")
}
