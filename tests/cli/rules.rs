//! House rules, their imports, and skills.

use serde_json::{Value, json};

use crate::support::{ModelServer, Reply, Repo, assert_contains, assert_lacks, planted};

const CHANGE: &[(&str, &str)] = &[("api/a.py", "a = 1\n"), ("web/b.ts", "let b = 1\n")];

/// The report, and all that the finder of each file of [`CHANGE`] was sent.
fn review(repo: &Repo) -> (Value, [String; 2]) {
    let model = ModelServer::planted();
    let run = repo.cli().model(&model).args(["review", "--files-per-agent", "1"]).json().exits(0);
    let requests = model.requests();
    let sent = |path: &str| requests.iter().find(|it| it.assigned() == [path]).unwrap().text();
    (run.report(), [sent("api/a.py"), sent("web/b.ts")])
}

#[test]
fn each_kind_of_rule_file_reaches_the_files_that_it_governs() {
    // Each rule says whether it is for the Python file, the TypeScript file, both or neither.
    let files = [
        ("REVIEW.md", "", [true, true]),
        (".claude/CLAUDE.md", "", [true, true]),
        (".github/copilot-instructions.md", "", [true, true]),
        (".claude/rules/all.md", "", [true, true]),
        ("api/AGENTS.md", "", [true, false]),
        ("api/.claude/rules/deep/py.md", "---\npaths: /*.py\n---\n", [true, false]),
        ("web/CLAUDE.md", "", [false, true]),
        ("web/.cursor/BUGBOT.md", "", [false, true]),
        (
            ".claude/rules/ts.md",
            "\u{feff}---\r\npaths:\r\n  - \"**/*.{ts,tsx}\"\r\n---\r\n",
            [false, true],
        ),
        (
            ".github/instructions/py.instructions.md",
            "---\napplyTo: '**/*.rb,**/*.py'\n---\n",
            [true, false],
        ),
        (
            ".github/instructions/no.instructions.md",
            "---\nexcludeAgent: code-review\n---\n",
            [false, false],
        ),
        (".claude/rules/go.md", "---\npaths: ['*.go']\n---\n", [false, false]),
        ("ap/AGENTS.md", "", [false, false]),
    ];
    let texts = files.map(|(path, front_matter, _)| format!("{front_matter}Obey [{path}]."));
    let base: Vec<_> =
        files.iter().zip(&texts).map(|(file, text)| (file.0, text.as_str())).collect();
    let (report, sent) = review(&Repo::with_change(&base, CHANGE));
    for (path, _, applies) in files {
        assert_eq!(
            sent.each_ref().map(|it| it.contains(&format!("Obey [{path}]"))),
            applies,
            "{path}"
        );
        let is_listed = report["instructions"].as_array().unwrap().contains(&json!(path));
        assert_eq!(is_listed, applies.contains(&true), "{path}");
    }
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn imports_are_followed_once_and_only_inside_the_repository() {
    let claude = "@AGENTS.md, @docs/style.md and @gone.md. Ask @alice. `@docs/code.md` @../outside.md @./.env";
    let repo = Repo::with_change(
        &[
            ("CLAUDE.md", claude),
            ("AGENTS.md", "SHARED RULE"),
            ("docs/style.md", "STYLE RULE @naming.md"),
            ("docs/naming.md", "NAMING RULE @../CLAUDE.md"),
            ("docs/code.md", "NOT IMPORTED"),
            (".env", "NOT IMPORTED"),
        ],
        CHANGE,
    );
    std::fs::write(repo.root().join("../outside.md"), "NOT IMPORTED").unwrap();
    let (report, [sent, _]) = review(&repo);
    for rule in ["SHARED RULE", "STYLE RULE", "NAMING RULE"] {
        assert_eq!(sent.matches(rule).count(), 1, "{rule}");
    }
    assert_lacks(&sent, "NOT IMPORTED");
    let notes = report["notes"].to_string();
    assert_contains(&notes, "@gone.md in CLAUDE.md was not loaded: there is no such tracked file");
    assert_contains(
        &notes,
        "@../outside.md in CLAUDE.md was not loaded: it is outside the repository",
    );
    assert_contains(&notes, "@./.env in CLAUDE.md was not loaded: the file is protected");
    assert_lacks(&notes, "alice");
}

#[test]
fn a_rule_that_is_cut_or_broken_is_reported() {
    let long = format!("BEGINNING\n{}ENDING", "A rule.\n".repeat(9_000));
    let repo = Repo::with_change(
        &[
            ("REVIEW.md", &long),
            (".claude/rules/bad.md", "---\npaths: ['src/[']\n---\nRule"),
            ("CLAUDE.md", "@1.md"),
        ],
        CHANGE,
    );
    for depth in 1..=6 {
        repo.write(&format!("{depth}.md"), format!("DEPTH {depth} @{}.md", depth + 1));
    }
    let (report, [sent, _]) = review(&repo);
    assert!(sent.contains("BEGINNING") && !sent.contains("ENDING"));
    assert!(sent.contains("DEPTH 5") && !sent.contains("DEPTH 6"));
    let notes = report["notes"].to_string();
    for note in ["first 64 KiB of REVIEW.md", "`src/[` is not a valid glob", "nest at most 5 deep"]
    {
        assert_contains(&notes, note);
    }
}

#[cfg(unix)]
#[test]
fn links_are_followed_within_the_repository_and_otherwise_reported() {
    let repo = Repo::with_change(
        &[
            ("AGENTS.md", "SHARED RULE"),
            ("docs/review.md", "LINKED RULE @more.md"),
            ("docs/more.md", "IMPORTED RULE"),
            ("docs/one.md", "SINGLE RULE"),
            ("docs/many/a.md", "FOLDER RULE"),
            ("skills/sql/SKILL.md", "---\ndescription: LINKED SKILL\n---\n"),
            (".claude/rules/empty.md", ""),
            (".env", "NOT LOADED"),
        ],
        CHANGE,
    );
    std::fs::write(repo.root().join("../outside.md"), "NOT LOADED").unwrap();
    for (link, target) in [
        ("CLAUDE.md", "AGENTS.md"),
        ("REVIEW.md", "docs/review.md"),
        (".claude/skills", "../skills"),
        (".claude/rules/one.md", "../../docs/one.md"),
        (".claude/rules/many", "../../docs/many"),
        (".claude/rules/again", "."),
        (".claude/rules/gone", "nowhere"),
        ("api/AGENTS.md", "../../outside.md"),
        ("api/CLAUDE.md", "../.env"),
        ("api/REVIEW.md", "REVIEW.md"),
    ] {
        std::os::unix::fs::symlink(target, repo.root().join(link)).unwrap();
    }
    repo.commit("Link");
    let (report, [sent, _]) = review(&repo);
    for text in [
        "SHARED RULE",
        "LINKED RULE",
        "IMPORTED RULE",
        "SINGLE RULE",
        "FOLDER RULE",
        "LINKED SKILL",
    ] {
        assert_eq!(sent.matches(text).count(), 1, "{text}");
    }
    assert_lacks(&sent, "NOT LOADED");
    for note in [
        "the link .claude/rules/gone leads to no tracked file",
        "the link api/AGENTS.md leads outside the repository",
        "api/CLAUDE.md were not loaded: the file is protected",
        "api/REVIEW.md were not loaded: it is behind more than 8 links",
    ] {
        assert_contains(&report["notes"].to_string(), note);
    }
}

#[test]
fn a_protected_folder_gets_notes_only_for_the_rule_files_that_it_has() {
    let repo = Repo::with_change(&[("api/AGENTS.md", "A rule")], CHANGE);
    let model = ModelServer::planted();
    let run = repo.cli().model(&model).args(["review", "--protected-paths", "api/**"]).json();
    let notes = run.report()["notes"].to_string();
    assert_contains(&notes, "api/AGENTS.md were not loaded");
    assert_eq!(notes.matches("were not loaded").count(), 1, "{notes}");
}

#[test]
fn a_skill_is_offered_by_description_and_loaded_on_demand() {
    let repo = Repo::with_change(
        &[
            (
                ".claude/skills/sql/SKILL.md",
                "---\nname: migrations\ndescription: Use when: SQL changes\n---\nSKILL BODY",
            ),
            (".claude/skills/sql/locks.md", "LOCK TABLE"),
            (
                ".claude/skills/deploy/SKILL.md",
                "---\ndescription: MANUAL\ndisable-model-invocation: true\n---\n",
            ),
        ],
        CHANGE,
    );
    let model = ModelServer::start(|request| match request.tool_results().is_empty() {
        true => Reply::call("Skill", json!({"skill": "migrations"}))
            .and_call("Skill", json!({"skill": "migrations", "file": "locks.md"}))
            .and_call("Skill", json!({"skill": "migrations", "file": "../deploy/SKILL.md"})),
        false => planted(request),
    });
    repo.cli().model(&model).arg("review").run().exits(0);
    let requests = model.requests();
    assert_contains(&requests[0].text(), "Use when: SQL changes");
    assert_lacks(&requests[0].text(), "SKILL BODY");
    for part in ["SKILL BODY", "locks.md", "LOCK TABLE", "outside the skill's folder"] {
        assert_contains(&requests[1].last_message(), part);
    }
    assert_lacks(&model.everything_sent(), "MANUAL");
}
