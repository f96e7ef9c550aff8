//! Turns a [`Report`] into each output format, and keeps untrusted text harmless in all of them.

pub mod html;
mod json;
pub mod markdown;
mod overview;
mod rdjsonl;
mod sarif;
mod table;
mod terminal;
mod text;
mod trace;

pub use json::safe_json;
pub use overview::{counted, coverage, duration, file_groups, headline, location, tokens};
pub use sarif::log as sarif_log;
pub use table::table;
pub use terminal::{plain, plain_lines};
pub use trace::trace;

use crate::report::Report;
use crate::settings::Format;

/// The whole report, safe to print to a terminal or a CI log. Only text uses `color`.
pub fn render(report: &Report, format: Format, color: bool) -> String {
    match format {
        Format::Text => text::render(report, color),
        Format::Json => safe_json(report, true) + "\n",
        Format::Markdown => markdown::render(report),
        Format::Sarif => safe_json(&sarif::log(report), true) + "\n",
        Format::Rdjsonl => rdjsonl::render(report),
        Format::Html => html::saved_page(&html::RunView::new(
            html::Phase::Finished,
            report.clone(),
            None,
            Vec::new(),
        )),
    }
}

#[cfg(test)]
mod tests;
