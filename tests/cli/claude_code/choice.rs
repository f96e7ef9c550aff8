//! When the engine is chosen, and which programs it refuses. A shell script plays `claude`.

use std::os::unix::fs::PermissionsExt;

use super::with_bin;
use crate::support::{Cli, ModelServer, Repo, assert_contains};

/// `claude` gives `version`, and runs `script` when asked for anything else.
fn scripted(repo: &Repo, version: &str, script: &str) -> Cli {
    let (cli, path) = (with_bin(repo), repo.outside("bin/claude"));
    let version = format!("[ \"$1\" = --version ] && exec echo '{version} (Claude Code)'");
    std::fs::write(&path, format!("#!/bin/sh\n{version}\n{script}\n")).unwrap();
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    cli.arg("review")
}

#[test]
fn a_version_too_old_to_be_safe_is_refused() {
    let run = scripted(&Repo::with_defects(1), "2.1.99", "").run().exits(2);
    assert_contains(&run.stderr, "claude update");
}

#[test]
fn a_key_wins_over_an_installed_program() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let run = scripted(&repo, "2.1.358", "exit 1").model(&model).json().exits(0);
    assert_eq!(run.places(), ["src/file0.py:2"]);
}

#[test]
fn the_engine_needs_its_program_and_a_claude_model() {
    let repo = Repo::with_defects(1);
    let asked = || repo.cli().env("PATH", ".").args(["review", "--engine", "claude-code"]);
    scripted(&repo, "2.1.358", "");
    std::fs::copy(repo.outside("bin/claude"), repo.root().join("claude")).unwrap();
    assert_contains(&asked().run().exits(2).stderr, "npm install");
    assert_contains(
        &asked().args(["--model", "openai/gpt-6-luna"]).run().exits(2).stderr,
        "--engine api",
    );
}

#[test]
fn a_program_that_does_not_do_its_part_leaves_the_review_incomplete() {
    let init = |tools: &str, status: &str| {
        let servers = format!(r#""mcp_servers":[{{"name":"review","status":"{status}"}}]"#);
        format!(
            r#"echo '{{"type":"system","subtype":"init","permissionMode":"dontAsk","tools":[{tools}],{servers}}}'"#
        )
    };
    let result =
        |fields: &str| format!(r#"{}; echo '{{"type":"result",{fields}}}'"#, init("", "connected"));
    for (script, reason) in [
        ("echo 'error: unknown option' >&2; exit 1".to_owned(), "unknown option"),
        ("echo 'not JSON'".to_owned(), "without an answer"),
        (format!("{}; kill -TERM $$", init("", "connected")), "SIGTERM"),
        (init("", "failed"), "did not connect"),
        (init(r#""Bash""#, "connected"), "other tools: Bash"),
        (
            result(r#""subtype":"success","is_error":false,"result":"No issues.""#),
            "Claude Code failed",
        ),
        (
            result(r#""subtype":"error_during_execution","terminal_reason":"aborted_streaming""#),
            "aborted_streaming",
        ),
        (
            result(r#""subtype":"error_max_budget_usd","errors":["Reached maximum budget"]"#),
            "maximum budget",
        ),
    ] {
        let run = scripted(&Repo::with_defects(1), "2.1.358", &script).json().exits(3);
        assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), reason);
    }
}

#[test]
fn the_program_gets_no_other_credentials_and_no_settings_of_an_outer_session() {
    let repo = Repo::with_defects(1);
    let cli = scripted(&repo, "2.1.358", &format!("env > '{}'", repo.outside("seen").display()));
    let names =
        ["GITHUB_TOKEN", "OPENAI_API_KEY", "CLAUDE_CODE_PLUGIN_DIRS", "CLAUDE_CODE_OAUTH_TOKEN"];
    names.into_iter().fold(cli, |cli, name| cli.env(name, "dummy")).run().exits(3);

    let seen = std::fs::read_to_string(repo.outside("seen")).unwrap();
    assert_eq!(names.map(|name| seen.contains(name)), [false, false, false, true]);
}
