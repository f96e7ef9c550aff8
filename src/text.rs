//! Small questions about text that every layer asks.

/// The start of `text`, in at most `bytes`.
pub fn clipped(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// Whether `word` is among the words of `list`, in any letter case.
pub fn is_listed(word: &str, list: &str) -> bool {
    words_like(word.as_bytes(), list).any(|listed| listed.eq_ignore_ascii_case(word.as_bytes()))
}

/// Like [`is_listed`], but letter case counts.
pub fn is_listed_exactly(word: &[u8], list: &str) -> bool {
    words_like(word, list).any(|listed| listed == word)
}

/// The words of `list` with the first letter of `word`. This runs for every name in a change, and
/// searching the list is far quicker than splitting it.
fn words_like<'a>(word: &[u8], list: &'a str) -> impl Iterator<Item = &'a [u8]> {
    let (first, list) = (word.first().unwrap_or(&0), list.as_bytes());
    memchr::memchr2_iter(first.to_ascii_lowercase(), first.to_ascii_uppercase(), list)
        .filter(|&at| at == 0 || list[at - 1].is_ascii_whitespace())
        .filter_map(|at| list[at..].split(u8::is_ascii_whitespace).next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searching_a_list_finds_what_splitting_it_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut text = |longest: usize| -> String {
            let length = random.usize(..=longest);
            (0..length).map(|_| random.choice(['a', 'A', 'b', 'é', ' ', '\n']).unwrap()).collect()
        };
        for _ in 0..20_000 {
            let (word, list) = (text(3), text(12));
            let has = |is_it: &dyn Fn(&str) -> bool| list.split_ascii_whitespace().any(is_it);
            assert_eq!(
                (is_listed(&word, &list), is_listed_exactly(word.as_bytes(), &list)),
                (has(&|it| it.eq_ignore_ascii_case(&word)), has(&|it| it == word)),
                "{word:?} in {list:?}"
            );
        }
    }
}
