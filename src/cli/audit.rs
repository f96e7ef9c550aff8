//! `agent-review audit`

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tokio_util::sync::CancellationToken;

use super::Exit;
use super::deliver::deliver;
use super::session::{Session, require_model};
use super::signals::cancel_on_signal;
use crate::audit::{self, Earlier};
use crate::github::audit::Tracker;
use crate::github::{Client, Target, variable};
use crate::repo::Selection;
use crate::report::{Report, Shard, digest};
use crate::review::Prepared;
use crate::settings::Flags;
use crate::store::Store;

#[derive(clap::Args)]
pub struct Args {
    /// Audit only these files and folders
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The commit to audit (by default, HEAD)
    #[arg(long, value_name = "REF")]
    head: Option<String>,
    /// Audit only part I of N. `agent-review report` merges the parts
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Update the tracking issue and code scanning, and send alerts
    #[arg(long)]
    post: bool,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: Args) -> Result<Exit> {
    let shard = args.shard.map_or_else(shard_in_env, |shard| Ok(Some(shard)))?;
    ensure!(
        !args.post || shard.is_none(),
        "a shard is not posted alone. Save each with --format json --output FILE, then run `agent-review report --post FILE...`"
    );
    let selection = Selection::WholeTree { commit: args.head };
    let prepared =
        Prepared::load(&args.settings.invocation()?, Path::new("."), &selection, &args.paths)?;
    require_model(&prepared.settings, args.post)?;
    let (settings, cancel) = (prepared.settings.clone(), cancel_on_signal()?);
    if !args.post {
        let (session, report) = audit(prepared, shard, None, &cancel).await?;
        return Ok(session.deliver(&report));
    }
    let client = Client::new(Target::host_of(Path::new("."))?)?;
    let tracker = Tracker::open(&client, &settings, prepared.change.branch.as_deref()).await?;
    let (_, report) = audit(prepared, None, Some(&tracker), &cancel).await?;
    Ok(deliver(&for_the_log(report, &tracker), &settings))
}

pub(super) fn shard_in_env() -> Result<Option<Shard>> {
    let parse = |text: String| {
        text.parse().map_err(|why| anyhow::anyhow!("AGENT_REVIEW_SHARD is {text:?}, but {why}"))
    };
    variable("AGENT_REVIEW_SHARD").map(parse).transpose()
}

/// Audits, and with a `tracker` publishes all but a shard or a plan.
pub(super) async fn audit(
    mut prepared: Prepared,
    shard: Option<Shard>,
    tracker: Option<&Tracker<'_>>,
    cancel: &CancellationToken,
) -> Result<(Session, Report)> {
    if let Some(shard) = shard {
        audit::narrow_to_shard(&mut prepared.change, shard);
    }
    let seal = tracker.and_then(|tracker| tracker.seal.clone()).filter(|_| is_log_public());
    // The verbose log names findings.
    prepared.settings.verbose &= seal.is_none();
    let store = match variable("AGENT_REVIEW_STATE_DIR") {
        Some(folder) => Some(Store::at(Path::new(&folder).join("audit.jsonl"))),
        None => {
            let root = prepared.change.root.iter().map(|root| root.as_os_str().as_encoded_bytes());
            Store::in_cache(
                "audits",
                &digest(root.chain(prepared.settings.name.as_deref().map(str::as_bytes))),
            )
        }
    };
    let store = store.map(|store| store.sealed(seal));
    let earlier = match tracker {
        Some(tracker) => tracker.earlier().await,
        None => Earlier::default(),
    };

    let session = Session::start(prepared).await?;
    let reviewer = &session.reviewer;
    let mut report = audit::run(reviewer, store.as_ref(), &earlier, cancel).await?;
    if let Some(tracker) = tracker.filter(|_| shard.is_none() && !reviewer.settings.plan) {
        tracker.publish(&mut report, &reviewer.templates).await;
    }
    Ok((session, report))
}

/// In a public repository's workflow, anyone can read the log, the cache and the artifacts.
pub(super) fn for_the_log(report: Report, tracker: &Tracker<'_>) -> Report {
    match &tracker.seal {
        Some(seal) if is_log_public() => audit::withhold(report, seal),
        _ => report,
    }
}

pub(super) fn is_log_public() -> bool {
    ["GITHUB_ACTIONS", "GITHUB_EVENT_NAME"].into_iter().any(|name| variable(name).is_some())
}
