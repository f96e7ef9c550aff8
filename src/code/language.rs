//! What a file's name says about its language. Each language is one row of `languages.toml`.

use std::sync::LazyLock;

use serde::Deserialize;
use tree_sitter::Parser;

use crate::paths::may_be_code;
use crate::text::is_listed;

static LANGUAGES: LazyLock<Languages> = LazyLock::new(|| {
    toml::from_str(include_str!("languages.toml")).expect("the tests read this file")
});

#[derive(Deserialize)]
struct Languages {
    language: Vec<Language>,
    unknown: Language,
    prose: Language,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Language {
    extensions: String,
    /// Files of one family can use each other's names. The default is the first extension.
    family: Option<String>,
    grammar: String,
    quirks: Vec<Quirk>,
    /// How a line begins that annotates the definition below it.
    pub annotation: Option<String>,
    /// The functions that callers reach through the name of their type.
    pub constructors: String,
    /// The kinds of the grammar's nodes that define a `name`.
    pub functions: String,
    pub types: String,
    pub values: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// A method is called without brackets.
    BareCalls,
    /// A name stands inside its type, as in C's `int *(*name)(int)`.
    Declarators,
    /// Every function begins with a word such as `fn`.
    FunctionKeyword,
    /// Comments start with `#`, and not with `//`.
    HashComments,
    ImplBlocks,
    /// Indentation alone says which block a line is in.
    IndentedBlocks,
    /// A line such as `done:` or `public:` is indented freely.
    Labels,
    /// A body always follows a `{` or a `:`.
    MarksBodies,
    /// Each extension is a language of its own.
    NoFamily,
    /// Code begins after `<?php`, and `# ` starts a comment too.
    PhpTags,
    Preprocessor,
    Prose,
    RawBackticks,
    /// Lifetimes, raw strings and strings over several lines.
    RustLiterals,
    /// JavaScript's template strings, regular expressions and arrow functions.
    Script,
    StaticIsPrivate,
    /// Any white space may mean something.
    UnknownSpacing,
}

impl Language {
    pub fn of(path: &str) -> &'static Self {
        let extension = extension(path).to_ascii_lowercase();
        let known = LANGUAGES.language.iter().find(|it| is_listed(&extension, &it.extensions));
        known.unwrap_or_else(
            || if may_be_code(path) { &LANGUAGES.unknown } else { &LANGUAGES.prose },
        )
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }

    /// A parser, for a language that has a grammar.
    pub fn parser(&self) -> Option<Parser> {
        let grammar = match &*self.grammar {
            "rust" => tree_sitter_rust::LANGUAGE,
            "python" => tree_sitter_python::LANGUAGE,
            "javascript" => tree_sitter_javascript::LANGUAGE,
            "typescript" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
            "go" => tree_sitter_go::LANGUAGE,
            "java" => tree_sitter_java::LANGUAGE,
            "c" => tree_sitter_c::LANGUAGE,
            "cpp" => tree_sitter_cpp::LANGUAGE,
            "c-sharp" => tree_sitter_c_sharp::LANGUAGE,
            "ruby" => tree_sitter_ruby::LANGUAGE,
            "php" => tree_sitter_php::LANGUAGE_PHP,
            _ => return None,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        Some(parser)
    }
}

/// Files of one family can use each other's names.
pub fn family(path: &str) -> &str {
    let language = Language::of(path);
    let first = language.extensions.split(' ').next().filter(|_| !language.has(Quirk::NoFamily));
    language.family.as_deref().or(first).unwrap_or(extension(path))
}

/// The word by which other files refer to this one.
pub fn module_name(path: &str) -> &str {
    let mut parts = path.rsplit('/');
    let stem = parts.next().and_then(|name| name.split('.').next()).unwrap_or(path);
    let is_folders = matches!(stem, "mod" | "index" | "__init__") || path.ends_with(".go");
    parts.next().filter(|_| is_folders).unwrap_or(stem)
}

/// Without a dot, the whole file name: one `Makefile` is like another.
fn extension(path: &str) -> &str {
    path.rsplit(['.', '/']).next().unwrap_or(path)
}
