//! Where comments go in GitLab's diff, and what their blocks hold.

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};
use serde_json::{Value, json};

use super::Desk;
use crate::action::numbered;
use crate::hosts::TestHost;
use crate::hosts::scenarios::reporting;
use crate::support::{Reply, Repo, assert_contains};

/// The old and the new number of the first and the last line.
fn ends(desk: &Desk, path: &str) -> Value {
    let position = desk.host.lab().thread_on(path).original_position;
    let first = position.pointer("/line_range/start").unwrap_or(&position);
    json!([first, &position].map(|it| [&it["old_line"], &it["new_line"]]))
}

#[test]
fn a_range_names_each_end_as_the_diff_has_it() {
    let text = |name| numbered(30).replace("value", name);
    let base = [("old.py", text("moved")), ("into.py", text("into")), ("gone.py", text("gone"))];
    let repo = Repo::with_change(&base.each_ref().map(|(path, text)| (*path, &**text)), &[]);
    let moved =
        text("moved").replace("moved_1 = 1\n", "").replace("_20 = 20\n", "_20 = 20\nadded = 1\n");
    repo.remove("old.py").remove("gone.py").write("new.py", moved);
    repo.write("into.py", text("into").replace("into_5 = 5\n", "first = 1\nsecond = 2\n"));
    repo.commit("Move");
    let findings = vec![
        Reply::finding("new.py", 19, "moved_20 = 20\nadded = 1", "From an unchanged line"),
        Reply::finding("into.py", 6, "second = 2\ninto_6 = 6", "To an unchanged line"),
        Reply::finding("gone.py", 2, "gone_2 = 2\ngone_3 = 3", "On removed lines"),
    ];
    let desk = Desk::of(repo, reporting(findings));
    desk.run(desk.host.job(), 1);
    assert_eq!(ends(&desk, "new.py"), json!([[20, 19], [null, 20]]));
    assert_eq!(ends(&desk, "into.py"), json!([[null, 6], [6, 7]]));
    assert_eq!(ends(&desk, "gone.py"), json!([[2, null], [3, null]]));
    assert_eq!(desk.host.lab().thread_on("new.py").position["old_path"], "old.py");
}

#[test]
fn a_target_branch_that_moved_on_gives_the_settings_but_not_the_position() {
    let desk = Desk::with_defects(&["a.py"]);
    let branch = desk.repo.git(&["branch", "--show-current"]);
    desk.repo.switch("main").write(".agent-review.toml", "fail_on = \"high\"\n").commit("Gate");
    desk.repo.switch(branch.trim());
    desk.host.job().model(&desk.model).run().exits(1);
    assert_eq!(desk.places(), ["a.py:2"]);
}

#[test]
fn a_job_for_a_head_that_moved_leaves_the_comments_to_the_next() {
    let desk = Desk::with_defects(&["a.py"]);
    let late = desk.host.job();
    desk.push(&[("a.py", &format!("import os\n\n{}", desk.repo.read("a.py")))]);
    desk.run(late, 1);
    assert_eq!((desk.places().len(), desk.host.gate()), (0, String::new()));
    assert_eq!(desk.host.lab().pipelines[0].states, ["pending", "failed"]);
    desk.run(desk.host.job(), 1);
    assert_eq!((desk.places(), desk.host.gate()), (vec!["a.py:4".to_owned()], "failure".into()));
}

#[test]
fn a_file_whose_diff_gitlab_drops_is_left_to_the_summary() {
    let long = (0..2_500).map(|line| format!("long_{line} = \"{}\"\n", "word ".repeat(15)));
    let repo =
        Repo::with_change(&[], &[("long.py", &long.collect::<String>()), ("a.py", "a = 1\n")]);
    let findings = vec![
        Reply::finding("long.py", 2, "long_1 = ", "In a long file"),
        Reply::finding("a.py", 1, "a = 1", "In a short file"),
    ];
    let desk = Desk::of(repo, reporting(findings));
    desk.run(desk.host.job(), 1);
    assert_eq!(desk.places(), ["a.py:1"]);
    assert_contains(&desk.summary(), "In a long file");
}

#[test]
fn a_comment_whose_answer_is_lost_is_not_posted_twice() {
    let desk = Desk::with_defects(&["a.py", "b.py"]);
    desk.host.lab().loses_answer_to = Some("/discussions");
    desk.run(desk.host.job(), 1);
    assert_eq!((desk.places().len(), desk.host.lab().loses_answer_to), (2, None));
}

/// The stand-in fails the test if a line would run.
#[test]
fn a_suggestion_keeps_its_bytes_and_runs_no_quick_action() {
    let fix = "run = '''\n/merge\n\t/close\n\n```\n/approve now\n'''";
    let mut finding = Reply::finding("a.py", 1, "run = 1", "Wrong");
    finding["suggestion"] = fix.into();
    finding["body"] =
        "See !1, &2, %v3, ~bug, $4, @all, a/b#5 and [[home]].\n\n```\n/close\n```".into();
    let template = "{{title}}\n\n/label ~ours\n\n{{body}}\n\n{{suggestion}}";
    let base = [(".agent-review/templates/github/inline.hbs", template)];
    let desk =
        Desk::of(Repo::with_change(&base, &[("a.py", "run = 1\n")]), reporting(vec![finding]));
    desk.run(desk.host.job(), 1);

    let comment = &desk.host.threads()[0].comments[0];
    assert_contains(comment, r"\/label ~ours");
    assert_contains(comment, r"See `!1`, \&2, \%v3, \~bug, \$4, `@all`, a/b`#5` and \[\[home\]\].");
    let opening = Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced("suggestion:-0+0".into())));
    let mut block = TextMergeStream::new(Parser::new(comment)).skip_while(|it| *it != opening);
    assert_eq!(block.nth(1), Some(Event::Text(format!("{fix}\n").into())), "{comment}");
}
