//! Results go to standard output, or only to `--output`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};

use super::exit::{Exit, complain};
use crate::render::html::saved_page;
use crate::render::{headline, render, short, warning};
use crate::repo::Position;
use crate::settings::Format;
use crate::workflows::Finished;

/// Writes the report, and returns the exit status that it calls for.
pub fn deliver(Finished { report, settings, view, .. }: &Finished) -> Exit {
    let render = |color| match (view, settings.format) {
        (Some(view), _) => saved_page(view),
        (None, Format::Short) => short::render(report, &current_folder()),
        (None, format) => render(report, format, color),
    };
    let color = AutoStream::choice(&std::io::stdout()) != ColorChoice::Never;
    let printed = || print(&render(color));
    let delivered = match &settings.output {
        None => printed(),
        Some(path) => fs::write(path, render(false)).or_else(|error| {
            printed()?;
            Err(error).with_context(|| {
                format!("cannot write {}, so the report went to stdout", path.display())
            })
        }),
    };
    // The short form has no room for this, and its silence must not pass for a clean review.
    if settings.format == Format::Short {
        complain("review", &warning(report).unwrap_or_else(|| headline(report)));
    }
    match (delivered, Exit::of(report, settings)) {
        (Ok(()), exit) => exit,
        (Err(error), exit) => {
            complain("error", &format!("{error:#}"));
            if exit == Exit::Gated { exit } else { Exit::Incomplete }
        }
    }
}

/// Like [`deliver`], for a review of a pull request. It also says where that was posted.
pub fn deliver_posted(finished: &Finished) -> Exit {
    let exit = deliver(finished);
    if let Some(url) = finished.published.as_ref().and_then(|it| it.shown_at.as_ref()) {
        complain("posted", url);
    }
    exit
}

/// The current folder as the repository names it. It is empty at the root, and outside.
pub fn current_folder() -> String {
    Position::at(Path::new(".")).and_then(|position| position.folder).unwrap_or_default()
}

/// Writes `text` to the file `output`, or else prints it. If the file cannot be written, the text
/// is printed rather than lost, and this returns what to tell the user.
pub fn save_or_print(output: Option<&Path>, text: &str) -> Result<Option<String>> {
    let fault = match output.map(|file| fs::write(file, text)) {
        Some(Ok(())) => return Ok(None),
        Some(Err(error)) => {
            Some(format!("cannot write to --output, so the result went to stdout: {error}"))
        }
        None => None,
    };
    print(text)?;
    Ok(fault)
}

pub fn print(text: &str) -> Result<()> {
    write_out(anstream::stdout(), text.as_bytes())
}

/// A reader that has stopped reading, such as `head`, is no error.
pub fn write_out(mut stdout: impl Write, bytes: &[u8]) -> Result<()> {
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to stdout")
        }
        _ => Ok(()),
    }
}
