//! Keeps earlier runs in the user's cache folder. Each file has two lines: a summary and a view.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::render::html::{Revision, RunView};
use crate::trace::CacheFolder;

const FOLDER: &str = "runs";
const VERSION: u32 = 1;

pub struct Archive {
    pub repository: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct RunSummary {
    version: u32,
    repository: String,
    id: String,
    started: jiff::Timestamp,
    label: String,
    #[serde(default)]
    revision: Revision,
    headline: String,
    /// The base as the user wrote it.
    pub base: String,
}

impl Archive {
    /// Returns the run's id.
    pub fn save(&self, run: &RunView, base: &str, started: jiff::Timestamp) -> Result<String> {
        let (file, path) = CacheFolder::named(FOLDER)?.create()?;
        let summary = RunSummary {
            version: VERSION,
            repository: self.repository.to_string_lossy().into_owned(),
            id: path.file_stem().unwrap_or_default().to_string_lossy().into_owned(),
            started,
            label: run.report.subject.label.clone(),
            revision: run.revision.clone(),
            headline: run.headline.clone(),
            base: base.to_owned(),
        };
        let mut file = BufWriter::new(file);
        let written =
            writeln!(file, "{}\n{}", serde_json::to_string(&summary)?, serde_json::to_string(run)?);
        written.and_then(|()| file.flush()).inspect_err(|_| _ = std::fs::remove_file(&path))?;
        Ok(summary.id)
    }

    /// This repository's runs, newest first.
    pub fn list(&self) -> Vec<RunSummary> {
        self.entries().map(|(summary, _)| summary).collect()
    }

    pub fn load(&self, id: &str) -> Result<(RunSummary, RunView)> {
        let (summary, rest) = self
            .entries()
            .find(|(summary, _)| summary.id == id)
            .context("that run is no longer kept")?;
        Ok((
            summary,
            serde_json::from_str(&std::io::read_to_string(rest)?)
                .context("that run's file is damaged")?,
        ))
    }

    fn entries(&self) -> impl Iterator<Item = (RunSummary, BufReader<File>)> {
        let paths =
            CacheFolder::named(FOLDER).map(|folder| folder.newest_first()).unwrap_or_default();
        let is_ours = |summary: &RunSummary| {
            summary.version == VERSION && summary.repository == self.repository.to_string_lossy()
        };
        paths
            .into_iter()
            .filter_map(|path| read_summary(&path))
            .filter(move |(summary, _)| is_ours(summary))
    }
}

fn read_summary(path: &Path) -> Option<(RunSummary, BufReader<File>)> {
    let (mut file, mut line) = (BufReader::new(File::open(path).ok()?), String::new());
    file.read_line(&mut line).ok()?;
    Some((serde_json::from_str(&line).ok()?, file))
}
