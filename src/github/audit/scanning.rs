//! Uploads SARIF to code scanning.

use std::io::Read;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzEncoder;
use http::Method;
use serde_json::{Value, json};

use super::Tracker;
use crate::github::{Error, Permission};
use crate::render::sarif_log;
use crate::report::{Report, Status, digest};

/// GitHub keeps no more results of a run.
const MAX_RESULTS: usize = 5_000;
/// The pauses before each look at an upload. One that is still pending after them is left to GitHub.
const PAUSES_MS: [u64; 5] = [0, 1_000, 2_000, 4_000, 8_000];

pub enum Refusal {
    /// The token or the repository's plan does not allow it, or it would close alerts.
    Unavailable(String),
    Failed(String),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Forbidden { .. } | Error::NotFound { .. } => {
                Self::Unavailable(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl Tracker<'_> {
    /// `report` holds every open finding of the repository, also in files that tonight's audit
    /// did not reach. So to code scanning it is one whole, successful analysis.
    pub(super) async fn upload(&self, mut report: Report) -> Result<(), Refusal> {
        report.findings.truncate(MAX_RESULTS);
        (report.status, report.subject.shard, report.subject.paths) =
            (Status::Complete, None, Vec::new());
        let mut log = sarif_log(&report);
        log["runs"][0]["properties"] = json!({ "coverage": report.coverage });
        if !self.name.is_empty() {
            log["runs"][0]["automationDetails"]["id"] =
                format!("agent-review/audit-{:.8}/", digest([&self.name])).into();
        }
        let mut packed = Vec::new();
        GzEncoder::new(log.to_string().as_bytes(), Compression::default())
            .read_to_end(&mut packed)
            .expect("it is all in memory");

        let body = json!({ "commit_sha": report.subject.head, "ref": self.reference, "sarif": BASE64_STANDARD.encode(packed) });
        let receipt: Value = self
            .client
            .set(Method::POST, "/code-scanning/sarifs", &body, Permission::SecurityEvents)
            .await?;
        let path = format!("/code-scanning/sarifs/{}", receipt["id"].as_str().unwrap_or_default());
        for pause in PAUSES_MS {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            // An upload can be unknown for a moment after it was accepted.
            let status: Value =
                self.client.get(&path, Permission::SecurityEvents).await.unwrap_or_default();
            match status["processing_status"].as_str() {
                Some("complete") => break,
                Some("failed") => {
                    return Err(Refusal::Failed(format!(
                        "GitHub could not process the upload: {}",
                        status["errors"]
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
