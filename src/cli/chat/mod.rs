//! `agent-review chat`

mod printer;

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio_util::sync::CancellationToken;

use super::exit::Exit;
use super::selection::SideArgs;
use super::signals::cancel_on_signal;
use crate::findings::ReviewState;
use crate::render::counted;
use crate::report::{Failure, FailureKind};
use crate::review::{Extensions, Reviewer};
use crate::settings::Flags;
use crate::trace;
use crate::workflows::chat::{Chat, Topic, check_question};
use crate::workflows::{ChangeSource, local, progress};
use printer::Printer;
pub use printer::aside;

#[derive(clap::Args)]
pub struct ChatArgs {
    /// Answer this once. Without it, ask at a prompt, or pipe in one question a line
    question: Vec<String>,
    #[command(flatten)]
    sides: SideArgs,
    #[command(flatten)]
    settings: Flags,
}

pub async fn run(args: ChatArgs) -> Result<Exit> {
    let question = (!args.question.is_empty()).then(|| args.question.join(" "));
    question.as_deref().map(check_question).transpose()?;
    let patch_is_piped = args.sides.diff.as_deref() == Some(Path::new("-"));
    ensure!(
        question.is_some() || !patch_is_piped,
        "with --diff -, give the question as an argument"
    );

    let (selection, invocation) = (args.sides.selection()?, args.settings.invocation()?);
    let source = ChangeSource { invocation, selection, paths: Vec::new() };
    let input = source.load()?;
    let _progress = progress::attach(&input.events, input.settings.verbose);
    let _recording = trace::record(&input.events, input.settings.trace.as_deref())?;
    let reviewer = Reviewer::new(input, Extensions::default()).await?;
    let mut talk =
        Talk::start(local::stored_state(&reviewer, &source.selection), reviewer, source)?;
    match question {
        Some(question) => Ok(exit_for(talk.ask(&question, &cancel_on_signal()?).await.is_ok())),
        None if std::io::stdin().is_terminal() => talk.at_prompt().await,
        None => talk.through_pipe().await,
    }
}

fn exit_for(all_answered: bool) -> Exit {
    if all_answered { Exit::Done } else { Exit::Incomplete }
}

pub struct Talk {
    source: ChangeSource,
    reviewer: Reviewer,
    state: ReviewState,
    chat: Chat,
    printer: Arc<Mutex<Printer>>,
}

impl Talk {
    pub fn start(state: ReviewState, reviewer: Reviewer, source: ChangeSource) -> Result<Self> {
        let chat = Chat::start(&reviewer, &state, Topic::default())?;
        let printer = Arc::new(Mutex::new(Printer::default()));
        let listener = printer.clone();
        reviewer.events.subscribe(move |event| listener.lock().hear(&event.kind));
        Ok(Self { source, reviewer, state, chat, printer })
    }

    pub async fn ask(&mut self, question: &str, cancel: &CancellationToken) -> Result<(), Failure> {
        let answer = match self.catch_up().await {
            Ok(()) => self.chat.ask(question, cancel).await,
            Err(error) => Err(Failure::new(FailureKind::Unreadable, format!("{error:#}"))),
        };
        self.printer.lock().finish(&answer, self.chat.usage(), self.reviewer.settings.max_cost.0);
        answer.map(drop)
    }

    /// Passes the conversation to a new agent if the code has changed, or the last one is halted.
    async fn catch_up(&mut self) -> Result<()> {
        let mut input = self.source.load()?;
        if !self.chat.fits(&input.change) {
            input.events = self.reviewer.events.clone();
            self.reviewer = Reviewer::new(input, Extensions::default()).await?;
            self.chat = Chat::resume(&self.reviewer, &self.state, self.chat.handover())?;
        }
        Ok(())
    }

    async fn through_pipe(&mut self) -> Result<Exit> {
        let (cancel, mut all_answered) = (cancel_on_signal()?, true);
        let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
        while let Some(Some(line)) =
            cancel.run_until_cancelled(lines.next_segment()).await.transpose()?
        {
            let question = encoding_rs::UTF_8.decode_with_bom_removal(&line).0;
            if question.trim().is_empty() {
                continue;
            }
            if let Err(failure) = self.ask(question.trim(), &cancel).await {
                all_answered = false;
                if matches!(failure.kind, FailureKind::Account | FailureKind::Budget) {
                    break;
                }
            }
        }
        Ok(exit_for(all_answered && !cancel.is_cancelled()))
    }

    async fn at_prompt(&mut self) -> Result<Exit> {
        self.greet();
        let mut editor =
            DefaultEditor::with_config(Config::builder().auto_add_history(true).build())?;
        loop {
            let line = match tokio::task::block_in_place(|| editor.readline("> ")) {
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => return Ok(Exit::Done),
                line => line?,
            };
            match line.trim() {
                "" => {}
                "/exit" | "/quit" => return Ok(Exit::Done),
                "/help" => self.greet(),
                "/new" => {
                    self.chat = Chat::start(&self.reviewer, &self.state, Topic::default())?;
                    aside("A new conversation has begun.");
                }
                question => {
                    let cancel = cancel_on_ctrl_c();
                    _ = self.ask(question, &cancel).await;
                    cancel.cancel();
                }
            }
        }
    }

    fn greet(&self) {
        let open = self.state.standing().count();
        let review = match self.state.reviewed.is_empty() && open == 0 {
            true => "It has not been reviewed yet.".to_owned(),
            false => format!("Its last review left {}.", counted(open, "open finding")),
        };
        let change = &self.reviewer.change;
        aside(&format!(
            "Ask about {} ({}). {review}",
            change.subject.label,
            counted(change.files.len(), "file")
        ));
        aside("Ctrl-C stops an answer, /new starts over, and Ctrl-D or /exit leaves.");
    }
}

/// A token for one answer. Cancelling it stops the listening too.
fn cancel_on_ctrl_c() -> CancellationToken {
    let token = CancellationToken::new();
    let cancel = token.clone();
    tokio::spawn(async move {
        if let Some(Ok(())) = cancel.run_until_cancelled(tokio::signal::ctrl_c()).await {
            cancel.cancel();
        }
    });
    token
}
