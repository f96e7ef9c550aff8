//! One suite of pull-request scenarios, for every code host.

mod gitea;
mod github;
mod gitlab;
mod scenarios;

use crate::support::{Cli, Repo};

/// A private repository with one pull request by `author`. `author` and `maintainer` can write, and
/// `stranger` can only read and comment.
pub trait TestHost {
    /// The lines that open a suggestion for two lines, or else the plain block in its place.
    const TWO_LINE_FIX: &'static str;

    /// Opens a pull request from the branch that `repo` has checked out, into `main`.
    fn start(repo: &Repo) -> Self;

    /// Pushes the checked-out branch, and returns once the pull request shows it.
    fn push(&self, repo: &Repo);

    /// Closes the pull request, and opens another from the branch as it is now.
    fn open_next(&self, repo: &Repo);

    /// `agent-review action` as the host's CI runs it after a push, with no checkout.
    fn job(&self) -> Cli;

    /// The same, for a scheduled audit of `main`.
    fn audit_job(&self) -> Cli;

    /// `who` comments, in the thread on the file `thread` if there is one. Returns the job that this
    /// starts or, if the host starts none, the next one.
    fn say(&self, who: &str, thread: Option<&str>, body: &str) -> Cli;

    /// `who` resolves the thread on `path`.
    fn resolve(&self, who: &str, path: &str);

    /// `maintainer` replaces the text of the reviewer's summary.
    fn edit_summary(&self, body: &str);

    /// `cli` with the server's address and the token of `maintainer`, and with `AGENT_REVIEW_BOT` if
    /// the host has no usual one.
    fn laptop(&self, cli: Cli) -> Cli;

    /// The address from which the repository is cloned.
    fn clone_url(&self) -> String;

    /// The page of the pull request.
    fn url(&self) -> String;

    /// The reviewer's comments on the pull request as a whole, oldest first.
    fn comments(&self) -> Vec<String>;

    /// The threads on lines, sorted by path.
    fn threads(&self) -> Vec<SeenThread>;

    /// The head's latest commit status: `pending`, `success` or `failure`. Empty if it has none.
    fn gate(&self) -> String;

    /// The texts of the repository's issues.
    fn issues(&self) -> Vec<String>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct SeenThread {
    pub path: String,
    /// Its last line, when it was begun.
    pub line: u64,
    /// Oldest first.
    pub comments: Vec<String>,
}

/// A test for each scenario, on `$host`, with the attributes that follow it.
macro_rules! suite {
    ($host:ty $(, #[$attribute:meta])?) => {
        suite!(@each $host, [$(#[$attribute])?],
            findings_are_posted_once_and_a_rerun_is_free
            a_fix_is_marked_and_opens_the_gate
            renames_deletions_and_unchanged_lines_take_comments
            commands_are_heeded_once_and_only_from_writers
            dismissals_hold_and_teach_the_next_pull_request
            the_start_of_an_id_is_enough
            an_override_is_for_one_head
            an_edited_summary_is_not_believed
            a_models_words_stay_text
            a_laptop_sees_the_review_the_statistics_and_the_token
            an_audit_keeps_one_issue
        );
    };
    (@each $host:ty, $attributes:tt, $($name:ident)+) => {
        $(suite!(@one $host, $attributes, $name);)+
    };
    (@one $host:ty, [$(#[$attribute:meta])?], $name:ident) => {
        #[test]
        $(#[$attribute])?
        fn $name() {
            crate::hosts::scenarios::$name::<$host>();
        }
    };
}
use suite;
