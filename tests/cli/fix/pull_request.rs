//! `/agent-review fix`, and a pull request's findings on a laptop.

use super::{FAULTY, FIRST, MENDED, edits, finding, is_fixer, reviewing, willing};
use crate::action::Scene;
use crate::support::github::text;
use crate::support::{Cli, Reply, Repo, Request, assert_contains, assert_lacks};

/// `a.py` needs a fixer, and `b.py` has a suggestion.
fn reviewed(inputs: &[(&str, &str)], script: fn(&Request) -> Reply) -> Scene {
    let repo = Repo::with_change(&[("c.py", "x = 1\n")], &[("a.py", FIRST), ("b.py", FIRST)]);
    let findings = vec![finding("a.py", 2, FAULTY, None), finding("b.py", 2, FAULTY, Some(MENDED))];
    let scene = Scene::scripted(repo, reviewing(findings, script));
    scene.review(inputs).exits(0);
    scene
}

#[test]
fn a_fix_within_the_findings_lines_is_a_suggestion_in_its_thread() {
    let scene = reviewed(&[], willing);
    let (head, suggestion) = (scene.github.hub().head(), format!("```suggestion\n{MENDED}\n```"));
    let asked = scene
        .github
        .commented("author", &format!("/agent-review fix {}", &scene.id_of("a.py")[..5]));
    let in_thread = scene.github.replied("maintainer", "b.py", "/agent-review fix");
    for (trigger, path, requests) in [(asked, "a.py", 2), (in_thread, "b.py", 0)] {
        assert_eq!(scene.fire(&trigger, &[]).exits(0).model_requests, requests);
        let count = scene.github.hub().inline.len();
        assert_eq!(scene.fire(&trigger, &[]).exits(0).model_requests, 0);
        let hub = scene.github.hub();
        assert_eq!(
            (hub.inline.len(), &hub.inline[count - 1]["in_reply_to_id"]),
            (count, &hub.thread(path)["id"])
        );
        assert_contains(text(&hub.inline[count - 1]["body"]), &suggestion);
    }
    assert_eq!(scene.github.hub().head(), head);
    scene.review(&[]).exits(0);
    let summary = scene.github.hub().summary();
    let total = summary.split_once(" on this pull request").unwrap().0.rsplit_once('$').unwrap().1;
    assert!(
        (total.parse::<f64>().unwrap() - scene.model.meter().cost_usd).abs() < 0.006,
        "{summary}"
    );
}

#[test]
fn any_other_fix_is_a_patch_whose_text_stays_text() {
    let scene = reviewed(&[], |request| match is_fixer(request) {
        true => edits(&[("a.py", FAULTY, MENDED), ("c.py", "x = 1", "x = '''\n```\n@owner\n'''")]),
        false => willing(request),
    });
    let answer = |who: &str, command: &str| {
        scene.fire(&scene.github.commented(who, command), &[]).exits(0);
        text(&scene.github.hub().comments.last().unwrap()["body"]).to_owned()
    };
    let command = format!("/agent-review fix {}", scene.id_of("a.py"));
    assert_eq!(answer("stranger", &command), command);
    let body = answer("author", &command);
    let patch = body.split("````").nth(1).unwrap().strip_prefix("diff\n").unwrap();
    scene.repo.write("../fix.patch", patch).git(&["apply", "../fix.patch"]);
    assert_contains(&scene.repo.read("c.py"), "@owner");

    assert_contains(&answer("author", "/agent-review fix 00000000"), "has the ID `00000000`");
    assert_contains(&answer("author", "/agent-review fix"), "Which finding?");
}

fn laptop(scene: &Scene, clone: &Repo) -> Cli {
    scene.github.hub().identity = "developer";
    let url = format!("{}/acme/shop/pull/7", scene.github.hub().url);
    scene.github.serve(clone.cli()).args(["review", "--pr", &url])
}

#[test]
fn a_developer_sees_the_bots_review_for_nothing_and_fixes_it_in_the_branch() {
    let scene = reviewed(&[("model", "claude-opus-5-6"), ("name", "strict")], willing);
    let (dismissed, open) = (scene.id_of("a.py"), scene.id_of("b.py"));
    scene
        .github
        .hub()
        .comment("maintainer", &format!("/agent-review dismiss {dismissed} never empty"));
    let clone = scene.repo.clone_with(&["--branch=main"]);
    clone.git(&["remote", "set-url", "origin", "git@127.0.0.1:acme/shop.git"]);

    let (requests, comments) = (scene.model.requests().len(), scene.github.hub().comments.clone());
    let run = laptop(&scene, &clone).model(&scene.model).run().exits(0);
    for part in
        [&open, "by github-actions[bot]", &format!("[{dismissed}] (maintainer: never empty)")]
    {
        assert_contains(&run.stdout, part);
    }
    laptop(&scene, &clone).arg("--fail-on=high").run().exits(1);
    assert!(scene.model.requests().len() == requests && scene.github.hub().comments == comments);

    assert_contains(
        &clone.cli().args(["fix", "--all"]).run().exits(2).stderr,
        "Check out its branch",
    );
    clone.switch("feature").cli().args(["fix", "--all"]).run().exits(0);
    assert_eq!(clone.git(&["status", "--porcelain"]), " M b.py");
    assert_contains(
        &clone.cli().args(["dismiss", &open, "why"]).run().exits(0).stderr,
        "For #7 and `review --pr`",
    );
}

#[test]
fn only_the_named_identity_is_believed() {
    let scene = reviewed(&[], willing);
    let shown = |args: &[&str]| laptop(&scene, &scene.repo).args(args).json().places().len();
    assert_eq!((shown(&[]), shown(&["--bot=other[bot]"])), (2, 0));
    {
        let mut hub = scene.github.hub();
        let hub = &mut *hub;
        for comment in hub.comments.iter_mut().chain(&mut hub.inline) {
            comment["user"] = serde_json::json!({"login": "github-actions", "type": "User"});
        }
    }
    assert_eq!((shown(&[]), shown(&["--bot=GitHub-Actions"])), (0, 2));
}

#[test]
fn after_a_push_that_the_bot_has_not_seen_only_the_new_file_is_paid_for() {
    let scene = reviewed(&[], willing);
    scene.push(&[("d.py", "y = 2\n")]);
    let run = laptop(&scene, &scene.repo).model(&scene.model).json().exits(0);
    assert_eq!(run.places(), ["a.py:2", "b.py:2"]);
    assert_eq!(scene.model.requests().last().unwrap().assigned(), ["d.py"]);
    assert_lacks(&run.stdout, "This is the review of");
}
