//! What one run hands to the next: a projection of its report.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Finding, Report, State};

const VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    /// The fingerprint of each reviewed file, by path. Dropping one costs money, nothing else.
    pub files: BTreeMap<String, String>,
    /// Open, declined and fixed findings, by id.
    pub findings: BTreeMap<String, Finding>,
    #[serde(default)]
    pub summary: Option<String>,
    /// The findings that are no news to an audit's webhook. `None` until there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alerted: Option<BTreeSet<String>>,
}

impl Memory {
    /// Applies a checkpoint: the files and findings of one finished piece of work.
    pub fn absorb(&mut self, checkpoint: Memory) {
        self.files.extend(checkpoint.files);
        for (id, finding) in checkpoint.findings {
            match finding.state {
                State::Rejected => self.findings.remove(&id),
                _ => self.findings.insert(id, finding),
            };
        }
        self.summary = checkpoint.summary.or(self.summary.take());
        self.alerted = checkpoint.alerted.or(self.alerted.take());
    }

    /// Silences a finding for good. Returns whether `id` is known.
    pub fn decline(&mut self, id: &str, reason: &str) -> bool {
        let Some(finding) = self.findings.get_mut(id) else { return false };
        finding.state = State::Declined;
        finding.reason = Some(reason.to_owned());
        true
    }
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            version: VERSION,
            files: BTreeMap::new(),
            findings: BTreeMap::new(),
            summary: None,
            alerted: None,
        }
    }
}

impl From<&Report> for Memory {
    fn from(report: &Report) -> Self {
        let files = report.files.iter();
        let findings = report.findings.iter().chain(&report.closed);
        Self {
            version: VERSION,
            files: files
                .filter_map(|file| Some((file.path.clone(), file.fingerprint.clone()?)))
                .collect(),
            findings: findings
                .filter(|finding| finding.state != State::Rejected)
                .map(|finding| (finding.id.clone(), Finding { excerpt: None, ..finding.clone() }))
                .collect(),
            summary: report.summary.clone(),
            alerted: None,
        }
    }
}

fn known_version<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u32, D::Error> {
    match u32::deserialize(input)? {
        VERSION => Ok(VERSION),
        other => Err(serde::de::Error::custom(format!(
            "the state has version {other}, which needs a newer agent-review"
        ))),
    }
}
