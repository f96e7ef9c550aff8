//! `review` on a laptop: troubled runs between edits, and then a clean one.

use fastrand::Rng;

use super::count;
use super::invariants::Ended;
use super::model::Weather;
use super::process::Mishap;
use super::project::Project;
use crate::support::everything_in;

pub fn story(random: &mut Rng) {
    count("seeds: review");
    // Only the base's copy may raise a limit.
    let mut project = Project::new(random, &[(".agent-review.toml", "max_cost = 900\n")]);
    let mut story = Vec::new();
    for _ in 0..random.u32(1..=3) {
        let mishap = match random.u32(..8) {
            0..3 => Mishap::signal(random, 8),
            3 => Mishap::FullDisk(random.u32(..4)),
            4 => Mishap::UnwritableCache,
            _ => Mishap::None,
        };
        review(&mut project, &Weather::new(random), mishap, &mut story, false);
        if random.bool() {
            story.push(project.edit(random));
        }
    }
    review(&mut project, &Weather::default(), Mishap::None, &mut story, true);
}

fn review(
    project: &mut Project,
    weather: &Weather,
    mishap: Mishap,
    story: &mut Vec<String>,
    is_clean: bool,
) {
    story.push(format!("review with {mishap:?}, {weather:?}"));
    let before = everything_in(&project.repo.root());
    let cli = project.repo.cli().args(["review", "--format", "json"]);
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
    ended.require(everything_in(&project.repo.root()) == before, "the repository was written to");
    let expected = if ended.is_complete() { 0 } else { 3 };
    ended.require(run.code == expected || run.code < 0, "the exit status is not the report's");
    ended.require(ended.is_complete() || !is_clean, "a clean run is incomplete");
    if matches!(mishap, Mishap::None | Mishap::Signal(..)) {
        project.remembered.extend(ended.findings().iter().map(|(tag, _)| tag.to_string()));
    }
}
