//! Gitea's addresses and CI.

use std::path::Path;

use anyhow::Result;
use url::Url;

use super::api::Gitea;
use super::client::{GiteaClient, NEEDS, TRAITS, server_url};
use super::event;
use crate::forge::host::{owner_and_name_at, pull_request_below};
use crate::forge::{
    CiEvent, CiJob, CodeHost, Forge, HostTraits, Pipeline, WORKFLOW_FOLDERS, actions,
};

pub struct GiteaKind;

impl CodeHost for GiteaKind {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn server(&self) -> Result<Option<Url>> {
        Ok(server_url()?.map(|url| Url::parse(&url)).transpose()?)
    }

    fn ci_job(&self) -> CiJob {
        event::ci_job()
    }

    fn ci_event(&self) -> Result<CiEvent> {
        actions::ci_event(event::parse)
    }

    fn repository_at(&self, path: &str) -> Option<String> {
        owner_and_name_at(path)
    }

    fn pull_request_at(&self, path: &str) -> Option<(String, u64)> {
        pull_request_below(path, "pulls")
    }

    fn own_files(&self) -> &'static [&'static str] {
        &[".gitea", ".forgejo"]
    }

    fn open(&self, repository: &str) -> Result<Box<dyn Forge>> {
        Ok(Box::new(Gitea::new(GiteaClient::new(repository)?)))
    }

    fn pipeline(&self, root: &Path, is_audit: bool) -> Option<Pipeline> {
        // The server reads only the first that exists, so a new one would switch the others off.
        let in_use = WORKFLOW_FOLDERS.into_iter().find(|folder| root.join(folder).is_dir());
        let name = if is_audit { "agent-review-audit" } else { "agent-review" };
        let steps = [
            "Make an account for the reviewer, and add it to the repository with write access."
                .to_owned(),
            format!("As that account, make a token in Settings > Applications, with {NEEDS}."),
            "Add it as the secret AGENT_REVIEW_TOKEN, in the repository's Settings > Actions > Secrets."
                .to_owned(),
        ];
        Some(Pipeline {
            template: "workflows/gitea",
            file: format!("{}/{name}.yml", in_use.unwrap_or(WORKFLOW_FOLDERS[1])),
            steps: steps.into(),
            ..Pipeline::default()
        })
    }
}
