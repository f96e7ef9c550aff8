//! What can go wrong with a request to a code host, and which of that is worth another attempt.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use itertools::Itertools;

use super::values::HostTraits;
use crate::report::{Failure, FailureKind};

/// A rate limit that lasts longer is reported instead of waited out.
const MAX_WAIT: Duration = Duration::from_secs(300);
/// The wait after a rate limit that names none. GitHub asks for it in
/// <https://docs.github.com/en/rest/using-the-rest-api/rate-limits-for-the-rest-api>.
pub const UNNAMED_WAIT: Duration = Duration::from_secs(60);
const MAX_CAUSE_CHARS: usize = 300;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ForgeError {
    pub kind: ForgeErrorKind,
    /// The cause and the next step, in the host's own terms.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ForgeErrorKind {
    BadToken,
    Forbidden,
    NotFound,
    /// With the time to wait.
    RateLimited(Duration),
    /// The request was understood and turned down, so sending it again cannot help.
    Rejected,
    /// No usable answer came. A write may still have taken effect.
    Unanswered,
    Malformed,
}

/// What a message tells the user to change.
pub struct Remedy<'a> {
    pub host: &'a HostTraits,
    /// What the token must have, as in "the scope `api`".
    pub needs: &'a str,
    /// Follows `needs` in "give it …", to say where that is done. It may be empty.
    pub where_given: &'a str,
    /// The variable with the address that was asked.
    pub address_variable: &'a str,
}

/// Whether a request may be sent again after its answer was lost.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeat {
    Safe,
    Never,
}

impl ForgeError {
    /// Words a failure with the host, the cause and the next step.
    pub(super) fn explained(kind: ForgeErrorKind, cause: &str, remedy: Remedy<'_>) -> Self {
        let Remedy { host, needs, where_given, address_variable } = remedy;
        let HostTraits { name, token_variable, .. } = host;
        let message = match kind {
            ForgeErrorKind::BadToken => format!(
                "{name} does not accept the token ({cause}): set {token_variable} to a valid one"
            ),
            ForgeErrorKind::Forbidden => {
                format!("{name} refused the token ({cause}): give it {needs}{where_given}")
            }
            ForgeErrorKind::NotFound => format!(
                "{name} found nothing ({cause}): check the name, and that the token has {needs}"
            ),
            ForgeErrorKind::RateLimited(wait) => format!(
                "{name}'s rate limit is used up: try again in {}",
                humantime::format_duration(wait)
            ),
            ForgeErrorKind::Rejected => format!("{name} rejected the request ({cause})"),
            ForgeErrorKind::Unanswered => {
                format!("{name} did not answer ({cause}): try again later")
            }
            ForgeErrorKind::Malformed => {
                format!("{name}'s answer was not understood ({cause}): check {address_variable}")
            }
        };
        Self { kind, message }
    }

    /// This error as the reason why `what` is missing from the host.
    pub fn posting(&self, what: &str) -> Failure {
        Failure::new(FailureKind::Posting, format!("Could not post {what}. {self}"))
    }
}

/// A host's own words for a failure, on one short line.
pub fn short_cause(text: &str) -> String {
    text.split_whitespace().join(" ").chars().take(MAX_CAUSE_CHARS).collect()
}

/// `None` if the host has no such thing, or hides it from the token.
pub fn if_found<T>(answer: Result<T, ForgeError>) -> Result<Option<T>, ForgeError> {
    match answer {
        Err(error) if error.kind == ForgeErrorKind::NotFound => Ok(None),
        answer => answer.map(Some),
    }
}

/// Waits out rate limits. After a lost answer it tries again only if that is safe, with pauses
/// of 0.5, 1.5 and 4.5 seconds.
pub async fn with_retries<T, F>(repeat: Repeat, attempt: impl FnMut() -> F) -> Result<T, ForgeError>
where
    F: Future<Output = Result<T, ForgeError>>,
{
    let pauses =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)).with_factor(3.0);
    let wait = |error: &ForgeError, pause: Option<Duration>| match error.kind {
        ForgeErrorKind::RateLimited(wait) if wait <= MAX_WAIT => pause.and(Some(wait)),
        ForgeErrorKind::Unanswered if repeat == Repeat::Safe => pause,
        _ => None,
    };
    attempt.retry(pauses).adjust(wait).await
}
