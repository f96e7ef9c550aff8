//! The kinds of pipeline that run the job, and the one that its status joins.

use super::Desk;
use crate::hosts::TestHost;
use crate::support::assert_contains;
use crate::support::gitlab::PipelineKind;

fn in_pipeline(kind: PipelineKind) -> Desk {
    let desk = Desk::with_defects(&["a.py"]);
    let mut lab = desk.host.lab();
    lab.pipelines.clear();
    lab.start_pipeline(kind);
    drop(lab);
    desk
}

#[test]
fn merged_results_and_branch_pipelines_review_the_head_and_hold_the_status() {
    for kind in [PipelineKind::MergedResults, PipelineKind::Branch] {
        let desk = in_pipeline(kind);
        desk.run(desk.host.job(), 1);
        assert_eq!(desk.places(), ["a.py:2"], "{kind:?}");
        assert_contains(&desk.summary(), &desk.repo.git(&["rev-parse", "HEAD"])[..7]);
        assert_eq!(desk.host.lab().pipelines[0].states, ["pending", "failed"], "{kind:?}");
    }
}

#[test]
fn a_status_from_outside_the_pipeline_joins_that_of_the_head() {
    let desk = in_pipeline(PipelineKind::MergedResults);
    let child = desk.host.job().env("CI_PIPELINE_SOURCE", "parent_pipeline");
    desk.run(child.env("CI_PIPELINE_ID", "99"), 1);
    let laptop = desk.host.serve(desk.repo.cli());
    desk.run(laptop.args(["review", "--post", "--pr", &desk.host.url()]), 1);
    assert_eq!(desk.host.lab().pipelines[0].states, ["pending", "failed", "pending", "failed"]);
    assert_eq!((desk.places().len(), desk.host.comments().len()), (1, 1));
}

#[test]
fn a_draft_waits_and_its_pending_status_is_no_obstacle() {
    let desk = Desk::with_defects(&["a.py"]);
    desk.host.lab().current().is_draft = true;
    assert_eq!((desk.run(desk.host.job(), 0).1, desk.host.gate()), (0, "pending".into()));
    desk.host.lab().current().is_draft = false;
    desk.run(desk.host.job(), 1);
    assert_eq!(desk.host.lab().pipelines[0].states, ["pending", "failed"]);
}

#[test]
fn a_forks_pipeline_says_how_to_get_a_review() {
    let desk = Desk::with_defects(&["a.py"]);
    let from_fork = || desk.host.job().env("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", "9");
    let in_fork = from_fork().env("CI_PROJECT_ID", "9").env("CI_PROJECT_PATH", "author/shop");
    assert_contains(&desk.run(in_fork.env("GITLAB_TOKEN", ""), 2).0.stderr, "Run pipeline");
    assert!(desk.host.lab().requests.is_empty());
    desk.run(from_fork(), 1);
    assert_eq!(desk.places(), ["a.py:2"]);
}

#[test]
fn merge_trains_and_tags_are_not_reviewed() {
    let desk = Desk::with_defects(&["a.py"]);
    let train = desk.host.job().env("CI_MERGE_REQUEST_EVENT_TYPE", "merge_train");
    assert_contains(&desk.run(train, 0).0.stderr, "notice: agent-review: A merge train");
    let tag = desk.host.job().env("CI_MERGE_REQUEST_IID", "").env("CI_PIPELINE_SOURCE", "web");
    assert_contains(&desk.run(tag, 0).0.stderr, "no merge request or branch");
    assert!(desk.host.lab().requests.is_empty());
}

#[test]
fn a_missing_wrong_or_weak_token_is_named() {
    let desk = Desk::with_defects(&["a.py"]);
    for (token, said) in [("", "not protected"), ("expired", "set GITLAB_TOKEN to a valid one")] {
        assert_contains(&desk.run(desk.host.job().env("GITLAB_TOKEN", token), 2).0.stderr, said);
    }
    desk.host.lab().scopes = vec!["read_api", "read_repository"];
    assert_contains(
        &desk.run(desk.host.job(), 1).0.stderr,
        "the scope `api` and the role Developer",
    );
    desk.repo.git(&["config", "remote.origin.url", &desk.host.clone_url()]);
    let doctor = desk.host.serve(desk.repo.cli()).args(["doctor", "--engine=none"]).run();
    assert_contains(&doctor.stdout, "Make a token with the scope `api`");
}

#[test]
#[cfg(unix)]
fn the_tokens_reach_no_model_hook_or_comment() {
    use crate::support::gitlab::TOKEN;

    let (desk, of_job) = (Desk::with_defects(&["a.py"]), "dummy-token-of-the-job-itself");
    desk.push(&[("b.py", &format!("print('{TOKEN}', '{of_job}')\n"))]);
    let config = desk.repo.outside("hooks.toml");
    std::fs::write(&config, "[[hooks.PreToolUse]]\ncommand = 'env >> seen'\n").unwrap();
    let job = desk.host.job().arg("--config").arg(&config).env("CI_JOB_TOKEN", of_job);
    let clone_url = desk.host.clone_url().replace("//", &format!("//gitlab-ci-token:{of_job}@"));
    let (run, _) = desk.run(job.env("CI_REPOSITORY_URL", clone_url), 1);

    let of_hook = std::fs::read_to_string(desk.repo.outside("seen")).unwrap();
    let all =
        [desk.model.everything_sent(), of_hook, desk.summary(), run.stdout, run.stderr].concat();
    ["print(", "CI_JOB_NAME="].iter().for_each(|part| assert_contains(&all, part));
    assert!(!all.contains(TOKEN) && !all.contains(of_job));
}
