//! A reviewer with the progress display and the trace file attached.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::habits;
use super::progress::{self, ProgressDisplay};
use super::pruning::prune_cache;
use crate::agent::missing_key;
use crate::render::html::{Phase, RunView};
use crate::report::Report;
use crate::review::{Extensions, ReviewInput, Reviewer};
use crate::settings::{Format, Settings};
use crate::trace::{self, Kept, Recording};

/// A run that has ended, and was posted if it was to be.
pub struct Finished {
    pub report: Report,
    pub settings: Arc<Settings>,
    pub published: Option<Published>,
    /// With `--format html`, the report with the diff and the timeline.
    pub view: Option<RunView>,
}

impl Finished {
    /// For a report that was only read from files.
    pub fn saved(report: Report, settings: &Settings) -> Self {
        Self { report, settings: Arc::new(settings.clone()), published: None, view: None }
    }
}

pub struct Published {
    /// The summary with every finding in full.
    pub page: String,
    /// The address of the pull request, if it now shows the findings.
    pub shown_at: Option<String>,
    /// A maintainer has opened the gate for this head.
    pub is_overridden: bool,
}

/// Dropping it clears the progress bar and ends the trace.
pub struct Session {
    pub reviewer: Reviewer,
    /// For the timeline of `--format html`.
    events: Option<Kept>,
    _progress: Option<ProgressDisplay>,
    _recording: Option<Recording>,
}

impl Session {
    /// Makes the last checks that come before any spending.
    pub async fn start(input: ReviewInput) -> Result<Self> {
        let (settings, events) = (&input.settings, &input.events);
        check_output(settings)?;
        // A plan does no work to show, and must not displace the trace of the last real run.
        let _progress = (!settings.plan).then(|| progress::attach(events, settings.verbose));
        let _recording = (!settings.plan)
            .then(|| trace::record(events, settings.trace.as_deref()))
            .transpose()?;
        Ok(Self {
            events: (settings.format == Format::Html).then(|| events.keep()),
            reviewer: reviewer_of(input).await?,
            _progress,
            _recording,
        })
    }

    /// For a run whose findings outsiders must not read: no trace, timeline or verbose log.
    pub async fn start_unrecorded(input: ReviewInput) -> Result<Self> {
        let (settings, events) = (&input.settings, &input.events);
        check_output(settings)?;
        let _progress = (!settings.plan).then(|| progress::attach(events, false));
        let reviewer = reviewer_of(input).await?;
        Ok(Self { reviewer, events: None, _progress, _recording: None })
    }

    pub fn finish(self, report: Report) -> Finished {
        after_review(&self.reviewer, &report);
        let Reviewer { settings, change, .. } = self.reviewer;
        let view = |events: Kept| {
            RunView::new(Phase::Finished, report.clone(), Some(&change), events.take())
        };
        Finished { view: self.events.map(view), report, settings, published: None }
    }
}

/// A reviewer whose estimates use how its models worked in other reviews on this machine.
pub async fn reviewer_of(input: ReviewInput) -> Result<Reviewer> {
    let mut reviewer = Reviewer::new(input, Extensions::default()).await?;
    reviewer.habits = habits::recall().into();
    Ok(reviewer)
}

/// Keeps what a run learned about its models, and prunes the cache folder if that is due.
pub fn after_review(reviewer: &Reviewer, report: &Report) {
    habits::remember(&report.habits);
    if !reviewer.settings.plan {
        prune_cache(&reviewer.events);
    }
}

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

/// Fails if there is no model and the result is posted or gated, where it would pass for a review.
pub fn require_model(settings: &Settings, is_posted: bool) -> Result<()> {
    let needed_by =
        if is_posted { Some("--post") } else { settings.has_gate().then_some("--fail-on") };
    match needed_by.zip(missing_key(settings)).filter(|_| !settings.plan) {
        Some((flag, hint)) => {
            bail!("{flag} needs a model: {hint}. For the checks alone, add --engine none")
        }
        None => Ok(()),
    }
}
