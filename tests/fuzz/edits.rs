//! Applying fixes changes the lines that they name, and no other byte.

use std::sync::Arc;

use encoding_rs::{SHIFT_JIS, WINDOWS_1251};
use fastrand::Rng;
use itertools::Itertools;

use crate::repo::{EditedFile, FileEdit, Text};
use crate::secrets::Secrets;

/// How a file is stored: its byte order mark, words that it can hold, and its bytes for a text.
type Storage = (&'static str, &'static str, fn(&str) -> Vec<u8>);

const STORAGES: [Storage; 7] = [
    ("", "plain\tand \x0c", |text| text.into()),
    ("\u{feff}", "é漢😀", |text| text.into()),
    // The bytes of this character include that of a line feed.
    ("\u{feff}", "\u{0a0a}😀", |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("\u{feff}", "\u{0a0a}😀", |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
    ("", "これは日本語の表示のためのソースです", |text| {
        SHIFT_JIS.encode(text).0.into()
    }),
    ("", "это строка на русском языке для проверки", |text| {
        WINDOWS_1251.encode(text).0.into()
    }),
    ("", "déjà vu à l'été", |text| text.chars().map(|it| it as u8).collect()),
];

#[test]
fn fixes_in_any_order_change_no_other_byte() {
    for seed in 0..3_000 {
        let random = &mut Rng::with_seed(seed);
        let (mark, words, store) = random.choice(STORAGES).unwrap();
        let endings = random.choice([&["\n"][..], &["\r\n"], &["\n", "\r\n"]]).unwrap();
        let line = |number| (format!("line {number} {words} "), *random.choice(endings).unwrap());
        let lines = (0..seed % 24 + 1).map(line).collect_vec();
        let ends_bare = random.bool() && lines.len() > 1;
        let file = |lines: &[(String, &str)]| {
            let text: String = lines.iter().flat_map(|(text, ending)| [text, *ending]).collect();
            let bare = text.trim_end_matches(['\r', '\n']);
            store(&format!("{mark}{}", if ends_bare { bare } else { &text }))
        };
        let (secrets, original) = (Secrets::default(), file(&lines));
        let seen = Arc::new(Text::new(&original, &secrets, false));

        // Each fix replaces, deletes or inserts lines, and is made on the original text.
        let (mut fixes, mut next) = (Vec::new(), random.usize(..3));
        while next + 1 < lines.len() {
            let old = next..(next + random.usize(..3)).min(lines.len() - usize::from(ends_bare));
            let ending = lines[if old.is_empty() { next.saturating_sub(1) } else { next }].1;
            let count = random.usize(usize::from(old.is_empty())..3);
            let new =
                (0..count).map(|it| (format!("fix {next} {it} {words}"), ending)).collect_vec();
            next = old.end + random.usize(1..5);
            fixes.push((old, new));
        }
        let with = |fixes: &[(std::ops::Range<usize>, Vec<_>)]| {
            let mut lines = lines.clone();
            fixes.iter().rev().for_each(|(old, new)| _ = lines.splice(old.clone(), new.clone()));
            lines
        };
        let edit = |fix| {
            let text = with(std::slice::from_ref(fix))
                .iter()
                .map(|(text, _)| format!("{text}\n"))
                .join("");
            FileEdit::new("a", Some(seen.clone()), &text).unwrap()
        };
        let mut edits = fixes.iter().map(edit).collect_vec();
        random.shuffle(&mut edits);

        let mut bytes = original.clone();
        for edit in &edits {
            bytes = edit
                .apply(Some(&bytes), &secrets)
                .unwrap_or_else(|why| panic!("seed {seed}: {why:#}"));
            assert!(edit.apply(Some(&bytes), &secrets).is_err(), "seed {seed}: applied twice");
        }
        assert!(bytes == file(&with(&fixes)), "seed {seed}: {:?}", String::from_utf8_lossy(&bytes));

        let Some(first) = edits.first() else { continue };
        let mut kept_open = EditedFile::open(first, Some(&original), &secrets).unwrap();
        for edit in &edits {
            kept_open.add(edit).unwrap_or_else(|why| panic!("seed {seed}: {why:#}"));
            assert!(kept_open.add(edit).is_err(), "seed {seed}: added twice");
        }
        assert!(kept_open.bytes == bytes, "seed {seed}");
    }
}

#[test]
fn a_suggestion_has_the_hunks_that_a_diff_of_the_whole_file_has() {
    let random = &mut Rng::with_seed(1);
    for _ in 0..300 {
        let line = |random: &mut Rng| match random.u16(..300) {
            0 => "def heading():".to_owned(),
            1..60 => String::new(),
            number => format!("    step({number})"),
        };
        let mut lines = (0..random.usize(1..500)).map(|_| line(random)).collect_vec();
        let text = |lines: &[String]| lines.iter().map(|it| format!("{it}\n")).join("");
        let before = Arc::new(Text::new(text(&lines).as_bytes(), &Secrets::default(), false));
        let start = random.usize(..lines.len());
        let end = lines.len().min(start + random.usize(1..4));
        let suggestion =
            format!("{}\n    mended()", random.choice([&*lines[start], "new"]).unwrap());

        let numbers = start as u32 + 1..end as u32 + 1;
        let edit = FileEdit::replacing("a", before.clone(), numbers, &suggestion).unwrap();
        lines.splice(start..end, [suggestion]);
        assert_eq!(edit.hunks, FileEdit::new("a", Some(before), &text(&lines)).unwrap().hunks);
    }
}
