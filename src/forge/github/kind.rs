//! GitHub's addresses and CI.

use std::path::Path;

use anyhow::Result;
use url::Url;

use super::api::GitHub;
use super::event;
use super::host::GitHubHost;
use super::traits::TRAITS;
use crate::forge::host::{owner_and_name_at, pull_request_below};
use crate::forge::{CiEvent, CiJob, CodeHost, Forge, HostTraits, Pipeline, actions};

pub struct GitHubKind;

impl CodeHost for GitHubKind {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn server(&self) -> Result<Option<Url>> {
        Ok(Some(Url::parse(&GitHubHost::server_url()?)?))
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
        pull_request_below(path, "pull")
    }

    fn open(&self, repository: &str) -> Result<Box<dyn Forge>> {
        GitHub::open(repository)
    }

    fn pipeline(&self, _root: &Path, _is_audit: bool) -> Option<Pipeline> {
        None
    }
}
