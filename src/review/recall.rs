//! Brings earlier findings up to date with the code: where they are now, and whether their verdict holds.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use rayon::prelude::*;

use super::Reviewer;
use super::anchor::{place_at, resembling, squeeze};
use super::likeness::{NEARBY_LINES, same_scope};
use crate::plan::{in_scope, patch_digest};
use crate::repo::Side;
use crate::report::{Anchor, Finding, Memory, Place, Source, State, digest};

/// How far from a place an edit can still bear on it.
const REACH: u32 = 30;
/// How alike a line must be to count as an edit of the one that a finding quoted.
const EDITED_LINE_LIKENESS: f64 = 0.7;
/// The same, outside the finding's definition.
const MOVED_LINE_LIKENESS: f64 = 0.92;
/// A shorter shape is that of too many lines.
const DISTINCT_SHAPE: usize = 7;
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
    pub(super) fn recall_all(&self, memory: &Memory) -> Vec<(Finding, Standing)> {
        let earlier = memory.findings.values().collect_vec();
        let mut recalled: Vec<_> =
            earlier.par_iter().map(|finding| self.recall((*finding).clone())).collect();

        // A copy of its code that another finding already stood on is not where it moved to.
        let spot = |place: &Place| (place.path.clone(), place.line);
        let holding =
            earlier.iter().zip(&recalled).filter(|(_, (_, standing))| *standing == Standing::Holds);
        let taken: HashMap<_, _> =
            holding.map(|(before, (now, _))| (spot(&now.place), spot(&before.place))).collect();
        for (before, now) in earlier.into_iter().zip(&mut recalled) {
            if now.1 == Standing::Disturbed
                && taken.get(&spot(&now.0.place)).is_some_and(|other| *other != spot(&before.place))
            {
                *now = (before.clone(), Standing::Gone);
            }
        }
        recalled
    }

    fn recall(&self, earlier: Finding) -> (Finding, Standing) {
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
                match self.edited(&earlier).filter(|_| earlier.source == Source::Model) {
                    Some(place) => (place, Standing::Edited),
                    None => (earlier.place.clone(), Standing::Gone),
                }
            }
        };
        (finding.scope, finding.place) = (self.scope(&place), place);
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

    /// Whether `include` or `exclude` now hide it. It is then not this run's to judge, or to call fixed.
    pub(super) fn is_left_out(&self, finding: &Finding) -> bool {
        let is_hidden =
            |path: &String| self.change.file(path).is_some() && !in_scope(path, &self.settings);
        is_hidden(&finding.place.path) && finding.raised_for.iter().all(is_hidden)
    }

    /// A hash of all that a verdict on `finding` rests on, without line numbers.
    pub(super) fn basis(&self, finding: &Finding) -> String {
        let surroundings =
            finding.places().map(|place| match self.change.snapshot.read(Side::New, &place.path) {
                Ok(text) => text
                    .lines(self.neighbourhood(place))
                    .lines()
                    .map(str::trim_end)
                    .filter(|line| !line.is_empty())
                    .join("\n"),
                Err(_) => String::new(),
            });
        let causes = finding.raised_for.iter().filter_map(|path| self.change.file(path));
        let in_diff = self.files.get(&self.change, &finding.place.path).in_diff(finding.place.line);
        digest(
            surroundings
                .chain(causes.map(|file| patch_digest(&self.change, file)))
                .chain([in_diff.to_string()]),
        )
    }

    /// See [`Finding::scope`].
    pub(super) fn scope(&self, place: &Place) -> String {
        let Ok(text) = self.change.snapshot.read(Side::New, &place.path) else {
            return String::new();
        };
        let head =
            text.line(*self.code.enclosing(&place.path, place.line).start()).unwrap_or_default();
        let indent = |line: &str| line.len() - line.trim_start().len();
        match head.trim().is_empty() || indent(head) >= indent(&place.code) {
            true => String::new(),
            false => digest([squeeze(head)])[..4].to_owned(),
        }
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
            let found = self
                .files
                .get(&self.change, path)
                .present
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

    /// The lines that those of `earlier` were edited into, if any resemble them.
    fn edited(&self, earlier: &Finding) -> Option<Place> {
        let place = &earlier.place;
        let path = self.change.renamed_to(&place.path).unwrap_or(&place.path);
        let text = self.change.snapshot.read(Side::New, path).ok()?;
        // Renaming its variables leaves only the shape of a line.
        let shape = |code: &str| {
            let marks = code
                .trim()
                .chars()
                .map(|mark| if mark.is_alphanumeric() || mark == '_' { 'a' } else { mark });
            marks.dedup().collect::<String>()
        };
        let wanted = Some(shape(&place.code)).filter(|shape| shape.len() >= DISTINCT_SHAPE);
        let extra_lines = place.end_line.saturating_sub(place.line);
        let near = place.line.saturating_sub(NEARBY_LINES).max(1)..=place.line + NEARBY_LINES;
        let near = near
            .sorted_by_key(|line| line.abs_diff(place.line))
            .map(|line| line..=line + extra_lines);
        let renamed = near.filter(|lines| Some(shape(&text.lines(lines.clone()))) == wanted);
        let at = |lines| place_at(path, &text, lines, place.anchor);
        let alike = |likeness| resembling(&text, &place.code, place.line, likeness);
        // Elsewhere in the file, a line that is merely similar is another line.
        let mut similar = alike(EDITED_LINE_LIKENESS).into_iter().chain(renamed).map(at);
        let in_scope = similar.find(|now| {
            same_scope(
                earlier,
                &Finding { scope: self.scope(now), place: now.clone(), ..Finding::default() },
            )
        });
        in_scope.or_else(|| alike(MOVED_LINE_LIKENESS).map(at))
    }
}
