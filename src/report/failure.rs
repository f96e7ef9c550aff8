//! Why work that was meant to happen did not.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: FailureKind,
    /// The cause and the next step, in one line.
    pub message: String,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    /// `--max-cost` or the token budget was reached.
    Budget,
    /// `--timeout` passed.
    Timeout,
    /// A signal, or the stop button.
    Cancelled,
    /// The service refused the key, the account or the model. No request can succeed.
    Account,
    /// The service still limited our rate after every retry.
    RateLimit,
    /// The service was down, overloaded or out of reach after every retry.
    Outage,
    /// The service called our request invalid.
    BadRequest,
    /// The prompt does not fit the model's context window.
    TooLong,
    /// The model declined to answer.
    Refusal,
    /// The model gave no usable report within its turns.
    NoAnswer,
    /// A file could not be read as text, or is past a size limit.
    Unreadable,
    /// A program or server that the run depends on did not work.
    Program,
    /// The result could not be posted.
    Posting,
    /// A shard's report is missing or belongs to another run.
    Shard,
    /// The run only updated a pull request, whose latest push awaits its review.
    Pending,
}
