//! What a line seems to do with a name. It is a guess that picks the lines worth parsing.

use std::ops::Range;

use bstr::ByteSlice;

use super::language::{Language, Quirk};
use super::lexer;
use crate::text::is_listed_exactly;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Definition,
    /// A prototype, a field, a variant, or just a local variable: only a parser can tell.
    Declaration,
    Use,
    /// A use under the name that an import gave it.
    Aliased,
    /// In a string that holds nothing else.
    Quoted,
    /// In a comment, an import or a sentence.
    Aside,
}

/// Words that are followed by the name that they define.
const DEFINING: &str = "class def define defp enum fn fun func function interface macro_rules \
    message mod module proc protocol record struct sub trait type union";
const VARIABLE: &str = "const let static val var";
/// Words that are followed by an expression.
const EVALUATING: &str = "and assert await case defer elif else for go if in match new not or \
    raise return switch throw while with yield";
/// Names that every standard library has.
const STANDARD: &str = "Box Err Error False NULL None Object Option Result Self Some String True \
    Vec append bool catch char clone constructor default false format from get int into iter len \
    length main map nil null push self set sizeof str string super this toString true unwrap void";
const COMMENTS: &[&str] = &["//", "/*", "* ", "# "];
const IMPORTS: &[&str] =
    &["import ", "from ", "use ", "pub use ", "using ", "#include", "export {", "export * "];

pub fn is_import(line: &[u8]) -> bool {
    // C# also opens a resource with `using`, and a query with `from`.
    let calls = || line.windows(2).any(|pair| lexer::is_word(pair[0]) && pair[1] == b'(');
    let is_statement = line.starts_with(b"using var ")
        || ((line.starts_with(b"using ") || line.starts_with(b"from ")) && calls());
    !is_statement && IMPORTS.iter().any(|start| line.starts_with(start.as_bytes()))
}

/// The other name that an import gives to the one at `name`.
pub fn alias<'a>(line: &'a [u8], name: &Range<usize>, language: &Language) -> Option<&'a [u8]> {
    let rest = line[name.end..].strip_prefix(b" as ")?;
    let is_listed =
        language.has(Quirk::IndentedBlocks) && line[..name.start].trim_ascii().is_empty();
    let alias = &rest[lexer::words(rest).next()?];
    ((is_listed || is_import(line.trim_ascii_start())) && alias != b"_").then_some(alias)
}

/// Whether the function at `name` is called, or the type there is constructed.
pub fn is_call(line: &[u8], name: &Range<usize>, language: &Language) -> bool {
    let (before, after) = (&line[..name.start], &line[name.end..]);
    let has_type_arguments = after.starts_with(b"<") || after.starts_with(b"::<");
    ["(", ".new", "::new("].iter().any(|start| after.starts_with(start.as_bytes()))
        || (has_type_arguments && (after.contains_str(">(") || after.contains_str(">::new(")))
        || before.ends_with(b"new ")
        || (language.has(Quirk::BareCalls) && before.ends_with(b"."))
}

/// Whether what follows `before` in a string is code, as after `{`, `${`, `#{` or `<?=`.
pub fn is_interpolated(before: &[u8]) -> bool {
    before.rfind("{") > before.rfind("}") || before.rfind("<?") > before.rfind("?>")
}

/// The shape of the name at `name` in `line`.
pub fn shape(line: &[u8], name: &Range<usize>, language: &Language) -> Shape {
    let is_indented = line.first().is_some_and(u8::is_ascii_whitespace);
    let before = line[..name.start].trim_ascii_start();
    let after = line[name.end..].trim_ascii();
    let is_quote = |byte: Option<&u8>| byte.is_some_and(|byte| b"\"'`".contains(byte));
    if language.has(Quirk::Prose)
        || is_import(line.trim_ascii_start())
        || COMMENTS.iter().any(|it| before.starts_with(it.as_bytes()))
    {
        return Shape::Aside;
    }
    if is_quote(before.last()) && is_quote(after.first()) {
        return Shape::Quoted;
    }
    let quotes = before.find_iter("\"").count() - before.find_iter("'\"'").count();
    if quotes % 2 == 1 {
        let is_code = line[name.end..].starts_with(b"(") || is_interpolated(before);
        return if is_code { Shape::Use } else { Shape::Aside };
    }
    let mut spaced = before.split(|byte| b" \t#!".contains(byte)).filter(|it| !it.is_empty());
    let previous = spaced.next_back().unwrap_or_default();
    let is_assigned = after.starts_with(b"=") && !matches!(after.get(1), Some(b'=' | b'>'));
    if is_listed_exactly(previous, DEFINING)
        || (previous == b"self." && before.starts_with(b"def "))
    {
        let is_c_type = language.has(Quirk::Declarators) && previous != b"define";
        let opens = matches!(after.first(), None | Some(b'{' | b':'));
        return if is_c_type && !opens { Shape::Use } else { Shape::Definition };
    }
    if before.starts_with(b"func (") && previous.ends_with(b")") && after.starts_with(b"(") {
        return Shape::Definition;
    }
    if before.ends_with(b".") || before.ends_with(b"->") {
        return Shape::Use;
    }
    let is_type =
        before.iter().all(|&byte| lexer::is_word(byte) || b" \t*&<>[],:?$}".contains(&byte))
            && !matches!(previous.last(), Some(b',' | b'?' | b':'))
            && previous != b"&&"
            && !lexer::words(before).any(|word| is_listed_exactly(&before[word], EVALUATING));
    let is_method = language.has(Quirk::Declarators) && !is_indented && before.ends_with(b"::");
    let has_keyword = language.has(Quirk::FunctionKeyword);
    match after.first() {
        _ if is_listed_exactly(&line[name.clone()], EVALUATING) => Shape::Use,
        _ if !is_type && !is_method && !before.starts_with(b"pub(") => Shape::Use,
        Some(b'(') if has_keyword => Shape::Use,
        Some(b'(') if after.ends_with(b";") && !before.is_empty() => Shape::Declaration,
        Some(b'(') if after.ends_with(b";") || after.ends_with(b"=> {") => Shape::Use,
        Some(b'(') if !before.is_empty() || after.ends_with(b"{") => Shape::Definition,
        Some(b'(') if language.has(Quirk::Declarators) && !is_indented => Shape::Definition,
        Some(b'(' | b'.' | b'-' | b')' | b'!') => Shape::Use,
        _ if !is_indented && (is_assigned || is_listed_exactly(previous, VARIABLE)) => {
            Shape::Definition
        }
        _ if before.is_empty() && !after.starts_with(b"::") => Shape::Declaration,
        Some(b':' | b';' | b'=' | b'[') if !after.starts_with(b"::") => Shape::Declaration,
        _ => Shape::Use,
    }
}

/// Methods that nearly every type has, so that a file's naming one type says nothing about a call.
pub fn is_universal(name: &str) -> bool {
    matches!(name, "clone" | "default" | "into" | "toString")
}

/// Keywords, and names that every standard library has.
pub fn is_everyday(name: &str) -> bool {
    let is_in = |list| is_listed_exactly(name.as_bytes(), list);
    name.len() < 3 || [DEFINING, VARIABLE, EVALUATING, STANDARD].into_iter().any(is_in)
}
