//! The one glob dialect of the product: `.gitignore`'s, plus `{a,b}`, where a choice may be empty.

use anyhow::{anyhow, bail};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Compiled patterns. The default matches nothing.
#[derive(Debug, Clone, Default)]
pub struct PathGlobs {
    set: GlobSet,
    flags: Vec<GlobFlags>,
}

#[derive(Debug, Clone)]
struct GlobFlags {
    negated: bool,
    folders_only: bool,
    /// Names of folders or files that every matching path has. There may be none.
    fixed_names: Vec<String>,
}

/// A pattern without a slash matches at any depth, and a folder covers its contents.
/// `!pattern` excludes what earlier patterns matched.
pub fn path_globs(patterns: &[String]) -> anyhow::Result<PathGlobs> {
    let mut set = GlobSetBuilder::new();
    let mut flags = Vec::new();
    for written in patterns {
        let pattern = written.trim();
        flags.push(GlobFlags {
            negated: pattern.starts_with('!'),
            folders_only: pattern.ends_with('/'),
            fixed_names: fixed_names(pattern),
        });
        let pattern = pattern.strip_prefix('!').unwrap_or(pattern).trim_end_matches('/');
        if pattern.is_empty() {
            bail!("`{written}` is not a valid glob: it names nothing");
        }
        let from_root = match pattern.strip_prefix("./").or(pattern.strip_prefix('/')) {
            Some(anchored) => anchored.to_owned(),
            None if pattern.contains('/') => pattern.to_owned(),
            None => format!("**/{pattern}"),
        };
        let glob = GlobBuilder::new(&from_root)
            .literal_separator(true)
            .backslash_escape(true)
            .empty_alternates(true)
            .build();
        set.add(
            glob.map_err(|error| anyhow!("`{written}` is not a valid glob: {}", error.kind()))?,
        );
    }
    Ok(PathGlobs { set: set.build()?, flags })
}

/// A choice, a class or an escape can hide a slash, so nothing after the first of them counts.
fn fixed_names(pattern: &str) -> Vec<String> {
    let plain = pattern.split('/').take_while(|name| !name.contains(['{', '[', '\\']));
    let fixed = plain.filter(|name| !name.contains(['*', '?']) && !matches!(*name, "" | "."));
    fixed.map(str::to_owned).collect()
}

impl PathGlobs {
    /// For each pattern that can make a path match, some names that such a path has.
    pub fn fixed_names(&self) -> impl Iterator<Item = &[String]> {
        self.flags.iter().filter(|it| !it.negated).map(|it| &*it.fixed_names)
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }

    /// `path` names a file. It is relative to the repository and written with `/`.
    pub fn is_match(&self, path: &str) -> bool {
        if self.is_empty() {
            return false;
        }
        let on_folders =
            path.match_indices('/').flat_map(|(end, _)| self.set.matches(&path[..end]));
        let on_file = self.set.matches(path).into_iter().filter(|&at| !self.flags[at].folders_only);
        on_folders.chain(on_file).max().is_some_and(|last| !self.flags[last].negated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_read_like_gitignore() {
        let cases = [
            ("*.md", "docs/a.md", true),
            ("docs", "src/docs/deep/a.rs", true),
            ("/docs", "src/docs/a.rs", false),
            ("./docs/", "docs/a.rs", true),
            ("docs/", "docs", false),
            ("src/*.rs", "src/bin/a.rs", false),
            ("src/**/*.{rs,toml}", "src/a.toml", true),
            ("docs !docs/keep.md", "docs/keep.md", false),
        ];
        for (patterns, path, expected) in cases {
            let patterns: Vec<_> = patterns.split(' ').map(String::from).collect();
            assert_eq!(
                path_globs(&patterns).unwrap().is_match(path),
                expected,
                "{patterns:?} on {path}"
            );
        }
        assert!(path_globs(&["secret/[".into()]).unwrap_err().to_string().contains("`secret/[`"));
    }
}
