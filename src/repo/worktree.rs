//! The work tree: tracked files as they are on disk now, and the names of the others.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io::{ErrorKind, Write};
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use git2::{AttrCheckFlags, AttrValue, ObjectType, Oid, Repository};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use super::git::Git;
use super::index::{Index, State, Tracked};
use super::listing::{EXECUTABLE, Entry, Listing, REGULAR, SUBMODULE, SYMLINK, Source, join_path};
use super::{MAX_FILE_BYTES, ReadError, classify};

/// An untracked folder can be huge, and its files are only named.
pub const MAX_UNTRACKED: usize = 1000;

pub struct WorkTree<'a> {
    git: &'a Git,
    root: &'a Path,
    index: &'a Index,
    trust_executable_bit: bool,
    has_symlinks: bool,
    autocrlf: bool,
}

impl<'a> WorkTree<'a> {
    pub fn new(git: &'a Git, index: &'a Index) -> anyhow::Result<Self> {
        let config = git.with(Repository::config)?;
        Ok(WorkTree {
            git,
            root: git.root(),
            index,
            trust_executable_bit: cfg!(unix) && config.get_bool("core.filemode").unwrap_or(true),
            has_symlinks: config.get_bool("core.symlinks").unwrap_or(true),
            // Its third value is `input`, which is no boolean.
            autocrlf: config.get_entry("core.autocrlf").is_ok()
                && config.get_bool("core.autocrlf").unwrap_or(true),
        })
    }

    /// Edited files are read now, so that saving one during a review does not move its lines.
    pub fn tracked(&self) -> Listing {
        Listing::new(
            self.index.files.par_iter().filter_map(|tracked| self.current(tracked)).collect(),
        )
    }

    /// Files that git neither tracks nor ignores.
    pub fn untracked(&self) -> anyhow::Result<Listing> {
        let paths =
            self.index.files.iter().map(|tracked| tracked.file.as_os_str().as_encoded_bytes());
        let mut known: HashSet<&[u8]> = paths.clone().collect();
        let mut folders = vec![&b""[..]];
        for path in paths {
            let parents = memchr::memrchr_iter(b'/', path).map(|end| &path[..end]);
            folders.extend(parents.take_while(|&parent| known.insert(parent)));
        }
        let unknown_in = |folder: &[u8]| {
            self.children(folder).filter(|(path, _)| !known.contains(&path[..])).collect::<Vec<_>>()
        };
        let mut pending: Vec<_> = folders.into_par_iter().flat_map_iter(unknown_in).collect();
        // Shallow paths last, and so taken first: settings and rules must not fall past the limit.
        pending.sort_by_key(|(path, _)| std::cmp::Reverse((!path.starts_with(b"."), path.len())));
        let mut entries = Vec::new();
        self.git.with(|repository| {
            while let Some((path, kind)) = pending.pop().filter(|_| entries.len() < MAX_UNTRACKED) {
                let relative = path.to_path_lossy();
                let file = self.root.join(&relative);
                if path.ends_with(b"/.git")
                    || path == b".git"
                    || repository.is_path_ignored(&relative)?
                {
                    continue;
                }
                if !kind.is_dir() {
                    let mode = if kind.is_file() { REGULAR } else { SYMLINK };
                    entries.push(Entry {
                        path: join_path("", &path),
                        mode,
                        id: Oid::ZERO_SHA1,
                        source: Source::Disk(file),
                    });
                } else if !file.join(".git").exists() {
                    pending.splice(0..0, self.children(&path));
                }
            }
            anyhow::Ok(Listing::new(entries))
        })
    }

    fn children(&self, folder: &[u8]) -> impl Iterator<Item = (Vec<u8>, fs::FileType)> + use<> {
        let prefix = if folder.is_empty() { Vec::new() } else { [folder, b"/"].concat() };
        let dir = self.root.join(folder.to_path_lossy());
        let children =
            if dir.is_symlink() && !folder.is_empty() { None } else { fs::read_dir(dir).ok() };
        children.into_iter().flatten().flatten().filter_map(move |child| {
            Some((
                [&prefix, child.file_name().as_encoded_bytes()].concat(),
                child.file_type().ok()?,
            ))
        })
    }

    /// `None` when the file was deleted.
    fn current(&self, tracked: &Tracked) -> Option<Entry> {
        let staged = tracked.entry.clone();
        if tracked.state == State::NotCheckedOut || staged.mode == SUBMODULE {
            return Some(staged);
        }
        let unavailable = |why| Entry {
            id: Oid::ZERO_SHA1,
            source: Source::Unavailable(why),
            ..tracked.entry.clone()
        };
        let metadata =
            match self.root.join(&tracked.file).symlink_metadata().map_err(ReadError::from) {
                Ok(metadata) if metadata.is_file() || metadata.is_symlink() => metadata,
                Ok(_) | Err(ReadError::NotFound) => return None,
                Err(why) => return Some(unavailable(why)),
            };
        let mode = self.mode(&metadata, staged.mode);
        if tracked.is_untouched(&metadata) {
            return Some(Entry { mode, ..staged });
        }
        // A folder that became a link is gone, as git sees it.
        without_links(self.root, tracked.file.parent()?).ok()?;
        Some(match self.edited(tracked, &metadata) {
            Ok((id, _)) if id == staged.id => Entry { mode, ..staged },
            Ok((id, source)) => Entry { mode, id, source, ..staged },
            Err(why) => unavailable(why),
        })
    }

    /// The id and content that `git add` would give the file.
    fn edited(&self, tracked: &Tracked, metadata: &Metadata) -> Result<(Oid, Source), ReadError> {
        let file = self.root.join(&tracked.file);
        let hash = |bytes: &[u8]| Oid::hash_object_ext(ObjectType::Blob, bytes, self.git.format);
        let mut bytes = if metadata.is_symlink() {
            fs::read_link(&file)?.into_os_string().into_encoded_bytes()
        } else if metadata.len() > MAX_FILE_BYTES as u64 {
            let id = Oid::hash_file_ext(ObjectType::Blob, &file, self.git.format)?;
            return Ok((id, Source::Unavailable(ReadError::TooLarge)));
        } else {
            fs::read(&file)?
        };
        let mut id = hash(&bytes)?;
        if id != tracked.entry.id
            && bytes.contains_str("\r\n")
            && self.stores_lf(tracked, &bytes)?
        {
            bytes = bytes.replace("\r\n", "\n");
            id = hash(&bytes)?;
        }
        if id != tracked.entry.id {
            // These two keep something else in git than on disk.
            let staged = self.git.blob(tracked.entry.id).unwrap_or_default();
            if classify::is_encrypted(&staged) {
                return Err(ReadError::Protected);
            } else if classify::is_lfs_pointer(&staged)
                && staged.contains_str(hex::encode(Sha256::digest(&bytes)))
            {
                id = tracked.entry.id;
            }
        }
        Ok((id, Source::Memory(bytes.into())))
    }

    /// Whether git turns this file's CRLF into LF. See "text" in gitattributes(5).
    fn stores_lf(&self, tracked: &Tracked, bytes: &[u8]) -> Result<bool, git2::Error> {
        let safe_to_convert = || {
            !bytes.contains(&0)
                && !self.git.blob(tracked.entry.id).is_ok_and(|staged| staged.contains(&b'\r'))
        };
        self.git.with(|repository| {
            let attribute = |name| {
                repository
                    .get_attr_bytes(&tracked.file, name, AttrCheckFlags::default())
                    .map(AttrValue::from_bytes)
            };
            Ok(match (attribute("text")?, attribute("eol")?) {
                (AttrValue::False, _) => false,
                (AttrValue::Unspecified, AttrValue::Unspecified) => {
                    self.autocrlf && safe_to_convert()
                }
                (AttrValue::True | AttrValue::Unspecified, _) => true,
                _ => safe_to_convert(),
            })
        })
    }

    fn mode(&self, metadata: &Metadata, staged: u32) -> u32 {
        if metadata.is_symlink() || (staged == SYMLINK && !self.has_symlinks) {
            SYMLINK
        } else if (self.trust_executable_bit && is_executable(metadata))
            || (!self.trust_executable_bit && staged == EXECUTABLE)
        {
            EXECUTABLE
        } else {
            REGULAR
        }
    }
}

#[cfg(unix)]
fn is_executable(metadata: &Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &Metadata) -> bool {
    false
}

/// `relative` under `root`, unless it passes through a symbolic link or leaves `root`.
pub fn without_links(root: &Path, relative: &Path) -> Result<PathBuf, ReadError> {
    let mut file = root.to_owned();
    for part in relative.components() {
        let Component::Normal(name) = part else { return Err(ReadError::NotFound) };
        file.push(name);
        if file.symlink_metadata()?.is_symlink() {
            return Err(ReadError::Symlink);
        }
    }
    Ok(file)
}

pub fn read_file(file: &Path) -> Result<Vec<u8>, ReadError> {
    match file.symlink_metadata()? {
        metadata if !metadata.is_file() => Err(ReadError::NotFound),
        metadata if metadata.len() > MAX_FILE_BYTES as u64 => Err(ReadError::TooLarge),
        _ => Ok(fs::read(file)?),
    }
}

pub fn write_file(root: &Path, entry: &Entry, bytes: &[u8]) -> std::io::Result<()> {
    if !Path::new(&entry.path).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(ErrorKind::InvalidFilename.into());
    }
    let file = root.join(&entry.path);
    fs::create_dir_all(file.parent().unwrap_or(root))?;
    let mut options = fs::File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, entry.mode & 0o777);
    options.write(true).create(true).truncate(true).open(file)?.write_all(bytes)
}

impl From<std::io::Error> for ReadError {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => ReadError::NotFound,
            _ => ReadError::Io(error.to_string()),
        }
    }
}
