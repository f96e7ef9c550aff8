//! `fix` and `dismiss`: from a finding to mended code.
#![cfg(unix)]

mod dismissing;
mod fixer;
mod many;
mod pull_request;
mod suggestions;
mod terminal;

use std::sync::Arc;

use serde_json::{Value, json};

use crate::support::{Cli, ModelServer, Reply, Repo, Request};

const FIRST: &str = "def first(items):\n    return items[0]\n";
const FAULTY: &str = "    return items[0]";
const MENDED: &str = "    return items[0] if items else None";

/// A reviewed branch, and a model that goes on to play its fixers and their verifiers.
struct Desk {
    repo: Repo,
    model: ModelServer,
    findings: Vec<Value>,
}

fn finding(path: &str, line: u32, code: &str, suggestion: Option<&str>) -> Value {
    let mut finding = Reply::finding(path, line, code, &format!("Fails in {path} at {line}"));
    finding["suggestion"] = suggestion.into();
    finding["body"] = format!("Trigger{line} gives result{line}.").into();
    finding
}

fn edits(all: &[(&str, &str, &str)]) -> Reply {
    let all = all.iter().map(|(path, old, new)| json!({"path": path, "old": old, "new": new}));
    Reply::call("ReportFix", json!({"edits": Vec::from_iter(all)}))
}

fn is_fixer(request: &Request) -> bool {
    request.first_message().contains("<fix id=")
}

/// Mends `a.py`, and holds any fix to be good.
fn willing(request: &Request) -> Reply {
    match is_fixer(request) {
        true => edits(&[("a.py", FAULTY, MENDED)]),
        false if request.is_verifier() => Reply::verdicts(request, |_| false),
        false => Reply::text("Callers may pass an empty list."),
    }
}

/// A model that reports and confirms `findings` in a review, and leaves all else to `script`.
fn reviewing(
    findings: Vec<Value>,
    script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> impl Fn(&Request) -> Reply + Send + Sync + 'static {
    let findings = Arc::new(findings);
    move |request| {
        let (text, assigned) = (request.first_message(), request.assigned());
        let is_there =
            |it: &&Value| assigned.iter().any(|path| it["path"] == *path) && !text.contains(MENDED);
        match request.is_verifier() {
            true if !text.contains("<proposed-edits") => {
                Reply::verdicts(request, |_| !text.contains(&format!("2+{MENDED}")))
            }
            false if request.is_finder() => {
                Reply::findings(findings.iter().filter(is_there).cloned())
            }
            _ => script(request),
        }
    }
}

impl Desk {
    fn of(
        repo: Repo,
        findings: Vec<Value>,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let mut desk = Self {
            repo,
            model: ModelServer::start(reviewing(findings, script)),
            findings: Vec::new(),
        };
        let report = desk.cli().arg("review").json().exits(0).report();
        desk.findings.clone_from(report["findings"].as_array().unwrap());
        desk
    }

    /// One finding in `a.py`.
    fn with_one(
        suggestion: Option<&str>,
        script: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let repo =
            Repo::with_change(&[("b.py", "import a\n\nprint(a.first([]))\n")], &[("a.py", FIRST)]);
        Self::of(repo, vec![finding("a.py", 2, FAULTY, suggestion)], script)
    }

    fn cli(&self) -> Cli {
        self.repo.cli().model(&self.model)
    }

    fn id(&self, index: usize) -> &str {
        self.findings[index]["id"].as_str().unwrap()
    }

    fn fix_requests(&self) -> Vec<Request> {
        self.model.requests().into_iter().filter(|it| it.tools().contains(&"ReportFix")).collect()
    }

    fn status(&self) -> String {
        self.repo.git(&["status", "--porcelain", "--untracked-files=all"])
    }
}
