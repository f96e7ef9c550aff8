//! The fixes that the page has asked for, and how far each has come.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tokio_util::sync::DropGuard;

use crate::report::{Finding, FindingId, Usage};
use crate::review::Fix;
use crate::workflows::fix::FixWriter;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct Proposals {
    by_finding: BTreeMap<FindingId, Proposal>,
    /// Counts the changes, and so gives each proposal a number of its own.
    #[serde(skip)]
    pub edits: u64,
}

#[derive(Serialize)]
pub struct Proposal {
    /// A page names it to apply the fix, so that it never applies one that it has not shown.
    number: u64,
    #[serde(flatten)]
    pub progress: FixProgress,
    pub usage: Usage,
    /// Stops the fixer when the proposal is dropped.
    #[serde(skip)]
    _stop: DropGuard,
}

#[derive(Serialize)]
#[serde(tag = "stage", rename_all = "lowercase")]
pub enum FixProgress {
    Working {
        /// Why its request waits to be tried again, if it does.
        waiting: Option<String>,
    },
    Ready {
        diffs: Vec<Value>,
        verdict: Option<String>,
        note: Option<String>,
        #[serde(skip)]
        unwritten: Box<UnwrittenFix>,
    },
    Applied {
        diffs: Vec<Value>,
    },
    Refused {
        error: String,
    },
}

pub struct UnwrittenFix {
    pub finding: Finding,
    pub fix: Fix,
    pub writer: FixWriter,
}

impl Proposals {
    pub fn is_working_on(&self, id: &FindingId) -> bool {
        self.by_finding.get(id).is_some_and(|it| matches!(it.progress, FixProgress::Working { .. }))
    }

    /// Returns the number of the new proposal, which replaces any earlier one for the finding.
    pub fn begin(&mut self, id: FindingId, stop: DropGuard) -> u64 {
        self.edits += 1;
        let (number, progress) = (self.edits, FixProgress::Working { waiting: None });
        let proposal = Proposal { number, progress, usage: Usage::default(), _stop: stop };
        self.by_finding.insert(id, proposal);
        number
    }

    /// `None` if that proposal has been discarded or replaced.
    pub fn edit(&mut self, id: &FindingId, number: u64) -> Option<&mut Proposal> {
        self.edits += 1;
        self.by_finding.get_mut(id).filter(|proposal| proposal.number == number)
    }

    pub fn discard(&mut self, id: &FindingId) {
        self.edits += 1;
        self.by_finding.remove(id);
    }

    pub fn discard_applied(&mut self) {
        self.edits += 1;
        self.by_finding.retain(|_, it| !matches!(it.progress, FixProgress::Applied { .. }));
    }

    pub fn discard_all(&mut self) {
        self.edits += 1;
        self.by_finding.clear();
    }
}
