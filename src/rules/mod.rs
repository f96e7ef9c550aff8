//! House rules: the instruction files that teams already keep, read from the trusted side.

mod document;
mod links;
mod scopes;
mod skills;

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use anyhow::bail;
use itertools::Itertools;

pub use skills::{OWN_SKILL, Skill};

use crate::globs::{PathGlobs, path_globs};
use crate::paths::folders_above;
use crate::repo::{Change, Side, Snapshot};
use crate::text::clipped;
use document::Document;
use scopes::{FolderRules, GovernedPaths, RuleScope};
use skills::Skills;

/// Each applies to all of the folder that these paths start from. Later ones take precedence.
const RULE_FILES: [&str; 6] = [
    ".github/copilot-instructions.md",
    "AGENTS.md",
    ".claude/CLAUDE.md",
    "CLAUDE.md",
    ".cursor/BUGBOT.md",
    "REVIEW.md",
];
/// Folders of rules that name their own paths, with the ending of their files.
const RULE_FOLDERS: [(&str, &str); 2] =
    [(".github/instructions/", ".instructions.md"), (".claude/rules/", ".md")];

const MAX_IMPORT_DEPTH: usize = 5;
const MAX_FILE_BYTES: usize = 64 << 10;
/// The limit for one rule file with all that it imports.
const MAX_IMPORTED_BYTES: usize = 128 << 10;
const MAX_TOTAL_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Rules {
    rules: Vec<Rule>,
    index_by_text: HashMap<String, usize>,
    /// Keyed by the folder that they apply to: empty for the root, else with a final slash.
    scopes: HashMap<String, FolderRules>,
    skills: Skills,
    loaded: Vec<LoadedFile>,
    loaded_paths: HashSet<String>,
    notes: Vec<String>,
    bytes: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Rule {
    /// The path of its file.
    pub source: String,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadedFile {
    pub path: String,
    /// `rule`, `import` or `skill`.
    pub role: String,
}

impl Rules {
    /// Loads what applies to any of `paths`. What cannot be loaded is listed in [`Self::notes`].
    pub fn load(change: &Change, paths: &[&str]) -> Self {
        let snapshot = &change.snapshot;
        let mut rules = Self::default();
        let governed: BTreeSet<&str> = paths.iter().flat_map(|path| folders(path)).collect();
        let sorted = paths.iter().copied().sorted().collect_vec();
        for folder in governed {
            let inside = LazyCell::new(|| GovernedPaths::below(folder, &sorted));
            let mut sources = Vec::new();
            for (name, ending) in RULE_FOLDERS {
                let files = links::under(snapshot, &format!("{folder}{name}"), &mut rules.notes);
                sources.extend(files.into_iter().filter(|path| path.ends_with(ending)));
            }
            for source in
                sources.into_iter().chain(RULE_FILES.map(|name| format!("{folder}{name}")))
            {
                if let Err(error) = rules.add(snapshot, folder, &source, |it| inside.scope_of(it)) {
                    rules.notes.push(format!("The rules in {source} were not loaded: {error}."));
                }
            }
            rules.skills.add(snapshot, folder, &mut rules.notes);
        }
        let skills = rules.skills.all.iter();
        rules
            .loaded
            .extend(skills.map(|it| LoadedFile { path: it.source.clone(), role: "skill".into() }));
        rules.notes = rules.notes.into_iter().unique().collect();
        rules
    }

    /// The rules for one file, the most general first.
    pub fn for_path(&self, path: &str) -> Vec<&Rule> {
        let of_folder =
            |folder: &str| Some(self.scopes.get(folder)?.for_path(&path[folder.len()..]));
        folders(path).filter_map(of_folder).flatten().unique().map(|it| &self.rules[it]).collect()
    }

    pub fn skills(&self) -> &[Skill] {
        &self.skills.all
    }

    /// A skill's instructions, or another file of its folder. An error is worded for a model.
    pub fn skill(&self, name: &str, file: Option<&str>) -> Result<String, String> {
        self.skills.open(name, file)
    }

    pub fn loaded(&self) -> &[LoadedFile] {
        &self.loaded
    }

    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    fn add(
        &mut self,
        snapshot: &Snapshot,
        folder: &str,
        source: &str,
        scope_of: impl FnOnce(PathGlobs) -> Option<RuleScope>,
    ) -> anyhow::Result<()> {
        let source = &links::follow(snapshot, source)?;
        if !links::is_file(snapshot, source) {
            return Ok(());
        }
        let text = snapshot.read(Side::Trusted, source)?;
        let document = Document::parse(text.as_str());
        let patterns = document.patterns()?;
        let globs = (!patterns.is_empty()).then(|| path_globs(&patterns)).transpose()?;
        let scope = globs.map_or(Some(RuleScope::default()), scope_of);
        let Some(scope) = scope.filter(|_| !document.excludes_review()) else { return Ok(()) };
        if self.bytes >= MAX_TOTAL_BYTES {
            bail!("the rules loaded before them fill the limit of {} MiB", MAX_TOTAL_BYTES >> 20);
        }
        let rules = self.with_imports(snapshot, source, document);
        self.scopes.entry(folder.to_owned()).or_default().add(scope, rules);
        Ok(())
    }

    /// Keeps a rule file and what it imports, nearest first, each file once.
    fn with_imports(
        &mut self,
        snapshot: &Snapshot,
        source: &str,
        document: Document,
    ) -> Vec<usize> {
        let mut kept = Vec::new();
        let mut seen = BTreeSet::from([source.to_owned()]);
        let mut bytes = document.body.len().min(MAX_FILE_BYTES);
        let mut pending = VecDeque::from([(source.to_owned(), document, 0)]);
        while let Some((source, document, depth)) = pending.pop_front() {
            for import in document.imports() {
                let path = links::resolve(&source, import);
                let text = path.as_ref().map(|path| (path, links::read(snapshot, path)));
                let problem = match text {
                    Some((path, _)) if seen.contains(path) => continue,
                    // `@alice` and `@scope/package` are not imports.
                    Some((_, Err(_))) if !document::names_a_file(import) => continue,
                    None => "it is outside the repository".to_owned(),
                    Some((_, Err(error))) => error.to_string(),
                    Some(_) if depth == MAX_IMPORT_DEPTH => {
                        format!("imports nest at most {MAX_IMPORT_DEPTH} deep")
                    }
                    Some((path, Ok(text))) => {
                        let imported = Document::parse(text.as_str());
                        let size = imported.body.len().min(MAX_FILE_BYTES);
                        if bytes + size <= MAX_IMPORTED_BYTES {
                            bytes += size;
                            seen.insert(path.clone());
                            pending.push_back((path.clone(), imported, depth + 1));
                            continue;
                        }
                        format!(
                            "a rule file and its imports hold at most {} KiB",
                            MAX_IMPORTED_BYTES >> 10
                        )
                    }
                };
                let problem = problem.trim_end_matches('.');
                self.notes
                    .push(format!("The import @{import} in {source} was not loaded: {problem}."));
            }
            kept.extend(self.keep(
                source,
                &document.body,
                if depth == 0 { "rule" } else { "import" },
            ));
        }
        kept
    }

    /// Stores a rule and returns its index. Equal texts share one, so that a prompt has it once.
    fn keep(&mut self, source: String, body: &str, role: &str) -> Option<usize> {
        let text = clipped(body, MAX_FILE_BYTES);
        if text.len() < body.len() {
            let limit = MAX_FILE_BYTES >> 10;
            self.notes.push(format!(
                "Only the first {limit} KiB of {source} were loaded. Split it by path."
            ));
        }
        if text.is_empty() {
            return None;
        }
        if self.loaded_paths.insert(source.clone()) {
            self.loaded.push(LoadedFile { path: source.clone(), role: role.to_owned() });
        }
        Some(*self.index_by_text.entry(text.to_owned()).or_insert_with(|| {
            self.bytes += text.len();
            self.rules.push(Rule { source, text: text.to_owned() });
            self.rules.len() - 1
        }))
    }
}

/// The folders that `path` is in, from the root down.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once("").chain(folders_above(path))
}
