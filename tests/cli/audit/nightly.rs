//! The tracking issue, code scanning and alerts.

use serde_json::json;

use super::{Nightly, audit, blind, id_in, identities, mend, plant, repo, with_security};
use crate::support::github::{Fault, text};
use crate::support::{ModelServer, Reply, assert_contains, assert_lacks};

#[test]
fn one_issue_is_edited_and_only_news_makes_a_sound() {
    let (nightly, model) = (Nightly::new(repo(2)), ModelServer::start(with_security));
    nightly.night(&model);
    let commit = nightly.repo.git(&["rev-parse", "HEAD"]);
    for part in [
        "**2 open findings**",
        &format!("/blob/{commit}/src/file1.py#L2"),
        "100% of 4 lines",
        "This audit cost $0.0",
    ] {
        assert_contains(&nightly.issue(), part);
    }
    nightly.night(&model);
    mend(&nightly.repo, "src/file0.py").commit("Mend");
    nightly.night(&model);
    assert_contains(&nightly.issue(), "1 fixed since the last audit");
    assert_eq!((nightly.our_comments().len(), nightly.messages().len()), (0, 1));

    nightly.github.hub().tracking.issues[0]["state"] = "closed".into();
    plant(&nightly.repo, "src/new.py").commit("Add");
    nightly.night(&model);
    let [comment] = &nightly.our_comments()[..] else { panic!("{:?}", nightly.our_comments()) };
    assert!(comment.contains("src/new.py") && !comment.contains("file1.py"), "{comment}");
    assert_eq!(nightly.github.hub().tracking.issues[0]["state"], "open");
    assert_eq!(nightly.alerts(), ["src/file1.py", "src/new.py"]);
    assert_contains(&nightly.messages()[1], "1 new finding");
    for posted in [nightly.issue(), comment.clone(), nightly.messages().concat()] {
        assert!(!posted.contains(" <!channel>") && !posted.contains(" @octocat"), "{posted}");
    }
}

#[test]
fn a_lost_cache_closes_and_doubles_nothing() {
    let nightly = Nightly::new(repo(3));
    let first = nightly.night(&ModelServer::planted());
    for (model, max_cost) in
        [(ModelServer::planted(), "0"), (blind(), "5"), (ModelServer::start(with_security), "5")]
    {
        nightly.lose_cache();
        let (_, run) = nightly.run(&model, &[("MAX_COST", max_cost)]);
        assert_eq!(identities(&run.exits(0)), identities(&first));
        assert_eq!(
            (nightly.alerts().len(), nightly.our_comments().len(), nightly.messages().len()),
            (3, 0, 1)
        );
    }
}

#[test]
fn a_maintainer_dismisses_for_good_and_nobody_else_can() {
    let (nightly, model) = (Nightly::new(repo(3)), ModelServer::planted());
    let first = nightly.night(&model);
    let [by_comment, by_tick, by_stranger] =
        [0, 1, 2].map(|number| id_in(&first, &format!("src/file{number}.py")));
    let ticked = nightly
        .issue()
        .replace(&format!("[ ] `{by_tick}`"), &format!("[x] `{by_tick}`"))
        .replace('\n', "\r\n");
    {
        let mut hub = nightly.github.hub();
        hub.tracking.issues[0]["body"] = ticked.into();
        hub.comment_on_issue(
            "maintainer",
            &format!("/agent-review dismiss `{by_comment}` never empty"),
        );
        hub.comment_on_issue("stranger", &format!("/agent-review dismiss {by_stranger}"));
    }
    assert_eq!(nightly.night(&model).places(), ["src/file2.py:2"]);
    assert_contains(&nightly.issue(), "(never empty)");

    nightly.lose_cache();
    nightly.github.hub().tracking.comments.clear();
    nightly
        .repo
        .write("src/file1.py", format!("import os\n{}", nightly.repo.read("src/file1.py")))
        .commit("Edit");
    assert_eq!(nightly.night(&model).places(), ["src/file2.py:2"]);
    assert_eq!(
        (nightly.alerts(), nightly.our_comments().len()),
        (vec!["src/file2.py".to_owned()], 0)
    );
}

#[test]
fn a_strangers_copy_of_the_issue_is_not_ours_but_an_earlier_tokens_is() {
    let (nightly, model) = (Nightly::new(repo(1)), ModelServer::planted());
    nightly.night(&model);
    let copy = json!({ "body": nightly.issue().replace("[ ]", "[x]") });
    nightly.github.hub().tracking.issues.clear();
    assert!(nightly.github.hub().open_issue("stranger", copy).is_ok());
    assert_eq!(nightly.night(&model).places().len(), 1);
    nightly.github.hub().identity = "maintainer";
    nightly.night(&model);
    assert_eq!(nightly.github.hub().tracking.issues.len(), 2);
}

#[test]
fn what_could_not_be_posted_is_posted_once_later() {
    let (nightly, model) = (Nightly::new(repo(1)), ModelServer::planted());
    nightly.github.hub().faults.push(Fault::lost_answer("POST /issues"));
    nightly.github.hub().tracking.webhook_is_gone = true;
    let run = nightly.run(&model, &[]).1.exits(3);
    assert_contains(&run.stdout, "Could not send the alert");
    assert_lacks(&run.stdout, "/webhook");
    nightly.github.hub().tracking.webhook_is_gone = false;
    nightly.night(&model);
    assert_eq!(nightly.messages().len(), 1);

    plant(&nightly.repo, "src/new.py").commit("Add");
    nightly.github.hub().faults.push(Fault {
        request: "PATCH /issues",
        status: 403,
        ..Fault::default()
    });
    let (step, run) = nightly.run(&model, &[]);
    assert_contains(&run.exits(3).stdout, "issues: write");
    assert_contains(&step.summary(), "src/new.py");
    nightly.night(&model);
    assert_contains(&nightly.issue(), "**2 open findings**");
    assert_eq!((nightly.our_comments().len(), nightly.messages().len()), (1, 2));
}

#[test]
fn code_scanning_is_optional_and_alerts_have_a_threshold() {
    let nightly = Nightly::new(repo(1));
    nightly.github.hub().tracking.without_scanning = true;
    let run = nightly.run(&ModelServer::planted(), &[("ALERT_ON", "critical")]).1.exits(0);
    assert_eq!(run.report()["status"], "complete");
    assert_contains(&run.stdout, "security-events: write");
    assert!(nightly.messages().is_empty());
}

#[test]
fn leaving_a_file_out_neither_closes_its_findings_nor_makes_them_news_again() {
    let (nightly, model) = (Nightly::new(repo(2)), ModelServer::planted());
    let nights: [(&[_], _); 4] =
        [(&[], 2), (&[("INCLUDE", "file0.py")], 1), (&[("EXCLUDE", "file0.py")], 1), (&[], 2)];
    for (inputs, listed) in nights {
        nightly.run(&model, inputs).1.exits(0);
        let issue = nightly.issue();
        assert_eq!((issue.matches("- [ ] ").count(), nightly.alerts().len()), (listed, listed));
        assert!(!issue.to_lowercase().contains("fixed"), "{issue}");
        assert_eq!(nightly.our_comments().len(), 0);
    }
}

#[test]
fn another_branch_has_its_own_issue_and_alerts() {
    let (nightly, model) = (Nightly::new(repo(1)), ModelServer::planted());
    nightly.night(&model);
    mend(nightly.repo.branch("trial"), "src/file0.py").commit("Mend");
    nightly.night(&model);
    assert_eq!(nightly.alerts(), ["src/file0.py"]);
    let hub = nightly.github.hub();
    assert_contains(text(&hub.tracking.issues[0]["body"]), "**1 open finding**");
    assert_eq!(hub.tracking.issues[1]["title"], "Audit findings (trial)");
}

#[test]
fn more_findings_than_an_issue_holds_are_neither_closed_nor_repeated() {
    let (repo, mut random) = (repo(0), fastrand::Rng::with_seed(1));
    for _ in 0..100 {
        // Long names that do not compress fill the issue with few findings.
        let mut name = || String::from_iter((0..200).map(|_| random.alphanumeric()));
        plant(&repo, &[name(), name(), name()].join("/"));
    }
    repo.commit("Add");
    let (nightly, model) = (Nightly::new(repo), ModelServer::planted());
    nightly.run(&model, &[("MAX_COST", "100")]).1.exits(0);
    nightly.lose_cache();
    let (_, run) = nightly.run(&model, &[("MAX_COST", "0")]);
    assert_contains(&run.exits(0).stdout, "waits for a complete audit");
    assert_contains(&nightly.issue(), "**100 open findings**");
    nightly.run(&model, &[("MAX_COST", "100")]).1.exits(0);
    assert_eq!((nightly.alerts().len(), nightly.our_comments().len()), (100, 0));
}

#[test]
fn posting_from_a_terminal_keeps_the_findings_of_other_paths() {
    let (nightly, model) = (Nightly::new(repo(3)), ModelServer::planted());
    let post = |args: &[&str]| nightly.terminal(&model).args(args).arg("--post").json().exits(0);
    post(&["audit"]);
    mend(&nightly.repo, "src/file0.py").commit("Mend");
    post(&["audit", "src/file0.py"]);
    assert_eq!(nightly.alerts(), ["src/file1.py", "src/file2.py"]);

    // An audit that remembers nothing has no verdict on them, so it closes none.
    mend(&nightly.repo, "src/file1.py").commit("Mend");
    let saved = audit(&nightly.repo.clone_with(&[]), &blind(), &[]).stdout;
    std::fs::write(nightly.repo.outside("saved.json"), saved).unwrap();
    post(&["report", "../saved.json"]);
    assert_eq!(nightly.alerts(), ["src/file1.py", "src/file2.py"]);
    post(&["audit"]);
    assert_eq!(nightly.alerts(), ["src/file2.py"]);
}

#[test]
fn a_finding_that_a_full_audit_refuted_stays_closed_if_the_issue_missed_that() {
    let nightly = Nightly::new(repo(1));
    nightly.night(&ModelServer::planted());
    let doubter = ModelServer::start(|request| match request.is_finder() {
        true => Reply::findings([]),
        false => Reply::verdicts(request, |_| false),
    });
    let refusal = Fault { request: "PATCH /issues", status: 403, ..Fault::default() };
    nightly.github.hub().faults.push(refusal);
    nightly.run(&doubter, &[("FULL", "true")]);
    assert_contains(&nightly.issue(), "**1 open finding**");

    assert_eq!(identities(&nightly.night(&blind())), [""; 0]);
    assert_lacks(&nightly.issue(), "**1 open finding**");
}
