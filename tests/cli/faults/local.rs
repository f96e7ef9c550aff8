//! `review` on a laptop: troubled runs between edits, one run repeated until it settles, and then a
//! clean one.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::count;
use super::invariants::Ended;
use super::model::Weather;
use super::process::Mishap;
use super::project::{Project, text_of};
use crate::claude_code::with_claude;
use crate::support::github::text;
use crate::support::{Cli, Repo, everything_in};

/// Enough for each file of a project to be paid for as often as it may be.
const RUNS_TO_SETTLE: usize = 30;

struct Laptop {
    project: Project,
    cli: fn(&Repo) -> Cli,
    story: Vec<String>,
    /// Each path and text whose finished review a run has stored.
    kept: BTreeSet<(String, String)>,
}

pub fn story(random: &mut Rng) {
    count("seeds: review");
    story_with(Repo::cli, random);
}

pub fn story_on_claude_code(random: &mut Rng) {
    count("seeds: review on Claude Code");
    story_with(|repo| with_claude(repo).env("AGENT_REVIEW_ENGINE", "claude-code"), random);
}

fn story_with(cli: fn(&Repo) -> Cli, random: &mut Rng) {
    // Only the base's copy may raise a limit.
    let project = Project::new(random, &[(".agent-review.toml", "max_cost = 900\n")]);
    let mut laptop = Laptop { project, cli, story: Vec::new(), kept: BTreeSet::new() };
    for _ in 0..random.u32(1..=3) {
        let mishap = match random.u32(..8) {
            0..3 => Mishap::signal(random, 8),
            3 => Mishap::FullDisk(random.u32(..4)),
            4 => Mishap::UnwritableCache,
            _ => Mishap::None,
        };
        laptop.review(&Weather::new(random), mishap, false);
        if random.bool() {
            laptop.story.push(laptop.project.edit(random));
        }
    }
    if random.bool() {
        let weather = Weather::steady(random);
        let settles = (0..RUNS_TO_SETTLE).any(|_| laptop.review(&weather, Mishap::None, false));
        assert!(settles, "the same run pays for ever:\n{}", laptop.story.join("\n"));
    }
    laptop.review(&Weather::default(), Mishap::None, true);
}

impl Laptop {
    /// Returns whether the review has settled: it is complete, or it paid for nothing.
    fn review(&mut self, weather: &Weather, mishap: Mishap, is_clean: bool) -> bool {
        let Self { project, story, kept, .. } = self;
        story.push(format!("review with {mishap:?}, {weather:?}"));
        let before = everything_in(&project.repo.root());
        let cli = (self.cli)(&project.repo).args(["review", "--format", "json"]);
        let (model, cli) = weather.serve(project, cli);
        let run = mishap.run(cli, || model.meter().requests as usize);
        let ended = Ended {
            report: (run.code >= 0).then(|| run.report()),
            output: format!("{}{}{}", run.stdout, run.stderr, everything_in(&project.repo.home())),
            was_signalled: matches!(mishap, Mishap::Signal(..)),
            had_memory: mishap != Mishap::UnwritableCache,
            run: &run,
            model: &model,
            weather,
            story,
        };
        ended.check(project);
        ended.require(
            everything_in(&project.repo.root()) == before,
            "the repository was written to",
        );
        let expected = if ended.is_complete() { 0 } else { 3 };
        ended.require(run.code == expected || run.code < 0, "the exit status is not the report's");
        ended.require(ended.is_complete() || !is_clean, "a clean run is incomplete");

        let as_it_is = |path: &str| Some((path.to_owned(), text_of(project.sources.get(path)?)));
        let finders = model.requests().into_iter().filter(|it| it.is_finder() && ended.had_memory);
        for path in finders.flat_map(|it| it.assigned()) {
            let is_kept = as_it_is(&path).is_some_and(|file| kept.contains(&file));
            ended.require(!is_kept, &format!("{path} was paid for twice"));
        }
        if matches!(mishap, Mishap::None | Mishap::Signal(..)) {
            let files = ended.report.iter().flat_map(|it| it["files"].as_array().unwrap());
            // A file has a reason if its finder was hurried, and other limits may then do better.
            let finished = files.filter(|it| it["status"] == "reviewed" && it["reason"].is_null());
            kept.extend(finished.filter_map(|file| as_it_is(text(&file["path"]))));
            project.remembered.extend(ended.findings().iter().map(|(tag, _)| tag.to_string()));
        }
        let has_settled = ended.is_complete() || model.meter().requests == 0;
        let outcome = ended
            .report
            .map(|it| format!("  it paid for {} and met {}", it["stages"], it["failures"]));
        story.extend(outcome);
        has_settled
    }
}
