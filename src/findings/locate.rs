//! Finds the code of earlier findings again.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::file_index::{FileIndex, FileIndexes};
use super::quote_index::{
    IndexOnDemand, QuoteIndex, place_at, resembling, squeeze, without_layout, words,
};
use super::stamp::{CodeStatus, Stamper};
use crate::code::CodeMap;
use crate::repo::{Change, ChangeKind, Side};
use crate::report::{Anchor, Finding, FindingState, Place};
use crate::secrets::MASK;

/// How alike a line must be to the quoted one to count as an edit of it.
const EDITED_LINE_LIKENESS: f64 = 0.6;
/// Shorter code is too common to be recognised in another definition.
const MOVABLE_CHARS: usize = 16;
/// Only the nearest copies of a finding's code are compared with what it was judged on.
const MAX_COPIES: usize = 20;

pub struct Locator {
    change: Arc<Change>,
    code: CodeMap,
    files: FileIndexes,
    pub stamper: Stamper,
    /// All changed files in one index, with each file's position in place of a line's number.
    whole_change: IndexOnDemand<QuoteIndex>,
}

/// Code that may be that of a finding. The lowest `rank` is the likeliest.
struct Sighting {
    rank: (Likeness, u32),
    place: Place,
    /// Set if everything is as it was at the verdict: whether the line was in the diff then.
    was_in_diff: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    AsJudged,
    SameDefinition,
    AsJudgedInAnotherFile,
    SameCodeOnly,
}

impl Locator {
    pub fn new(change: Arc<Change>, code: CodeMap) -> Self {
        let (files, whole_change): (FileIndexes, _) = Default::default();
        let stamper = Stamper::new(change.clone(), code.clone(), files.clone());
        Self { change, code, files, stamper, whole_change }
    }

    pub fn file(&self, path: &str) -> Arc<FileIndex> {
        self.files.get(&self.change, path)
    }

    /// Each of `earlier` at its present place.
    pub fn relocate(&self, earlier: &[&Finding]) -> Vec<(Finding, CodeStatus)> {
        let followed: Vec<Finding> =
            earlier.par_iter().map(|finding| self.follow_citations(finding)).collect();
        let sightings: Vec<_> =
            followed.par_iter().map(|finding| self.sightings(finding, None)).collect();

        // The same line can stand in several places, each with a finding of its own. The likeliest
        // pairs are made first, so that a mended finding does not jump onto another's line.
        let all = sightings
            .into_iter()
            .enumerate()
            .flat_map(|(index, all)| all.into_iter().map(move |one| (index, one)));
        let (mut chosen, mut owners) = (HashMap::new(), HashMap::new());
        let spot = |place: &Place| (place.path.clone(), place.line, place.end_line);
        for (index, sighting) in all.sorted_by_key(|(_, sighting)| sighting.rank) {
            let (finding, from) = (earlier[index], spot(&earlier[index].place));
            let mut may_take = || {
                finding.state == FindingState::Fixed
                    || *owners.entry(spot(&sighting.place)).or_insert(from.clone()) == from
            };
            if !chosen.contains_key(&index) && may_take() {
                chosen.insert(index, sighting);
            }
        }
        let placed =
            followed.into_par_iter().enumerate().map(|(index, finding)| match chosen.get(&index) {
                Some(sighting) => self.moved_to(sighting, finding),
                None => self.not_found(finding),
            });
        placed.collect()
    }

    /// `finding` at its place after a fix of the files `edited`. Its code can have moved to no other
    /// file, and a verifier will judge it, so the rest of the change is not read.
    pub fn follow_fix(&self, finding: &Finding, edited: &[&str]) -> Finding {
        let finding = self.follow_citations(finding);
        let likeliest = self.sightings(&finding, Some(edited)).into_iter().min_by_key(|it| it.rank);
        let place = likeliest.map_or_else(
            || self.last_known_place(&finding),
            |it| Place { outdated: it.rank.0 == Likeness::SameCodeOnly, ..it.place },
        );
        Finding { place, ..finding }
    }

    /// Puts a finding that a verifier confirmed on the lines that now hold its failure: those that
    /// the verifier `named`, or else those most like its old code.
    pub fn place_again(&self, finding: &mut Finding, named: Option<Place>) {
        finding.also.retain(|place| !place.outdated);
        finding.evidence.retain(|place| !place.outdated);
        if finding.place.outdated {
            let edit = || {
                self.edit_of(&finding.place.path, &finding.place)
                    .filter(|edit| self.may_hold(finding, edit))
            };
            let place = named.or_else(edit).unwrap_or(finding.place.clone());
            let former = std::mem::replace(&mut finding.place, place).path;
            // A failure that now shows in an unchanged file is still caused by the changed one.
            if self.change.file(&finding.place.path).is_none()
                && self.change.file(&former).is_some()
                && finding.raised_for.is_empty()
            {
                finding.raised_for.push(former);
            }
            finding.outside = !finding.place.outdated && !self.is_in_change(finding);
        }
    }

    fn is_in_change(&self, finding: &Finding) -> bool {
        finding.paths().any(|path| self.change.file(path).is_some())
    }

    fn moved_to(&self, sighting: &Sighting, mut finding: Finding) -> (Finding, CodeStatus) {
        // The same code in other surroundings may be other code, so it is only a hint for a verifier.
        if sighting.rank.0 == Likeness::SameCodeOnly {
            finding.place = Place { outdated: true, ..sighting.place.clone() };
            let status = if finding.state == FindingState::Fixed {
                CodeStatus::Mended
            } else {
                CodeStatus::Changed
            };
            return (Finding { suggestion: None, outside: false, ..finding }, status);
        }
        finding.suggestion.take_if(|_| finding.place.code != sighting.place.code);
        (finding.scope, finding.place) =
            (self.stamper.scope(&sighting.place), sighting.place.clone());
        let is_edited =
            |place: &Place| self.change.edits(&place.path, &self.code.surroundings(place));
        // Against the same base, a line can leave the diff's context while its cause stays.
        let left_the_diff = sighting.was_in_diff == Some(true)
            && !self.stamper.has_same_base(&finding)
            && !finding.places().any(is_edited);
        finding.outside = left_the_diff || !self.is_in_change(&finding);
        let status = self.stamper.status_in_place(&finding, sighting.was_in_diff.is_some());
        if finding.state == FindingState::Fixed && status == CodeStatus::Unchanged {
            self.stamper.stamp(&mut finding);
        }
        self.stamper.start_watching(&mut finding);
        (finding, status)
    }

    fn not_found(&self, finding: Finding) -> (Finding, CodeStatus) {
        let status = match finding.place.outdated {
            _ if finding.state == FindingState::Fixed => CodeStatus::Mended,
            false if self.stamper.is_removed(&finding) => CodeStatus::Removed,
            // A verifier has confirmed it without saying where it is now, and its file is the same.
            true if finding.is_open()
                && self.stamper.evidence_hashes(&finding).contains(&finding.evidence_hash) =>
            {
                CodeStatus::Unchanged
            }
            _ => CodeStatus::Changed,
        };
        (Finding { place: self.last_known_place(&finding), suggestion: None, ..finding }, status)
    }

    fn last_known_place(&self, finding: &Finding) -> Place {
        let path = self.new_path(&finding.place.path).to_owned();
        // A verifier is shown the lines around its number, so those of an edit of it are best.
        let edit = self.edit_of(&path, &finding.place).filter(|edit| self.may_hold(finding, edit));
        let (line, end_line) = edit.map_or((finding.place.line, finding.place.end_line), |edit| {
            (edit.line, edit.end_line)
        });
        Place { path, line, end_line, outdated: true, ..finding.place.clone() }
    }

    /// `finding` with its further places and its evidence where they are now.
    fn follow_citations(&self, finding: &Finding) -> Finding {
        let mut finding = finding.clone();
        for place in finding.also.iter_mut().chain(&mut finding.evidence) {
            let nearest = self.copies(self.new_path(&place.path), place).into_iter().next();
            *place = nearest.unwrap_or(Place { outdated: true, ..place.clone() });
        }
        for path in &mut finding.raised_for {
            *path = self.new_path(path).to_owned();
        }
        finding
    }

    /// Code that has left its file is looked for in the files `among`, or else in the whole change.
    fn sightings(&self, finding: &Finding, among: Option<&[&str]>) -> Vec<Sighting> {
        let (old, path) = (&finding.place, self.new_path(&finding.place.path));
        let is_there = self.file(path).new_text().is_some();
        let mut copies = match old.anchor {
            Anchor::DeletedFile if is_there => Vec::new(),
            // There is no text to look for, so the place stays as it is.
            Anchor::DeletedFile | Anchor::Unfound => vec![old.clone()],
            _ if old.code.trim().is_empty() => vec![old.clone()],
            Anchor::Exact | Anchor::Removed => self.copies(path, old),
        };
        let is_movable = !is_there || squeeze(&old.code).len() >= MOVABLE_CHARS;
        let in_place = copies.iter().any(|copy| self.stamper.scope(copy) == finding.scope);
        if !in_place && is_movable && finding.state != FindingState::Fixed {
            let paths = among.map_or_else(|| self.files_that_may_hold(&old.code), <[_]>::to_vec);
            copies.extend(
                self.copies_in_diffs(&paths, old).into_iter().filter(|copy| copy.path != path),
            );
        }
        let sighting = |place: Place| {
            let here = Finding { place: Place { outdated: false, ..place }, ..finding.clone() };
            let hashes = self.stamper.evidence_hashes(&here);
            let was_in_diff = hashes
                .iter()
                .position(|hash| *hash == finding.evidence_hash)
                .map(|index| index == 1);
            let likeness = match (here.place.path == path, was_in_diff) {
                (true, Some(_)) => Likeness::AsJudged,
                (true, None) if self.stamper.scope(&here.place) == finding.scope => {
                    Likeness::SameDefinition
                }
                (false, Some(_)) => Likeness::AsJudgedInAnotherFile,
                _ if self.may_hold(finding, &here.place) => Likeness::SameCodeOnly,
                _ => return None,
            };
            Some(Sighting {
                rank: (likeness, here.place.line.abs_diff(old.line)),
                place: here.place,
                was_in_diff,
            })
        };
        copies.into_iter().filter_map(sighting).collect()
    }

    /// Whether `place` can be where `finding` went. While its own definition still stands, like code
    /// in another one is other code.
    fn may_hold(&self, finding: &Finding, place: &Place) -> bool {
        let home = self.new_path(&finding.place.path);
        (place.path == home && self.stamper.scope(place) == finding.scope)
            || !self.file(home).has_line(&finding.scope)
    }

    /// The copies of the code of `place` in the file `path`, nearest first.
    fn copies(&self, path: &str, place: &Place) -> Vec<Place> {
        let file = self.file(path);
        let Some(text) = file.new_text() else { return Vec::new() };
        let nearest = file
            .copies(&place.code)
            .into_iter()
            .k_smallest_by_key(MAX_COPIES, |lines| lines.start().abs_diff(place.line));
        nearest.map(|lines| place_at(path, text, lines, place.anchor)).collect()
    }

    /// The copies of the code of `place` in the diffs of the files `paths`.
    fn copies_in_diffs(&self, paths: &[&str], place: &Place) -> Vec<Place> {
        // The search reads files before they are masked.
        let word = place
            .code
            .split(MASK)
            .flat_map(words)
            .max_by_key(|word| word.len())
            .unwrap_or_default();
        let has_word = |bytes: &[u8]| memchr::memmem::find(bytes, word.as_bytes()).is_some();
        let with_word = self.change.snapshot.scan(paths, has_word, |path, _| path.to_owned());
        let copies = with_word.iter().flat_map(|path| self.copies(path, place));
        copies.filter(|copy| self.file(&copy.path).in_diff(copy.line)).collect()
    }

    /// Some changed files, among them all that have a copy of `code`.
    fn files_that_may_hold(&self, code: &str) -> Vec<&str> {
        let (files, code) = (&self.change.files, without_layout(code));
        let index = self.whole_change.get(|| {
            QuoteIndex::from_lines((0..).zip(files).filter_map(|(at, file)| {
                let text = self.change.snapshot.read(Side::New, &file.path).ok()?;
                Some((at, without_layout(text.as_str())))
            }))
        });
        let likely: Vec<usize> = match index.filter(|_| !code.is_empty()) {
            Some(index) => {
                index.find(&code).iter().map(|it| *it.start() as usize).dedup().collect()
            }
            None => (0..files.len()).collect(),
        };
        let likely = likely.into_iter().map(|at| &files[at]);
        likely.filter(|file| file.kind != ChangeKind::Deleted).map(|file| &*file.path).collect()
    }

    /// The lines of the file `path` that look most like an edit of the code of `place`, if any do.
    fn edit_of(&self, path: &str, place: &Place) -> Option<Place> {
        let file = self.file(path);
        let lines = resembling(file.new_text()?, &place.code, place.line, EDITED_LINE_LIKENESS)?;
        Some(place_at(path, file.new_text()?, lines, place.anchor))
    }

    /// Where the file that was at `path` is now.
    fn new_path<'a>(&'a self, path: &'a str) -> &'a str {
        self.change.renamed_to(path).filter(|_| self.change.file(path).is_none()).unwrap_or(path)
    }
}
