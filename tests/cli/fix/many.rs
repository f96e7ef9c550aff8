//! So many findings in one file that they are looked up in indexes, with the same results as for a few.

use itertools::Itertools;

use super::{Desk, FAULTY, FIRST, MENDED, finding, willing};
use crate::support::{ModelServer, Reply, Repo, assert_contains, assert_lacks};

const COUNT: u32 = 40;

fn faulty(number: u32) -> String {
    format!("    return items_{number}[0]")
}

fn mended(number: u32) -> String {
    format!("    if items_{number}:\n    {}", faulty(number))
}

fn module(body: fn(u32) -> String) -> String {
    (0..COUNT).map(|it| format!("def first_{it}(items_{it}):\n{}\n\n\n", body(it))).join("")
}

fn desk() -> Desk {
    let repo = Repo::with_change(&[], &[("a.py", &module(faulty))]);
    let at = |it| finding("a.py", 4 * it + 2, &faulty(it), Some(&mended(it)));
    Desk::of(repo, (0..COUNT).map(at).collect(), willing)
}

#[test]
fn all_suggestions_of_a_file_are_applied_and_make_one_patch() {
    let desk = desk();
    let patch = desk.cli().args(["fix", "--dry-run"]).run().exits(0).stdout;
    desk.cli().args(["fix", "--all"]).run().exits(0);
    assert_eq!(desk.repo.read("a.py"), module(mended));

    desk.repo.git(&["restore", "a.py"]);
    desk.repo.write("../fix.patch", patch).git(&["apply", "../fix.patch"]);
    assert_eq!(desk.repo.read("a.py"), module(mended));
}

#[test]
fn all_findings_follow_their_code_to_another_file() {
    let desk = desk();
    let padding = (0..400).map(|it| format!("LIMIT_{it} = {it}\n")).join("");
    desk.repo.write("a.py", "A = 1\n").write("b.py", module(faulty) + &padding).commit("Move");
    let quiet = ModelServer::start(|request| match request.is_verifier() {
        true => Reply::verdicts(request, |_| true),
        false => Reply::findings([]),
    });
    let report = desk.repo.cli().model(&quiet).arg("review").json().exits(0).report();
    let places = |findings: &[serde_json::Value]| {
        findings.iter().map(|it| (it["id"].to_string(), it["line"].as_u64())).sorted().collect_vec()
    };
    let moved = report["findings"].as_array().unwrap();
    assert!(moved.iter().all(|it| it["path"] == "b.py"), "{moved:#?}");
    assert_eq!(places(moved), places(&desk.findings));
}

#[test]
fn the_verifier_of_a_fix_is_not_sent_to_a_copy_in_another_file() {
    let repo = Repo::with_change(&[], &[("a.py", FIRST), ("copy.py", FIRST)]);
    let desk = Desk::of(repo, vec![finding("a.py", 2, FAULTY, None)], willing);
    desk.cli().args(["fix", "--all"]).run().exits(0);
    let shown = desk.fix_requests().last().unwrap().first_message();
    assert_contains(&shown, &format!("2+{MENDED}"));
    assert_lacks(&shown, "copy.py");
}
