//! The stand-in's diffs.

use itertools::Itertools;
use serde_json::{Value, json};

pub use crate::support::git::Git;

pub const PULL_HEAD: &str = "refs/pull/7/head";

impl Git {
    /// The changed files of `BASE...HEAD` as the API lists them.
    pub fn files(&self, span: &str) -> Vec<Value> {
        let names = self.run(&["diff", "-M", "-z", "--name-only", span]);
        let diff = format!("\n{}", self.run(&["diff", "-M", span]));
        let sections = diff.split("\ndiff --git ").skip(1);
        let files = names.split_terminator('\0').zip_eq(sections).map(|(name, section)| {
            match section.find("\n@@ ") {
                Some(start) => json!({ "filename": name, "patch": section[start + 1..].trim_end_matches('\n') }),
                None => json!({ "filename": name }),
            }
        });
        files.collect()
    }
}
