//! `agent-review dismiss`

use std::path::Path;

use anyhow::Result;

use super::deliver::{current_folder, print};
use super::exit::{Exit, complain};
use crate::render::short;
use crate::workflows::{dismissals, last_review};

#[derive(clap::Args)]
pub struct DismissArgs {
    /// The finding's id, or the start of it
    id: String,
    /// Why it needs no fix
    #[arg(required = true)]
    reason: Vec<String>,
}

pub fn run(args: &DismissArgs) -> Result<Exit> {
    dismiss(&args.id, &args.reason.join(" "))?;
    Ok(Exit::Done)
}

pub fn dismiss(id: &str, reason: &str) -> Result<()> {
    let finding = dismissals::dismiss(Path::new("."), id, reason)?;
    print(&format!("Dismissed {}\n", short::line(&finding, &current_folder())))?;
    let last = last_review::recall(Path::new("."), &[]);
    if let Some(number) = last.ok().and_then(|it| it.bookmark.pull_request) {
        let command = format!("/agent-review dismiss {} REASON", finding.id);
        complain(
            "note",
            &format!(
                "this holds for `fix` and your own reviews of the branch. For #{number} and `review --pr`, comment `{command}`"
            ),
        );
    }
    Ok(())
}
