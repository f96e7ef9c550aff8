//! A chat through the real `claude` program.

use super::{OAUTH_TOKEN, with_bin};
use crate::chat::{answer, converse_in_a_terminal};
use crate::support::{ModelServer, Repo};

#[test]
#[ignore = "needs claude"]
fn a_chat_streams_and_outlasts_ctrl_c() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    let cli = with_bin(&repo).env("ANTHROPIC_BASE_URL", model.url());
    let program = std::env::var_os("CLAUDE_PROGRAM").expect("set CLAUDE_PROGRAM");
    std::os::unix::fs::symlink(program, repo.outside("bin/claude")).unwrap();
    converse_in_a_terminal(cli.env("CLAUDE_CODE_OAUTH_TOKEN", OAUTH_TOKEN), &model);
}
