//! `agent-review fix`

mod tally;
mod walk;

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use futures::StreamExt;

use super::deliver::{print, write_out};
use super::exit::{Exit, complain};
use super::signals::cancel_on_signal;
use crate::render::{cost, painted_patch};
use crate::report::Status;
use crate::settings::Flags;
use crate::workflows::fix::FixRun;
use tally::Tally;

#[derive(clap::Args)]
pub struct FixArgs {
    /// Mend these findings without asking. The start of an id is enough
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Mend every open finding without asking
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Print a patch for `git apply`, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: FixArgs) -> Result<Exit> {
    let asks = args.ids.is_empty() && !args.all && !args.dry_run;
    ensure!(
        !asks || (std::io::stdin().is_terminal() && std::io::stdout().is_terminal()),
        "there is no terminal to ask on. Name the findings by id, or add --all or --dry-run"
    );
    let run = FixRun::start(&args.settings.invocation()?, &args.ids, true).await?;
    let (mut tally, cancel) = (Tally::new(&run, args.dry_run), cancel_on_signal()?);
    if asks {
        walk::walk(&run, &mut tally, &cancel).await?;
    } else {
        let at_once = run.session.reviewer.settings.concurrency.get() as usize;
        let mut proposals = run.proposals(at_once, &cancel);
        for finding in &run.findings {
            match proposals.next().await.filter(|_| !cancel.is_cancelled()) {
                Some(Ok(fix)) => tally.apply(finding, &fix, !args.dry_run)?,
                Some(Err(why)) => tally.refuse(finding, &why.to_string()),
                None => break,
            }
        }
    }
    if args.dry_run {
        print_patch(&tally.writer.patch()?)?;
    }

    // Mending all that a failed review found is not mending all that there is.
    let may_lack_findings = args.ids.is_empty() && run.review.status != Status::Complete;
    if may_lack_findings {
        complain(
            "warning",
            "the last review was not complete, so it may lack findings. Review again",
        );
    }
    let is_whole = tally.is_whole() && !may_lack_findings;
    let (usage, duration_ms) =
        run.finish(if is_whole { Status::Complete } else { Status::Incomplete });
    complain("fix", &tally.summary());
    if usage.requests > 0 {
        complain("cost", &cost(&usage, duration_ms));
    }
    Ok(if is_whole { Exit::Done } else { Exit::Incomplete })
}

/// A program needs the very bytes, but a terminal must not obey them.
fn print_patch(patch: &[u8]) -> Result<()> {
    match std::io::stdout().is_terminal() {
        true => print(&painted_patch(&String::from_utf8_lossy(patch))),
        false => write_out(std::io::stdout(), patch),
    }
}
