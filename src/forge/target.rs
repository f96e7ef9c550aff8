//! Which host, repository and pull request a command is about.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use url::Url;

use super::api::{Forge, NamedPullRequest};
use super::ci::{CiEvent, CiJob};
use super::gitea::GiteaKind;
use super::github::GitHubKind;
use super::gitlab::GitLabKind;
use super::host::CodeHost;
use crate::repo::{open_repository, work_tree_of};
use crate::settings::variable;

type Host = &'static dyn CodeHost;

/// GitHub is last, because other runners set its variables too.
const HOSTS: &[Host] = &[&GitLabKind, &GiteaKind, &GitHubKind];

/// The host whose CI this is, or else GitHub.
pub(super) fn ci_host() -> Host {
    let running = HOSTS.iter().copied().find(|host| host.ci_job().is_running);
    // GitLab can be the CI of a repository on GitHub, which its user then names by hand.
    let is_for_github = || {
        let job = GitHubKind.ci_job();
        !job.is_running && job.repository.is_some() && has_token(&(&GitHubKind as Host))
    };
    running.filter(|host| has_token(host) || !is_for_github()).unwrap_or(&GitHubKind)
}

pub fn ci_job() -> CiJob {
    ci_host().ci_job()
}

pub fn ci_event() -> Result<CiEvent> {
    ci_host().ci_event()
}

pub fn connect_in_ci() -> Result<Box<dyn Forge>> {
    ci_host()
        .open(&ci_job().repository.context("GITHUB_REPOSITORY is not set: set it to OWNER/NAME")?)
}

/// The repository that the CI job runs in, or else the one that `dir` was cloned from.
pub fn connect(dir: &Path) -> Result<Box<dyn Forge>> {
    let (host, repository) = repository_of(dir)?;
    host.open(&repository)
}

/// `repository` is a name on the host of `dir`, or else on the one whose token is set.
pub fn connect_to(repository: &str, dir: &Path) -> Result<Box<dyn Forge>> {
    let with_token = || HOSTS.iter().copied().rfind(has_token).unwrap_or(&GitHubKind);
    repository_of(dir)
        .map(|(host, _)| host)
        .ok()
        .filter(has_token)
        .unwrap_or_else(with_token)
        .open(repository)
}

/// `named` is a URL, or a number in the repository that [`connect`] finds.
pub fn connect_to_pull_request(named: &str, dir: &Path) -> Result<NamedPullRequest> {
    let (host, repository, number) = match named.trim().trim_start_matches(['#', '!']).parse() {
        Ok(number) => {
            let (host, repository) =
                repository_of(dir).context("give --pr the pull request's URL")?;
            (host, repository, number)
        }
        Err(_) => pull_request_at(named.trim())?,
    };
    let is_it = |remote: &Url| {
        repository_on(host, remote).is_some_and(|it| it.eq_ignore_ascii_case(&repository))
    };
    let checkout = remotes(dir).iter().any(is_it).then(|| dir.to_owned());
    Ok(NamedPullRequest { forge: host.open(&repository)?, number, checkout })
}

/// Why there is no repository or token to connect with, which is normal for local reviews.
pub fn why_not_set_up(dir: &Path) -> Option<String> {
    let found = repository_of(dir);
    let host = found.as_ref().map_or_else(|_| likely_host(dir), |(host, _)| *host);
    if !has_token(&host) {
        return Some(format!(
            "{} is not set, and only `--pr` and the Action need it",
            host.traits().token_variable
        ));
    }
    // A bad address is a fault, which connecting reports.
    host.server().ok()?;
    found.err().map(|error| error.to_string())
}

/// The host of `dir`, even if no variable names its server.
pub fn likely_host(dir: &Path) -> Host {
    recognised_host(dir).unwrap_or(&GitHubKind)
}

/// The name of the server that `dir` was cloned from, if nothing says which kind it is.
pub fn unrecognised_server(dir: &Path) -> Option<String> {
    let name = remotes(dir).first()?.host_str()?.to_owned();
    recognised_host(dir).is_none().then_some(name)
}

fn recognised_host(dir: &Path) -> Option<Host> {
    let is_at = |host: &Host, remote: &Url| {
        let name = remote.host_str().unwrap_or_default().to_lowercase();
        repository_on(*host, remote).is_some()
            || host.traits().name_words.iter().any(|word| name.contains(word))
    };
    let remotes = remotes(dir);
    let found =
        remotes.iter().find_map(|remote| HOSTS.iter().copied().find(|host| is_at(host, remote)));
    let root = work_tree_of(dir);
    let has_files = |host: &Host| {
        root.as_ref().is_some_and(|root| host.own_files().iter().any(|it| root.join(it).exists()))
    };
    found.or_else(|| HOSTS.iter().copied().find(has_files))
}

/// The host that a person calls `name`.
pub fn host_named(name: &str) -> Result<Host> {
    let found = HOSTS
        .iter()
        .copied()
        .find(|host| host.traits().name_words.contains(&&*name.to_lowercase()));
    found.with_context(|| {
        format!("the hosts are {}", HOSTS.iter().flat_map(|it| it.traits().name_words).join(", "))
    })
}

fn has_token(host: &Host) -> bool {
    variable(host.traits().token_variable).is_some()
}

fn repository_of(dir: &Path) -> Result<(Host, String)> {
    // One server may be named for two kinds, as on a runner that imitates GitHub's.
    let hosts = HOSTS.iter().copied().sorted_by_key(|host| !has_token(host)).collect_vec();
    let of_job = |host: Host| Some((host, host.ci_job().repository?));
    let of_remote =
        |remote: &Url| hosts.iter().find_map(|host| Some((*host, repository_on(*host, remote)?)));
    if let Some(found) = of_job(ci_host()).or_else(|| remotes(dir).iter().find_map(of_remote)) {
        return Ok(found);
    }
    let host = likely_host(dir);
    let (name, server_variable) = (host.traits().name, host.traits().server_variable);
    match host.server()? {
        Some(server) => bail!(
            "no remote here is on {server}: set GITHUB_REPOSITORY to OWNER/NAME, or name your server in {}",
            HOSTS.iter().map(|it| it.traits().server_variable).join(" or ")
        ),
        None => bail!("this looks like a clone from {name}. Name its server in {server_variable}"),
    }
}

/// The form of its path says which kind of host a URL is for.
fn pull_request_at(text: &str) -> Result<(Host, String, u64)> {
    const EXPECTED: &str =
        "--pr takes a number or a URL such as https://github.com/OWNER/NAME/pull/7";
    let url = Url::parse(text).context(EXPECTED)?;
    for host in HOSTS {
        // One host's bad address must not keep a URL from another host.
        let server = host.server().ok().flatten().filter(|server| server.host() == url.host());
        let below = server.as_ref().and_then(|server| url.path().strip_prefix(server.path()));
        let Some((repository, number)) =
            host.pull_request_at(below.unwrap_or(url.path()).trim_matches('/'))
        else {
            continue;
        };
        host.server()?;
        let (name, server_variable) = (host.traits().name, host.traits().server_variable);
        ensure!(
            server.is_some(),
            "{text} is not on the {name} server that gets your token. To use that server, name it in {server_variable}"
        );
        return Ok((*host, repository, number));
    }
    bail!(EXPECTED)
}

/// The remotes of the clone at `dir`. In a fork, pull requests go upstream, so that one is first.
fn remotes(dir: &Path) -> Vec<Url> {
    let Ok(config) = open_repository(dir).and_then(|clone| clone.config()) else {
        return Vec::new();
    };
    let Ok(entries) = config.entries(Some(r"^remote\..*\.url$")) else { return Vec::new() };
    let mut remotes = Vec::new();
    // A config that cannot be read to its end still names the remotes before the fault.
    let _ = entries.for_each(|entry| {
        let order = [&b"remote.origin.url"[..], b"remote.upstream.url"];
        let rank = order.iter().position(|name| *name == entry.name_bytes());
        let url = entry.has_value().then(|| String::from_utf8_lossy(entry.value_bytes()));
        remotes.extend(url.and_then(|url| parse_remote(&url)).map(|url| (rank, url)));
    });
    remotes.sort_by_key(|(rank, _)| std::cmp::Reverse(*rank));
    remotes.into_iter().map(|(_, url)| url).collect()
}

fn parse_remote(remote: &str) -> Option<Url> {
    match remote.contains("://") {
        true => Url::parse(remote).ok(),
        false => Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))).ok(),
    }
}

fn repository_on(host: Host, remote: &Url) -> Option<String> {
    let server = host.server().ok()?.filter(|server| server.host_str() == remote.host_str())?;
    // An SSH address lacks the server's own path, and its group's name may begin like that.
    let below = remote.path().strip_prefix(server.path()).filter(|_| remote.scheme() != "ssh");
    host.repository_at(below.unwrap_or(remote.path()).trim_matches('/').trim_end_matches(".git"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remotes_and_urls_are_read_in_their_usual_spellings() {
        let on_github = |remote| repository_on(&GitHubKind, &parse_remote(remote)?);
        for remote in
            ["git@github.com:a/b.git", "https://github.com/a/b/", "ssh://git@github.com:22/a/b"]
        {
            assert_eq!(on_github(remote).as_deref(), Some("a/b"), "{remote}");
        }
        assert_eq!(on_github("git@example.com:a/b.git"), None);
        let (_, repository, number) =
            pull_request_at("https://GitHub.com/a/b/pull/7/files#diff-1").unwrap();
        assert_eq!((&*repository, number), ("a/b", 7));
        assert!(pull_request_at("https://github.com/a/b/issues/7").is_err());
    }
}
