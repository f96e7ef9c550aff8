//! All that an agent can see: tracked content, masked. It never follows a link.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::RwLock;
use rayon::prelude::*;

use super::diff::Version;
use super::listing::{Entry, REGULAR, SYMLINK, Source};
use super::sides::Sides;
use super::{MAX_FILE_BYTES, Side, Text, classify};
use crate::secrets::Secrets;

const TEXT_CACHE_BYTES: usize = 48 << 20;
const SEARCH_CACHE_BYTES: usize = 128 << 20;

pub struct Snapshot {
    pub(super) sides: Sides,
    secrets: Arc<Secrets>,
    /// Both names of each rename that has a protected one.
    also_protected: HashSet<String>,
    texts: RwLock<TextCache>,
    /// One for each entry of the new side.
    searched: OnceLock<Vec<Searched>>,
    searched_bytes: AtomicUsize,
}

/// Each message can be shown to a model after the file's name.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum ReadError {
    #[error("there is no such tracked file")]
    NotFound,
    #[error("the file is protected, because it may hold secrets")]
    Protected,
    #[error("the file is binary")]
    Binary,
    #[error("it is a symbolic link, and links are not followed")]
    Symlink,
    #[error("the file is larger than {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("the file cannot be read: {0}")]
    Io(String),
}

impl From<git2::Error> for ReadError {
    fn from(error: git2::Error) -> Self {
        ReadError::Io(error.message().to_owned())
    }
}

#[derive(Default)]
struct TextCache {
    by_position: HashMap<(Side, usize), Arc<Text>>,
    bytes: usize,
}

/// A file's bytes are kept once an agent has searched it. The survey alone searches only once.
/// `None` for a file that is never searched.
type Searched = OnceLock<Option<Vec<u8>>>;

impl Snapshot {
    pub(super) fn new(
        sides: Sides,
        secrets: Arc<Secrets>,
        also_protected: HashSet<String>,
    ) -> Snapshot {
        let (texts, searched, searched_bytes) = Default::default();
        Snapshot { sides, secrets, also_protected, texts, searched, searched_bytes }
    }

    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    pub fn is_protected(&self, path: &str) -> bool {
        self.secrets.is_protected(path) || self.also_protected.contains(path)
    }

    /// The regular files of a side, in order.
    pub fn paths(&self, side: Side) -> &[String] {
        self.sides.listing(side).regular_paths()
    }

    pub fn read(&self, side: Side, path: &str) -> Result<Arc<Text>, ReadError> {
        if self.is_protected(path) {
            return Err(ReadError::Protected);
        }
        let listing = self.sides.listing(side);
        let position = listing.position(path).ok_or(ReadError::NotFound)?;
        if let Some(text) = self.texts.read().by_position.get(&(side, position)) {
            return Ok(text.clone());
        }
        let entry = &listing.entries()[position];
        let bytes = self.bytes(entry)?;
        if classify::is_binary(&bytes) {
            return Err(ReadError::Binary);
        }
        let text = Arc::new(self.version(Some(entry), bytes).text);
        let mut cache = self.texts.write();
        if cache.bytes + text.weight() > TEXT_CACHE_BYTES {
            *cache = TextCache::default();
        }
        cache.bytes += text.weight();
        cache.by_position.insert((side, position), text.clone());
        Ok(text)
    }

    /// Where the symbolic link at `path` points. `None` when there is no link.
    pub fn link_target(&self, side: Side, path: &str) -> Option<Result<String, ReadError>> {
        let link = self.sides.listing(side).get(path).filter(|entry| entry.mode == SYMLINK)?;
        let target = match &link.source {
            _ if self.is_protected(path) => Err(ReadError::Protected),
            Source::Object => self.bytes(&Entry { mode: REGULAR, ..link.clone() }),
            Source::Memory(target) => Ok(target.to_vec()),
            Source::Disk(link) => std::fs::read_link(link)
                .map(|target| target.into_os_string().into_encoded_bytes())
                .map_err(ReadError::from),
            _ => Err(ReadError::Symlink),
        };
        Some(target.map(|target| String::from_utf8_lossy(&target).into_owned()))
    }

    /// The files and links of a side that start with `folder`, in order.
    pub fn under(&self, side: Side, folder: &str) -> Vec<&str> {
        let entries = self.sides.listing(side).entries();
        let rest = &entries[entries.partition_point(|entry| entry.path.as_str() < folder)..];
        rest.iter()
            .map(|entry| entry.path.as_str())
            .take_while(|path| path.starts_with(folder))
            .collect()
    }

    /// Visits in parallel those of the new side's `paths` whose raw bytes are `wanted`, and
    /// returns the results in the order of `paths`. Only those files are decoded and masked.
    pub fn scan<T: Send>(
        &self,
        paths: &[&str],
        wanted: impl Fn(&[u8]) -> bool + Sync,
        visit: impl Fn(&str, &Text) -> T + Sync,
    ) -> Vec<T> {
        self.search(paths, true, |path, bytes| {
            Some(visit(path, &*wanted(bytes).then(|| self.read(Side::New, path))?.ok()?))
        })
    }

    /// Like [`Self::scan`], but keeps nothing. The bytes are not masked: `visit` must return none of them.
    pub(crate) fn scan_raw<T: Send>(
        &self,
        paths: &[&str],
        visit: impl Fn(&str, &[u8]) -> Option<T> + Sync,
    ) -> Vec<T> {
        self.search(paths, false, visit)
    }

    fn search<T: Send>(
        &self,
        paths: &[&str],
        keep: bool,
        visit: impl Fn(&str, &[u8]) -> Option<T> + Sync,
    ) -> Vec<T> {
        let listing = &self.sides.new;
        let searched = self
            .searched
            .get_or_init(|| listing.entries().iter().map(|_| Searched::default()).collect());
        if let Some(git) = &self.sides.git {
            // Files that cannot be fetched are passed over, like any other that cannot be read.
            let _ = git.fetch_missing(paths.iter().filter_map(|path| listing.get(path)?.object()));
        }
        let search = |path: &&str| {
            let position = listing.position(path)?;
            let searched = &searched[position];
            if let Some(bytes) = searched.get() {
                return visit(path, bytes.as_deref()?);
            }
            let bytes = self.searchable(&listing.entries()[position]);
            let result = bytes.as_deref().and_then(|bytes| visit(path, bytes));
            if keep {
                self.keep(searched, bytes);
            }
            result
        };
        paths.par_iter().filter_map(search).collect()
    }

    fn keep(&self, searched: &Searched, bytes: Option<Vec<u8>>) {
        let size = bytes.as_ref().map_or(0, Vec::len);
        let reserve = |used: usize| Some(used + size).filter(|&total| total <= SEARCH_CACHE_BYTES);
        if self.searched_bytes.fetch_update(Ordering::Relaxed, Ordering::Relaxed, reserve).is_ok() {
            let _ = searched.set(bytes);
        }
    }

    fn searchable(&self, entry: &Entry) -> Option<Vec<u8>> {
        if self.is_protected(&entry.path) {
            return None;
        }
        let checkout = self.sides.git.as_ref().zip(self.sides.checkout.as_ref());
        let on_disk =
            checkout.and_then(|(git, checkout)| checkout.index.checked_out(git.root(), entry));
        let bytes = on_disk
            .or_else(|| self.bytes(entry).ok())
            .filter(|bytes| !classify::is_binary(bytes))?;
        Some(match super::text::decode(&bytes) {
            (text, true) => text.into_owned().into_bytes(),
            (_, false) => bytes,
        })
    }

    pub(super) fn bytes(&self, entry: &Entry) -> Result<Vec<u8>, ReadError> {
        entry.bytes(self.sides.git.as_ref())
    }

    pub(super) fn version(&self, entry: Option<&Entry>, bytes: Vec<u8>) -> Version {
        let is_excerpt = entry.and_then(Entry::excerpt).is_some();
        Version { text: Text::build(&bytes, &self.secrets, is_excerpt), bytes }
    }
}
