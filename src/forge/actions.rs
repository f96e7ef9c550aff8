//! What GitHub Actions tells a job. Gitea's and Forgejo's runners use the same variables, and events
//! of much the same form.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;

use super::ci::{CiEvent, CiJob, PushEvent, SecretAccess};
use crate::report::CommitId;
use crate::settings::variable;

pub const WORKFLOW_FOLDERS: [&str; 3] =
    [".forgejo/workflows", ".gitea/workflows", ".github/workflows"];
/// Stands for the owner of the Action where that is not known. Nobody can register this name, so
/// leaving it in a workflow leaks no secret.
pub const PLACEHOLDER_OWNER: &str = "YOUR_ORG";

/// `run_page` gives the address of this run in a repository.
pub fn ci_job(run_page: impl FnOnce(&str) -> Option<String>) -> CiJob {
    let repository = variable("GITHUB_REPOSITORY");
    CiJob {
        is_running: variable("GITHUB_ACTIONS").or(variable("GITHUB_EVENT_NAME")).is_some(),
        name: variable("GITHUB_JOB"),
        url: repository.as_deref().and_then(run_page),
        is_private: payload().and_then(|it| it.json["repository"]["private"].as_bool()),
        commit: variable("GITHUB_SHA"),
        reference: variable("GITHUB_REF"),
        workspace: variable("GITHUB_WORKSPACE").map(PathBuf::from),
        repository,
    }
}

/// `parse` gets the event's name and payload.
pub fn ci_event(parse: fn(&str, &EventPayload) -> Result<CiEvent>) -> Result<CiEvent> {
    const ONLY_IN_WORKFLOWS: &str = "`action` runs in a workflow, which sets \
        GITHUB_EVENT_NAME and GITHUB_EVENT_PATH, or in GitLab CI. Elsewhere, use `review --pr NUMBER`";
    let name = variable("GITHUB_EVENT_NAME").context(ONLY_IN_WORKFLOWS)?;
    let path = variable("GITHUB_EVENT_PATH").context(ONLY_IN_WORKFLOWS)?;
    let event = EventPayload::read(&path).and_then(|payload| parse(&name, &payload));
    event.with_context(|| format!("cannot use the `{name}` event in {path}"))
}

/// This job's, if it has one that can be read.
pub fn payload() -> Option<EventPayload> {
    EventPayload::read(&variable("GITHUB_EVENT_PATH")?).ok()
}

pub struct EventPayload {
    pub json: Value,
}

impl EventPayload {
    fn read(path: &str) -> Result<Self> {
        Ok(Self { json: serde_json::from_slice(&std::fs::read(path)?)? })
    }

    /// Such as `opened`.
    pub fn action(&self) -> &str {
        self.json["action"].as_str().unwrap_or_default()
    }

    pub fn push(&self, access: SecretAccess) -> Result<PushEvent> {
        Ok(PushEvent {
            number: Some(self.number("/pull_request/number")?),
            branch: None,
            head: self.commit("/pull_request/head/sha")?,
            title: self.text("/pull_request/title").ok(),
            body: self.text("/pull_request/body").ok(),
            draft: self.json["pull_request"]["draft"] == true,
            access,
        })
    }

    /// `of_fork` is the access that this kind of event has when the pull request is from a fork.
    pub fn access(&self, of_fork: SecretAccess) -> SecretAccess {
        let name_of = |side: &str| &self.json["pull_request"][side]["repo"]["full_name"];
        if name_of("head") == name_of("base") { SecretAccess::Granted } else { of_fork }
    }

    pub fn text(&self, pointer: &str) -> Result<String> {
        let text = self.json.pointer(pointer).and_then(Value::as_str);
        Ok(text.with_context(|| format!("it has no {pointer}"))?.to_owned())
    }

    pub fn number(&self, pointer: &str) -> Result<u64> {
        let number = self.json.pointer(pointer).and_then(Value::as_u64);
        number.with_context(|| format!("it has no {pointer}"))
    }

    pub fn commit(&self, pointer: &str) -> Result<CommitId> {
        CommitId::parse(&self.text(pointer)?)
            .with_context(|| format!("its {pointer} is not a commit id"))
    }
}
