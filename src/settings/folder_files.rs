//! Adds the config files of folders to the settings of the root.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Error, Result, anyhow, bail};
use itertools::Itertools;
use regex::Regex;

use super::files::REPOSITORY_CONFIG;
use super::folder::{FolderSettings, Folders};
use super::organisation::{OPENS_THE_GATE, stays_at};
use super::sources::{self, Author, GivenSetting};
use super::table::Settings;
use super::values::ExtraReviewer;
use crate::paths::{file_name, folders_above};
use crate::report::Severity;

/// The config file of a folder, as the trusted side has it.
#[derive(Debug, Clone)]
pub struct FolderFile {
    /// With a final slash.
    pub folder: String,
    /// The text, or why it cannot be read.
    pub text: Result<String, String>,
    /// The change under review deletes it, or replaces it with a valid one.
    pub is_mended: bool,
}

/// What a change does to a file.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FileTouch<'a> {
    Edited,
    Added,
    Deleted,
    MovedFrom(&'a str),
}

impl Settings {
    /// Obeys the `files` on the way to the `touched` paths. The others supply only their gate, since
    /// a finding can lie outside the change, and a required status is due on every pull request.
    pub(crate) fn add_folders(
        &mut self,
        files: &[FolderFile],
        touched: &[(&str, FileTouch<'_>)],
    ) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        self.add_gates(files);
        let mut unread: HashMap<&str, &FolderFile> =
            files.iter().map(|file| (&*file.folder, file)).collect();
        let old_paths = touched.iter().filter_map(|(_, touch)| match touch {
            FileTouch::MovedFrom(old) => Some(*old),
            _ => None,
        });
        for path in touched.iter().map(|(path, _)| *path).chain(old_paths) {
            for folder in folders_above(path) {
                let Some(file) = unread.get(folder).copied() else { continue };
                // An excluded folder may be a copy of another repository, with that one's config.
                if self.excludes(path) || !(path.ends_with('/') || self.includes(path)) {
                    break;
                }
                unread.remove(folder);
                self.add_folder(file).or_else(|error| self.pass_if_mended(file, error))?;
            }
        }
        self.folders_mut().moved_from = self.moves(touched);
        Ok(())
    }

    /// Obeys all `files` that are valid, and returns what is wrong with the others.
    pub(crate) fn add_every_folder(&mut self, files: &[FolderFile]) -> Vec<Error> {
        self.add_gates(files);
        let add = |file: &FolderFile| match self.excludes(&file.folder) {
            true => None,
            false => self.add_folder(file).err(),
        };
        files.iter().filter_map(add).collect()
    }

    fn add_gates(&mut self, files: &[FolderFile]) {
        for file in files {
            let Some(gate) = named_gate(file) else { continue };
            let fail_on = gate.map(|gate| self.no_looser_than_required(gate));
            let folders = self.folders_mut();
            folders.has_gate = true;
            folders.by_path.insert(
                file.folder.clone(),
                FolderSettings { fail_on, ..FolderSettings::default() },
            );
        }
    }

    fn add_folder(&mut self, file: &FolderFile) -> Result<()> {
        let mut folder = FolderSettings { is_touched: true, ..FolderSettings::default() };
        for given in parse(&file.folder, file.text.as_deref().map_err(|why| anyhow!("{why}"))?)? {
            let GivenSetting { key, mut value, mut origin } = given;
            match key.name {
                "model" | "effort" if self.explicit.contains(key.name) => continue,
                "model" => folder.model = Some(value.clone().try_into()?),
                "effort" => folder.effort = Some(value.clone().try_into()?),
                "exclude" if self.organisation_gate.is_some() => {
                    self.notes.push(format!("{origin}: `exclude` is not obeyed, {OPENS_THE_GATE}"));
                    continue;
                }
                "exclude" => folder.exclude = value.clone().try_into()?,
                "fail_on" => {
                    let wanted = value.clone().try_into()?;
                    let gate = self.no_looser_than_required(wanted);
                    if gate != wanted {
                        value = gate.to_string().into();
                        origin = match &self.organisation_gate {
                            Some((_, required)) if !self.explicit.contains(key.name) => {
                                self.notes.push(stays_at(&origin, key, &value));
                                required.clone()
                            }
                            _ => self.origins(key).last().cloned().unwrap_or(origin),
                        };
                    }
                    folder.fail_on = Some(gate);
                }
                _ => {
                    let first = self.reviewers.len();
                    self.reviewers.extend(scoped(value.clone().try_into()?, &file.folder));
                    folder.reviewers = first..self.reviewers.len();
                }
            }
            folder.written.insert(key.name, (value, origin));
        }
        let folders = self.folders_mut();
        folders.has_gate |= folder.fail_on.is_some();
        folders.by_path.insert(file.folder.clone(), folder);
        Ok(())
    }

    /// A broken file stops every change in its folder but the one that mends it. That change may
    /// hold more than the repair, so it gets the strictest gate that the file may have meant.
    fn pass_if_mended(&mut self, file: &FolderFile, error: Error) -> Result<()> {
        if !file.is_mended {
            return Err(error);
        }
        self.folders_mut().by_path.remove(&file.folder);
        let meant = named_gate(file).map(|gate| gate.unwrap_or(Severity::Low));
        let fail_on = meant.into_iter().chain(self.gate_for(&file.folder)).min();
        let folder = FolderSettings { is_touched: true, fail_on, ..FolderSettings::default() };
        self.folders_mut().by_path.insert(file.folder.clone(), folder);
        self.notes.push(format!(
            "This change mends a broken config file, of which only the gate counts until then: {error}"
        ));
        Ok(())
    }

    fn no_looser_than_required(&self, gate: Severity) -> Severity {
        let required = match self.explicit.contains("fail_on") {
            true => self.fail_on,
            false => self.organisation_gate.as_ref().map(|(gate, _)| *gate),
        };
        required.map_or(gate, |required| required.min(gate))
    }

    /// The old path of each moved file. Git takes a file that was moved and much edited for two
    /// files, so a new file also counts as the deleted one of its name with the strictest gate.
    fn moves(&self, touched: &[(&str, FileTouch<'_>)]) -> HashMap<String, String> {
        let deleted = touched.iter().filter(|(_, touch)| *touch == FileTouch::Deleted);
        let gated =
            deleted.filter_map(|(path, _)| Some((file_name(path), (self.gate_for(path)?, *path))));
        let strictest = gated.into_grouping_map().min();
        let moves = touched.iter().filter_map(|(path, touch)| {
            let old = match touch {
                FileTouch::MovedFrom(old) => old,
                FileTouch::Added => strictest.get(file_name(path))?.1,
                FileTouch::Edited | FileTouch::Deleted => return None,
            };
            Some(((*path).to_owned(), old.to_owned()))
        });
        moves.collect()
    }

    fn folders_mut(&mut self) -> &mut Folders {
        Arc::make_mut(&mut self.folders)
    }
}

/// Whether `text` would do as the config file of `folder`.
pub fn check_folder_file(folder: &str, text: &str) -> Result<()> {
    parse(folder, text).map(drop)
}

fn parse(folder: &str, text: &str) -> Result<Vec<GivenSetting>> {
    let all = sources::from_file(&format!("{folder}{REPOSITORY_CONFIG}"), text, Author::Folder)?;
    if let Some(given) = all.iter().find(|given| given.key.name == "reviewers") {
        let reviewers: Vec<ExtraReviewer> = given.value.clone().try_into()?;
        if let Some(twin) = reviewers.iter().map(|it| &*it.name).duplicates().next() {
            bail!("{}: two reviewers are named `{twin}`. Rename one", given.origin);
        }
    }
    Ok(all)
}

/// The folder becomes part of each name, so that teams need not agree on names.
fn scoped(reviewers: Vec<ExtraReviewer>, folder: &str) -> impl Iterator<Item = ExtraReviewer> {
    reviewers.into_iter().map(move |reviewer| ExtraReviewer {
        name: format!("{folder}{}", &*reviewer.name).as_str().into(),
        folder: folder.to_owned(),
        ..reviewer
    })
}

/// The gate of a file that may be broken: `None` if it names none, and `Some(None)` for a bad value.
fn named_gate(file: &FolderFile) -> Option<Option<Severity>> {
    static GATE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?mi-u)^[ \t]*["']?fail[-_]on\b["' \t=:]*(\w*)"#).expect("it is valid")
    });
    let word = GATE.captures(file.text.as_ref().ok()?)?[1].to_lowercase();
    Some(toml::Value::from(word).try_into().ok())
}
