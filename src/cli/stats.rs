//! `agent-review stats`

use std::path::Path;

use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish};

use super::bot::BotArgs;
use super::config::work_tree_config;
use super::deliver::save_or_print;
use super::exit::{Exit, complain};
use crate::forge;
use crate::render::safe_json;
use crate::settings::{Flags, Format};
use crate::workflows::check_output;
use crate::workflows::stats::{self, Period, Statistics};

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Count the pull requests opened since then: 30d, 4w, 6months, or a date such as 2026-10-01
    #[arg(long, value_name = "WHEN", default_value = "30d", value_parser = Period::until_today)]
    since: Period,
    /// The repository (default: GITHUB_REPOSITORY, else this clone's remote)
    #[arg(long, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    bot: BotArgs,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: StatsArgs) -> Result<Exit> {
    let settings = args.settings.invocation()?.resolve(&work_tree_config()?)?;
    let render: fn(&Statistics) -> String = match settings.format {
        Format::Text => stats::text::render,
        Format::Json => |statistics| safe_json(statistics, true) + "\n",
        Format::Markdown => stats::markdown::render,
        Format::Html => stats::html::render,
        Format::Short | Format::Sarif | Format::Rdjsonl | Format::Codequality => {
            bail!("stats writes text, json, markdown or html. Give one of them to --format")
        }
    };
    let forge = match &args.repo {
        Some(repository) => forge::connect_to(repository, Path::new("."))?,
        None => forge::connect(Path::new("."))
            .context("cannot open this folder's repository, and --repo names no other")?,
    };
    check_output(&settings)?;

    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let on_page = move |read| spinner.set_message(format!("Reading pull requests: {read} so far"));
    let bot = args.bot.on(&*forge).context("name the account that posts the reviews with --bot")?;
    let statistics = stats::gather(&*forge, args.since, bot, on_page).await?;

    let unwritten = save_or_print(settings.output.as_deref(), &render(&statistics))?;
    let faults = Vec::from_iter(statistics.cut_short.into_iter().chain(unwritten));
    faults.iter().for_each(|fault| complain("error", fault));
    Ok(if faults.is_empty() { Exit::Done } else { Exit::Incomplete })
}
