//! The pipelines that `init` writes.

use serde_json::{Value, json};

use crate::support::cli::isolated;
use crate::support::{Repo, Run, assert_contains, assert_lacks};

const MAIN: &str = ".gitlab-ci.yml";
const REVIEW: &str = ".gitlab/ci/agent-review.yml";
const AUDIT: &str = ".gitlab/ci/agent-review-audit.yml";

fn cloned_from_gitlab() -> Repo {
    let repo = Repo::empty();
    repo.git(&["config", "remote.origin.url", "git@gitlab.example.com:acme/store/shop.git"]);
    repo
}

fn init(repo: &Repo, flags: &[&str]) -> Run {
    repo.cli().args(["init", "--action=acme/agent-review@v1.2.3"]).args(flags).run()
}

fn parsed(repo: &Repo, file: &str) -> Value {
    serde_saphyr::from_str(&repo.read(file)).unwrap()
}

#[test]
fn it_writes_both_jobs_and_says_which_token_to_make() {
    let repo = cloned_from_gitlab();
    let said = init(&repo, &["--fail-on=high", "--exclude=$HOME/**"]).exits(0).stdout;
    insta::assert_snapshot!("review", format!("{said}\n{}", repo.read(REVIEW)));
    let said = init(&repo, &["--audit"]).exits(0).stdout;
    insta::assert_snapshot!("audit", format!("{said}\n{}", repo.read(AUDIT)));

    assert_contains(&init(&repo, &[]).exits(2).stderr, "--force");
    assert_lacks(&init(&repo, &["--force"]).exits(0).stdout, "your other jobs");
    assert_eq!(parsed(&repo, REVIEW)["agent-review"]["allow_failure"], true);
    assert_eq!(
        parsed(&repo, MAIN),
        json!({ "include": [{ "local": AUDIT }, { "local": REVIEW }] })
    );
}

#[test]
fn an_existing_pipeline_only_gains_an_include() {
    let entry = format!("- local: {REVIEW}");
    let job = "# Ours\nunit:\n  script: !reference [.setup, script]";
    let cases = [
        (job.to_owned(), format!("{job}\n\ninclude:\n  {entry}\n")),
        (
            format!("include: # more\n# first\n- a.yml\n\n{job}"),
            format!("include: # more\n{entry}\n# first\n- a.yml\n\n{job}"),
        ),
        (
            "include:\r\n    - a.yml\r\n".into(),
            format!("include:\r\n    {entry}\r\n    - a.yml\r\n"),
        ),
    ];
    for (before, after) in cases {
        let repo = cloned_from_gitlab();
        assert_contains(&init(repo.write(MAIN, before), &[]).exits(0).stdout, "your other jobs");
        assert_eq!(repo.read(MAIN), after);
    }
    let others: [&[u8]; 4] =
        [b"include: a.yml\n", b"include: [a.yml]", b"include:\n  local: a.yml\n", b"# caf\xe9\n"];
    for before in others {
        let repo = cloned_from_gitlab();
        let run = init(repo.write(MAIN, before), &["--force"]).exits(0);
        assert_contains(&run.stdout, &format!("Add `{entry}`"));
        assert_eq!(std::fs::read(repo.root().join(MAIN)).unwrap(), before);
    }
}

#[test]
fn the_job_is_in_a_stage_that_the_project_has() {
    for (stages, stage) in [
        ("stages: [build, test]", "test"),
        ("stages:\n  - .pre\n\n  - 'lint: all' # first\n  - ship", "lint: all"),
    ] {
        let repo = cloned_from_gitlab();
        init(repo.write(MAIN, format!("{stages}\nunit:\n  script: make\n")), &[]).exits(0);
        assert_eq!(parsed(&repo, REVIEW)["agent-review"]["stage"], stage);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_job_runs_a_download_only_if_its_checksum_holds() {
    let repo = cloned_from_gitlab();
    init(&repo, &[]).exits(0);
    let script = parsed(&repo, REVIEW)["agent-review"]["script"][0].as_str().unwrap().to_owned();
    let shell = |script: &str| {
        let mut shell = isolated("sh", &repo.root(), &repo.home());
        shell.env("PATH", "/usr/bin:/bin").env("TMPDIR", repo.home());
        shell.env("AGENT_REVIEW_RELEASE_URL", format!("file://{}", repo.root().display()));
        String::from_utf8(shell.args(["-ec", script]).output().unwrap().stdout).unwrap()
    };
    shell(
        r#"name=agent-review-$(uname -m)-unknown-linux-musl; mkdir "$name"
        printf '#!/bin/sh\necho "ran $*"' >"$name/agent-review"; chmod +x "$name/agent-review"
        tar -czf "$name.tar.gz" "$name"; sha256sum -b "$name.tar.gz" >"$name.tar.gz.sha256""#,
    );
    assert_contains(&shell(&script), "ran action");
    shell("for archive in *.tar.gz; do truncate -s +512 $archive; done");
    assert_lacks(&shell(&script), "ran");
}

#[test]
#[ignore = "needs check-jsonschema"]
fn its_pipelines_pass_gitlabs_schema() {
    let repo = cloned_from_gitlab();
    let check = || {
        let mut command = isolated("check-jsonschema", &repo.root(), &repo.home());
        command.args(["--builtin-schema=vendor.gitlab-ci", MAIN, REVIEW, AUDIT]).output().unwrap()
    };
    init(&repo, &["--audit"]).exits(0);
    for flags in [&["--force"][..], &["--force", "--fail-on=high", "--exclude=a", "--exclude=$b"]] {
        init(&repo, flags).exits(0);
        assert!(check().status.success(), "{:?}", check());
    }
    repo.write(REVIEW, repo.read(REVIEW).replace("interruptible", "interruptable"));
    assert!(!check().status.success());
}
