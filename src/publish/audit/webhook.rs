//! Tells a Slack-compatible webhook of new findings.

use std::time::Duration;

use anyhow::{Context, Result};
use backon::{ExponentialBuilder, Retryable};
use serde_json::json;
use url::Url;

use crate::forge::{Forge, Link};
use crate::render::{counted, first, location, plain};
use crate::report::{CommitId, Failure, FailureKind, Finding, Severity, sort_findings};
use crate::settings::variable;
use crate::text::clipped;

const VARIABLE: &str = "AGENT_REVIEW_SLACK_WEBHOOK";
const MAX_LISTED: usize = 10;

pub struct Webhook<'a> {
    /// It is a credential, so no message may show it.
    url: Url,
    least: Severity,
    /// The name of the audited repository.
    repository: String,
    /// Without one, a message has no links.
    forge: Option<&'a dyn Forge>,
    /// The repository may be public, so a security finding is told without its details.
    withholds: bool,
}

impl<'a> Webhook<'a> {
    pub fn from_env(
        least: Severity,
        repository: String,
        forge: Option<&'a dyn Forge>,
        withholds: bool,
    ) -> Result<Option<Self>> {
        let Some(text) = variable(VARIABLE) else { return Ok(None) };
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| format!("{VARIABLE} is not an https:// address"))?;
        Ok(Some(Self { url, least, repository, forge, withholds }))
    }

    /// Sends one message, if any of the `new` findings of `commit` is severe enough.
    pub async fn send(&self, commit: &CommitId, mut new: Vec<Finding>) -> Result<(), Failure> {
        new.retain(|finding| finding.severity >= self.least);
        sort_findings(&mut new);
        if new.is_empty() { Ok(()) } else { self.post(&self.message(commit, &new)).await }
    }

    async fn post(&self, text: &str) -> Result<(), Failure> {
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

    fn message(&self, commit: &CommitId, new: &[Finding]) -> String {
        let lines =
            first(new, MAX_LISTED, |finding @ Finding { place, severity, title, .. }| {
                if self.withholds && finding.is_sensitive() {
                    let alerts = self.link("A security finding", Link::SecurityAlerts);
                    return format!("• *{severity}* {alerts}");
                }
                let lines = self.link(&location(place), Link::Lines(commit, place));
                format!("• *{severity}* {} ({lines})", escape(title))
            });
        let repository = self.link(&self.repository, Link::Repository);
        let count = counted(new.len(), "new finding");
        format!("The audit of {repository} has {count}:\n{}", lines.join("\n"))
    }

    fn link(&self, text: &str, to: Link<'_>) -> String {
        let text = escape(text);
        self.forge.map_or(text.clone(), |forge| format!("<{}|{text}>", forge.link(to)))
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
