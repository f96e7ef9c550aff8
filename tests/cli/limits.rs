//! Input past a stated limit, or made to be slow, under caps on memory and processor time.

use crate::support::{Cli, ModelServer, Reply, Repo, Run, assert_contains};

/// The caps are far above what these runs take, and far below what a runaway one would.
fn capped(cli: Cli) -> Run {
    // Each thread reserves address space, so their number must not follow the machine's.
    let threads = ["MALLOC_ARENA_MAX", "RAYON_NUM_THREADS", "TOKIO_WORKER_THREADS"];
    let cli = threads.into_iter().fold(cli, |cli, name| cli.env(name, "2"));
    cli.after_shell("ulimit -v 1500000; ulimit -t 30").run()
}

#[test]
fn an_endless_file_is_refused() {
    let repo = Repo::with_defects(1);
    for (args, complaint) in [
        (&["review", "--diff"][..], "limit of 256 MiB"),
        (&["review", "--config"], "limit of 1 MiB"),
        (&["report"], "limit of 256 MiB"),
        (&["trace"], "is not a trace"),
    ] {
        assert_contains(&capped(repo.cli().args(args).arg("/dev/zero")).exits(2).stderr, complaint);
    }
}

#[test]
fn a_source_file_past_a_limit_fails_alone() {
    let (large, wide) = ("x = 1\n".repeat(3 << 20), format!("x = '{}'\n", "x".repeat(50_000)));
    let repo = Repo::with_change(&[], &[("large.py", &large), ("wide.py", &wide), ("a.py", "x\n")]);
    let model = ModelServer::planted();
    let run = capped(repo.cli().model(&model).args(["review", "--format=json"])).exits(3);
    assert_eq!(run.file("a.py")["status"], "reviewed");
    assert_contains(run.file("large.py")["reason"].as_str().unwrap(), "16 MiB");
    assert_contains(run.file("wide.py")["reason"].as_str().unwrap(), "the limit is 50000");
}

#[test]
fn a_config_or_template_past_a_limit_is_refused() {
    let (config, template) = (".agent-review.toml", ".agent-review/templates/prompts/finder.hbs");
    for (path, text, complaint) in [
        (config, "#".repeat(2 << 20), "1 MiB"),
        (config, format!("a = {}", "[".repeat(100_000)), "not valid TOML"),
        (template, "a".repeat(70_000), "64 KiB"),
        (template, "{{~#if a}}".repeat(3_000) + &"{{/if}}".repeat(3_000), "200 blocks"),
        (
            template,
            format!("{{{{#if a}}}}{}{{{{/if}}}}", "{{else if a}}".repeat(3_000)),
            "200 blocks",
        ),
    ] {
        let repo = Repo::with_change(&[], &[(path, &text)]);
        assert_contains(&capped(repo.cli().args(["review", "--plan"])).exits(2).stderr, complaint);
    }
}

#[test]
fn no_command_passes_over_a_config_that_it_cannot_read() {
    let repo = Repo::with_defects(1);
    let report = repo.cli().model(&ModelServer::planted()).arg("review").json().exits(0).stdout;
    repo.write("report.json", report);
    repo.write(".agent-review.toml", format!("fail_on = 'low'\n{}", "#".repeat(2 << 20)));
    for args in [&["report", "report.json"][..], &["config"], &["stats"], &["init"], &["eval", "x"]]
    {
        assert_contains(&repo.cli().args(args).run().exits(2).stderr, "limit of 1 MiB");
    }
}

#[test]
fn a_small_patch_cannot_ask_for_much_work() {
    let edit = |line: u32| format!("--- a/a\n+++ b/a\n@@ -{line} +{line} @@\n-a\n+a\n");
    let folder = Repo::without_git();
    for (patch, complaint) in [
        (edit(u32::MAX), "more than 5000000 lines"),
        (edit(1_000_000) + &edit(1).repeat(20_000), "too often"),
    ] {
        folder.write("patch", patch);
        let run = capped(folder.cli().args(["review", "--diff", "patch"]));
        assert_contains(&run.exits(2).stderr, complaint);
    }
}

#[test]
fn a_few_trees_that_spell_billions_of_paths_are_refused() {
    let repo = Repo::with_change(&[], &[("a", "a\n")]);
    let objects = git2::Repository::open(repo.root()).unwrap();
    let (mut inner, mut mode) = (objects.blob(b"a\n").unwrap(), 0o100644);
    for _ in 0..6 {
        let mut tree = objects.treebuilder(None).unwrap();
        (0..100).for_each(|name| _ = tree.insert(name.to_string(), inner, mode).unwrap());
        (inner, mode) = (tree.write().unwrap(), 0o40000);
    }
    let head = repo.git(&["commit-tree", &inner.to_string(), "-p", "main", "-m", "Deep"]);
    let run = capped(repo.cli().args(["review", "--head", &head]));
    assert_contains(&run.exits(2).stderr, "2000000");
}

/// Each of these once took time that grew with the square of its size.
#[test]
fn text_full_of_false_starts_is_reviewed() {
    let long_lines = |piece: &str| (piece.repeat(8_000 / piece.len()) + "!\n").repeat(10);
    let words = ["ghp_", "token", "token=", "eyJ-", "sk-ant-"].map(long_lines).concat();
    let files = [
        ("a.c", "/* /* /* /* /* /* /* /* /* /*\n".repeat(5_000)),
        ("a.ts", ("\\`".repeat(50) + "\n").repeat(2_000)),
        ("a.rs", ("r#\"a ".repeat(20) + "\n").repeat(2_000)),
        ("a.py", format!("def f():\n    {}()\n{}", "é".repeat(20_000), "    pass\n".repeat(5_000))),
        ("a.txt", words + &"A short line, so that it is not minified.\n".repeat(10_000)),
    ];
    let repo = Repo::with_change(&[], &files.each_ref().map(|(path, text)| (*path, text.as_str())));
    capped(repo.cli().args(["review", "--plan"])).exits(0);

    let model = ModelServer::start(|request| match request.is_finder() {
        true => {
            let mut finding = Reply::finding("src/file0.py", 2, "items[0]", "Slow");
            finding["body"] = "gh-1".repeat(25_000).into();
            Reply::findings([finding])
        }
        false => crate::support::planted(request),
    });
    let repo = Repo::with_defects(1);
    capped(repo.cli().model(&model).args(["review", "--format=markdown"])).exits(0);
}
