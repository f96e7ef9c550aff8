//! What `init` writes. Our jobs get files of their own, which the project's pipeline includes.

use std::io::ErrorKind;
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;

use crate::forge::Pipeline;

const MAIN_FILE: &str = ".gitlab-ci.yml";
const USUAL_STAGE: &str = "test";

pub fn for_checkout(root: &Path, is_audit: bool) -> Pipeline {
    let file = format!(".gitlab/ci/agent-review{}.yml", if is_audit { "-audit" } else { "" });
    let existing = match std::fs::read_to_string(root.join(MAIN_FILE)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Some(String::new()),
        read => read.ok(),
    };
    let text = existing.as_deref().unwrap_or_default();
    let is_included = text.lines().any(|line| uncommented(line).contains(&file));
    let including =
        existing.as_deref().filter(|_| !is_included).and_then(|it| including(it, &file));

    let mut steps = Vec::new();
    if !is_included && including.is_none() {
        steps.push(format!("Add `- local: {file}` to the list under `include:` in {MAIN_FILE}."));
    }
    if is_audit {
        steps.push("Add a schedule for the default branch, in Build > Pipeline schedules.".into());
    } else if has_own_jobs(text) && !text.contains("merge_request") {
        steps.push(
            "Make your other jobs run in merge request pipelines too, with `workflow: rules`. \
             Otherwise \"Pipelines must succeed\" sees only the review."
                .into(),
        );
    }
    steps.extend([
        "Make a token with the role Developer and the scope `api`, in Settings > Access tokens. \
         If your plan has none, use a personal token of an account made for the reviewer."
            .into(),
        "Add it as GITLAB_TOKEN in Settings > CI/CD > Variables: masked, and not protected.".into(),
    ]);
    Pipeline {
        template: "workflows/gitlab",
        file,
        steps,
        gate_step: Some("Turn on \"Pipelines must succeed\" in Settings > Merge requests."),
        stage: Some(stage_in(text)),
        including: including.map(|text| (MAIN_FILE, text)),
    }
}

/// `text` with an entry for `file`, and nothing else changed. `None` if its `include` is not a plain list.
fn including(text: &str, file: &str) -> Option<String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let Some(section) = section(text, "include") else {
        let gap = match text {
            "" => String::new(),
            _ => newline.repeat(if text.ends_with('\n') { 1 } else { 2 }),
        };
        return Some(format!("{text}{gap}include:{newline}  - local: {file}{newline}"));
    };
    let (key, below) = section.split_once('\n')?;
    let first = below.lines().find(|line| !uncommented(line).is_empty())?;
    let (indent, _) = first.split_once("- ").filter(|(indent, _)| indent.trim().is_empty())?;
    let entry = format!("{key}\n{indent}- local: {file}{newline}{below}");
    let start = section.as_ptr().addr() - text.as_ptr().addr();
    Some([&text[..start], &entry, &text[start + section.len()..]].concat())
}

/// A job in a stage that the project does not list would make its whole pipeline invalid.
fn stage_in(text: &str) -> String {
    #[derive(Deserialize)]
    struct StageList {
        stages: Vec<String>,
    }
    let listed = section(text, "stages").and_then(|it| serde_saphyr::from_str(it).ok());
    let stages = listed.map(|list: StageList| list.stages).unwrap_or_default();
    let usable = stages.into_iter().filter(|stage| !stage.starts_with('.'));
    usable.find_or_first(|stage| stage == USUAL_STAGE).unwrap_or_else(|| USUAL_STAGE.to_owned())
}

fn has_own_jobs(text: &str) -> bool {
    let is_ours = |line: &str| line == "include:" || line.contains("agent-review");
    text.lines().map(uncommented).any(|line| !line.is_empty() && !is_ours(line))
}

/// The lines of a top-level `key`. The whole file may hold tags that only GitLab can parse.
fn section<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let pattern = format!(r#"(?m)^\u{{feff}}?["']?{key}["']? *:.*(?:\n(?:[ \t\r#\]-].*|$))*"#);
    Some(regex::Regex::new(&pattern).ok()?.find(text)?.as_str())
}

fn uncommented(line: &str) -> &str {
    line.split('#').next().unwrap_or(line).trim()
}
