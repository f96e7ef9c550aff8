//! Brings earlier findings up to date with the code: where they are now, and whether their verdict holds.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::Reviewer;
use super::anchor::{Haystack, place_at, squeeze};
use crate::plan::{in_scope, patch_digest};
use crate::repo::Side;
use crate::report::{Anchor, Finding, Place, Source, State, digest};

/// How far from a place an edit can still bear on it.
const REACH: u32 = 30;
/// How alike a line must be to count as an edit of the one that a finding quoted.
const EDITED_LINE_LIKENESS: f64 = 0.7;
/// Code this long is the same code, when it turns up in another file.
const MOVABLE_CHARS: usize = 24;

/// What has happened to an earlier finding's code.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Standing {
    /// Nothing that its verdict rests on has changed.
    Holds,
    /// The code around it, or its evidence, changed.
    Disturbed,
    /// Its own lines were edited.
    Edited,
    /// Its lines are gone.
    Gone,
    /// It no longer concerns any file under review.
    Outside,
}

impl Standing {
    /// Its place says where the code once was.
    pub fn is_lost(self) -> bool {
        matches!(self, Self::Gone | Self::Outside)
    }
}

impl Reviewer {
    pub(super) fn recall(&self, earlier: Finding) -> (Finding, Standing) {
        let mut finding = earlier.clone();
        let follow = |place: &Place| self.sightings(place).into_iter().next();
        finding.also = earlier.also.iter().filter_map(follow).collect();
        finding.evidence = earlier.evidence.iter().filter_map(follow).collect();

        // Of several copies of the code, the one in the same surroundings is the one that was meant.
        let at = |place: &Place| Finding { place: place.clone(), ..finding.clone() };
        let sightings = self.sightings(&earlier.place);
        let undisturbed =
            sightings.iter().take(20).find(|place| self.basis(&at(place)) == earlier.basis);
        let (place, standing) = match (undisturbed, sightings.first()) {
            (Some(place), _) => (place.clone(), Standing::Holds),
            (None, Some(place)) => (place.clone(), Standing::Disturbed),
            (None, None) => {
                match self.edited(&earlier.place).filter(|_| earlier.source == Source::Model) {
                    Some(place) => (place, Standing::Edited),
                    None => (earlier.place.clone(), Standing::Gone),
                }
            }
        };
        finding.place = place;
        let under_review =
            |path: &String| self.change.file(path).is_some() && in_scope(path, &self.settings);
        let matters =
            finding.places().map(|place| &place.path).chain(&finding.raised_for).any(under_review);
        let standing = if matters { standing } else { Standing::Outside };

        match standing {
            // A closed finding keeps what it was judged on, so that it is known again if that returns.
            _ if earlier.state == State::Fixed && standing != Standing::Holds => {
                (earlier, standing)
            }
            Standing::Gone | Standing::Outside => (earlier, standing),
            Standing::Edited => (Finding { suggestion: None, ..finding }, standing),
            Standing::Holds | Standing::Disturbed => (finding, standing),
        }
    }

    /// A hash of all that a verdict on `finding` rests on, without line numbers.
    pub(super) fn basis(&self, finding: &Finding) -> String {
        let surroundings = [&finding.place].into_iter().chain(&finding.evidence).map(|place| {
            match self.change.snapshot.read(Side::New, &place.path) {
                Ok(text) => text
                    .lines(self.neighbourhood(place))
                    .lines()
                    .map(str::trim_end)
                    .filter(|line| !line.is_empty())
                    .join("\n"),
                Err(_) => String::new(),
            }
        });
        let causes = finding.raised_for.iter().filter_map(|path| self.change.file(path));
        let hunks = self
            .change
            .file(&finding.place.path)
            .map(|file| self.change.hunks(file))
            .unwrap_or_default();
        let in_diff = hunks.iter().any(|hunk| hunk.new_range().contains(&finding.place.line));
        digest(
            surroundings
                .chain(causes.map(|file| patch_digest(&self.change, file)))
                .chain([in_diff.to_string()]),
        )
    }

    /// The definition around `place`, or as much of it as is near.
    pub(super) fn neighbourhood(&self, place: &Place) -> RangeInclusive<u32> {
        let enclosing = self.code.enclosing(&place.path, place.line);
        let first =
            (*enclosing.start()).clamp(place.line.saturating_sub(REACH).max(1), place.line.max(1));
        first..=(*enclosing.end()).clamp(place.end_line, place.end_line.saturating_add(REACH))
    }

    /// Every place that now holds the same code, nearest first.
    fn sightings(&self, place: &Place) -> Vec<Place> {
        let path = self.change.renamed_to(&place.path).unwrap_or(&place.path);
        let code = squeeze(&place.code);
        let exists = self.change.snapshot.read(Side::New, path).is_ok();
        match place.anchor {
            Anchor::DeletedFile if exists => return Vec::new(),
            Anchor::DeletedFile | Anchor::Unfound => return vec![place.clone()],
            // There is no text to look for: a blank line, or a check on a file that cannot be read.
            _ if code.is_empty() => return vec![place.clone()],
            Anchor::Exact | Anchor::Removed => {}
        }
        let within = |path: &str| {
            let Ok(text) = self.change.snapshot.read(Side::New, path) else { return Vec::new() };
            let found = Haystack::of(&text)
                .find(&code)
                .into_iter()
                .map(|lines| place_at(path, &text, lines, place.anchor));
            found
                .filter(|found| squeeze(&found.code) == code)
                .sorted_by_key(|found| found.line.abs_diff(place.line))
                .collect()
        };
        let here = within(path);
        if !here.is_empty() || (exists && code.len() < MOVABLE_CHARS) {
            return here;
        }
        let probe =
            place.code.lines().map(str::trim).max_by_key(|line| line.len()).unwrap_or_default();
        let changed = self.change.files.iter().map(|file| file.path.as_str()).collect_vec();
        let mentions = |bytes: &[u8]| memchr::memmem::find(bytes, probe.as_bytes()).is_some();
        let elsewhere = self.change.snapshot.scan(&changed, mentions, |path, _| path.to_owned());
        let moved =
            elsewhere.iter().flat_map(|path| within(path)).filter(|found| self.is_added(found));
        moved.exactly_one().into_iter().collect()
    }

    fn is_added(&self, place: &Place) -> bool {
        let hunks =
            self.change.file(&place.path).map(|file| self.change.hunks(file)).unwrap_or_default();
        hunks
            .iter()
            .flat_map(|hunk| &hunk.lines)
            .any(|line| line.new == Some(place.line) && line.old.is_none())
    }

    /// The lines that most resemble those of `place`, if any do.
    fn edited(&self, place: &Place) -> Option<Place> {
        let path = self.change.renamed_to(&place.path).unwrap_or(&place.path);
        let text = self.change.snapshot.read(Side::New, path).ok()?;
        let (code, extra_lines) = (squeeze(&place.code), place.end_line.saturating_sub(place.line));
        let likeness = |line: u32| {
            strsim::sorensen_dice(&code, &squeeze(&text.lines(line..=line + extra_lines)))
        };
        let nearby = (1..=text.line_count())
            .sorted_by_key(|line| std::cmp::Reverse(line.abs_diff(place.line)))
            .tail(2_000);
        let (line, best) =
            nearby.map(|line| (line, likeness(line))).max_by(|a, b| a.1.total_cmp(&b.1))?;
        (best >= EDITED_LINE_LIKENESS)
            .then(|| place_at(path, &text, line..=line + extra_lines, place.anchor))
    }
}
