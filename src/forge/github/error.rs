//! GitHub's errors, worded so that the user knows what to change.

use std::time::Duration;

use http::HeaderMap;
use itertools::Itertools;
use serde_json::Value;

use super::traits::TRAITS;
use crate::forge::error::{Remedy, UNNAMED_WAIT, short_cause};
use crate::forge::{ForgeError, ForgeErrorKind};

/// A permission of the token, shown as a workflow spells it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Permission {
    #[strum(to_string = "contents: read")]
    ReadContents,
    #[strum(to_string = "contents: write")]
    WriteContents,
    #[strum(to_string = "issues: read")]
    ReadIssues,
    #[strum(to_string = "issues: write")]
    WriteIssues,
    #[strum(to_string = "pull-requests: read")]
    ReadPullRequests,
    #[strum(to_string = "pull-requests: write")]
    WritePullRequests,
    #[strum(to_string = "security-events: write")]
    WriteSecurityEvents,
    #[strum(to_string = "statuses: write")]
    WriteStatuses,
}

/// `needs` is the permission to name if GitHub refused.
pub fn from_octocrab(error: octocrab::Error, needs: Permission) -> ForgeError {
    let (kind, cause) = match error {
        octocrab::Error::GitHub { source, .. } => refusal(*source),
        octocrab::Error::Json { source, .. } => (ForgeErrorKind::Malformed, source.to_string()),
        octocrab::Error::Serde { source, .. } => (ForgeErrorKind::Malformed, source.to_string()),
        // octocrab's own text is a variant's name and a backtrace. The cause is at the end of the chain.
        other => (ForgeErrorKind::Unanswered, anyhow::Error::new(other).root_cause().to_string()),
    };
    explain(kind, cause.trim_end(), needs)
}

fn refusal(answer: octocrab::GitHubError) -> (ForgeErrorKind, String) {
    let headers = answer.headers.unwrap_or_default();
    // A gateway's error page is HTML, and says no more than its status.
    let message = Value::from(Some(answer.message).filter(|text| !text.starts_with('<')));
    let causes = causes([&message].into_iter().chain(answer.errors.iter().flatten()));
    let is_limited = headers.contains_key("retry-after")
        || number(&headers, "x-ratelimit-remaining") == Some(0)
        || causes.to_lowercase().contains("rate limit");
    let kind = match answer.status_code.as_u16() {
        401 => ForgeErrorKind::BadToken,
        429 => rate_limited(&headers),
        403 if is_limited => rate_limited(&headers),
        403 => ForgeErrorKind::Forbidden,
        404 => ForgeErrorKind::NotFound,
        408 | 500.. => ForgeErrorKind::Unanswered,
        _ => ForgeErrorKind::Rejected,
    };
    let request_id = headers.get("x-github-request-id").and_then(|id| id.to_str().ok());
    let request = request_id.map(|id| format!(" [request {id}]")).unwrap_or_default();
    (kind, format!("{} {causes}{request}", answer.status_code.as_str()))
}

/// Reads the `errors` of a GraphQL answer, which come with status 200.
pub fn from_graphql(errors: &[Value], headers: &HeaderMap, needs: Permission) -> ForgeError {
    let kind = match errors.first().and_then(|error| error["type"].as_str()) {
        Some("RATE_LIMITED" | "RATE_LIMIT") => rate_limited(headers),
        Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => ForgeErrorKind::Forbidden,
        Some("NOT_FOUND") => ForgeErrorKind::NotFound,
        _ => ForgeErrorKind::Rejected,
    };
    explain(kind, &causes(errors.iter()), needs)
}

pub fn explain(kind: ForgeErrorKind, cause: &str, needs: Permission) -> ForgeError {
    let remedy = Remedy {
        host: &TRAITS,
        needs: &format!("`{needs}`"),
        where_given: " under `permissions:`",
        address_variable: "GITHUB_API_URL",
    };
    ForgeError::explained(kind, cause, remedy)
}

fn rate_limited(headers: &HeaderMap) -> ForgeErrorKind {
    let until_reset = || {
        number(headers, "x-ratelimit-remaining").filter(|&remaining| remaining == 0)?;
        let now = jiff::Timestamp::now().as_second().unsigned_abs();
        Some(number(headers, "x-ratelimit-reset")?.saturating_sub(now) + 1)
    };
    let seconds = number(headers, "retry-after").or_else(until_reset);
    ForgeErrorKind::RateLimited(seconds.map_or(UNNAMED_WAIT, Duration::from_secs))
}

fn number(headers: &HeaderMap, name: &str) -> Option<u64> {
    headers.get(name)?.to_str().ok()?.parse().ok()
}

/// `errors` on one line. Some routes list them as strings, and others as objects.
fn causes<'a>(errors: impl Iterator<Item = &'a Value>) -> String {
    let texts = errors.filter_map(|cause| {
        cause.as_str().or(cause["message"].as_str()).or(cause["code"].as_str())
    });
    short_cause(&texts.unique().join(": "))
}

#[cfg(test)]
mod tests {
    use http_body_util::{BodyExt, Full};

    use super::*;

    fn error(status: u16, headers: &[(&'static str, &str)], body: &'static str) -> ForgeError {
        let head = headers
            .iter()
            .fold(http::Response::builder(), |head, (name, value)| head.header(*name, *value));
        let body = Full::from(body).map_err(|never| match never {}).boxed();
        let answer = octocrab::map_github_error(head.status(status).body(body).unwrap());
        from_octocrab(futures::executor::block_on(answer).unwrap_err(), Permission::WriteStatuses)
    }

    fn wait(error: ForgeError) -> u64 {
        let ForgeErrorKind::RateLimited(wait) = error.kind else {
            panic!("not a rate limit: {error}")
        };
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
        assert!(error(502, &[], "<html>").message.starts_with("GitHub did not answer (502)"));
    }
}
