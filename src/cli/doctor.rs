//! `agent-review doctor`

use std::io::Write;
use std::path::Path;

use anyhow::{Result, anyhow, bail};

use super::config::work_tree_config;
use super::deliver::save_or_print;
use super::exit::Exit;
use super::signals::cancel_on_signal;
use crate::render::safe_json;
use crate::settings::{Dollars, Flags, Format, Invocation, RepositoryConfig};
use crate::workflows::doctor::{Breakage, Doctor};

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The ref to compare with, as in `review --base`
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The most that each model's trial may spend, in US dollars (by default 0.20 for the default
    /// model, and in proportion to its price for another)
    #[arg(long, value_name = "USD", value_parser = amount)]
    trial_cost: Option<f64>,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: DoctorArgs) -> Result<Exit> {
    let doctor = Doctor {
        dir: Path::new("."),
        invocation: args.settings.invocation(),
        // A file that cannot be read fails the check of the settings.
        config: work_tree_config().unwrap_or_default(),
        base: args.base,
        trial_cost: args.trial_cost,
    };
    let say = |line: &str| _ = writeln!(std::io::stderr(), "{line}");
    let (diagnosis, settings) = doctor.examine(&cancel_on_signal()?, say).await;

    // These two flags are obeyed even if the other settings cannot be read.
    let flag = |name| {
        let invocation = Invocation::default().with(name, args.settings.text_of(name)?).ok()?;
        invocation.resolve(&RepositoryConfig::default()).ok()
    };
    let text = match settings.or_else(|| flag("format")).map(|settings| settings.format) {
        Some(Format::Json) => safe_json(&diagnosis, true) + "\n",
        _ => diagnosis.text(),
    };
    // An `output` from any other source is where reviews go, and must not be overwritten.
    let output = flag("output").and_then(|settings| settings.output);
    if let Some(fault) = save_or_print(output.as_deref(), &text)? {
        bail!(fault);
    }
    Ok(match diagnosis.breakage() {
        None => Exit::Done,
        Some(Breakage::BadSetup) => Exit::Usage,
        Some(Breakage::Incomplete) => Exit::Incomplete,
    })
}

fn amount(text: &str) -> Result<f64> {
    Ok(Dollars::try_from(text.parse::<f64>()?).map_err(|why| anyhow!(why))?.0)
}
