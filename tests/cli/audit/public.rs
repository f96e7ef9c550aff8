//! On a public repository, only code scanning learns the details of a security finding.

use std::fs;
use std::path::Path;

use base64::Engine;
use serde_json::json;

use super::{Nightly, blind, plant, repo, with_security};
use crate::support::github::{Step, text};
use crate::support::{ModelServer, Run, assert_contains, assert_lacks};

fn public() -> Nightly {
    let nightly = Nightly::new(repo(6));
    plant(&nightly.repo, "login.py").commit("Add");
    nightly.github.hub().tracking.public = true;
    nightly
}

/// The JSON in a marker's payload.
fn unpack(word: &str) -> Option<String> {
    let packed = base64::prelude::BASE64_STANDARD_NO_PAD.decode(word).ok()?;
    std::io::read_to_string(flate2::read::ZlibDecoder::new(&packed[..])).ok()
}

/// The text of every file in `folder`, at any depth.
fn saved_under(folder: &Path) -> String {
    match fs::read_dir(folder) {
        Ok(children) => children.map(|child| saved_under(&child.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(folder).unwrap_or_default(),
    }
}

#[track_caller]
fn assert_nothing_leaks(nightly: &Nightly, step: &Step, run: &Run) {
    let issues = nightly
        .github
        .hub()
        .tracking
        .issues
        .iter()
        .map(|issue| text(&issue["body"]).to_owned())
        .collect::<String>();
    let payloads = issues.split_whitespace().filter_map(unpack);
    let posted = [
        payloads.collect(),
        issues.clone(),
        nightly.our_comments().concat(),
        nightly.messages().concat(),
    ];
    let state = fs::read_to_string(nightly.state().join("audit.jsonl")).unwrap_or_default();
    let private = [
        posted.concat(),
        state,
        saved_under(&step.path("home")),
        step.summary(),
        run.stderr.clone(),
        fs::read_to_string(step.output("sarif")).unwrap(),
    ];
    for seen in private {
        assert!(!seen.contains("Password bypass") && !seen.contains("login.py"), "{seen}");
    }
    // The report lists every file, whatever was found in it.
    for report in [run, &step.saved()] {
        assert_lacks(&report.stdout, "Password bypass");
        assert!(!report.places().contains(&"login.py:2".to_owned()));
    }
}

#[test]
fn details_go_to_code_scanning_only_and_survive_a_lost_cache() {
    let (nightly, model) = (public(), ModelServer::start(with_security));
    let (step, run) = nightly.run(&model, &[("VERBOSE", "true")]);
    assert_nothing_leaks(&nightly, &step, &run.exits(0));
    assert_eq!(step.output("findings"), "7");
    assert_contains(&nightly.issue(), "1 security finding: see [code scanning]");
    assert_contains(&nightly.github.hub().tracking.uploads[0].to_string(), "Password bypass");

    let idle = blind();
    nightly.night(&idle);
    assert!(idle.requests().is_empty(), "the encrypted state is read back");
    nightly.lose_cache();
    plant(&nightly.repo, "login2.py").commit("Add");
    nightly.night(&idle);
    assert_eq!((nightly.alerts().len(), nightly.our_comments().len()), (7, 0));

    let (step, run) = nightly.run(&model, &[("FULL", "true"), ("FAIL_ON", "high")]);
    assert_nothing_leaks(&nightly, &step, &run.exits(1));
    assert_contains(&nightly.our_comments()[0], "1 security finding");
}

#[test]
fn a_new_key_closes_no_alert_before_the_audit_is_complete() {
    let (nightly, model) = (public(), ModelServer::start(with_security));
    nightly.night(&model);
    for max_cost in ["0", "0", "5"] {
        nightly
            .run(&model, &[("STATE_KEY", "another-dummy-secret"), ("MAX_COST", max_cost)])
            .1
            .exits(0);
        assert_eq!(nightly.alerts().len(), 7);
        assert_contains(&nightly.issue(), "**7 open findings**");
        let shows_gap = nightly.issue().contains("1 security finding that this audit cannot read");
        assert_eq!(shows_gap, max_cost == "0");
    }
    assert_eq!(nightly.github.hub().tracking.uploads.len(), 2);
    assert!(nightly.our_comments().is_empty());
}

#[test]
fn without_code_scanning_a_security_finding_is_not_lost_in_silence() {
    let nightly = public();
    nightly.github.hub().tracking.without_scanning = true;
    let run = nightly.run(&ModelServer::start(with_security), &[]).1.exits(3);
    assert_contains(&run.stderr, "security-events: write");
}

#[test]
fn shards_hand_over_encrypted_reports_and_one_job_publishes() {
    let (nightly, model) = (public(), ModelServer::start(with_security));
    let artifacts = nightly.repo.outside("artifacts");
    let reports = [("REPORTS", artifacts.to_str().unwrap())];
    for shard in 1..=3 {
        nightly.lose_cache();
        let (step, run) = nightly.run(&model, &[("SHARD", &format!("{shard}/3"))]);
        assert_nothing_leaks(&nightly, &step, &run.exits(0));
        fs::create_dir_all(artifacts.join(shard.to_string())).unwrap();
        fs::copy(step.output("report"), artifacts.join(format!("{shard}/report.json"))).unwrap();
    }
    assert!(nightly.github.hub().tracking.issues.is_empty());

    let (step, run) = nightly.run(&model, &reports);
    assert_nothing_leaks(&nightly, &step, &run.exits(0));
    assert_eq!((nightly.alerts().len(), nightly.messages().len()), (7, 1));

    fs::remove_dir_all(artifacts.join("2")).unwrap();
    nightly.run(&model, &reports).1.exits(3);
    assert_contains(&nightly.issue(), "no report of shard 2/3");
    assert_eq!((nightly.alerts().len(), nightly.our_comments().len()), (7, 0));
}

#[test]
fn a_workflow_that_does_not_post_shows_details_only_if_it_is_known_to_be_private() {
    let model = ModelServer::start(with_security);
    // What the payload says of `private`, what GitHub says, and whether details are shown.
    let cases = [
        (Some(false), None, false),
        (Some(true), None, true),
        (None, Some(false), false),
        (None, Some(true), true),
        (None, None, false),
    ];
    for (in_payload, on_github, is_shown) in cases {
        let nightly = public();
        nightly.github.hub().tracking.public = on_github != Some(true);
        let (event, home) = (nightly.repo.outside("event.json"), nightly.repo.home());
        fs::write(&event, json!({ "repository": { "private": in_payload } }).to_string()).unwrap();
        let in_workflow = |args: &[&str]| {
            let cli = nightly.terminal(&model).env("GITHUB_ACTIONS", "true");
            let cli = if on_github.is_none() { cli.env("GITHUB_TOKEN", "expired") } else { cli };
            cli.env("GITHUB_EVENT_PATH", &event).args(args).run().exits(0)
        };
        let is_secret = |text: &str| text.contains("Password bypass");
        for command in [
            "audit --shard 1/1 --format json --output ../home/shard.json",
            "audit --full --verbose --trace ../home/trace.jsonl --format html",
            "audit",
            "report ../home/shard.json",
        ] {
            let run = in_workflow(&command.split(' ').collect::<Vec<_>>());
            let seen = [run.stdout, run.stderr, saved_under(&home)].concat();
            assert_eq!(is_secret(&seen), is_shown, "{command}: {in_payload:?} {on_github:?}");
        }
        let on_laptop = nightly.terminal(&model).args(["report", "../home/shard.json"]).run();
        assert!(is_secret(&on_laptop.exits(0).stdout));
    }
}

#[test]
fn a_terminal_shows_everything_and_a_workflow_withholds_it_from_that_report_too() {
    let (nightly, model) = (public(), ModelServer::start(with_security));
    let run = nightly.terminal(&model).args(["audit", "--post"]).json().exits(0);
    assert_contains(&run.stdout, "Password bypass");
    fs::write(nightly.repo.outside("saved.json"), run.stdout).unwrap();
    let cli = nightly.terminal(&model).env("GITHUB_ACTIONS", "true");
    assert_lacks(&cli.args(["report", "../saved.json"]).run().exits(0).stdout, "Password bypass");
}
