//! The definitions in a piece of code, by its grammar.
//!
//! The tree is walked by node kind, because compiling a tags query costs more than a whole survey.

use std::ops::Range;

use tree_sitter::{Node, Parser};

use super::language::{Language, Quirk};
use crate::text::is_listed;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DefinitionKind {
    /// Its body holds local names, which nobody else can use.
    Function,
    /// A class, struct, module or the like, whose body holds further definitions.
    Type,
    /// A constant, variable, field or variant.
    Value,
}

/// The name and kind of each definition in `code` whose name lies in one of the `wanted` spans.
pub fn tags(
    mut parser: Parser,
    code: &str,
    wanted: &[Range<usize>],
    language: &Language,
) -> Vec<(String, DefinitionKind)> {
    let Some(tree) = super::syntax::parse(&mut parser, code, None) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    let mut pending = vec![tree.root_node()];
    while let Some(node) = pending.pop() {
        let mut descend = true;
        if let Some((name, kind)) = tag(node, language)
            && wanted.iter().any(|span| span.contains(&name.start_byte()))
            && name.child_count() <= 1
            && let Some(name) = code.get(name.byte_range())
        {
            // C cannot tell `FLAG(name);` from a function that is declared.
            let is_macro_call = language.has(Quirk::Declarators)
                && node.kind().ends_with("declaration")
                && kind == DefinitionKind::Function
                && !name.contains(char::is_lowercase);
            if is_macro_call {
                continue;
            }
            found.push((name.trim_start_matches(['$', '#', '@']).to_owned(), kind));
            descend = kind != DefinitionKind::Function;
        }
        if descend {
            let before = pending.len();
            pending.extend(node.named_children(&mut node.walk()));
            pending[before..].reverse();
        }
    }
    found
}

fn tag<'a>(node: Node<'a>, language: &Language) -> Option<(Node<'a>, DefinitionKind)> {
    let field = |name| node.child_by_field_name(name);
    let named = |kind| Some((field("name")?, kind));
    match node.kind() {
        "function_definition" | "declaration" | "field_declaration" | "type_definition"
            if language.has(Quirk::Declarators) =>
        {
            declared(field("declarator")?)
        }
        // `struct a *b` only mentions the type.
        "struct_specifier" | "class_specifier" | "enum_specifier" | "union_specifier" => {
            field("body").and(named(DefinitionKind::Type))
        }
        kind if is_listed(kind, &language.functions) => named(DefinitionKind::Function),
        kind if is_listed(kind, &language.types) => named(DefinitionKind::Type),
        kind if is_listed(kind, &language.values) => named(DefinitionKind::Value),
        "const_element" => Some((node.named_child(0)?, DefinitionKind::Value)),
        "property_element" => Some((field("name")?.named_child(0)?, DefinitionKind::Value)),
        "variable_declarator" | "public_field_definition" => named(held(field("value"))),
        "field_definition" => Some((field("property")?, held(field("value")))),
        "assignment" => Some((field("left")?, DefinitionKind::Value)),
        "pair" | "assignment_expression"
            if held(field("value").or(field("right"))) == DefinitionKind::Function =>
        {
            let target = field("key").or(field("left"))?;
            Some((
                target.child_by_field_name("property").unwrap_or(target),
                DefinitionKind::Function,
            ))
        }
        _ => None,
    }
}

/// The name inside a C declarator, such as `*(*name)(int)` or `Type::name()`.
fn declared(mut node: Node) -> Option<(Node, DefinitionKind)> {
    let mut kind = DefinitionKind::Value;
    while !matches!(node.kind(), "operator_name" | "primitive_type") && node.child_count() > 0 {
        if node.kind() == "function_declarator" {
            kind = DefinitionKind::Function;
        }
        let inner = node.child_by_field_name("declarator").or(node.child_by_field_name("name"));
        node = inner.or(node.named_child(0))?;
    }
    Some((node, kind))
}

/// What a variable is, by what it holds.
fn held(value: Option<Node>) -> DefinitionKind {
    match value.map(|value| value.kind()) {
        Some("arrow_function" | "function_expression" | "generator_function") => {
            DefinitionKind::Function
        }
        _ => DefinitionKind::Value,
    }
}
