//! The diffs of a merge request, and the positions in them.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::git::Git;

/// GitLab stores no hunks for a file with a longer diff.
const LONGEST_DIFF: usize = 200 * 1024;

pub struct Version {
    pub id: u64,
    /// The merge base, the tip of the target branch, and the head.
    pub base: String,
    pub start: String,
    pub head: String,
}

/// A line's sign, and how far each file has come.
struct Line(char, u64, u64);

impl Version {
    pub fn of_head(id: u64, git: &Git) -> Self {
        let base = git.run(&["merge-base", "main", "HEAD"]).trim().to_owned();
        Self { id, base, start: git.commit("main"), head: git.commit("HEAD") }
    }

    pub fn listed(&self) -> Value {
        json!({
            "id": self.id,
            "base_commit_sha": self.base,
            "start_commit_sha": self.start,
            "head_commit_sha": self.head,
        })
    }

    pub fn in_full(&self, git: &Git) -> Value {
        let files = files(git, &self.base, &self.head, 3).into_iter().map(|(old, new, diff)| {
            let diff = if diff.len() > LONGEST_DIFF { "" } else { &diff };
            json!({ "old_path": old, "new_path": new, "diff": diff })
        });
        let mut version = self.listed();
        version["diffs"] = files.collect();
        version
    }

    pub fn has_refs_of(&self, position: &Value) -> bool {
        [("base_sha", &self.base), ("start_sha", &self.start), ("head_sha", &self.head)]
            .iter()
            .all(|(name, commit)| position[name] == **commit)
    }

    /// As GitLab does, it finds a line only by exactly the numbers that the line has.
    pub fn check(&self, git: &Git, position: &Value) -> Result<(), &'static str> {
        let all = files(git, &self.base, &self.head, 1_000_000);
        let file = all
            .iter()
            .find(|(old, new, _)| position["old_path"] == *old && position["new_path"] == *new);
        let (_, path, diff) = file.ok_or("no file has these paths")?;
        let lines = lines(diff);
        let find = |named: &Value| lines.iter().position(|line| line.is_named_by(named));
        let last = find(position).ok_or("no line has these numbers")?;
        let Some(range) = position.get("line_range") else { return Ok(()) };

        let file = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, path.as_bytes()));
        let [start, end] = [&range["start"], &range["end"]].map(|end| {
            find(end).filter(|index| {
                let Line(sign, old, new) = lines[*index];
                let kind = [('+', "new"), ('-', "old")].iter().find(|(it, _)| *it == sign);
                end["line_code"] == format!("{file}_{old}_{new}")
                    && end["type"] == json!(kind.map(|(_, name)| name))
            })
        });
        match start.zip(end).ok_or("an end of the range is no line")? {
            (start, end) if start < end && end == last => Ok(()),
            _ => Err("the range does not end on the comment's line"),
        }
    }

    /// `position` in this version, unless its line has changed since.
    pub fn traced(&self, git: &Git, position: &Value) -> Option<Value> {
        let mut traced = position.clone();
        let since = files(git, position["head_sha"].as_str()?, &self.head, 1_000_000);
        if let Some((_, path, diff)) = since.iter().find(|(old, ..)| position["new_path"] == *old) {
            let is_it = |line: &Line| line.0 == ' ' && position["new_line"] == line.1;
            let Line(_, _, new) = lines(diff).into_iter().find(is_it)?;
            (traced["new_path"], traced["new_line"]) = (json!(path), json!(new));
        }
        (traced["start_sha"], traced["head_sha"]) = (json!(self.start), json!(self.head));
        Some(traced)
    }
}

impl Line {
    fn is_named_by(&self, named: &Value) -> bool {
        named["old_line"] == json!((self.0 != '+').then_some(self.1))
            && named["new_line"] == json!((self.0 != '-').then_some(self.2))
    }
}

/// The old path, the new path and the hunks of each changed file.
fn files(git: &Git, from: &str, to: &str, context: u32) -> Vec<(String, String, String)> {
    let names = git.run(&["diff", "-M", "-z", "--name-status", from, to]);
    let diff = format!("\n{}", git.run(&["diff", "-M", &format!("-U{context}"), from, to]));
    let mut names = names.split_terminator('\0');
    let file = |section: &str| {
        let (status, old) = names.next_tuple().unwrap();
        let new = if status.starts_with('R') { names.next().unwrap() } else { old };
        let hunks = section.find("\n@@ ").map_or("", |start| &section[start + 1..]);
        (old.to_owned(), new.to_owned(), hunks.to_owned())
    };
    diff.split("\ndiff --git ").skip(1).map(file).collect()
}

/// The lines of one hunk that holds the whole file.
fn lines(hunk: &str) -> Vec<Line> {
    let (header, body) = hunk.split_once('\n').unwrap_or_default();
    let [mut old, mut new] = [" -0,0 ", " +0,0 "].map(|empty| u64::from(!header.contains(empty)));
    let signs = body.lines().filter_map(|line| line.chars().next()).filter(|sign| *sign != '\\');
    let line = |sign| {
        let line = Line(sign, old, new);
        (old, new) = (old + u64::from(sign != '+'), new + u64::from(sign != '-'));
        line
    };
    signs.map(line).collect()
}
