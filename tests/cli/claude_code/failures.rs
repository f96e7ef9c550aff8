//! Each way in which the real program fails leaves the review incomplete, with the reason.

use serde_json::json;

use super::{logged_out, subscriber};
use crate::providers::needing_a_workspace;
use crate::support::{ModelServer, Reply, Repo, Run, assert_contains};

#[track_caller]
fn assert_failed(run: Run, reason: &str) {
    let run = run.exits(3);
    assert_eq!(run.report()["status"], "incomplete");
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), reason);
}

macro_rules! fails {
    ($($name:ident: $reply:expr => $reason:literal;)*) => {$(
        #[test]
        #[ignore = "needs claude"]
        fn $name() {
            let (repo, model) = (Repo::with_defects(1), ModelServer::start(|_| $reply));
            let review = subscriber(&repo, &model).fast_clock().args(["--max-turns", "4"]);
            assert_failed(review.json(), $reason);
        }
    )*};
}

fails! {
    dead_token: Reply::error(401, "Revoked") => "log in";
    forbidden: Reply::error(403, "Forbidden") => "log in";
    on_hold: Reply::error(400, "This organization has been disabled.").error_code("organization_on_hold") => "appeal";
    login_not_allowed: Reply::error(403, "OAuth authentication is currently not allowed for this organization.") => "ask its admin";
    overload_midway: Reply::text("Hm").overloaded_midway() => "overloaded";
    unknown_model: Reply::error(404, "model: claude-sonnet-5-6") => "check --model";
    rate_limit: Reply::error(429, "Slow down") => "lower --concurrency";
    server_error: Reply::error(500, "Broken") => "try again later";
    overload: Reply::error(529, "Overloaded") => "--fallback-model";
    no_credit: Reply::error(400, "Your credit balance is too low") => "add credit";
    prompt_too_long: Reply::error(400, "prompt is too long: 2000000 tokens > 1000000 maximum") => "too long";
    bad_request: Reply::error(400, "Something else") => "Something else";
    cut_stream: Reply::findings([]).cut() => "lost its connection";
    output_limit: Reply::findings([]).stop("max_tokens") => "was cut off";
    refusal: Reply::findings([]).stop("refusal") => "refused";
    turn_limit: Reply::call("Glob", json!({"pattern": "*"})) => "--max-turns";
    malformed_report: Reply::call("ReportFindings", json!({"findings": "none"})) => "no valid answer";
    prose: Reply::text("No issues found.") => "no valid answer";
    plan_used_up: Reply::error(429, "Limit")
        .header("anthropic-ratelimit-unified-status", "rejected")
        .header("anthropic-ratelimit-unified-representative-claim", "five_hour") => "plan's limit";
}

#[test]
#[ignore = "needs claude"]
fn no_credentials() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    assert_failed(logged_out(&repo, &model).json(), "CLAUDE_CODE_OAUTH_TOKEN");
    assert_eq!(model.meter().requests, 0);
}

#[test]
#[ignore = "needs claude"]
fn a_key_for_several_workspaces_needs_one_named() {
    let (repo, model) = (Repo::with_defects(1), needing_a_workspace());
    let review = |id| {
        let cli = logged_out(&repo, &model).model(&model).env("ANTHROPIC_WORKSPACE_ID", id);
        cli.args(["--engine", "claude-code"]).json()
    };
    assert_failed(review(""), "ANTHROPIC_WORKSPACE_ID");
    review("wrkspc_ours").exits(0);
}

#[cfg(target_os = "linux")]
mod signals {
    use std::sync::atomic::{AtomicBool, Ordering};

    use nix::sys::signal::Signal;

    use super::*;
    use crate::support::wait_until;

    /// Sends `signal` to the binary or to its `claude` in the middle of a reply.
    fn interrupted(signal: Signal, to_child: bool) -> Run {
        // A reply that had begun counts as a broken stream, and is asked for again. That must end too.
        let is_retry = AtomicBool::new(false);
        let model = ModelServer::start(move |_| match is_retry.swap(true, Ordering::Relaxed) {
            false => Reply::text("Hm").stalled(),
            true => Reply::error(400, "No second try"),
        });
        let repo = Repo::with_defects(1);
        let running = subscriber(&repo, &model).args(["--format", "json"]).spawn();
        wait_until("a request arrives", || !model.requests().is_empty());
        let threads = std::fs::read_dir(format!("/proc/{}/task", running.id())).unwrap();
        let children = threads.filter_map(|thread| {
            std::fs::read_to_string(thread.ok()?.path().join("children")).ok()
        });
        let child: i32 = children.collect::<String>().trim().parse().unwrap();

        match to_child {
            true => nix::sys::signal::kill(nix::unistd::Pid::from_raw(child), signal).unwrap(),
            false => running.signal(signal),
        }
        let run = running.wait();
        let is_gone =
            || std::fs::read(format!("/proc/{child}/cmdline")).unwrap_or_default().is_empty();
        wait_until("claude is gone", is_gone);
        run
    }

    #[test]
    #[ignore = "needs claude"]
    fn claude_never_outlives_us() {
        assert_failed(interrupted(Signal::SIGINT, false), "interrupted");
        assert_failed(interrupted(Signal::SIGTERM, false), "interrupted");
        interrupted(Signal::SIGKILL, false).exits(-1);
    }

    #[test]
    #[ignore = "needs claude"]
    fn a_signal_to_claude_is_a_failure() {
        assert_failed(interrupted(Signal::SIGTERM, true), "Claude Code");
        assert_failed(interrupted(Signal::SIGINT, true), "Claude Code");
    }
}
