//! The pipeline. It never prints, posts or handles signals.

mod anchor;
mod background;
mod candidate;
mod comparable;
mod coverage;
mod covers;
mod diagnostics;
mod earlier;
mod find;
mod finding_set;
mod fix;
mod indent;
mod input;
#[cfg(test)]
#[path = "../../tests/fuzz/lives.rs"]
mod lives;
mod markup;
mod outcome;
mod precedent;
mod prompts;
mod reviewer;
mod run;
mod verdict_tries;
mod verifier_prompt;
mod verify;
mod walkthrough;

use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

pub use background::PlacedRemark;
pub use fix::{Fix, Fixer, NoFix};
pub use input::{ReviewInput, secrets_of};
pub use markup::escape_prompt_tags;
pub use outcome::recap;
pub use precedent::{Precedent, release_grave};
pub use prompts::whole_overview;
pub use reviewer::{Extensions, Reviewer};
pub use run::Checkpoint;

use crate::agent::Job;
use crate::findings::ReviewState;
use crate::report::{Mode, Report};
use crate::trace::EventKind;
use run::{ReviewProgress, ReviewRun, blocking};

impl Reviewer {
    /// Reviews what `previous` has not seen of the change. With `--plan` or no model, it runs the
    /// checks and reports the plan.
    ///
    /// An error means that nothing was attempted. Every later failure is in the report.
    pub async fn review(
        &self,
        previous: ReviewState,
        cancel: &CancellationToken,
        checkpoint: Checkpoint<'_>,
    ) -> Result<Report> {
        let began = Instant::now();
        let agents = self.agents(Job::Review)?;
        self.announce_start();

        let mut habits = previous.habits.clone();
        habits.extend(self.habits.iter().map(|(key, habits)| (key.clone(), *habits)));

        let reviewer = self.clone();
        let (plan, findings) = blocking(move || {
            let plan = Arc::new(reviewer.plan(&previous));
            let previous = earlier::with_reused_findings(&reviewer, &plan, previous);
            let mut findings = earlier::relocate(&reviewer, &plan, previous);
            reviewer.announce(earlier::run_checks(&reviewer, &mut findings));
            (plan, findings)
        })
        .await;
        let overview = prompts::overview(self, &plan, false)?;
        let planned = outcome::announce_plan(self, &plan, &overview, &habits, &findings);

        let progress = ReviewProgress::new(findings, &self.change, &plan);
        if let Some(agents) = &agents {
            agents.run.restart_clock();
            let at_once = self.settings.concurrency.get() as usize;
            agents.run.schedule.begin(habits, self.change.subject.mode, plan.efforts(), at_once);
            let run = ReviewRun::new(self, agents, &plan, overview, &progress, cancel, checkpoint)?;
            // An audit's files can use up its budget night after night, and a fix must not wait for that.
            let rechecks_first = self.change.subject.mode == Mode::Audit;
            if rechecks_first {
                verify::recheck_earlier_findings(&run).await;
            }
            // Each task is found, anchored, verified and merged without waiting for the others.
            find::review_tasks(&run).await;
            if !rechecks_first {
                verify::recheck_earlier_findings(&run).await;
            }
            verify::make_last_tries(&run).await;
        }

        let mut report =
            outcome::report(self, &plan, progress.into_inner(), agents.as_ref(), planned);
        report.duration_ms = began.elapsed().as_millis() as u64;
        self.events.emit(None, EventKind::RunEnded { status: report.status, usage: report.usage });
        Ok(self.change.snapshot.secrets().mask_fields(report))
    }

    /// `previous` as far as it concerns this change, with each finding where its code is now.
    pub(crate) fn bring_up_to_date(&self, previous: ReviewState) -> ReviewState {
        let plan = self.plan(&previous);
        earlier::relocate(self, &plan, earlier::with_reused_findings(self, &plan, previous))
            .finish()
    }
}
