//! Gets fixes for the findings of the last review, ahead of the person who decides on them.

use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use futures::{Stream, StreamExt, stream};
use itertools::Itertools;
use tokio_util::sync::CancellationToken;

use super::last_review::{self, Bookmark, Bookmarked};
use super::{ChangeSource, Session};
use crate::findings::ReviewState;
use crate::findings::identity::with_id;
use crate::render::location;
use crate::repo::WorkTreeWriter;
use crate::report::{Finding, Status, Usage, sort_findings};
use crate::review::{Fix, Fixer, NoFix};
use crate::settings::Invocation;
use crate::trace::EventKind;

pub struct FixRun {
    pub session: Session,
    /// The work tree, against the review's base.
    pub source: ChangeSource,
    pub review: Bookmark,
    /// The last review's, with each finding where its code is now.
    pub state: ReviewState,
    /// Most severe first.
    pub findings: Vec<Finding>,
    fixer: Arc<Fixer>,
    began: Instant,
}

impl FixRun {
    /// For the findings with these `ids`, or else for all that are open. `--trace` names the file of
    /// this run only if it `is_the_command`. Otherwise that file holds a review.
    pub async fn start(
        invocation: &Invocation,
        ids: &[String],
        is_the_command: bool,
    ) -> Result<Self> {
        let Bookmarked { bookmark, state, selection } = last_review::recall(Path::new("."), ids)?;
        let named = ids.iter().map(|id| {
            let finding = with_id(state.findings(), id)?;
            let finding = finding
                .with_context(|| format!("the last review has no finding with the id `{id}`"))?;
            ensure!(finding.is_open(), "the finding {} is {} already", finding.id, finding.state);
            Ok(finding.clone())
        });
        let mut wanted: Vec<Finding> = named.try_collect()?;
        wanted.extend(state.standing().filter(|_| ids.is_empty()).cloned());

        let source = ChangeSource { invocation: invocation.clone(), selection, paths: Vec::new() };
        let mut input = source.load()?;
        // These settings are about a review's report, and there is none.
        (input.settings.plan, input.settings.output) = (false, None);
        input.settings.trace.take_if(|_| !is_the_command);
        let session = Session::start(input).await?;
        let state = session.reviewer.bring_up_to_date(state);
        let here =
            wanted.iter().unique_by(|it| &it.id).map(|it| state.finding(&it.id).unwrap_or(it));
        let mut findings = here.cloned().collect_vec();
        sort_findings(&mut findings);

        let fixer = Arc::new(Fixer::new(&session.reviewer, &findings)?);
        session.reviewer.announce_start();
        Ok(Self {
            session,
            source,
            review: bookmark,
            state,
            findings,
            fixer,
            began: Instant::now(),
        })
    }

    /// The fix of each finding, in order. Work on the next `ahead` goes on between two calls.
    pub fn proposals(
        &self,
        ahead: usize,
        cancel: &CancellationToken,
    ) -> impl Stream<Item = Result<Fix, NoFix>> + Unpin + use<> {
        let (fixer, cancel) = (self.fixer.clone(), cancel.clone());
        let mended = self.review.mended.clone();
        let start = move |(rank, finding): (usize, Finding)| {
            let (fixer, cancel, is_mended) =
                (fixer.clone(), cancel.clone(), mended.contains(&finding.id));
            tokio::spawn(async move {
                // A fix may leave the finding's own lines as they are, so they cannot tell.
                if is_mended {
                    return Err(NoFix::Refused(
                        "it has had a fix since the review. Review it again".into(),
                    ));
                }
                fixer.propose(&finding, rank, &cancel).await
            })
        };
        let started = stream::iter(self.findings.clone()).enumerate().map(start).buffered(ahead);
        started.map(|ended| {
            ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
        })
    }

    pub fn writer(&self, is_dry_run: bool) -> FixWriter {
        FixWriter {
            files: WorkTreeWriter::new(&self.session.reviewer.change, is_dry_run),
            is_dry_run,
        }
    }

    /// Ends the trace, and returns what was used and how many milliseconds it took.
    pub fn finish(self, status: Status) -> (Usage, u64) {
        let usage = self.fixer.usage();
        self.session.reviewer.events.emit(None, EventKind::RunEnded { status, usage });
        (usage, self.began.elapsed().as_millis() as u64)
    }
}

/// Applies the fixes that a person has accepted.
pub struct FixWriter {
    files: WorkTreeWriter,
    is_dry_run: bool,
}

impl FixWriter {
    pub fn apply(&mut self, finding: &Finding, fix: &Fix) -> Result<()> {
        self.files.apply(&fix.edits)?;
        if fix.verdict.is_some() && !self.is_dry_run {
            // Without the note, a second `fix` only asks the agents again.
            _ = last_review::note_mended(Path::new("."), &finding.id);
        }
        Ok(())
    }

    /// What a dry run would have written, for `git apply`.
    pub fn patch(&self) -> Result<Vec<u8>> {
        self.files.patch()
    }
}

/// Says what `fix` does not mend, if anything. A suggestion changes only the finding's own lines.
pub fn left_over(finding: &Finding, fix: &Fix) -> Option<String> {
    let place = finding.also.first().filter(|_| fix.verdict.is_none())?;
    Some(format!("it also shows at {}, which the suggestion leaves as it is", location(place)))
}
