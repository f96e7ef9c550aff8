//! `init` and `completions`: what a user runs once, while setting up.

use serde_json::{Value, json};

use crate::support::cli::isolated;
use crate::support::{Repo, assert_contains, assert_lacks};

const REVIEW: &str = ".github/workflows/agent-review.yml";
const AUDIT: &str = ".github/workflows/agent-review-audit.yml";
const BUILD: &str = ".github/workflows/agent-review-build.yml";
const VARIANTS: [(&str, &[&str]); 8] = [
    (BUILD, &[]),
    (REVIEW, &[]),
    (REVIEW, &["--fail-on=high", "--engine=claude-code", "--exclude=docs/**", "--max-cost=2"]),
    (REVIEW, &["--engine=none"]),
    (REVIEW, &["--verify-model=openai/gpt-5"]),
    (AUDIT, &["--audit"]),
    (AUDIT, &["--audit", "--shards=3"]),
    (AUDIT, &["--audit", "--shards=2", "--engine=none"]),
];

fn written(repo: &Repo, file: &str, flags: &[&str]) -> Value {
    repo.cli().arg("init").args(flags).run().exits(0);
    serde_saphyr::from_str(&repo.read(file)).unwrap()
}

#[test]
fn the_review_workflow_has_one_secret_and_the_least_permissions() {
    let workflow = written(&Repo::empty(), REVIEW, &["--action=acme/agent-review@v1"]);
    let job = &workflow["jobs"]["review"];
    assert_eq!(workflow["permissions"], json!({}));
    assert_eq!(
        job["permissions"],
        json!({ "contents": "read", "issues": "read", "pull-requests": "write" })
    );
    let with = json!({
        "anthropic-api-key": "${{ secrets.ANTHROPIC_API_KEY }}",
        "defaults": "${{ vars.AGENT_REVIEW_DEFAULTS }}",
    });
    assert_eq!(job["steps"], json!([{ "uses": "acme/agent-review@v1", "with": with }]));
    assert_eq!(
        workflow["concurrency"]["cancel-in-progress"],
        "${{ github.event.action == 'synchronize' }}"
    );
}

#[test]
fn flags_become_inputs_and_choose_the_secret() {
    let flags =
        ["--model=openai/gpt-5", "--exclude=*.{md,txt}", "--exclude=a: #b", "--max-turns=7"];
    let workflow = written(&Repo::empty(), REVIEW, &flags);
    assert_eq!(
        workflow["jobs"]["review"]["steps"][0]["with"],
        json!({
            "openai-api-key": "${{ secrets.OPENAI_API_KEY }}",
            "defaults": "${{ vars.AGENT_REVIEW_DEFAULTS }}",
            "model": "openai/gpt-5",
            "max-turns": 7,
            "exclude": "*.{md,txt}\na: #b",
        })
    );
}

#[test]
fn a_gate_in_the_config_file_gets_its_permission_and_the_merge_queue() {
    let repo = Repo::empty();
    repo.write(".agent-review.toml", "fail_on = 'high'\ntimeout = '2h'\n");
    let workflow = written(&repo, REVIEW, &[]);
    let job = &workflow["jobs"]["review"];
    assert_eq!(job["permissions"]["statuses"], "write");
    assert!(workflow["on"].get("merge_group").is_some());
    assert_eq!(job["timeout-minutes"], 150);
    assert_lacks(&repo.read(REVIEW), "fail-on");
}

#[test]
fn a_named_job_is_told_its_own_status() {
    let run = Repo::empty().cli().args(["init", "--name=sec", "--fail-on=high"]).run().exits(0);
    assert_contains(&run.stdout, "Require the status `agent-review/sec`");
}

#[test]
fn of_the_edits_only_a_new_base_starts_the_job_or_queues_with_pushes() {
    let workflow = written(&Repo::empty(), REVIEW, &[]);
    assert!(workflow["on"]["pull_request"]["types"].as_array().unwrap().contains(&json!("edited")));
    for guard in [&workflow["jobs"]["review"]["if"], &workflow["concurrency"]["group"]] {
        assert_contains(guard.as_str().unwrap(), "github.event.changes.base");
    }
}

#[test]
fn shards_cannot_write_and_one_job_publishes() {
    let jobs = &written(&Repo::empty(), AUDIT, &["--audit", "--shards=3"])["jobs"];
    assert_eq!(jobs["shard"]["strategy"]["matrix"]["shard"], json!([1, 2, 3]));
    assert_eq!(jobs["shard"]["permissions"], json!({ "contents": "read", "issues": "read" }));
    assert_eq!(jobs["shard"]["steps"][0]["with"]["shard"], "${{ matrix.shard }}/3");
    assert_eq!(jobs["audit"]["needs"], "shard");
    assert_eq!(jobs["audit"]["permissions"]["issues"], "write");
}

#[test]
fn every_input_that_it_writes_exists() {
    let action = action();
    for (file, flags) in VARIANTS {
        let workflow = written(&Repo::empty(), file, &[flags, &["--action=./"]].concat());
        let jobs = workflow["jobs"].as_object().unwrap().values();
        let steps = jobs.flat_map(|job| job["steps"].as_array().unwrap());
        for step in steps.filter(|step| step["uses"] == "./") {
            for input in step["with"].as_object().unwrap().keys() {
                assert!(action["inputs"].get(input).is_some(), "{flags:?} writes `{input}`");
            }
        }
    }
}

#[test]
fn it_writes_at_the_root_and_keeps_a_file_that_was_edited() {
    let repo = Repo::empty();
    repo.write("src/lib.rs", "");
    let run = repo.cli().dir("src").arg("init").run().exits(0);
    assert_contains(&run.stdout, "gh secret set ANTHROPIC_API_KEY");
    let fresh = repo.read(REVIEW);
    repo.cli().arg("init").run().exits(0);

    repo.write(REVIEW, "name: mine\n");
    assert_contains(&repo.cli().arg("init").run().exits(2).stderr, "--force");
    assert_eq!(repo.read(REVIEW), "name: mine\n");
    repo.cli().args(["init", "--force"]).run().exits(0);
    assert_eq!(repo.read(REVIEW), fresh);
}

#[test]
fn an_edited_build_workflow_is_kept_and_stops_no_other() {
    let repo = Repo::empty();
    repo.write(BUILD, "name: mine\n");
    let run = repo.cli().args(["init", "--audit", "--action=a/b@v2"]).run().exits(0);
    assert_contains(&run.stdout, "was kept. Check that it uses a/b@v2 too");
    assert_eq!(repo.read(BUILD), "name: mine\n");
    assert_contains(&repo.read(AUDIT), "a/b@v2");
}

#[test]
fn an_action_in_the_repository_is_checked_out_from_the_default_branch() {
    let (repo, flags) = (Repo::empty(), ["--action=./tools/review"]);
    let steps = &written(&repo, REVIEW, &flags)["jobs"]["review"]["steps"];
    assert_eq!(steps[0]["with"]["ref"], "${{ github.event.repository.default_branch }}");
    assert_eq!(steps[1]["uses"], "./tools/review");
    let build = written(&repo, BUILD, &flags);
    assert_contains(build["jobs"]["build"]["steps"][0]["uses"].as_str().unwrap(), "checkout@");
    assert!(build["on"]["push"].get("paths").is_none(), "any push may change its source");
}

#[test]
fn bad_usage_writes_nothing() {
    assert_contains(&Repo::without_git().cli().arg("init").run().exits(2).stderr, "git checkout");
    let repo = Repo::empty();
    for flag in ["--action=acme", "--action=a/b@v1\n- run: x", "--shards=3", "--fail-on=severe"] {
        repo.cli().args(["init", flag]).run().exits(2);
    }
    assert!(!repo.root().join(".github").exists());
}

#[test]
#[ignore = "needs actionlint and zizmor"]
fn its_workflows_pass_the_linters() {
    let pinned = format!("--action=acme/agent-review@{}", "a".repeat(40));
    for (file, flags) in VARIANTS {
        let repo = Repo::empty();
        written(&repo, file, &[flags, &[&pinned]].concat());
        for (linter, options) in [("actionlint", &[][..]), ("zizmor", &["--offline"])] {
            let mut command = isolated(linter, &repo.root(), &repo.home());
            let output = command.args(options).arg(file).output().unwrap();
            let said = String::from_utf8_lossy(&output.stdout);
            assert!(output.status.success(), "{linter} on {flags:?}:\n{said}");
        }
    }
}

#[test]
fn a_model_in_the_users_shell_does_not_choose_the_workflows_secret() {
    let repo = Repo::empty();
    repo.cli().arg("init").env("AGENT_REVIEW_MODEL", "compatible/local").run().exits(0);
    assert_contains(&repo.read(".github/workflows/agent-review.yml"), "secrets.ANTHROPIC_API_KEY");
}

#[test]
fn each_shell_gets_completions_for_commands_and_settings() {
    for shell in ["bash", "elvish", "fish", "powershell", "zsh"] {
        let script = Repo::without_git().cli().args(["completions", shell]).run().exits(0).stdout;
        assert_contains(&script, "init");
        assert_contains(&script, "max-cost");
    }
}

fn action() -> serde_json::Value {
    serde_saphyr::from_str(include_str!("../../action.yml")).unwrap()
}
