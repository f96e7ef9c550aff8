//! Finds the config files of folders on the trusted side.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::change::{Change, ConfigFiles};
use super::file_list::fetch_blobs;
use super::sides::Sides;
use super::{ChangeKind, Side, disk, work_tree_of};
use crate::paths::folders_above;
use crate::settings::{FileTouch, FolderFile, REPOSITORY_CONFIG, Settings, check_folder_file};

impl Change {
    /// Adds to `settings` what the folders say about this change, which was loaded at `dir`.
    pub fn apply_folder_files(&self, dir: &Path, settings: &mut Settings) -> Result<()> {
        let config = ConfigFiles { sides: &self.snapshot.sides, dir };
        let paths = self.files.iter().flat_map(|file| file.old_path.iter().chain([&file.path]));
        let paths = paths.map(String::as_str).collect_vec();
        let mut files = config.of_folders(&paths);

        let edited = paths.iter().filter(|_| self.has_old_side());
        for (path, folder) in edited.filter_map(|path| Some((path, folder_of(path)?))) {
            let proposed = config.read(Side::New, path).and_then(|text| match text {
                Some(text) => check_folder_file(folder, &text),
                None => Ok(()),
            });
            match (proposed, files.binary_search_by(|file| file.folder.as_str().cmp(folder))) {
                (Ok(()), Ok(at)) => files[at].is_mended = true,
                (Ok(()), Err(_)) => {}
                (Err(error), _) => settings.notes.push(format!(
                    "Once this is merged, a broken config file will stop the reviews of its folder: {error:#}"
                )),
            }
        }
        let touched = self.files.iter().map(|file| {
            let touch = match (&file.old_path, file.kind) {
                (Some(old), _) => FileTouch::MovedFrom(old),
                (None, ChangeKind::Added) => FileTouch::Added,
                (None, ChangeKind::Deleted) => FileTouch::Deleted,
                (None, _) => FileTouch::Edited,
            };
            (file.path.as_str(), touch)
        });
        settings.add_folders(&files, &touched.collect_vec())
    }
}

/// The folders' config files in the work tree at `dir`. Those that git ignores are found only on
/// the way to `paths`.
pub fn work_tree_folder_files(dir: &Path, paths: &[&str]) -> Result<Vec<FolderFile>> {
    Ok(ConfigFiles { sides: &Sides::of_work_tree(dir)?, dir }.of_folders(paths))
}

/// `path`, given in `dir`, as the repository names it. A folder gets a final slash.
pub fn name_in_repository(dir: &Path, path: &Path) -> Result<String> {
    let root = work_tree_of(dir).unwrap_or_else(|| dir.to_owned());
    let name = disk::relative(&root, dir, path)
        .with_context(|| format!("{} is outside the repository", path.display()))?;
    Ok(if dir.join(path).is_dir() && !name.is_empty() { name + "/" } else { name })
}

impl ConfigFiles<'_> {
    /// In the order of their folders.
    fn of_folders(&self, paths: &[&str]) -> Vec<FolderFile> {
        let trusted = &self.sides.trusted;
        let listed = trusted.entries().iter().filter_map(|it| Some((it, folder_of(&it.path)?)));
        // A file that was not fetched fails as it is read, and only its folder is concerned.
        _ = fetch_blobs(listed.clone().map(|(entry, _)| entry));
        let mut folders: BTreeSet<&str> = listed.map(|(_, folder)| folder).collect();
        if self.trusts_disk() {
            folders.extend(paths.iter().flat_map(|path| folders_above(path)));
        }
        let read = |folder: &str| {
            let path = format!("{folder}{REPOSITORY_CONFIG}");
            let text = match self.read(Side::Trusted, &path) {
                Ok(text) => Ok(text?),
                // The folder itself may have become a file or a link.
                Err(_) if trusted.get(&path).is_none() => return None,
                Err(error) => Err(format!("{error:#}")),
            };
            Some(FolderFile { folder: folder.to_owned(), text, is_mended: false })
        };
        folders.into_par_iter().filter_map(read).collect()
    }
}

/// The folder whose config file is at `path`, unless that is the root.
fn folder_of(path: &str) -> Option<&str> {
    path.strip_suffix(REPOSITORY_CONFIG).filter(|folder| folder.ends_with('/'))
}
