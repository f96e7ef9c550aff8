//! The precedents and remarks that one verifier is shown, and what its answer about them means.

use anyhow::Result;
use itertools::Itertools;
use serde_json::json;

use super::background::PlacedRemark;
use super::markup::{attribute, escape_prompt_tags};
use super::precedent::Precedent;
use super::reviewer::Reviewer;
use crate::agent::Verdict;
use crate::findings::identity::has_title;
use crate::report::{Finding, Quotation};
use crate::text::clipped;

const MAX_PRECEDENTS: usize = 12;
const REMARKS_A_CANDIDATE: usize = 4;
const MAX_TEXT_BYTES: usize = 400;

pub struct Covers<'a> {
    reviewer: &'a Reviewer,
    precedents: Vec<&'a Precedent>,
    remarks: Vec<&'a PlacedRemark>,
}

impl<'a> Covers<'a> {
    pub fn new(
        reviewer: &'a Reviewer,
        candidates: &[Finding],
        precedents: &[&'a Precedent],
    ) -> Self {
        let is_open_to_models = |path: &str| !reviewer.change.snapshot.is_protected(path);
        let new = candidates.iter().filter(|it| !it.verified);
        let near = new.flat_map(|it| reviewer.background.near(it).take(REMARKS_A_CANDIDATE));
        let remarks = near.map(|(_, remark)| remark).filter(|it| is_open_to_models(&it.path));
        let precedents =
            precedents.iter().copied().filter(|it| is_open_to_models(&it.dismissed.place.path));
        Self {
            reviewer,
            precedents: precedents
                .unique_by(|it| std::ptr::from_ref(*it))
                .take(MAX_PRECEDENTS)
                .collect(),
            remarks: remarks.unique_by(|it| std::ptr::from_ref(*it)).collect(),
        }
    }

    /// It follows the verifier's role, and is empty if there is nothing to show.
    pub fn text(&self) -> Result<String> {
        let change = &self.reviewer.change;
        let safe = |text: &str| {
            escape_prompt_tags(clipped(&change.snapshot.secrets().mask(text), MAX_TEXT_BYTES))
        };
        let precedents =
            (1..).zip(&self.precedents).map(|(number, Precedent { quotation, dismissed })| {
                json!({
                    "id": format!("P{number}"),
                    "path": attribute(&dismissed.place.path),
                    "title": safe(&dismissed.title),
                    "body": safe(dismissed.texts().0),
                    "reason": safe(&quotation.text),
                })
            });
        let remarks = (1..).zip(&self.remarks);
        let remarks = remarks
            .map(|(number, it)| json!({ "id": format!("R{number}"), "text": it.line(change) }));
        let data =
            json!({ "precedents": precedents.collect_vec(), "remarks": remarks.collect_vec() });
        self.reviewer.templates.render("prompts/covers", &data)
    }

    /// `candidate` with what covers it now. `None` if that is as it was. A finding that is judged
    /// again after an edit keeps its precedent only if the verifier names one anew.
    pub fn apply(&self, candidate: &Finding, verdict: &Verdict) -> Option<Finding> {
        let named = verdict.covered_by.as_deref().unwrap_or_default().trim().to_uppercase();
        let index = |letter| named.strip_prefix(letter)?.parse::<usize>().ok()?.checked_sub(1);
        let precedent = index('P').and_then(|at| self.precedents.get(at)).map(|it| &it.quotation);
        // A person may use the same words to deny a defect, but a linter never does.
        let in_its_words = || {
            let near = self.reviewer.background.near(candidate);
            let mut of_linters =
                near.filter(|(distance, it)| *distance == 0 && it.quotation.pull_request.is_none());
            of_linters.find(|(_, it)| has_title(&it.quotation.text, candidate)).map(|(_, it)| it)
        };
        let remark = index('R').and_then(|at| self.remarks.get(at).copied()).or_else(in_its_words);
        let short = |it: &Quotation| Quotation {
            text: clipped(&it.text, MAX_TEXT_BYTES).to_owned(),
            ..it.clone()
        };
        let mut covered = Finding { precedent: precedent.map(short), ..candidate.clone() };
        match candidate.verified {
            true => covered.precedent = covered.precedent.filter(|_| candidate.precedent.is_some()),
            false => covered.already_said = remark.map(|it| short(&it.quotation)),
        }
        Some(covered).filter(|it| it != candidate)
    }
}
