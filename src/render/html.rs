//! The report as one page.

use crate::report::Report;

pub fn render(report: &Report) -> String {
    let mut page =
        String::from("<!doctype html>\n<meta charset=\"utf-8\">\n<title>agent-review</title>\n");
    let markdown = super::markdown::render(report);
    let options = pulldown_cmark::Options::ENABLE_TABLES;
    pulldown_cmark::html::push_html(&mut page, pulldown_cmark::Parser::new_ext(&markdown, options));
    super::plain_lines(&page)
}
