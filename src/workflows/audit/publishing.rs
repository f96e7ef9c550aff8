//! Brings a finished audit to its store, its tracking issue, code scanning and its webhook.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::secrecy::{self, has_lasting_key, lasting_seal};
use crate::findings::{
    Delta, LastReview, ReviewState, Seal, Spent, Store, observations_of, reconcile,
    reconcile_report,
};
use crate::forge::{ForgeErrorKind, Link};
use crate::publish::Publisher;
use crate::publish::audit::{AuditIssue, AuditedBranch, Webhook, scanning};
use crate::report::{
    CommitId, Failure, FailureKind, Finding, FindingId, FindingState, Mode, Report, Status, digest,
};
use crate::settings::{cache_dir, variable};
use crate::workflows::pruning::AUDITS_FOLDER;
use crate::workflows::session::Finished;

const RECENTLY_FIXED: usize = 10;

pub struct AuditTargets<'a> {
    pub branch: Option<&'a AuditedBranch<'a>>,
    pub store: Option<Store>,
    pub webhook: Option<Webhook<'a>>,
}

/// `branch` is that of the audited commit, if known. Fails when it cannot tell whether the
/// repository is public.
pub async fn open_branch<'a>(
    publisher: Publisher<'a>,
    branch: Option<&str>,
) -> Result<AuditedBranch<'a>> {
    let name = publisher.forge.name();
    let seal = || secrecy::seal_for(name).unwrap_or_else(Seal::ephemeral);
    AuditedBranch::open(publisher, branch, seal).await
}

/// The store called `name`, or else that of the published `branch`. Each branch has its own view.
pub fn store(
    name: Option<String>,
    branch: Option<&AuditedBranch<'_>>,
    checked_out: Option<&str>,
    seal: Option<Seal>,
) -> Option<Store> {
    let of_host =
        branch.map(|branch| digest([&branch.publisher.forge.link(Link::Repository), &branch.name]));
    let journal = match variable("AGENT_REVIEW_STATE_DIR") {
        Some(folder) => Path::new(&folder).join("audit.jsonl"),
        None => cache_dir()?.join(AUDITS_FOLDER).join(name.or(of_host)?).with_extension("jsonl"),
    };
    let local = || format!("refs/heads/{}", checked_out.unwrap_or_default());
    Some(Store {
        journal,
        view: branch.map_or_else(local, |branch| branch.reference.clone()),
        seal,
    })
}

/// Publishes the merged reports of audits that other jobs ran. The result is fit for the log.
pub async fn publish_saved(mut report: Report, branch: &AuditedBranch<'_>) -> Result<Finished> {
    let commit = report.subject.head.as_deref().and_then(CommitId::parse);
    let commit = commit.filter(|_| report.subject.mode == Mode::Audit).context(
        "these are not the reports of an audit. Post a review with `agent-review report FILE --post`",
    )?;
    let Publisher { forge, settings, .. } = &branch.publisher;
    let seal = secrecy::log_seal(Some(branch)).await;
    let webhook = Webhook::from_env(
        settings.alert_on,
        forge.name().to_owned(),
        Some(*forge),
        branch.seal.is_some(),
    )?;
    if !settings.plan {
        branch.require_commit(&commit).await?;
        let store = store(None, Some(branch), None, seal.clone());
        publish(&AuditTargets { branch: Some(branch), store, webhook }, &mut report).await;
    }
    Ok(Finished::saved(secrecy::withhold(report, seal.as_ref()), settings))
}

/// Whatever cannot be published becomes a failure of `report`.
pub async fn publish(targets: &AuditTargets<'_>, report: &mut Report) {
    let unheard = save(targets.store.as_ref(), report);
    let is_unheard =
        |finding: &&Finding| unheard.as_ref().is_none_or(|ids| ids.contains(&finding.id));
    let Some(branch) = targets.branch else {
        alert(targets, report.findings.iter().filter(is_unheard).cloned().collect(), report).await;
        return;
    };
    if branch.seal.is_some() && !has_lasting_key() {
        report.notes.push("This public repository's audit state is encrypted with a key that no later run has. Set `state-key`".to_owned());
    }
    // It is read again, since a maintainer may have dismissed something during the audit.
    let mut issue = match AuditIssue::read(branch, lasting_seal).await {
        Ok(issue) => issue,
        Err(error) => {
            let all = report.is_whole().then(|| report.findings.clone());
            report.fail(error.posting("the tracking issue"));
            scan(branch, report, all).await;
            alert(targets, report.findings.iter().filter(is_unheard).cloned().collect(), report)
                .await;
            return;
        }
    };
    if let Err(failure) = require_latest(branch, report, &issue.state).await {
        return report.fail(failure);
    }

    let delta = reconcile_issue(&mut issue, report);
    // The report lists only findings in its own paths, and only the fixes that this audit found.
    let is_listed = |it: &&Finding| {
        report.subject.covers(it.home())
            && (it.state != FindingState::Fixed || delta.fixed.contains(&it.id))
    };
    let rejected = report.closed.iter().filter(|it| it.state == FindingState::Rejected);
    report
        .set_findings(issue.state.findings().filter(is_listed).chain(rejected).cloned().collect());
    let state = &mut issue.state;
    let knows_all = !state.has_gaps && !state.open().any(Finding::is_stub);
    scan(branch, report, knows_all.then(|| state.standing().cloned().collect())).await;
    // The store also records what was sent, so no alert is repeated if the issue cannot be written.
    let due = state.standing().filter(|it| state.unannounced.contains(&it.id)).filter(is_unheard);
    if alert(targets, due.cloned().collect(), report).await {
        state.unannounced.clear();
    }
    if let Err(error) = issue.write(branch, report, &delta).await {
        report.fail(error.posting("the tracking issue"));
    }
    report.notes.extend(branch.publisher.template_faults());
}

/// Stores the result, and returns the ids that the webhook has not heard of, if the store can tell.
pub fn save(store: Option<&Store>, report: &mut Report) -> Option<BTreeSet<FindingId>> {
    let mut unheard = None;
    let saved = store?.update(|state| {
        let mut state = reconcile_report(state, report);
        // If a fix in another file is undone, no new review of the finding's own file would tell.
        state.forget_closed(|it| it.state == FindingState::Fixed && !it.is_fixed_from_afar());
        let is_deleted = report.lacks();
        state.reviewed.by_path.retain(|key, _| !is_deleted(crate::report::marked_path(key)));
        unheard = Some(state.unannounced.clone());
        state
    });
    if let Err(fault) = saved {
        report.notes.push(format!(
            "The state cannot be saved ({fault}), so the next audit pays for these files again"
        ));
    }
    unheard
}

async fn require_latest(
    branch: &AuditedBranch<'_>,
    report: &Report,
    published: &ReviewState,
) -> Result<(), Failure> {
    let Some((commit, published)) = report.subject.head.as_ref().zip(published.head()) else {
        return Ok(());
    };
    match branch.is_outdated(commit, published).await.map_err(|error| error.posting("the audit"))? {
        false => Ok(()),
        true => Err(Failure::new(
            FailureKind::Posting,
            format!(
                "Nothing was published: the tracking issue is at {published:.7}, which is newer than {commit:.7}. Audit the latest commit"
            ),
        )),
    }
}

fn reconcile_issue(issue: &mut AuditIssue, report: &Report) -> Delta {
    // The issue has no room for fingerprints, and a model's summary can name a hidden finding.
    let mut observations = observations_of(report, &issue.state);
    (observations.reviewed, observations.summary) = (Vec::new(), None);
    let had_unreadable = issue.state.unreadable > 0;
    let (mut state, delta) =
        reconcile(std::mem::take(&mut issue.state), observations, &issue.dismissals);
    // The checks see every file on every run, so they have now found all of theirs again.
    state.has_gaps &=
        !(report.status == Status::ChecksOnly && had_unreadable && state.unreadable == 0);

    let fixed =
        state.findings().filter(|it| it.state == FindingState::Fixed).map(|it| it.id.clone());
    let recent =
        fixed.sorted_by_key(|id| !delta.fixed.contains(id)).take(RECENTLY_FIXED).collect_vec();
    state.forget_closed(|finding| !recent.contains(&finding.id));
    report.bills().iter().for_each(|bill| state.charge(Some(&bill.id), Spent::of(bill.cost_usd)));
    state.last = report.subject.head.clone().map(|head| LastReview {
        after_comment: 0,
        head,
        merge_base: None,
        status: report.status,
    });
    issue.state = state;
    delta
}

/// Uploads `all` open findings, if they are known.
async fn scan(branch: &AuditedBranch<'_>, report: &mut Report, all: Option<Vec<Finding>>) {
    let host = branch.publisher.forge.traits();
    let has_hidden = report.findings.iter().any(|finding| branch.hides(finding));
    let (why, is_optional) = match all {
        _ if !host.has_code_scanning && !has_hidden => return,
        _ if !host.has_code_scanning => {
            let advice =
                "Run `agent-review audit` on your own machine to read the security findings";
            (format!("{} has none. {advice}", host.name), true)
        }
        None => (
            "it waits for a complete audit, since some earlier findings are unknown".to_owned(),
            true,
        ),
        Some(findings) => match scanning::upload(branch, report, findings).await {
            Ok(()) => return,
            Err(error) => (
                error.message,
                matches!(error.kind, ForgeErrorKind::Forbidden | ForgeErrorKind::NotFound),
            ),
        },
    };
    let message = format!("Code scanning was not updated: {why}");
    // On a public repository, code scanning is the only place for security findings.
    match is_optional && !has_hidden {
        true => report.notes.push(message),
        false => report.fail(Failure::new(FailureKind::Posting, message)),
    }
}

/// Tells the webhook of the `new` findings, and returns whether they now count as announced. They
/// also do when there is no webhook, so that adding one later announces nothing stale.
async fn alert(targets: &AuditTargets<'_>, new: Vec<Finding>, report: &mut Report) -> bool {
    if let Some((webhook, commit)) = targets.webhook.as_ref().zip(report.subject.head.as_ref())
        && let Err(failure) = webhook.send(commit, new).await
    {
        report.fail(failure);
        return false;
    }
    _ = targets.store.as_ref().map(|store| store.update(ReviewState::all_announced));
    true
}
