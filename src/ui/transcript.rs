//! The conversation as the page shows it, built from the chat's events.

use serde::Serialize;
use serde_json::{Value, json};

use crate::render::html::prose;
use crate::report::Usage;
use crate::trace::{Decision, EventKind};
use crate::workflows::chat::Answer;

#[derive(Default, Serialize)]
pub struct Transcript {
    /// Counts the conversations before this one.
    #[serde(skip)]
    pub number: u64,
    pub turns: Vec<Exchange>,
    pub usage: Usage,
}

#[derive(Default, Serialize)]
pub struct Exchange {
    question: String,
    steps: Vec<Step>,
    /// Why its request waits to be tried again, if it does.
    waiting: Option<String>,
    done: bool,
    error: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Step {
    Text {
        #[serde(flatten, serialize_with = "with_prose")]
        text: String,
    },
    Call {
        call: String,
        tool: String,
        input: Value,
        #[serde(flatten)]
        end: Option<CallEnd>,
    },
}

#[derive(Serialize)]
struct CallEnd {
    decision: Decision,
    output: String,
    duration_ms: u64,
}

fn with_prose<S: serde::Serializer>(text: &str, output: S) -> Result<S::Ok, S::Error> {
    json!({"text": text, "prose": prose(text)}).serialize(output)
}

impl Transcript {
    pub fn is_answering(&self) -> bool {
        self.turns.last().is_some_and(|turn| !turn.done)
    }

    pub fn start_over(&mut self) {
        *self = Self { number: self.number + 1, ..Self::default() };
    }

    pub fn begin(&mut self, question: String) {
        self.turns.push(Exchange { question, ..Exchange::default() });
    }

    pub fn add_event(&mut self, event: &EventKind) {
        let Some(turn) = self.turns.last_mut() else { return };
        turn.waiting = event.reason_to_wait();
        match event.clone() {
            EventKind::RequestEnded { usage, .. } => self.usage += usage,
            EventKind::Text { text: piece } => match turn.steps.last_mut() {
                Some(Step::Text { text }) => *text += &piece,
                _ => turn.steps.push(Step::Text { text: piece }),
            },
            // If the last step is text, it came from a failed attempt that is now being retried.
            EventKind::RequestStarted { .. } => turn.drop_draft(),
            EventKind::ToolStarted { call, tool, input } => {
                turn.steps.push(Step::Call { call, tool, input, end: None })
            }
            EventKind::ToolEnded { call: ended, decision, output, duration_ms, .. } => {
                let slot = turn.steps.iter_mut().rev().find_map(|step| match step {
                    Step::Call { call, end, .. } if *call == ended => Some(end),
                    _ => None,
                });
                if let Some(end) = slot {
                    *end = Some(CallEnd { decision, output, duration_ms });
                }
            }
            _ => {}
        }
    }

    pub fn end(&mut self, outcome: Result<Answer, String>) {
        let Some(turn) = self.turns.last_mut() else { return };
        (turn.done, turn.waiting) = (true, None);
        match outcome {
            Ok(answer) => {
                turn.drop_draft();
                turn.steps.push(Step::Text { text: answer.text });
            }
            Err(why) => turn.error = Some(why),
        }
    }
}

impl Exchange {
    fn drop_draft(&mut self) {
        self.steps.pop_if(|step| matches!(step, Step::Text { .. }));
    }
}
