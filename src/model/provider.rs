//! The interface to a model service: one attempt at one reply. The caller retries and budgets.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use crate::report::{Failure, FailureKind};
use crate::settings::Effort;

#[async_trait]
pub trait Provider: Send + Sync {
    /// Sends `request` once. Dropping the future abandons the attempt.
    async fn attempt(
        &self,
        request: &Request<'_>,
        observer: &mut dyn AttemptObserver,
    ) -> Result<Reply, AttemptError>;

    /// Whether a request with `max_tokens: 0` writes its prompt to the cache.
    fn can_warm(&self) -> bool {
        true
    }

    /// A provider that keeps state between attempts makes a fresh one for each conversation.
    fn for_conversation(&self) -> Option<Arc<dyn Provider>> {
        None
    }

    /// How many requests one attempt can turn into. The budget reserves for each.
    fn most_requests(&self) -> u32 {
        1
    }
}

/// Is told about an attempt while it runs, so that a broken or abandoned one is still billed.
pub trait AttemptObserver: Send {
    /// The attempt's tokens so far. Each call replaces the last.
    fn tokens(&mut self, tokens: Tokens);
    /// A further piece of the model's prose.
    fn text(&mut self, piece: &str);
    /// The provider may have sent a further request whose tokens are unknown.
    fn uncounted_request(&mut self);
    /// The headers of the response, whatever its status. They may state rate limits.
    fn headers(&mut self, headers: &http::HeaderMap);
}

pub struct Request<'a> {
    pub effort: Effort,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    /// It ends with a user turn. Earlier turns never change, which would invalidate the model's
    /// thinking: <https://platform.claude.com/docs/en/build-with-claude/preserved-thinking>
    pub history: &'a [Turn],
    pub max_tokens: u32,
    /// No further request is expected, so caching its newest turn would cost more than it saves.
    pub is_likely_last: bool,
}

#[derive(Debug, Clone)]
pub enum Turn {
    User {
        results: Vec<ToolResult>,
        /// None of them is blank.
        parts: Vec<Part>,
    },
    /// The [`Reply::turn`] of a usable reply that was not empty.
    Assistant(Value),
}

/// A block of text in a user turn.
#[derive(Debug, Clone)]
pub struct Part {
    pub text: Arc<str>,
    /// Cache the prompt up to here, since other conversations share it.
    pub shared: bool,
}

impl Part {
    /// How many parts of a request may be `shared`. Claude allows four cache markers, and the
    /// latest turns take up to two.
    pub const MAX_SHARED: usize = 2;

    pub fn own(text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), shared: false }
    }

    pub fn shared(text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), shared: true }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// The JSON Schema of the input.
    pub schema: Value,
}

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Arguments that are not valid JSON arrive as a string.
    pub input: Value,
}

#[derive(Debug, Clone)]
pub struct ToolResult {
    pub call_id: String,
    pub text: String,
    pub is_error: bool,
}

#[derive(Debug, Clone)]
pub struct Reply {
    /// The assistant turn in the provider's own form, to be sent back untouched.
    pub turn: Value,
    pub text: String,
    /// Empty unless the turn is [`Stop::Finished`], since other turns may hold partial calls.
    pub calls: Vec<ToolCall>,
    pub stop: Stop,
}

impl Reply {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.text.trim().is_empty()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Stop {
    /// The turn is whole. Its calls, if any, may run.
    Finished,
    /// The service paused a long turn, and wants it sent back.
    Paused,
    /// Cut off at `max_tokens`.
    MaxTokens,
    /// The context window filled during the reply.
    ContextFull,
    /// The model declined, with the category if there is one.
    Refusal(Option<String>),
    /// The reply broke a schema, or has a stop reason that we do not know. None of it may be used.
    Unusable(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tokens {
    /// Prompt tokens that were neither read from the cache nor written to it.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write_5m: u64,
    pub cache_write_1h: u64,
    /// What the service says these tokens cost, if it says.
    pub charged_nanodollars: Option<u64>,
}

impl Tokens {
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write_5m + self.cache_write_1h
    }

    pub fn charged_usd(&self) -> Option<f64> {
        self.charged_nanodollars.map(|nanodollars| nanodollars as f64 / 1e9)
    }

    /// Estimates the tokens in this many bytes of code, erring high.
    pub fn in_bytes(bytes: usize) -> u64 {
        crate::report::typical_tokens(bytes) as u64
    }
}

#[derive(Debug, Clone)]
pub struct AttemptError {
    /// `RateLimit` and `Outage` are retried, `Account` stops the run, and `TooLong` splits the task.
    pub failure: Failure,
    pub retry_after: Option<Duration>,
    /// The service works, but is overloaded or limits our rate. That passes, if only after minutes.
    pub is_busy: bool,
    /// The request was sent and no complete answer came, so it may cost more than was reported.
    pub maybe_billed: bool,
}

impl AttemptError {
    /// A failure that cost nothing.
    pub fn new(kind: FailureKind, message: impl Into<String>) -> Self {
        let (failure, is_busy) = (Failure::new(kind, message), kind == FailureKind::RateLimit);
        Self { failure, retry_after: None, is_busy, maybe_billed: false }
    }
}
