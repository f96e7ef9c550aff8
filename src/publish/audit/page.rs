//! The text of the tracking issue, and of its comments.

use itertools::Itertools;
use serde_json::{Value, json};

use super::branch::AuditedBranch;
use crate::findings::codec::halvings;
use crate::findings::{Delta, ReviewState};
use crate::forge::{BODY_LIMIT, Link};
use crate::publish::view::{Linker, short_list};
use crate::render::markdown::{code_span, sanitize_markdown_line};
use crate::render::{counted, coverage};
use crate::repo::{LINE_TOO_LONG, TOO_LARGE};
use crate::report::{CommitId, FailureKind, Finding, FindingState, Report, Status, dollars};
use crate::text::clipped;

/// Room for the marker's own words.
const MARGIN: usize = 500;
const MAX_LISTED: usize = 200;
const MAX_ANNOUNCED: usize = 20;
const BODY_BYTES: usize = 600;

pub struct IssuePage<'a> {
    pub branch: &'a AuditedBranch<'a>,
    pub report: &'a Report,
    pub state: &'a ReviewState,
    pub delta: &'a Delta,
}

impl IssuePage<'_> {
    /// As many findings as fit beside a marker of `payload_bytes`.
    pub fn issue(&self, payload_bytes: usize) -> String {
        let mut texts = halvings(MAX_LISTED).map(|count| self.render("audit-issue", count));
        texts.find(|text| text.len() + payload_bytes + MARGIN <= BODY_LIMIT).unwrap_or_default()
    }

    pub fn comment(&self) -> String {
        self.render("audit-news", MAX_ANNOUNCED)
    }

    fn render(&self, name: &str, listed: usize) -> String {
        let Self { branch, report, state, delta } = self;
        let in_state = |wanted| {
            state
                .findings()
                .filter(move |it| it.state == wanted && !it.is_stub() && !it.outside)
                .sorted_by_key(|it| it.rank())
        };
        let (new, open): (Vec<_>, Vec<_>) =
            in_state(FindingState::Open).partition(|it| delta.opened.contains(&it.id));
        let problems = report
            .failures
            .iter()
            .filter(|failure| !matches!(failure.kind, FailureKind::Budget | FailureKind::Timeout));
        let oversized = report
            .files
            .iter()
            .filter(|file| matches!(file.reason.as_deref(), Some(TOO_LARGE | LINE_TOO_LONG)));
        let data = json!({
            "oversized": short_list(oversized, listed / 10, |file| json!({ "path": code_span(&file.path), "reason": file.reason })),
            "total": counted(state.standing().count() + state.unreadable, "open finding"),
            "new": self.list(new, listed),
            "open": self.list(open, listed),
            "fixed": self.list(in_state(FindingState::Fixed).collect(), listed),
            "dismissed": self.list(in_state(FindingState::Dismissed).collect(), listed / 4),
            "newly_fixed": delta.fixed.len(),
            "unlisted": state.open().filter(|finding| finding.is_stub()).count(),
            "has_gaps": state.has_gaps,
            "forgotten": (state.unreadable > 0).then(|| counted(state.unreadable, "security finding")),
            "incomplete": report.status == Status::Incomplete,
            "checks_only": report.status == Status::ChecksOnly,
            "problems": problems.take(5).map(|failure| sanitize_markdown_line(clipped(&failure.message, BODY_BYTES))).collect_vec(),
            "coverage": coverage(report),
            "paths": report.subject.paths.iter().take(5).map(|path| code_span(path)).join(", "),
            "commit": sanitize_markdown_line(self.commit().short()),
            "cost": dollars(report.usage.cost_usd),
            "total_cost": report.usage.cost_usd.map(|_| dollars(Some(state.spent.usd))),
            "run_url": branch.publisher.run_url,
            "scanning_url": branch.publisher.forge.link(Link::SecurityAlerts),
        });
        branch.publisher.render(name, &data)
    }

    fn list(&self, findings: Vec<&Finding>, listed: usize) -> Value {
        let count = findings.len();
        let (hidden, shown): (Vec<_>, Vec<_>) =
            findings.into_iter().partition(|finding| self.branch.hides(finding));
        let linker = Linker {
            forge: self.branch.publisher.forge,
            merge_base: self.commit(),
            head: self.commit(),
        };
        let item = |finding: &Finding| {
            json!({
                "id": code_span(&finding.id),
                "severity": finding.severity,
                "title": sanitize_markdown_line(&finding.title),
                "body": sanitize_markdown_line(clipped(&finding.body, BODY_BYTES)),
                "place": linker.link(&finding.place),
                "verified": finding.verified,
                "reason": finding.reason.as_deref().map(sanitize_markdown_line),
            })
        };
        let mut list = short_list(shown, listed, item);
        list["count"] = count.into();
        list["hidden"] =
            (!hidden.is_empty()).then(|| counted(hidden.len(), "security finding")).into();
        list
    }

    pub fn commit(&self) -> &CommitId {
        self.report.subject.head.as_ref().expect("only the audit of a commit is published")
    }
}
