//! `agent-review config`

use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::deliver::print;
use super::exit::{Exit, complain};
use crate::render::{plain_lines, safe_json};
use crate::repo::{Selection, name_in_repository, work_tree_folder_files, work_tree_of};
use crate::review::ReviewInput;
use crate::settings::{
    FileTouch, Flags, FolderSettings, Format, KEYS, Key, RepositoryConfig, Settings,
};

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// Show the settings of this file or folder
    path: Option<PathBuf>,
    /// The ref whose config may raise limits, as in `review --base`
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[command(flatten)]
    settings: Flags,
}

pub fn run(args: &ConfigArgs) -> Result<Exit> {
    let invocation = args.settings.invocation()?;
    let selection = Selection::WorkTree { base: args.base.clone() };
    let mut settings =
        match ReviewInput::load_without_folders(&invocation, Path::new("."), &selection, &[]) {
            Ok(input) => input.settings,
            Err(error) if args.base.is_some() => return Err(error),
            // Outside a repository, or in one without a base, there are still settings to show.
            Err(_) => invocation.resolve(&work_tree_config()?)?,
        };
    let path = args.path.as_ref().map(|it| name_in_repository(Path::new("."), it)).transpose()?;
    add_folders(&mut settings, path.as_deref())?;
    settings.notes.iter().for_each(|note| complain("note", note));
    let shown = settings.shown_for(&path.unwrap_or_default());
    let folders = settings.folders.by_path.iter().filter(|(_, it)| it.is_touched).collect_vec();
    let text = match settings.format {
        Format::Json => as_json(&shown, &folders),
        _ => {
            let own =
                KEYS.iter().map(|key| as_toml(key.name, shown.get(key), &source(&shown, key)));
            plain_lines(&own.chain(folders.iter().map(|(name, it)| as_table(name, it))).join(""))
        }
    };
    print(&crate::review::secrets_of(&settings)?.mask(&text))?;
    Ok(Exit::Done)
}

/// Adds the folders on the way to `path`, or else all of them.
fn add_folders(settings: &mut Settings, path: Option<&str>) -> Result<()> {
    let files = work_tree_folder_files(Path::new("."), path.as_slice())?;
    let Some(path) = path else {
        let broken = settings.add_every_folder(&files);
        broken.iter().for_each(|error| complain("warning", &format!("{error:#}")));
        return Ok(());
    };
    settings.add_folders(&files, &[(path, FileTouch::Edited)])?;
    if settings.excludes(path) {
        settings.notes.push(format!("{path} is excluded"));
    }
    Ok(())
}

/// The config file of the repository that holds the current folder, or else of that folder.
pub(super) fn work_tree_config() -> Result<RepositoryConfig> {
    RepositoryConfig::on_disk(&work_tree_of(Path::new(".")).unwrap_or_default())
}

fn source(settings: &Settings, key: &Key) -> String {
    match settings.origins(key) {
        [] => "default".to_owned(),
        origins => origins.iter().join(", "),
    }
}

fn as_toml(key: &str, value: Option<toml::Value>, source: &str) -> String {
    let assignment = match value {
        Some(value) => format!("{key} = {value}"),
        None => format!("# {key} is not set"),
    };
    format!("{assignment:<44} # {source}\n")
}

fn as_table(name: &str, folder: &FolderSettings) -> String {
    let written = folder.written.iter();
    let lines =
        written.map(|(key, (it, origin))| as_toml(key, Some(it.clone()), &origin.to_string()));
    format!("\n[folders.{}]\n{}", toml::Value::from(name), lines.format(""))
}

fn as_json(settings: &Settings, folders: &[(&String, &FolderSettings)]) -> String {
    let mut all = json!({});
    for key in KEYS {
        all[key.name] = json!({ "value": settings.get(key), "source": source(settings, key) });
    }
    for (name, folder) in folders {
        for (key, (value, origin)) in &folder.written {
            all["folders"][name][key] = json!({ "value": value, "source": origin.to_string() });
        }
    }
    safe_json(&all, true) + "\n"
}
