//! Which events lead to a review, and what happens without a key.

use serde_json::json;

use super::{Ran, Scene, defective, with_inputs};
use crate::support::github::Trigger;
use crate::support::{Repo, assert_contains, assert_lacks};

pub fn without_key(scene: &Scene, trigger: &Trigger, inputs: &[(&str, &str)]) -> Ran {
    scene.fire_with(trigger, |cli| with_inputs(cli.env("ANTHROPIC_API_KEY", ""), inputs))
}

#[test]
fn a_fork_or_dependabot_without_a_key_passes_with_a_notice() {
    let scene = Scene::of(Repo::with_defects(1));
    let mut dependabot = scene.github.pushed();
    dependabot.payload["pull_request"]["user"]["login"] = "dependabot[bot]".into();
    let mut deleted_fork = scene.github.pushed();
    deleted_fork.payload["pull_request"]["head"]["repo"] = json!(null);
    assert_contains(
        &without_key(&scene, &scene.github.pushed(), &[]).exits(2).run.stderr,
        "ANTHROPIC_API_KEY",
    );

    scene.github.hub().from_fork = true;
    scene.github.hub().read_only = true;
    for trigger in [scene.github.pushed(), dependabot, deleted_fork] {
        let ran = without_key(&scene, &trigger, &[]).exits(0);
        assert_contains(&ran.run.stderr, "::notice ");
        assert_contains(&ran.step.summary(), "Not reviewed");
        assert_eq!(ran.step.output("status"), "skipped");
        without_key(&scene, &trigger, &[("fail-on", "high")]).exits(2);
    }
}

#[test]
fn a_maintainers_command_reviews_a_fork_whose_branch_is_named_main() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.repo.switch("main").git(&["branch", "--delete", "--force", "feature"]);
    scene.github.hub().from_fork = true;

    let stranger = scene.fire(&scene.github.commented("stranger", "/agent-review"), &[]).exits(0);
    assert_eq!((stranger.model_requests, scene.github.hub().git_requests), (0, 0));
    scene
        .fire(&scene.github.commented("maintainer", "/agent-review\r\nplease take a look"), &[])
        .exits(0);
    assert_eq!(scene.github.hub().thread_places(), ["src/file0.py:2"]);
    assert_eq!(scene.github.hub().comments[1]["reaction"], "eyes");
    without_key(&scene, &scene.github.commented("maintainer", "/agent-review"), &[]).exits(2);
}

#[test]
fn full_reviews_every_file_again_and_repeats_nothing() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.review(&[]).exits(0);
    assert_eq!(
        scene.fire(&scene.github.commented("maintainer", "/agent-review"), &[]).model_requests,
        0
    );
    let full =
        scene.fire(&scene.github.commented("maintainer", "/agent-review full"), &[]).exits(0);
    assert_eq!(full.step.saved().file("src/file0.py")["status"], "reviewed");
    assert_eq!(scene.github.hub().inline.len(), 1);
}

#[test]
fn pull_request_target_and_workflow_run_review_a_fork() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.github.hub().from_fork = true;
    scene.github.hub().other_pulls = 150;
    let target = Trigger { name: "pull_request_target", ..scene.github.pushed() };
    assert_eq!(scene.fire(&target, &[]).exits(0).places(), ["src/file0.py:2"]);

    let finished = |head: &str| {
        let run = json!({ "event": "pull_request", "head_sha": head, "pull_requests": [], "head_branch": "fix/#1", "head_repository": { "owner": { "login": "author" } } });
        Trigger {
            name: "workflow_run",
            payload: json!({ "action": "completed", "workflow_run": run }),
        }
    };
    let head = scene.github.hub().head();
    assert_eq!(scene.fire(&finished(&head), &[]).exits(0).places(), ["src/file0.py:2"]);
    assert_eq!(
        scene.fire(&finished(&"1".repeat(40)), &[]).exits(0).step.output("status"),
        "skipped"
    );
}

#[test]
fn a_draft_waits_until_it_is_ready_or_asked_for() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.github.hub().draft = true;
    let draft = scene.review(&[("fail-on", "high")]).exits(0);
    assert_eq!((draft.model_requests, draft.step.output("status")), (0, "skipped".to_owned()));
    assert_eq!(scene.github.hub().head_states(), ["pending"]);

    assert_eq!(scene.review(&[("drafts", "true")]).exits(0).places().len(), 1);
    assert_eq!(
        scene.fire(&scene.github.commented("author", "/agent-review"), &[]).places().len(),
        1
    );
    scene.github.hub().draft = false;
    let mut ready = scene.github.pushed();
    ready.payload["action"] = "ready_for_review".into();
    scene.fire(&ready, &[("fail-on", "high")]).exits(1);
}

#[test]
fn other_comments_cost_no_request() {
    let scene = Scene::of(Repo::with_defects(1));
    let mut edited = scene.github.commented("maintainer", "/agent-review");
    edited.payload["action"] = "edited".into();
    let mut on_issue = scene.github.commented("maintainer", "/agent-review");
    on_issue.payload["issue"] = json!({ "number": 8 });
    let chatter = scene.github.commented("maintainer", "Should we try /agent-review?");
    for trigger in
        [edited, on_issue, chatter, scene.github.commented("helper[bot]", "/agent-review")]
    {
        assert_eq!(scene.fire(&trigger, &[]).exits(0).github_requests, [""; 0]);
    }
}

#[test]
fn checks_alone_are_posted_as_such() {
    let scene = Scene::of(Repo::with_change(
        &[],
        &[("a.py", "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> b\n")],
    ));
    let ran = without_key(&scene, &scene.github.pushed(), &[("engine", "none")]).exits(0);
    assert_eq!(ran.step.output("status"), "checks-only");
    assert_contains(&scene.github.hub().summary(), "no model reviewed");
    assert_eq!(scene.github.hub().inline.len(), 1);

    scene.github.hub().from_fork = true;
    scene.github.hub().read_only = true;
    let on_fork = without_key(&scene, &scene.github.pushed(), &[("engine", "none")]).exits(0);
    assert_contains(&on_fork.run.stderr, " file=a.py,line=1,");
}

#[test]
fn an_event_that_cannot_be_used_says_why() {
    let scene = Scene::of(Repo::with_defects(1));
    let mut option = scene.github.pushed();
    option.payload["pull_request"]["head"]["sha"] = "--all".into();
    let review = Trigger { name: "pull_request_review", ..scene.github.pushed() };
    let push = Trigger { name: "push", payload: json!({}) };
    for (trigger, why) in [
        (option, "is not a commit id"),
        (push, "Run on pull_request"),
        (review, "has nothing to do for it"),
    ] {
        let ran = scene.fire(&trigger, &[]).exits(2);
        assert_contains(&ran.run.stderr, why);
        assert_contains(&ran.step.summary(), "did not finish");
        assert_eq!(ran.step.output("status"), "incomplete");
    }
    assert_contains(&scene.repo.cli().arg("action").run().exits(2).stderr, "review --pr");
}

#[test]
fn an_event_that_gets_secrets_does_not_blame_github_for_a_missing_key() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.github.hub().from_fork = true;
    let target = Trigger { name: "pull_request_target", ..scene.github.pushed() };
    let run = json!({ "head_sha": scene.github.hub().head(), "head_repository": { "full_name": "author/shop" } });
    let finished = Trigger { name: "workflow_run", payload: json!({ "workflow_run": run }) };
    for trigger in [&target, &finished] {
        let notice = without_key(&scene, trigger, &[]).exits(0).step.summary();
        assert_contains(&notice, "its name in the workflow");
        assert_lacks(&notice, "keeps secrets");
    }
    let mut dependabot = target;
    dependabot.payload["pull_request"]["user"]["login"] = "dependabot[bot]".into();
    assert_contains(
        &without_key(&scene, &dependabot, &[]).exits(0).step.summary(),
        "keeps secrets",
    );
}

#[test]
fn a_new_base_is_reviewed_and_other_edits_are_not() {
    let repo = Repo::with_change(&[], &[("a.py", &defective("a.py", 0))]);
    let (older_base, base) = (repo.git(&["rev-parse", "main"]), repo.git(&["rev-parse", "HEAD"]));
    repo.git(&["branch", "--force", "main", &base]);
    repo.write("b.py", "x = 1\n").commit("Stacked");
    let (scene, gate) = (Scene::of(repo), [("fail-on", "high")]);
    scene.review(&gate).exits(0);
    scene.repo.git(&["branch", "--force", "main", &older_base]);
    let edit = |changes| {
        let mut edited = scene.github.pushed();
        (edited.payload["action"], edited.payload["changes"]) = ("edited".into(), changes);
        scene.fire(&edited, &gate)
    };
    assert_eq!(edit(json!({ "title": { "from": "WIP" } })).exits(0).github_requests, [""; 0]);

    let retarget = json!({ "base": { "ref": { "from": "stack" } } });
    scene.github.hub().draft = true;
    edit(retarget.clone()).exits(0);
    assert_eq!(scene.github.hub().head_states().last().unwrap(), "pending");
    scene.github.hub().draft = false;
    assert_eq!(edit(retarget).exits(1).places(), ["a.py:2"]);
    assert_eq!(scene.github.hub().head_states().last().unwrap(), "failure");
}

#[test]
fn a_run_with_no_model_tells_earlier_findings_from_the_checks() {
    let scene = Scene::of(Repo::with_defects(2));
    scene.review(&[]).exits(0);
    scene.push(&[("a.py", "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> b\n")]);
    for (input, kind) in [(("plan", "true"), "Plan"), (("engine", "none"), "Checks")] {
        let text = scene.review(&[input]).exits(0).run.stdout;
        let headline = text.lines().next().unwrap();
        let opening =
            format!("{kind} only: no model reviewed this change. The checks made 1 finding (");
        assert!(headline.starts_with(&opening), "{headline}");
        assert_contains(headline, "Earlier reviews left 2 findings (2 high).");
    }
}
