//! What a conversation begins with: the change, the findings, and what was already said.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::agent::tools::WITHDRAW_FINDING;
use crate::findings::ReviewState;
use crate::model::{Model, Part};
use crate::plan::allowance;
use crate::render::location;
use crate::report::{Finding, FindingId, FindingState};
use crate::review::{Reviewer, escape_prompt_tags, whole_overview};
use crate::text::clipped;

/// The room for findings in full, for the titles of further ones, and for earlier remarks.
const TOKENS_EACH: u32 = 6_000;

/// The default is a new conversation about the whole change.
#[derive(Default)]
pub struct Topic {
    /// The finding whose thread this is. The agent may dismiss it.
    pub finding: Option<FindingId>,
    pub earlier: Vec<Remark>,
}

/// Something that was said before.
#[derive(Debug, Clone)]
pub struct Remark {
    pub author: String,
    pub text: String,
}

pub fn parts(reviewer: &Reviewer, state: &ReviewState, topic: &Topic) -> Result<Vec<Part>> {
    let thread = topic.finding.as_ref();
    let room = allowance(TOKENS_EACH, &Model::named(&reviewer.settings.model, &reviewer.settings));
    let findings = findings(state, thread, room);
    let data = json!({
        "reviewed": !state.is_blank(),
        "unlisted": told(state).count() - findings.len(),
        "findings": findings,
        "earlier": newest_remarks(&topic.earlier, room),
        "thread": thread,
        "cannot_withdraw": reviewer.settings.disallows_tool(WITHDRAW_FINDING),
    });
    let data = reviewer.change.snapshot.secrets().mask_fields(data);
    let texts = [whole_overview(reviewer)?, reviewer.templates.render("prompts/chat", &data)?];
    Ok(texts.into_iter().filter(|text| !text.trim().is_empty()).map(Part::shared).collect())
}

/// The thread's finding, then the open ones by severity, then the rest.
fn findings(state: &ReviewState, thread: Option<&FindingId>, room: usize) -> Vec<Value> {
    let rank =
        |found: &&Finding| (Some(&found.id) != thread, !found.is_open(), Reverse(found.severity));
    let mut used = 0;
    let listed = told(state).sorted_by_key(rank).map_while(|finding| {
        let (detailed, fits) = (used <= room, used <= 2 * room);
        used += finding.title.len() + finding.place.path.len() + 100;
        used += if detailed { finding.body.len() + finding.place.code.len() } else { 0 };
        fits.then(|| {
            json!({
                "id": finding.id,
                "state": finding.state,
                "place": escape_prompt_tags(&location(&finding.place)),
                "severity": finding.severity,
                "category": finding.category,
                "title": escape_prompt_tags(&finding.title),
                "detailed": detailed,
                "body": escape_prompt_tags(&finding.body),
                "code": escape_prompt_tags(&finding.place.code),
                "rule": finding.rule.as_deref().map(escape_prompt_tags),
                "reason": finding.reason.as_deref().map(escape_prompt_tags),
            })
        })
    });
    listed.collect()
}

/// The findings that people have been told of.
fn told(state: &ReviewState) -> impl Iterator<Item = &Finding> {
    state.findings().filter(|it| it.state != FindingState::Rejected && !it.outside && !it.is_stub())
}

fn newest_remarks(earlier: &[Remark], mut room: usize) -> Vec<Value> {
    let newest_first = earlier.iter().rev().map_while(|remark| {
        let text = clipped(&remark.text, room);
        let fits = room > 0;
        room -= text.len();
        fits.then(|| json!({"author": escape_prompt_tags(&remark.author), "text": escape_prompt_tags(text)}))
    });
    newest_first.collect_vec().into_iter().rev().collect()
}
