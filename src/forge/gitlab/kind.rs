//! GitLab's addresses and CI.

use std::path::Path;

use anyhow::{Context, Result};
use url::Url;

use super::api::GitLab;
use super::client::{TRAITS, is_project};
use super::{event, pipeline};
use crate::forge::host::{token_in, url_in};
use crate::forge::{CiEvent, CiJob, CodeHost, Forge, HostTraits, Pipeline};
use crate::settings::variable;

const PUBLIC_SERVER: &str = "https://gitlab.com";

pub struct GitLabKind;

impl CodeHost for GitLabKind {
    fn traits(&self) -> &'static HostTraits {
        &TRAITS
    }

    fn server(&self) -> Result<Option<Url>> {
        Ok(Some(Url::parse(&server_url()?).context("GITLAB_HOST is not a host or a URL")?))
    }

    fn ci_job(&self) -> CiJob {
        event::ci_job()
    }

    fn ci_event(&self) -> Result<CiEvent> {
        event::ci_event()
    }

    fn repository_at(&self, path: &str) -> Option<String> {
        is_project(path).then(|| path.to_owned())
    }

    fn pull_request_at(&self, path: &str) -> Option<(String, u64)> {
        let (project, page) = path.split_once("/-/merge_requests/")?;
        Some((project.to_owned(), page.split('/').next()?.parse().ok()?))
    }

    fn own_files(&self) -> &'static [&'static str] {
        &[".gitlab-ci.yml"]
    }

    fn open(&self, repository: &str) -> Result<Box<dyn Forge>> {
        let advice = "make an access token with the scope `api` and the role Developer. \
            In a pipeline, keep it in a masked variable that is not protected";
        let token = token_in(TRAITS.token_variable, advice)?;
        Ok(Box::new(GitLab::new(server_url()?, repository, token)?))
    }

    fn pipeline(&self, root: &Path, is_audit: bool) -> Option<Pipeline> {
        Some(pipeline::for_checkout(root, is_audit))
    }
}

/// `glab` reads the same token, and its server from `GITLAB_HOST`. That token must not go to gitlab.com.
fn server_url() -> Result<String> {
    let of_glab = variable("GITLAB_HOST").map(|host| {
        let scheme = if host.contains("://") { "" } else { "https://" };
        format!("{scheme}{}", host.trim_end_matches('/'))
    });
    Ok(url_in(TRAITS.server_variable)?.or(of_glab).unwrap_or_else(|| PUBLIC_SERVER.to_owned()))
}
