//! A dismissal, and the one text in which a finding records it: `login: the person's words`, and
//! perhaps an agent's words after them. Stored states have that text, so its form must not change.

use serde::{Deserialize, Serialize};

use crate::report::{Finding, FindingId, FindingState};

const AFTER_LOGIN: &str = ": ";
const BEFORE_AGENTS_WORDS: &str = " · The agent agreed: ";

/// A person's decision that a finding needs no fix. The caller has checked that they may.
/// The marker of a reply stores it, so its field names must not change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dismissal {
    pub id: FindingId,
    /// Empty when it is not known who it was.
    pub by: String,
    pub reason: String,
}

/// Who dismissed a finding, and why.
pub struct OwnWords<'a> {
    pub by: &'a str,
    /// Without what an agent added, which nobody on the team has said.
    pub text: &'a str,
}

impl Dismissal {
    /// A person argued against the finding in its thread, and the agent withdrew it.
    pub fn agreed(id: FindingId, by: String, own_words: &str, agents_words: &str) -> Self {
        Self { id, by, reason: format!("{own_words}{BEFORE_AGENTS_WORDS}{agents_words}") }
    }

    /// The dismissal that another copy of the state has already applied to `finding`.
    pub fn recorded_in(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            by: String::new(),
            reason: finding.reason.clone().unwrap_or_default(),
        }
    }

    /// The `reason` of the finding that it dismisses.
    pub(super) fn as_recorded(&self) -> Option<String> {
        let Self { by, reason, .. } = self;
        let separator = if by.is_empty() || reason.is_empty() { "" } else { AFTER_LOGIN };
        Some(format!("{by}{separator}{reason}")).filter(|text| !text.is_empty())
    }
}

impl<'a> OwnWords<'a> {
    /// `None` unless `finding` is dismissed, and it is known both by whom and why.
    pub fn of(finding: &'a Finding) -> Option<Self> {
        let (by, reason) = finding.reason.as_ref()?.split_once(AFTER_LOGIN)?;
        let text = reason.split_once(BEFORE_AGENTS_WORDS).map_or(reason, |(own, _)| own);
        (finding.state == FindingState::Dismissed && !by.contains(' ')).then_some(Self { by, text })
    }
}
