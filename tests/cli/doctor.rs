//! `agent-review doctor`

use serde_json::json;

use crate::providers::assert_billed;
use crate::support::github::{Fault, REPOSITORY, TOKEN};
use crate::support::{
    API_KEY, Cli, GitHubServer, ModelServer, Reply, Repo, Request, Run, assert_contains,
    assert_lacks, everything_in,
};

const WORKFLOW: &str = ".github/workflows/review.yml";
const CHEAP_MODEL: &str = "claude-haiku-4-5";

fn finds_at_once(request: &Request) -> Reply {
    match request.is_verifier() {
        true => Reply::verdicts(request, |_| true),
        false => Reply::findings([Reply::finding(
            "prices.py",
            4,
            "for index in range(len(prices) + 1):",
            "The loop reads past the end",
        )]),
    }
}

fn healthy(request: &Request) -> Reply {
    match request.is_finder() && request.turn() == 1 {
        true => Reply::call("Read", json!({"file_path": "prices.py"})),
        false => finds_at_once(request),
    }
}

/// States its limits in a refusal of the first request.
fn limited_to(output_tokens: &'static str) -> ModelServer {
    ModelServer::start(move |request| match request.number {
        1 => Reply::error(429, "Slow down")
            .header("anthropic-ratelimit-requests-limit", "1000")
            .header("anthropic-ratelimit-output-tokens-limit", output_tokens),
        _ => healthy(request).output_tokens(500),
    })
}

fn doctor(repo: &Repo, model: &ModelServer) -> Cli {
    repo.cli().model(model).arg("doctor")
}

fn with_host(repo: &Repo, github: &GitHubServer) -> Cli {
    github.serve(repo.cli()).env("GITHUB_REPOSITORY", REPOSITORY).arg("doctor")
}

/// `status name: message` of each check in the sections whose title starts with `title`.
#[track_caller]
fn checks(run: &Run, title: &str) -> String {
    let report = run.report();
    let sections = report["sections"].as_array().unwrap().iter();
    let sections = sections.filter(|it| it["title"].as_str().unwrap().starts_with(title));
    let lines = sections.flat_map(|it| it["checks"].as_array().unwrap()).map(|check| {
        let [status, name, message] =
            ["status", "name", "message"].map(|field| check[field].as_str().unwrap());
        format!("{status} {name}: {message}\n")
    });
    let lines = String::from_iter(lines);
    assert!(!lines.is_empty(), "no section {title} in {}", run.stdout);
    lines
}

/// The numbers of tokens, and so the costs, change with every word of a prompt.
fn assert_snapshot(name: &str, run: &Run) {
    let filters = vec![
        (r"agent-review \d\S+ on \w+ \w+", "agent-review VERSION on OS ARCH"),
        (r"\$0\.\d{4}|(cost of )\$[\d.]+", "${1}$$0.0123"),
        (r"in (\d+ms|[\d.]+s)", "in 1.2s"),
        (r"[\d.]+k (of|prompt tokens|tokens in)", "9k $1"),
    ];
    insta::with_settings!({ filters => filters, omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!(name, format!("{}\n{}", run.stderr, run.stdout));
    });
}

#[test]
fn a_healthy_setup_in_full_and_nothing_is_written_anywhere() {
    let repo = Repo::with_defects(2);
    repo.write(".agent-review.toml", "fail_on = 'high'\n").write("REVIEW.md", "Keep it secret.\n");
    repo.cli().args(["init", "--action", "acme/agent-review@v1"]).run().exits(0);
    repo.commit("Set up");
    let (model, github) = (limited_to("80000"), GitHubServer::start(&repo));
    let run = with_host(&repo, &github).model(&model).run().exits(0);

    assert_snapshot("doctor_healthy", &run);
    let hub = github.hub();
    let reads = ["GET ", "GET /compare/main...main", "GET /pulls", "POST /graphql"];
    assert_eq!(hub.requests, reads, "the last is the query for the token's login");
    assert!(hub.resolved.is_empty() && hub.comments.is_empty() && hub.statuses.is_empty());
    for private in ["items[0]", "file0.py", "Keep it secret"] {
        assert_lacks(&model.everything_sent(), private);
    }
    assert_eq!(everything_in(&repo.home()), "", "no review or trace is saved");
    assert_eq!(repo.git(&["status", "--porcelain"]).trim(), "");
}

#[test]
fn every_fault_of_a_broken_setup_is_shown_at_once() {
    let repo = Repo::with_defects(1);
    repo.write(".agent-review.toml", "max_cots = 3\n");
    repo.write(".agent-review/templates/prompts/findr.hbs", "Find.");
    repo.write(WORKFLOW, "on: [push, pull_request]\npermissions: read-all\njobs:\n  review:\n    steps:\n      - uses: acme/agent-review@v1\n");
    let model = ModelServer::start(|_| Reply::error(401, "invalid x-api-key"));
    let github = GitHubServer::start(&repo);
    github.hub().expires_after = 0;
    let run = with_host(&repo, &github).model(&model).args(["--base", "trunk"]).run().exits(2);
    assert_snapshot("doctor_broken", &run);
}

#[test]
fn each_model_is_tried_by_itself_and_one_failure_hides_no_other() {
    let repo = Repo::with_defects(1);
    let reviewer = format!("name = 'sql'\ninstructions = 'Look at SQL.'\nmodel = '{CHEAP_MODEL}'");
    repo.write(".agent-review.toml", format!("exclude = ['*.py']\n[[reviewers]]\n{reviewer}"));
    let model = ModelServer::start(|request| match request.model() {
        "claude-opus-5-6" => Reply::error(404, "model: claude-opus-5-6"),
        _ => healthy(request),
    });
    let flags = ["--verify-model", "opus", "--fallback-model", "openai/gpt-6.2-sol"];
    let run = doctor(&repo, &model).args(flags).json().exits(2);

    // The cheap model caches only the longest prompts.
    for title in ["Model claude-sonnet-5-6 (model)", "Model claude-haiku-4-5 (reviewer sql)"] {
        for check in ["key", "tool calls: It called Read", "defect", "prompt cache", "cost"] {
            assert_contains(&checks(&run, title), &format!("ok {check}"));
        }
    }
    assert_contains(&checks(&run, "Model opus (verify_model)"), "cannot serve this model");
    assert_contains(&checks(&run, "Model openai/"), "set OPENAI_API_KEY");
    assert_eq!(run.report()["ok"], false);
    assert_billed(&run.report()["usage"], &model);
}

#[test]
fn a_long_thought_fits_and_doctors_own_cap_is_hard_but_no_failure() {
    let repo = Repo::with_defects(1);
    let thinking = |tokens: u64| {
        ModelServer::start(move |request| match request.max_tokens() < tokens {
            true => Reply::empty().stop("max_tokens").output_tokens(tokens),
            false => finds_at_once(request).output_tokens(tokens),
        })
    };
    for (tokens, expected) in [
        (3_000, "ok defect: It was found and confirmed"),
        (7_800, "ok defect: It was found"),
        (20_000, "unknown trial: Doctor's own cap of $0.20"),
    ] {
        let model = thinking(tokens);
        let run = doctor(&repo, &model).json().exits(0);
        assert_contains(&checks(&run, "Model"), expected);
        assert_contains(&checks(&run, "Model"), "ok key");
        assert!(model.meter().cost_usd <= 0.20, "{:?}", model.meter());
    }
    let run = doctor(&repo, &thinking(12_000)).args(["--trial-cost", "1"]).json().exits(0);
    assert_contains(&checks(&run, "Model"), "found and confirmed");
}

#[test]
fn the_users_own_budget_holds_for_all_trials_and_fails_if_no_review_fits() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(healthy));
    let run = doctor(&repo, &model).args(["--max-cost", "0.01"]).json().exits(3);
    assert_contains(&checks(&run, "Model"), "--max-cost");
    assert_eq!(model.meter().requests, 0);

    let run = doctor(&repo, &model).args(["--max-cost", "0.2", "--verify-model", "opus"]).run();
    assert_eq!(run.stderr.matches("for at most $0.10").count(), 2, "{}", run.stderr);
}

#[test]
fn a_model_that_misses_the_defect_is_a_warning_and_one_without_tools_a_failure() {
    let repo = Repo::with_defects(1);
    let run = doctor(&repo, &ModelServer::start(|_| Reply::findings([]))).json().exits(0);
    assert_contains(&checks(&run, "Model"), "warning defect: It missed a plain defect");
    assert_contains(&checks(&run, "Model"), "unknown prompt cache");

    let run = doctor(&repo, &ModelServer::start(|_| Reply::text("Line 4."))).json().exits(3);
    assert_contains(&checks(&run, "Model"), "failed tool calls: It made no valid call. Choose");
}

#[test]
fn a_service_that_keeps_failing_is_reported_after_three_attempts() {
    let model = ModelServer::start(|_| Reply::error(529, "Busy"));
    let run = doctor(&Repo::with_defects(1), &model).json().exits(3);
    assert_contains(&checks(&run, "Model"), "failed service: 3 attempts failed");
    assert_contains(&checks(&run, "Model"), "--fallback-model");
    assert_lacks(&checks(&run, "Model"), "ok key");
}

#[test]
fn waits_between_good_replies_are_no_failure_but_replies_that_break_off_are() {
    let repo = Repo::with_defects(1);
    let model = ModelServer::start(|request| match request.number % 2 {
        1 => Reply::error(429, "Slow down"),
        _ => healthy(request),
    });
    let run = doctor(&repo, &model).json().exits(0);
    assert_contains(&checks(&run, "Model"), "found and confirmed");

    let run = doctor(&repo, &ModelServer::start(|it| healthy(it).cut())).json().exits(3);
    assert_contains(&checks(&run, "Model"), "failed service");

    let breaks_once = ModelServer::start(|request| match request.number {
        2 => healthy(request).cut(),
        _ => healthy(request),
    });
    doctor(&repo, &breaks_once).run().exits(0);
}

#[test]
fn a_low_rate_limit_says_how_many_agents_fit_the_timeout() {
    // The trial writes 1,500 tokens, and ten minutes allow 10,000.
    let (repo, model) = (Repo::with_defects(1), limited_to("1000"));
    let model_checks = checks(&doctor(&repo, &model).arg("--timeout=10m").json().exits(0), "Model");
    assert_contains(&model_checks, "warning rate limits");
    assert_contains(&model_checks, "output tokens lets about 6 agents finish within --timeout 10m");
}

#[test]
fn what_is_absent_is_skipped_but_no_key_and_no_repository_are_failures() {
    let repo = Repo::with_defects(1);
    let run = repo.cli().arg("doctor").json().exits(2);
    assert_contains(&checks(&run, "Model"), "set ANTHROPIC_API_KEY");
    assert_contains(&checks(&run, "Code host"), "skipped token: GITHUB_TOKEN is not set");
    assert_contains(&checks(&run, "Workflows"), "skipped workflow");

    let run = repo.cli().env("GITHUB_TOKEN", TOKEN).args(["doctor", "--engine=none"]).json();
    assert_contains(&checks(&run.exits(0), "Code host"), "skipped token: no remote here");

    let run = doctor(&Repo::without_git(), &ModelServer::start(healthy)).json().exits(2);
    assert_contains(&checks(&run, "Repository"), "not in a git repository");
    assert_contains(&checks(&run, "Model"), "ok defect");
}

#[test]
fn a_shallow_clone_names_the_fetch_that_deepens_it() {
    let clone = Repo::with_defects(1).clone_with(&["--depth=1"]);
    let run = clone.cli().args(["doctor", "--plan", "--base=main"]).json().exits(2);
    assert_contains(&checks(&run, "Repository"), "git fetch --unshallow");
    let run = clone.cli().args(["doctor", "--plan", "--base=HEAD"]).json().exits(0);
    assert_contains(&checks(&run, "Repository"), "warning history: The clone is shallow");
}

#[test]
fn the_trial_never_sees_a_repository_that_git_would_find() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(healthy));
    repo.write("REVIEW.md", "Keep it secret.\n").commit("Add rules");
    doctor(&repo, &model).env("TMPDIR", repo.root().join("src")).run().exits(0);
    let run = doctor(&repo, &model).env("GIT_DIR", repo.root().join(".git"));
    let run = run.env("GIT_WORK_TREE", repo.root()).json().exits(2);
    assert_contains(&checks(&run, "Model"), "Unset GIT_DIR");
    assert_lacks(&model.everything_sent(), "Keep it secret");
}

#[test]
fn a_prompt_that_parses_but_cannot_be_filled_in_is_found() {
    let repo = Repo::with_defects(1);
    repo.write(".agent-review/templates/prompts/verifier.hbs", "{{no_such_value}}");
    let run = doctor(&repo, &ModelServer::start(healthy)).json().exits(2);
    assert_contains(&checks(&run, "Model"), "failed templates: the template prompts/verifier");
    assert_contains(&checks(&run, "Model"), "ok defect");
}

#[test]
#[cfg(unix)]
fn each_server_is_started_and_no_hook_is_run() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(healthy));
    let config = "[mcp_servers.one]\ncommand = 'no-such-program'\n[mcp_servers.two]\ncommand = 'true'\n\
        [[hooks.PreToolUse]]\ncommand = 'touch ran'\n[[hooks.PostToolUse]]\ncommand = './gone.sh'\n";
    std::fs::write(repo.outside("more.toml"), config).unwrap();
    let run = doctor(&repo, &model).arg("--config=../more.toml").json().exits(2);
    for expected in [
        "failed mcp: cannot start the MCP server `one`",
        "failed mcp: cannot start the MCP server `two`",
        "unknown hook: PreToolUse hook 1 was not run",
        "warning hook: The program of PostToolUse hook 1 cannot be run",
    ] {
        assert_contains(&checks(&run, "MCP"), expected);
    }
    assert_contains(&checks(&run, "Model"), "ok defect");
    assert!(!repo.outside("ran").exists());
}

#[test]
fn the_workflows_that_init_writes_have_no_fault() {
    let repo = Repo::with_defects(1);
    for flags in [&["--fail-on=high"][..], &["--audit", "--shards=2"]] {
        repo.cli().args(["init", "--action=acme/agent-review@v1"]).args(flags).run().exits(0);
    }
    let found = checks(&repo.cli().args(["doctor", "--plan"]).json().exits(0), "Workflow");
    assert_eq!(found.matches("ok permissions").count(), 3, "{found}");
    assert_lacks(&found, "warning");
}

#[test]
fn the_faults_of_a_workflow_are_named() {
    const KEY: &str = "anthropic-api-key: '${{ secrets.KEY }}'";
    let repo = Repo::with_defects(1);
    let (pull, posts) = ("pull_request", "permissions: {contents: read, pull-requests: write}");
    for (on, job, inputs, exit, expected) in [
        (pull, "", KEY, 0, "unknown permissions: None are named"),
        (pull, "permissions: write-all", KEY, 0, "ok permissions"),
        (pull, "permissions: {contents: read}", KEY, 2, "Add `pull-requests: write`"),
        (pull, "permissions: {}", "engine: none, github-token: '${{ secrets.PAT }}'", 0, "its own"),
        (pull, posts, "engine: none, fail-on: high", 2, "Add `statuses: write`"),
        (pull, posts, "engine: none, effort: huge", 2, "bad value for `effort`"),
        (pull, posts, "anthropic_api_key: x", 2, "Did you mean `anthropic-api-key`?"),
        (pull, posts, "anthropic-api-key: plain", 0, "is written in the file. Revoke it"),
        (pull, posts, &format!("{KEY}, verify-model: openai/gpt"), 2, "Add `openai-api-key"),
        (pull, "env: {CLAUDE_CODE_USE_BEDROCK: 0}", "", 2, "Add `anthropic-api-key"),
        (pull, "env: {CLAUDE_CODE_USE_BEDROCK: 1}", "", 0, "sign-in to its cloud is not checked"),
        (pull, posts, "model: '${{ vars.MODEL }}'", 0, "unknown key"),
        ("{pull_request: {types: [opened]}}", posts, KEY, 0, "Add `synchronize`"),
        ("pull_request_target", posts, KEY, 0, "anyone can spend `max-pr-cost`"),
        ("push", posts, KEY, 2, "failed events: The Action fails on push"),
        ("push", "if: false", KEY, 0, "unknown events: The Action fails on push"),
        ("schedule", posts, KEY, 2, "Add `issues: write`"),
        ("[pull_request", posts, KEY, 2, "It is not valid YAML at line"),
    ] {
        let steps = format!("steps: [{{uses: acme/agent-review@v1, with: {{{inputs}}}}}]");
        repo.write(WORKFLOW, format!("on: {on}\njobs:\n  review:\n    {job}\n    {steps}\n"));
        let run = repo.cli().args(["doctor", "--plan"]).json();
        assert_contains(&checks(&run, "Workflow"), expected);
        run.exits(exit);
    }
}

#[test]
fn a_tokens_right_to_write_is_known_only_from_its_scopes() {
    let repo = Repo::with_defects(1);
    let github = GitHubServer::start(&repo);
    let writer = r#"{"private":true,"default_branch":"main","permissions":{"push":true}}"#;
    let reader = r#"{"private":false,"default_branch":"main","permissions":{"push":false}}"#;
    let archived = r#"{"private":true,"default_branch":"main","archived":true}"#;
    for (scopes, body, exit, expected) in [
        ("", writer, 0, ["unknown posting", "unknown commit status"]),
        ("gist, repo", writer, 0, ["ok posting", "ok commit status"]),
        ("public_repo, repo:status", writer, 3, ["Give it the scope `repo`", "ok commit status"]),
        ("public_repo", reader, 3, ["ok posting", "someone with write access"]),
        ("repo", archived, 3, ["failed posting", "unarchive it"]),
    ] {
        let headers = vec![("x-oauth-scopes", scopes.to_owned())];
        let answer = Fault { request: "GET ", status: 200, headers, body, takes_effect: false };
        github.hub().faults.push(answer);
        let run = with_host(&repo, &github).args(["--plan", "--fail-on=high"]).json().exits(exit);
        expected.iter().for_each(|it| assert_contains(&checks(&run, "Code host"), it));
    }
    let body = r#"{"message":"Resource not accessible by integration"}"#;
    github.hub().faults.push(Fault {
        request: "GET /pulls",
        status: 403,
        body,
        ..Fault::default()
    });
    let run = with_host(&repo, &github).arg("--plan").json().exits(3);
    assert_contains(&checks(&run, "Code host"), "give it `pull-requests: read`");
    assert_contains(&checks(&run, "Code host"), "ok contents");
}

#[test]
fn the_output_is_safe_to_paste_whatever_services_and_files_say() {
    let repo = Repo::with_defects(1);
    let home = repo.home().display().to_string();
    let echo = format!(
        "{API_KEY} short7 {TOKEN} https://me:hunter2@example.test/v1?sig=signed1 /v1?k=signed2 \
         gatepass queried \u{1b}[2J \u{202e} ##[error] {home}/notes"
    );
    let model = ModelServer::start(move |_| Reply::error(401, &echo));
    let github = GitHubServer::start(&repo);
    // The message is cut in the middle of the token.
    let cut = json!({ "message": format!("\u{1b}[2J{} {TOKEN}", "x".repeat(270)) }).to_string();
    let refusal = Fault { request: "GET ", status: 401, body: cut.leak(), ..Fault::default() };
    let server = format!("{}/mcp?token=queried", model.url().replace("://", "://user:gatepass@"));
    let config = format!(
        "trace = '{home}/trace.jsonl'\n[mcp_servers.tickets]\nurl = '{server}'\n\
         [[hooks.PreToolUse]]\ncommand = 'guard --password in-a-hook'\n"
    );
    std::fs::write(repo.home().join("more.toml"), config).unwrap();
    repo.write(".agent-review/templates/prompts/finder.hbs", "our_private_words\n{{#if}");
    repo.write(".github/workflows/\u{202e}.yml", "# agent-review\nour_private_words: [");

    for format in ["text", "json"] {
        github.hub().faults.push(refusal.clone());
        let cli = with_host(&repo, &github).model(&model).env("OPENAI_API_KEY", "short7");
        let run = cli.args(["--format", format, "--config", &format!("{home}/more.toml")]).run();
        let shown = run.stdout + &run.stderr;
        for expected in
            ["refused the credentials", "does not accept the token", "~/notes", "`tickets`"]
        {
            assert_contains(&shown, expected);
        }
        let secrets = [API_KEY, &TOKEN[..16], "short7", "hunter2", "signed", "gatepass", "queried"];
        let others = [&*home, "in-a-hook", "our_private_words", "\u{1b}", "\u{202e}", "##["];
        secrets.iter().chain(&others).for_each(|private| assert_lacks(&shown, private));
    }
}

#[test]
fn unreadable_settings_are_a_result_like_any_other_and_quote_no_value() {
    let repo = Repo::with_defects(1);
    std::fs::write(repo.home().join("more.toml"), "[mcp_servers.a]\nheaders = 'Bearer pass1'")
        .unwrap();
    let cli = repo.cli().args(["doctor", "--config"]).arg(repo.home().join("more.toml"));
    let run = cli.json().exits(2);
    assert_contains(&checks(&run, "Config"), "failed settings: ~");
    assert_lacks(&run.stdout, "pass1");
    assert_contains(&checks(&run, "Repository"), "ok base");
    assert_contains(&checks(&run, "Models"), "skipped trial");
}

#[test]
#[cfg(unix)]
fn an_interrupted_run_shows_what_it_has_and_does_not_pass() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(|it| healthy(it).stalled()));
    let running = doctor(&repo, &model).arg("--format=json").spawn();
    crate::support::wait_until("the trial has begun", || !model.requests().is_empty());
    running.signal(nix::sys::signal::Signal::SIGINT);
    let run = running.wait().exits(3);
    assert_contains(&checks(&run, "Repository"), "ok base");
    assert_contains(&checks(&run, "Model"), "It was interrupted");
}

#[test]
#[cfg(unix)]
#[ignore = "needs claude"]
fn claude_code_runs_the_trial_when_there_is_no_key() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(healthy));
    let bin = repo.outside("bin");
    std::fs::create_dir(&bin).unwrap();
    let program = std::env::var_os("CLAUDE_PROGRAM").expect("set CLAUDE_PROGRAM");
    std::os::unix::fs::symlink(program, bin.join("claude")).unwrap();
    let cli = repo.cli().env("PATH", format!("{}:/usr/bin:/bin", bin.display()));
    let cli = cli.env("ANTHROPIC_BASE_URL", model.url());
    let run = cli.env("CLAUDE_CODE_OAUTH_TOKEN", "dummy-oauth-token-1234").arg("doctor").json();

    let found = checks(&run.exits(0), "Model");
    let passed = found.lines().filter(|line| line.starts_with("ok ")).collect::<Vec<_>>();
    assert_eq!(passed.len(), 5, "{found}");
    assert_eq!(passed[0], "ok key: Claude Code is signed in");
}
