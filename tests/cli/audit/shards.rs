//! `--shard` and `report`.

use std::fs;

use serde_json::json;

use super::{audit, identities, plant, repo};
use crate::support::{ModelServer, Repo, Run, assert_contains};

fn save(repo: &Repo, shard: &str, name: &str) -> Run {
    let run = audit(repo, &ModelServer::planted(), &["--shard", shard]).exits(0);
    fs::create_dir_all(repo.outside("reports/deep")).unwrap();
    fs::write(repo.outside(&format!("reports/{name}.json")), &run.stdout).unwrap();
    run
}

fn report(repo: &Repo, args: &[&str]) -> Run {
    repo.cli().dir("../reports").arg("report").args(args).json()
}

#[test]
fn three_merged_shards_find_what_one_audit_finds() {
    let whole = audit(&repo(60), &ModelServer::planted(), &[]);
    let repo = repo(60);
    let shards = [save(&repo, "1/3", "a"), save(&repo, "2/3", "b"), save(&repo, "3/3", "deep/c")];
    assert!(shards.iter().all(|shard| (12..=28).contains(&shard.places().len())));

    let merged = report(&repo, &["."]).exits(0);
    assert_eq!(identities(&merged), identities(&whole));
    assert_eq!(merged.report()["coverage"], whole.report()["coverage"]);
    let requests = |run: &Run| run.report()["usage"]["requests"].as_u64().unwrap();
    assert_eq!(requests(&merged), shards.iter().map(requests).sum::<u64>());
    report(&repo, &[".", "--fail-on", "high"]).exits(1);

    plant(&repo, "a_new_file.py").commit("Add");
    let again = identities(&save(&repo, "1/3", "a"));
    assert!(
        identities(&shards[0]).iter().all(|identity| again.contains(identity)),
        "files stay in their shard"
    );
}

#[test]
fn no_list_of_findings_is_lost_in_a_merge() {
    let repo = repo(20);
    save(&repo, "1/2", "a");
    let mut second = save(&repo, "2/2", "b").report();
    let mut held_back = second["findings"].take();
    for finding in held_back.as_array_mut().unwrap() {
        finding["precedent"] = json!({ "by": "ann", "text": "It is meant." });
    }
    (second["findings"], second["held_back"]) = (json!([]), held_back.clone());
    fs::write(repo.outside("reports/b.json"), second.to_string()).unwrap();

    assert_ne!(held_back, json!([]));
    assert_eq!(report(&repo, &["."]).exits(0).report()["held_back"], held_back);
}

#[test]
fn a_missing_or_mismatched_shard_makes_the_result_incomplete() {
    let repo = repo(12);
    for (shard, name) in
        [("1/3", "a"), ("2/3", "b"), ("3/3", "c"), ("2/2", "half"), ("2/3", "twin")]
    {
        save(&repo, shard, name);
    }
    repo.commit("Later");
    save(&repo, "3/3", "later");
    fs::write(repo.outside("reports/cut.json"), r#"{"version": 1, "sta"#).unwrap();
    let cases = [
        (None, "no report of shard 3/3"),
        (Some("later.json"), "later.json is left out"),
        (Some("half.json"), "half.json is left out"),
        (Some("twin.json"), "shard 2/3 has two reports"),
        (Some("cut.json"), "cannot use cut.json"),
        (Some("absent.json"), "cannot use absent.json"),
    ];
    for (third, why) in cases {
        let merged = report(&repo, &[&["a.json", "b.json"], third.as_slice()].concat()).exits(3);
        assert_contains(&merged.stdout, why);
        assert!(merged.report()["coverage"].is_null() && !merged.places().is_empty());
    }
    assert_contains(&report(&repo, &["cut.json"]).exits(2).stderr, "not a report");
}

#[test]
fn a_part_has_a_sarif_category_of_its_own() {
    let (repo, model) = (repo(4), ModelServer::planted());
    let category = |args: &[&str]| {
        let run = repo.cli().model(&model).args(["audit", "--format", "sarif"]).args(args).run();
        run.report()["runs"][0]["automationDetails"]["id"].as_str().unwrap().to_owned()
    };
    assert_eq!(category(&["--shard", "1/2"]), "agent-review/audit-1-of-2/");
    assert_ne!(category(&["src/file0.py"]), "agent-review/audit/");
    assert_eq!([category(&[]), category(&["."])], ["agent-review/audit/"; 2]);
}

#[test]
fn a_bad_shard_is_refused() {
    let (repo, model) = (repo(1), ModelServer::planted());
    for shard in ["0/2", "3/2", "1/0", "2"] {
        assert_contains(&audit(&repo, &model, &["--shard", shard]).exits(2).stderr, "from 1 to N");
    }
    assert_contains(
        &audit(&repo, &model, &["--shard", "1/2", "--post"]).exits(2).stderr,
        "report --post",
    );
}
