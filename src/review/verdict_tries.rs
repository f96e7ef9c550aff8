//! Counts the verifiers that ended without a verdict on a finding, so that the same run repeated
//! does not pay for ever.

use super::finding_set::FindingSet;
use super::reviewer::Reviewer;
use crate::findings::ReviewState;
use crate::plan::{LAST_TRY, Mark, Marks, PaidFailures, Plan};
use crate::report::{Failure, FailureKind, Finding, Fingerprint, digest, mark_key};

pub struct VerdictTries<'a> {
    reviewer: &'a Reviewer,
    marks: &'a Marks,
    /// It holds the marks of earlier runs.
    state: &'a ReviewState,
}

impl<'a> VerdictTries<'a> {
    pub fn new(reviewer: &'a Reviewer, plan: &'a Plan, findings: &'a FindingSet) -> Self {
        Self { reviewer, marks: &plan.marks, state: findings.state() }
    }

    /// How many verifiers have failed on `finding` since the last edit.
    pub fn count(&self, finding: &Finding) -> u32 {
        self.failures(finding).map_or(0, |it| it.tries)
    }

    /// Why no further verifier is asked about `finding`, or `None` if one is.
    pub fn given_up(&self, finding: &Finding) -> Option<Failure> {
        let PaidFailures { kind, advice, .. } =
            self.failures(finding).filter(|it| it.tries == LAST_TRY)?;
        let way_out = if finding.is_open() { ", or dismiss it" } else { "" };
        let message = format!(
            "earlier runs paid for a verdict on {} in vain, so it was not sent again: {advice}{way_out}. --full tries again",
            finding.id
        );
        Some(Failure::new(kind, message))
    }

    /// The mark after one more failure. `None` for a `kind` of failure that may well pass.
    pub fn failed(&self, finding: &Finding, kind: FailureKind) -> Option<Mark> {
        let tries = (self.count(finding) + 1).min(LAST_TRY);
        Some((key(finding), self.marks.failure(&self.question(finding), kind, tries)?))
    }

    /// The key of the mark that a verdict on `finding` makes needless, if there is one.
    pub fn spent_key(&self, finding: &Finding) -> Option<String> {
        Some(key(finding)).filter(|key| self.state.reviewed.get(key).is_some())
    }

    fn failures(&self, finding: &Finding) -> Option<PaidFailures> {
        let stored = self.state.reviewed.get(&key(finding));
        let stored = stored.filter(|_| !self.reviewer.settings.full)?;
        self.marks.failures(&self.question(finding), stored)
    }

    /// Stands for what a verifier is asked. A fix may be in any file, so any edit counts.
    fn question(&self, finding: &Finding) -> Fingerprint {
        let Reviewer { settings, locator, templates, .. } = self.reviewer;
        let (model, effort) = settings.model_and_effort(finding.home());
        Fingerprint(digest([
            &*locator.stamper.change_hash(&finding.place.path).to_string(),
            settings.verifier_of(model),
            &effort.to_string(),
            &templates.prompts_digest(),
        ]))
    }
}

fn key(finding: &Finding) -> String {
    mark_key(finding.home(), &format!("unjudged {}", finding.id))
}
