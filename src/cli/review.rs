//! `agent-review review`

use std::path::Path;

use anyhow::{Result, ensure};

use super::bot::BotArgs;
use super::deliver::{deliver, deliver_posted};
use super::exit::{Exit, complain};
use super::selection::ChangeArgs;
use super::signals::cancel_on_signal;
use crate::forge;
use crate::publish::unnamed_reviewer;
use crate::repo::Selection;
use crate::review::ReviewInput;
use crate::settings::{Flags, Format, Invocation, Settings};
use crate::workflows::pull_request::{LoadedPullRequest, Spending};
use crate::workflows::{Finished, Session, last_review, local, require_model};

#[derive(clap::Args)]
pub struct ReviewArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// Review a pull request or a merge request
    #[arg(long, value_name = "NUMBER|URL", conflicts_with_all = ["base", "head", "staged", "commit", "diff"])]
    pr: Option<String>,
    /// Post the review on that pull request
    #[arg(long, requires = "pr")]
    post: bool,
    #[command(flatten)]
    bot: BotArgs,
    /// What a review that could not finish does to the exit status. With `warn`, as in a hook, it is 0
    #[arg(long, value_name = "ACTION", default_value = "fail", conflicts_with = "pr")]
    incomplete: WhenIncomplete,
    #[command(flatten)]
    settings: Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WhenIncomplete {
    Fail,
    Warn,
}

pub async fn run(args: ReviewArgs) -> Result<Exit> {
    let (invocation, paths) = (args.settings.invocation()?, &args.change.paths);
    if let Some(named) = &args.pr {
        return review_pull_request(&invocation, named, &args).await;
    }
    let selection = args.change.sides.selection()?;
    let mut input = ReviewInput::load(&invocation, Path::new("."), &selection, paths)?;
    let only_warns = args.incomplete == WhenIncomplete::Warn;
    input.settings.is_impatient = only_warns;
    if !only_warns {
        require_model(&input.settings, false)?;
    }

    let cancel = cancel_on_signal()?;
    let session = Session::start(input).await?;
    let report = local::review(&session.reviewer, &selection, &cancel).await?;
    let finished = session.finish(report);
    let exit = deliver(&finished);
    suggest_next_step(&finished, matches!(selection, Selection::Staged { .. }));
    if exit == Exit::Incomplete && only_warns && !cancel.is_cancelled() {
        complain(
            "warning",
            "this passes without a whole review. To stop it instead, add --incomplete fail",
        );
        return Ok(Exit::Done);
    }
    Ok(exit)
}

fn suggest_next_step(Finished { report, settings, .. }: &Finished, is_staged: bool) {
    if !report.findings.is_empty() && matches!(settings.format, Format::Text | Format::Short) {
        let then = if is_staged { " (then `git add` the edits)" } else { "" };
        let dismiss = match report.subject.pull_request {
            Some(_) => "the comment `/agent-review dismiss ID REASON`",
            None => "`agent-review dismiss ID REASON`",
        };
        complain(
            "next",
            &format!("`agent-review fix` mends findings{then}, and {dismiss} sets one aside"),
        );
    }
}

async fn review_pull_request(
    invocation: &Invocation,
    named: &str,
    args: &ReviewArgs,
) -> Result<Exit> {
    let (post, paths) = (args.post, &args.change.paths);
    ensure!(!post || paths.is_empty(), "--post covers the whole pull request: leave out the paths");
    let named = forge::connect_to_pull_request(named, Path::new("."))?;
    let cancel = cancel_on_signal()?;
    let bot = args.bot.on(&*named.forge);
    let load = LoadedPullRequest::named(&named, invocation, paths, bot.filter(|_| !post));
    let Some(loaded) = cancel.run_until_cancelled(load).await.transpose()? else {
        return Ok(Exit::Incomplete);
    };
    // Anyone can write what looks like a summary, so it is neither believed nor paid for again unasked.
    let Settings { full, plan, .. } = loaded.input.settings;
    if let Some(login) = unnamed_reviewer(&loaded.context.pull) {
        ensure!(
            bot.is_some() || post || full || plan,
            "{login} seems to have reviewed this pull request. If that is your reviewer's account, \
             pass --bot {login} to see its review for free. For a review of your own, pass --full"
        );
    }
    let finished = if loaded.has_bots_review() {
        loaded.show_bots_review().await?
    } else {
        require_model(&loaded.input.settings, post)?;
        loaded.review(post, Spending::Asked, &cancel).await?
    };
    let exit = deliver_posted(&finished);
    if let Some(checkout) = named.checkout.as_ref().filter(|_| !finished.settings.plan) {
        match last_review::keep_pull_request(checkout, &finished.report) {
            Ok(()) => suggest_next_step(&finished, false),
            Err(error) => {
                complain("note", &format!("`fix` will not know these findings: {error:#}"))
            }
        }
    }
    Ok(exit)
}
