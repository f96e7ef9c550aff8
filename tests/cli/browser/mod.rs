//! The page, in Chromium. Each test sets the scene, and a script in tests/browser plays the user.

mod shop;
mod wide;

use std::path::Path;

use serde_json::json;

use crate::support::cli::isolated;
use crate::support::{ModelServer, Reply, Repo, planted};
use crate::ui::Ui;

/// Runs a script with the addresses that it needs. With `SCREENSHOTS` set to a folder, it fills that.
fn play(repo: &Repo, script: &str, variables: &[(&str, &str)]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/browser");
    let browser = ["chromium", "chromium-browser", "google-chrome"]
        .iter()
        .find_map(|name| which::which(name).ok());
    let mut node = isolated("node", &folder, &repo.home());
    node.arg(script)
        .envs(variables.iter().copied())
        .env("REPO", repo.root())
        .env("COMMIT", repo.git(&["rev-parse", "HEAD"]))
        .env("CHROMIUM", browser.expect("Chromium is on PATH"));
    node.envs(std::env::var_os("SCREENSHOTS").map(|folder| ("SCREENSHOTS", folder)));
    assert!(node.status().unwrap().success(), "{script} failed");
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn a_person_reviews_watches_asks_and_reloads() {
    let (repo, model) = (shop::repo(), shop::model());
    let server = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/browser/tickets.js");
    let config = format!(
        "allowed_tools = ['mcp__tickets__lookup']\n[mcp_servers.tickets]\ncommand = 'node'\nargs = ['{server}']"
    );
    std::fs::write(repo.outside("mcp.toml"), config).unwrap();
    let ui =
        Ui::start(repo.cli().model(&model), &["--files-per-agent", "1", "--config=../mcp.toml"]);
    play(&repo, "live.js", &[("PAGE", ui.url.as_str())]);

    let saved = repo.outside("review.html");
    let review = ["review", "--full", "--files-per-agent", "1", "--format", "html", "--output"];
    repo.cli().model(&model).args(review).arg(&saved).run().exits(0);
    play(&repo, "saved.js", &[("PAGE", url::Url::from_file_path(saved).unwrap().as_str())]);
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn a_review_that_did_not_happen_never_looks_clear() {
    let (repo, model) = (shop::repo(), ModelServer::start(|_| Reply::empty().stalled()));
    let conflict = "<<<<<<< ours\na = 1\n=======\na = 2\n>>>>>>> theirs\n";
    let conflicted = Repo::with_change(&[], &[("a.py", conflict)]);
    let (stalled, keyless) =
        (Ui::start(repo.cli().model(&model), &[]), Ui::start(conflicted.cli(), &[]));
    play(
        &repo,
        "unreviewed.js",
        &[("PAGE", stalled.url.as_str()), ("KEYLESS_PAGE", keyless.url.as_str())],
    );
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn a_reader_works_through_a_large_diff_on_the_page_and_in_the_file() {
    let (repo, model) = (wide::repo(), wide::model());
    let ui = Ui::start(repo.cli().model(&model), &["--max-cost", "50"]);
    assert_eq!(ui.post("/api/review", json!({})).0, 200);
    ui.state_once("/run/phase", "finished");
    play(&repo, "reading.js", &[("PAGE", ui.url.as_str())]);

    let saved = repo.outside("review.html");
    let review = ["review", "--format", "html", "--output"];
    repo.cli().model(&model).args(review).arg(&saved).run().exits(0);
    let saved = url::Url::from_file_path(saved).unwrap();
    play(&repo, "reading.js", &[("PAGE", saved.as_str())]);
    play(&repo, "copying.js", &[("PAGE", saved.as_str())]);
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn the_page_keeps_up_with_edits_and_reruns() {
    let repo = shop::repo();
    let model = shop::moody_model(&repo);
    let ui = Ui::start(repo.cli().model(&model), &[]);
    play(&repo, "rerunning.js", &[("PAGE", ui.url.as_str())]);
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn findings_are_fixed_and_dismissed_from_their_cards() {
    let repo = shop::repo();
    let model = shop::moody_model(&repo);
    let ui = Ui::start(repo.cli().model(&model), &[]);
    play(&repo, "deciding.js", &[("PAGE", ui.url.as_str())]);
    let report = repo.cli().model(&model).arg("review").json().exits(0).report();
    let mut closed = report["closed"].as_array().unwrap().iter();
    assert!(closed.any(|it| it["state"] == "declined" && it["path"] == "src/admin.ts"));
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn a_merged_finding_does_not_count_as_rejected() {
    let (repo, model) = (Repo::with_defects(2), ModelServer::planted());
    let mut report = repo.cli().model(&model).arg("review").json().exits(0).report();
    let mut merged = report["findings"].as_array_mut().unwrap().pop().unwrap();
    merged["same_as"] = report["findings"][0]["id"].clone();
    (merged["state"], merged["reason"]) = (json!("rejected"), json!("It is the same failure."));
    report["closed"] = json!([merged]);
    repo.write("../report.json", report.to_string());
    let saved = repo.outside("review.html");
    let show = ["report", "../report.json", "--format", "html", "--output"];
    repo.cli().args(show).arg(&saved).run().exits(0);
    play(&repo, "merged.js", &[("PAGE", url::Url::from_file_path(saved).unwrap().as_str())]);
}

#[cfg(unix)]
#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn the_controls_act_once_and_say_what_is_going_on() {
    let (repo, large) = (shop::repo(), Repo::with_defects(40));
    let (model, silent) =
        (shop::moody_model(&repo), ModelServer::start(|_| Reply::empty().stalled()));
    let ui = Ui::start(repo.cli().model(&model), &[]);
    let poor = Ui::start(large.cli().model(&silent), &["--files-per-agent=1", "--max-cost=0.5"]);
    let [server, poor_server] = [&ui, &poor].map(|ui| ui.process.id().to_string());
    let pages = [("PAGE", ui.url.as_str()), ("POOR_PAGE", poor.url.as_str())];
    play(
        &repo,
        "controls.js",
        &[pages, [("SERVER", &server), ("POOR_SERVER", &poor_server)]].concat(),
    );
    ui.process.wait().exits(0);
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/browser"]
fn a_thousand_files_with_ten_thousand_events_open() {
    let repo = Repo::with_change(&[], &[]);
    for file in 0..1_000 {
        let path = format!("src/part{}/file{file}.py", file / 50);
        let mark = if file % 10 == 0 { format!("DEFECT({path}:1)") } else { String::new() };
        let lines =
            (0..40).map(|line| format!("value{file}_{line} = compute({line}, \"some text\")\n"));
        repo.write(&path, format!("# {mark}\n{}", lines.collect::<String>()));
    }
    repo.commit("Add much");
    let model = ModelServer::start(|request| match request.is_finder() && request.turn() == 1 {
        true => request.assigned().iter().fold(Reply::empty(), |reply, path| {
            (1..=3).fold(reply, |reply, offset| {
                reply.and_call("Read", json!({"file_path": path, "offset": offset}))
            })
        }),
        false => planted(request),
    });
    let ui = Ui::start(
        repo.cli().model(&model),
        &["--files-per-agent", "2", "--max-cost", "100", "--briefing-tokens", "0"],
    );
    assert_eq!(ui.post("/api/review", json!({})).0, 200);
    play(&repo, "large.js", &[("PAGE", ui.url.as_str())]);
}
