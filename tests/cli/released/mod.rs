//! What a released version stored opens whole, with the same ids, and nothing is said twice.

mod story;

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use crate::action::Scene;
use crate::audit::Nightly;
use crate::support::github::{REPOSITORY, text};
use crate::support::{ModelServer, Reply, Repo, Request, assert_contains, assert_lacks};

const OPEN: [&str; 3] = ["0f5f0abc login.py", "59008ac5 open.py", "824586f1 minor.py"];
const FIXED: &str = "eda6e00d fixed.py";
const DISMISSED: &str = "bf8d8698 dismissed.py";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/v1").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(fixture(name)).unwrap()
}

fn read_json(name: &str) -> Value {
    serde_json::from_str(&read(name)).unwrap()
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// `id path` of each finding of `report` that is in `state`.
fn in_state(report: &Value, state: &str) -> Vec<String> {
    let all = ["findings", "closed"].into_iter().flat_map(|list| report[list].as_array().unwrap());
    let named = |found: &Value| format!("{} {}", text(&found["id"]), text(&found["path"]));
    all.filter(|found| found["state"] == state).map(named).sorted().collect()
}

/// It finds nothing and rejects everything, so every finding that remains came from the fixture,
/// and was not judged again.
fn forgetful(request: &Request) -> Reply {
    if request.is_finder() { Reply::findings([]) } else { Reply::verdicts(request, |_| false) }
}

#[test]
fn an_open_pull_request_keeps_its_findings_and_gets_no_comment_twice() {
    let stored = read_json("pull-request.json");
    for (model, has_summary) in itertools::iproduct!([forgetful, story::model], [true, false]) {
        let scene = Scene::scripted(story::mend(story::faulty("feature")), model);
        let inline = stored["inline"].as_array().unwrap().clone();
        scene.github.hub().inline.clone_from(&inline);
        if has_summary {
            scene.github.hub().comments = stored["comments"].as_array().unwrap().clone();
        }
        for inputs in [&[][..], &[("effort", "high")]] {
            let report = scene.review(inputs).exits(0).step.saved().report();
            // A low finding has no inline comment from which to restore it.
            assert_eq!(in_state(&report, "open")[..2], OPEN[..2]);
            assert!(!has_summary || in_state(&report, "open") == OPEN);
            assert_eq!(in_state(&report, "fixed"), [FIXED]);
            assert_eq!(in_state(&report, "declined"), [DISMISSED]);
        }
        let hub = scene.github.hub();
        assert_eq!((&hub.inline, hub.reviews.len(), hub.comments.len()), (&inline, 0, 1));
        assert_contains(&hub.summary(), "maintainer: never empty");
        assert_contains(&hub.summary(), "on this pull request");
    }
}

#[test]
fn a_tracking_issue_or_an_audits_state_is_enough_to_go_on_from() {
    for (kind, has_cache) in itertools::iproduct!(["private", "public"], [true, false]) {
        let nightly = Nightly::new(story::mend(story::faulty("main")));
        nightly.github.hub().tracking.public = kind == "public";
        nightly.github.hub().tracking.issues.push(read_json(&format!("{kind}-issue.json")));
        if has_cache {
            write(&nightly.state().join("audit.jsonl"), &read(&format!("{kind}-audit.jsonl")));
        }
        for (model, effort) in [(forgetful as fn(&_) -> _, "medium"), (story::model, "high")] {
            nightly.run(&ModelServer::start(model), &[("EFFORT", effort)]).1.exits(0);
            assert_eq!(nightly.alerts(), ["login.py", "minor.py", "open.py"]);
            assert_eq!((nightly.our_comments().len(), nightly.messages().len()), (0, 0));
            let issue = nightly.issue();
            for part in ["**3 open findings**", "`59008ac5`", "`eda6e00d`", "(never empty)"] {
                assert_contains(&issue, part);
            }
            assert_eq!(issue.contains("0f5f0abc"), kind == "private");
        }
    }
}

#[test]
fn an_audits_state_opens_without_its_issue() {
    let repo = story::mend(story::faulty("main"));
    write(&repo.outside("state/audit.jsonl"), &read("private-audit.jsonl"));
    let model = ModelServer::start(forgetful);
    let audit = repo.cli().model(&model).env("AGENT_REVIEW_STATE_DIR", repo.outside("state"));
    let report = audit.arg("audit").json().exits(0).report();
    assert_eq!(in_state(&report, "open"), OPEN);
    assert_eq!(in_state(&report, "declined"), [DISMISSED]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_saved_local_review_is_continued() {
    let repo = story::mend(story::faulty("feature"));
    let name = agent_review::report::digest(["feature", repo.root().to_str().unwrap()]);
    let file = repo.home().join(format!(".cache/agent-review/reviews/{name}.jsonl"));
    write(&file, &read("local-review.jsonl"));
    let model = ModelServer::start(forgetful);
    for _ in 0..2 {
        let report = repo.cli().model(&model).arg("review").json().exits(0).report();
        assert_eq!(in_state(&report, "open"), [&OPEN[..], &[DISMISSED]].concat());
        assert_eq!(in_state(&report, "fixed"), [FIXED]);
    }
}

/// Asserts that `now` has every field of `then`, with the same value.
#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    match then {
        Value::Object(fields) => fields.iter().for_each(|(name, it)| assert_holds(&now[name], it)),
        Value::Array(items) => {
            now.as_array().unwrap().iter().zip_eq(items).for_each(|(a, b)| assert_holds(a, b));
        }
        _ => assert_eq!(now, then),
    }
}

#[test]
fn a_saved_report_is_read_whole_and_can_be_posted() {
    let scene = Scene::of(story::mend(story::faulty("feature")));
    let report = |name: &str| {
        let cli = scene.github.serve(scene.repo.cli().model(&scene.model));
        cli.env("GITHUB_REPOSITORY", REPOSITORY).arg("report").arg(fixture(name))
    };
    for name in ["report.json", "private-audit-report.json"] {
        assert_holds(&report(name).json().exits(0).report(), &read_json(name));
    }
    assert_lacks(&read("public-audit-report.json"), "0f5f0abc");
    assert_eq!(in_state(&report("public-audit-report.json").json().report(), "open"), OPEN);

    report("report.json").args(["--post", "--pr", "7"]).run().exits(0);
    assert_eq!(scene.github.hub().thread_places(), ["dismissed.py:2", "login.py:2", "open.py:2"]);
    assert_eq!(scene.id_of("open.py"), "59008ac5");
}

#[test]
fn a_trace_is_summed_up() {
    let shown = Repo::empty().cli().arg("trace").arg(fixture("trace.jsonl")).run().exits(0).stdout;
    for part in ["main...work tree, complete", "$0.0053 for 2 requests", "ReportVerdicts"] {
        assert_contains(&shown, part);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_saved_web_run_is_reopened() {
    let repo = story::faulty("feature");
    let saved = read("web-run.jsonl").replace("REPOSITORY", repo.root().to_str().unwrap());
    let [listing, run] =
        saved.lines().collect_array().unwrap().map(|it| it.parse::<Value>().unwrap());
    write(&repo.home().join(".cache/agent-review/runs/run.jsonl"), &saved);
    let ui = crate::ui::Ui::start(repo.cli(), &[]);
    assert_eq!(ui.post("/api/runs/open", serde_json::json!({ "id": listing["id"] })).0, 200);
    assert_holds(&ui.state()["run"], &run);
}

#[test]
fn a_config_means_what_it_meant() {
    let config = Repo::empty();
    let shown =
        config.cli().args(["config", "--config"]).arg(fixture("config.toml")).run().report();
    for (key, value) in read_json("config.json").as_object().unwrap() {
        assert_holds(&shown[key]["value"], value);
    }
}
