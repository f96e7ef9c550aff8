//! One named reviewer of pull requests. Jobs with different names never touch each other's work.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::json;

use super::history::Markers;
use super::{Client, Error, History, Permission, PullRequest, variable};
use crate::repo::Change;
use crate::report::dollars;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::template::Templates;

/// The id of the job that `init` writes, and so the name that `review --pr` shares with it.
const DEFAULT_NAME: &str = "review";
const PRODUCT: &str = "agent-review";

pub struct Job<'a> {
    pub(super) client: &'a Client,
    pub(super) settings: Settings,
    pub(super) secrets: Arc<Secrets>,
    pub(super) markers: Markers,
    /// `agent-review` or `agent-review/NAME`: heads the summary and names the commit status.
    pub(super) title: String,
    templates: Templates,
    /// Why overriding templates could not be used.
    template_faults: Mutex<Vec<String>>,
}

/// Why a run reviews nothing, or less than it would.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    Draft,
    NoKey { gating: bool },
    NoKeyInThread,
    Superseded,
    Interrupted { head: String },
    Capped { spent: String, cap: String },
}

impl<'a> Job<'a> {
    pub fn new(client: &'a Client, settings: &Settings, change: &Change) -> anyhow::Result<Self> {
        let name = settings.name.as_deref().map(str::to_owned).or_else(|| variable("GITHUB_JOB"));
        let name = name.filter(|name| name != DEFAULT_NAME && name != PRODUCT);
        Ok(Self {
            client,
            settings: settings.clone(),
            secrets: change.snapshot.secrets().clone(),
            markers: Markers::of(name.as_deref().unwrap_or(DEFAULT_NAME)),
            title: name.map_or(PRODUCT.to_owned(), |name| format!("{PRODUCT}/{name}")),
            templates: Templates::load(&change.snapshot)?,
            template_faults: Mutex::default(),
        })
    }

    /// What earlier runs did on `pull`, with the declines made since.
    pub async fn recall(&self, pull: &PullRequest) -> Result<History, Error> {
        let mut history = History::of(pull, &self.markers);
        let mut findings = std::mem::take(&mut history.saved.findings);
        self.apply_declines(pull, &history, findings.values_mut()).await?;
        history.saved.findings = findings;
        Ok(history)
    }

    /// The dollars that a run may spend when nobody asked for it.
    pub fn allowance(&self, history: &History) -> f64 {
        (self.settings.max_pr_cost.0 - history.spent().usd).max(0.0)
    }

    pub fn capped(&self, history: &History) -> Notice {
        let [spent, cap] =
            [history.spent().usd, self.settings.max_pr_cost.0].map(Some).map(dollars);
        Notice::Capped { spent, cap }
    }

    pub fn words(&self, notice: &Notice) -> String {
        self.render("notice", notice)
    }

    /// A repository's template that fails must not cost a finished review, so ours stands in.
    pub(super) fn render(&self, name: &str, data: &impl Serialize) -> String {
        let name = format!("github/{name}");
        let text = self.templates.render(&name, data).unwrap_or_else(|fault| {
            self.template_faults.lock().push(format!("The built-in wording was used: {fault}"));
            Templates::builtin().render(&name, data).expect("built-in templates match their data")
        });
        text.trim().to_owned()
    }

    pub(super) fn take_template_faults(&self) -> Vec<String> {
        std::mem::take(&mut self.template_faults.lock())
    }

    /// Posts a comment once. `exists` finds it in the pull request if the answer is lost.
    pub(super) async fn post(
        &self,
        pull: &PullRequest,
        path: &str,
        body: &serde_json::Value,
        exists: impl Fn(&History) -> bool,
    ) -> Result<(), Error> {
        let look = async || {
            let now = PullRequest::read(self.client, pull.number).await?;
            Ok(exists(&History::of(&now, &self.markers)))
        };
        self.client.create(path, body, Permission::PullRequests, look).await
    }

    /// Edits the summary comment, or creates it.
    pub(super) async fn write_summary(
        &self,
        pull: &PullRequest,
        history: &History,
        body: &str,
    ) -> Result<(), Error> {
        if let Some(summary) = &history.summary {
            let path = format!("/issues/comments/{}", summary.id);
            match self.client.edit(&path, body, Permission::PullRequests).await {
                Err(Error::NotFound { .. }) => {}
                edited => return edited,
            }
        }
        let path = format!("/issues/{}/comments", pull.number);
        self.post(pull, &path, &json!({ "body": body }), |now| now.summary.is_some()).await
    }
}
