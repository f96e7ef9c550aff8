//! Says where a comment goes, in the terms of GitLab's own diff.
//!
//! An added line is named by its new number, a removed one by its old number, and any other by both.
//! <https://docs.gitlab.com/api/discussions/#create-a-new-thread-in-the-merge-request-diff>

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::GitLabClient;
use crate::forge::{DiffSide, ForgeError, ForgeErrorKind, LineComment};
use crate::report::CommitId;

/// The diff of a merge request as GitLab stored it after one push.
#[derive(Deserialize)]
pub struct DiffVersion {
    id: u64,
    pub head_commit_sha: Option<CommitId>,
    base_commit_sha: Option<CommitId>,
    start_commit_sha: Option<CommitId>,
    #[serde(default)]
    diffs: Vec<VersionFile>,
}

#[derive(Deserialize)]
struct VersionFile {
    old_path: String,
    new_path: String,
    /// Its hunks, with no header.
    diff: String,
}

/// Where both files stand at one line. The file that lacks the line stands at its next one.
#[derive(Debug, Clone, Copy, PartialEq)]
struct LinePair {
    old: u32,
    new: u32,
    /// The side that alone has the line.
    only_on: Option<DiffSide>,
}

impl DiffVersion {
    /// The latest version with this head. GitLab takes comments on earlier versions too.
    pub async fn of(client: &GitLabClient, pull: u64, head: &CommitId) -> Result<Self, ForgeError> {
        let route = format!("/merge_requests/{pull}/versions");
        let newest_first: Vec<Self> = client.get(&format!("{route}?per_page=100")).await?;
        match newest_first.iter().find(|it| it.head_commit_sha.as_ref() == Some(head)) {
            Some(version) => client.get(&format!("{route}/{}", version.id)).await,
            None => {
                let cause = format!("!{pull} has no diff of {}", head.short());
                Err(client.rest.error(ForgeErrorKind::Rejected, &cause, ""))
            }
        }
    }

    /// `None` if the file is beyond GitLab's limits for a diff, and so takes no comment.
    pub fn position(&self, comment: &LineComment) -> Option<Value> {
        let file = self.diffs.iter().find(|file| match comment.side {
            DiffSide::Old => file.old_path == comment.path,
            DiffSide::New => file.new_path == comment.path,
        });
        let file = file.filter(|file| !file.diff.is_empty())?;
        let [first, last] = [comment.lines.start(), comment.lines.end()]
            .map(|line| LinePair::at(&file.diff, comment.side, *line));
        let mut position = last.numbered(json!({
            "position_type": "text",
            "base_sha": self.base_commit_sha,
            "start_sha": self.start_commit_sha,
            "head_sha": self.head_commit_sha,
            "old_path": file.old_path,
            "new_path": file.new_path,
        }));
        if first != last {
            let [start, end] = [first, last].map(|pair| pair.range_end(&file.new_path));
            position["line_range"] = json!({ "start": start, "end": end });
        }
        Some(position)
    }
}

impl LinePair {
    /// The line may lie between the hunks, where GitLab takes comments too.
    fn at(diff: &str, side: DiffSide, line: u32) -> Self {
        let mut at = Self { old: 1, new: 1, only_on: None };
        for text in diff.split_terminator('\n').filter(|text| !text.starts_with('\\')) {
            if let Some(start) = Self::hunk_start(text) {
                if line < start.on(side) {
                    break;
                }
                at = start;
                continue;
            }
            let only_on = match text.as_bytes().first() {
                Some(b'+') => Some(DiffSide::New),
                Some(b'-') => Some(DiffSide::Old),
                _ => None,
            };
            if only_on.is_none_or(|only| only == side) && at.on(side) == line {
                return Self { only_on, ..at };
            }
            at.old += u32::from(only_on != Some(DiffSide::New));
            at.new += u32::from(only_on != Some(DiffSide::Old));
        }
        let further = line.saturating_sub(at.on(side));
        Self { old: at.old + further, new: at.new + further, only_on: None }
    }

    fn hunk_start(text: &str) -> Option<Self> {
        let (old, new) = text.strip_prefix("@@ -")?.split_once(" +")?;
        let [old, new] = [old, new].map(|range| range.split([',', ' ']).next()?.parse().ok());
        Some(Self { old: old?, new: new?, only_on: None })
    }

    fn on(self, side: DiffSide) -> u32 {
        if side == DiffSide::Old { self.old } else { self.new }
    }

    fn numbered(self, mut fields: Value) -> Value {
        for (name, side) in [("old_line", DiffSide::Old), ("new_line", DiffSide::New)] {
            if self.only_on.is_none_or(|only| only == side) {
                fields[name] = self.on(side).into();
            }
        }
        fields
    }

    fn range_end(self, path: &str) -> Value {
        let file = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, path.as_bytes()));
        let mut end = json!({ "line_code": format!("{file}_{}_{}", self.old, self.new) });
        if let Some(side) = self.only_on {
            end["type"] = if side == DiffSide::Old { "old" } else { "new" }.into();
        }
        self.numbered(end)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        /// Each line is unique, so its text says where it is in the other file.
        #[test]
        fn every_line_is_numbered_as_the_two_files_have_it(
            fates in prop::collection::vec(0..12_u8, 0..60),
            prefix in prop::sample::select(vec!["", "-- ", "++ ", "@@ -1 +1 @@", "\\", "\r"]),
            ending in prop::sample::select(vec!["\n", ""]),
        ) {
            let without = |fate| -> Vec<String> {
                let kept = fates.iter().enumerate().filter(|(_, it)| **it != fate);
                kept.map(|(index, _)| format!("{prefix}{index}")).chain(["end".into()]).collect()
            };
            let (old, new) = (without(0), without(1));
            let [before, after] = [&old, &new].map(|lines| lines.join("\n") + ending);
            let mut patch =
                git2::Patch::from_buffers(before.as_bytes(), None, after.as_bytes(), None, None).unwrap();
            let patch = String::from_utf8(patch.to_buf().unwrap().to_vec()).unwrap();
            let diff = patch.find("\n@@").map_or("", |start| &patch[start + 1..]);
            for (side, lines) in [(DiffSide::Old, &old), (DiffSide::New, &new)] {
                for (text, line) in lines.iter().zip(1..) {
                    let found = LinePair::at(diff, side, line).numbered(json!({}));
                    let number = |file: &[String]| json!(file.iter().position(|it| it == text).map(|it| it + 1));
                    prop_assert_eq!((&found["old_line"], &found["new_line"]), (&number(&old), &number(&new)));
                }
            }
        }
    }
}
