//! Which flags each command's help lists. `-h` has the common ones, and fits a screen.

use clap::{Arg, Command};

use crate::settings::KEYS;

/// The settings of any command that runs agents.
const AGENTS: &str = "model fallback_model effort engine max_cost max_unpriced_tokens max_turns \
    max_tool_calls timeout language protected_paths allowed_tools disallowed_tools config defaults trace verbose";
const PLANNING: &str =
    "verify_model concurrency files_per_agent task_lines task_tokens include exclude";
/// An audit has no diff, so these mean nothing to it.
const DIFFS: &str = "briefing_tokens shared_diff_tokens";
const REPORTS: &str = "format output fail_on";

struct Page {
    /// The settings that affect the command. It accepts the others too, since one set of
    /// variables serves every command.
    settings: &'static [&'static str],
    /// The flags that `-h` lists, beside the arguments.
    common: &'static str,
    examples: [&'static str; 2],
}

const EVERY_SETTING: &[&str] = &["*"];

fn page(command: &str) -> Option<Page> {
    let (settings, common, examples): (&[&str], _, _) = match command {
        "review" => (
            &[
                AGENTS,
                PLANNING,
                DIFFS,
                REPORTS,
                "plan full no_untracked diagnostics name max_inline",
            ],
            "base head staged commit pr format fail_on plan full model max_cost",
            ["review --base main", "review --staged --fail-on high --format short"],
        ),
        "fix" => (
            &[AGENTS, "verify_model concurrency no_untracked"],
            "all dry_run model effort max_cost",
            ["fix", "fix 3fa9 --dry-run > fix.patch"],
        ),
        "dismiss" => {
            (&[], "", ["dismiss 3fa9 the list is never empty", "dismiss 7c01 'a test key'"])
        }
        "audit" => (
            &[AGENTS, PLANNING, REPORTS, "plan full diagnostics name alert_on"],
            "head post format plan model max_cost exclude",
            ["audit --plan", "audit src --max-cost 20"],
        ),
        "report" => (
            &[REPORTS, "plan engine protected_paths config defaults name max_inline alert_on"],
            "post pr format output fail_on",
            ["report review.json --format html --output review.html", "report shards/ --post"],
        ),
        "chat" => (
            &[AGENTS, DIFFS, "no_untracked include exclude"],
            "base staged commit model effort max_cost",
            ["chat", "chat is the new cache safe between threads?"],
        ),
        "ui" => (
            &[AGENTS, PLANNING, DIFFS, "no_untracked diagnostics"],
            "no_open port base staged commit model max_cost",
            ["ui", "ui --base main --no-open"],
        ),
        "trace" => (&[], "", ["trace", "trace run.jsonl"]),
        "stats" => (
            &["format output"],
            "since repo bot format output",
            ["stats --since 4w", "stats --repo acme/shop --format html --output stats.html"],
        ),
        "eval" => (
            &[AGENTS, PLANNING, DIFFS, "format output plan"],
            "from_history repos only compare format plan model max_cost",
            ["eval --from-history 20", "eval cases.jsonl --compare effort=high"],
        ),
        "action" => (
            &[
                AGENTS,
                PLANNING,
                DIFFS,
                REPORTS,
                "plan full name max_inline max_pr_cost drafts skip_authors skip_labels diagnostics alert_on",
            ],
            "fail_on model max_cost max_pr_cost",
            ["action", "action --fail-on high"],
        ),
        "config" => {
            (EVERY_SETTING, "base format config", ["config", "config services/api --format json"])
        }
        "doctor" => (
            &[AGENTS, "verify_model format output fail_on"],
            "base trial_cost format model engine",
            ["doctor", "doctor --model claude-opus-5-6"],
        ),
        // Each setting that is given becomes an input of the workflow.
        "init" => (
            EVERY_SETTING,
            "audit skill host action force fail_on model max_cost",
            ["init --fail-on high", "init --skill"],
        ),
        _ => return None,
    };
    Some(Page { settings, common, examples })
}

pub fn arrange(program: Command) -> Command {
    let program = program.after_help(examples(["review --base main", "fix"]));
    program.mut_subcommands(|command| match page(command.get_name()) {
        Some(page) => command.after_help(examples(page.examples)).mut_args(|arg| page.place(arg)),
        None => command,
    })
}

fn examples([first, second]: [&str; 2]) -> String {
    format!("Examples:\n  agent-review {first}\n  agent-review {second}")
}

impl Page {
    fn place(&self, arg: Arg) -> Arg {
        let id = arg.get_id().as_str();
        let is_in = |list: &&str| list.split(' ').any(|name| name == id || name == "*");
        let is_idle = KEYS.iter().any(|key| key.name == id) && !self.settings.iter().any(is_in);
        let is_rare = !arg.is_positional() && !is_in(&self.common);
        arg.hide(is_idle).hide_short_help(is_rare)
    }
}
