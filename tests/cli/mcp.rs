//! Tools from a real MCP server. `MCP_PYTHON` names a Python that has the official `mcp` package.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::cli::isolated;
use crate::support::{Cli, ModelServer, Repo, assert_contains};
use crate::tools::call;

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/server.py");

fn python() -> String {
    std::env::var("MCP_PYTHON").expect("MCP_PYTHON")
}

fn review(repo: &Repo, allowed: &str, server: &str) -> Cli {
    std::fs::write(
        repo.outside("mcp.toml"),
        format!("allowed_tools = ['{allowed}']\n[mcp_servers.tickets]\n{server}"),
    )
    .unwrap();
    repo.cli().env("TICKETS", "granted").args(["review", "--config=../mcp.toml"])
}

fn assert_only_the_listed_tool_runs(repo: &Repo, server: &str, credentials: &str) {
    let calls =
        ["mcp__tickets__lookup", "mcp__tickets__close"].map(|tool| (tool, json!({"ticket": 7})));
    let (results, _) = call(review(repo, "mcp__tickets__lookup", server), calls.to_vec());
    assert_eq!(results[0].text, format!("Ticket 7 asks for speed. Credentials: {credentials}"));
    assert_contains(&results[1].text, "Denied");
    assert!(!repo.outside("closed").exists());
}

#[test]
#[ignore = "needs the Python MCP SDK"]
fn a_stdio_server_adds_its_listed_tool_gets_only_its_own_credentials_and_ends_with_us() {
    let repo = Repo::with_defects(1);
    let server = format!(
        "command = '{}'\nargs = ['{SERVER}']\nenv = {{ TICKETS_TOKEN = '${{TICKETS}}' }}",
        python()
    );
    assert_only_the_listed_tool_runs(&repo, &server, "['TICKETS_TOKEN']");
    #[cfg(target_os = "linux")]
    crate::support::wait_until("the server has ended", || {
        std::fs::read_to_string(format!("/proc/{}/cmdline", repo.read("../pid")))
            .unwrap_or_default()
            .is_empty()
    });

    let misspelt =
        review(&repo, "mcp__tickets__lokup", &server).model(&ModelServer::planted()).run().exits(2);
    assert_contains(&misspelt.stderr, "Did you mean `mcp__tickets__lookup`?");
}

#[test]
#[ignore = "needs the Python MCP SDK"]
fn an_http_server_adds_its_listed_tool() {
    struct Stopped(std::process::Child);
    impl Drop for Stopped {
        fn drop(&mut self) {
            _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let repo = Repo::with_defects(1);
    let mut command = isolated(python(), &repo.outside(""), &repo.home());
    let mut server =
        Stopped(command.args([SERVER, "--http"]).stdout(Stdio::piped()).spawn().unwrap());
    let url = BufReader::new(server.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_only_the_listed_tool_runs(&repo, &format!("url = '{url}'"), "[]");
}

#[test]
fn a_server_that_does_not_start_is_an_error_before_any_spending() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    for server in ["command = './missing'", "command = 'git'\nargs = ['--version']"] {
        let run = review(&repo, "mcp__tickets__lookup", server).model(&model).run().exits(2);
        assert_contains(&run.stderr, "cannot start the MCP server `tickets`");
    }
    assert!(model.requests().is_empty());
}
