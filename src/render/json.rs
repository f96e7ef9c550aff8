//! JSON that is safe to print.

use serde::Serialize;

use super::terminal::steers_display;

/// `value` as JSON in which no terminal or Actions runner finds a command. It parses to the same
/// strings: what is dangerous can only stand inside a string, where it has an escaped spelling.
pub fn safe_json(value: &impl Serialize, pretty: bool) -> String {
    let json =
        if pretty { serde_json::to_string_pretty(value) } else { serde_json::to_string(value) };
    let json = json.expect("our types have only string keys");
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        if steers_display(character) || (character == '[' && safe.ends_with("##")) {
            safe.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            safe.push(character);
        }
    }
    safe
}
