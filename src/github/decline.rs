//! Who waved a finding off, and whether they may.
//!
//! Every run reads the requests afresh from the pull request, so none is lost when the run that a
//! comment started is dropped, or when the summary is deleted.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Command, Error, History, Job, PullRequest, Role};
use crate::report::{Finding, State};

/// Someone's request that a finding stay quiet.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Decline {
    pub id: String,
    pub by: String,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Ruling {
    Granted,
    NoWriteAccess,
    /// The author asked, and the finding blocks their own merge.
    OwnGate,
}

impl Job<'_> {
    /// Declines those of `findings` that someone entitled asked to. Returns the ids that stay
    /// open although the author asked.
    pub(super) async fn apply_declines(
        &self,
        pull: &PullRequest,
        history: &History,
        findings: impl Iterator<Item = &mut Finding>,
    ) -> Result<Vec<String>, Error> {
        let requests = requests(pull, history).into_group_map_by(|request| request.id.clone());
        let mut refused = Vec::new();
        for finding in findings.filter(|finding| finding.state == State::Open) {
            let mut author_asked = false;
            for request in requests.get(&finding.id).into_iter().flatten() {
                let ruling = self.rule_on(pull, finding, &request.by).await?;
                author_asked |= ruling == Ruling::OwnGate;
                if ruling == Ruling::Granted {
                    finding.state = State::Declined;
                    finding.reason = Some(self.secrets.mask(&request.account()).into_owned());
                    break;
                }
            }
            if author_asked && finding.state == State::Open {
                refused.push(finding.id.clone());
            }
        }
        Ok(refused)
    }

    pub(super) async fn rule_on(
        &self,
        pull: &PullRequest,
        finding: &Finding,
        login: &str,
    ) -> Result<Ruling, Error> {
        let gates = self.settings.fail_on.is_some_and(|least| finding.severity >= least);
        Ok(match self.client.role_of(login).await? {
            Role::Reader => Ruling::NoWriteAccess,
            Role::Writer if gates && login.eq_ignore_ascii_case(&pull.author) => Ruling::OwnGate,
            Role::Writer | Role::Admin => Ruling::Granted,
        })
    }
}

impl Decline {
    fn account(&self) -> String {
        if self.reason.is_empty() {
            self.by.clone()
        } else {
            format!("{}: {}", self.by, self.reason)
        }
    }
}

/// Commands, then findings given up in an answer, then resolved threads.
fn requests(pull: &PullRequest, history: &History) -> impl Iterator<Item = Decline> {
    let unaltered = pull.all_comments().filter(|comment| comment.altered_by.is_none());
    let commands = unaltered.filter_map(|comment| match Command::parse(&comment.body)? {
        Command::Dismiss { id, reason } => Some(Decline { id, by: comment.author.clone(), reason }),
        _ => None,
    });
    let withdrawals = history.replies.iter().filter_map(|reply| reply.withdrawal.clone());
    let resolutions = history.open_threads().filter(|posted| posted.thread.resolved);
    let resolutions = resolutions.filter_map(|posted| {
        let by = posted.thread.resolved_by.clone()?;
        Some(Decline { id: posted.finding.id.clone(), by, reason: String::new() })
    });
    commands.chain(withdrawals).chain(resolutions)
}
