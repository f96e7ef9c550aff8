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
    NoKey { gating: bool, withheld: bool },
    NoKeyInThread,
    DismissalWaits,
    Superseded,
    ExtraSummary,
    Unreviewed,
    Interrupted { head: String },
    Capped { spent: String, cap: String },
}

impl<'a> Job<'a> {
    pub fn new(client: &'a Client, settings: &Settings, change: &Change) -> anyhow::Result<Self> {
        let (secrets, templates) = (change.snapshot.secrets(), Templates::load(&change.snapshot)?);
        Ok(Self::with(client, settings, secrets.clone(), templates))
    }

    /// Good for setting a commit status, in the built-in wording.
    pub fn without_repository(client: &'a Client, settings: &Settings) -> Self {
        Self::with(client, settings, Arc::default(), Templates::builtin())
    }

    fn with(
        client: &'a Client,
        settings: &Settings,
        secrets: Arc<Secrets>,
        templates: Templates,
    ) -> Self {
        let name = settings.name.as_deref().map(str::to_owned).or_else(|| variable("GITHUB_JOB"));
        let name = name.filter(|name| name != PRODUCT);
        Self {
            client,
            settings: settings.clone(),
            secrets,
            markers: Markers::of(name.as_deref().unwrap_or(DEFAULT_NAME)),
            title: Self::title_of(name.as_deref()),
            templates,
            template_faults: Mutex::default(),
        }
    }

    /// What heads the summary of the job called `name`, and names its commit status.
    pub fn title_of(name: Option<&str>) -> String {
        match name {
            None | Some(DEFAULT_NAME | PRODUCT) => PRODUCT.to_owned(),
            Some(name) => format!("{PRODUCT}/{name}"),
        }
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

    /// Leaves `body` as the only summary.
    pub(super) async fn write_summary(
        &self,
        pull: &PullRequest,
        history: &History,
        body: &str,
    ) -> Result<(), Error> {
        self.edit_or_create_summary(pull, history, body).await?;
        for id in &history.extra_summaries {
            let (path, text) =
                (format!("/issues/comments/{id}"), self.words(&Notice::ExtraSummary));
            // If this fails, the next run tries again.
            _ = self.client.edit(&path, &text, Permission::PullRequests).await;
        }
        Ok(())
    }

    async fn edit_or_create_summary(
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
