//! The output formats of `review` and `report`.

use serde_json::{Value, json};

use crate::support::{ModelServer, Reply, Repo, Run, assert_contains, assert_lacks, planted};

const FORMATS: [&str; 7] = ["text", "json", "markdown", "sarif", "rdjsonl", "codequality", "html"];
const PATH: &str = "app/(shop)/mean é.py";
const CODE: &str = "def mean(items):\n    total = sum(items)\n    return total / len(items)\n";
const FIX: &str = "    return total / max(len(items), 1)";

fn model_that_says(title: &'static str, body: &'static str) -> ModelServer {
    ModelServer::start(move |request| {
        if !request.is_finder() {
            return planted(request);
        }
        let mut finding = Reply::finding(PATH, 3, "    return total / len(items)", title);
        (finding["body"], finding["suggestion"], finding["category"]) =
            (json!(body), json!(FIX), json!("security"));
        Reply::findings([finding])
    })
}

fn review(repo: &Repo, model: &ModelServer, format: &str) -> Run {
    repo.cli().model(model).args(["review", "--format", format]).run()
}

#[test]
fn every_format_shows_the_finding_with_its_place_and_fix() {
    let repo = Repo::with_change(&[], &[(PATH, CODE), ("Cargo.lock", "# lock\n")]);
    let model = model_that_says("Divides by zero", "An empty list raises.");

    let text = review(&repo, &model, "text").exits(0);
    for part in [
        "high[security]: Divides by zero",
        "--> app/(shop)/mean é.py:3:5",
        "max(len(items), 1)",
        "skipped, 1 file",
    ] {
        assert_contains(&text.stdout, part);
    }
    assert_contains(&text.stdout, " for 2 requests in ");
    assert!(
        text.stdout.ends_with("1 finding (1 high).\n") && !text.stdout.contains('\x1b'),
        "{text:#?}"
    );

    let markdown = review(&repo, &model, "markdown").stdout;
    assert!(markdown.starts_with("## 1 finding (1 high).\n"), "{markdown}");
    assert_contains(&markdown, &format!("`{PATH}:3`"));
    assert_contains(&markdown, &format!("```py\n{FIX}\n```"));

    let run = &review(&repo, &model, "sarif").report()["runs"][0];
    let (result, rule) = (&run["results"][0], &run["tool"]["driver"]["rules"][0]);
    let location = &result["locations"][0]["physicalLocation"];
    assert_eq!(location["artifactLocation"]["uri"], "app/%28shop%29/mean%20%C3%A9.py");
    assert_eq!(
        location["region"],
        json!({"startLine": 3, "endLine": 3, "startColumn": 1, "endColumn": 30})
    );
    assert_eq!((&result["ruleId"], &result["level"]), (&rule["id"], &json!("error")));
    assert_eq!(rule["properties"]["security-severity"], "8.0");

    let diagnostic = review(&repo, &model, "rdjsonl").report();
    let range = json!({"start": {"line": 3}, "end": {"line": 3}});
    assert_eq!(diagnostic["location"], json!({"path": PATH, "range": range}));
    assert_eq!(diagnostic["suggestions"], json!([{"range": range, "text": FIX}]));

    let entry = json!({
        "description": "Divides by zero: An empty list raises.",
        "check_name": "agent-review/security",
        "fingerprint": review(&repo, &model, "json").report()["findings"][0]["id"],
        "severity": "major",
        "location": {"path": PATH, "lines": {"begin": 3, "end": 3}},
    });
    assert_eq!(review(&repo, &model, "codequality").report(), json!([entry]));
}

#[test]
fn a_fingerprint_outlasts_moved_lines_and_a_lost_cache() {
    let of_sarif = "/runs/0/results/0/partialFingerprints/primaryLocationLineHash";
    for (format, pointer) in [("sarif", of_sarif), ("codequality", "/0/fingerprint")] {
        let fingerprint = |code: &str, title| {
            let (repo, model) =
                (Repo::with_change(&[], &[(PATH, code)]), model_that_says(title, "It raises."));
            review(&repo, &model, format).report().pointer(pointer).unwrap().clone()
        };
        let first = fingerprint(CODE, "Divides by zero");
        assert!(first.is_string());
        assert_eq!(first, fingerprint(&format!("import math\n\n{CODE}"), "Fails on an empty list"));
    }
}

#[test]
fn a_failed_review_says_so_in_every_format() {
    let repo = Repo::with_defects(1);
    let model = ModelServer::start(|_| Reply::error(401, "invalid x-api-key"));
    for format in FORMATS {
        let output = review(&repo, &model, format).exits(3).stdout;
        assert_contains(&output.lines().take(20).collect::<String>(), "incomplete");
        assert_contains(&output, "invalid x-api-key");
    }
}

#[test]
fn without_a_model_the_warning_the_remedy_and_the_plan_come_first() {
    let text = Repo::with_defects(2).cli().arg("review").run().exits(0).stdout;
    let lines: Vec<&str> = text.lines().collect();
    assert_eq!(lines[0], "Checks only: no model reviewed this change.");
    assert_contains(lines[1], "ANTHROPIC_API_KEY");
    assert_contains(&text, "plan: 1 agent, about ");
    assert_lacks(&text, "No findings");
}

#[test]
fn a_models_words_stay_text_in_every_format() {
    const BODY: &str =
        "Fine.\n::error::forged\n##[add-mask]x \x1b[2J \u{202e} @octocat </script><!-- <img src=x>";
    let (repo, model) =
        (Repo::with_change(&[], &[(PATH, CODE)]), model_that_says("##[error]title", BODY));
    for format in FORMATS {
        let run = repo
            .cli()
            .model(&model)
            .args(["review", "--full", "--verbose", "--format", format])
            .run()
            .exits(0);
        let log = format!("{}\n{}", run.stdout, run.stderr);
        assert!(!log.contains("##[") && !log.contains(['\x1b', '\u{202e}']), "{format}: {log}");
        assert!(!log.lines().any(|line| line.trim_start().starts_with("::")), "{format}: {log}");
        match format {
            "json" => assert_eq!(run.report()["findings"][0]["body"], BODY),
            "markdown" => assert_contains(&run.stdout, "`@octocat` &lt;/script>&lt;!-- &lt;img"),
            "html" => {
                let data = embedded_data(&run.stdout);
                assert_eq!(data["findings"][0]["body"], BODY);
                assert_contains(
                    data["diffs"][0]["hunks"][0]["lines"].as_str().unwrap(),
                    "+def mean",
                );
                assert!(
                    data["events"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .any(|event| event["type"] == "tool_ended")
                );
            }
            _ => {}
        }
    }
}

/// What `report` prints for a saved review.
fn printed(status: &str, findings: &[Value], files: &[Value], format: &str) -> Run {
    let usage = json!({
        "requests": 0, "input_tokens": 0, "output_tokens": 0,
        "cache_read_tokens": 0, "cache_write_tokens": 0, "cost_usd": 0.0,
    });
    let saved = json!({"version": 1, "status": status, "findings": findings, "files": files, "usage": usage});
    let folder = Repo::without_git();
    folder.write("saved.json", saved.to_string());
    folder.cli().args(["report", "saved.json", "--format", format]).run()
}

fn file(path: &str, status: &str, reason: &str) -> Value {
    json!({"path": path, "status": status, "reason": reason})
}

#[test]
fn only_a_complete_review_reads_as_an_all_clear() {
    let of_one_file = |status, file_status, format| {
        printed(status, &[], &[file("a.rs", file_status, "a reason")], format)
    };
    let verdict = |file_status| of_one_file("complete", file_status, "text").stdout;
    assert!(verdict("reviewed").ends_with("\nNo findings in 1 reviewed file.\n"));
    assert!(verdict("skipped").ends_with("\nNothing was reviewed: every file was skipped.\n"));

    let clean = of_one_file("complete", "reviewed", "sarif").report();
    for (status, file_status, words) in [
        ("incomplete", "failed", "Review incomplete: 1 of 1 file not reviewed."),
        ("checks-only", "skipped", "Checks only: no model reviewed this change."),
    ] {
        for format in ["text", "markdown", "rdjsonl"] {
            let output = of_one_file(status, file_status, format).stdout;
            assert_contains(output.lines().next().unwrap(), words);
            assert_lacks(&output, "No findings");
        }
        assert_eq!(
            of_one_file(status, file_status, "codequality").report()[0]["description"],
            words
        );
        let run = &of_one_file(status, file_status, "sarif").report()["runs"][0];
        assert_eq!(
            run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"],
            words
        );
        assert_ne!(run["automationDetails"], clean["runs"][0]["automationDetails"]);
    }
}

#[test]
fn a_thousand_files_stay_readable() {
    let files = (0..1_000).map(|n| match n % 2 {
        0 => file(&format!("src/{n}.rs"), "failed", "the budget ran out"),
        _ => file(&format!("img/{n}.png"), "skipped", "binary"),
    });
    let text = printed("incomplete", &[], &Vec::from_iter(files), "text").stdout;
    assert!(text.lines().count() < 40, "{text}");
    assert_contains(&text, "failed, 500 files: the budget ran out");
    assert_contains(&text, "and 480 more");
}

#[test]
fn a_finding_reads_like_a_compiler_error() {
    let finding = json!({
        "id": "1", "state": "open", "source": "model", "verified": false,
        "path": "src/mean.rs", "line": 11, "end_line": 11, "anchor": "exact",
        "code": "    total / items.len()",
        "severity": "medium", "category": "bug",
        "title": "Divides by zero",
        "body": "An empty list panics.",
        "suggestion": "    total / items.len().max(1)",
        "excerpt": {"first_line": 10, "text": "fn mean() {\n    total / items.len()\n}"},
    });
    let text = printed("complete", &[finding], &[], "text").exits(0).stdout;
    let expected = "\
medium[bug]: Divides by zero [1]
  --> src/mean.rs:11:5
   |
10 | fn mean() {
11 |     total / items.len()
   |     ^^^^^^^^^^^^^^^^^^^
12 | }
   |
   = An empty list panics.
   = note: Unverified: no verifier confirmed this finding.
help: a suggested fix
   |
11 |     total / items.len().max(1)
   |                        +++++++
";
    assert!(text.starts_with(expected), "{text}");
}

fn embedded_data(page: &str) -> Value {
    let (_, data) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(data.split_once('<').unwrap().0).unwrap()
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_live_cost_and_colour_unless_no_color_is_set() {
    use crate::support::terminal::Terminal;

    let repo = Repo::with_defects(1);
    let model = ModelServer::start(|request| {
        if request.is_verifier() { Reply::empty().stalled() } else { planted(request) }
    });
    let mut terminal = Terminal::start(repo.cli().model(&model).arg("review"));
    terminal.expect("1/2 agents, ").expect(" of $5.00").press("\x03");
    terminal.expect("\x1b[1m\x1b[91mReview incomplete").expect("Unverified");
    assert_eq!(terminal.exit_status(), Some(3));

    let mut plain = Terminal::start(repo.cli().env("NO_COLOR", "1").args(["review", "--plan"]));
    assert_lacks(&plain.expect("coverage:").screen(), "\x1b");
}
