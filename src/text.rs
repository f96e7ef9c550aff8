//! Small questions about text that every layer asks.

/// The start of `text`, in at most `bytes`.
pub fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Whether `word` is among the words of `list`, in any letter case.
pub fn is_listed(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
}
