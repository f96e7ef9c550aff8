//! Finds edits that mend a finding. A fixer proposes them, and a fresh verifier reads the patched
//! code. Both only read, and so does this module.

mod edits;

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::markup::escape_prompt_tags;
use super::prompts::{self, parts, whole_overview};
use super::reviewer::Reviewer;
use super::run::{bad_prompt, blocking};
use super::verifier_prompt;
use crate::agent::{Agents, Assignment, Job, Ruling, Submission, Verdict, missing_key};
use crate::model::Part;
use crate::render;
use crate::repo::FileEdit;
use crate::report::{Failure, Finding, Stage, Usage};
use crate::secrets::MASK;

/// After a verifier's objection, one more fixer tries.
const TRIES: usize = 2;

pub struct Fix {
    pub edits: Vec<FileEdit>,
    /// Why a verifier holds the failure to be gone. `None` for the finding's own suggestion, which
    /// the review has checked.
    pub verdict: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum NoFix {
    /// Another try would end the same way.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Failed(#[from] Failure),
}

/// All its fixes share one budget.
pub struct Fixer {
    reviewer: Reviewer,
    agents: Option<Agents>,
    overview: OnceCell<Vec<Part>>,
    /// Several fixers with the root's model and effort will start together, so the overview is worth caching first.
    warms: bool,
}

impl Fixer {
    pub fn new(reviewer: &Reviewer, findings: &[Finding]) -> anyhow::Result<Self> {
        let needs_fixer = |it: &&Finding| checked_suggestion(it).is_none() && !it.place.outdated;
        let settings = &reviewer.settings;
        let is_usual = |it: &&Finding| {
            settings.model_and_effort(it.home()) == (&*settings.model, settings.effort)
        };
        Ok(Self {
            agents: reviewer.agents(Job::Fix)?,
            reviewer: reviewer.clone(),
            overview: OnceCell::new(),
            warms: findings.iter().filter(needs_fixer).filter(is_usual).count() > 1,
        })
    }

    pub fn usage(&self) -> Usage {
        self.agents.iter().map(|it| it.run.usage()).sum()
    }

    /// `finding` must be at its present place. Lower ranks are served first by the budget.
    pub async fn propose(
        &self,
        finding: &Finding,
        rank: usize,
        cancel: &CancellationToken,
    ) -> Result<Fix, NoFix> {
        let (place, snapshot) = (&finding.place, &self.reviewer.change.snapshot);
        if finding.is_stub() {
            return refuse("only its id is known. Review the change again with --full");
        }
        if place.outdated {
            return refuse("its code was removed or edited since the review. Review it again");
        }
        if snapshot.is_protected(&place.path)
            || (finding.secret_hash.is_some() && place.code.contains(MASK))
        {
            return refuse("it is about a secret, which no model may see. Mend it by hand");
        }
        if let Some(suggestion) = checked_suggestion(finding) {
            let edits = edits::suggested(&self.reviewer, place, suggestion).or_else(refuse)?;
            return Ok(Fix { edits, verdict: None });
        }
        let Some(agents) = &self.agents else {
            let hint =
                missing_key(&self.reviewer.settings).unwrap_or("leave out --engine none".into());
            return refuse(format!("it has no checked suggestion, so it needs a model: {hint}"));
        };
        // A person may have thought about the last patch for a long time.
        agents.run.restart_clock();
        // A verified finding is shown with all the code around it.
        let finding = Finding { verified: true, suggestion: None, ..finding.clone() };
        let task = FixTask { reviewer: &self.reviewer, agents, finding, rank, cancel };
        let overview =
            self.overview.get_or_try_init(|| self.write_overview(agents, cancel)).await?;

        let (mut earlier, mut objection) = (Value::Null, String::new());
        for _ in 0..TRIES {
            let edits = task.ask_fixer(overview, earlier).await?;
            let Verdict { verdict, reason, .. } = task.ask_verifier(&edits).await?;
            // As with any earlier finding, to reject it is to say that it is gone.
            if verdict == Ruling::Rejected {
                return Ok(Fix { edits, verdict: Some(reason) });
            }
            earlier =
                json!({ "patch": patch_text(&edits), "objection": escape_prompt_tags(&reason) });
            objection = reason;
        }
        refuse(format!(
            "a verifier turned down {TRIES} proposals. Of the last it said: {objection}"
        ))
    }

    async fn write_overview(
        &self,
        agents: &Agents,
        cancel: &CancellationToken,
    ) -> Result<Vec<Part>, Failure> {
        let reviewer = self.reviewer.clone();
        let overview =
            parts(&[&blocking(move || whole_overview(&reviewer)).await.map_err(bad_prompt)?]);
        if let Some(shared) = overview.first().filter(|_| self.warms) {
            agents.warm(&self.reviewer.settings.model, shared.clone(), "", cancel).await;
        }
        Ok(overview)
    }
}

struct FixTask<'a> {
    reviewer: &'a Reviewer,
    agents: &'a Agents,
    finding: Finding,
    rank: usize,
    cancel: &'a CancellationToken,
}

impl FixTask<'_> {
    /// `earlier` is a proposal that a verifier turned down, or null.
    async fn ask_fixer(&self, overview: &[Part], earlier: Value) -> Result<Vec<FileEdit>, NoFix> {
        let Self { reviewer, finding, .. } = self;
        let mut data = verifier_prompt::data(
            reviewer,
            std::slice::from_ref(finding),
            &Default::default(),
            overview,
        );
        (data["rules"], data["earlier"]) = (self.rules(overview), earlier);
        let role = reviewer.templates.render("prompts/fixer", &data).map_err(bad_prompt)?;

        let (own, place) = ((*reviewer).clone(), finding.place.clone());
        let check = move |report: &_| {
            edits::proposed(&own, &place, report)
                .map(drop)
                .map_err(|it| format!("{it:#}").trim_end_matches('.').to_owned())
        };
        let submission = Submission::Fix { check: Arc::new(check), report: None };
        let model = reviewer.settings.model_for(finding.home());
        let assignment = self.assignment(Stage::Fix, model, submission);
        let outcome = self
            .agents
            .report(assignment, [overview, &[Part::own(role)]].concat(), self.cancel)
            .await;
        outcome.failure.map_or(Ok(()), Err)?;

        match outcome.submission.into_fix() {
            Some(report) if !report.edits.is_empty() => {
                edits::proposed(reviewer, &finding.place, &report).or_else(refuse)
            }
            report => {
                let reason = report.and_then(|it| it.reason).unwrap_or("it gave no reason".into());
                refuse(format!("the fixer proposed no edit: {reason}"))
            }
        }
    }

    /// Its tools read the patched code, and it sees nothing of the fixer's conversation.
    async fn ask_verifier(&self, edits: &[FileEdit]) -> Result<Verdict, NoFix> {
        let patched = self.reviewer.patched(edits).or_else(refuse)?;
        let edited = edits.iter().map(|edit| &*edit.path).collect_vec();
        let moved = patched.locator.follow_fix(&self.finding, &edited);
        let role = verifier_prompt::role(&patched, &[moved], &Default::default(), &[]);
        let data = json!({ "role": role.map_err(bad_prompt)?, "patch": patch_text(edits), "rules": self.rules(&[]) });
        let role = patched.templates.render("prompts/fix-verifier", &data).map_err(bad_prompt)?;

        let (settings, id) = (&patched.settings, self.finding.id.to_string());
        let model = settings.verifier_of(settings.model_for(self.finding.home()));
        let assignment =
            self.assignment(Stage::Verify, model, Submission::for_verdicts(vec![id.clone()]));
        let agents = Agents {
            toolbox: patched.toolbox(Job::Fix).map_err(bad_prompt)?,
            ..self.agents.clone()
        };
        let outcome = agents.report(assignment, vec![Part::own(role)], self.cancel).await;
        outcome.failure.map_or(Ok(()), Err)?;
        outcome
            .submission
            .into_verdicts()
            .remove(&id)
            .map_or_else(|| refuse("the verifier gave no verdict"), Ok)
    }

    fn assignment(&self, stage: Stage, model: &str, submission: Submission) -> Assignment {
        let files = vec![self.finding.place.path.clone()];
        Assignment { stage, model: model.to_owned(), rank: self.rank, files, submission }
    }

    /// The house rules for the finding's file that are not among what was `seen`.
    fn rules(&self, seen: &[Part]) -> Value {
        let rules = self
            .reviewer
            .rules
            .for_path(&self.finding.place.path)
            .into_iter()
            .map(prompts::rule_data);
        let is_seen = |text: &str| seen.iter().any(|part| part.text.contains(text));
        rules.filter(|rule| !rule["text"].as_str().is_some_and(is_seen)).collect()
    }
}

fn checked_suggestion(finding: &Finding) -> Option<&str> {
    finding.suggestion.as_deref().filter(|_| finding.verified)
}

fn patch_text(edits: &[FileEdit]) -> String {
    escape_prompt_tags(render::patch(edits).trim_end())
}

fn refuse<T>(why: impl std::fmt::Display) -> Result<T, NoFix> {
    Err(NoFix::Refused(format!("{why:#}")))
}
