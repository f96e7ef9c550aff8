//! One agent's conversation: the loop of requests and tool calls. It is the same on every engine.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::budget::{Refused, ReplyRoom, token_ceiling};
use super::engine::{BilledReply, Prompt, Route};
use super::limits::{Counts, Limit};
use super::run::Run;
use super::shown::ShownLines;
use super::state::AgentState;
use super::toolbox::Toolbox;
use crate::model::{Part, Reply, Stop, Tokens, ToolResult, Turn};
use crate::report::{Failure, FailureKind, Stage};
use crate::settings::Effort;
use crate::template::Templates;
use crate::trace::EventKind;

/// An allowance for the text that the service adds to a prompt, such as how to call tools.
const FRAMING_TOKENS: u64 = 600;
/// How often one turn is tried again after it was cut off.
const MAX_CUT_OFFS: u32 = 2;
const LEFT_OUT: &str = "[Left out, since the context window is full.]";

pub struct Agent {
    pub(super) state: AgentState,
    run: Arc<Run>,
    route: Route,
    toolbox: Arc<Toolbox>,
    templates: Arc<Templates>,
    history: Vec<Turn>,
    /// An upper bound on the size of the next request.
    prompt_tokens: u64,
    /// Its likely size, once a reply has said how large the one before it was.
    likely_tokens: u64,
    /// The most room that a reply had and was still cut off.
    too_few_tokens: u32,
}

/// How a turn ended, unless it ended in a failure.
enum Ending {
    /// The submission is complete.
    Reported,
    /// The model has more to do: it called tools, or the service paused it.
    Unfinished,
    /// The model answered with this prose, and called no tool.
    Said(String),
    /// The reply was unusable for this reason, and was left out of the history.
    Discarded(String),
    /// There was no reply, because this limit leaves room only for a last turn.
    Near(Limit),
}

impl Agent {
    pub(super) fn new(
        state: AgentState,
        run: Arc<Run>,
        route: Route,
        toolbox: Arc<Toolbox>,
        templates: Arc<Templates>,
    ) -> Self {
        let tools = toolbox.specs().iter().map(|tool| {
            token_ceiling(&format!("{} {} {}", tool.name, tool.description, tool.schema))
        });
        let prompt_tokens = FRAMING_TOKENS + token_ceiling(&run.system) + tools.sum::<u64>();
        let history = Vec::new();
        Self {
            state,
            run,
            route,
            toolbox,
            templates,
            history,
            prompt_tokens,
            likely_tokens: 0,
            too_few_tokens: 0,
        }
    }

    /// Sends `parts`, and lets the model work until it has reported or, if it owes no report,
    /// answered. The agent may be asked again, even after a failure, and then has all its turns
    /// and tool calls anew.
    pub async fn ask(
        &mut self,
        parts: Vec<Part>,
        cancel: &CancellationToken,
    ) -> Result<String, Failure> {
        self.begin();
        self.state.shown.get_or_init(|| ShownLines::in_prompt(&parts));
        let answer = self.run.clone().until_stopped(cancel, self.work(parts)).await.flatten();
        self.end(answer.clone().err());
        answer
    }

    /// Writes the tools, the system text and `shared` to the prompt cache, if that pays.
    /// `own` is what the first agent sends besides. A failed request is only a missed saving, so it
    /// is ignored.
    pub(super) async fn warm(mut self, shared: Part, own: &str, cancel: &CancellationToken) {
        self.begin();
        self.append(Vec::new(), vec![shared, Part::own("Wait.")]);
        let run = self.run.clone();
        let request = async {
            let token_ceiling = self.prompt_tokens + token_ceiling(own);
            let first = Prompt { token_ceiling, ..self.prompt(self.reply_room()) };
            if self.route.is_worth_warming(&run, &self.state, &first) {
                _ = self.request(ReplyRoom::default()).await;
            }
        };
        let stopped = run.until_stopped(cancel, request).await.err();
        self.end(stopped);
    }

    /// Whether the model has replied at all, even if only with a reply that was cut off.
    pub(super) fn had_a_reply(&self) -> bool {
        self.state.counts().turns > 0 || self.too_few_tokens > 0
    }

    fn begin(&self) {
        let AgentState { stage, model, files, counts, .. } = &self.state;
        *counts.lock() = Counts::default();
        let (stage, model, files) = (*stage, model.name.clone(), files.clone());
        self.state.emit(EventKind::AgentStarted { stage, model, files });
    }

    fn end(&self, failure: Option<Failure>) {
        self.state.emit(EventKind::AgentEnded { failure });
    }

    /// Dropping the future stops the work, and leaves the history valid for another question.
    async fn work(&mut self, parts: Vec<Part>) -> Result<String, Failure> {
        let tool = self.state.submission.lock().tool();
        self.append(Vec::new(), parts);
        let mut limit = self.limit_reached();
        loop {
            if limit.is_some() {
                self.state.counts.lock().wrapping_up = limit;
                let finder = self.state.stage == Stage::Find;
                self.tell("prompts/wrap-up", json!({ "tool": tool, "finder": finder }))?;
            }
            limit = match (self.turn().await?, limit) {
                (Ending::Reported, _) => return Ok(String::new()),
                (Ending::Said(answer), _) if tool.is_none() => return Ok(answer),
                // The last turn is tried again without the results that did not fit.
                (Ending::Near(Limit::Context), Some(_)) => Some(Limit::Context),
                (Ending::Discarded(why), Some(limit)) => {
                    return Err(limit.failure(&format!("the model's last reply {why}, at")));
                }
                (_, Some(limit)) => {
                    return Err(limit.failure("the model gave no valid answer, and reached"));
                }
                (Ending::Near(limit), None) => Some(limit),
                (Ending::Unfinished, None) => self.limit_reached(),
                (unusable @ (Ending::Said(_) | Ending::Discarded(_)), None) => {
                    self.state.counts.lock().mistakes += 1;
                    let discarded = matches!(unusable, Ending::Discarded(_));
                    self.tell("prompts/reminder", json!({ "tool": tool, "discarded": discarded }))?;
                    self.limit_reached()
                }
            };
        }
    }

    fn limit_reached(&mut self) -> Option<Limit> {
        let deadline_is_near = self.run.deadline_is_near(&self.state);
        let limit = self.state.counts().limit_reached(&self.run.settings, deadline_is_near);
        self.window_is_full().then_some(Limit::Context).or(limit)
    }

    /// Whether another look might leave no room for the report. Results that leave none are dropped.
    fn window_is_full(&mut self) -> bool {
        let room = u64::from(self.state.model.context_window - self.reply_room().enough);
        let is_full = self.state.counts().turns > 0 && self.likely_tokens > room / 10 * 8;
        if is_full && self.likely_tokens > room {
            self.drop_results();
        }
        is_full
    }

    /// Empties the newest tool results, which no reply has seen. Returns whether there were any.
    fn drop_results(&mut self) -> bool {
        let Some(Turn::User { results, .. }) = self.history.last_mut() else { return false };
        let long = results.iter_mut().filter(|result| result.text.len() > LEFT_OUT.len());
        long.map(|result| LEFT_OUT.clone_into(&mut result.text)).count() > 0
    }

    fn reply_room(&self) -> ReplyRoom {
        let model = &self.state.model;
        let usual = if self.state.effort >= Effort::Xhigh { 64_000 } else { 32_000 };
        let wanted = usual.min(model.context_window / 4).max(self.too_few_tokens.saturating_mul(2));
        let habits = self.run.schedule.habits_of(&model.name, self.state.effort);
        let room = ReplyRoom::new(wanted.min(self.most_reply_tokens()), habits);
        let longer_than_before =
            |share: u32| (self.too_few_tokens / 4).saturating_mul(share).min(room.wanted);
        ReplyRoom {
            enough: room.enough.max(longer_than_before(8)),
            least: room.least.max(longer_than_before(5)),
            ..room
        }
    }

    fn most_reply_tokens(&self) -> u32 {
        self.state.model.max_output.min(self.state.model.context_window / 2)
    }

    /// Gets one reply that was not cut off. A long thought gets more room, and never an order to
    /// report, since a model that obeyed it would call code clean that it had not thought through.
    async fn whole_reply(&mut self) -> Result<Reply, Refused> {
        for _ in 0..=MAX_CUT_OFFS {
            let (reply, max_tokens) = self.request(self.reply_room()).await?;
            if reply.stop != Stop::MaxTokens {
                self.state.counts.lock().turns += 1;
                return Ok(reply);
            }
            if self.too_few_tokens >= self.most_reply_tokens() {
                break;
            }
            self.too_few_tokens = max_tokens;
            if max_tokens >= self.most_reply_tokens() {
                let data = json!({ "tool": null, "discarded": true });
                self.tell("prompts/reminder", data).map_err(Refused::Failed)?;
            }
        }
        let message = format!(
            "the model's reply was cut off again and again. Lower --effort, or raise `max_output` under [models.\"{}\"]",
            self.state.model.name
        );
        Err(Refused::Failed(Failure::new(FailureKind::NoAnswer, message)))
    }

    /// Gets one reply, and runs its tool calls.
    async fn turn(&mut self) -> Result<Ending, Failure> {
        let reply = match self.whole_reply().await {
            Ok(reply) => reply,
            Err(Refused::WrapUp) => return Ok(Ending::Near(Limit::Budget)),
            // The window is smaller than we thought, and the look-ups filled it.
            Err(Refused::Failed(failure))
                if failure.kind == FailureKind::TooLong && self.drop_results() =>
            {
                self.run.note_with("Some look-ups were left out, because ", &failure.message);
                return Ok(Ending::Near(Limit::Context));
            }
            Err(Refused::Failed(failure)) => return Err(failure),
        };
        match reply.stop {
            Stop::Finished | Stop::Paused => Ok(self.accept(reply).await),
            Stop::MaxTokens => Ok(Ending::Discarded("was cut off".to_owned())),
            Stop::Unusable(why) => Ok(Ending::Discarded(format!("ended with `{why}`"))),
            Stop::ContextFull if self.drop_results() => Ok(Ending::Near(Limit::Context)),
            Stop::ContextFull => {
                let message = "the model's context window filled. Lower --task-tokens";
                Err(Failure::new(FailureKind::TooLong, message))
            }
            Stop::Refusal(category) => {
                let category = category.map(|name| format!(" ({name})")).unwrap_or_default();
                let message = format!("the model refused{category}. Try another --model");
                Err(Failure::new(FailureKind::Refusal, message))
            }
        }
    }

    fn prompt(&self, room: ReplyRoom) -> Prompt<'_> {
        let (tools, token_ceiling) = (self.toolbox.specs(), self.prompt_tokens);
        Prompt { tools, history: &self.history, token_ceiling, room }
    }

    /// Returns the reply, and the `max_tokens` that it had.
    async fn request(&mut self, room: ReplyRoom) -> Result<(Reply, u32), Refused> {
        let prompt = self.prompt(room);
        let BilledReply { reply, usage, max_tokens } =
            self.route.request(&self.run, &self.state, &prompt).await?;
        // A reply that was cut off does not join the history.
        let kept = |tokens: u64| if reply.stop == Stop::MaxTokens { 0 } else { tokens };
        // The service's own count is exact, so it replaces our bound on everything sent so far.
        self.prompt_tokens = match usage.prompt_tokens() {
            0 => self.prompt_tokens + kept(max_tokens.into()),
            counted => counted + kept(usage.output_tokens),
        };
        // Some services keep the thinking in the prompt, and they send it back in the turn.
        let echoed = Tokens::in_bytes(reply.turn.to_string().len());
        self.likely_tokens = usage.prompt_tokens() + kept(echoed);
        Ok((reply, max_tokens))
    }

    /// Runs the calls of a usable reply, and adds the reply and their results to the history.
    async fn accept(&mut self, reply: Reply) -> Ending {
        let (is_empty, has_calls) = (reply.is_empty(), !reply.calls.is_empty());
        let calls = reply.calls.into_iter().map(|call| self.toolbox.call(&self.state, call));
        // The history changes only after the calls, so that a stop during them leaves it valid.
        let results = join_all(calls).await;
        // The services reject an assistant turn that is empty.
        if !is_empty {
            self.history.push(Turn::Assistant(reply.turn));
        }
        match (has_calls, reply.stop) {
            (true, _) => self.append(results, Vec::new()),
            (false, Stop::Paused) => self.append(Vec::new(), vec![Part::own("Continue.")]),
            (false, _) => return Ending::Said(reply.text),
        }
        let is_complete = self.state.submission.lock().is_complete();
        if is_complete { Ending::Reported } else { Ending::Unfinished }
    }

    /// Adds the text of `template` to the user's turn.
    fn tell(&mut self, template: &str, data: Value) -> Result<(), Failure> {
        let text = self.templates.render(template, &data);
        let text =
            text.map_err(|error| Failure::new(FailureKind::BadRequest, error.to_string()))?;
        self.append(Vec::new(), vec![Part::own(text)]);
        Ok(())
    }

    /// Extends the user's turn, or begins one. Blank parts are dropped, since services reject them.
    fn append(&mut self, results: Vec<ToolResult>, mut more: Vec<Part>) {
        more.retain(|part| !part.text.trim().is_empty());
        let texts = results
            .iter()
            .map(|result| result.text.as_str())
            .chain(more.iter().map(|part| &*part.text));
        for text in texts {
            self.prompt_tokens += token_ceiling(text) + 30;
            self.likely_tokens += Tokens::in_bytes(text.len());
        }
        match self.history.last_mut() {
            Some(Turn::User { parts, .. }) => parts.extend(more),
            _ => self.history.push(Turn::User { results, parts: more }),
        }
    }
}
