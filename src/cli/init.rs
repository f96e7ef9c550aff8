//! `agent-review init`

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::config::work_tree_config;
use super::deliver::print;
use super::exit::Exit;
use crate::forge::{PLACEHOLDER_OWNER, Pipeline, host_named, likely_host, unrecognised_server};
use crate::model::{Model, Service};
use crate::publish::Publisher;
use crate::render::plain_lines;
use crate::repo::{work_tree_folder_files, work_tree_of};
use crate::rules::OWN_SKILL;
use crate::settings::{EngineChoice, Flags, KEYS, Key, Origin, RepositoryConfig, Settings};
use crate::template::Templates;

/// What a job needs beside its agents: enough to build from source on a first run.
const SETUP_MINUTES: u64 = 30;
const DEFAULTS_INPUT: &str =
    "defaults: ${{ vars.AGENT_REVIEW_DEFAULTS }} # optional: your organisation's settings";
const RELEASES: &str = "the GitHub repository that holds the program's releases, unless your runner has agent-review on its PATH";
const BUILD_FILE: &str = ".github/workflows/agent-review-build.yml";

#[derive(clap::Args)]
pub struct InitArgs {
    /// Write the nightly audit's workflow instead of the pull-request review's
    #[arg(long)]
    audit: bool,
    /// Split the audit over this many jobs (2 to 256)
    #[arg(long, value_name = "N", requires = "audit", value_parser = clap::value_parser!(u16).range(2..=256))]
    shards: Option<u16>,
    /// Where the workflow gets the Action (by default, where this program was released)
    #[arg(long, value_name = "OWNER/REPO@REF", value_parser = action_reference)]
    action: Option<String>,
    /// Write a skill with which a coding agent reviews and fixes, and no workflow
    #[arg(long, conflicts_with_all = ["audit", "action"])]
    skill: bool,
    /// The code host: github, gitlab, gitea or forgejo (by default, what the remote suggests)
    #[arg(long, value_name = "HOST", conflicts_with = "skill")]
    host: Option<String>,
    /// Replace a file that is already there
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    settings: Flags,
}

pub fn run(args: &InitArgs) -> Result<Exit> {
    let root = work_tree_of(Path::new(".")).context(
        "this is not a git checkout. Run `agent-review init` in the repository to review",
    )?;
    if args.skill {
        let text = Templates::builtin().render("agents/skill", &json!({}))?;
        let is_written = write_unless_edited(&root.join(OWN_SKILL), &text, args.force)?;
        ensure!(is_written, "{OWN_SKILL} already exists. Use --force to replace it");
        print(&format!(
            "Wrote {OWN_SKILL}\n\nNext: ask your coding agent to review and fix its work, or type /agent-review.\n"
        ))?;
        return Ok(Exit::Done);
    }
    // By the time the workflow runs, this file will be the base's.
    let config = RepositoryConfig::merged(work_tree_config()?.current);
    let mut settings = args.settings.invocation()?.without_personal().resolve(&config)?;
    // The gate or the model of any folder needs its permission or its secret.
    let broken = settings.add_every_folder(&work_tree_folder_files(&root, &[])?);
    broken.into_iter().next().map_or(Ok(()), Err)?;
    let host = args.host.as_deref().map_or_else(|| Ok(likely_host(&root)), host_named)?;
    if let Some(pipeline) = host.pipeline(&root, args.audit) {
        return write_pipeline(args, &settings, &root, pipeline);
    }
    let (template, file) = match args.audit {
        true => ("workflows/audit", ".github/workflows/agent-review-audit.yml"),
        false => ("workflows/review", ".github/workflows/agent-review.yml"),
    };

    let action = args.action.clone().unwrap_or_else(own_action);
    let services = services(&settings);
    let secrets = secrets(&settings, &services);
    let secret_inputs = secrets.iter().map(|secret| {
        format!("{}: ${{{{ secrets.{secret} }}}}", secret.to_lowercase().replace('_', "-"))
    });
    let defaults = args.settings.text_of("defaults").is_none().then(|| DEFAULTS_INPUT.to_owned());
    let inputs =
        secret_inputs.chain(defaults).chain(KEYS.iter().filter_map(|key| input(&settings, key)));
    let workflow = json!({
        "action": action,
        "local": action.starts_with("./"),
        "inputs": inputs.collect_vec(),
        "gates": settings.has_gate(),
        "setup_minutes": SETUP_MINUTES,
        "job_minutes": job_minutes(&settings),
        "shards": (1..=args.shards.unwrap_or(0)).collect_vec(),
    });
    let write = |template, file| {
        write_unless_edited(
            &root.join(file),
            &Templates::builtin().render(template, &workflow)?,
            args.force,
        )
    };
    ensure!(write(template, file)?, "{file} already exists. Use --force to replace it");

    let (mut written, mut steps) = (vec![file], Vec::new());
    let has_public_release =
        args.action.is_none() && option_env!("AGENT_REVIEW_PUBLIC") == Some("true");
    if !has_public_release {
        match write("workflows/build", BUILD_FILE)? {
            true => written.push(BUILD_FILE),
            false => steps.push(format!("{BUILD_FILE} was kept. Check that it uses {action} too.")),
        }
    }
    if let Some(server) = unrecognised_server(&root).filter(|_| args.host.is_none()) {
        steps.push(format!("If {server} is not GitHub, delete what was written, and run `init` with --host gitlab or --host gitea."));
    }
    steps.extend(placeholder_step(&action, "the repository that holds the Action"));
    steps.extend(secrets.iter().map(|name| format!("Add the secret: gh secret set {name}")));
    if args.audit {
        steps.push("On a public repository, add a long random secret: gh secret set AGENT_REVIEW_STATE_KEY".into());
    }
    if services.iter().any(|service| !matches!(service, Service::Anthropic | Service::OpenAi)) {
        steps.push("Add your provider's endpoint or sign-in, as docs/providers.md shows.".into());
    }
    steps.push(commit_step(&written));
    steps.extend(gate_step(args, &settings));
    report(&written, &steps)
}

/// For a host other than GitHub. Its job runs the program itself, so settings become variables.
fn write_pipeline(
    args: &InitArgs,
    settings: &Settings,
    root: &Path,
    pipeline: Pipeline,
) -> Result<Exit> {
    ensure!(args.shards.is_none(), "--shards is only for GitHub. Leave it out");
    let Pipeline { template, file, mut steps, gate_step: own_gate_step, stage, including } =
        pipeline;
    let action = args.action.clone().unwrap_or_else(own_action);
    let (repository, reference) =
        action.split_once('@').context("give --action as OWNER/REPO@REF")?;
    let secrets = secrets(settings, &services(settings));
    let variables = KEYS.iter().filter_map(|key| {
        let value = flag_value(settings, key)?;
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Some(json!({ "name": key.variable(), "value": json!(text).to_string(), "has_dollar": text.contains('$') }))
    });
    let data = json!({
        "audit": args.audit,
        "repository": repository,
        "reference": reference,
        // A tag such as `v1` moves, and has no files of its own.
        "release": if reference.contains('.') { reference } else { concat!("v", env!("CARGO_PKG_VERSION")) },
        "stage": json!(stage).to_string(),
        "secrets": secrets,
        "variables": variables.collect_vec(),
        "gates": settings.has_gate(),
        "job_minutes": job_minutes(settings),
    });
    let text = Templates::builtin().render(template, &data)?;
    ensure!(
        write_unless_edited(&root.join(&file), &text, args.force)?,
        "{file} already exists. Use --force to replace it"
    );
    let mut written = vec![file.as_str()];
    if let Some((other, text)) = including {
        write_unless_edited(&root.join(other), &text, true)?;
        written.push(other);
    }
    steps.splice(..0, placeholder_step(&action, RELEASES));
    steps.extend(secrets.iter().map(|name| format!("Add the secret {name} in the same way.")));
    steps.push(commit_step(&written));
    steps.extend(gate_step(args, settings).map(|usual| own_gate_step.map_or(usual, str::to_owned)));
    report(&written, &steps)
}

fn commit_step(written: &[&str]) -> String {
    let files = if written.len() == 1 { "the file" } else { "both files" };
    format!("Commit {files} to the default branch.")
}

fn job_minutes(settings: &Settings) -> u64 {
    SETUP_MINUTES + settings.timeout.0.as_secs().div_ceil(60)
}

fn gate_step(args: &InitArgs, settings: &Settings) -> Option<String> {
    let status = Publisher::title_of(settings.name.as_deref());
    (settings.has_gate() && !args.audit)
        .then(|| format!("Require the status `{status}` in the branch's rules."))
}

fn placeholder_step(action: &str, with: &str) -> Option<String> {
    let step = || format!("Replace {PLACEHOLDER_OWNER}/agent-review with {with}.");
    action.starts_with(&format!("{PLACEHOLDER_OWNER}/")).then(step)
}

fn report(written: &[&str], steps: &[String]) -> Result<Exit> {
    let steps =
        steps.iter().zip(1..).map(|(step, number)| format!("  {number}. {step}\n")).join("");
    let written = written.iter().map(|file| format!("Wrote {file}\n")).join("");
    print(&plain_lines(&format!("{written}\nNext:\n{steps}")))?;
    Ok(Exit::Done)
}

/// Returns whether `path` now holds `text`.
fn write_unless_edited(path: &Path, text: &str, force: bool) -> Result<bool> {
    if !force && fs::read(path).is_ok_and(|existing| existing != text.as_bytes()) {
        return Ok(false);
    }
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder
        .and_then(|()| fs::write(path, text))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(true)
}

fn own_action() -> String {
    let released_by = option_env!("AGENT_REVIEW_REPOSITORY").filter(|name| !name.is_empty());
    let unknown = format!("{PLACEHOLDER_OWNER}/agent-review");
    format!("{}@v{}", released_by.unwrap_or(&unknown), env!("CARGO_PKG_VERSION_MAJOR"))
}

fn action_reference(text: &str) -> Result<String> {
    let shape = regex::Regex::new(r"^(?-u)([\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*)$")?;
    ensure!(shape.is_match(text), "write it as in a workflow, such as acme/agent-review@v1");
    Ok(text.to_owned())
}

/// The services of every model that the settings name.
fn services(settings: &Settings) -> Vec<Service> {
    settings.named_models().map(|(_, name)| Model::named(name, settings).service).collect()
}

fn secrets(settings: &Settings, services: &[Service]) -> Vec<&'static str> {
    let secret = |service: &Service| match (service, settings.engine) {
        (_, Some(EngineChoice::None)) => None,
        (Service::Anthropic, Some(EngineChoice::ClaudeCode)) => Some("CLAUDE_CODE_OAUTH_TOKEN"),
        (Service::Anthropic, _) => Some("ANTHROPIC_API_KEY"),
        (Service::OpenAi | Service::Compatible, _) => Some("OPENAI_API_KEY"),
        (Service::Bedrock | Service::Vertex | Service::Foundry, _) => None,
    };
    services.iter().filter_map(secret).unique().collect()
}

/// A setting as an input of the Action. JSON is also YAML.
fn input(settings: &Settings, key: &Key) -> Option<String> {
    Some(format!("{}: {}", key.flag(), flag_value(settings, key)?))
}

/// The value of a setting that was given as a flag.
fn flag_value(settings: &Settings, key: &Key) -> Option<serde_json::Value> {
    settings.origins(key).iter().find(|origin| matches!(origin, Origin::Flag(_)))?;
    Some(match serde_json::to_value(settings.get(key)?).ok()? {
        serde_json::Value::Array(items) => {
            items.iter().filter_map(|item| item.as_str()).join("\n").into()
        }
        single => single,
    })
}
