//! What only an audit's report says.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Estimate, Report, digest, dollars};

/// Part `index` of `count`, counted from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

impl Shard {
    /// By the path alone, so that a file stays with the shard that holds its state.
    pub fn holds(self, path: &str) -> bool {
        let hash = u64::from_str_radix(&digest([path]), 16).unwrap_or_default();
        hash % u64::from(self.count) + 1 == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let shard = numbers.map(|(index, count)| Shard { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("a shard is I/N with I from 1 to N, such as 2/4")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> String {
        shard.to_string()
    }
}

/// What one run cost. Its id lets a report be published twice and paid for once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bill {
    pub id: String,
    pub cost_usd: Option<f64>,
}

impl Report {
    /// One for each run that went into this report.
    pub fn bills(&self) -> Vec<Bill> {
        if !self.runs.is_empty() {
            return self.runs.clone();
        }
        let shard = self.subject.shard.map_or(0, |shard| shard.index);
        let usage = self.usage;
        let marks = [shard.into(), self.duration_ms, usage.prompt_tokens(), usage.output_tokens];
        vec![Bill { id: digest(marks.map(u64::to_le_bytes)), cost_usd: usage.cost_usd }]
    }
}

/// Of the files that are meant for a model, how many it has seen as they are now.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub files: u64,
    pub audited_files: u64,
    pub lines: u64,
    pub audited_lines: u64,
    pub to_finish: Estimate,
}

impl std::iter::Sum for Coverage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let parts: Vec<Self> = parts.collect();
        let total = |field: fn(&Self) -> u64| parts.iter().map(field).sum();
        Self {
            files: total(|part| part.files),
            audited_files: total(|part| part.audited_files),
            lines: total(|part| part.lines),
            audited_lines: total(|part| part.audited_lines),
            to_finish: parts.iter().map(|part| part.to_finish).sum(),
        }
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded down, so that 100% means all.
        let percent = (self.audited_lines * 100).checked_div(self.lines).unwrap_or(100);
        write!(out, "{percent}% of {} lines audited", self.lines)?;
        match self.to_finish {
            Estimate { tokens: 0, .. } => Ok(()),
            Estimate { tokens, cost_usd: None } => write!(out, ", about {tokens} tokens to finish"),
            Estimate { cost_usd, .. } => write!(out, ", about {} to finish", dollars(cost_usd)),
        }
    }
}
