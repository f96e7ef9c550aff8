//! `agent-review eval`

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::deliver::save_or_print;
use super::exit::{Exit, complain};
use super::signals::cancel_on_signal;
use crate::agent::missing_key;
use crate::render::{counted, plain, safe_json};
use crate::report::Status;
use crate::review::secrets_of;
use crate::settings::{Flags, Format, Invocation};
use crate::workflows::eval::{self, Case, Scored};
use crate::workflows::{Session, check_output};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true).args(["cases", "from_history"]))]
pub struct EvalArgs {
    /// A JSON Lines file of commits and their known defects
    cases: Option<PathBuf>,
    /// Take up to N cases from this repository: commits that a later fix repaired
    #[arg(long, value_name = "N")]
    from_history: Option<NonZeroUsize>,
    /// Where the clones are: a folder, or a pattern such as 'src/{owner}/{name}'
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    repos: String,
    /// Review only the case with this id
    #[arg(long, value_name = "ID")]
    only: Vec<String>,
    /// Review each case a second time with this setting changed, such as effort=high
    #[arg(long, value_name = "KEY=VALUE")]
    compare: Vec<String>,
    /// Write the cases to this file, to check or edit them, and review nothing
    #[arg(long, value_name = "FILE")]
    save_cases: Option<PathBuf>,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: EvalArgs) -> Result<Exit> {
    let invocation = args.settings.invocation()?;
    let config = eval::todays_config(Path::new("."))?.unwrap_or_default();
    let settings = invocation.resolve(&config)?;
    let ways = args.ways(invocation, &settings.model)?;
    let cases = args.cases()?;
    if let Some(file) = &args.save_cases {
        eval::write_cases(file, &cases)?;
        say(&format!("Wrote {} to {}", counted(cases.len(), "case"), file.display()));
        return Ok(Exit::Done);
    }
    ensure!(
        matches!(settings.format, Format::Text | Format::Json),
        "eval writes text or json. Use --format text or --format json"
    );
    let cases: Vec<_> =
        cases.into_iter().map(|case| eval::locate(case, &args.repos)).try_collect()?;
    for (_, invocation) in &ways {
        if let Some(hint) = missing_key(&invocation.resolve(&config)?).filter(|_| !settings.plan) {
            bail!("eval needs a model: {hint}. For an estimate alone, add --plan");
        }
    }
    check_output(&settings)?;

    let cancel = cancel_on_signal()?;
    let review = async |input| {
        let session = Session::start(input).await?;
        session.reviewer.review(Default::default(), &cancel, &|_| {}).await
    };
    let (mut done, total) = (0, cases.len() * ways.len());
    let on_scored = |label: &str, case: &Scored| {
        done += 1;
        say(&format!("[{done}/{total}] {} with {label}: {}", case.id, case.result()));
    };
    let evaluation =
        eval::evaluate(&cases, &ways, settings.max_cost.0, &cancel, review, on_scored).await;
    let text = match settings.format {
        Format::Json => safe_json(&evaluation, true) + "\n",
        _ => evaluation.to_text(),
    };
    let text = secrets_of(&settings)?.mask(&text).into_owned();
    if let Some(fault) = save_or_print(settings.output.as_deref(), &text)? {
        complain("error", &fault);
        return Ok(Exit::Incomplete);
    }
    Ok(if evaluation.status == Status::Incomplete { Exit::Incomplete } else { Exit::Done })
}

impl EvalArgs {
    fn cases(&self) -> Result<Vec<Case>> {
        let mut cases = match (&self.cases, self.from_history) {
            (Some(file), _) => eval::read_cases(file)?,
            (None, count) => {
                let count = count.map_or(0, NonZeroUsize::get);
                let found = eval::cases_from_history(Path::new(&self.repos), count)?;
                if let Some(shortfall) = &found.shortfall {
                    complain("warning", shortfall);
                }
                found.cases
            }
        };
        if let Some(id) = self.only.iter().find(|&id| cases.iter().all(|case| case.id != *id)) {
            bail!("--only: no case has the id `{id}`");
        }
        cases.retain(|case| self.only.is_empty() || self.only.contains(&case.id));
        Ok(cases)
    }

    /// The settings as given, then with every `--compare` applied.
    fn ways(&self, given: Invocation, model: &str) -> Result<Vec<(String, Invocation)>> {
        let mut changed = given.clone();
        for setting in &self.compare {
            let (name, value) = setting.split_once('=').with_context(|| {
                format!("--compare takes KEY=VALUE, such as effort=high, and not `{setting}`")
            })?;
            changed = changed.with(name.trim(), value.trim()).context("--compare")?;
        }
        let second = (!self.compare.is_empty()).then(|| (self.compare.join(" "), changed));
        Ok(std::iter::once((model.to_owned(), given)).chain(second).collect())
    }
}

fn say(line: &str) {
    _ = writeln!(std::io::stderr(), "{}", plain(line));
}
