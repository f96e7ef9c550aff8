//! What one run leaves for the next in the summary comment, made to fit the room that it has.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::marker::{pack, unpack};
use crate::report::{self, Finding, Memory, Status, digest};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Saved {
    pub last: Option<LastReview>,
    pub spent: Spent,
    pub summary: Option<String>,
    #[serde(with = "by_id")]
    pub findings: BTreeMap<String, Finding>,
    /// Open findings that still owe their inline comment. Every other one has been said.
    pub waiting: BTreeSet<String>,
    /// The extra summary comments whose state is part of this one.
    pub folded: BTreeSet<u64>,
    /// By a hash of the path: 3,000 paths would not fit, and the next change brings its own.
    #[serde(skip)]
    fingerprints: BTreeMap<[u8; 4], [u8; 8]>,
}

/// The latest review that ran to its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LastReview {
    pub head: String,
    pub merge_base: String,
    pub status: Status,
    /// See [`super::Reviewed::receipt`].
    pub receipt: Option<String>,
}

/// What a pull request has cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spent {
    pub usd: f64,
    /// A model with no known price was used too, so `usd` is only a part.
    pub unpriced: bool,
}

impl Spent {
    /// Of two accounts of the same spending, the fuller.
    pub fn max(self, other: Self) -> Self {
        Self { usd: self.usd.max(other.usd), unpriced: self.unpriced || other.unpriced }
    }

    pub fn plus(self, cost_usd: Option<f64>) -> Self {
        let unpriced = self.unpriced || cost_usd.is_none();
        Self { usd: self.usd + cost_usd.unwrap_or(0.0), unpriced }
    }
}

/// How many bytes of a finding's texts are kept.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    title: usize,
    body: usize,
    /// Longer code gives way to its first line. Part of a line could not be found again.
    code: usize,
    /// Its suggestion, rule and further places stay.
    extras: bool,
}

impl Detail {
    pub const FULL: Self =
        Self { title: usize::MAX, body: usize::MAX, code: usize::MAX, extras: true };
    pub const SHORT: Self = Self { title: 200, body: 400, code: 400, extras: false };
    const TITLE: Self = Self { title: 80, body: 0, code: 100, extras: false };
    const HINT: Self = Self { title: 30, body: 0, code: 100, extras: false };
    const CODE: Self = Self { title: 0, body: 0, code: 100, extras: false };
    const BARE: Self = Self { title: 0, body: 0, code: 0, extras: false };

    pub fn of(self, finding: &Finding) -> Finding {
        let cut = |text: &str, bytes| super::clipped(text, bytes).to_owned();
        let mut place = finding.place.clone();
        if place.code.len() > self.code {
            let first_line = place.code.lines().next().filter(|line| line.len() <= self.code);
            (place.code, place.end_line) = (first_line.unwrap_or_default().to_owned(), place.line);
        }
        let mut kept = Finding {
            title: cut(&finding.title, self.title),
            body: cut(&finding.body, self.body),
            reason: finding.reason.as_ref().map(|reason| cut(reason, self.body)),
            excerpt: None,
            place,
            ..finding.clone()
        };
        if !self.extras {
            (kept.suggestion, kept.rule, kept.also) = (None, None, Vec::new());
        }
        if self.body == 0 {
            kept.evidence.clear();
        }
        kept
    }
}

impl Saved {
    /// The pipeline's memory, for a change to `paths`.
    pub fn memory<'a>(&self, paths: impl Iterator<Item = &'a str>) -> Memory {
        let fingerprint = |path: &str| self.fingerprints.get(&path_key(path)).map(hex::encode);
        let mut memory = Memory::default();
        memory.files =
            paths.filter_map(|path| Some((path.to_owned(), fingerprint(path)?))).collect();
        memory.findings = self.findings.clone();
        memory.summary = self.summary.clone();
        memory
    }

    pub fn head(&self) -> Option<&str> {
        self.last.as_ref().map(|last| last.head.as_str())
    }

    /// Whether both hold the work of the same reviews. Declines and spending may differ.
    pub fn has_same_reviews(&self, other: &Self) -> bool {
        (&self.last, &self.fingerprints) == (&other.last, &other.fingerprints)
            && self.findings.keys().eq(other.findings.keys())
    }

    /// Takes in, once, the state of the comment `id`, which another run wrote at the same time.
    pub fn fold(&mut self, id: u64, other: Self) {
        if !self.folded.insert(id) {
            return;
        }
        self.spent.usd += other.spent.usd;
        self.spent.unpriced |= other.spent.unpriced;
        for (id, finding) in other.findings {
            self.findings.entry(id).or_insert(finding);
        }
    }

    pub fn remember(&mut self, memory: Memory) {
        let compact = |(path, fingerprint): (&String, &String)| {
            Some((path_key(path), hex::decode(fingerprint).ok()?.try_into().ok()?))
        };
        self.fingerprints = memory.files.iter().filter_map(compact).collect();
        self.findings = memory.findings;
        self.summary = memory.summary;
    }

    /// `FINDINGS.FINGERPRINTS` in at most `room` bytes. Fingerprints give way first, then prose.
    pub fn encode(&self, room: usize) -> String {
        let details =
            [Detail::FULL, Detail::SHORT, Detail::TITLE, Detail::HINT, Detail::CODE, Detail::BARE];
        let all = self.findings.values().collect_vec();
        let fitting = |findings: &[&Finding], detail| {
            Some(self.packed(findings, detail)).filter(|packed| packed.len() < room)
        };
        if let Some(packed) = details.into_iter().find_map(|detail| fitting(&all, detail)) {
            let count = (room - packed.len() - 1) / 16;
            let table = self.fingerprints.iter().take(count);
            let bytes = table.flat_map(|(path, print)| path.iter().chain(print)).copied();
            return format!("{packed}.{}", BASE64.encode(bytes.collect_vec()));
        }
        // Thousands of findings. With no fingerprints, the next run finds the open ones again.
        let precedence = |finding: &&Finding| {
            (
                finding.state == report::State::Declined,
                finding.state == report::State::Open,
                finding.severity,
            )
        };
        let ranked = all.into_iter().sorted_by_key(precedence).rev().collect_vec();
        let packed =
            super::halvings(ranked.len()).find_map(|count| fitting(&ranked[..count], Detail::BARE));
        packed.unwrap_or_default() + "."
    }

    fn packed(&self, findings: &[&Finding], detail: Detail) -> String {
        let findings: BTreeMap<_, _> =
            findings.iter().map(|finding| (finding.id.clone(), detail.of(finding))).collect();
        pack(&Self {
            last: self.last.clone(),
            folded: self.folded.clone(),
            spent: self.spent,
            summary: self.summary.clone().filter(|_| detail.body > 0),
            waiting: self.waiting.iter().filter(|id| findings.contains_key(*id)).cloned().collect(),
            findings,
            fingerprints: BTreeMap::new(),
        })
    }

    pub fn decode(payload: &str) -> Option<Self> {
        let (packed, table) = payload.split_once('.')?;
        let table = BASE64.decode(table).ok()?;
        let entry = |bytes: &[u8]| Some((*bytes.first_chunk()?, *bytes.last_chunk()?));
        let fingerprints = table.chunks_exact(12).filter_map(entry).collect();
        Some(Self { fingerprints, ..unpack(packed)? })
    }
}

/// Two paths with one key cost a second review of one of them, nothing else.
fn path_key(path: &str) -> [u8; 4] {
    let mut key = [0; 4];
    hex::decode_to_slice(&digest([path])[..8], &mut key).expect("a digest is hexadecimal");
    key
}

/// Stores findings as a list in path order, which repeats no id and compresses best.
mod by_id {
    use serde::{Deserializer, Serializer};

    use super::*;

    type Findings = BTreeMap<String, Finding>;

    pub fn serialize<S: Serializer>(findings: &Findings, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(findings.values().sorted_by_key(|finding| &finding.place.path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Findings, D::Error> {
        let findings = Vec::<Finding>::deserialize(input)?;
        Ok(findings.into_iter().map(|finding| (finding.id.clone(), finding)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::summary::LEAST_STATE_ROOM as ROOM;
    use crate::report::Place;

    fn path(index: usize) -> String {
        format!("services/{}/src/{}.rs", index % 40, digest([index.to_string()]))
    }

    /// Random text does not compress, which makes this the worst case.
    fn memory(files: usize, findings: usize) -> Memory {
        let mut random = fastrand::Rng::with_seed(7);
        let mut prose = |length| (0..length).map(|_| random.char('ぁ'..='ん')).collect::<String>();
        let mut memory = Memory::default();
        memory.files =
            (0..files).map(|index| (path(index), digest([path(index), "x".into()]))).collect();
        for index in 0..findings {
            let id = digest([format!("id {index}")])[..8].to_owned();
            let line = index as u32 + 1;
            let code = format!("let {} = load({index})?;\n{}", digest([&id, "name"]), prose(60));
            let place = Place { path: path(index), line, end_line: line, code, ..Place::default() };
            let (title, body, basis) = (prose(60), prose(1_000), digest([&id]));
            let finding =
                Finding { id: id.clone(), place, title, body, basis, ..Finding::default() };
            memory.findings.insert(id.clone(), finding);
            if index % 5 == 0 {
                memory.decline(&id, &prose(100));
            }
        }
        memory
    }

    fn round_trip(memory: &Memory) -> Memory {
        let mut saved = Saved::default();
        saved.remember(memory.clone());
        let payload = saved.encode(ROOM);
        assert!(payload.len() <= ROOM, "{} bytes", payload.len());
        Saved::decode(&payload).unwrap().memory(memory.files.keys().map(String::as_str))
    }

    fn states(memory: &Memory, wanted: report::State) -> Vec<&String> {
        memory
            .findings
            .values()
            .filter(|found| found.state == wanted)
            .map(|found| &found.id)
            .collect()
    }

    #[test]
    fn a_damaged_payload_never_yields_other_findings() {
        let mut saved = Saved::default();
        saved.remember(memory(5, 1));
        let (payload, mut random) = (saved.encode(ROOM), fastrand::Rng::with_seed(1));
        for at in 0..payload.len() {
            let other = random.choice(["", "A", ".", "é", "/9"]).unwrap();
            for damaged in [&payload[..at], &[&payload[..at], other, &payload[at + 1..]].concat()] {
                assert!(Saved::decode(damaged).is_none_or(|read| read.findings == saved.findings));
            }
        }
    }

    #[test]
    fn three_thousand_files_fit_whole() {
        let memory = memory(3_000, 3);
        assert_eq!(round_trip(&memory), memory);
    }

    #[test]
    fn fingerprints_give_way_before_prose() {
        let memory = memory(3_000, 25);
        let kept = round_trip(&memory);
        assert_eq!(kept.findings, memory.findings);
        assert!((1..3_000).contains(&kept.files.len()), "{}", kept.files.len());
    }

    #[test]
    fn prose_gives_way_before_any_finding_or_decline() {
        let memory = memory(3_000, 500);
        let kept = round_trip(&memory);
        for state in [report::State::Open, report::State::Declined] {
            assert_eq!(states(&kept, state), states(&memory, state));
        }
        assert!(kept.findings.values().all(|finding| !finding.place.code.is_empty()));
    }

    #[test]
    fn past_every_limit_declines_stay_and_all_files_are_reviewed_again() {
        let memory = memory(3_000, 2_000);
        let kept = round_trip(&memory);
        let declined = report::State::Declined;
        assert_eq!(states(&kept, declined), states(&memory, declined));
        assert!(kept.files.is_empty());
    }
}
