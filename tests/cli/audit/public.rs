//! On a public repository, only code scanning learns the details of a security finding.

use std::fs;

use base64::Engine;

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
