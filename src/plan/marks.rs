//! What a run leaves for the next about a file that it could not review in full: the parts that are
//! done, a review that a limit hurried, and failures that were paid for.
//!
//! Each mark is a fingerprint, so it lapses when the file, or anything that its review depends on,
//! changes. Those about limits lapse with the limits too.

use super::fingerprint::depending_on;
use super::task::Piece;
use crate::model::Model;
use crate::report::{FailureKind, Fingerprint, digest, mark_key};
use crate::settings::Settings;

/// After this many paid failures, no more is paid for a file's review or a finding's verdict.
pub const LAST_TRY: u32 = 3;
/// The failures that the same run is likely to meet again, and how to get past each.
const LASTING: [(FailureKind, &str); 5] = [
    (FailureKind::NoAnswer, "the model gave no usable report. Try a stronger --model"),
    (FailureKind::Refusal, "the model refused. Try another --model"),
    (FailureKind::TooLong, "it does not fit the context window. Use a --model with a larger one"),
    (FailureKind::Timeout, "it needs more time than a run has. Raise --timeout"),
    (FailureKind::Budget, "it needs more than a run's budget. Raise --max-cost"),
];

/// A key and its value.
pub type Mark = (String, Fingerprint);

/// What a mark says of the failures that earlier runs paid for.
pub struct PaidFailures {
    pub tries: u32,
    /// That of the last one.
    pub kind: FailureKind,
    /// The cause, and how to get past it.
    pub advice: &'static str,
}

pub struct Marks {
    limits: String,
    /// What stands for each extra reviewer in a key.
    reviewers: Vec<String>,
}

impl Marks {
    pub fn new(settings: &Settings) -> Self {
        let Settings { max_turns, max_tool_calls, timeout, max_cost, max_unpriced_tokens, .. } =
            settings;
        let Model { context_window, max_output, .. } = Model::named(&settings.model, settings);
        let fallback = settings.fallback_model.as_deref().unwrap_or_default();
        let (seconds, usd, task_tokens) = (timeout.0.as_secs(), max_cost.0, settings.task_tokens);
        let limits = format!(
            "{max_turns} {max_tool_calls} {seconds} {usd} {max_unpriced_tokens} {task_tokens} {context_window} {max_output} {fallback}"
        );
        // The position of a folder's reviewer depends on which other folders the change touches.
        let reviewers = settings.reviewers.iter().zip(1..).map(|(reviewer, number): (_, u32)| {
            if reviewer.folder.is_empty() { number.to_string() } else { digest([&*reviewer.name]) }
        });
        Self { limits, reviewers: reviewers.collect() }
    }

    /// What stands in for `fingerprint` after a review that was as good as these limits allow.
    pub fn hurried(&self, fingerprint: &Fingerprint) -> Fingerprint {
        depending_on(fingerprint, &self.limits)
    }

    /// Says that `piece` is done, for this extra `reviewer` or for the general one.
    pub fn part(
        &self,
        path: &str,
        fingerprint: &Fingerprint,
        reviewer: Option<usize>,
        piece: &Piece,
    ) -> Mark {
        let Piece { positions, bytes, .. } = piece;
        let key = mark_key(
            path,
            &format!("part {} {}", reviewer.map_or("0", |it| &self.reviewers[it]), positions.start),
        );
        (key, depending_on(fingerprint, &format!("{} {bytes}", positions.end)))
    }

    pub fn failure_key(path: &str) -> String {
        mark_key(path, "failed")
    }

    /// Says that the work has failed `tries` times. `None` for a `kind` of failure that may well pass.
    pub fn failure(
        &self,
        fingerprint: &Fingerprint,
        kind: FailureKind,
        tries: u32,
    ) -> Option<Fingerprint> {
        let index = LASTING.iter().position(|(lasting, _)| *lasting == kind)?;
        Some(depending_on(fingerprint, &format!("{} {index} {tries}", self.limits)))
    }

    /// Reads the `stored` mark. `None` if it has lapsed.
    pub fn failures(
        &self,
        fingerprint: &Fingerprint,
        stored: &Fingerprint,
    ) -> Option<PaidFailures> {
        let mut all = itertools::iproduct!(1..=LAST_TRY, LASTING);
        let (tries, (kind, advice)) = all.find(|(tries, (kind, _))| {
            self.failure(fingerprint, *kind, *tries).as_ref() == Some(stored)
        })?;
        Some(PaidFailures { tries, kind, advice })
    }
}
