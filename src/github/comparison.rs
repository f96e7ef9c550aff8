//! GitHub's own view of the change: where it branched, and which lines take comments.

use std::ops::Range;

use serde::Deserialize;
use serde_json::Value;
use unidiff::{PatchSet, PatchedFile};

use super::{Client, LocalClone, Permission, PullRequest};
use crate::repo::{Change, Selection};

/// GitHub lists no more files than this in a comparison.
const LISTED_FILES: usize = 300;
const COMMIT_MESSAGES: usize = 20;

#[derive(Deserialize)]
pub struct Comparison {
    merge_base_commit: Commit,
    commits: Vec<Value>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct Commit {
    sha: String,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    /// Absent for binary files and for diffs too large to comment on.
    #[serde(default)]
    patch: String,
}

/// A side of a diff, as GitHub names it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum DiffSide {
    Left,
    Right,
}

impl Comparison {
    /// Compares the pull request with its base, and brings the three commits into `clone`.
    pub async fn fetch(
        client: &Client,
        pull: &PullRequest,
        clone: &LocalClone,
    ) -> anyhow::Result<Self> {
        let path = format!("/compare/{}...{}", pull.base, pull.head);
        let comparison: Self = client.get(&path, Permission::ReadContents).await?;
        // In one fetch the three commits share their files; a second one would bring them all again.
        clone.fetch(&client.host, &[&pull.head, &pull.base, comparison.merge_base()]).await?;
        Ok(comparison)
    }

    pub fn merge_base(&self) -> &str {
        &self.merge_base_commit.sha
    }

    pub fn selection(&self, pull: &PullRequest) -> Selection {
        Selection::PullRequest {
            merge_base: self.merge_base().to_owned(),
            head: pull.head.clone(),
            base_tip: pull.base.clone(),
        }
    }

    /// What the author says of the change: title, body and the newest commit messages.
    pub fn description(&self, pull: &PullRequest) -> Vec<String> {
        let messages =
            self.commits.iter().rev().filter_map(|one| one["commit"]["message"].as_str());
        let texts =
            [pull.title.as_str(), &pull.body].into_iter().chain(messages.take(COMMIT_MESSAGES));
        texts.filter(|text| !text.trim().is_empty()).map(str::to_owned).collect()
    }

    /// The lines of each hunk of `path`. Past the files that GitHub lists, our own diff stands in.
    pub(super) fn hunks(&self, change: &Change, path: &str, side: DiffSide) -> Vec<Range<u32>> {
        if let Some(listed) = self.files.iter().find(|file| file.filename == path) {
            return hunk_ranges(&listed.patch, side);
        }
        let Some(file) = change.file(path).filter(|_| self.files.len() >= LISTED_FILES) else {
            return Vec::new();
        };
        let hunks = change.hunks(file);
        let ranges = hunks.iter().map(|hunk| match side {
            DiffSide::Right => hunk.new_range(),
            DiffSide::Left => {
                let count = hunk.lines.iter().filter(|line| line.old.is_some()).count();
                hunk.old_start..hunk.old_start + count as u32
            }
        });
        ranges.collect()
    }
}

fn hunk_ranges(patch: &str, side: DiffSide) -> Vec<Range<u32>> {
    // GitHub leaves out the header. A patch that does not parse takes no inline comment.
    let parsed: PatchSet = format!("--- a\n+++ b\n{patch}").parse().unwrap_or_default();
    let ranges = parsed.files().iter().flat_map(PatchedFile::hunks).map(|hunk| match side {
        DiffSide::Left => (hunk.source_start as u32, hunk.source_length as u32),
        DiffSide::Right => (hunk.target_start as u32, hunk.target_length as u32),
    });
    ranges.map(|(start, length)| start..start + length).collect()
}
