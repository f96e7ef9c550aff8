//! What is read from merge requests and issues, and whom it is believed from.

use super::Desk;
use crate::action::defective;
use crate::hosts::TestHost;
use crate::support::gitlab::{BOT, Issue, PROJECT, TOKEN};
use crate::support::{Repo, assert_contains, assert_lacks, planted};

#[test]
fn a_fixed_findings_thread_is_resolved() {
    let desk = Desk::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.push(&[("a.py", "def first_a_py(items):\n    return None\n")]);
    desk.run(desk.host.job(), 0);
    assert_eq!(desk.host.lab().thread_on("a.py").resolved_by.as_deref(), Some(BOT));
}

#[test]
fn a_thread_that_a_push_may_have_resolved_dismisses_nothing() {
    for (is_automatic, open) in [(true, 1), (false, 0)] {
        let desk = Desk::with_defects(&["a.py"]);
        let review = || desk.host.job().model(&desk.model).json().exits(0).places().len();
        review();
        desk.host.lab().resolves_outdated_threads = is_automatic;
        desk.push(&[("a.py", &desk.repo.read("a.py").replace("    return", "  return"))]);
        if !is_automatic {
            desk.host.resolve("author", "a.py");
        }
        assert!(desk.host.lab().thread_on("a.py").resolved_by.is_some());
        assert_eq!(review(), open, "{is_automatic}");
    }
}

#[test]
fn a_command_counts_only_as_an_active_member_wrote_it() {
    let desk = Desk::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    let mut lab = desk.host.lab();
    lab.members.push(("leaver", 50, "blocked"));
    lab.comment("maintainer", "/agent-review override so").edited_by = Some("author".into());
    for who in ["leaver", "stranger", "nobody"] {
        lab.comment(who, "/agent-review override so");
    }
    drop(lab);
    desk.run(desk.host.job(), 1);
    assert_eq!((desk.host.comments().len(), desk.host.gate()), (1, "failure".into()));
}

#[test]
fn notes_past_the_first_page_are_read() {
    let desk = Desk::with_defects(&["a.py"]);
    (0..150).for_each(|_| _ = desk.host.lab().comment("stranger", "Any news?"));
    desk.run(desk.host.job(), 1);
    (0..150).for_each(|_| desk.host.lab().reply("stranger", "a.py", "And now?"));
    desk.say("maintainer", Some("a.py"), "/agent-review dismiss it is never empty");
    assert_eq!((desk.places().len(), desk.host.gate()), (1, "success".into()));
    assert_contains(&desk.summary(), "1 dismissed");
}

#[test]
fn agents_read_nothing_that_fewer_people_may_see() {
    for description in ["Closes #1, closes #2", "Implements #1"] {
        let desk = Desk::with_defects(&["a.py"]);
        let issue =
            |title: &str| Issue { title: title.into(), is_linked: true, ..Issue::default() };
        let mut lab = desk.host.lab();
        lab.issues = vec![
            issue("An open wish"),
            Issue { is_confidential: true, ..issue("Hush: confidential") },
            Issue { is_in_other_project: true, ..issue("Hush: elsewhere") },
        ];
        lab.current().description = description.to_owned();
        lab.comment("maintainer", "An open remark");
        lab.comment("maintainer", "Hush: internal").is_internal = true;
        drop(lab);
        desk.run(desk.host.job(), 1);
        let sent = desk.model.everything_sent();
        ["An open wish", "An open remark", "Add lookups"]
            .iter()
            .for_each(|it| assert_contains(&sent, it));
        assert_lacks(&sent, "Hush");
    }
}

#[test]
fn an_audit_reopens_its_issue_for_news_and_heeds_a_tick() {
    let repo = Repo::with_change(&[("a.py", &defective("a.py", 0))], &[("b.py", "b = 1\n")]);
    let desk = Desk::of(repo, planted);
    let audit = || desk.host.audit_job().model(&desk.model).json().exits(0).places();
    assert_eq!(audit(), ["a.py:2"]);
    let mut lab = desk.host.lab();
    let issue = &mut lab.issues[0];
    (issue.description, issue.is_closed) = (issue.description.replace("- [ ]", "- [x]"), true);
    drop(lab);

    desk.repo.switch("main").write("c.py", defective("c.py", 0)).commit("More");
    assert_eq!(audit(), ["c.py:2"]);
    let lab = desk.host.lab();
    assert_eq!(
        (lab.issues.len(), lab.issues[0].is_closed, lab.issues[0].notes.len()),
        (1, false, 1)
    );
}

#[test]
fn a_merge_request_is_named_by_any_of_its_pages_or_its_number() {
    let desk = Desk::with_defects(&["a.py"]);
    desk.repo.git(&["config", "remote.origin.url", &format!("git@127.0.0.1:{PROJECT}.git")]);
    let (url, server) = (desk.host.url(), desk.host.lab().url.clone());
    let review = |named: &str| {
        let cli = desk.repo.cli().env("GITLAB_HOST", &server).env("GITLAB_TOKEN", TOKEN);
        cli.model(&desk.model).args(["review", "--pr", named]).json()
    };
    for named in ["!7", &format!("{url}/diffs?commit_id=1#note_2")] {
        assert_eq!(review(named).exits(0).places(), ["a.py:2"]);
    }
    assert_contains(&review("8").exits(2).stderr, "no merge request !8 in acme/store/shop");
    assert_contains(&review(&url.replace("shop", "%2e%2e%2fx")).exits(2).stderr, "not a project");
    assert!(desk.host.comments().is_empty());
}
