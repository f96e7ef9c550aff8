//! Whether an edit makes a file less well-formed than it was.

use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use tree_sitter::{InputEdit, ParseOptions, ParseState, Parser, Point, Tree};

use super::language::{Language, Quirk};
use super::lexer;

/// A larger file is judged by its brackets, as parsing it would take seconds.
const MAX_PARSED_BYTES: usize = 1 << 20;
/// A grammar can take minutes over a few pages that are made to be ambiguous.
const MAX_PARSE_TIME: Duration = Duration::from_secs(3);
/// The parser frees its state by recursion, a call for each ambiguous token.
const STACK_FOR_A_BYTE: usize = 256;
const SPARE_STACK: usize = 1 << 20;

pub fn is_well_formed(text: &str, language: &Language) -> bool {
    let parses = |mut parser| parse(&mut parser, text, None).is_some_and(|it| errors(&it) == 0);
    text.len() <= MAX_PARSED_BYTES
        && stray_brackets(text, language) == 0
        && (!language.has(Quirk::IndentedBlocks) || misindented(text, language) == 0)
        && language.parser().is_none_or(parses)
}

/// Whether putting `replacement` in place of `span`, both whole lines, adds a syntax error.
pub fn breaks(text: &str, span: Range<usize>, replacement: &str, language: &Language) -> bool {
    let edited = [&text[..span.start], replacement, &text[span.end..]].concat();
    let unbalanced = || stray_brackets(&edited, language) > stray_brackets(text, language);
    let parser = language.parser().filter(|_| text.len() <= MAX_PARSED_BYTES);
    let Some(mut parser) = parser else { return !language.has(Quirk::Prose) && unbalanced() };
    let Some(mut before) = parse(&mut parser, text, None) else { return unbalanced() };
    let errors_before = errors(&before);
    let point = |text: &str, at| {
        let head: &str = &text[..at];
        Point::new(head.matches('\n').count(), at - head.rfind('\n').map_or(0, |it| it + 1))
    };
    let new_end_byte = span.start + replacement.len();
    before.edit(&InputEdit {
        start_byte: span.start,
        old_end_byte: span.end,
        new_end_byte,
        start_position: point(text, span.start),
        old_end_position: point(text, span.end),
        new_end_position: point(&edited, new_end_byte),
    });
    let Some(after) = parse(&mut parser, &edited, Some(&before)) else { return unbalanced() };
    // An error that was there already, such as a macro that the grammar cannot read, may
    // swallow a new one.
    errors(&after) > errors_before
        || (errors_before > 0 && unbalanced())
        || (language.has(Quirk::IndentedBlocks)
            && misindented(&edited, language) > misindented(text, language))
}

/// `None` if it takes too long.
pub fn parse(parser: &mut Parser, text: &str, before: Option<&Tree>) -> Option<Tree> {
    let stack = text.len() * STACK_FOR_A_BYTE;
    if stack <= SPARE_STACK {
        return parse_in_time(parser, text, before);
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(SPARE_STACK + stack);
        thread.spawn_scoped(scope, || parse_in_time(parser, text, before)).ok()?.join().ok()?
    })
}

/// No count could bound the time, since single steps grow with the text.
fn parse_in_time(parser: &mut Parser, text: &str, before: Option<&Tree>) -> Option<Tree> {
    let began = Instant::now();
    let mut go_on = |_: &ParseState| match began.elapsed() < MAX_PARSE_TIME {
        true => ControlFlow::Continue(()),
        false => ControlFlow::Break(()),
    };
    let options = ParseOptions::new().progress_callback(&mut go_on);
    let mut rest = |at, _| text.as_bytes().get(at..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut rest, before, Some(options));
    parser.reset();
    tree
}

fn errors(tree: &Tree) -> usize {
    let mut count = 0;
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let known = pending.len();
        pending.extend(node.children(&mut node.walk()).filter(|child| child.has_error()));
        // A missing token may be hidden, and shows only in its parent.
        count += usize::from(node.is_error() || (node.has_error() && pending.len() == known));
    }
    count
}

fn stray_brackets(text: &str, language: &Language) -> usize {
    let (mut open, mut stray) = (Vec::new(), 0);
    for byte in lexer::code_only(text, language) {
        match byte {
            b'(' => open.push(b')'),
            b'[' => open.push(b']'),
            b'{' => open.push(b'}'),
            b')' | b']' | b'}' if open.pop_if(|closer| *closer == byte).is_none() => stray += 1,
            _ => {}
        }
    }
    stray + open.len()
}

/// How many lines Python would refuse for their indentation, which its grammar forgives.
fn misindented(text: &str, language: &Language) -> usize {
    let code = lexer::code_only(text, language);
    let (mut levels, mut depth, mut wrong) = (vec![0], 0, 0);
    let mut ending = b' ';
    for line in code.split(|&byte| byte == b'\n') {
        let Some(&last) = line.trim_ascii_end().last() else { continue };
        let in_string = ending == lexer::QUOTED && line[0] == lexer::QUOTED;
        if depth == 0 && ending != b'\\' && !in_string {
            let indent = line.len() - line.trim_ascii_start().len();
            let is_deeper = levels.last() < Some(&indent);
            while levels.pop_if(|level| *level > indent).is_some() {}
            let is_new = levels.last() != Some(&indent);
            wrong += usize::from(is_deeper != (ending == b':') || is_new != is_deeper);
            levels.extend(is_new.then_some(indent));
        }
        let count = |brackets: &[u8]| line.iter().filter(|it| brackets.contains(it)).count();
        depth = (depth + count(b"([{")).saturating_sub(count(b")]}"));
        ending = last;
    }
    wrong + usize::from(ending == b':')
}
