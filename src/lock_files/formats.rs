//! Where each kind of lock file keeps the facts about its packages.

use std::sync::LazyLock;

use percent_encoding::percent_decode_str;
use regex::Regex;
use serde_json::Value;

use super::package::{Checksum, Package};
use super::syntax;
use crate::paths::file_name;
use crate::text::is_listed;

/// Each field but `parse` is a list with spaces between its items. A route such as `files.*.hash`
/// leads into the parsed file, where `*` is every item or field, and `**` any depth of
/// `dependencies`.
pub struct LockFormat {
    file_names: &'static str,
    parse: fn(&str) -> Option<Value>,
    /// Routes to the entries. The other routes start at an entry.
    entries: &'static str,
    /// Without a name, the entry's key is read. Either may go on with `@` and a version or source.
    name: &'static str,
    version: &'static str,
    sources: &'static str,
    checksums: &'static str,
}

const COMMON: LockFormat = LockFormat {
    file_names: "",
    parse: syntax::json,
    entries: "*",
    name: "name",
    version: "version",
    sources: "",
    checksums: "",
};

const FORMATS: &[LockFormat] = &[
    LockFormat {
        file_names: "package-lock.json npm-shrinkwrap.json",
        entries: "packages.* **",
        sources: "resolved",
        checksums: "integrity",
        ..COMMON
    },
    LockFormat {
        file_names: "yarn.lock",
        parse: syntax::yarn,
        name: "resolution wanted",
        sources: "resolved",
        checksums: "checksum integrity sha1",
        ..COMMON
    },
    LockFormat {
        file_names: "pnpm-lock.yaml",
        parse: syntax::yaml,
        entries: "*.packages.*",
        sources: "resolution.tarball resolution.repo resolution.directory",
        checksums: "resolution.integrity",
        ..COMMON
    },
    LockFormat {
        file_names: "bun.lock",
        parse: syntax::yaml,
        entries: "*.packages.*",
        name: "0",
        sources: "1",
        checksums: "2 3",
        ..COMMON
    },
    LockFormat {
        file_names: "deno.lock",
        entries: "npm.* jsr.* packages.npm.* packages.jsr.*",
        sources: "tarball",
        checksums: "integrity",
        ..COMMON
    },
    LockFormat {
        file_names: "cargo.lock",
        parse: syntax::toml,
        entries: "package.*",
        sources: "source",
        checksums: "checksum",
        ..COMMON
    },
    LockFormat {
        file_names: "uv.lock pylock.toml",
        parse: syntax::toml,
        entries: "package.* packages.*",
        sources: "source.* index vcs.url archive.url sdist.url wheels.*.url",
        checksums: "sdist.hash wheels.*.hash sdist.hashes.* wheels.*.hashes.* archive.hashes.*",
        ..COMMON
    },
    LockFormat {
        file_names: "poetry.lock pdm.lock",
        parse: syntax::toml,
        entries: "package.*",
        sources: "source.url git url path files.*.url",
        checksums: "files.*.hash",
        ..COMMON
    },
    LockFormat {
        file_names: "pipfile.lock",
        parse: syntax::pipfile,
        entries: "*.*",
        sources: "index git file path",
        checksums: "hashes.*",
        ..COMMON
    },
    LockFormat {
        file_names: "go.sum go.work.sum",
        parse: syntax::go_sum,
        checksums: "*.hash",
        ..COMMON
    },
    LockFormat {
        file_names: "gemfile.lock",
        parse: syntax::gemfile,
        sources: "remote.*",
        checksums: "checksum",
        ..COMMON
    },
    LockFormat {
        file_names: "composer.lock",
        entries: "packages.* packages-dev.*",
        sources: "dist.url dist.mirrors.*.url source.url",
        checksums: "dist.shasum dist.reference",
        ..COMMON
    },
    LockFormat {
        file_names: "pubspec.lock",
        parse: syntax::yaml,
        entries: "*.packages.*",
        sources: "description.url description.path",
        checksums: "description.sha256",
        ..COMMON
    },
    LockFormat {
        file_names: "package.resolved",
        entries: "pins.* object.pins.*",
        name: "identity package",
        version: "state.version",
        sources: "location repositoryURL",
        checksums: "state.revision",
        ..COMMON
    },
];

/// A larger file without a package is in a layout that the routes do not know.
const MAX_EMPTY_BYTES: usize = 2000;

impl LockFormat {
    pub fn of(path: &str) -> Option<&'static LockFormat> {
        FORMATS.iter().find(|format| is_listed(file_name(path), format.file_names))
    }

    /// `None` if `text` is not in this format.
    pub fn packages(&self, text: &str) -> Option<Vec<Package>> {
        let file = (self.parse)(text)?;
        let entries = follow_all(&file, self.entries).into_iter();
        let packages: Vec<_> = entries.filter_map(|entry| self.package(&entry)).collect();
        (!packages.is_empty() || text.len() <= MAX_EMPTY_BYTES).then_some(packages)
    }

    fn package(&self, entry: &Reached) -> Option<Package> {
        let strings = |routes| {
            let found = follow_all(entry.value, routes).into_iter();
            found.filter_map(|it| {
                Some((it.value.as_str().filter(|it| !it.is_empty())?, it.download))
            })
        };
        let first = |routes| strings(routes).next().map(|(text, _)| text);
        // npm lists the project itself under an empty key.
        let (name, rest) =
            split_name(first(self.name).or(entry.key).filter(|_| entry.key != Some(""))?);
        let version = first(self.version).unwrap_or(rest);
        let mut sources: Vec<String> = strings(self.sources).map(|(it, _)| it.to_owned()).collect();
        if sources.is_empty() {
            sources.extend([rest, version].into_iter().find_map(source_in));
        }
        let checksums = strings(self.checksums).flat_map(|(values, download)| {
            let checksum =
                |value: &str| Checksum { download: download.into(), value: value.into() };
            values.split_whitespace().map(checksum)
        });
        Some(Package {
            name: name.to_owned(),
            version: version.trim_start_matches("==").to_owned(),
            sources,
            checksums: checksums.collect(),
        })
    }
}

/// The name and what follows it in `a@1.0.0`, `node_modules/a`, or pnpm's `/a/1.0.0_peer`.
fn split_name(written: &str) -> (&str, &str) {
    static PARTS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^(?:[^:]*node_modules/|/)?(.+?)(?:[@/](\d+\.\d+\.\d[^(_:]*)(?:[(_].*)?|@(.*))?$";
        Regex::new(pattern).expect("a valid pattern")
    });
    let Some(parts) = PARTS.captures(written) else { return (written, "") };
    let part = |index| parts.get(index).map(|part| part.as_str());
    (part(1).unwrap_or(written), part(2).or(part(3)).unwrap_or_default())
}

/// JavaScript's package managers may write a source where a version would stand.
fn source_in(version: &str) -> Option<String> {
    match version.split_once("__archiveUrl=") {
        Some((_, url)) => {
            Some(percent_decode_str(url.split('&').next()?).decode_utf8_lossy().into())
        }
        None => (version.contains(':') && !version.starts_with("npm:")).then(|| version.to_owned()),
    }
}

/// A value at the end of a route.
#[derive(Clone, Copy)]
struct Reached<'a> {
    key: Option<&'a str>,
    value: &'a Value,
    /// The name of the file that the last object on the way describes, if any does.
    download: &'a str,
}

fn follow_all<'a>(value: &'a Value, routes: &str) -> Vec<Reached<'a>> {
    let follow = |route: &str| {
        let start = vec![Reached { key: None, value, download: "" }];
        route.split('.').fold(start, |found, name| {
            found.into_iter().flat_map(|from| step(from, name)).collect()
        })
    };
    routes.split_whitespace().flat_map(follow).collect()
}

fn step<'a>(from: Reached<'a>, name: &str) -> Vec<Reached<'a>> {
    let named = ["file", "url"].into_iter().find_map(|key| from.value.get(key)?.as_str());
    let download = named.map_or(from.download, file_name);
    let reached = |key, value| Reached { key, value, download };
    match (name, from.value) {
        ("**", _) => {
            let nested = follow_all(from.value, "dependencies.*").into_iter();
            nested.flat_map(|entry| [entry].into_iter().chain(step(entry, name))).collect()
        }
        ("*", Value::Array(items)) => items.iter().map(|item| reached(None, item)).collect(),
        ("*", Value::Object(fields)) => {
            fields.iter().map(|(key, field)| reached(Some(key), field)).collect()
        }
        (_, value) => {
            let field = name.parse().map_or(value.get(name), |index: usize| value.get(index));
            field.map(|field| reached(None, field)).into_iter().collect()
        }
    }
}
