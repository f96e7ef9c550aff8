//! Holds the manual to the program. The table of settings has its test in `src/settings/table.rs`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TextMergeStream};
use regex::Regex;
use serde_json::Value;

use crate::support::{ModelServer, Repo, assert_contains};

type Names = BTreeSet<String>;

fn project(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(project(path)).unwrap()).replace("\r\n", "\n")
}

fn files_in(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files_in(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

/// The first group of each match.
fn matches(pattern: &str, text: &str) -> Names {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it[1].to_owned()).collect()
}

/// The text of each page that users read, by its path.
static MANUAL: LazyLock<BTreeMap<PathBuf, String>> = LazyLock::new(|| {
    let pages = ["README.md", "CHANGELOG.md", "docs"].into_iter().map(project).flat_map(files_in);
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md"));
    pages.map(|path| (path.clone(), read(path))).collect()
});

/// The files at `paths`, without their unit tests.
fn code_in(paths: &[&str]) -> String {
    let files = paths.iter().map(project).flat_map(files_in).filter(|it| !it.ends_with("tests.rs"));
    let without_tests =
        |text: String| text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
    files.map(read).map(without_tests).join("\n")
}

fn code_spans(markdown: &str) -> Vec<String> {
    let span = |event| if let Event::Code(code) = event { Some(code.into_string()) } else { None };
    Parser::new(markdown).filter_map(span).collect()
}

fn spans_of_the_manual() -> impl Iterator<Item = String> {
    MANUAL.values().flat_map(|page| code_spans(page))
}

fn code_blocks(markdown: &str, language: &str) -> Vec<String> {
    let block = |events| match events {
        (Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))), Event::Text(code)) => {
            (&*name == language).then(|| code.into_string())
        }
        _ => None,
    };
    TextMergeStream::new(Parser::new(markdown)).tuple_windows().filter_map(block).collect()
}

fn blocks_of_the_manual(language: &str) -> impl Iterator<Item = String> {
    MANUAL.values().flat_map(move |page| code_blocks(page, language))
}

/// The code spans in each cell of the rows that begin with one.
fn rows(markdown: &str) -> Vec<Vec<Vec<String>>> {
    let rows = markdown.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row[1..].split(" | ").map(code_spans).collect()).collect()
}

/// The rows below a heading of the second level.
fn rows_under(page: &str, heading: &str) -> Vec<Vec<Vec<String>>> {
    let text = read(page);
    let below = text.split_once(&format!("\n## {heading}\n")).expect(heading).1;
    rows(below.split("\n## ").next().unwrap())
}

fn first_column(page: &str, heading: &str) -> Names {
    rows_under(page, heading).into_iter().flat_map(|row| row[0].clone()).collect()
}

fn keys(object: &Value) -> Names {
    object.as_object().unwrap().keys().cloned().collect()
}

fn help(args: &[&str]) -> String {
    Repo::without_git().cli().args(args).arg("--help").run().exits(0).stdout
}

fn flags_in(help: &str) -> Names {
    matches(r"(?m)^  (?:-\w,|   ) (--[\w-]+)", help)
}

/// The flags that each command's help lists.
static FLAGS: LazyLock<BTreeMap<String, Names>> = LazyLock::new(|| {
    let overview = help(&[]);
    let commands = matches(r"(?m)^  ([a-z]+)  ", &overview).into_iter().filter(|it| it != "help");
    commands.map(|command| (command.clone(), flags_in(&help(&[&command])))).collect()
});

static SETTING_FLAGS: LazyLock<Names> =
    LazyLock::new(|| flags_in(help(&["config"]).split_once("Settings:").unwrap().1));

fn action() -> Value {
    serde_saphyr::from_str(&read("action.yml")).unwrap()
}

fn links(markdown: &str) -> impl Iterator<Item = String> {
    Parser::new(markdown).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
            Some(dest_url.into_string())
        }
        _ => None,
    })
}

/// The anchors that code hosts make of a page's headings.
fn anchors(markdown: &str) -> Names {
    let anchor = |heading: &String| {
        let words = heading.to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    matches(r"(?m)^#+ (.*)", markdown).iter().map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let others = ["ARCHITECTURE.md", "bench/README.md"].map(project);
    let mut broken = Vec::new();
    for page in MANUAL.keys().chain(&others) {
        for link in links(&read(page)).filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&read(target)).contains(anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page_and_the_code_names_no_other() {
    let pages: Names = (MANUAL.keys().filter(|path| path.starts_with(project("docs"))))
        .map(|path| format!("docs/{}", path.file_name().unwrap().display()))
        .collect();
    let listed: Names = links(&read("README.md")).collect();
    assert_eq!(pages.difference(&listed).collect_vec(), [""; 0], "README.md lacks these");

    let code = code_in(&["src", "templates", "action", "action.yml", "Dockerfile", ".github"]);
    let named = matches(r"[^/\w](docs/[\w-]+\.md)", &code);
    assert!(named.contains("docs/settings.md"));
    assert_eq!(named.difference(&pages).collect_vec(), [""; 0], "these pages do not exist");
}

#[test]
fn the_reference_lists_every_command_with_its_own_flags() {
    let own = |flags: &Names| {
        flags.difference(&SETTING_FLAGS).filter(|it| *it != "--help").cloned().collect()
    };
    let actual: BTreeMap<String, Names> =
        FLAGS.iter().map(|(command, flags)| (command.clone(), own(flags))).collect();
    let documented = rows_under("docs/commands.md", "Commands").into_iter().map(|row| {
        (row[0][0].split(' ').next().unwrap().to_owned(), row[2].iter().cloned().collect())
    });
    assert_eq!(documented.collect::<BTreeMap<_, _>>(), actual);
}

#[test]
fn every_example_of_a_command_is_accepted() {
    let commands = FLAGS.keys().join("|");
    let short_form = Regex::new(&format!("^({commands}) --")).unwrap();
    let in_full = |span: String| match short_form.is_match(&span) {
        true => format!("agent-review {span}"),
        false => span,
    };
    let text = spans_of_the_manual().map(in_full).chain(blocks_of_the_manual("sh")).join("\n");
    let examples = matches(r"(?m)(?:^|[ (])agent-review ([a-z][^#>;<|)\n]*)", &text);
    assert!(examples.len() > 40, "{examples:#?}");
    // `agent-review gate` is the name of a commit status.
    for example in examples.iter().filter(|example| *example != "gate") {
        // The parser reads all that comes before `--help`, and stops at a flag or value it refuses.
        let args = example.split_whitespace().chain(["--help"]);
        let run = Repo::without_git().cli().args(args).run();
        // A sentence may name a flag without its value.
        let is_accepted = run.code == 0 || run.stderr.contains("a value is required");
        assert!(is_accepted, "agent-review {example}\n{}", run.stderr);
    }
}

#[test]
fn every_flag_that_is_mentioned_exists() {
    let of_other_programs = ["--enable-auto-tool-choice", "--user"].map(String::from);
    let known: Names = FLAGS.values().flatten().chain(&of_other_programs).cloned().collect();
    let mentioned = matches(r"(?m)^(--[a-z][\w-]*)", &spans_of_the_manual().join("\n"));
    assert!(mentioned.contains("--max-cost"));
    assert_eq!(mentioned.difference(&known).collect_vec(), [""; 0]);
}

#[test]
fn every_example_of_a_config_loads() {
    let is_a_setting = Regex::new(r"^[a-z_]+ = ").unwrap();
    let spans = spans_of_the_manual().filter(|span| is_a_setting.is_match(span));
    let examples = spans.chain(blocks_of_the_manual("toml")).unique().collect_vec();
    assert!(examples.len() > 10, "{examples:#?}");
    let repo = Repo::with_defects(1);
    for example in examples {
        repo.write("example.toml", &example);
        let run = repo.cli().args(["config", "--config", "example.toml"]).run();
        assert_eq!(run.code, 0, "{example}\n{}", run.stderr);
    }
}

#[test]
fn every_variable_key_and_field_that_is_mentioned_is_in_the_code() {
    // A variable that only a library reads is named by the test that sets it.
    let code = code_in(&["src", "templates", "action.yml", ".github", "tests/cli"]);
    let known = matches(r"(\w+_\w+)", &code);
    let spans = spans_of_the_manual().join("\n");
    // Longer names in lower case are those of tests, which `action/hostile.rs` looks up.
    let mentioned = matches(r"(?m)^([a-z]+(?:_[a-z0-9]+){1,3}|[A-Z]+(?:_[A-Z]+)+)(?:$|=)", &spans);
    assert!(mentioned.contains("max_cost") && mentioned.contains("ANTHROPIC_API_KEY"));
    assert_eq!(mentioned.difference(&known).collect_vec(), [""; 0]);
}

#[test]
fn the_actions_inputs_and_outputs_are_listed_and_its_examples_use_no_others() {
    let (inputs, outputs) = (keys(&action()["inputs"]), keys(&action()["outputs"]));
    let settings = SETTING_FLAGS.iter().map(|flag| flag[2..].to_owned()).filter(|it| it != "help");
    let listed: Names = settings.chain(first_column("docs/action.md", "Inputs")).collect();
    assert_eq!(listed, inputs);
    assert_eq!(first_column("docs/action.md", "Outputs"), outputs);

    let mut used = Names::new();
    for example in blocks_of_the_manual("yaml") {
        let example: Value = serde_saphyr::from_str(&example).expect(&example);
        let steps = example.pointer("/jobs/review/steps").unwrap_or(&example).as_array();
        let is_ours = |step: &&Value| step["uses"] == "OWNER/agent-review@v1";
        used.extend(steps.into_iter().flatten().filter(is_ours).flat_map(|it| keys(&it["with"])));
    }
    assert!(used.contains("anthropic-api-key") && used.is_subset(&inputs), "{used:?}");
}

#[test]
fn the_commands_in_comments_are_those_that_the_bots_help_lists() {
    let word = r"/agent-review ([a-z]+)";
    let mut in_help = matches(word, &read("templates/github/control.hbs"));
    in_help.insert("help".into());
    let listed = first_column("docs/pull-requests.md", "Commands").iter().join("\n");
    assert_eq!(matches(word, &listed), in_help);
    assert_eq!(matches(&format!("(?m)^{word}"), &spans_of_the_manual().join("\n")), in_help);
}

#[test]
fn every_format_is_listed() {
    let help = help(&["config"]).split_whitespace().join(" ");
    let list = matches(r"The form of the report: ([^\[]+)", &help).pop_first().unwrap();
    let formats = matches(r"([\w-]+)", &list.replace(" or ", " "));
    assert_eq!(first_column("docs/reports.md", "Formats"), formats);
}

#[test]
fn every_field_of_a_report_and_a_trace_is_described() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let trace = repo.outside("trace.jsonl");
    let report = repo.cli().model(&model).args(["review", "--trace"]).arg(&trace).json().report();
    let described: Names = code_spans(&read("docs/reports.md")).into_iter().collect();
    for part in [&report, &report["findings"][0], &report["files"][0], &report["usage"]] {
        assert_eq!(keys(part).difference(&described).collect_vec(), [""; 0]);
    }

    let rows = rows_under("docs/traces.md", "The file");
    for line in read(trace).lines().skip(1) {
        let event: Value = serde_json::from_str(line).unwrap();
        let row = rows.iter().find(|row| event["type"] == row[0][0]).expect(line);
        let common = ["seq", "at_ms", "type", "agent"].map(String::from);
        let described = row[1].iter().cloned().chain(common).collect();
        assert!(keys(&event).is_subset(&described), "{line}");
    }
}

#[test]
fn the_example_of_a_finding_is_what_the_terminal_shows() {
    let example = &code_blocks(&read("docs/local.md"), "text")[0];
    assert_contains(&read("tests/cli/snapshots/terminal_first_review.snap"), example);
}

#[test]
fn every_message_that_troubleshooting_quotes_is_one_of_ours() {
    let code = code_in(&["src", "templates"]);
    let code = code.lines().filter(|line| !line.trim_start().starts_with("//")).join("\n");
    let code = Regex::new(r"\\\n\s*").unwrap().replace_all(&code, "");
    let quoted = rows(&read("docs/troubleshooting.md")).into_iter().flat_map(|row| row[0].clone());
    let (found, missing): (Vec<_>, Vec<_>) = quoted.partition(|message| {
        Regex::new(&message.split('…').map(regex::escape).join(".*")).unwrap().is_match(&code)
    });
    assert!(found.len() > 20 && missing.is_empty(), "{missing:#?}");
}
