//! The command line: one file for each command.

mod action;
mod audit;
mod bot;
mod chat;
mod completions;
mod config;
mod deliver;
mod dismiss;
mod doctor;
mod eval;
mod exit;
mod fix;
mod help;
mod init;
mod report;
mod review;
mod selection;
mod signals;
mod stats;
mod trace;
mod ui;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::settings::Flags;
use exit::{Exit, complain};

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Review a change
    Review(review::ReviewArgs),
    /// Mend findings of the last review in the work tree
    Fix(fix::FixArgs),
    /// Set a finding aside, so that local reviews do not raise it again
    Dismiss(dismiss::DismissArgs),
    /// Review whole files at a commit, paying only for what changed since the last audit
    Audit(audit::AuditArgs),
    /// Merge saved JSON reports, and render or post them
    Report(report::ReportArgs),
    /// Ask about the change and its last review
    Chat(chat::ChatArgs),
    /// Review, watch the agents and ask about the change, in the browser
    Ui(ui::UiArgs),
    /// Show the time, tokens and cost of a run, by agent and tool
    Trace(trace::TraceArgs),
    /// Show what became of the findings on recent pull requests, and their cost
    Stats(stats::StatsArgs),
    /// Score the reviewer on commits whose defects are known
    Eval(eval::EvalArgs),
    /// Read the event of a CI job, and do what it calls for
    Action(Flags),
    /// Print the settings in effect, and where each came from
    Config(config::ConfigArgs),
    /// Check the models, the repository, the config and the token, for a few cents
    Doctor(doctor::DoctorArgs),
    /// Write a CI workflow that reviews this repository, or a skill for coding agents
    Init(init::InitArgs),
    /// Print a shell's completion script
    Completions(completions::CompletionsArgs),
}

impl Command {
    /// An error means bad usage or settings, with nothing attempted.
    async fn run(self) -> Result<Exit> {
        match self {
            Self::Review(args) => review::run(args).await,
            Self::Fix(args) => fix::run(args).await,
            Self::Dismiss(args) => dismiss::run(&args),
            Self::Audit(args) => audit::run(args).await,
            Self::Report(args) => report::run(args).await,
            Self::Chat(args) => chat::run(args).await,
            Self::Ui(args) => ui::run(args).await,
            Self::Trace(args) => trace::run(args),
            Self::Stats(args) => stats::run(args).await,
            Self::Eval(args) => eval::run(args).await,
            Self::Action(flags) => action::run(flags).await,
            Self::Config(args) => config::run(&args),
            Self::Doctor(args) => doctor::run(args).await,
            Self::Init(args) => init::run(&args),
            Self::Completions(args) => completions::run(&args, help::arrange(Cli::command())),
        }
    }
}

/// The whole program.
pub fn main() -> ExitCode {
    let matches = help::arrange(Cli::command()).get_matches();
    let Cli { command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(command.run());
        // A search that an interrupted agent began is not worth waiting for.
        runtime.shutdown_background();
        outcome
    });
    let exit = outcome.unwrap_or_else(|error| {
        complain("error", &format!("{error:#}"));
        Exit::Usage
    });
    ExitCode::from(exit as u8)
}
