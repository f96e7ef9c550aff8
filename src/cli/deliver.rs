//! Results go to standard output, or only to `--output`.

use std::fs;
use std::io::{ErrorKind, Write};

use anstream::{AutoStream, ColorChoice};
use anyhow::{Context, Result};

use super::{Exit, complain};
use crate::render::render;
use crate::report::Report;
use crate::settings::Settings;

/// Finds out now, not after a review that cost money, whether `--output` can be written.
pub fn check_output(settings: &Settings) -> Result<()> {
    let Some(path) = &settings.output else { return Ok(()) };
    let cannot = || format!("cannot write the report to {}. Check --output", path.display());
    // Opening a pipe or device would disturb its reader.
    if path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        return Ok(());
    }
    let existed = path.exists();
    path.parent().map(fs::create_dir_all).transpose().with_context(cannot)?;
    fs::OpenOptions::new().create(true).append(true).open(path).with_context(cannot)?;
    if existed { Ok(()) } else { fs::remove_file(path).with_context(cannot) }
}

/// Writes the report, and returns the exit status that it calls for.
pub fn deliver(report: &Report, settings: &Settings) -> Exit {
    deliver_as(report, settings, |color| render(report, settings.format, color))
}

/// Like [`deliver`], with text of the caller's making. `render` is told whether to use colour.
pub fn deliver_as(report: &Report, settings: &Settings, render: impl Fn(bool) -> String) -> Exit {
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
    match (delivered, Exit::of(report, settings)) {
        (Ok(()), exit) => exit,
        (Err(error), exit) => {
            complain("error", &format!("{error:#}"));
            if exit == Exit::Gated { exit } else { Exit::Incomplete }
        }
    }
}

/// A reader that has stopped reading, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = anstream::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write to stdout")
        }
        _ => Ok(()),
    }
}
