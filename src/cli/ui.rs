//! `agent-review ui`

use anyhow::Result;

use super::deliver::print;
use super::exit::{Exit, complain};
use super::selection::ChangeArgs;
use super::signals::cancel_on_signal;
use crate::settings::Flags;
use crate::ui::Server;
use crate::workflows::ChangeSource;

#[derive(clap::Args)]
pub struct UiArgs {
    /// Print the address without opening a browser
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1 (default: any free one)
    #[arg(long)]
    port: Option<u16>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: UiArgs) -> Result<Exit> {
    let (invocation, selection) = (args.settings.invocation()?, args.change.sides.selection()?);
    let target = ChangeSource { invocation, selection, paths: args.change.paths };
    let server = Server::bind(target, args.port.unwrap_or(0), cancel_on_signal()?).await?;
    print(&format!("{}\n", server.url()))?;
    complain("note", "the page is served until you press Ctrl-C");
    if !args.no_open && open::that_detached(server.url()).is_err() {
        complain("note", "no browser could be opened, so open that address yourself");
    }
    server.serve().await;
    Ok(Exit::Done)
}
