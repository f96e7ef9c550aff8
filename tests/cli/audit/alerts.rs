//! The webhook, where the tracking issue cannot say what is new.

use super::{Nightly, mend, plant, repo};
use crate::support::github::Fault;
use crate::support::{ModelServer, assert_contains};

#[test]
fn an_issue_that_cannot_be_written_or_read_neither_repeats_nor_stops_alerts() {
    let (nightly, model) = (Nightly::new(repo(1)), ModelServer::planted());
    nightly.github.hub().read_only = true;
    for _ in 0..2 {
        nightly.run(&model, &[]).1.exits(3);
        assert_eq!(nightly.messages().len(), 1);
    }
    plant(&nightly.repo, "src/new.py").commit("Add");
    let refusal = || Fault { request: "GET /issues", status: 403, ..Fault::default() };
    nightly.github.hub().faults.extend([refusal(), refusal()]);
    nightly.run(&model, &[]).1.exits(3);
    assert_contains(&nightly.messages()[1], "1 new finding");

    nightly.github.hub().read_only = false;
    nightly.night(&model);
    assert_eq!(nightly.messages().len(), 2);
}

#[test]
fn without_posting_what_the_state_lacks_is_new() {
    let (nightly, model) = (Nightly::new(repo(1)), ModelServer::planted());
    let audit = |args: &[&str]| {
        let cli = nightly.repo.cli().model(&model).arg("audit").args(args);
        cli.env("AGENT_REVIEW_SLACK_WEBHOOK", nightly.webhook()).run()
    };
    super::audit(&nightly.repo, &model, &[]).exits(0);
    plant(&nightly.repo, "src/minor.py").commit("Add");
    audit(&["--alert-on", "critical"]).exits(0);

    plant(&nightly.repo, "src/new.py").commit("Add");
    nightly.github.hub().tracking.webhook_is_gone = true;
    audit(&[]).exits(3);
    nightly.github.hub().tracking.webhook_is_gone = false;
    for args in [&[][..], &["src/file0.py"], &[]] {
        audit(args).exits(0);
        assert_eq!(nightly.messages().len(), 1);
    }
    assert_contains(&nightly.messages()[0], "The audit of repo has 1 new finding");
    assert_contains(&nightly.messages()[0], "(src/new.py:2)");

    for edit in [mend, plant] {
        edit(&nightly.repo, "src/new.py").commit("Edit");
        audit(&[]).exits(0);
    }
    assert_eq!(nightly.messages().len(), 2, "a finding that comes back is news");
    assert!(nightly.github.hub().requests.is_empty());
}
