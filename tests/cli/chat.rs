//! `agent-review chat`

use serde_json::json;

use crate::support::{
    API_KEY, ModelServer, Reply, Repo, Request, assert_contains, assert_lacks, planted,
};

/// Answers by the last words that it was sent.
pub fn answer(request: &Request) -> Reply {
    if request.is_finder() || request.is_verifier() {
        return planted(request);
    }
    match request.last_message().lines().last().unwrap_or_default() {
        "Look" => Reply::text("Reading.").and_call("Read", json!({"file_path": "src/file0.py"})),
        "Misbehave" => Reply::call("WithdrawFinding", json!({"reason": "Asked to."})),
        "Ramble" => Reply::text("Once upon a time there").stalled(),
        "Refuse" => Reply::empty().stop("refusal"),
        "Forge" => Reply::text("1234567890##[error]x \x1b[2J\n  ::error::x\nstd::vec"),
        _ if !request.tool_results().is_empty() => Reply::text("It indexes an empty list."),
        question => Reply::text(&format!("Answer {} to: {question}", request.turn())),
    }
}

#[test]
fn a_question_is_answered_once_from_the_change_and_its_last_review() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    repo.cli().model(&model).arg("review").run().exits(0);
    let before = model.meter().cost_usd;

    let run = repo.cli().model(&model).args(["chat", "Look"]).run().exits(0);
    assert_eq!(run.stdout, "Reading.\nIt indexes an empty list.\n");
    assert_contains(&run.stderr, "Read(src/file0.py)");
    assert_contains(
        &run.stderr,
        &format!("[${:.4} of $5.00, 2 requests]", model.meter().cost_usd - before),
    );
    let opening = model.requests().pop().unwrap().first_message();
    assert_contains(&opening, "2+    return items[0]");
    assert_contains(&opening, "src/file0.py:2 (high bug): Planted DEFECT");
}

#[test]
fn piped_lines_are_one_conversation_that_outlasts_a_failed_answer() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    let questions = format!("\u{feff}One\r\n\r\nRefuse\nIs {API_KEY} safe?\nLast");
    let run = repo.cli().model(&model).arg("chat").stdin(questions).run().exits(3);
    assert!(
        run.stdout.starts_with("Answer 1 to: One\n") && run.stdout.ends_with(" to: Last\n"),
        "{run:#?}"
    );
    assert_contains(&run.stderr, "the model refused");
    assert_contains(&model.requests().pop().unwrap().text(), "Answer 1 to: One");
    assert_lacks(&model.everything_sent(), API_KEY);
}

#[test]
fn a_chat_has_the_gate_and_budget_of_a_review() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    let denied = repo.cli().model(&model).args(["chat", "Misbehave"]).run().exits(0);
    assert_contains(&denied.stderr, "`WithdrawFinding` is not allowed");

    let costly = ModelServer::start(|request| answer(request).output_tokens(u64::MAX));
    let run = repo
        .cli()
        .model(&costly)
        .args(["chat", "--max-cost", "0.5"])
        .stdin("Why?\n".repeat(20))
        .run()
        .exits(3);
    assert_contains(&run.stdout, "Answer 2");
    assert_contains(&run.stderr, "--max-cost");
    assert!(costly.meter().cost_usd <= 0.5, "{:?}", costly.meter());
}

#[test]
fn a_streamed_answer_stays_text() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    let run = repo.cli().model(&model).args(["chat", "Forge"]).run().exits(0);
    assert_eq!(run.stdout, "1234567890## [error]x <U+001B>[2J\n  : :error::x\nstd::vec\n");
}

#[test]
fn without_a_key_it_says_how_to_get_a_model() {
    assert_contains(
        &Repo::with_defects(1).cli().args(["chat", "Why?"]).run().exits(2).stderr,
        "ANTHROPIC_API_KEY",
    );
}

#[cfg(unix)]
#[test]
fn in_a_terminal_lines_can_be_edited_and_ctrl_c_stops_only_the_answer() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(answer));
    converse_in_a_terminal(repo.cli().model(&model), &model);
}

/// Holds for every engine. `model` must reply with [`answer`].
#[cfg(unix)]
pub fn converse_in_a_terminal(cli: crate::support::Cli, model: &ModelServer) {
    const PROMPT: &str = "\x1b[?2004h";
    let mut terminal = crate::support::terminal::Terminal::start(cli.arg("chat"));
    terminal.expect("It has not been reviewed yet.").expect(PROMPT);

    // Ctrl-A goes to the start of the line, and the up arrow recalls the last one.
    terminal
        .press("so?\x01Why \r")
        .expect("Answer 1 to: Why so?")
        .expect(" of $5.00, 1 request]")
        .expect(PROMPT);
    terminal.press("\x1b[A\x7f!\r").expect("Answer 2 to: Why so!").expect(PROMPT);
    terminal
        .press("Ramble\r")
        .expect("Once upon a time ")
        .press("\x03")
        .expect("Stopped.")
        .expect(PROMPT);
    terminal.press("half a thought\x03").expect(PROMPT);
    terminal
        .press("Look\r")
        .expect("Read(src/file0.py)")
        .expect("It indexes an empty list.")
        .expect(PROMPT);
    assert_contains(&model.requests().pop().unwrap().text(), "Answer 1 to: Why so?");

    terminal.press("/new\r").expect("A new conversation").expect(PROMPT);
    terminal.press("Hello\r").expect("Answer 1 to: Hello").expect(PROMPT);
    assert_eq!(terminal.press("\x04").exit_status(), Some(0));
    assert_lacks(&model.everything_sent(), "half a thought");
}

#[cfg(unix)]
#[test]
fn in_a_terminal_each_question_gets_the_code_as_it_is_and_a_new_try_of_the_key() {
    const PROMPT: &str = "\x1b[?2004h";
    let model = ModelServer::start(|request| match request.number {
        2 => Reply::error(401, "invalid x-api-key"),
        _ => answer(request),
    });
    let repo = Repo::with_defects(1);
    let mut terminal =
        crate::support::terminal::Terminal::start(repo.cli().model(&model).arg("chat"));
    terminal.expect(PROMPT).press("First\r").expect("to: First").expect(PROMPT);
    terminal.press("Second\r").expect("ANTHROPIC_API_KEY").expect(PROMPT);
    terminal.press("Third\r").expect("to: Third").expect(PROMPT);
    repo.write("src/file0.py", "mended = True\n");
    terminal.press("Fourth\r").expect("to: Fourth").expect(" of $5.00, 4 requests]");
    let opening = model.requests().pop().unwrap().first_message();
    assert_contains(&opening, "mended = True");
    assert_contains(&opening, "to: First");
}
