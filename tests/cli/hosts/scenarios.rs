//! What must hold on every host.

use serde_json::{Value, json};

use super::TestHost;
use crate::action::{defective, numbered};
use crate::support::{
    Cli, ModelServer, Reply, Repo, Request, Run, assert_contains, assert_lacks, planted,
};

pub const ANSWER: &str = "An empty list has no first item.";

pub struct Desk<H> {
    pub repo: Repo,
    pub host: H,
    pub model: ModelServer,
}

impl<H: TestHost> Desk<H> {
    pub fn of(repo: Repo, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        Self { host: H::start(&repo), model: ModelServer::start(script), repo }
    }

    /// A planted defect on line 2 of each of `paths`.
    pub fn with_defects(paths: &[&str]) -> Self {
        let repo = Repo::with_change(&[("README", "A shop.\n")], &[]);
        paths.iter().for_each(|path| _ = repo.write(path, defective(path, 0)));
        repo.commit("Add lookups");
        Self::of(repo, talkative)
    }

    /// The run, and how many requests the model got.
    pub fn run(&self, job: Cli, code: i32) -> (Run, usize) {
        let before = self.model.requests().len();
        let job = job
            .model(&self.model)
            .env("AGENT_REVIEW_FAIL_ON", "high")
            .env("AGENT_REVIEW_FORMAT", "json");
        (job.run().exits(code), self.model.requests().len() - before)
    }

    /// On a host that starts no job for a comment, the job is a review, and ends as one. Returns how
    /// many requests the model got.
    pub fn say(&self, who: &str, thread: Option<&str>, body: &str) -> usize {
        let before = self.model.requests().len();
        let run = self
            .host
            .say(who, thread, body)
            .model(&self.model)
            .env("AGENT_REVIEW_FAIL_ON", "high")
            .run();
        assert!(run.code <= 1, "{run:#?}");
        self.model.requests().len() - before
    }

    pub fn push(&self, files: &[(&str, &str)]) {
        self.repo.write_all(files).commit("More");
        self.host.push(&self.repo);
    }

    pub fn summary(&self) -> String {
        let mut summaries = self.host.comments();
        summaries.retain(|it| it.contains("<!-- agent-review:v1 summary "));
        assert_eq!(summaries.len(), 1, "{summaries:#?}");
        summaries.remove(0)
    }

    pub fn places(&self) -> Vec<String> {
        self.host.threads().iter().map(|it| format!("{}:{}", it.path, it.line)).collect()
    }
}

/// It also answers questions, and takes any precedent to cover its candidates.
fn talkative(request: &Request) -> Reply {
    if request.first_message().contains("<precedent id=") {
        let verdict =
            |id| json!({ "id": id, "verdict": "confirmed", "reason": "So.", "covered_by": "P1" });
        let verdicts = Vec::from_iter(request.candidate_ids().into_iter().map(verdict));
        return Reply::call("ReportVerdicts", json!({ "verdicts": verdicts }));
    }
    if request.is_finder() || request.is_verifier() {
        planted(request)
    } else {
        Reply::text(ANSWER)
    }
}

/// Reports `findings`, and confirms them.
pub fn reporting(findings: Vec<Value>) -> impl Fn(&Request) -> Reply + Send + Sync + 'static {
    move |request| match request.is_finder() {
        true => Reply::findings(
            findings
                .iter()
                .filter(|it| request.assigned().iter().any(|path| it["path"] == *path))
                .cloned(),
        ),
        false => Reply::verdicts(request, |_| true),
    }
}

pub fn findings_are_posted_once_and_a_rerun_is_free<H: TestHost>() {
    let code = "    first = items[0]\n    return first";
    let mut finding = Reply::finding("my dir/é.py", 2, code, "Fails on an empty list");
    finding["suggestion"] = "    return next(iter(items), None)".into();
    let repo = Repo::with_change(&[], &[("my dir/é.py", &format!("def head(items):\n{code}\n"))]);
    let desk = Desk::<H>::of(repo, reporting(vec![finding]));
    desk.run(desk.host.job(), 1);
    assert_eq!(
        (desk.places(), desk.host.gate()),
        (vec!["my dir/é.py:3".to_owned()], "failure".into())
    );
    assert_contains(
        &desk.host.threads()[0].comments[0],
        &format!("{}    return next(", H::TWO_LINE_FIX),
    );
    assert_contains(&desk.summary(), "1 finding (1 high)");

    assert_eq!(desk.run(desk.host.job(), 1).1, 0);
    desk.push(&[("my dir/é.py", &format!("import os\n\n\ndef head(items):\n{code}\n"))]);
    desk.run(desk.host.job(), 1);
    assert_eq!(
        (desk.host.threads().len(), desk.host.comments().len(), desk.host.gate()),
        (1, 1, "failure".into())
    );
}

pub fn a_fix_is_marked_and_opens_the_gate<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.push(&[("a.py", "def first_a_py(items):\n    return items[0] if items else None\n")]);
    desk.run(desk.host.job(), 0);
    assert_contains(&desk.host.threads()[0].comments[0], "Fixed");
    assert_contains(&desk.summary(), "1 fixed");
    assert_eq!((desk.host.threads().len(), desk.host.gate()), (1, "success".into()));
}

pub fn renames_deletions_and_unchanged_lines_take_comments<H: TestHost>() {
    let lines = numbered(20);
    let base = [
        ("old.py", &*lines),
        ("gone.py", "def check():\n    return 1\n"),
        ("near.py", &lines.replace("value", "near")),
    ];
    let repo = Repo::with_change(&base, &[]);
    repo.remove("old.py")
        .remove("gone.py")
        .write("new.py", lines.replace("value_9 = 9", "value_9 = 0"));
    repo.write(
        "near.py",
        lines.replace("value", "near").replace("near_9 = 9\n", "near_9 = 9\nadded = 1\nmore = 2\n"),
    )
    .commit("Move");
    let findings = vec![
        Reply::finding("new.py", 9, "value_9 = 0", "In a renamed file"),
        Reply::finding("gone.py", 1, "def check():", "In a deleted file"),
        Reply::finding("near.py", 13, "near_11 = 11", "On an unchanged line"),
    ];
    let desk = Desk::<H>::of(repo, reporting(findings));
    desk.run(desk.host.job(), 1);
    assert_eq!(desk.places(), ["gone.py:1", "near.py:13", "new.py:9"]);
    assert_eq!((desk.run(desk.host.job(), 1).1, desk.places().len()), (0, 3));
}

pub fn commands_are_heeded_once_and_only_from_writers<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    assert_eq!(desk.say("stranger", None, "/agent-review full"), 0);
    assert_eq!(desk.say("maintainer", None, "/agent-review help"), 0);
    assert_contains(desk.host.comments().last().unwrap(), "/agent-review full");
    assert_eq!(desk.say("maintainer", Some("a.py"), "Why does it fail?"), 1);
    assert_contains(desk.host.threads()[0].comments.last().unwrap(), ANSWER);
    assert!(desk.say("maintainer", None, "/agent-review full") > 0);

    let said = (desk.host.comments().len(), desk.host.threads());
    assert_eq!(desk.run(desk.host.job(), 1).1, 0);
    assert_eq!((desk.host.comments().len(), desk.host.threads()), said);

    desk.say("author", None, "/agent-review pause");
    desk.push(&[("b.py", "b = 1\n")]);
    assert_eq!((desk.run(desk.host.job(), 0).1, desk.host.gate()), (0, "pending".into()));
    assert!(desk.say("author", None, "/agent-review resume") > 0);
    assert_eq!(desk.host.gate(), "failure");
}

pub fn dismissals_hold_and_teach_the_next_pull_request<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py", "b.py"]);
    desk.run(desk.host.job(), 1);
    for who in ["stranger", "author"] {
        desk.say(who, Some("a.py"), "/agent-review dismiss I say so");
    }
    desk.host.resolve("maintainer", "b.py");
    assert_eq!(desk.run(desk.host.job(), 1).0.places(), ["a.py:2"]);
    desk.say("maintainer", Some("a.py"), "/agent-review dismiss our lists are never empty");
    assert_contains(&desk.summary(), "2 dismissed");
    assert_eq!(desk.host.gate(), "success");

    desk.repo.remove("a.py").remove("b.py").write("c.py", defective("c.py", 0)).commit("Next");
    desk.host.open_next(&desk.repo);
    desk.host.job().model(&desk.model).run().exits(0);
    assert!(desk.host.threads().is_empty());
    assert_contains(&desk.summary(), "our lists are never empty");
}

pub fn the_start_of_an_id_is_enough<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py", "b.py"]);
    let first = desk.run(desk.host.job(), 1).0.report()["findings"][0].take();
    let command = format!("/agent-review dismiss {:.4} by design", first["id"].as_str().unwrap());
    desk.say("maintainer", None, &command);
    let left = desk.run(desk.host.job(), 1).0.report()["findings"].take();
    assert_eq!(left.as_array().unwrap().len(), 1);
    assert_ne!(left[0]["id"], first["id"]);
}

pub fn an_override_is_for_one_head<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.say("author", None, "/agent-review override it is mine");
    assert_eq!(desk.host.gate(), "failure");
    desk.say("maintainer", None, "/agent-review override a hotfix");
    desk.run(desk.host.job(), 0);
    assert_eq!(desk.host.gate(), "success");
    desk.push(&[("b.py", "b = 1\n")]);
    desk.run(desk.host.job(), 1);
    assert_eq!(desk.host.gate(), "failure");
}

pub fn an_edited_summary_is_not_believed<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.host.edit_summary(&desk.summary().replace("1 finding (1 high)", "No findings"));
    assert!(desk.run(desk.host.job(), 1).1 > 0);
    assert_contains(&desk.summary(), "edited this comment");
    assert_eq!((desk.places().len(), desk.run(desk.host.job(), 1).1), (1, 0));
}

pub fn a_models_words_stay_text<H: TestHost>() {
    let mut finding = Reply::finding("a.py", 1, "a = 1", "/close");
    finding["body"] =
        "See #1 and !1, @maintainer.\n\n/merge\n/approve\n\n- x\n\n/label ~bug".into();
    let desk =
        Desk::<H>::of(Repo::with_change(&[], &[("a.py", "a = 1\n")]), reporting(vec![finding]));
    desk.run(desk.host.job(), 1);
    let comment = &desk.host.threads()[0].comments[0];
    ["`#1`", "`@maintainer`", "merge"].iter().for_each(|part| assert_contains(comment, part));
    assert_lacks(&format!("\n{comment}\n{}", desk.summary()), "\n/");
}

pub fn a_laptop_sees_the_review_the_statistics_and_the_token<H: TestHost>() {
    let desk = Desk::<H>::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.repo.git(&["config", "remote.origin.url", &desk.host.clone_url()]);
    let (url, requests) = (desk.host.url(), desk.model.requests().len());
    let laptop = || desk.host.laptop(desk.repo.cli()).model(&desk.model);
    for named in [&url, url.rsplit('/').next().unwrap()] {
        assert_eq!(laptop().args(["review", "--pr", named]).json().exits(0).places(), ["a.py:2"]);
    }
    assert_eq!(desk.model.requests().len(), requests);
    let elsewhere =
        laptop().args(["review", "--pr", &url.replace("127.0.0.1", "localhost")]).run().exits(2);
    assert_contains(&elsewhere.stderr, "server that gets your token");

    assert_contains(&laptop().arg("stats").run().exits(0).stdout, "1 high");
    assert_contains(
        &laptop().args(["doctor", "--engine=none"]).run().stdout,
        "The token may read pull requests",
    );
}

pub fn an_audit_keeps_one_issue<H: TestHost>() {
    let desk = Desk::<H>::of(
        Repo::with_change(&[("a.py", &defective("a.py", 0))], &[("b.py", "b = 1\n")]),
        planted,
    );
    for _ in 0..2 {
        desk.host.audit_job().model(&desk.model).run().exits(0);
        let issues = desk.host.issues();
        assert_eq!(issues.len(), 1);
        assert_contains(&issues[0], "Planted DEFECT in a.py");
    }
}
