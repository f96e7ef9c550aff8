//! Tells a Slack-compatible webhook of new findings.

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use itertools::Itertools;
use serde_json::json;
use url::Url;

use super::Tracker;
use crate::github::{clipped, variable};
use crate::render::{counted, location, plain};
use crate::report::{Failure, FailureKind, Finding, Report, Severity};

const VARIABLE: &str = "AGENT_REVIEW_SLACK_WEBHOOK";
const MOST_LISTED: usize = 10;

pub struct Webhook {
    /// A credential: no message may show it.
    url: Url,
    least: Severity,
}

impl Webhook {
    pub fn from_env(least: Severity) -> Result<Option<Self>> {
        let Some(text) = variable(VARIABLE) else { return Ok(None) };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        Ok(Some(Self {
            url: url.with_context(|| format!("{VARIABLE} is not an https:// address"))?,
            least,
        }))
    }

    /// Sends one message, if any of `new` is severe enough.
    pub async fn send(
        &self,
        tracker: &Tracker<'_>,
        report: &Report,
        new: &[&Finding],
    ) -> Result<(), Failure> {
        let severe = new.iter().filter(|finding| finding.severity >= self.least).collect_vec();
        if severe.is_empty() {
            return Ok(());
        }
        let host = &tracker.client.host;
        let line = |finding: &&&Finding| {
            if tracker.hides(finding) {
                return format!(
                    "• *{}* <{}|A security finding>",
                    finding.severity,
                    tracker.scanning_url()
                );
            }
            let place = &finding.place;
            let link = host.permalink(
                report.subject.head.as_deref().unwrap_or_default(),
                &place.path,
                place.line,
                place.end_line,
            );
            format!(
                "• *{}* {} (<{link}|{}>)",
                finding.severity,
                escape(&finding.title),
                escape(&location(place))
            )
        };
        let heading = format!(
            "The audit of <{}|{}> has {}:",
            host.repository_url(),
            host.repository,
            counted(severe.len(), "new finding")
        );
        let rest = (severe.len() > MOST_LISTED)
            .then(|| format!("and {} more", severe.len() - MOST_LISTED));
        let text = [heading]
            .into_iter()
            .chain(severe.iter().take(MOST_LISTED).map(line))
            .chain(rest)
            .join("\n");

        let body = json!({ "text": text, "unfurl_links": false, "unfurl_media": false });
        let post = async || {
            let client = reqwest::Client::builder().timeout(Duration::from_secs(20)).build()?;
            client.post(self.url.clone()).json(&body).send().await?.error_for_status()
        };
        let may_pass = |error: &reqwest::Error| {
            error.is_connect()
                || error.status().is_some_and(|status| status.is_server_error() || status == 429)
        };
        post.retry(ExponentialBuilder::new().with_max_times(2)).when(may_pass).await.map(drop).map_err(|error| {
            let why = error.without_url();
            Failure::new(FailureKind::Posting, format!("Could not send the alert ({why}). Check {VARIABLE}; the next audit tries again"))
        })
    }
}

/// Slack reads `<…>` as a link or a mention, and its look-alikes read `@name` as one.
fn escape(text: &str) -> String {
    let text = plain(clipped(text, 200));
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("://", ":\u{200b}//")
}
