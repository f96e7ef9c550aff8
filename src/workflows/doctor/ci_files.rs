//! Finds the steps of workflows that use agent-review.

use serde_json::Value;

use super::check::{Check, Section};
use super::ci_checks;
use super::ci_step::ActionStep;
use crate::forge::WORKFLOW_FOLDERS;
use crate::repo::{Side, Snapshot};
use crate::settings::{FolderFile, RepositoryConfig};

const NAME: &str = "agent-review";

/// A section for each such step.
pub fn sections(
    snapshot: Option<&Snapshot>,
    config: &RepositoryConfig,
    folder_files: &[FolderFile],
) -> Vec<Section> {
    let skipped = |why| vec![Section::new("Workflows", vec![Check::skipped("workflow", why)])];
    let Some(snapshot) = snapshot else { return skipped("There is no repository to look in") };
    // By the time a workflow runs, this config will be the base's.
    let config = RepositoryConfig::merged(config.current.clone());
    let files = snapshot.paths(Side::Trusted).iter().filter(|path| is_workflow(path));
    let mut sections: Vec<_> =
        files.flat_map(|path| sections_of(snapshot, path, &config, folder_files)).collect();
    let on_gitlab =
        snapshot.paths(Side::Trusted).iter().filter(|it| it.starts_with(".gitlab/ci/agent-review"));
    sections.extend(on_gitlab.map(|path| {
        let check =
            Check::unknown("pipeline", "GitLab's pipeline editor checks it, and doctor does not");
        Section::new(format!("Pipeline {path}"), vec![check])
    }));
    match sections.is_empty() {
        true => skipped("None on this branch uses agent-review. `agent-review init` writes one"),
        false => sections,
    }
}

fn is_workflow(path: &str) -> bool {
    let is_yaml = |name: &str| name.ends_with(".yml") || name.ends_with(".yaml");
    path.rsplit_once('/')
        .is_some_and(|(folder, name)| WORKFLOW_FOLDERS.contains(&folder) && is_yaml(name))
}

fn sections_of(
    snapshot: &Snapshot,
    path: &str,
    config: &RepositoryConfig,
    folder_files: &[FolderFile],
) -> Vec<Section> {
    let only = |check| vec![Section::new(format!("Workflow {path}"), vec![check])];
    let text = match snapshot.read(Side::Trusted, path) {
        Ok(text) => text,
        Err(error) => return only(Check::unknown("workflow", format!("It was not read: {error}"))),
    };
    let workflow: Value = match serde_saphyr::from_str(text.as_str()) {
        Ok(workflow) => workflow,
        // The parser's own message quotes the file.
        Err(error) if text.as_str().contains(NAME) => {
            let line = error.location().map(|at| format!(" at line {}", at.line()));
            let message = format!("It is not valid YAML{}. Correct it", line.unwrap_or_default());
            return only(Check::bad_setup("workflow", message));
        }
        Err(_) => return Vec::new(),
    };
    let mut sections = Vec::new();
    for (id, job) in workflow["jobs"].as_object().into_iter().flatten() {
        let steps = job["steps"].as_array().map_or(&[][..], Vec::as_slice);
        for (index, step) in steps.iter().enumerate() {
            let action_step =
                ActionStep { workflow: &workflow, job, own: step, earlier: &steps[..index] };
            let script = step["run"].as_str().unwrap_or_default();
            let is_on_gitea =
                !path.starts_with(".github/") || action_step.variable("GITEA_TOKEN").is_some();
            let checks = if step["uses"].as_str().is_some_and(|uses| is_our_action(snapshot, uses))
            {
                ci_checks::checks(&action_step, config, folder_files)
            } else if is_on_gitea && script.contains(&format!("{NAME} action")) {
                ci_checks::gitea_checks(&action_step, config, folder_files)
            } else if runs_our_program(script) {
                vec![Check::unknown(
                    "workflow",
                    "It runs the program in a script, which is not checked",
                )]
            } else {
                continue;
            };
            sections.push(Section::new(format!("Workflow {path}, job {id}"), checks));
        }
    }
    sections
}

fn is_our_action(snapshot: &Snapshot, uses: &str) -> bool {
    let Some(folder) = uses.strip_prefix("./") else {
        let name = uses.split('@').next().unwrap_or_default();
        return name.split('/').skip(1).any(|part| part.eq_ignore_ascii_case(NAME));
    };
    let folder = folder.trim_end_matches('/');
    match snapshot.read(Side::Trusted, format!("{folder}/action.yml").trim_start_matches('/')) {
        Ok(text) => {
            serde_saphyr::from_str::<Value>(text.as_str()).is_ok_and(|it| it["name"] == NAME)
        }
        // An earlier step may check it out there.
        Err(_) => folder.ends_with(NAME),
    }
}

fn runs_our_program(script: &str) -> bool {
    let commands = ["review", "action", "audit", "report"];
    commands.iter().any(|command| script.contains(&format!("{NAME} {command}")))
}
