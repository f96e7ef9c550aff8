//! The trace file, `agent-review trace`, and the log on standard error.

use std::fs;

use serde_json::{Value, json};

use crate::support::{API_KEY, ModelServer, Reply, Repo, assert_contains, assert_lacks, planted};

/// A finder reads one file and is denied another tool before it reports.
fn curious_model() -> ModelServer {
    ModelServer::start(|request| match request.is_finder() && request.turn() == 1 {
        true => Reply::call("Read", json!({"file_path": "src/file0.py"}))
            .and_call("Bash", json!({"command": format!("echo {API_KEY}")})),
        false => planted(request),
    })
}

#[test]
fn trace_shows_the_last_run_by_agent_and_tool() {
    let (repo, model) = (Repo::with_defects(1), curious_model());
    assert_contains(&repo.cli().arg("trace").run().exits(2).stderr, "there is no trace yet");
    let review = repo.cli().model(&model).arg("review").run().exits(0);
    // Those two lines are the plan and the next step.
    assert_eq!(review.stderr.lines().count(), 2, "{}", review.stderr);
    repo.cli().args(["review", "--plan"]).run().exits(0);

    let shown = repo.cli().arg("trace").run().exits(0).stdout;
    let meter = model.meter();
    let prompt = meter.input_tokens + meter.cache_read_tokens + meter.cache_write_tokens;
    assert_contains(
        &shown,
        &format!("cost: ${:.4} for {} requests", meter.cost_usd, meter.requests),
    );
    assert_contains(
        &shown,
        &format!("cache hit rate {:.0}%", 100.0 * meter.cache_read_tokens as f64 / prompt as f64),
    );
    let has_row = |cells: &[&str]| {
        shown
            .lines()
            .any(|line| line.split_whitespace().take(cells.len()).eq(cells.iter().copied()))
    };
    assert!(has_row(&["1", "find"]) && has_row(&["2", "verify"]), "{shown}");
    assert!(has_row(&["Read", "1", "0", "0"]) && has_row(&["Bash", "1", "1", "0"]), "{shown}");
    assert_contains(&shown, "agent 1: Bash(echo ");
}

#[test]
fn a_trace_is_versioned_numbered_and_masked_and_reads_after_a_kill() {
    let (repo, model) = (Repo::with_defects(1), curious_model());
    let path = repo.outside("new/run.jsonl");
    let review =
        repo.cli().model(&model).args(["review", "--verbose", "--trace"]).arg(&path).run().exits(0);
    assert_contains(&review.stderr, "agent 1   Read(src/file0.py)");
    assert_contains(&review.stderr, "Bash denied");

    let text = fs::read_to_string(&path).unwrap();
    assert_lacks(&(review.stderr + &text), API_KEY);
    let lines: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(lines[0]["version"], 1);
    assert!(lines.iter().enumerate().skip(1).all(|(number, event)| event["seq"] == number));
    assert_eq!(lines.last().unwrap()["type"], "run_ended");

    let trace_of = |content: &str| {
        fs::write(&path, content).unwrap();
        repo.cli().arg("trace").arg(&path).run()
    };
    assert_eq!(
        trace_of(&format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"))).stdout,
        trace_of(&text).stdout
    );
    let killed = trace_of(&text[..text.len() - 20]).exits(0).stdout;
    assert_contains(&killed, "did not end");
    assert_contains(&killed, "1 line of the trace could not be read");
    assert_contains(
        &trace_of(&text.replacen("\"version\":1", "\"version\":2", 1)).exits(2).stderr,
        "newer agent-review",
    );
    assert_contains(&trace_of("{}").exits(2).stderr, "is not a trace");
}

#[cfg(unix)]
#[test]
fn cached_traces_are_private_and_pruned() {
    use std::os::unix::fs::PermissionsExt;

    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let folder = repo.home().join(".cache/agent-review/traces");
    repo.cli().model(&model).arg("review").run().exits(0);
    let traces =
        || fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path()).collect::<Vec<_>>();
    for path in [&folder, &traces()[0]] {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
    let name = |second: u32| folder.join(format!("20200101T0000{second:02}.000000-aB3dE6.jsonl"));
    (0..60).for_each(|second| fs::write(name(second), "").unwrap());
    repo.cli().model(&model).arg("review").run().exits(0);
    assert_eq!(traces().len(), 50);
    assert!(!name(0).exists() && name(59).exists());
}

#[test]
fn only_a_trace_that_was_asked_for_can_stop_a_review() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let not_a_folder = repo.outside("file");
    fs::write(&not_a_folder, "").unwrap();

    let asked = repo
        .cli()
        .model(&model)
        .args(["review", "--trace"])
        .arg(not_a_folder.join("run.jsonl"))
        .run();
    assert_contains(&asked.exits(2).stderr, "cannot write the trace");
    assert_eq!(model.meter().requests, 0);
    let unasked =
        repo.cli().model(&model).env("XDG_CACHE_HOME", &not_a_folder).arg("review").json();
    assert_eq!(unasked.exits(0).places(), ["src/file0.py:2"]);
}
