//! The secrets that stay the same from run to run, and so can key what one run leaves for the next.

use super::variable;

/// In the order in which they are tried.
const KEY_VARIABLES: [&str; 7] = [
    "AGENT_REVIEW_STATE_KEY",
    "ANTHROPIC_API_KEY",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "OPENAI_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
];

pub fn lasting_keys() -> impl Iterator<Item = String> {
    KEY_VARIABLES.into_iter().filter_map(variable)
}
