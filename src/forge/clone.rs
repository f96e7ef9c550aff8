//! A git repository that holds the commits to review. Nothing is ever checked out.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use git2::Repository;
use itertools::Itertools;
use secrecy::ExposeSecret;
use tempfile::TempDir;

use super::api::GitRemote;
use crate::repo::open_repository;
use crate::report::CommitId;
use crate::settings::variable;

/// An existing checkout, or a bare repository that is removed when this is dropped.
pub struct LocalClone {
    dir: PathBuf,
    /// Whether to fetch without history. A full clone must stay full.
    shallow: bool,
    temporary: Option<TempDir>,
}

impl LocalClone {
    /// The checkout at `dir` if there is one, or else an empty repository fit for `commit`.
    pub async fn open(dir: Option<&Path>, commit: &str) -> anyhow::Result<Self> {
        if let Some(dir) = dir
            && let Ok(checkout) = open_repository(dir)
            && !is_partial(&checkout)
        {
            let shallow = checkout.is_shallow() || checkout.head().is_err();
            return Ok(Self { dir: dir.to_owned(), shallow, temporary: None });
        }
        let folder = tempfile::Builder::new().prefix("agent-review-").tempdir();
        let folder = folder.context("cannot create a temporary folder")?;
        let clone = Self { dir: folder.path().to_owned(), shallow: true, temporary: Some(folder) };
        let hash =
            if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        run(clone.git().args(["init", "--quiet", "--bare", "--template=", hash, "."])).await?;
        Ok(clone)
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Fetches those of `commits` that are missing. A fork's are served by the base repository.
    pub async fn fetch(&self, remote: &GitRemote, commits: &[&CommitId]) -> anyhow::Result<()> {
        require_ids(commits)?;
        let repository = open_repository(&self.dir)?;
        let is_missing = |id: &&&CommitId| repository.revparse_single(id).is_err();
        let missing = commits.iter().unique().filter(is_missing).copied().collect_vec();
        if missing.is_empty() {
            return Ok(());
        }
        self.run_fetch(remote, &missing, self.shallow.then_some("--depth=1")).await
    }

    /// Fetches `commits` with all their ancestors, and without files if the host allows that.
    pub(super) async fn fetch_history(
        &self,
        remote: &GitRemote,
        commits: &[&CommitId],
    ) -> anyhow::Result<()> {
        require_ids(commits)?;
        self.run_fetch(remote, commits, Some("--filter=tree:0")).await
    }

    pub(super) async fn merge_base(
        &self,
        base: &CommitId,
        head: &CommitId,
    ) -> anyhow::Result<CommitId> {
        let found = run(self.git().args(["merge-base", &base.0, &head.0])).await.ok();
        found.and_then(|id| CommitId::parse(id.trim())).context("the two share no history")
    }

    /// The messages of the commits that `head` has and `base` lacks, oldest first.
    pub(super) async fn messages(
        &self,
        base: &CommitId,
        head: &CommitId,
    ) -> anyhow::Result<Vec<String>> {
        // Unlike `log`, `rev-list` obeys none of the user's display settings.
        let mut git = self.git();
        git.args(["rev-list", "--reverse", "--no-commit-header", "--format=%B%x00"]);
        let log = run(git.arg(format!("{base}..{head}"))).await?;
        Ok(log.trim_end().split_terminator('\0').map(|text| text.trim().to_owned()).collect())
    }

    async fn run_fetch(
        &self,
        remote: &GitRemote,
        commits: &[&CommitId],
        extent: Option<&str>,
    ) -> anyhow::Result<()> {
        let url = &remote.url;
        let mut git = self.git();
        git.args(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"])
            .args(["--no-write-fetch-head", "--no-auto-maintenance"])
            .args(extent)
            .arg(url)
            .args(commits.iter().map(|id| &id.0))
            .envs(configuration(remote));
        run(&mut git).await.map(drop).with_context(|| {
            format!("cannot fetch from {url}. Check that the token may read the code (`contents: read` on GitHub)")
        })
    }

    fn git(&self) -> tokio::process::Command {
        let mut git = tokio::process::Command::new("git");
        git.current_dir(&self.dir).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null());
        git.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").kill_on_drop(true);
        if self.temporary.is_some() {
            // `safe.bareRepository` may forbid finding it by the working directory.
            git.env("GIT_DIR", &self.dir);
        }
        git
    }
}

/// Any other text could be an option of git.
fn require_ids(commits: &[&CommitId]) -> anyhow::Result<()> {
    ensure!(
        commits.iter().all(|id| CommitId::parse(id).is_some()),
        "the host named no commit in {commits:?}"
    );
    Ok(())
}

/// A sparse checkout has commits without their files, and may have no credentials to get them.
fn is_partial(checkout: &Repository) -> bool {
    let promises = |config: git2::Config| {
        config
            .entries(Some(r"^remote\..*\.promisor$"))
            .is_ok_and(|mut found| found.next().is_some())
    };
    checkout.config().is_ok_and(promises)
}

/// Git settings as variables, so that the token is in no argument and no file.
fn configuration(remote: &GitRemote) -> Vec<(String, String)> {
    let header = format!("http.{}/.extraheader", remote.server);
    let credentials = remote.credentials.expose_secret();
    let authorization = format!("Authorization: Basic {}", BASE64_STANDARD.encode(credentials));
    let settings = [
        // An empty value clears the header that actions/checkout left; GitHub refuses two.
        (header.as_str(), ""),
        (header.as_str(), authorization.as_str()),
        // A stalled transfer ends after a minute instead of holding the runner.
        ("http.lowSpeedLimit", "1"),
        ("http.lowSpeedTime", "60"),
    ];
    let inherited: usize =
        variable("GIT_CONFIG_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0);
    let count = ("GIT_CONFIG_COUNT".to_owned(), (inherited + settings.len()).to_string());
    let pairs = settings.into_iter().zip(inherited..).flat_map(|((key, value), index)| {
        [
            (format!("GIT_CONFIG_KEY_{index}"), key.to_owned()),
            (format!("GIT_CONFIG_VALUE_{index}"), value.to_owned()),
        ]
    });
    pairs.chain([count]).collect()
}

/// Returns what git printed.
async fn run(git: &mut tokio::process::Command) -> anyhow::Result<String> {
    let output = git.output().await.context("cannot run git: install it and put it on PATH")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
