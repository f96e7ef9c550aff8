//! Spending buys finished work: with a model that thinks at length, and limits that are too small.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use crate::support::{
    Cli, ModelServer, Reply, Repo, Request, Run, assert_contains, assert_lacks, planted,
};

fn cli(repo: &Repo, model: &ModelServer) -> Cli {
    repo.cli().model(model).arg("review")
}

fn look() -> Reply {
    Reply::call("Read", json!({"file_path": "src/file0.py"}))
}

fn is_last_turn(request: &Request) -> bool {
    request.last_message().contains("last turn")
}

/// A finder needs `turns`, unless it is told to stop. Every reply follows `thinking` tokens.
fn thinker(turns: usize, thinking: u64) -> impl Fn(&Request) -> Reply + Copy {
    move |request| {
        let goes_on = request.is_finder() && request.turn() < turns && !is_last_turn(request);
        if goes_on { look() } else { planted(request) }.thinking(thinking)
    }
}

/// How many files have a review that the next run will not pay for again.
fn kept(run: &Run) -> usize {
    run.report()["files"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["fingerprint"].is_string())
        .count()
}

fn cost(run: &Run) -> f64 {
    run.report()["usage"]["cost_usd"].as_f64().unwrap()
}

#[test]
fn a_budget_that_is_too_small_buys_finished_files_and_queues_the_rest() {
    let (repo, model) = (Repo::with_defects(28), ModelServer::start(thinker(7, 7_800)));
    let review = || cli(&repo, &model).arg("--files-per-agent=2");
    let first = review().json().exits(3);
    let one_task = cli(&Repo::with_defects(2), &ModelServer::start(thinker(7, 7_800))).json();
    let useful = kept(&first) as f64 / 2.0 * cost(&one_task);
    assert!(cost(&first) <= 5.0 && useful >= 0.8 * cost(&first), "{useful} of {}", cost(&first));

    let report = first.report();
    let queued = report["files"].as_array().unwrap().iter().filter(|it| it["queued"] == true);
    assert!(queued.clone().all(|file| file["status"] == "failed"));
    assert_eq!(queued.count(), 28 - kept(&first));
    assert_eq!(report["failures"][0]["kind"], "budget");
    repo.write("../report.json", &first.stdout);
    let text = repo.cli().args(["report", "../report.json"]).run().stdout;
    assert_contains(&text, &format!("{} of 28 files queued for about ", 28 - kept(&first)));
    assert_lacks(&text, "failed");

    let runs_left = report["runs_left"].as_u64().unwrap();
    let last = (0..runs_left).map(|_| review().json()).find(|run| run.code == 0).unwrap();
    assert_eq!(last.places().len(), 28);
}

#[test]
fn a_change_that_nearly_fills_the_budget_finishes_in_one_run() {
    let model = ModelServer::start(thinker(3, 9_100));
    let run = cli(&Repo::with_defects(12), &model).arg("--files-per-agent=1").json().exits(0);
    assert!(cost(&run) > 4.4, "{}", cost(&run));
}

#[test]
fn a_stated_rate_limit_goes_to_the_tasks_that_can_end_within_it() {
    let model = ModelServer::start(thinker(7, 7_800)).with_output_limit(8_000);
    let run = cli(&Repo::with_defects(14), &model).arg("--files-per-agent=1").json().exits(3);
    assert_eq!(run.report()["failures"][0]["kind"], "rate-limit");
    let (written, needed) = (model.meter().output_tokens, kept(&run) as u64 * 8 * 7_800);
    assert!(written <= 16 * 8_000 && needed * 10 >= written * 8, "{needed} of {written}");
}

#[test]
fn a_first_thought_that_is_cut_off_gets_more_room_and_no_order_to_report() {
    let model = ModelServer::start(|request| match request.text().contains("Only a call") {
        true => Reply::findings([]),
        false if request.is_finder() => planted(request).thinking(40_000),
        false => planted(request),
    });
    let run = cli(&Repo::with_defects(1), &model).json().exits(0);
    assert_eq!(run.places(), ["src/file0.py:2"]);
    let [first, second, _] = &model.requests()[..] else { panic!("three requests") };
    assert_eq!((first.text(), first.max_tokens() * 2), (second.text(), second.max_tokens()));

    let endless = ModelServer::start(|request| planted(request).thinking(u64::MAX / 2));
    let run = cli(&Repo::with_defects(1), &endless).json().exits(3);
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), "--effort");
}

#[test]
fn the_finished_parts_of_a_large_file_are_not_paid_for_again() {
    let text = (0..6_000)
        .map(|it| format!("value_{it} = {it}  # Some words to fill the line.\n"))
        .join("");
    let repo = Repo::with_change(&[], &[("a.py", &(text + "last = 1  # DEFECT(a.py:6001)\n"))]);
    let model = ModelServer::planted();
    let mut runs =
        (0..9).map(|_| cli(&repo, &model).args(["--max-cost=0.4", "--task-tokens=8000"]).json());
    assert_eq!(runs.next().unwrap().exits(3).file("a.py")["queued"], true);
    let last = runs.find(|run| run.code == 0).unwrap();
    assert_eq!(last.places(), ["a.py:6001"]);
    assert!(last.report()["marks"].as_object().unwrap().values().all(|mark| mark.is_null()));
    let sent = model.everything_sent();
    for line in [0, 2_000, 4_000] {
        assert_eq!(sent.matches(&format!("+value_{line} =")).count(), 1, "line {line}");
    }
}

#[test]
fn a_finder_that_always_needs_its_last_turn_settles_until_a_limit_is_raised() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(thinker(25, 500)));
    let first = cli(&repo, &model).json().exits(3);
    assert_contains(&first.report()["failures"].to_string(), "run it again to accept");

    let second = cli(&repo, &model).json().exits(0);
    assert_eq!((cost(&second), second.places()), (0.0, vec!["src/file0.py:2".to_owned()]));
    assert_contains(&second.report()["notes"].to_string(), "had to report early");
    assert_contains(second.file("src/file0.py")["reason"].as_str().unwrap(), "report early");

    let raised = cli(&repo, &model).arg("--max-turns=30").json().exits(0);
    assert_eq!(raised.file("src/file0.py")["status"], "reviewed");
    assert_eq!(raised.report()["notes"], json!([]));
}

#[test]
fn a_failure_is_paid_for_three_times_at_most_and_takes_no_other_file_with_it() {
    let model =
        ModelServer::start(|request| match request.assigned().contains(&"src/file1.py".into()) {
            true => Reply::text("Looks good to me!"),
            false => planted(request),
        });
    let repo = Repo::with_defects(3);
    let runs = (0..4).map(|_| cli(&repo, &model).json().exits(3)).collect_vec();
    assert_eq!(runs.iter().map(kept).collect_vec(), [0, 0, 2, 2]);
    assert_eq!(cost(&runs[3]), 0.0);
    assert_contains(runs[3].file("src/file1.py")["reason"].as_str().unwrap(), "--full tries again");
    cli(&repo, &ModelServer::planted()).arg("--full").json().exits(0);
    assert_eq!(cost(&cli(&repo, &model).json().exits(0)), 0.0);
}

#[test]
fn a_verdict_is_paid_for_three_times_at_most_and_takes_no_other_with_it() {
    let model = ModelServer::start(|request| {
        match request.candidates().iter().any(|(_, text)| text.contains("src/file1.py")) {
            true => Reply::text("They all look real."),
            false => planted(request),
        }
    });
    let verified = |run: &Run| {
        let findings = run.report()["findings"].as_array().unwrap().clone();
        assert_eq!(findings.len(), 3);
        findings.iter().filter(|it| it["verified"] == true).count()
    };
    let repo = Repo::with_defects(3);
    let review = || cli(&repo, &model).json().exits(3);
    let runs = (0..4).map(|_| review()).collect_vec();
    assert_eq!(runs.iter().map(verified).collect_vec(), [0, 0, 2, 2]);
    assert_eq!(cost(&runs[3]), 0.0);
    assert_contains(&runs[3].report()["failures"].to_string(), "dismiss it. --full tries again");
    let plan = cli(&repo, &model).arg("--plan").json().report();
    assert_eq!(plan["plan"]["estimate"]["tokens"], 0);

    // The fix may be in any file, so an edit of one gives the verifier its tries again.
    repo.write("src/other.py", "x = 1\n");
    assert_eq!((0..4).map(|_| cost(&review()) > 0.0).collect_vec(), [true, true, true, false]);
    let mended = cli(&repo, &ModelServer::planted()).arg("--full").json().exits(0);
    assert_eq!(verified(&mended), 3);
}

#[test]
fn a_verdict_that_no_run_can_afford_waits_for_a_larger_budget() {
    let model = ModelServer::start(|request| match request.is_verifier() && request.turn() == 1 {
        true => look().output_tokens(u64::MAX),
        false => planted(request),
    });
    let repo = Repo::with_defects(1);
    let review = |usd: &str| cli(&repo, &model).args(["--max-cost", usd]).json();
    let runs = (0..5).map(|_| review("0.3").exits(3)).collect_vec();
    // In the first run, the finder had a part of the budget, so that one is no try.
    assert_eq!(runs.iter().map(|it| cost(it) > 0.0).collect_vec(), [true, true, true, true, false]);
    assert_contains(&runs[4].report()["failures"].to_string(), "Raise --max-cost, or dismiss it");
    assert_eq!(review("5").exits(0).report()["findings"][0]["verified"], true);
}

#[test]
fn a_verifier_that_got_no_reply_uses_up_no_try() {
    let hanging = ModelServer::start(|request| match request.is_verifier() {
        true => Reply::empty().stalled(),
        false => planted(request),
    });
    let repo = Repo::with_defects(1);
    let review = |model| cli(&repo, model).fast_clock().arg("--timeout=3m").json();
    for _ in 0..5 {
        let report = review(&hanging).exits(3).report();
        assert_eq!(report["failures"][0]["kind"], "timeout");
        assert_eq!(report["marks"], json!(null));
    }
    assert_eq!(review(&ModelServer::planted()).exits(0).report()["findings"][0]["verified"], true);
}

#[test]
fn look_ups_that_fill_the_window_end_in_a_report() {
    let long = (0..300).map(|it| format!("constant_{it} = '{}'\n", "x".repeat(50))).join("");
    let script = |request: &Request| match request.is_finder() && !is_last_turn(request) {
        true => Reply::call("Read", json!({"file_path": "long.py"})),
        false => planted(request),
    };
    for is_declared in [true, false] {
        let repo =
            Repo::with_change(&[("long.py", &long)], &[("a.py", "x = 1  # DEFECT(a.py:1)\n")]);
        let facts =
            if is_declared { "[models.claude-sonnet-5-6]\ncontext_window = 32000\n" } else { "" };
        repo.write("../models.toml", facts);
        let model = ModelServer::start(script).with_context_window(32_000);
        let review = || cli(&repo, &model).arg("--config=../models.toml").json();
        let run = review().exits(3);
        assert_eq!((run.places(), kept(&run)), (vec!["a.py:1".to_owned()], 1));
        assert_contains(run.file("a.py")["reason"].as_str().unwrap(), "context window");
        review().exits(0);
    }
}

#[test]
fn the_estimate_is_near_the_bill_once_a_run_has_been_seen_in_any_repository() {
    for (turns, thinking) in [(4, 2_000), (1, 100), (6, 7_000)] {
        let (seen, model) = (Repo::with_defects(2), ModelServer::start(thinker(turns, thinking)));
        cli(&seen, &model).json().exits(0);
        let repo = Repo::with_change(&[("REVIEW.md", &"Check every input.\n".repeat(1_500))], &[]);
        (0..6).for_each(|it| {
            _ = repo
                .write(&format!("src/file{it}.py"), format!("x = 1  # DEFECT(src/file{it}.py:1)\n"))
        });
        let review = || cli(&repo, &model).env("HOME", seen.home()).arg("--files-per-agent=1");
        let plan = review().arg("--plan").json().report();
        let ratio = plan["plan"]["estimate"]["cost_usd"].as_f64().unwrap() / cost(&review().json());
        assert!((0.8..1.25).contains(&ratio), "{turns} turns of {thinking}: {ratio}");
    }
}

#[test]
fn a_slow_day_does_not_hurry_the_next_run() {
    let repo = Repo::with_defects(2);
    let slow = ModelServer::start(|request| planted(request).after(Duration::from_secs(2)));
    cli(&repo, &slow).fast_clock().arg("--files-per-agent=1").json().exits(0);
    cli(&repo, &ModelServer::start(thinker(3, 500))).arg("--full").json().exits(0);
}

#[test]
fn a_plan_over_the_budget_says_so_before_it_spends() {
    let (repo, model) = (Repo::with_defects(9), ModelServer::planted());
    let review = || cli(&repo, &model).args(["--files-per-agent=1", "--verbose"]);
    let log = review().arg("--max-cost=0.4").json().stderr;
    assert!(log.find("over the budget of $0.40").unwrap() < log.find("request:").unwrap());
    assert_lacks(&review().json().stderr, "over the budget");
}

#[test]
fn a_busy_service_that_names_no_time_is_waited_for_during_minutes() {
    for status in [429, 529] {
        let refusals = Arc::new(AtomicU64::new(0));
        let model =
            ModelServer::start(move |request| match refusals.fetch_add(1, Ordering::SeqCst) {
                ..11 => Reply::error(status, "busy"),
                _ => planted(request),
            });
        let repo = Repo::with_defects(1);
        let run = cli(&repo, &model).fast_clock().arg("--trace=../trace.jsonl").json().exits(0);
        assert_contains(&run.stderr, "Waiting to try again");
        let events = repo.read("../trace.jsonl");
        let events =
            events.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
        assert!(events.filter_map(|event| event["delay_ms"].as_u64()).sum::<u64>() > 180_000);
    }
}

#[test]
fn a_refusal_is_put_to_another_model_and_one_hunk_fails_no_other_file() {
    let refusal = || Reply::text("I will not.").stop("refusal");
    let wary = ModelServer::start(move |request| match request.model() {
        "claude-sonnet-5-6" => refusal(),
        _ => planted(request),
    });
    for fallback in [&[][..], &["--fallback-model=claude-opus-5-6"]] {
        let run = cli(&Repo::with_defects(1), &wary).args(fallback).json().exits(0);
        assert_eq!(run.places(), ["src/file0.py:2"]);
        assert_contains(&run.report()["notes"].to_string(), "refused, so some agents ran");
    }

    let strict =
        ModelServer::start(move |request| match request.text().contains("DEFECT(src/file2.py") {
            // The account has no access to the model that follows a refusal.
            _ if request.model() != "claude-sonnet-5-6" => Reply::error(404, "no such model"),
            true => refusal(),
            false => planted(request),
        });
    let run = cli(&Repo::with_defects(6), &strict).arg("--files-per-agent=2").json().exits(3);
    assert_eq!((kept(&run), run.places().len()), (5, 5));
    assert_contains(run.file("src/file2.py")["reason"].as_str().unwrap(), "refused");
}
