//! `agent-review stats`, on summaries that the Action wrote.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;
use serde_json::{Value, json};

use crate::action::{Scene, defective};
use crate::support::github::{ACTIONS_BOT, Fault, PastPull, REPOSITORY, TOKEN, text};
use crate::support::{Cli, GitHubServer, Repo, assert_contains, assert_lacks};

fn stats(scene: &Scene) -> Cli {
    scene.github.serve(scene.repo.cli()).args(["stats", "--repo", REPOSITORY])
}

fn days_ago(days: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_hours(24 * days)
}

fn merged(number: u64, comments: Vec<Value>) -> PastPull {
    let now = Timestamp::now();
    PastPull { number, state: "MERGED", created_at: now, updated_at: now, comments }
}

/// A repository with these pull requests, and the stand-in's own, which has no review.
fn with_past(past: Vec<PastPull>) -> Scene {
    let scene = Scene::of(Repo::with_defects(1));
    scene.github.hub().past = past;
    scene
}

fn comment(author: &str, body: &str) -> Value {
    json!({ "id": 1, "user": { "login": author }, "body": body })
}

/// A summary of a finished review, with `fields` laid over its stored state.
fn summary(fields: Value) -> Value {
    let spent = |usd: f64| json!({ "usd": usd, "unpriced": false });
    let mut state = json!({
        "version": 2,
        "last": { "head": "a".repeat(40), "status": "complete" },
        "spent": spent(1.0),
        "replies": { "spent": spent(0.0), "last_comment": 0 },
    });
    state.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let mut packer = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(state.to_string().as_bytes()).unwrap();
    let payload = BASE64.encode(packer.finish().unwrap());
    comment(ACTIONS_BOT, &format!("Text\n\n<!-- agent-review:v1 summary review {payload} -->"))
}

fn stored(state: &str, path: &str, title: &str, reason: &str) -> Value {
    json!({
        "id": format!("{:08x}", fastrand::u32(..)), "state": state, "reason": reason,
        "severity": "high", "category": "bug", "path": path, "line": 1, "end_line": 1,
        "title": title, "body": "", "verified": true, "source": "model",
    })
}

fn with_findings(number: u64, findings: &[Value]) -> PastPull {
    merged(number, vec![summary(json!({ "findings": findings }))])
}

fn numbers(links: &Value) -> Vec<u64> {
    links.as_array().unwrap().iter().map(|link| link["number"].as_u64().unwrap()).collect()
}

fn usd(report: &Value) -> f64 {
    report["cost"]["known_usd"].as_f64().unwrap()
}

/// The open, fixed and dismissed findings and the dollars that a person reads in a summary.
fn shown_in(summary: &str) -> [f64; 4] {
    let read = |pattern: &str| {
        let found = Regex::new(pattern).unwrap().captures(summary)?;
        Some(found[1].parse::<f64>().unwrap())
    };
    let count = |pattern| read(pattern).unwrap_or(0.0);
    let total = read(r"\$([\d.]+) on this pull request").or_else(|| read(r"\$([\d.]+) in "));
    [
        count(r"^### .* · (\d+) finding"),
        count(r"<summary>(\d+) fixed"),
        count(r"(\d+) (?:dismissed|declined)</summary>"),
        total.unwrap(),
    ]
}

/// Runs the Action on four pull requests, which become the past ones.
fn really_reviewed() -> Scene {
    let scene = Scene::of(Repo::with_defects(3));
    let say = |body: &str| scene.fire(&scene.github.commented("maintainer", body), &[]).exits(0);
    let next = || scene.github.hub().begin_next_pull();

    scene.review(&[]).exits(0);
    say(&format!("/agent-review dismiss {} callers pass one item", scene.id_of("src/file1.py")));
    scene.push(&[("src/file0.py", "def f0(items):\n    return next(iter(items), None)\n")]);
    scene.review(&[]).exits(0);
    next();

    scene.review(&[]).exits(0);
    say("/agent-review is this safe?");
    scene.fire(&scene.github.replied("maintainer", "src/file1.py", "Why?"), &[]).exits(0);
    scene.github.hub().resolve("maintainer", "src/file2.py");
    say("/agent-review");
    next();

    let decoy = "x = 1  # DECOY(lib/decoy.py:1)\n";
    scene.push(&[("lib/a.py", &defective("lib/a.py", 0)), ("lib/decoy.py", decoy)]);
    scene.review(&[]).exits(0);
    scene.review(&[("name", "second look")]).exits(0);
    next();

    scene.github.hub().comment("author", "Nobody reviewed this one.");
    next();
    scene
}

#[test]
fn a_thousand_pull_requests_take_at_most_30_requests_and_add_up_to_their_summaries() {
    let scene = really_reviewed();
    let originals = scene.github.hub().past.clone();
    let bodies = originals.iter().flat_map(|pull| &pull.comments).map(|it| text(&it["body"]));
    let shown = bodies.filter(|it| it.contains(":v1 summary ")).map(shown_in).collect_vec();
    let [open, fixed, dismissed, cost] =
        [0, 1, 2, 3].map(|column| shown.iter().map(|it| it[column]).sum::<f64>());
    assert_eq!((shown.len(), open, fixed, dismissed), (4, 8.0, 1.0, 2.0));

    let copies = originals.iter().cycle().zip(100..1_100);
    scene.github.hub().past =
        copies.map(|(it, number)| PastPull { number, ..it.clone() }).collect();
    scene.github.hub().requests.clear();
    let report = stats(&scene).json().exits(0).report();
    assert!(scene.github.hub().requests.len() <= 30);

    let counts = ["total", "reviewed", "not_reviewed"].map(|it| &report["pull_requests"][it]);
    assert_eq!(counts, [1_001, 750, 251]);
    let fates = ["total", "unanswered", "fixed", "dismissed"];
    let expected = [open + fixed + dismissed, open, fixed, dismissed].map(|it| it as u64 * 250);
    assert_eq!(fates.map(|fate| &report["findings"][fate]), expected);
    for groups in ["severities", "categories", "folders"] {
        let groups = report[groups].as_array().unwrap();
        let sum = |fate: &str| groups.iter().map(|it| it[fate].as_u64().unwrap()).sum::<u64>();
        assert_eq!(fates.map(sum), expected);
    }
    // A summary rounds to cents at worst. The model's own meter does not round.
    assert!((usd(&report) / 250.0 - cost).abs() <= 4.0 * 0.005, "{cost} {}", report["cost"]);
    assert!((usd(&report) / 250.0 - scene.model.meter().cost_usd).abs() < 1e-9);
    assert_eq!(report["cost"]["later_answers_usd"], 0.0);
    assert!(
        (report["cost"]["per_fixed_usd"].as_f64().unwrap() - usd(&report) / 250.0).abs() < 1e-9
    );
    assert_eq!((&report["cost"]["is_whole"], &report["gaps"]), (&json!(true), &json!([])));
}

#[test]
fn an_answer_counts_once_before_and_after_the_summary_takes_it_in() {
    let scene = Scene::of(Repo::with_defects(1));
    scene.review(&[]).exits(0);
    let review = scene.model.meter().cost_usd;
    scene.fire(&scene.github.commented("author", "/agent-review is this safe?"), &[]).exits(0);
    let both = scene.model.meter().cost_usd;
    assert!(both > review);
    for later in [both - review, 0.0] {
        let report = stats(&scene).json().exits(0).report();
        assert!((usd(&report) - both).abs() < 1e-9);
        assert!((report["cost"]["later_answers_usd"].as_f64().unwrap() - later).abs() < 1e-9);
        scene.review(&[]).exits(0);
    }
}

#[test]
fn an_open_finding_is_unanswered_only_if_its_code_was_merged() {
    let open = stored("open", "src/api/v1/a.py", "Title", "");
    let mut outside = stored("open", "b.py", "Title", "");
    outside["outside"] = true.into();
    let scene = with_past(vec![
        with_findings(10, &[open.clone(), outside, stored("rejected", "c.py", "Title", "")]),
        PastPull { state: "OPEN", ..with_findings(11, std::slice::from_ref(&open)) },
        PastPull { state: "CLOSED", ..with_findings(12, std::slice::from_ref(&open)) },
        merged(13, vec![summary(json!({ "last": null, "findings": [open] }))]),
    ]);
    let report = stats(&scene).json().exits(0).report();
    assert_eq!(
        report["findings"],
        json!({ "total": 4, "fixed": 0, "dismissed": 0, "unanswered": 1, "open": 1, "dropped": 2 })
    );
    assert_eq!([0, 1].map(|index| &report["folders"][index]["name"]), ["src/api", "."]);
    assert_eq!((&report["pull_requests"]["reviewed"], usd(&report)), (&json!(3), 4.0));
    assert!(report["cost"]["per_fixed_usd"].is_null());
}

#[test]
fn two_summaries_of_one_job_count_as_its_next_run_would_join_them() {
    let finding = stored("open", "a.py", "Title", "");
    let first = summary(json!({ "findings": [finding] }));
    let joined = json!({ "spent": { "usd": 2.0, "unpriced": false }, "receipts": ["1"] });
    for mut second in [first.clone(), summary(joined)] {
        second["id"] = 2.into();
        let scene = with_past(vec![merged(10, vec![first.clone(), second])]);
        let report = stats(&scene).json().exits(0).report();
        assert_eq!((&report["findings"]["total"], usd(&report)), (&json!(1), 2.0));
    }
}

#[test]
fn only_the_named_bot_is_believed() {
    let mut theirs = summary(json!({}));
    theirs["user"]["login"] = "github-actions".into();
    let scene = with_past(vec![merged(10, vec![theirs])]);
    let shown = stats(&scene).run().exits(0).stdout;
    assert_contains(&shown, "No pull request has a finished review by github-actions[bot]");
    assert_lacks(&shown, "$");
    for cli in [
        stats(&scene).args(["--bot", "GitHub-Actions"]),
        stats(&scene).env("AGENT_REVIEW_BOT", "github-actions"),
    ] {
        assert_eq!(usd(&cli.json().exits(0).report()), 1.0);
    }
}

#[test]
fn what_cannot_be_read_or_priced_is_named_and_never_reads_as_zero() {
    let (sound, chatter) = (summary(json!({})), vec![comment("author", "Hello"); 100]);
    let mut edited = sound.clone();
    edited["editor"] = "author".into();
    let marked = |kind| comment(ACTIONS_BOT, &format!("<!-- agent-review:v1 {kind} review AA -->"));
    let unpriced = json!({
        "spent": { "usd": 0.0, "unpriced": true, "unpriced_tokens": 5_000 },
        "findings": [stored("fixed", "a.py", "Title", "")],
    });
    let only = |fields| vec![summary(fields)];
    for (kind, comments, unreadable, cost, said) in [
        ("summary-not-reached", [&chatter[..], &only(json!({}))].concat(), 1, "unknown", "100"),
        ("edited-summary", vec![edited], 1, "unknown", "edited"),
        ("damaged-summary", vec![marked("summary")], 1, "unknown", "damaged"),
        ("later-comments", [only(json!({})), chatter.clone()].concat(), 0, "at least $1.00", "100"),
        ("unpriced", only(unpriced), 0, "unknown", "5.0k tokens"),
        ("reserved", only(json!({ "reserved": { "a": 2.5 } })), 0, "at least $1.00", "$2.50"),
        ("unread-answer", vec![sound, marked("reply")], 0, "at least $1.00", "an answer"),
        ("lost-findings", only(json!({ "has_gaps": true })), 0, "$1.00", "at least 0"),
        ("no-path", only(json!({ "findings": [{ "id": "0a" }] })), 0, "$1.00", "(unknown)"),
    ] {
        let scene = with_past(vec![merged(10, comments)]);
        let report = stats(&scene).json().exits(0).report();
        let gap = report["gaps"].as_array().unwrap().iter().exactly_one().unwrap();
        assert_eq!((text(&gap["kind"]), numbers(&gap["pull_requests"])), (kind, vec![10]));
        assert_eq!(report["pull_requests"]["unreadable"], unreadable, "{kind}");
        assert_eq!(report["pull_requests"]["not_reviewed"], 1, "{kind}");

        let shown = stats(&scene).run().exits(0).stdout.split_whitespace().join(" ");
        assert_contains(&shown, &format!("Cost {cost}"));
        assert_contains(&shown, said);
        assert_lacks(&shown, "$0.00");
    }
}

#[test]
fn a_released_summary_is_counted() {
    let released: Value =
        serde_json::from_str(include_str!("../released/v1/pull-request.json")).unwrap();
    let comments = released["comments"].as_array().unwrap().clone();
    let [open, fixed, dismissed, cost] = shown_in(text(&comments[0]["body"]));
    let report = stats(&with_past(vec![merged(10, comments)])).json().exits(0).report();
    let counts = ["unanswered", "fixed", "dismissed"].map(|fate| &report["findings"][fate]);
    assert_eq!(counts, [open, fixed, dismissed].map(|count| count as u64));
    // Its total also holds an answer in a thread, which it did not store.
    assert!((usd(&report) + 0.005_19 - cost).abs() <= 0.000_05, "{cost} {}", report["cost"]);
    assert_eq!(report["gaps"][0]["kind"], "thread-answers");
}

#[test]
fn paging_stops_past_the_period_and_older_pull_requests_are_left_out() {
    let aged = |number, opened, updated| PastPull {
        created_at: days_ago(opened),
        updated_at: days_ago(updated),
        ..with_findings(number, &[])
    };
    let mut past = vec![aged(10, 90, 1), aged(11, 21, 2), aged(11, 21, 2)];
    past.extend((100..300).map(|number| aged(number, 40, 40)));
    let scene = with_past(past);
    let report = stats(&scene).json().exits(0).report();
    assert_eq!(scene.github.hub().requests.len(), 1);
    assert_eq!(["total", "older"].map(|it| &report["pull_requests"][it]), [2, 1]);
    let weeks = report["weeks"].as_array().unwrap();
    assert_eq!(weeks.iter().map(usd).collect_vec(), [1.0, 0.0, 0.0, 0.0]);

    let date = days_ago(41).strftime("%F").to_string();
    for (since, cost) in [("6months", 202.0), (&date, 201.0), ("2w", 0.0)] {
        assert_eq!(usd(&stats(&scene).args(["--since", since]).json().exits(0).report()), cost);
    }
}

#[test]
fn a_listing_that_ends_early_is_incomplete_in_every_format() {
    let scene = with_past((100..200).map(|number| with_findings(number, &[])).collect());
    for format in ["text", "json", "markdown", "html"] {
        scene.github.hub().requests.clear();
        scene.github.hub().expires_after = 1;
        let run = stats(&scene).args(["--format", format]).run().exits(3);
        assert_contains(&run.stdout, "Only the 40 pull requests updated last were read.");
        assert_contains(
            &run.stdout,
            if format == "json" { "\"is_whole\": false" } else { "least" },
        );
    }
    let refused = stats(&scene).run().exits(2);
    assert_contains(&refused.stderr, "cannot list acme/shop's pull requests");
    assert_eq!(refused.stdout, "");
}

#[test]
fn no_more_than_100_pages_are_read() {
    let scene = with_past(Vec::new());
    let body = r#"{"data":{"repository":{"pullRequests":{
        "pageInfo":{"hasNextPage":true,"endCursor":"1"},
        "nodes":[{"number":1,"state":"OPEN","comments":{"nodes":[]},
            "createdAt":"2020-01-01T00:00:00Z","updatedAt":"2999-01-01T00:00:00Z"}]}}}}"#;
    let page = Fault { request: "POST /graphql", status: 200, body, ..Fault::default() };
    scene.github.hub().faults = vec![page; 101];
    assert_contains(&stats(&scene).run().exits(3).stderr, "Use a shorter --since");
    assert_eq!(scene.github.hub().requests.len(), 100);
}

#[test]
fn dismissals_that_recur_become_proposed_rules() {
    let dismissed = |path, title, reason| stored("declined", path, title, reason);
    let mut check = dismissed("a.py", "A secret is added", "ann: a test key");
    check["source"] = "check".into();
    let mut security =
        dismissed("web/b.py", "Query is built from input", "bob: Gateway validates ids");
    security["category"] = "security".into();
    let twice_here = dismissed("a.py", "Lock is held across await", "ann: single thread runtime");
    let scene = with_past(vec![
        with_findings(
            10,
            &[
                dismissed(
                    "scripts/db/a.py",
                    "Missing error handling for open()",
                    "ann: run by hand.",
                ),
                dismissed("api/a.py", "Negative id crashes", "ann: the gateway validates every id"),
                dismissed("a.py", "Off by one", "ann: false positive, will fix later"),
                check.clone(),
            ],
        ),
        with_findings(
            11,
            &[
                dismissed("scripts/b.py", "Missing error handling in main", "bob"),
                security,
                dismissed("a.py", "Division by zero", "ann: false positive, will fix later"),
                check,
            ],
        ),
        with_findings(
            12,
            &[
                dismissed("scripts/c.py", "missing error handling", "bob"),
                stored("fixed", "d.py", "Missing error handling", ""),
                twice_here.clone(),
                dismissed("b.py", text(&twice_here["title"]), "ann"),
            ],
        ),
    ]);
    let report = stats(&scene).json().exits(0).report();
    let rules = report["proposals"].as_array().unwrap().iter();
    let rules =
        rules.map(|it| (text(&it["line"]), numbers(&it["pull_requests"]), it["security"] == true));
    assert_eq!(
        rules.collect_vec(),
        [
            (
                "- Do not report findings like \"Missing error handling for open()\" under `scripts/`: run by hand.",
                vec![12, 11, 10],
                false,
            ),
            (
                "- Do not report findings like \"Query is built from input\": Gateway validates ids.",
                vec![11, 10],
                true,
            ),
        ]
    );
    let link = format!("{}/{REPOSITORY}/pull/12", scene.github.hub().url);
    for format in ["text", "markdown", "html"] {
        let shown = stats(&scene).args(["--format", format]).run().exits(0).stdout;
        for part in ["run by hand", "silences security findings", &link] {
            assert_contains(&shown, part);
        }
    }
}

#[test]
fn a_proposed_rule_has_only_the_words_of_people() {
    let agreed = |title, own: &str| {
        let reason = format!("ann: {own} · The agent agreed: the caller holds the mutex");
        stored("declined", "a.py", title, &reason)
    };
    let scene = with_past(vec![
        with_findings(10, &[agreed("Off by one", "no"), agreed("Race on total", "one thread")]),
        with_findings(11, &[agreed("Slow query", "no"), agreed("Race on total", "one thread")]),
    ]);
    let report = stats(&scene).json().exits(0).report();
    let lines = report["proposals"].as_array().unwrap().iter().map(|it| text(&it["line"]));
    assert_eq!(
        lines.collect_vec(),
        ["- Do not report findings like \"Race on total\": one thread."]
    );
}

#[test]
fn text_from_pull_requests_stays_text() {
    let hostile = "zq\x1b[2J\u{202e}\n::error::x ##[error] <img src=x> | ``` @ann [a](//b.example) \"><script>";
    let (path, reason) = (format!("{}/a.py", hostile.replace('/', "")), format!("ann: {hostile}"));
    let pull = |number| {
        with_findings(number, &["open", "declined"].map(|it| stored(it, &path, hostile, &reason)))
    };
    let scene = with_past(vec![pull(10), pull(11)]);
    let [_, json, markdown, html] = ["text", "json", "markdown", "html"].map(|format| {
        let file = scene.repo.outside("out/stats");
        let run = stats(&scene).args(["--format", format, "--output"]).arg(&file).run().exits(0);
        let shown = std::fs::read_to_string(file).unwrap();
        assert!(run.stdout.is_empty() && shown.matches("zq").count() >= 6, "{shown}");
        ["\x1b", "\u{202e}", "##[", "\n::"].iter().for_each(|it| assert_lacks(&shown, it));
        shown
    });
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["unanswered"][0]["title"], hostile);
    ["<img", "<script"].iter().for_each(|tag| assert_lacks(&html, tag));
    for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) => panic!("{markdown}"),
            Event::Start(Tag::Link { dest_url, .. }) => assert_contains(&dest_url, "/pull/1"),
            _ => {}
        }
    }
}

#[test]
fn an_empty_period_says_so() {
    let scene = with_past(Vec::new());
    let empty = r#"{"data":{"repository":{"pullRequests":{"nodes":[]}}}}"#;
    for format in ["text", "markdown", "html"] {
        let answer =
            Fault { request: "POST /graphql", status: 200, body: empty, ..Fault::default() };
        scene.github.hub().faults = vec![answer];
        let shown = stats(&scene).args(["--format", format]).run().exits(0).stdout;
        assert_contains(&shown, "No pull request was opened in this period");
        assert_lacks(&shown, "$0");
    }
}

#[test]
fn bad_usage_is_explained_before_any_request() {
    let repo = Repo::with_defects(1);
    let github = GitHubServer::start(&repo);
    for (token, args, said) in [
        (TOKEN, "--since 6m", "30d, 4w or 6months"),
        (TOKEN, "--since 2999-01-01", "in the future"),
        (TOKEN, "--format sarif", "text, json, markdown or html"),
        (TOKEN, "--repo shop", "write it as OWNER/NAME"),
        (TOKEN, "--repo acme/shop --output .", "Check --output"),
        (TOKEN, "--since 4w", "--repo names no other: no remote here"),
        ("", "--repo acme/shop", "GITHUB_TOKEN is not set"),
    ] {
        let cli = github.serve(repo.cli()).env("GITHUB_TOKEN", token).arg("stats");
        assert_contains(&cli.args(args.split(' ')).run().exits(2).stderr, said);
    }
    assert!(github.hub().requests.is_empty());

    let remote = format!("{}/{REPOSITORY}.git", github.hub().url);
    repo.git(&["remote", "add", "origin", &remote]);
    assert_contains(&github.serve(repo.cli()).arg("stats").run().exits(0).stdout, REPOSITORY);
}
