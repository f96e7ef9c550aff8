//! What can go wrong with a request to GitHub, worded so that the user knows what to change.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use itertools::Itertools;
use serde_json::Value;

use crate::report::{Failure, FailureKind};

/// GitHub asks for this wait after a secondary limit that names none.
const UNNAMED_WAIT: Duration = Duration::from_secs(60);
const LONGEST_MESSAGE: usize = 300;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub does not accept the token ({0}): set GITHUB_TOKEN to a valid one")]
    BadToken(String),
    #[error("GitHub refused the token ({message}): give it `{needs}` under `permissions:`")]
    Forbidden { needs: Permission, message: String },
    #[error("GitHub found nothing ({message}): check the name, and that the token has `{needs}`")]
    NotFound { needs: Permission, message: String },
    #[error("GitHub's rate limit is used up: try again in {}", humantime::format_duration(*wait))]
    RateLimited { wait: Duration },
    /// The request was understood and turned down, so sending it again cannot help.
    #[error("GitHub rejected the request ({0})")]
    Rejected(String),
    /// No usable answer came. A write may still have taken effect.
    #[error("GitHub did not answer ({0}): try again later")]
    Unanswered(String),
    #[error("GitHub's answer was not understood ({0}): check GITHUB_API_URL")]
    Malformed(String),
}

/// A permission of the token, shown as a workflow spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Permission {
    #[strum(to_string = "contents: read")]
    ReadContents,
    #[strum(to_string = "contents: write")]
    WriteContents,
    #[strum(to_string = "issues: write")]
    Issues,
    #[strum(to_string = "pull-requests: read")]
    ReadPullRequests,
    #[strum(to_string = "pull-requests: write")]
    PullRequests,
    #[strum(to_string = "security-events: write")]
    SecurityEvents,
    #[strum(to_string = "statuses: write")]
    Statuses,
}

impl Error {
    /// Reads an HTTP answer that is not a success.
    pub(super) fn of_answer(
        status: StatusCode,
        headers: &HeaderMap,
        body: &str,
        needs: Permission,
    ) -> Self {
        let answer = serde_json::from_str(body).unwrap_or(Value::Null);
        let request_id = headers.get("x-github-request-id").and_then(|id| id.to_str().ok());
        let message = [status.as_str(), &causes(&answer)]
            .into_iter()
            .chain(request_id.map(|id| format!("[request {id}]")).as_deref())
            .filter(|part| !part.is_empty())
            .join(" ");
        let limited = headers.contains_key("retry-after")
            || number(headers, "x-ratelimit-remaining") == Some(0)
            || message.to_lowercase().contains("rate limit");
        match status.as_u16() {
            401 => Self::BadToken(message),
            429 => Self::rate_limited(headers),
            403 if limited => Self::rate_limited(headers),
            403 => Self::Forbidden { needs, message },
            404 => Self::NotFound { needs, message },
            408 | 500.. => Self::Unanswered(message),
            _ => Self::Rejected(message),
        }
    }

    /// Reads the `errors` of a GraphQL answer, which come with status 200.
    pub(super) fn of_graphql(answer: &Value, headers: &HeaderMap, needs: Permission) -> Self {
        let message = causes(answer);
        match answer["errors"][0]["type"].as_str() {
            Some("RATE_LIMITED" | "RATE_LIMIT") => Self::rate_limited(headers),
            Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => Self::Forbidden { needs, message },
            Some("NOT_FOUND") => Self::NotFound { needs, message },
            _ => Self::Rejected(message),
        }
    }

    fn rate_limited(headers: &HeaderMap) -> Self {
        let until_reset = || {
            number(headers, "x-ratelimit-remaining").filter(|&remaining| remaining == 0)?;
            let now = jiff::Timestamp::now().as_second().unsigned_abs();
            Some(number(headers, "x-ratelimit-reset")?.saturating_sub(now) + 1)
        };
        let seconds = number(headers, "retry-after").or_else(until_reset);
        Self::RateLimited { wait: seconds.map_or(UNNAMED_WAIT, Duration::from_secs) }
    }

    /// This error as the reason why `what` is missing from GitHub.
    pub fn posting(&self, what: &str) -> Failure {
        Failure::new(FailureKind::Posting, format!("Could not post {what}. {self}"))
    }
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// `message` and `errors` on one line. Some routes list errors as strings, others as objects.
fn causes(answer: &Value) -> String {
    let errors = answer["errors"].as_array().into_iter().flatten();
    let texts = std::iter::once(answer).chain(errors).filter_map(|cause| {
        cause.as_str().or(cause["message"].as_str()).or(cause["code"].as_str())
    });
    texts.unique().join(": ").split_whitespace().join(" ").chars().take(LONGEST_MESSAGE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(status: u16, headers: &[(&'static str, &str)], body: &str) -> Error {
        let headers = headers
            .iter()
            .map(|(name, value)| (http::HeaderName::from_static(name), value.parse().unwrap()))
            .collect();
        Error::of_answer(status.try_into().unwrap(), &headers, body, Permission::Statuses)
    }

    fn wait(error: Error) -> u64 {
        let Error::RateLimited { wait } = error else { panic!("not a rate limit: {error}") };
        wait.as_secs()
    }

    #[test]
    fn a_rate_limit_says_how_long_to_wait() {
        assert_eq!(wait(error(403, &[("retry-after", "7")], "")), 7);
        assert_eq!(wait(error(403, &[], r#"{"message":"a secondary rate limit"}"#)), 60);
        let reset = (jiff::Timestamp::now().as_second() + 900).to_string();
        let used_up = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
        assert!((890..=901).contains(&wait(error(429, &used_up, ""))));
    }

    #[test]
    fn both_shapes_of_422_and_an_html_502_are_read() {
        let strings = r#"{"message":"Unprocessable","errors":["Line could not be resolved"]}"#;
        let objects = r#"{"message":"Validation Failed","errors":[{"message":"too long"}]}"#;
        assert!(error(422, &[], strings).to_string().contains("Line could not be resolved"));
        assert!(error(422, &[], objects).to_string().contains("Validation Failed: too long"));
        assert!(matches!(error(502, &[], "<html>"), Error::Unanswered(text) if text == "502"));
    }
}
