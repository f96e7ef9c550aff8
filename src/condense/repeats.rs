//! Finds an edit that many files share: one name in place of another, or the very same lines.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use rayon::prelude::*;

use super::file_diff::FileDiff;
use super::hide::{LineIndex, hide, ranges};
use crate::code::{CodeMap, has_word, is_everyday};
use crate::repo::{Change, ChangeKind, ChangedFile, DiffLine, LineKind, Side};

const MIN_FILES: usize = 8;
/// Every agent is told of each repeated edit, so they are few and short.
const MAX_EDITS: usize = 20;
const MAX_EDIT_BYTES: usize = 1_500;
/// What is left is mostly the same edit wrapped or sorted anew. The briefing adds the function
/// around anything more.
const CONTEXT_LINES: usize = 1;
/// A rename this near to an earlier use of its new name is shown, since the two may now be one.
const COLLISION_LINES: u32 = 40;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum EditKey {
    Rename {
        old: String,
        new: String,
    },
    /// Each line with its sign.
    Lines(String),
}

pub struct RepeatedEdit {
    /// The edit, as a sentence or as the lines of a diff.
    pub text: String,
    pub files: usize,
    /// The file whose diff still shows it.
    pub shown_in: String,
}

/// Some changed lines, with the ways to describe them. One description is all of its edits.
struct Spot {
    positions: Vec<LineIndex>,
    line: u32,
    old_line: Option<u32>,
    descriptions: Vec<Vec<EditKey>>,
}

/// Hides each repeated edit in all of `diffs` but the shortest that has it.
pub fn condense(
    change: &Change,
    code: &CodeMap,
    files: &[&ChangedFile],
    diffs: &mut [FileDiff<'_>],
) -> Vec<RepeatedEdit> {
    if files.len() < MIN_FILES {
        return Vec::new();
    }
    let spots: Vec<Vec<Spot>> =
        files.par_iter().zip(&*diffs).map(|(file, diff)| spots(file, diff)).collect();
    let shortest_first = spots.iter().enumerate().sorted_by_key(|(_, spots)| spots.len());
    let users = shortest_first.flat_map(|(file, spots)| {
        let edits = spots.iter().flat_map(|spot| spot.descriptions.iter().flatten());
        edits.unique().map(move |edit| (edit, file))
    });
    let repeated = users.into_group_map().into_iter().filter(|(_, files)| files.len() >= MIN_FILES);
    let repeated: HashMap<&EditKey, Vec<usize>> =
        repeated.k_largest_by_key(MAX_EDITS, |(edit, files)| (files.len(), *edit)).collect();

    let condense_file = |(index, (diff, spots)): (usize, (&mut FileDiff<'_>, &Vec<Spot>))| {
        let (file, mut uses) = (files[index], HashMap::new());
        let (mut hidden, mut used) = (HashSet::new(), Vec::new());
        for spot in spots {
            let mut may_hide = |edit: &EditKey| {
                repeated.get(edit).is_some_and(|files| files[0] != index)
                    && match edit {
                        EditKey::Rename { old, new } => uses
                            .entry(edit.clone())
                            .or_insert_with(|| OtherUses::of(change, file, old, new))
                            .as_ref()
                            .is_some_and(|uses| !uses.collides_at(spot.old_line.unwrap_or(0))),
                        // What a statement does depends on where it is put, or taken from.
                        EditKey::Lines(_) => {
                            spot.descriptions.len() > 1
                                || code.function_start(&file.path, spot.line).is_none()
                        }
                    }
            };
            if let Some(edits) =
                spot.descriptions.iter().find(|it| !it.is_empty() && it.iter().all(&mut may_hide))
            {
                hidden.extend(&spot.positions);
                used.extend(edits.iter().cloned());
            }
        }
        if !hidden.is_empty() {
            diff.hunks = hide(&diff.hunks, &hidden, CONTEXT_LINES).into();
            diff.has_repeats = true;
            let renames = used.iter().unique().filter_map(|edit| uses.get(edit)?.as_ref());
            diff.notes.extend(renames.flat_map(OtherUses::notes));
        }
        used
    };
    let used: HashSet<EditKey> =
        diffs.par_iter_mut().zip(&spots).enumerate().flat_map_iter(condense_file).collect();
    let describe = |edit: &EditKey| RepeatedEdit {
        text: match edit {
            EditKey::Rename { old, new } => format!("`{old}` became `{new}`."),
            EditKey::Lines(lines) => lines.clone(),
        },
        files: repeated[edit].len(),
        shown_in: files[repeated[edit][0]].path.clone(),
    };
    used.iter().sorted().map(describe).collect()
}

fn spots(file: &ChangedFile, diff: &FileDiff<'_>) -> Vec<Spot> {
    let mut spots = Vec::new();
    let is_edited = matches!(file.kind, ChangeKind::Modified | ChangeKind::Renamed);
    for (number, hunk) in diff.hunks.iter().enumerate().filter(|_| is_edited) {
        let mut above = hunk.new_start;
        for (is_context, run) in
            &hunk.lines.iter().enumerate().chunk_by(|(_, line)| line.kind == LineKind::Context)
        {
            let run = run.collect_vec();
            let spot = |lines: &[(usize, &DiffLine)], renames: Option<Vec<EditKey>>| {
                let signed = lines.iter().map(|(_, line)| {
                    format!("{}{}", if line.new.is_some() { '+' } else { '-' }, line.text)
                });
                let text = Some(signed.format("\n").to_string())
                    .filter(|text| text.len() <= MAX_EDIT_BYTES);
                Spot {
                    positions: lines.iter().map(|(index, _)| (number, *index)).collect(),
                    line: lines.iter().find_map(|(_, line)| line.new).unwrap_or(above),
                    old_line: lines.iter().find_map(|(_, line)| line.old),
                    descriptions: renames
                        .into_iter()
                        .chain([Vec::from_iter(text.map(EditKey::Lines))])
                        .collect(),
                }
            };
            let (removed, added) =
                run.split_at(run.partition_point(|(_, line)| line.new.is_none()));
            match is_context {
                true => {}
                false if removed.len() != added.len() => spots.push(spot(&run, None)),
                false => spots.extend(removed.iter().zip(added).map(|(old, new)| {
                    spot(&[*old, *new], Some(renames(&old.1.text, &new.1.text).unwrap_or_default()))
                })),
            }
            above = added.last().and_then(|(_, line)| line.new).unwrap_or(above);
        }
    }
    spots
}

/// The names that turn `old` into `new`. `None` if anything else differs, or a name is in a string,
/// where it may be a key or a part of a protocol.
fn renames(old: &str, new: &str) -> Option<Vec<EditKey>> {
    let is_word = |it: char| it.is_alphanumeric() || it == '_';
    if old
        .split(is_word)
        .filter(|it| !it.is_empty())
        .ne(new.split(is_word).filter(|it| !it.is_empty()))
    {
        return None;
    }
    let (mut edits, mut quotes) = (Vec::new(), 0);
    for pair in
        old.split_inclusive(|it| !is_word(it)).zip_longest(new.split_inclusive(|it| !is_word(it)))
    {
        let (old, new) = pair.both()?;
        let [old_name, new_name] = [old, new].map(|it| it.trim_end_matches(|it| !is_word(it)));
        if old != new {
            let is_name = |it: &str| !it.starts_with(char::is_numeric) && !is_everyday(it);
            if quotes % 2 == 1 || !is_name(old_name) || !is_name(new_name) {
                return None;
            }
            edits.push(EditKey::Rename { old: old_name.to_owned(), new: new_name.to_owned() });
        }
        quotes += usize::from(old.ends_with(['"', '\'']));
    }
    Some(edits)
}

/// Where a file departs from a plain rename.
struct OtherUses {
    /// The old name, and the lines that still have it.
    left: (String, Vec<u32>),
    /// The new name, and the old lines that had it already.
    earlier: (String, Vec<u32>),
}

impl OtherUses {
    fn of(change: &Change, file: &ChangedFile, old: &str, new: &str) -> Option<Self> {
        let lines_with = |side, path: &str, name: &str| {
            let text = change.snapshot.read(side, path).ok().filter(|it| !it.is_partial())?;
            let lines = (1..).zip(text.as_str().lines()).filter(|(_, line)| has_word(line, name));
            Some((name.to_owned(), lines.map(|(number, _)| number).collect()))
        };
        Some(Self {
            left: lines_with(Side::New, &file.path, old)?,
            earlier: lines_with(Side::Old, file.path_before(), new)?,
        })
    }

    fn collides_at(&self, old_line: u32) -> bool {
        let lines = &self.earlier.1;
        let nearest = lines.get(lines.partition_point(|it| it + COLLISION_LINES < old_line));
        nearest.is_some_and(|it| *it <= old_line + COLLISION_LINES)
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let sides =
            [(&self.left, "is still at lines"), (&self.earlier, "was already at old lines")];
        let sides = sides.into_iter().filter(|((_, lines), _)| !lines.is_empty());
        sides.map(|((name, lines), words)| {
            format!("`{name}` {words} {}.", ranges(lines.iter().copied()))
        })
    }
}
