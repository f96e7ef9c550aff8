//! The completion script, in a real shell.

use crate::support::Repo;
use crate::support::cli::isolated;

#[test]
#[ignore = "needs bash"]
fn bash_completes_commands_and_their_flags() {
    let repo = Repo::without_git();
    repo.write("script", repo.cli().args(["completions", "bash"]).run().exits(0).stdout);
    // Calls the registered function as bash does when Tab is pressed after the last argument.
    let press_tab = r#"
        source ./script
        COMP_WORDS=(agent-review "$@") COMP_CWORD=$#
        [[ $(complete -p agent-review) =~ -F\ ([^ ]+) ]]
        "${BASH_REMATCH[1]}" agent-review "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"
        echo "${COMPREPLY[@]}""#;
    for (typed, offered) in [
        (&["aud"][..], "audit"),
        (&["review", "--max-c"], "--max-cost"),
        (&["init", "--shar"], "--shards --shared-diff-tokens"),
    ] {
        let mut bash = isolated("bash", &repo.root(), &repo.home());
        let output = bash.args(["-c", press_tab, "bash"]).args(typed).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), offered, "after {typed:?}");
    }
}
