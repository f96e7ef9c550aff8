//! What only Gitea has, or lacks.

use serde_json::json;

use super::{BOT, GiteaDesk, REPOSITORY, SCOPES, body};
use crate::action::defective;
use crate::hosts::TestHost;
use crate::hosts::scenarios::{ANSWER, reporting};
use crate::support::gitea::ROOT;
use crate::support::{Reply, Repo, assert_contains, assert_lacks, planted, wait_until};

#[test]
#[ignore = "needs Gitea"]
fn a_command_that_another_person_edited_in_is_not_heeded() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let id = desk.run(desk.host.job(), 1).0.report()["findings"][0]["id"].take();
    desk.say("maintainer", None, "Looks good");
    let command = format!("/agent-review dismiss {} it is fine", id.as_str().unwrap());
    desk.host.edit("author", desk.host.general_comments().last().unwrap(), &command);
    assert_eq!(desk.run(desk.host.job(), 1).0.places(), ["a.py:2"]);
}

#[test]
#[ignore = "needs Gitea"]
fn what_was_stored_outlives_a_new_token_while_another_key_stays() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let with_new_token =
        || desk.host.job().env("GITEA_TOKEN", desk.host.server.new_token(BOT, &SCOPES));
    let key = "a-state-key-of-more-than-32-letters";
    let run = |job| {
        // Within the second of its making, an edited comment passes for one that was never edited.
        std::thread::sleep(std::time::Duration::from_secs(1));
        desk.run(job, 1).1
    };
    run(desk.host.job().env("AGENT_REVIEW_STATE_KEY", key));
    for _ in 0..2 {
        assert_eq!(run(with_new_token().env("AGENT_REVIEW_STATE_KEY", key)), 0);
    }
    assert!(run(with_new_token()) > 0);
    assert_eq!(desk.places(), ["a.py:2"]);
}

#[test]
#[ignore = "needs Gitea"]
fn two_findings_on_one_line_are_dismissed_apart_and_long_lists_are_read_whole() {
    let finding = |path: &str, title: &str, body: &str| {
        let mut finding = Reply::finding(path, 1, "total = price / count", title);
        finding["body"] = body.into();
        finding
    };
    let paths = ["a.py", "b.py", "c.py", "d.py"];
    let mut findings =
        paths.map(|it| finding(it, "Divides by zero", &format!("{it} has no count."))).to_vec();
    findings.push(finding("a.py", "Cents are lost", "Rounding drops money from each invoice."));
    let repo = Repo::with_change(&[], &[]);
    for (index, path) in paths.iter().enumerate() {
        repo.write(path, format!("total = price / count\nunit_{index} = {index}\n"));
    }
    repo.commit("Add totals");
    let desk = GiteaDesk::of(repo, reporting(findings));
    for _ in 0..2 {
        assert_eq!(desk.run(desk.host.job(), 1).0.places().len(), 5);
        assert_eq!(desk.host.line_comments().len(), 5);
    }
    let all = desk.host.line_comments();
    let second = all.iter().rfind(|it| it["path"] == "a.py").unwrap();
    desk.host.write_on_line("maintainer", second, "/agent-review dismiss by design", true);
    desk.run(desk.host.job(), 1);
    let dismissed =
        desk.host.line_comments().into_iter().filter(|it| body(it).contains("**Dismissed**"));
    assert_eq!(Vec::from_iter(dismissed.map(|it| it["id"].clone())), [second["id"].clone()]);
}

#[test]
#[ignore = "needs Gitea"]
fn an_answer_about_an_earlier_head_is_not_put_on_whatever_has_that_line_now() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    desk.run(desk.host.job(), 1);
    desk.push(&[("a.py", &format!("import os\nimport re\n\n{}", defective("a.py", 0)))]);
    desk.run(desk.host.job(), 1);
    desk.host.write_on_line("maintainer", &desk.host.opening_on("a.py"), "Why?", true);
    let task = desk.host.task_of_comment("maintainer", "Why?");
    for requests in [1, 0] {
        assert_eq!(desk.run(desk.host.cli_of(&task), 0).1, requests);
    }
    let answer = desk.host.comments().pop().unwrap();
    assert_contains(&answer, &format!("#issuecomment-{})", desk.host.opening_on("a.py")["id"]));
    assert_contains(&answer, ANSWER);
}

#[test]
#[ignore = "needs Gitea"]
fn a_persons_unfinished_review_is_never_published_with_ours() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let place = json!({ "path": "a.py", "position": 1 });
    desk.host.write_on_line("maintainer", &place, "A note to myself", false);
    let laptop = desk.host.laptop(desk.repo.cli()).model(&desk.model);
    let run = laptop.args(["review", "--post", "--pr", &desk.host.url()]).run();
    assert_contains(&format!("{}{}", run.stdout, run.stderr), "has an unfinished review");
    assert!(desk.host.threads().is_empty());
}

#[test]
#[ignore = "needs Gitea"]
fn what_was_merged_in_from_the_base_is_not_reviewed() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let main = Repo::without_git();
    let url = desk.host.clone_url().replace("://", &format!("://{ROOT}:{}@", super::PASSWORD));
    main.git(&["clone", "--quiet", &url, "."]);
    for path in ["b.py", "c.py"] {
        main.write(path, defective(path, 0)).commit("On main");
        desk.host.git_push(&main, REPOSITORY, "main");
        desk.repo.git(&["pull", "--quiet", "--no-rebase", "--no-edit", &url, "main"]);
    }
    desk.push(&[("d.py", "d = 1\n")]);
    let (run, _) = desk.run(desk.host.job(), 1);
    assert_eq!(
        (run.places(), run.report()["files"].as_array().unwrap().len()),
        (vec!["a.py:2".into()], 2)
    );

    let merge = json!({ "Do": "merge", "force_merge": true });
    wait_until("Gitea has checked the merge", || {
        desk.host.api(ROOT, "GET /pulls/1", json!(null))["mergeable"] == true
    });
    desk.host.api(ROOT, "POST /pulls/1/merge", merge);
    let laptop = desk.host.laptop(desk.repo.cli()).model(&desk.model);
    let merged = laptop.args(["review", "--full", "--pr", &desk.host.url()]).json().exits(0);
    assert_eq!(merged.places(), ["a.py:2"]);
}

#[test]
#[ignore = "needs Gitea"]
fn a_team_that_only_reads_is_never_taken_for_writers() {
    let desk = GiteaDesk::of(Repo::with_defects(1), planted);
    let team = json!({
        "name": "readers",
        "permission": "read",
        "includes_all_repositories": true,
        "units_map": { "repo.code": "read", "repo.pulls": "read" },
    });
    let team = desk.host.server.api(ROOT, "POST /orgs/acme/teams", team);
    desk.host.server.api(ROOT, &format!("PUT /teams/{}/members/stranger", team["id"]), json!(null));
    let ask = |who| desk.host.say(who, None, "/agent-review").model(&desk.model).run();
    assert_contains(&ask("stranger").exits(2).stderr, "give reviewer that role");

    desk.host.api(ROOT, &format!("PUT /collaborators/{BOT}"), json!({ "permission": "admin" }));
    assert_contains(&ask("stranger").exits(0).stderr, "Only someone with write access");
    assert!(desk.model.requests().is_empty());
    ask("maintainer").exits(0);
    assert_eq!(desk.places().len(), 1);
}

#[test]
#[ignore = "needs Gitea"]
fn a_token_that_lacks_a_scope_is_told_which() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let token = desk.host.server.new_token(BOT, &["write:repository", "read:user"]);
    let run = desk.host.job().model(&desk.model).env("GITEA_TOKEN", &token).run().exits(2);
    assert_contains(&run.stderr, "read and write for `repository` and `issue`");
    assert_lacks(&run.stderr, &token);
}

#[test]
#[ignore = "needs Gitea"]
fn a_laptop_that_names_no_bot_is_asked_before_it_pays_again() {
    let desk = GiteaDesk::with_defects(&["a.py"]);
    let (_, paid) = desk.run(desk.host.job(), 1);
    let review = || {
        let laptop = desk.host.laptop(desk.repo.cli()).env("AGENT_REVIEW_BOT", "");
        laptop.model(&desk.model).args(["review", "--pr", &desk.host.url()])
    };
    assert_contains(&review().run().exits(2).stderr, "--bot reviewer");
    assert_eq!(desk.model.requests().len(), paid);
    assert_eq!(review().arg("--full").json().exits(0).places(), ["a.py:2"]);
}
