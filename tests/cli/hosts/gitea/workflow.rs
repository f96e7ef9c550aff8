//! The workflow that `init` writes for Gitea.

use serde_json::json;

use super::{BOT, GiteaDesk, OnGitea, REPOSITORY};
use crate::action::defective;
use crate::hosts::TestHost;
use crate::hosts::scenarios::ANSWER;
use crate::support::cli::isolated;
use crate::support::gitea::{GiteaTask, ROOT};
use crate::support::{API_KEY, ModelServer, Repo, assert_contains, assert_lacks};

const STEP: &str = "Run agent-review";

#[test]
fn init_sees_the_host_and_keeps_the_folder_of_workflows_in_use() {
    let repo = Repo::with_change(&[], &[("a.py", "a = 1\n")]);
    repo.git(&["remote", "add", "origin", "git@codeberg.org:acme/shop.git"]);
    let said = repo.cli().args(["init", "--fail-on=high"]).run().exits(0).stdout;
    ["Wrote .gitea/workflows/agent-review.yml", "AGENT_REVIEW_TOKEN", "`agent-review`"]
        .iter()
        .for_each(|part| assert_contains(&said, part));
    let workflow = repo.read(".gitea/workflows/agent-review.yml");
    assert_contains(&workflow, "AGENT_REVIEW_FAIL_ON: \"high\"");

    repo.git(&["remote", "set-url", "origin", "https://git.example.com/acme/shop.git"]);
    let init = || repo.cli().args(["init", "--audit"]).run().exits(0).stdout;
    assert_contains(&init(), "Wrote .gitea/workflows/agent-review-audit.yml");
    std::fs::remove_dir_all(repo.root().join(".gitea")).unwrap();
    assert_contains(&init(), "If git.example.com is not GitHub");

    for folder in [".github/workflows", ".forgejo/workflows"] {
        let repo = Repo::with_change(&[], &[(&format!("{folder}/test.yml"), "on: push\n")]);
        let run = repo.cli().args(["init", "--host=Forgejo"]).run().exits(0);
        assert_contains(&run.stdout, &format!("Wrote {folder}/agent-review.yml"));
    }
}

#[test]
fn doctor_checks_the_workflow() {
    let repo = Repo::with_change(&[], &[("a.py", "a = 1\n")]);
    repo.cli().args(["init", "--host=gitea", "--fail-on=high"]).run().exits(0);
    repo.commit("Add the reviewer");
    let doctor = || repo.cli().args(["doctor", "--engine=none"]).run();
    let said = doctor().exits(0).stdout;
    ["YOUR_ORG is a placeholder", "GITEA_TOKEN is not set"]
        .iter()
        .for_each(|it| assert_contains(&said, it));

    let file = ".gitea/workflows/agent-review.yml";
    let broken = repo.read(file).replace("\"high\"", "hgih").replace("GITEA_TOKEN:", "TOKEN:");
    repo.write(file, broken.replace("ANTHROPIC_API_KEY:", "KEY:")).commit("Break it");
    let said = doctor().exits(2).stdout;
    for remedy in ["Correct it under `env:`", "The step has no token", "Add `ANTHROPIC_API_KEY: $"]
    {
        assert_contains(&said, remedy);
    }
}

fn publish_release(OnGitea { server, .. }: &OnGitea) {
    // A script stands in for the program, which is too large to pack in every run.
    let program = format!("#!/bin/sh\nexec {} \"$@\"\n", env!("CARGO_BIN_EXE_agent-review"));
    let files = Repo::without_git();
    files.write("agent-review", program);
    let target = format!("{}-unknown-linux-musl", std::env::consts::ARCH);
    let pack = format!("chmod +x agent-review && bash \"$0\" agent-review {target} out");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/action/package.sh");
    let packed = isolated("sh", &files.root(), &files.home()).args(["-c", &pack, script]).status();
    assert!(packed.unwrap().success());
    server.api(ROOT, "POST /orgs/acme/repos", json!({ "name": "tools", "auto_init": true }));
    let release = server.api(ROOT, "POST /repos/acme/tools/releases", json!({ "tag_name": "v1" }));
    for file in std::fs::read_dir(files.root().join("out")).unwrap() {
        server.upload(
            &format!("/repos/acme/tools/releases/{}/assets", release["id"]),
            &file.unwrap().path(),
        );
    }
}

/// Runs the job with `act`, on which Gitea's runner is built, and returns its log.
fn run_workflow(host: &OnGitea, task: &GiteaTask, model: &ModelServer) -> String {
    let job = Repo::empty();
    job.write("workflow.yml", task.workflow()).write("event.json", task.event().to_string());
    job.git(&["remote", "add", "origin", &host.clone_url()]);
    job.commit("Start");
    let mut act = isolated("act", &job.root(), &job.home());
    act.args([task.name(), "-W", "workflow.yml", "-e", "event.json", "--no-cache-server"]);
    act.args(["-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket=-"]);
    act.args([
        "--action-offline-mode",
        "--artifact-server-addr=127.0.0.1",
        "--cache-server-addr=127.0.0.1",
    ]);
    act.env("ACT_DISABLE_VERSION_CHECK", "1");
    let release = format!("{}/acme/tools/releases/download/v1", host.server.url);
    act.args([
        format!("--env=GITHUB_SERVER_URL={}", host.server.url),
        format!("--env=GITHUB_REPOSITORY={REPOSITORY}"),
        format!("--env=ANTHROPIC_BASE_URL={}", model.url()),
        "--env=GITEA_ACTIONS=true".to_owned(),
        format!("--var=AGENT_REVIEW_RELEASE_URL={release}"),
        format!("--secret=AGENT_REVIEW_TOKEN={}", task.secret("AGENT_REVIEW_TOKEN")),
        format!("--secret=ANTHROPIC_API_KEY={API_KEY}"),
        "--secret=GITHUB_TOKEN=unused".to_owned(),
    ]);
    let cache = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/runner/cache");
    act.args([
        format!("--local-repository=actions/cache@v4={cache}"),
        format!("--env=CACHE_RULES={cache}/scopes.sh"),
        format!("--env=STORE={}", host.folders.path().display()),
        format!("--env=GITHUB_RUN_ID={}", fastrand::u32(..)),
        format!("--env=SHA_REF={}", task.context("sha")),
        "--env=DAY=0".to_owned(),
    ]);
    let output = act.output().unwrap();
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{log}");
    log
}

#[test]
#[ignore = "needs Gitea and act"]
fn the_workflow_downloads_the_program_reviews_and_skips_its_own_comments() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let (host, server) = (&desk.host, &desk.host.server);
    publish_release(host);
    run_workflow(host, host.pushed.borrow().as_ref().unwrap(), &desk.model);
    assert_eq!(desk.places(), ["a.py:2"]);
    let own = host.runner.task(server, |task| task.event()["comment"]["user"]["login"] == BOT);
    assert_lacks(&run_workflow(host, &own, &desk.model), STEP);

    host.write_on_line("maintainer", &host.opening_on("a.py"), "Why?", true);
    run_workflow(host, &host.task_of_comment("maintainer", "Why?"), &desk.model);
    assert_contains(host.threads()[0].comments.last().unwrap(), ANSWER);
}

#[test]
#[ignore = "needs Gitea and act"]
fn a_forks_pull_request_waits_for_its_label_and_its_comments_for_the_next_run() {
    let repo = Repo::with_defects(1);
    let (host, model) = (OnGitea::without_pull(&repo), ModelServer::planted());
    host.api("stranger", "POST /forks", json!({}));
    host.git_push(&repo, "stranger/shop", "idea");
    host.api(
        "stranger",
        "POST /pulls",
        json!({ "title": "Idea", "head": "stranger:idea", "base": "main" }),
    );
    host.number.set(1);
    let of_pull =
        |action: &str| host.runner.task(&host.server, |task| task.event()["action"] == action);
    assert_lacks(&run_workflow(&host, &of_pull("opened"), &model), STEP);
    host.api("maintainer", "POST /issues/1/comments", json!({ "body": "/agent-review help" }));
    let of_comment = of_pull("created");
    assert_eq!(of_comment.secret("AGENT_REVIEW_TOKEN"), "");
    publish_release(&host);
    assert_contains(&run_workflow(&host, &of_comment, &model), "The next run heeds the comment");

    let label =
        host.api(ROOT, "POST /labels", json!({ "name": "agent-review", "color": "#333333" }));
    host.api("maintainer", "POST /issues/1/labels", json!({ "labels": [label["id"]] }));
    run_workflow(&host, &of_pull("label_updated"), &model);
    assert_eq!(host.threads().len(), 1);
    assert_contains(&host.comments().concat(), "/agent-review full");
}

#[test]
#[ignore = "needs Gitea and act"]
fn the_audits_workflow_pays_for_a_file_once() {
    let repo = Repo::with_change(&[("a.py", &defective("a.py", 0))], &[]);
    let (host, model) = (OnGitea::without_pull(&repo), ModelServer::planted());
    publish_release(&host);
    let requests = [(); 2].map(|()| {
        run_workflow(&host, &host.task_of_audit(), &model);
        model.requests().len()
    });
    assert_eq!(requests[0], requests[1]);
    assert_contains(&host.issues().concat(), "Planted DEFECT in a.py");
}
