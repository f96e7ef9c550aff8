//! GitHub's addresses and CI.

use anyhow::Result;
use url::Url;

use super::api::{GitHub, TRAITS};
use super::event;
use super::host::GitHubHost;
use crate::forge::{CiEvent, CiJob, CodeHost, Forge, HostTraits, Pipeline};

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
        event::ci_event()
    }

    fn repository_at(&self, path: &str) -> Option<String> {
        let mut parts = path.rsplit('/');
        let (name, owner) = (parts.next()?, parts.next()?);
        Some(format!("{owner}/{name}"))
    }

    fn pull_request_at(&self, path: &str) -> Option<(String, u64)> {
        let [owner, name, "pull", number, ..] = path.split('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((format!("{owner}/{name}"), number.parse().ok()?))
    }

    fn open(&self, repository: &str) -> Result<Box<dyn Forge>> {
        GitHub::open(repository)
    }

    fn pipeline(&self, _is_audit: bool) -> Option<Pipeline> {
        None
    }
}
