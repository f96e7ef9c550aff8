//! Seeded mutation tests of the parsers that we wrote.
//!
//! `FUZZ_CASES=100000` makes a long run. `FUZZ_BYTES=100000` blows each input up to that size by
//! repeating a piece of it, and with `--nocapture` the slowest inputs show super-linear time.

mod edits;
mod mutate;
mod samples;

use std::fs;
use std::sync::Arc;

use itertools::Itertools;
use pulldown_cmark::{Event, Parser, Tag};
use tempfile::TempDir;

use crate::code::CodeMap;
use crate::findings::codec::{from_payload, to_payload};
use crate::forge::Marker;
use crate::lock_files::describe;
use crate::publish::CommentCommand;
use crate::render::markdown::{cell, sanitize_markdown};
use crate::repo::{Change, Selection, Side};
use crate::report::Report;
use crate::rules::Rules;
use crate::secrets::{MASK, Secrets};
use crate::settings::{Format, Invocation, RepositoryConfig};
use crate::trace::Trace;
use mutate::{fuzz, fuzz_text};

fn load(folder: &TempDir, selection: Selection) -> anyhow::Result<Change> {
    Change::load(&folder.path().join("repo"), &selection, &[], |_| Ok(Default::default()))
}

#[test]
fn a_patch_is_refused_or_its_hunks_show_its_files() {
    let repo = samples::repository(&[("a.py", samples::SOURCE)]);
    let words = "diff --git a/x b/y\n¦--- a/a.py\n¦+++ b/a.py\n¦@@ -1 +1 @@\n-a\n+b\n¦@@ -0,0 +1 @@\n+b\n¦\
                 /dev/null¦rename from ¦copy to ¦new mode 120000\n¦Subject: ¦\\ No newline\n¦../¦\\303¦\x1fnot shown ";
    let outside = samples::folder();
    fuzz(&samples::PATCHES, words, |bytes| {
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
    let skill = ".claude/skills/a/SKILL.md";
    let repo = samples::repository(&[("docs/a.md", "See @../CLAUDE.md\n"), (skill, "")]);
    fs::write(repo.path().join("private.md"), "Not for a model.").unwrap();
    let samples = [
        "---\npaths:\n  - \"**/*.{c,h}\"\n  - lib/**\ndescription: Use when: always\n---\nSee @docs/a.md.\n",
        "---\napplyTo: [src/**, '*.c']\nname: &a x\n---\n`@a.md` <!-- @b --> (@../private.md#top)\n```\n@c\n```\n",
    ];
    let words = "---\n¦paths: ¦- ¦*a¦&a ¦**/¦!¦@¦ @x.md¦../¦~/¦{a,b}¦? ¦|\n¦> ¦<a ¦```";
    fuzz(&samples, words, |bytes| {
        for path in ["CLAUDE.md", skill] {
            fs::write(repo.path().join("repo").join(path), bytes).unwrap();
        }
        let change = load(&repo, Selection::WorkTree { base: Some("HEAD".into()) }).unwrap();
        let rules = Rules::load(&change, &["src/a.c"]);
        for rule in rules.for_path("src/a.c") {
            assert!(["CLAUDE.md", "docs/a.md", skill].contains(&&*rule.source));
        }
    });
}

/// The digest of an edit that gives `path` the content `new`.
fn digest_of(repo: &TempDir, path: &str, new: &[u8]) -> Option<Vec<String>> {
    fs::write(repo.path().join("repo").join(path), new).unwrap();
    let change = load(repo, Selection::WorkTree { base: Some("HEAD".into()) }).unwrap();
    crate::checks::run(&change, &change.files.iter().collect_vec());
    describe(&change, change.file(path)?)
}

#[test]
fn a_digest_is_masked_and_starts_with_the_most_suspicious_package() {
    let mut random = fastrand::Rng::with_seed(1);
    let token: String = (0..36).map(|_| random.alphanumeric()).collect();
    let cargo = |packages: &str| {
        let entries = packages.split([' ', ',']).tuples().map(|(name, version, source)| {
            let source = source
                .replace("crates", "sparse+https://index.crates.io/")
                .replace("commit", "git+https://github.com/a/tip#")
                .replace("TOKEN", &format!(r"?\u0067hp_{token}"));
            format!("[[package]]\nname = '{name}'\nversion = '{version}'\nsource = \"{source}\"\n")
        });
        entries.collect::<String>()
    };
    let old = cargo("gone 1 crates,kept 1 crates,serde 1.0.1 crates,tip 1 commit1,zip 1 crates");
    let new =
        cargo("kept 1 crates,new 2 crates,serde 1.0.2 crates,tip 1 commit2TOKEN,zip 1 commit1");
    let repo = samples::repository(&[("Cargo.lock", &old), ("a.toml", &old)]);
    let expected = [
        "zip 1, moved from crates.io to github.com",
        "tip 1, from git+https://github.com/a/tip#2?[MASKED_SECRET]",
        "new 2 added",
        "serde 1.0.1 -> 1.0.2",
        "gone 1 removed",
    ];
    assert_eq!(digest_of(&repo, "Cargo.lock", new.as_bytes()).unwrap(), expected);
    assert_eq!(digest_of(&repo, "Cargo.lock", b"[[package"), None);
    assert_eq!(digest_of(&repo, "a.toml", new.as_bytes()), None);
}

#[test]
fn any_lock_file_is_refused_or_told_in_short_lines() {
    let files = [
        ("yarn.lock", "\"a@^1\":\n  version \"1.0.0\"\n  resolved \"https://a.example/a.tgz#0\"\n"),
        (
            "Gemfile.lock",
            "GEM\n  remote: https://a.example\n    a (1)\nCHECKSUMS\n  a (1) sha256=0\n",
        ),
        (
            "Pipfile.lock",
            r#"{"_meta": {"sources": [{"url": "b"}]}, "default": {"a": {"version": "1"}}}"#,
        ),
        ("go.sum", "a v1 h1:0\na v1/go.mod h1:1\n"),
    ];
    let words = "__metadata:\n¦  checksum: ¦: ¦@¦git+¦\\n¦é¦[]¦1¦\"¦  ¦node_modules/";
    for (path, text) in files {
        let repo = samples::repository(&[(path, text)]);
        fuzz(&[text], words, |bytes| {
            for line in digest_of(&repo, path, bytes).unwrap_or_default() {
                assert!(line.len() <= 200 && !line.contains('\n'), "{line}");
            }
        });
    }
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
    let outside = samples::folder();
    fuzz_text(&samples, words, |text| {
        let (path, count) = (NAMES[text.len() % NAMES.len()], text.split('\n').count() as u32);
        let added = text.split('\n').map(|line| format!("+{line}\n")).join("");
        let patch = format!("--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{count} @@\n{added}");
        let change = Arc::new(load(&outside, Selection::Patch { bytes: patch.into() }).unwrap());
        let code = CodeMap::new(change.clone());
        let hunks = change.hunks(&change.files[0]);
        let first_lines = hunks.iter().flat_map(|hunk| &hunk.lines).take(3).collect();
        let briefing = code.survey(&[&change.files[0]]).briefing(&[(path, first_lines)], 4_000);
        assert!(briefing.values().flat_map(|lines| lines.keys()).all(|line| *line <= count));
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
        let (escaped, mut in_code) = (sanitize_markdown(text), false);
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
    let samples = [
        marker.append("a", &to_payload(&Default::default(), 1_000, None)),
        "/agent-review dismiss `3fa9`: b".into(),
    ];
    fuzz_text(&samples, " -->¦<!-- agent-review:v1 ¦/agent-review¦ full¦İ¦\u{a0}", |text| {
        _ = marker.payload(text).and_then(|payload| from_payload(payload, || None));
        let comment = marker.append_within(text, "ours");
        assert!(comment.len() <= 65_536 && marker.payload(&comment) == Some("ours"));
        let begins_so = text.trim_start_matches('\u{feff}').trim_start().starts_with('/');
        assert!(CommentCommand::parse(text).is_none() || begins_so);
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
    let folder = samples::folder();
    let (path, (trace, report)) = (folder.path().join("trace.jsonl"), samples::trace_and_report());
    fs::write(&path, &trace).unwrap();
    assert_eq!(Trace::read(&path).unwrap().unread_lines, 0);
    serde_json::from_str::<Report>(&report).unwrap();
    let assert_printable = |text: String| assert!(!text.contains(['\x1b', '\0', '\u{202e}']));
    let words = r#"\u001b¦\u0000¦\n¦\t¦\r¦\u202e¦e308¦null¦漢¦\u0301"#;
    fuzz(&[trace], words, |bytes| {
        fs::write(&path, bytes).unwrap();
        _ = Trace::read(&path).map(|trace| assert_printable(crate::render::trace(&trace)));
    });
    fuzz(&[report], words, |bytes| {
        let Ok(report) = serde_json::from_slice::<Report>(bytes) else { return };
        use Format::{Codequality, Html, Json, Markdown, Rdjsonl, Sarif, Short, Text};
        for format in [Text, Short, Json, Markdown, Sarif, Rdjsonl, Codequality, Html] {
            assert_printable(crate::render::render(&report, format, false));
        }
    });
}
