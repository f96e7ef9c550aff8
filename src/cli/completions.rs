//! `agent-review completions`

use anyhow::Result;
use clap::CommandFactory;

use super::deliver::print;
use super::{Cli, Exit};

#[derive(clap::Args)]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Exit> {
    // The generator panics when it cannot write, as it could not to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
    // For bash, clap_complete spells a hyphenated name in two ways, so no command's flags match.
    print(&String::from_utf8(script)?.replace("agent__subcmd__review", "agent__review"))?;
    Ok(Exit::Done)
}
