//! `report --post`: one job reviews, and another posts.

use std::path::{Path, PathBuf};

use super::{Scene, defective};
use crate::support::github::REPOSITORY;
use crate::support::{Cli, ModelServer, Reply, Repo, assert_contains, assert_lacks};

const COMMITS: [&str; 4] = ["--base", "main", "--head", "feature"];

fn cli(scene: &Scene) -> Cli {
    scene.github.serve(scene.repo.cli()).env("GITHUB_REPOSITORY", REPOSITORY)
}

fn save(scene: &Scene, flags: &[&str]) -> PathBuf {
    let (file, review) = (scene.repo.outside("report.json"), cli(scene).arg("review").args(flags));
    std::fs::write(&file, review.model(&scene.model).json().exits(0).stdout).unwrap();
    file
}

/// It has no model key.
fn post(scene: &Scene, file: &Path) -> Cli {
    cli(scene).args(["report", "--post", "--fail-on", "high"]).arg(file)
}

#[test]
fn a_saved_review_is_posted_once_and_the_action_goes_on_from_it() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.github.hub().read_only = true;
    let file = save(&scene, &["--pr", "7"]);
    assert_contains(&post(&scene, &file).run().exits(1).stdout, "pull-requests: write");
    scene.github.hub().read_only = false;
    for _ in 0..2 {
        post(&scene, &file).run().exits(1);
        let hub = scene.github.hub();
        assert_eq!((hub.thread_places(), hub.comments.len()), (vec!["src/file0.py:2".into()], 1));
        assert_eq!(hub.head_states().last().unwrap(), "failure");
        assert_lacks(&hub.summary(), "on this pull request");
    }
    assert_eq!(scene.review(&[]).exits(0).model_requests, 0);

    scene.github.hub().resolve("maintainer", "src/file0.py");
    for _ in 0..2 {
        post(&scene, &file).run().exits(0);
    }
}

#[test]
fn a_flag_or_the_workflows_event_names_the_pull_request_of_a_local_review() {
    let scene = Scene::of(Repo::with_defects(1));
    let file = save(&scene, &COMMITS);
    assert_contains(&post(&scene, &file).run().exits(2).stderr, "add --pr NUMBER");

    let event = scene.repo.outside("event.json");
    std::fs::write(&event, scene.github.pushed().payload.to_string()).unwrap();
    let in_workflow = post(&scene, &file).env("GITHUB_EVENT_NAME", "pull_request");
    in_workflow.env("GITHUB_EVENT_PATH", event).run().exits(1);
    post(&scene, &file).args(["--pr", "7"]).run().exits(1);
    assert_eq!(scene.github.hub().thread_places(), ["src/file0.py:2"]);
}

#[test]
fn a_report_that_never_knew_an_open_finding_does_not_close_it() {
    let scene = Scene::of(Repo::with_defects(1));
    let blind = ModelServer::start(|_| Reply::findings([]));
    let file = scene.repo.outside("blind.json");
    let review = scene.repo.cli().model(&blind).arg("review").args(COMMITS);
    std::fs::write(&file, review.json().exits(0).stdout).unwrap();

    scene.review(&[]).exits(0);
    let posted = post(&scene, &file).args(["--pr", "7"]).json().exits(1);
    assert_eq!(posted.places(), ["src/file0.py:2"]);
}

#[test]
fn a_report_of_something_else_is_refused() {
    let scene = Scene::of(Repo::with_defects(2));
    let cases: [(&[&str], _); 2] =
        [(&["--pr", "7", "src/file0.py"], "only a part"), (&["--pr", "7", "--plan"], "no model")];
    for (flags, why) in cases {
        assert_contains(&post(&scene, &save(&scene, flags)).run().exits(2).stderr, why);
    }
    let old = save(&scene, &["--pr", "7"]);
    scene.push(&[("src/file0.py", &defective("src/file0.py", 3))]);
    assert_contains(&post(&scene, &old).run().exits(2).stderr, "but #7 is now");
    let hub = scene.github.hub();
    assert!(hub.comments.is_empty() && hub.statuses.is_empty());
}
