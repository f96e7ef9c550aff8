//! Goes through the findings on a terminal, and asks what to do with each fix.

use anyhow::Result;
use futures::{FutureExt, StreamExt};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio_util::sync::CancellationToken;

use super::tally::Tally;
use crate::cli::chat::{Talk, aside};
use crate::cli::deliver::print;
use crate::cli::dismiss::dismiss;
use crate::cli::exit::complain;
use crate::render::{finding_text, painted_patch, patch};
use crate::report::Finding;
use crate::review::Fix;
use crate::workflows::fix::FixRun;

/// Fixes that are worked on at once. More would be paid for in vain if the person stops early.
const AHEAD: usize = 3;

struct Walk<'a> {
    run: &'a FixRun,
    tally: &'a mut Tally,
    cancel: &'a CancellationToken,
    editor: DefaultEditor,
    /// Begins with the first question.
    talk: Option<Talk>,
}

pub async fn walk(run: &FixRun, tally: &mut Tally, cancel: &CancellationToken) -> Result<()> {
    let mut proposals = run.proposals(AHEAD, cancel);
    let mut walk = Walk { run, tally, cancel, editor: DefaultEditor::new()?, talk: None };
    for (number, finding) in (1..).zip(&run.findings) {
        let without_suggestion = Finding { suggestion: None, ..finding.clone() };
        print(&format!(
            "\n({number} of {}) {}\n",
            run.findings.len(),
            finding_text(&without_suggestion)
        ))?;
        let proposal = match proposals.next().now_or_never() {
            Some(ready) => ready,
            None => {
                aside("Looking for a fix...");
                proposals.next().await
            }
        };
        let Some(proposal) = proposal.filter(|_| !cancel.is_cancelled()) else { break };
        match &proposal {
            Ok(fix) => {
                print(&painted_patch(&patch(&fix.edits)))?;
                let verdict = fix
                    .verdict
                    .as_ref()
                    .map(|reason| format!("A verifier read the patched code: {reason}"));
                aside(verdict.as_deref().unwrap_or("This is the review's own suggestion."));
            }
            Err(why) => complain("no fix", &why.to_string()),
        }
        if !walk.decide(finding, proposal.ok().as_ref()).await? {
            break;
        }
    }
    // The fixes that were begun ahead are no longer wanted. Waiting for them completes the bill.
    cancel.cancel();
    proposals.count().await;
    Ok(())
}

impl Walk<'_> {
    /// Returns whether to go on to the next finding.
    async fn decide(&mut self, finding: &Finding, fix: Option<&Fix>) -> Result<bool> {
        let choices = if fix.is_some() { "[a]pply, [s]kip" } else { "[s]kip" };
        while let Some(answer) =
            self.read(&format!("{choices}, [d]ismiss, [?] ask about it, [q]uit: "))?
        {
            let (choice, rest) = answer.split_once(' ').unwrap_or((&answer, ""));
            match (&*choice.to_lowercase(), fix) {
                ("a" | "apply" | "y" | "yes", Some(fix)) if rest.is_empty() => {
                    self.tally.apply(finding, fix, false)?;
                    return Ok(true);
                }
                ("s" | "skip" | "n" | "no", _) => return Ok(true),
                ("q" | "quit", _) => break,
                ("d" | "dismiss", _) => {
                    let Some(reason) = self.read_unless_given(rest, "Why does it need no fix? ")?
                    else {
                        continue;
                    };
                    dismiss(&finding.id, &reason)?;
                    self.tally.dismissed += 1;
                    return Ok(true);
                }
                ("?" | "ask", _) => {
                    let Some(question) = self.read_unless_given(rest, "Your question: ")? else {
                        continue;
                    };
                    if let Err(error) = self.ask(finding, fix, &question).await {
                        complain("error", &format!("{error:#}"));
                    }
                }
                _ => {}
            }
        }
        Ok(false)
    }

    async fn ask(&mut self, finding: &Finding, fix: Option<&Fix>, question: &str) -> Result<()> {
        let talk = match &mut self.talk {
            Some(talk) => talk,
            none => {
                // A log of its own keeps the fixers' work off the screen.
                let reviewer = self.run.session.reviewer.with_own_log();
                none.insert(Talk::start(self.run.state.clone(), reviewer, self.run.source.clone())?)
            }
        };
        let proposed = fix.map(|fix| {
            format!(" This fix is proposed, and not yet applied:\n{}", patch(&fix.edits))
        });
        let about =
            format!("This is about the finding {}.{}", finding.id, proposed.unwrap_or_default());
        // The answer, or why there is none, is printed as it comes.
        _ = talk.ask(&format!("{about}\n{question}"), self.cancel).await;
        Ok(())
    }

    fn read_unless_given(&mut self, given: &str, prompt: &str) -> Result<Option<String>> {
        let text =
            if given.trim().is_empty() { self.read(prompt)? } else { Some(given.to_owned()) };
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// `None` after Ctrl-C or Ctrl-D.
    fn read(&mut self, prompt: &str) -> Result<Option<String>> {
        if self.cancel.is_cancelled() {
            return Ok(None);
        }
        match tokio::task::block_in_place(|| self.editor.readline(prompt)) {
            Err(ReadlineError::Interrupted | ReadlineError::Eof) => Ok(None),
            line => Ok(Some(line?.trim().to_owned())),
        }
    }
}
