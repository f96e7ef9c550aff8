//! `review --pr`.

use super::Scene;
use crate::support::{Cli, Repo, assert_contains};

fn review(scene: &Scene, place: &Repo) -> Cli {
    scene.github.serve(place.cli().model(&scene.model)).args(["review", "--pr"])
}

#[test]
fn a_number_is_a_dry_run_in_the_clone_which_stays_whole() {
    let scene = Scene::of(Repo::with_defects(2));
    let clone = scene.repo.clone_with(&["--single-branch", "--branch=main"]);
    clone.git(&["remote", "set-url", "origin", "git@127.0.0.1:acme/shop.git"]);

    let run = review(&scene, &clone).args(["7", "src/file1.py"]).json().exits(0);
    assert_eq!(run.places(), ["src/file1.py:2"]);
    assert_eq!(clone.git(&["rev-parse", "--is-shallow-repository"]), "false");
    let hub = scene.github.hub();
    assert!(hub.comments.is_empty() && hub.reviews.is_empty());
}

#[test]
fn a_url_posts_from_anywhere_and_shares_its_state_with_the_action() {
    let scene = Scene::of(Repo::with_defects(1));
    let url = format!("{}/acme/shop/pull/7/files", scene.github.hub().url);
    review(&scene, &Repo::without_git()).args([&url, "--post"]).run().exits(0);
    assert_eq!(scene.github.hub().thread_places(), ["src/file0.py:2"]);
    assert_eq!(scene.review(&[]).exits(0).model_requests, 0);

    scene.github.hub().read_only = true;
    let refused = review(&scene, &Repo::without_git()).args([&url, "--post"]).json().exits(3);
    assert_eq!(refused.places(), ["src/file0.py:2"]);
}

#[test]
fn mistakes_are_explained_before_any_spending() {
    let scene = Scene::of(Repo::with_defects(1));
    let url = |number: u32| format!("{}/acme/shop/pull/{number}", scene.github.hub().url);
    let cases = [
        (vec!["7".to_owned()], "the pull request's URL"),
        (vec!["seven".to_owned()], "a number or a URL"),
        (vec![url(8)], "acme/shop#8"),
        (vec![url(7).replace("127.0.0.1", "localhost")], "GITHUB_SERVER_URL"),
        (vec![url(7), "--post".to_owned(), "src".to_owned()], "leave out the paths"),
    ];
    for (args, advice) in cases {
        assert_contains(&review(&scene, &scene.repo).args(args).run().exits(2).stderr, advice);
    }
    let keyless =
        review(&scene, &scene.repo).args([&url(7), "--post"]).env("ANTHROPIC_API_KEY", "");
    assert_contains(&keyless.run().exits(2).stderr, "--post needs a model");
    assert_contains(&scene.repo.cli().args(["review", "--post"]).run().exits(2).stderr, "--pr");
    assert!(scene.model.requests().is_empty());
}
