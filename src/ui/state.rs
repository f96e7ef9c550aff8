//! The state that the page shows.

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::archive::RunSummary;
use super::error::ApiError;
use super::proposals::Proposals;
use super::transcript::Transcript;
use crate::render::html::{Card, Phase, RunView};
use crate::report::Finding;
use crate::trace::{Event, EventKind};

#[derive(Default, Serialize)]
pub struct PageState {
    pub repository: String,
    /// The base as the user wrote it, or empty for the default branch.
    pub base: String,
    pub branches: Vec<String>,
    pub no_model: Option<String>,
    pub error: Option<String>,
    pub runs: Vec<RunSummary>,
    pub run_id: Option<String>,
    /// Counts the plans, reviews and earlier runs that have been shown.
    pub run_number: u64,
    pub run: Option<RunView>,
    pub fixes: Proposals,
    pub chat: Transcript,
    /// The program is ending, and this is its last state.
    pub ended: bool,
    /// Counts the changes after which a page needs the whole state again.
    #[serde(skip)]
    pub edition: u64,
    /// Each new version of a finding in this edition.
    #[serde(skip)]
    pub revisions: Vec<Card>,
    #[serde(skip)]
    pub chat_edits: u64,
    #[serde(skip)]
    pub stop_review: CancellationToken,
    #[serde(skip)]
    pub stop_answer: CancellationToken,
}

impl PageState {
    pub fn refuse_if_running(&self) -> Result<(), ApiError> {
        match self.run.as_ref().is_some_and(|run| run.phase == Phase::Running) {
            true => Err(ApiError::conflict("a review is running. Stop it, or wait for it")),
            false => Ok(()),
        }
    }

    /// Shows a plan, a review that begins, or an earlier run.
    pub fn show_another(&mut self, run: RunView, id: Option<String>) {
        self.run_number += 1;
        self.show(run, id);
    }

    pub fn show(&mut self, run: RunView, id: Option<String>) {
        (self.run, self.run_id, self.error) = (Some(run), id, None);
        self.begin_edition();
    }

    pub fn end(&mut self) {
        self.ended = true;
        self.begin_edition();
    }

    fn begin_edition(&mut self) {
        self.edition += 1;
        self.revisions.clear();
    }

    pub fn edit_chat(&mut self) -> &mut Transcript {
        self.chat_edits += 1;
        &mut self.chat
    }

    /// Adds an event of the review in progress.
    pub fn add_event(&mut self, event: &Event) {
        let Some(run) = self.run.as_mut().filter(|run| run.phase == Phase::Running) else { return };
        run.events.push(event.clone());
        if let EventKind::Finding { finding } = &event.kind {
            self.revise(vec![(**finding).clone()]);
        }
    }

    /// Adds `findings` to the run on show, in place of their earlier versions.
    pub fn revise(&mut self, findings: Vec<Finding>) {
        let Some(run) = &mut self.run else { return };
        self.revisions.extend(findings.iter().cloned().map(Card));
        run.revise(findings);
    }
}
