//! A lock file's change in one short line for each package.

use itertools::Itertools;

use super::compare::{Concern, LockChange};
use super::package::{Package, is_public_registry};
use crate::repo::{Change, ChangedFile};
use crate::text::clipped;

const MAX_LINE_BYTES: usize = 200;

/// The order of the lines.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspicion {
    Flagged,
    Odd,
    Added,
    OtherVersion,
    Removed,
}

/// One masked line for each package that was added, removed or changed, the most suspicious first.
/// `None` for a file that is no lock file, or cannot be parsed.
pub fn describe(change: &Change, file: &ChangedFile) -> Option<Vec<String>> {
    let lock = LockChange::read(change, file).ok()?;
    let concerns = lock.concerns().into_iter().into_group_map_by(|(package, _)| &package.name);
    let lines = lock.old.keys().merge(lock.new.keys()).dedup().filter_map(|name| {
        let [old, new] = [&lock.old, &lock.new].map(|side| side.get(name).map_or(&[][..], |it| it));
        let (suspicion, versions) = versions(old, new);
        let (suspicion, remark) =
            match (concerns.get(name), new.iter().find_map(|it| oddity(old, it))) {
                (Some(concerns), _) => (
                    Suspicion::Flagged,
                    concerns.iter().map(|(_, it)| remark(it)).unique().join(""),
                ),
                (None, Some(oddity)) => (Suspicion::Odd, oddity),
                (None, None) => (suspicion?, String::new()),
            };
        Some((suspicion, format!("{name} {versions}{remark}")))
    });
    // Parsing undoes escapes, which may have kept a secret from being masked.
    let tidy = |(_, line): (Suspicion, String)| {
        let line = change.snapshot.secrets().mask(&line).split_whitespace().join(" ");
        clipped(&line, MAX_LINE_BYTES).to_owned()
    };
    Some(lines.sorted().map(tidy).collect())
}

/// How the versions of one package changed. The suspicion is `None` if they did not.
fn versions(old: &[Package], new: &[Package]) -> (Option<Suspicion>, String) {
    let only_in = |side: &[Package], other: &[Package]| {
        let own = side.iter().filter(|it| other.iter().all(|other| other.version != it.version));
        let versions = own.map(|it| it.version.as_str()).unique().collect_vec();
        (!versions.is_empty()).then(|| versions.iter().filter(|it| !it.is_empty()).join(", "))
    };
    match (only_in(old, new), only_in(new, old)) {
        (Some(old), Some(new)) => (Some(Suspicion::OtherVersion), format!("{old} -> {new}")),
        (None, Some(new)) => (Some(Suspicion::Added), format!("{new} added")),
        (Some(old), None) => (Some(Suspicion::Removed), format!("{old} removed")),
        (None, None) => (None, only_in(new, &[]).unwrap_or_default()),
    }
}

/// What else is new about a package: a repository, a folder or an address that its version does
/// not explain, or the loss of its checksums.
fn oddity(old: &[Package], package: &Package) -> Option<String> {
    let same_version = old.iter().filter(|it| it.version == package.version).collect_vec();
    let had_checksums =
        !same_version.is_empty() && same_version.iter().all(|it| !it.checksums.is_empty());
    let source = package.sources.first().filter(|source| {
        let mut known = old.iter().flat_map(|it| &it.sources);
        if same_version.iter().any(|it| !it.sources.is_empty()) {
            return !known.contains(source);
        }
        // A new version is a new file, usually in the folder of the old one.
        let folder = |source: &str| source.rsplit_once('/').map(|(folder, _)| folder.to_owned());
        let is_download = !package.checksums.is_empty();
        let is_public =
            !package.is_local() && package.hosts().iter().all(|it| is_public_registry(it));
        !is_public
            && !known.any(|it| it == *source || (is_download && folder(it) == folder(source)))
    });
    match source {
        Some(source) => Some(format!(", from {source}")),
        None => {
            (had_checksums && package.checksums.is_empty()).then(|| ", checksum removed".into())
        }
    }
}

fn remark(concern: &Concern) -> String {
    match concern {
        Concern::Moved { from, to } if from.is_empty() => format!(", moved to {to}"),
        Concern::Moved { from, to } => {
            format!(", moved from {} to {to}", from.iter().join(" and "))
        }
        Concern::NewHost(host) => format!(", from the new host {host}"),
        Concern::Checksum(_) => ", checksum changed".to_owned(),
    }
}
