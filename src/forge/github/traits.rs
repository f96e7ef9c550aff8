//! How GitHub differs from the other hosts.

use crate::forge::HostTraits;

pub const TRAITS: HostTraits = HostTraits {
    name: "GitHub",
    name_words: &["github"],
    token_variable: "GITHUB_TOKEN",
    server_variable: "GITHUB_SERVER_URL",
    usual_bot: Some("github-actions[bot]"),
    comments_start_jobs: true,
    replies_start_jobs: true,
    heeds_comments_on_forks: true,
    has_code_scanning: true,
    has_workflow_commands: true,
    suggestion_info: |_| Some("suggestion".to_owned()),
};
