//! Reads reports that other runs saved, and posts a saved review on its pull request.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::audit;
use super::pull_request::LoadedPullRequest;
use super::pull_request::publishing::{Payment, publish};
use super::session::Finished;
use crate::findings::Seal;
use crate::forge::{self, CiEvent, PushEvent};
use crate::repo::work_tree_folder_files;
use crate::report::{Failure, FailureKind, Mode, REPORT_VERSION, Report, Status, digest};
use crate::review::secrets_of;
use crate::settings::{EngineChoice, FileTouch, REPOSITORY_CONFIG, Settings, read_text};

const MAX_REPORT_MIB: u64 = 256;

/// Posts `report` as the Action would have.
pub async fn post_review(
    mut loaded: LoadedPullRequest<'_>,
    mut report: Report,
) -> Result<Finished> {
    check(&report, &loaded)?;
    let receipt = digest([serde_json::to_vec(&report)?]);
    let published = match loaded.input.settings.plan {
        false => {
            publish(
                &mut loaded.context,
                &loaded.input.change,
                &mut report,
                Payment::Saved(&receipt),
            )
            .await
        }
        true => None,
    };
    Ok(Finished { published, ..Finished::saved(report, &loaded.input.settings) })
}

/// The pull request that `report` names, or else that of the CI job's event.
pub async fn pull_request_of(report: &Report) -> Result<u64> {
    let number = match (report.subject.pull_request, forge::ci_event()) {
        (Some(number), _) | (_, Ok(CiEvent::Push(PushEvent { number: Some(number), .. }))) => {
            Some(number)
        }
        (_, Ok(CiEvent::Comment(comment))) => Some(comment.number),
        (_, Ok(CiEvent::Push(PushEvent { head, branch, .. }))) => {
            forge::connect(Path::new("."))?.find_pull_request(&head, branch.as_deref()).await?
        }
        _ => None,
    };
    number.context("the report names no pull request: add --pr NUMBER")
}

/// Refuses a report that would pass for a review which the pull request has not had.
fn check(
    report: &Report,
    LoadedPullRequest { context, input, .. }: &LoadedPullRequest<'_>,
) -> Result<()> {
    let (subject, number) = (&report.subject, context.pull.number);
    let sides = (&context.comparison.merge_base, &context.pull.head);
    ensure!(
        subject.base.as_ref().zip(subject.head.as_ref()) == Some(sides),
        "the report is of {}, but #{number} is now {:.7}...{:.7}. Save a new one with \
         `agent-review review --pr {number} --format json`",
        subject.label,
        sides.0,
        sides.1
    );
    let reported = report.files.iter().map(|file| &file.path);
    ensure!(
        reported.eq(input.change.files.iter().map(|file| &file.path)),
        "the report covers only a part of #{number}. Review it again, without paths"
    );
    ensure!(
        report.status != Status::ChecksOnly || input.settings.engine == Some(EngineChoice::None),
        "no model took part in the report. To post the checks alone, add --engine none"
    );
    let mut ids = report.all_findings().flat_map(|it| [&it.id].into_iter().chain(&it.same_as));
    ensure!(
        ids.all(|id| id.len() <= 64 && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')),
        "the report has a finding whose id agent-review did not make"
    );
    Ok(())
}

/// Whether the first report among `files` is the review of a change.
pub fn is_review(files: &[PathBuf]) -> bool {
    let first = files.iter().flat_map(|file| json_files(file)).find_map(|file| read(&file).ok());
    first.is_some_and(|report| report.subject.mode == Mode::Change)
}

/// The reports as one. A file that cannot be read is a missing shard.
pub fn merged(files: &[PathBuf], seal: Option<&Seal>, settings: &Settings) -> Result<Report> {
    let load = |file: PathBuf| {
        let name = file.display().to_string();
        read(&file)
            .and_then(|report| audit::secrecy::restore(report, seal))
            .map_err(|error| format!("cannot use {name}: {error:#}"))
            .map(|report| (name, report))
    };
    let (reports, faults): (Vec<_>, Vec<_>) =
        files.iter().flat_map(|file| json_files(file)).unique().map(load).partition_result();
    let Some(mut report) = audit::merge(reports) else {
        bail!(faults.into_iter().next().unwrap_or_else(|| format!(
            "there is no .json report in {}",
            files.iter().map(|file| file.display()).format(", ")
        )));
    };
    faults.into_iter().for_each(|fault| report.fail(Failure::new(FailureKind::Shard, fault)));
    let paths = report.files.iter().map(|file| &*file.path);
    let paths = paths.chain(report.all_findings().map(|finding| &*finding.place.path));
    let commits = report.subject.base.iter().chain(&report.subject.head).map(|commit| &**commit);
    Ok(secrets_of(settings)?.with_public_names(paths.chain(commits)).mask_fields(report))
}

/// Adds to `settings` what the work tree's folders say about `report`, so that their gates hold.
pub fn add_folders(settings: &mut Settings, report: &Report) -> Result<()> {
    let touched = report.files.iter().map(|file| {
        (
            file.path.as_str(),
            file.old_path.as_deref().map_or(FileTouch::Edited, FileTouch::MovedFrom),
        )
    });
    let touched = touched.collect_vec();
    let paths = touched.iter().map(|(path, _)| *path).sorted().collect_vec();
    let mut files = work_tree_folder_files(Path::new("."), &paths)?;
    // The work tree may be the base's, and the review would have stopped at a file that stays broken.
    for file in files.iter_mut().filter(|_| report.subject.mode == Mode::Change) {
        file.is_mended =
            paths.binary_search(&&*format!("{}{REPOSITORY_CONFIG}", file.folder)).is_ok();
    }
    settings.add_folders(&files, &touched)
}

fn read(file: &Path) -> Result<Report> {
    const EXPECTED: &str = "it is not a report saved with --format json";
    let text = read_text(file, MAX_REPORT_MIB)?;
    let json: serde_json::Value = serde_json::from_str(&text).context(EXPECTED)?;
    if let Some(version) =
        json["version"].as_u64().filter(|version| *version != u64::from(REPORT_VERSION))
    {
        bail!("it has version {version}, which needs a newer agent-review");
    }
    serde_path_to_error::deserialize(json).context(EXPECTED)
}

/// `path` itself, or the JSON files anywhere under it.
fn json_files(path: &Path) -> Vec<PathBuf> {
    let Ok(children) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let is_wanted = |child: &fs::DirEntry| {
        child.file_type().is_ok_and(|kind| kind.is_dir())
            || child.path().extension().is_some_and(|ending| ending == "json")
    };
    children
        .flatten()
        .filter(is_wanted)
        .map(|child| child.path())
        .sorted()
        .flat_map(|child| json_files(&child))
        .collect()
}
