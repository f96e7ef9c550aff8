//! Seeded mutation tests of the parsers that we wrote, through the library.
//!
//! `FUZZ_CASES=100000` makes a long run. `FUZZ_BYTES=100000` blows each input up to that size by
//! repeating a piece of it, and with `--nocapture` the slowest inputs show super-linear time.

mod mutate;

use std::sync::Arc;

use agent_review::context::{CodeMap, Rules};
use agent_review::github::Command;
use agent_review::github::marker::{Marker, pack, unpack};
use agent_review::render::markdown::{cell, inert};
use agent_review::repo::{Change, Selection, Side};
use agent_review::report::{Memory, Report};
use agent_review::secrets::{MASK, Secrets};
use agent_review::settings::{Format, Invocation, RepositoryConfig};
use agent_review::trace::Trace;
use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag};

use crate::support::{ModelServer, Repo};
use mutate::{fuzz, fuzz_text};

fn load(folder: &Repo, selection: Selection) -> anyhow::Result<Change> {
    Change::load(&folder.root(), &selection, &[], |_| Ok(Arc::default()))
}

#[test]
fn a_patch_is_refused_or_its_hunks_show_its_files() {
    let old = "def f():\n    a = 1\n    b = 2\n\n\n\n\n\n\n\nc = 3\n";
    let base = [("a.py", old), ("é b.txt", "one\ntwo\nthree\nfour\n"), ("gone", "x\n")];
    let repo =
        Repo::with_change(&base, &[("a.py", &old.replace(" = ", " += ")), ("bin", "\0\0\0")]);
    repo.git(&["mv", "é b.txt", "c.txt"]);
    repo.remove("gone").write("a.py", "def f():\n    a += 1").write("new", "n\n").commit("More");
    let samples = [
        repo.git(&["diff", "main"]) + "\n",
        repo.git(&["format-patch", "--stdout", "main"]) + "\n",
        "--- a.py.orig\t2020-01-01\n+++ a.py\n@@ -2,1 +2,2 @@ def f\n     a += 1\n+b\n".to_owned(),
    ];
    let words = "diff --git a/x b/y\n¦--- a/a.py\n¦+++ b/a.py\n¦@@ -1 +1 @@\n-a\n+b\n¦@@ -0,0 +1 @@\n+b\n¦\
                 /dev/null¦rename from ¦copy to ¦new mode 120000\n¦Subject: ¦\\ No newline\n¦../¦\\303¦\x1fnot shown ";
    let outside = Repo::without_git();
    fuzz(&samples, words, |bytes| {
        let folder = if bytes.len().is_multiple_of(2) { &repo } else { &outside };
        let Ok(change) = load(folder, Selection::Patch { bytes: bytes.to_vec() }) else { return };
        for file in &change.files {
            assert!(file.path.split('/').all(|name| !matches!(name, "" | "..")), "{}", file.path);
            let Ok(text) = change.snapshot.read(Side::New, &file.path) else { continue };
            for line in change.hunks(file).iter().flat_map(|hunk| &hunk.lines) {
                assert!(line.new.is_none_or(|number| text.line(number).is_some()), "{line:?}");
            }
        }
    });
}

#[test]
fn rules_come_only_from_inside_the_repository() {
    let repo = Repo::with_change(&[("docs/a.md", "See @../CLAUDE.md\n")], &[("src/a.c", "x;\n")]);
    std::fs::write(repo.outside("private.md"), "Not for a model.").unwrap();
    let samples = [
        "---\npaths:\n  - \"**/*.{c,h}\"\n  - lib/**\ndescription: Use when: always\n---\nSee @docs/a.md.\n",
        "---\napplyTo: [src/**, '*.c']\nname: &a x\n---\n`@a.md` <!-- @b --> (@../private.md#top)\n```\n@c\n```\n",
    ];
    let words = "---\n¦paths: ¦- ¦*a¦&a ¦**/¦!¦@¦ @x.md¦../¦~/¦{a,b}¦? ¦|\n¦> ¦<a ¦```";
    fuzz(&samples, words, |bytes| {
        repo.write("CLAUDE.md", bytes).write(".claude/skills/a/SKILL.md", bytes);
        let change = load(&repo, Selection::WorkTree { base: None }).unwrap();
        let rules = Rules::load(&change, &["src/a.c"]);
        for rule in rules.for_path("src/a.c") {
            assert!(
                ["CLAUDE.md", "docs/a.md", ".claude/skills/a/SKILL.md"].contains(&&*rule.source)
            );
        }
    });
}

#[test]
fn masking_keeps_lines_and_no_neighbour_hides_a_token_from_it() {
    let random = |length| -> String {
        let mut random = fastrand::Rng::with_seed(1);
        (0..length).map(|_| random.alphanumeric()).collect()
    };
    let (token, line, label) = (format!("ghp_{}", random(36)), random(64), "PRIVATE KEY-----");
    let samples = [
        format!("-----BEGIN RSA {label}\n{line}\n{line}\nZm9v8w==\n-----END RSA {label}\n"),
        format!("token = '{line}'\npostgres://a:{line}@db {token} eyJ{line}.eyJ{line}.{line}\n"),
    ];
    let words =
        "ghp_¦sk-¦sk-ant-¦eyJ¦-¦token¦=¦://¦AKIA¦xoxb-1¦BEGIN PRIVATE KEY¦-----END ¦\\n¦%3D¦SG.";
    let secrets = Secrets::new(&[], vec![random(12)[1..].to_owned() + "-9"]).unwrap();
    fuzz_text(&samples, words, |text| {
        let text = format!("{text} {token} ");
        for masked in [secrets.mask(&text), secrets.mask_fragment(&text)] {
            assert_eq!(masked.matches('\n').count(), text.matches('\n').count());
            assert!(masked.ends_with(&format!("{MASK} ")), "{masked}");
        }
    });
}

#[test]
fn any_source_can_be_laid_out_and_briefed() {
    const NAMES: [&str; 8] = ["a.rs", "a.py", "a.ts", "a.go", "a.c", "a.rb", "a.php", "a.sh"];
    let samples = [
        "#[a]\nfn f<'a>(x: &str) {\n    g(r#\"a\"#, '\"'); // c\n}\nfn g() {\n    /* d */ f(`e`, /x/)\n}\n",
        "@a\nclass A:\n    def f(self):\n        '''d'''\n        return g(1) # c\n#define g \\\n  1\nend\n",
    ];
    let words = "/*¦/* \n¦*/¦//¦r#\"¦'''¦\\\"¦\\`¦\\'¦(/¦\n  ¦\n\t¦def g():\n¦fn f() {\n¦f(g)¦ \\\n¦a:\n¦end\n";
    let outside = Repo::without_git();
    fuzz_text(&samples, words, |text| {
        let (path, count) = (NAMES[text.len() % NAMES.len()], text.split('\n').count() as u32);
        let added = text.split('\n').map(|line| format!("+{line}\n")).join("");
        let patch = format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{added}");
        let change = Arc::new(load(&outside, Selection::Patch { bytes: patch.into() }).unwrap());
        let code = CodeMap::new(change.clone());
        let briefing = code.survey(&[&change.files[0]]).briefing(&[(path, 1..=count)], 4_000);
        assert!(briefing.iter().all(|passage| passage.first_line <= count));
        for line in [1, count.div_ceil(2), count] {
            assert!(code.enclosing(path, line).contains(&line));
        }
        code.breaks_syntax(path, 1..=1, "(");
        code.symbol("g");
    });
}

#[test]
fn escaped_markdown_has_no_link_html_or_mention() {
    let samples = [
        "# T\n> 1. **a** _b_ `c` @d #1 [e](http://f) ![g][h]\n\n[h]: www.i\n```suggestion\nx\n```\n<b>&#64;j|",
    ];
    let words = "@a¦gh-1¦#1¦www.¦://¦> ¦- ¦1. ¦**¦*a¦```¦~~~¦](¦![¦<!--¦<a¦&#96;¦&#10;¦    ¦[h]";
    fuzz_text(&samples, words, |text| {
        assert!(!cell(text).contains('\n'));
        let (escaped, mut in_code) = (inert(text), false);
        for event in pulldown_cmark::TextMergeStream::new(Parser::new(&escaped)) {
            match event {
                Event::Start(Tag::CodeBlock(_)) => in_code = true,
                Event::End(_) => in_code = false,
                Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::Heading { .. })
                | Event::Html(_)
                | Event::InlineHtml(_) => panic!("{event:?} in {escaped:?}"),
                Event::Text(prose) if !in_code => assert!(!prose.contains("@a"), "{escaped:?}"),
                _ => {}
            }
        }
    });
}

#[test]
fn no_text_forges_a_marker_or_is_a_command_by_accident() {
    let marker = Marker::new("summary", "review");
    let samples =
        [marker.append("a", &pack(&Memory::default())), "/agent-review dismiss `3fa9`: b".into()];
    fuzz_text(&samples, " -->¦<!-- agent-review:v1 ¦/agent-review¦ full¦İ¦\u{a0}", |text| {
        _ = marker.payload(text).and_then(unpack::<Memory>);
        let comment = marker.append_within(text, "ours");
        assert!(comment.len() <= 65_536 && marker.payload(&comment) == Some("ours"));
        let begins_so = text.trim_start_matches('\u{feff}').trim_start().starts_with('/');
        assert!(Command::parse(text).is_none() || begins_so);
    });
}

#[test]
fn no_config_of_a_repository_names_a_program_or_raises_the_budget() {
    let samples = [
        "max_cost = 2.5\ntimeout = '90s'\nexclude = ['a/**/{b,c}', '!d']\nFail-On = 'HIGH'\nconcurrency = 4\n\
         [[reviewers]]\nname = 'a'\ninstructions = 'b'\n",
        "max_turns = 3\n# [[hooks.PreToolUse]]\n# command = 'x'\n# output = 'x'\n",
    ];
    let words = "inf¦nan¦e99¦years¦{a,¦**/¦'a',¦a.¦[[¦hooks¦engine = 'none'\n¦model = ¦'''";
    fuzz_text(&samples, words, |text| {
        let config = RepositoryConfig { current: Some(text.to_owned()), ..Default::default() };
        let Ok(settings) = Invocation::default().resolve(&config) else { return };
        assert!(settings.hooks.is_empty() && settings.mcp_servers.is_empty());
        assert!(settings.engine.is_none() && settings.output.is_none());
        assert!((0.0..=5.0).contains(&settings.max_cost.0));
    });
}

#[test]
fn a_damaged_trace_or_report_is_refused_or_printable() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let path = repo.outside("trace.jsonl");
    let run = repo.cli().model(&model).args(["review", "--trace"]).arg(&path).json();
    let report = run.report().to_string().replace(r#""suggestion":null"#, r#""suggestion":"a""#);
    let assert_printable = |text: String| assert!(!text.contains(['\x1b', '\0', '\u{202e}']));
    let words = r#"\u001b¦\u0000¦\n¦\t¦\r¦\u202e¦e308¦null¦漢¦\u0301"#;
    fuzz(&[std::fs::read_to_string(&path).unwrap()], words, |bytes| {
        std::fs::write(&path, bytes).unwrap();
        _ = Trace::read(&path).map(|trace| assert_printable(agent_review::render::trace(&trace)));
    });
    fuzz(&[report], words, |bytes| {
        let Ok(report) = serde_json::from_slice::<Report>(bytes) else { return };
        use Format::{Html, Json, Markdown, Rdjsonl, Sarif, Text};
        for format in [Text, Json, Markdown, Sarif, Rdjsonl, Html] {
            assert_printable(agent_review::render::render(&report, format, false));
        }
    });
}
