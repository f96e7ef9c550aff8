//! Which rule files apply to a path, without trying every file's globs on every path.

use std::collections::HashMap;

use itertools::Itertools;

use crate::globs::PathGlobs;

/// The paths below one folder, relative to it.
pub struct GovernedPaths<'a> {
    all: Vec<&'a str>,
    /// The paths that have a folder or file of each name.
    by_name: HashMap<&'a str, Vec<&'a str>>,
}

/// The files that one rule file applies to.
#[derive(Default)]
pub struct RuleScope {
    /// `None` covers all of the folder.
    globs: Option<PathGlobs>,
    /// Each path that it covers has one of these names. `None` if any path may be covered.
    names: Option<Vec<String>>,
}

/// The rule files of one folder, in the order of their precedence.
#[derive(Default)]
pub struct FolderRules {
    /// Each file's scope, and the indexes of its rule and its imports.
    files: Vec<(RuleScope, Vec<usize>)>,
    by_name: HashMap<String, Vec<usize>>,
    for_any_name: Vec<usize>,
}

impl<'a> GovernedPaths<'a> {
    pub fn below(folder: &str, sorted: &[&'a str]) -> Self {
        let from_folder = sorted[sorted.partition_point(|path| *path < folder)..].iter();
        let all = from_folder.map_while(|path| path.strip_prefix(folder)).collect_vec();
        let named = all.iter().flat_map(|path| path.split('/').map(move |name| (name, *path)));
        Self { by_name: named.into_group_map(), all }
    }

    /// `None` if `globs` match none of these paths.
    pub fn scope_of(&self, globs: PathGlobs) -> Option<RuleScope> {
        let rarest = |names: &[String]| names.iter().min_by_key(|it| self.with(it).len()).cloned();
        let names: Option<Vec<String>> = globs.fixed_names().map(rarest).collect();
        let applies = match &names {
            Some(names) => names.iter().flat_map(|it| self.with(it)).any(|it| globs.is_match(it)),
            None => self.all.iter().any(|path| globs.is_match(path)),
        };
        applies.then_some(RuleScope { globs: Some(globs), names })
    }

    fn with(&self, name: &str) -> &[&'a str] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

impl FolderRules {
    pub fn add(&mut self, scope: RuleScope, rules: Vec<usize>) {
        let index = self.files.len();
        for name in scope.names.iter().flatten() {
            self.by_name.entry(name.clone()).or_default().push(index);
        }
        self.for_any_name.extend(scope.names.is_none().then_some(index));
        self.files.push((scope, rules));
    }

    /// The indexes of the rules for `path`, which is relative to the folder.
    pub fn for_path(&self, path: &str) -> impl Iterator<Item = usize> {
        let named = path.split('/').filter_map(|name| self.by_name.get(name)).flatten();
        let files = named.chain(&self.for_any_name).sorted().dedup().map(|it| &self.files[*it]);
        let files =
            files.filter(|(scope, _)| scope.globs.as_ref().is_none_or(|it| it.is_match(path)));
        files.flat_map(|(_, rules)| rules).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::globs::path_globs;

    #[test]
    fn a_path_gets_the_rules_whose_globs_match_it() {
        let random = &mut fastrand::Rng::with_seed(1);
        let joined = |random: &mut fastrand::Rng, names: &[&str]| {
            (0..random.usize(1..4)).map(|_| *random.choice(names).unwrap()).join("/")
        };
        let parts =
            ["a", "b", "c.py", "*", "**", "*.py", "{a/b,c}", "{x,a/c/b}", "[a/b]", "\\a", "?"];
        let mut matches = 0;
        for _ in 0..150 {
            let paths = (0..8).map(|_| joined(random, &["a", "b", "c", "c.py"])).collect_vec();
            let sorted = paths.iter().map(String::as_str).sorted().collect_vec();
            let pattern = |random: &mut fastrand::Rng| {
                let start = random.choice(["", "", "", "/", "./", "!"]).unwrap();
                format!(
                    "{start}{}{}",
                    joined(random, &parts),
                    random.choice(["", "", "/"]).unwrap()
                )
            };
            let files = (0..4).map(|_| [pattern(random), pattern(random)]).collect_vec();
            let all = files.iter().map(|it| path_globs(it).unwrap()).collect_vec();

            let (governed, mut rules) = (GovernedPaths::below("", &sorted), FolderRules::default());
            for (index, globs) in all.iter().enumerate() {
                governed
                    .scope_of(globs.clone())
                    .into_iter()
                    .for_each(|it| rules.add(it, vec![index]));
            }
            for path in &paths {
                let expected = all.iter().positions(|globs| globs.is_match(path)).collect_vec();
                assert_eq!(rules.for_path(path).collect_vec(), expected, "{path} in {files:?}");
                matches += expected.len();
            }
        }
        assert!(matches > 500, "{matches}");
    }
}
