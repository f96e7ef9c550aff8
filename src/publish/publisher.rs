//! The name, templates and markers with which one job posts. Jobs with different names never touch
//! each other's comments.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;
use serde::Serialize;

use crate::forge::{Forge, ForgeError, Marker, Role, ci_job};
use crate::repo::Change;
use crate::secrets::Secrets;
use crate::settings::Settings;
use crate::template::Templates;

/// The id of the job that `init` writes, and so the name that `review --pr` shares with it.
pub(super) const DEFAULT_NAME: &str = "review";
const PRODUCT: &str = "agent-review";

pub struct Publisher<'a> {
    pub forge: &'a dyn Forge,
    pub settings: Settings,
    pub secrets: Arc<Secrets>,
    /// The page of the CI run.
    pub run_url: Option<String>,
    name: String,
    templates: Templates,
    /// Why overriding templates could not be used.
    template_faults: Mutex<Vec<String>>,
    roles: Mutex<HashMap<String, Role>>,
}

/// Why a run reviews nothing, or less than it would.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Notice {
    Draft,
    Skipped { by: &'static str, name: String, gating: bool },
    Paused { by: String },
    NoKey { gating: bool, withheld: bool },
    NoKeyInThread,
    DismissalWaits,
    Superseded,
    ExtraSummary,
    ExtraIssue { number: u64 },
    Unreviewed,
    Started,
    Interrupted { head: String },
    Capped { spent: String, cap: String, reserved: Option<String>, unpriced_tokens: u64 },
}

impl<'a> Publisher<'a> {
    /// With the templates and secrets of `change`, or else the built-in ones.
    pub fn new(
        forge: &'a dyn Forge,
        settings: &Settings,
        change: Option<&Change>,
    ) -> anyhow::Result<Self> {
        let (job, snapshot) = (ci_job(), change.map(|change| &change.snapshot));
        let name =
            settings.name.as_deref().map(str::to_owned).or(job.name).filter(|name| name != PRODUCT);
        Ok(Self {
            forge,
            settings: settings.clone(),
            secrets: snapshot.map(|snapshot| snapshot.secrets().clone()).unwrap_or_default(),
            run_url: job.url,
            name: name.unwrap_or(DEFAULT_NAME.to_owned()),
            templates: snapshot
                .map_or(Ok(Templates::builtin()), |snapshot| Templates::load(snapshot))?,
            template_faults: Mutex::default(),
            roles: Mutex::default(),
        })
    }

    /// What heads the summary of the job called `name`, and names its commit status.
    pub fn title_of(name: Option<&str>) -> String {
        match name {
            None | Some(DEFAULT_NAME | PRODUCT) => PRODUCT.to_owned(),
            Some(name) => format!("{PRODUCT}/{name}"),
        }
    }

    /// The job's name.
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn title(&self) -> String {
        Self::title_of(Some(&self.name))
    }

    /// The marker of this job's comments of one `kind`.
    pub fn marker(&self, kind: &str) -> Marker {
        Marker::new(kind, &self.name)
    }

    /// Asks the host about each person only once.
    pub async fn role_of(&self, login: &str) -> Result<Role, ForgeError> {
        let known = self.roles.lock().get(login).copied();
        let role = match known {
            Some(role) => role,
            None => self.forge.role_of(login).await?,
        };
        self.roles.lock().insert(login.to_owned(), role);
        Ok(role)
    }

    /// A repository's copy of the template may be older than this kind of notice.
    pub fn words(&self, notice: &Notice) -> String {
        let builtin = || Templates::builtin().render("github/notice", notice).unwrap_or_default();
        let own = Some(self.render("notice", notice)).filter(|text| !text.is_empty());
        own.unwrap_or_else(|| builtin().trim().to_owned())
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

    pub fn template_faults(&self) -> Vec<String> {
        self.template_faults.lock().iter().unique().cloned().collect()
    }
}
