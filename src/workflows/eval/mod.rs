//! Scores the reviewer on commits whose defects are known.

mod accusation;
mod case;
mod clones;
mod code_line;
mod culprit;
mod fix_message;
mod history;
mod repair;
mod score;
mod suspects;
mod text;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use case::{Case, Defect, Lines, read_cases, write_cases};
pub use clones::{Located, locate};
pub use history::cases_from_history;
pub use score::{Evaluation, Scored};

use crate::repo::{Change, Privacy, Side, work_tree_of};
use crate::report::{FailureKind, Report, Status};
use crate::review::{ReviewInput, secrets_of};
use crate::settings::{Invocation, REPOSITORY_CONFIG, RepositoryConfig};
use score::{Totals, Variant};

const VERSION: u32 = 1;

/// Reviews each case in each of the labelled ways, one review at a time so that their times
/// compare. All of them together spend at most `max_cost` dollars.
pub async fn evaluate(
    cases: &[Located],
    ways: &[(String, Invocation)],
    max_cost: f64,
    cancel: &CancellationToken,
    review: impl AsyncFn(ReviewInput) -> Result<Report>,
    mut on_scored: impl FnMut(&str, &Scored),
) -> Evaluation {
    let variant = |(label, _): &(String, _)| Variant { label: label.clone(), ..Variant::default() };
    let mut variants: Vec<Variant> = ways.iter().map(variant).collect();
    let mut money_left = max_cost;
    for located in cases {
        for ((label, invocation), variant) in ways.iter().zip(&mut variants) {
            // An account that was refused once would fail every further review of this variant.
            let reports = variant.cases.iter().filter_map(|case| case.report.as_ref());
            let mut failures = reports.flat_map(|report| &report.failures);
            let outcome = match failures.find(|it| it.kind == FailureKind::Account) {
                _ if cancel.is_cancelled() => Err("the run was interrupted".to_owned()),
                Some(refusal) => Err(refusal.message.clone()),
                None => {
                    let reviewed =
                        async { review(prepare(located, invocation, money_left)?).await }.await;
                    reviewed.map_err(|error| format!("{error:#}"))
                }
            };
            if let Ok(report) = &outcome {
                let priced = report.stages.iter().filter_map(|stage| stage.usage.cost_usd);
                money_left = (money_left - priced.sum::<f64>()).max(0.0);
            }
            let case = Scored::new(&located.case, outcome);
            on_scored(label, &case);
            variant.cases.push(case);
        }
    }
    variants.iter_mut().for_each(|variant| variant.totals = Totals::of(&variant.cases));
    let cases = || variants.iter().flat_map(|variant| &variant.cases);
    let has = |status: &Status| cases().any(|case| case.status == *status);
    let status = [Status::Incomplete, Status::ChecksOnly].into_iter().find(has);
    Evaluation { version: VERSION, status: status.unwrap_or(Status::Complete), variants }
}

/// The config file in the work tree at `dir`, since it is today's settings that are evaluated.
pub fn todays_config(dir: &std::path::Path) -> Result<Option<RepositoryConfig>> {
    let on_disk = work_tree_of(dir).map(|root| RepositoryConfig::on_disk(&root)).transpose()?;
    Ok(on_disk.filter(|it| it.current.is_some()).map(|it| RepositoryConfig::merged(it.current)))
}

fn prepare(located: &Located, invocation: &Invocation, money_left: f64) -> Result<ReviewInput> {
    let mut resolved = None;
    let change = Change::load(&located.clone, &located.selection, &[], |files| {
        let config = match todays_config(&located.clone)? {
            Some(todays) => todays,
            None => RepositoryConfig::merged(files.read(Side::Trusted, REPOSITORY_CONFIG)?),
        };
        let secrets = secrets_of(resolved.insert(invocation.resolve(&config)?))?;
        Ok(Privacy { secrets, no_untracked: true })
    })?;
    let mut settings = resolved.context("the settings were never read")?;
    settings.max_cost.0 = settings.max_cost.0.min(money_left);
    Ok(ReviewInput::of(settings, change))
}
