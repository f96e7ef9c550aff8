//! A file's nesting, read from its indentation.
//!
//! Parsing a large file takes tens of milliseconds, and a review needs a few lines of many files.
//! The layout says which few lines the parser has to see.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::language::{Language, Quirk};
use super::lexer::{self, QUOTED};

/// Statements nested deeper than this are not told apart.
const MAX_DEPTH: usize = 32;
const MAX_HEAD_LINES: usize = 32;
/// A longer statement, such as a class, is not parsed whole for an edit of one of its members.
const MAX_WHOLE_LINES: u32 = 100;

pub struct Layout {
    /// The text without comments and strings; see [`lexer::code_only`].
    code: Vec<u8>,
    /// Where each line starts, and then where another would.
    starts: Vec<usize>,
    /// The statement whose head or end each line is, by the line's number less one.
    owners: Vec<Option<u32>>,
    /// In the order of their first lines.
    statements: Vec<Statement>,
}

/// A line with whatever continues it, is indented under it, or closes it.
#[derive(Debug, Clone, Copy)]
pub struct Statement {
    pub first: u32,
    pub last: u32,
    id: u32,
    parent: Option<u32>,
}

/// A statement that later lines may still belong to.
struct Open {
    id: u32,
    indent: usize,
    /// Deeper lines are its body, and no longer its head.
    in_body: bool,
    /// So far it is only annotations.
    annotation: bool,
    /// The last byte of its own code.
    ending: u8,
}

impl Layout {
    pub fn new(text: &str, language: &Language) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|at| at + 1));
        if !text.is_empty() && !text.ends_with('\n') {
            starts.push(text.len());
        }
        let code = lexer::code_only(text, language);
        let owners = vec![None; starts.len() - 1];
        let mut layout = Self { code, starts, owners, statements: Vec::new() };
        layout.nest(text.as_bytes(), language);
        layout
    }

    /// The bytes of a line, with its ending. Empty past the end of the file.
    pub fn span(&self, line: u32) -> Range<usize> {
        let start = (line as usize).checked_sub(1).and_then(|index| self.starts.get(index));
        start.zip(self.starts.get(line as usize)).map_or(0..0, |(&start, &end)| start..end)
    }

    /// A line without its comments and strings.
    pub fn code(&self, line: u32) -> &[u8] {
        &self.code[self.span(line)]
    }

    /// The statements around `line`, outermost first.
    pub fn around(&self, line: u32) -> Vec<Statement> {
        let statement = |id: Option<u32>| id.map(|id| self.statements[id as usize]);
        let before = self.statements.partition_point(|statement| statement.first <= line);
        let nearest = self.owner(line).or((before as u32).checked_sub(1));
        let outward = std::iter::successors(statement(nearest), |inner| statement(inner.parent));
        let mut chain: Vec<_> = outward.filter(|statement| statement.last >= line).collect();
        chain.reverse();
        chain
    }

    /// The head and the end of a statement, without its body.
    pub fn own_lines(&self, statement: Statement) -> impl Iterator<Item = u32> {
        let head = (statement.first..statement.last).take(MAX_HEAD_LINES);
        head.chain([statement.last]).filter(move |&line| self.owns(statement, line))
    }

    /// The lines that a parser must see to judge an edit of `lines`, in order: the statements that
    /// hold them, one more on either side, and the head and end of each long statement around those.
    pub fn context_of(&self, lines: RangeInclusive<u32>) -> Vec<u32> {
        let is_long = |it: &Statement| {
            it.last - it.first > MAX_WHOLE_LINES
                && *lines.end() <= it.last
                && !lines.clone().any(|line| self.owns(*it, line))
        };
        let outer = Vec::from_iter(self.around(*lines.start()).into_iter().take_while(is_long));
        let parent = outer.last().map(|it| it.id);
        let member = |line| self.around(line).into_iter().find(|it| it.parent == parent);
        let first = member(*lines.start()).map_or(*lines.start(), |it| it.first);
        let last = member(*lines.end()).map_or(*lines.end(), |it| it.last);

        let starting_at = |line| self.statements.partition_point(|it| it.first < line);
        let before = self.statements[..starting_at(first)].last().and_then(|it| member(it.first));
        let after = self.statements.get(starting_at(last + 1)).and_then(|it| member(it.first));
        let whole = before.map_or(first, |it| it.first)..=after.map_or(last, |it| it.last);
        let own = outer.iter().flat_map(|it| self.own_lines(*it));
        own.chain(whole).sorted().dedup().collect()
    }

    /// Whether `word` stands anywhere outside comments and strings.
    pub fn has_word(&self, word: &str) -> bool {
        lexer::has_word(&self.code, word)
    }

    /// Whether `line` is part of the head or the end of `statement`.
    pub fn owns(&self, statement: Statement, line: u32) -> bool {
        self.owner(line) == Some(statement.id)
    }

    fn owner(&self, line: u32) -> Option<u32> {
        *self.owners.get((line as usize).checked_sub(1)?)?
    }

    fn nest(&mut self, text: &[u8], language: &Language) {
        let mut open: Vec<Open> = Vec::new();
        let mut directive: Option<u32> = None;
        let mut in_string = false;
        for line in 1..self.starts.len() as u32 {
            let span = self.span(line);
            let whole = &self.code[span.clone()];
            let code = whole.trim_ascii();
            let (Some(&beginning), Some(&ending)) = (code.first(), code.last()) else { continue };
            let indent = text[span.clone()].len() - text[span].trim_ascii_start().len();
            // Only a string that began on an earlier line has swallowed the indentation.
            let continues_string = in_string && whole[0] == QUOTED;
            in_string = ending == QUOTED;

            let is_directive = beginning == b'#' && language.has(Quirk::Preprocessor);
            if directive.is_some() || is_directive {
                let id = directive.unwrap_or_else(|| self.begin(line, None));
                self.extend(id, line);
                directive = (ending == b'\\').then_some(id);
                continue;
            }
            if is_label(code, language) {
                continue;
            }
            let indent = if continues_string { usize::MAX } else { indent };
            while open.pop_if(|top| top.indent > indent).is_some() {}
            let joins = open.last().is_some_and(|top| match top.indent == indent {
                true => top.goes_on(code, language),
                false => !top.in_body || continues_string || open.len() >= MAX_DEPTH,
            });
            let annotation =
                language.annotation.as_ref().is_some_and(|it| code.starts_with(it.as_bytes()));
            let is_end = is_end(code);
            let opens_group = matches!(code, b"const (" | b"var (" | b"type (");
            if !joins {
                open.pop_if(|top| top.indent == indent);
                let id = self.begin(line, open.last().map(|parent| parent.id));
                open.push(Open { id, indent, in_body: false, annotation, ending });
            }
            let Some(top) = open.last_mut() else { continue };
            if top.indent == indent && !is_end {
                top.annotation = annotation;
            }
            top.ending = ending;
            top.in_body = match language.has(Quirk::MarksBodies) {
                true => matches!(ending, b'{' | b':') || opens_group,
                false => !matches!(ending, b',' | b'(' | b'\\'),
            };
            self.extend(top.id, line);
        }
        for id in (0..self.statements.len()).rev() {
            let Statement { parent, last, .. } = self.statements[id];
            if let Some(parent) = parent.map(|parent| &mut self.statements[parent as usize]) {
                parent.last = parent.last.max(last);
            }
        }
    }

    fn begin(&mut self, line: u32, parent: Option<u32>) -> u32 {
        let id = self.statements.len() as u32;
        self.statements.push(Statement { first: line, last: line, id, parent });
        id
    }

    fn extend(&mut self, id: u32, line: u32) {
        self.statements[id as usize].last = line;
        self.owners[line as usize - 1] = Some(id);
    }
}

impl Statement {
    pub fn lines(self) -> RangeInclusive<u32> {
        self.first..=self.last
    }
}

impl Open {
    /// Whether a line that is indented the same still belongs to this statement.
    fn goes_on(&self, code: &[u8], language: &Language) -> bool {
        let is_return_type = lexer::is_word(self.ending) || b"*&>".contains(&self.ending);
        is_end(code)
            || (code[0] == b'{' && !b",;}".contains(&self.ending))
            // After a `where` clause.
            || (code == b"{" && self.ending == b',' && language.has(Quirk::ImplBlocks))
            || (self.annotation && !b";}".contains(&self.ending))
            || (language.has(Quirk::Declarators) && is_return_type)
    }
}

/// Whether a line closes or continues what was opened at its indentation.
fn is_end(code: &[u8]) -> bool {
    let length = code.iter().take_while(|&&byte| lexer::is_word(byte)).count();
    match &code[..length] {
        b"" => b"})]>".contains(&code[0]),
        b"end" | b"fi" | b"done" | b"esac" | b"where" | b"ensure" => length == code.len(),
        word => word == b"rescue",
    }
}

/// A jump target or `public:`, whose indentation says nothing about nesting.
fn is_label(code: &[u8], language: &Language) -> bool {
    language.has(Quirk::Labels)
        && code.strip_suffix(b":").is_some_and(|name| name.iter().copied().all(lexer::is_word))
}
