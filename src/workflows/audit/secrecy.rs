//! Keeps a public repository's security findings out of everything that outsiders can read.

use anyhow::{Context, Result};

use crate::findings::Seal;
use crate::forge::{ci_job, connect_in_ci};
use crate::publish::audit::AuditedBranch;
use crate::report::{Category, Finding, FindingId, Place, Report};
use crate::settings::lasting_keys;

/// The seal for what this run prints and saves. There is one in CI unless the repository is known
/// to be private, since anyone can read a public one's log, cache and artifacts.
pub async fn log_seal(branch: Option<&AuditedBranch<'_>>) -> Option<Seal> {
    let job = Some(ci_job()).filter(|job| job.is_running)?;
    let ask_host = async || Some(connect_in_ci().ok()?.repository().await.ok()?.is_private);
    match (branch, job.is_private) {
        (Some(branch), _) => branch.seal.clone(),
        (None, Some(true)) => None,
        (None, None) if ask_host().await == Some(true) => None,
        (None, _) => Some(lasting_seal().unwrap_or_else(Seal::ephemeral)),
    }
}

/// Without one, no later run can open what this one seals.
pub fn has_lasting_key() -> bool {
    lasting_keys().next().is_some()
}

/// The seal that this run's secrets give, if it has any.
pub fn seal_for(repository: &str) -> Option<Seal> {
    lasting_keys().next().map(|secret| Seal::new(&secret, repository))
}

/// The same, for the repository that the environment names.
pub fn lasting_seal() -> Option<Seal> {
    seal_for(&ci_job().repository.unwrap_or_default())
}

/// With a `seal`, encrypts the security findings of `report`. Each open one leaves a stand-in that
/// has only its severity, so that counts and `--fail-on` stay true.
pub fn withhold(mut report: Report, seal: Option<&Seal>) -> Report {
    let Some(seal) = seal else { return report };
    let (hidden, mut shown): (Vec<_>, Vec<_>) =
        report.all_findings().cloned().partition(Finding::is_sensitive);
    let open = hidden.iter().filter(|finding| finding.is_open() && !finding.outside);
    shown.extend(open.zip(1..).map(|(finding, number)| Finding {
        id: FindingId(format!("withheld-{number}")),
        place: Place { path: "(withheld)".to_owned(), line: 1, end_line: 1, ..Place::default() },
        severity: finding.severity,
        category: Category::Security,
        title: "A security finding".to_owned(),
        body: "This repository may be public, so the details go only to code scanning, when the audit is posted.".to_owned(),
        verified: finding.verified,
        ..Finding::default()
    }));
    report.set_findings(shown);
    // A model's account of the code can name what it found.
    report.summary = None;
    report.sealed = (!hidden.is_empty()).then(|| seal.close(&hidden));
    report
}

/// Undoes [`withhold`].
pub fn restore(mut report: Report, seal: Option<&Seal>) -> Result<Report> {
    let Some(sealed) = report.sealed.take() else { return Ok(report) };
    let hidden: Vec<Finding> = seal.and_then(|seal| seal.open(&sealed)).context(
        "its security findings are encrypted. Set GITHUB_REPOSITORY, and the same AGENT_REVIEW_STATE_KEY or model key as the audit had",
    )?;
    report.set_findings(
        report.all_findings().filter(|it| !it.is_sensitive()).cloned().chain(hidden).collect(),
    );
    Ok(report)
}
