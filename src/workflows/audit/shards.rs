//! Joins saved reports into one. A part that is missing or does not belong makes it incomplete.

use itertools::Itertools;

use crate::report::{Failure, FailureKind, FileStatus, FindingState, Mode, Report, Shard, Status};

/// Each report comes with the name of its file. `None` when there is none.
pub fn merge(reports: Vec<(String, Report)>) -> Option<Report> {
    let run_of = |report: &Report| {
        let subject = &report.subject;
        (
            subject.mode,
            subject.base.clone(),
            subject.head.clone(),
            subject.shard.map(|shard| (shard.count, subject.paths.clone())),
        )
    };
    let counts = reports.iter().counts_by(|(_, report)| run_of(report));
    let run =
        reports.iter().rev().map(|(_, report)| run_of(report)).max_by_key(|run| counts[run])?;
    let (ours, strays): (Vec<_>, Vec<_>) =
        reports.into_iter().partition(|(_, report)| run_of(report) == run);

    let mut faults = strays
        .iter()
        .map(|(name, report)| {
            format!("{name} is left out: it is of another run ({})", report.subject.label)
        })
        .collect_vec();
    let shards = ours.iter().filter_map(|(_, report)| report.subject.shard).collect_vec();
    faults.extend(
        shards
            .iter()
            .duplicates()
            .map(|shard| format!("shard {shard} has two reports. Keep the one of this run")),
    );
    let all = shards
        .first()
        .into_iter()
        .flat_map(|&Shard { count, .. }| (1..=count).map(move |index| Shard { index, count }));
    let missing = all.filter(|shard| !shards.contains(shard)).collect_vec();
    if !missing.is_empty() {
        faults.push(format!(
            "there is no report of shard {}, so its files are not counted",
            missing.iter().format(", ")
        ));
    }

    let parts = ours.into_iter().map(|(_, report)| report).collect_vec();
    let is_mixed = !parts.iter().map(|part| part.status == Status::ChecksOnly).all_equal();
    faults.extend(is_mixed.then(|| "no model took part in some of the reports".to_owned()));
    let coverage = parts.iter().map(|part| part.coverage).sum::<Option<_>>();
    let is_partition = parts.len() == 1 || !shards.is_empty();
    let runs = parts
        .iter()
        .filter(|part| part.subject.mode == Mode::Audit)
        .flat_map(Report::bills)
        .collect();
    let mut merged = Report { runs, ..parts.into_iter().reduce(join)? };
    merged.coverage = coverage.filter(|_| faults.is_empty() && is_partition);
    if let Some(shard) = merged.subject.shard.take() {
        merged.subject.label = merged.subject.label.replace(&format!(", shard {shard}"), "");
    }
    settle_duplicates(&mut merged);
    faults.into_iter().for_each(|fault| merged.fail(Failure::new(FailureKind::Shard, fault)));
    Some(merged)
}

fn join(mut merged: Report, part: Report) -> Report {
    // `settle_duplicates` puts each finding back in the list that it belongs to.
    merged.findings.extend(part.all_findings().cloned());
    merged.files.extend(part.files);
    merged.usage += part.usage;
    merged.marks.extend(part.marks);
    merged.habits.extend(part.habits);
    merged.runs_left = merged.runs_left.max(part.runs_left);
    merged.duration_ms = merged.duration_ms.max(part.duration_ms);
    if part.status == Status::Incomplete {
        merged.status = Status::Incomplete;
    }
    part.failures.into_iter().for_each(|failure| merged.fail(failure));
    for stage in part.stages {
        match merged
            .stages
            .iter_mut()
            .find(|known| (known.stage, &known.model) == (stage.stage, &stage.model))
        {
            Some(known) => known.usage += stage.usage,
            None => merged.stages.push(stage),
        }
    }
    merged.plan = merged.plan.zip(part.plan).map(|(mut plan, more)| {
        plan.agents.extend(more.agents);
        plan.estimate = [plan.estimate, more.estimate].into_iter().sum();
        plan.max_cost_usd += more.max_cost_usd;
        plan
    });
    let union =
        |ours: Vec<String>, theirs: Vec<String>| ours.into_iter().chain(theirs).unique().collect();
    let is_whole = merged.subject.paths.is_empty() || part.subject.paths.is_empty();
    merged.subject.paths =
        if is_whole { Vec::new() } else { union(merged.subject.paths, part.subject.paths) };
    merged.notes = union(merged.notes, part.notes);
    merged.untracked = union(merged.untracked, part.untracked);
    merged.instructions = union(merged.instructions, part.instructions);
    merged
}

/// For a file that two reports list, keeps the entry that got further. For a finding, keeps a
/// dismissed copy if there is one, and otherwise an open one.
fn settle_duplicates(report: &mut Report) {
    let fullness =
        [FileStatus::Reviewed, FileStatus::Unchanged, FileStatus::Failed, FileStatus::Skipped];
    report.files.sort_by_cached_key(|file| {
        (file.path.clone(), fullness.iter().position(|status| *status == file.status))
    });
    report.files.dedup_by(|next, kept| next.path == kept.path);

    let all = report
        .all_findings()
        .sorted_by_key(|it| (it.state != FindingState::Dismissed, !it.is_open(), !it.verified));
    report.set_findings(
        all.unique_by(|finding| (&finding.id, &finding.place.path)).cloned().collect(),
    );
}
