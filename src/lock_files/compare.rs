//! Both sides of a lock file, and what in their difference is suspicious.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::formats::LockFormat;
use super::package::{Checksum, Package, is_code_host, is_public_registry};
use crate::repo::{Change, ChangeKind, ChangedFile, Content, Side};
use crate::secrets::MASK;

/// Stands for [`MASK`], whose brackets would start a list in YAML.
const PLAIN_MASK: &str = "MASKED_SECRET";

type PackagesByName = BTreeMap<String, Vec<Package>>;

pub struct LockChange {
    pub(super) old: PackagesByName,
    pub(super) new: PackagesByName,
    /// A new file has no earlier hosts to compare with.
    is_added: bool,
}

#[derive(Debug, PartialEq)]
pub enum LockError {
    /// It is no lock file of a known format, or its old side cannot be read.
    Unknown,
    /// The old side can be read, and the new one cannot.
    Broken,
}

pub enum Concern<'a> {
    /// The package came from the hosts `from`, or else from its default registry or a folder.
    Moved { from: BTreeSet<String>, to: String },
    /// The package is new, and no other came from this host.
    NewHost(String),
    /// The same version has this other checksum.
    Checksum(&'a str),
}

impl LockChange {
    /// Reads the masked text of both sides.
    pub fn read(change: &Change, file: &ChangedFile) -> Result<LockChange, LockError> {
        let format = LockFormat::of(&file.path).ok_or(LockError::Unknown)?;
        let packages = |side, path: &str| {
            let text = change.snapshot.read(side, path).ok().filter(|text| !text.is_partial())?;
            let packages = format.packages(&text.as_str().replace(MASK, PLAIN_MASK))?;
            let mut by_name = PackagesByName::new();
            for package in packages {
                by_name.entry(package.name.clone()).or_default().push(package);
            }
            Some(by_name)
        };
        if file.content == Content::Protected {
            return Err(LockError::Unknown);
        }
        let is_added = file.kind == ChangeKind::Added;
        let old = match is_added {
            true => Some(PackagesByName::new()),
            false => packages(Side::Old, file.path_before()),
        };
        let old = old.ok_or(LockError::Unknown)?;
        let new = match file.kind {
            ChangeKind::Deleted => Some(PackagesByName::new()),
            _ => packages(Side::New, &file.path),
        };
        let new = new.ok_or(if is_added { LockError::Unknown } else { LockError::Broken })?;
        Ok(LockChange { old, new, is_added })
    }

    /// The new side's suspicious packages, in the order of their names.
    pub fn concerns(&self) -> Vec<(&Package, Concern<'_>)> {
        if self.is_added {
            return Vec::new();
        }
        let used: BTreeSet<String> = self.old.values().flatten().flat_map(Package::hosts).collect();
        let (old_registry, new_registry) = (main_registry(&self.old), main_registry(&self.new));
        let mut concerns = Vec::new();
        for package in self.new.values().flatten() {
            let earlier = self.old.get(&package.name).map_or(&[][..], Vec::as_slice);
            if earlier.contains(package) {
                continue;
            }
            let from: BTreeSet<String> = earlier.iter().flat_map(Package::hosts).collect();
            // A package without an address came from a registry, which npm may name at any time.
            let had_no_address = earlier.iter().any(|it| it.hosts().is_empty());
            for to in package.hosts().into_iter().filter(|host| !from.contains(host)) {
                let is_public = is_public_registry(&to);
                let is_usual = is_public || old_registry.as_ref() == Some(&to);
                // A fork or a commit is pinned until the fix that it has is released.
                let is_released = is_public && from.iter().any(|host| is_code_host(host));
                if earlier.is_empty() && !is_public && !used.contains(&to) {
                    concerns.push((package, Concern::NewHost(to)));
                } else if !(earlier.is_empty() || (had_no_address && is_usual) || is_released) {
                    concerns.push((package, Concern::Moved { from: from.clone(), to }));
                }
            }
            let changed = changed_checksum(package, earlier, new_registry.as_deref());
            concerns.extend(changed.map(|checksum| (package, Concern::Checksum(&checksum.value))));
        }
        concerns
    }
}

/// The host of most packages, unless most name none or it is a host of repositories.
pub(super) fn main_registry(packages: &PackagesByName) -> Option<String> {
    let hosts = packages.values().flatten().map(|package| package.hosts().pop_first());
    let (host, _) =
        hosts.counts().into_iter().max_by_key(|(host, count)| (*count, host.clone()))?;
    host.filter(|host| !is_code_host(host))
}

/// A checksum of `package` that replaces one which the same version had among `earlier`.
fn changed_checksum<'a>(
    package: &'a Package,
    earlier: &[Package],
    registry: Option<&str>,
) -> Option<&'a Checksum> {
    let has_fixed_version = !package.version.is_empty() && !package.version.contains(PLAIN_MASK);
    if !has_fixed_version || package.is_local() || package.is_branch() {
        return None;
    }
    // Outside a registry, another address is another commit or build, whatever its version says.
    let is_in_registry =
        package.hosts().iter().all(|host| is_public_registry(host) || registry == Some(host));
    let is_same_release = |old: &&Package| {
        let has_same_source = old.sources.iter().any(|source| package.sources.contains(source));
        let was_in_registry = !old.is_local() && !old.hosts().iter().any(|it| is_code_host(it));
        old.version == package.version && (has_same_source || (is_in_registry && was_in_registry))
    };
    let before =
        earlier.iter().filter(is_same_release).flat_map(|old| &old.checksums).collect_vec();
    let (kept, lost): (Vec<&Checksum>, Vec<&Checksum>) =
        before.iter().partition(|old| package.checksums.iter().any(|it| it.value == old.value));
    // A release can gain and lose downloads, such as wheels for other versions of Python.
    let replaces = |new: &Checksum, old: &Checksum| {
        let is_same_download = new.download == old.download || kept.is_empty();
        new.has_same_algorithm(old) && is_same_download
    };
    let mut gained =
        package.checksums.iter().filter(|new| before.iter().all(|it| it.value != new.value));
    gained.find(|new| lost.iter().any(|old| replaces(new, old)))
}
