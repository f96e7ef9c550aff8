//! One file's definitions, parsed a statement at a time.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::language::{Language, Quirk};
use super::layout::{Layout, Statement};
use super::lexer;
use super::mention::{self, Shape};
use super::syntax;
use super::tags::{self, DefinitionKind};
use crate::repo::Text;
use crate::text::clipped;

/// The most of one line that is parsed.
const MAX_LINE_BYTES: usize = 1_000;
const MAX_IMPL_WORDS: usize = 40;
const MAX_COMMENT_LINES: usize = 12;

pub struct SourceFile {
    pub text: Arc<Text>,
    pub layout: Layout,
    pub language: &'static Language,
    /// What the statement that starts on a line defines.
    parsed: Mutex<HashMap<u32, Vec<Definition>>>,
}

#[derive(Debug, Clone)]
pub struct Definition {
    pub name: String,
    pub kind: DefinitionKind,
    /// No other file can use it.
    pub is_private: bool,
    pub statement: Statement,
}

impl SourceFile {
    pub fn new(path: &str, text: Arc<Text>) -> Self {
        let language = Language::of(path);
        let layout = Layout::new(text.as_str(), language);
        Self { text, layout, language, parsed: Mutex::default() }
    }

    /// The definitions around `line`, outermost first. Local variables are none.
    pub fn definitions(&self, line: u32) -> Vec<Definition> {
        let chain = if self.is_import(line) { Vec::new() } else { self.layout.around(line) };
        let mut found: Vec<Definition> = Vec::new();
        for (depth, &statement) in chain.iter().enumerate() {
            let is_local = found.iter().any(|outer| outer.kind == DefinitionKind::Function)
                || chain[..depth].iter().any(|&outer| self.opens_function(outer));
            if self.language.has(Quirk::Prose) || (is_local && !self.opens_function(statement)) {
                continue;
            }
            let mut parsed = self.parsed.lock();
            let here =
                parsed.entry(statement.first).or_insert_with(|| self.parse(&chain[..=depth]));
            let here = here.iter().filter(|it| !is_local || it.kind != DefinitionKind::Value);
            found.extend(
                here.map(|it| Definition { is_private: it.is_private || is_local, ..it.clone() }),
            );
        }
        found
    }

    /// The definition of `name` whose head is on `line`.
    pub fn definition_of(&self, name: &str, line: u32) -> Option<Definition> {
        let mut around = self.definitions(line).into_iter().rev();
        around.find(|it| it.name == name && self.layout.owns(it.statement, line))
    }

    /// The name of the innermost type that `line` is a member of.
    pub fn type_around(&self, line: u32) -> Option<String> {
        // An `impl` block defines nothing. Its type is its last word outside angle brackets.
        let implemented = |statement: &Statement| {
            let head = self.layout.own_lines(*statement).map(|line| self.layout.code(line));
            let code = head.map(<[u8]>::trim_ascii).find(|code| code.starts_with(b"impl"))?;
            let count = |end, bracket| memchr::memchr_iter(bracket, &code[..end]).count();
            let words = lexer::words(code).take(MAX_IMPL_WORDS);
            let outer = words.filter(|word| count(word.start, b'<') <= count(word.start, b'>'));
            let name = outer.map(|word| &code[word]).take_while(|word| word != b"where").last()?;
            Some(String::from_utf8_lossy(name).into_owned())
        };
        if self.language.has(Quirk::ImplBlocks)
            && let Some(name) = self.layout.around(line).iter().rev().find_map(implemented)
        {
            return Some(name);
        }
        self.definitions(line)
            .into_iter()
            .rfind(|it| it.kind == DefinitionKind::Type)
            .map(|it| it.name)
    }

    /// Whether `name` is in the code of `line`, or in code that one of its strings holds.
    pub fn evaluates(&self, line: u32, name: &str) -> bool {
        let (code, text) = (self.layout.code(line), self.line(line));
        let is_embedded =
            |(at, _)| code[at] == lexer::QUOTED && mention::is_interpolated(&text.as_bytes()[..at]);
        lexer::has_word(code, name) || text.match_indices(name).any(is_embedded)
    }

    /// The innermost function around `line`. One with a name comes before one without.
    pub fn function_around(&self, line: u32) -> Option<Statement> {
        let named = self.blocks(line).rfind(|it| it.kind == DefinitionKind::Function);
        let nameless = || self.layout.around(line).into_iter().rfind(|&it| self.opens_function(it));
        named.map(|function| function.statement).or_else(nameless)
    }

    /// The innermost function around `line`, else the innermost definition or the outermost block.
    pub fn enclosing(&self, line: u32) -> Option<Statement> {
        let definition = || self.blocks(line).next_back().map(|it| it.statement);
        let block = || self.layout.around(line).into_iter().find(|it| it.first < it.last);
        self.function_around(line).or_else(definition).or_else(block)
    }

    /// The definitions around `line` that take several lines.
    fn blocks(&self, line: u32) -> impl DoubleEndedIterator<Item = Definition> {
        self.definitions(line).into_iter().filter(|it| it.statement.first < it.statement.last)
    }

    /// Whether `line` is part of an import, which neither defines a name nor puts it to use.
    pub fn is_import(&self, line: u32) -> bool {
        self.layout.around(line).first().is_some_and(|outermost| {
            let requires = |line| self.line(line).contains("= require(");
            mention::is_import(self.line(outermost.first).as_bytes())
                || requires(outermost.first)
                || requires(outermost.last)
        })
    }

    /// A statement's lines with the comment above it.
    pub fn documented(&self, statement: Statement) -> RangeInclusive<u32> {
        let is_comment = |&line: &u32| {
            self.layout.code(line).trim_ascii().is_empty() && !self.line(line).trim().is_empty()
        };
        let above = (1..statement.first).rev().take(MAX_COMMENT_LINES).take_while(is_comment);
        above.last().unwrap_or(statement.first)..=statement.last
    }

    /// As [`syntax::breaks`], but it reads only the code around `lines`, so that a file is not parsed
    /// once for each finding. `None` if that code is not well-formed by itself, and so cannot tell.
    pub fn breaks_context(&self, lines: RangeInclusive<u32>, replacement: &str) -> Option<bool> {
        let (language, context) = (self.language, self.layout.context_of(lines.clone()));
        let text_of = |is_wanted: &dyn Fn(&u32) -> bool| -> String {
            context.iter().copied().filter(is_wanted).map(|line| self.line(line)).collect()
        };
        let opening = if language.has(Quirk::PhpTags) && context[0] > 1 { "<?php\n" } else { "" };
        let above = opening.to_owned() + &text_of(&|line| line < lines.start());
        let (old, below) = (text_of(&|it| lines.contains(it)), text_of(&|it| it > lines.end()));
        let (text, span) = ([&*above, &old, &below].concat(), above.len()..above.len() + old.len());
        syntax::is_well_formed(&text, language)
            .then(|| syntax::breaks(&text, span, replacement, language))
    }

    /// A line with its ending, placed exactly as [`Layout::code`] is.
    pub fn line(&self, line: u32) -> &str {
        &self.text.as_str()[self.layout.span(line)]
    }

    /// Whether a keyword shows, without parsing, that a statement has a function's body.
    fn opens_function(&self, statement: Statement) -> bool {
        let opens = |line| {
            let code = self.layout.code(line);
            let mut words = lexer::words(code).map(|word| &code[word]);
            words.any(|word| matches!(word, b"fn" | b"def" | b"func" | b"function"))
                || (self.language.has(Quirk::Script) && code.trim_ascii_end().ends_with(b"=> {"))
        };
        statement.first < statement.last && self.layout.own_lines(statement).take(4).any(opens)
    }

    /// What the last of a chain of nested statements defines. Only their heads and ends are read.
    fn parse(&self, chain: &[Statement]) -> Vec<Definition> {
        let Some(&statement) = chain.last() else { return Vec::new() };
        let says = |word| {
            self.layout
                .own_lines(statement)
                .take(3)
                .any(|line| lexer::has_word(self.layout.code(line), word))
        };
        let is_private =
            says("private") || (self.language.has(Quirk::StaticIsPrivate) && says("static"));
        let define = |(name, kind)| Definition { name, kind, is_private, statement };
        let Some(parser) = self.language.parser() else {
            return self.guess(statement).map(define).into_iter().collect();
        };
        let lines = chain.iter().flat_map(|&nested| self.layout.own_lines(nested)).sorted();
        let mut outline =
            String::from(if self.language.has(Quirk::PhpTags) { "<?php\n" } else { "" });
        let mut wanted = Vec::new();
        for line in lines {
            let (start, text) = (outline.len(), self.line(line));
            // A comment may open here and close on a line that is left out.
            let code_end = self.layout.code(line).trim_ascii_end().len();
            outline.push_str(clipped(text, code_end.min(MAX_LINE_BYTES)));
            outline.push('\n');
            if self.layout.owns(statement, line) {
                wanted.push(start..outline.len());
            }
        }
        tags::tags(parser, &outline, &wanted, self.language).into_iter().map(define).collect()
    }

    /// What a statement seems to define, in a language without a grammar.
    fn guess(&self, statement: Statement) -> Option<(String, DefinitionKind)> {
        self.layout.own_lines(statement).take(4).find_map(|line| {
            let code = self.layout.code(line);
            let defines = |word: &_| mention::shape(code, word, self.language) == Shape::Definition;
            let word = lexer::words(code).take(8).find(defines)?;
            let kind = match code[word.end..].trim_ascii_start().first() {
                Some(b'(') => DefinitionKind::Function,
                Some(b'=') => DefinitionKind::Value,
                _ => DefinitionKind::Type,
            };
            Some((self.line(line).get(word)?.to_owned(), kind))
        })
    }
}
