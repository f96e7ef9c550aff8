//! The page's chat. It is about whichever run the page shows.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::app::App;
use super::error::{ApiError, explain};
use crate::findings::ReviewState;
use crate::render::html::RunView;
use crate::review::{Extensions, ReviewInput, Reviewer};
use crate::trace::{self, Recording};
use crate::workflows::chat::{Answer, Chat, Handover, check_question};

/// Clones share everything.
#[derive(Clone)]
pub struct PageChat {
    app: App,
    /// Locked while a question is being answered.
    agent: Arc<tokio::sync::Mutex<Option<BriefedChat>>>,
}

struct BriefedChat {
    chat: Chat,
    /// The edition of the page's state, and the number of revisions of findings, that the agent was told about.
    knows: (u64, usize),
    _recording: Recording,
}

impl PageChat {
    pub fn new(app: App) -> Self {
        Self { app, agent: Arc::default() }
    }

    /// Returns once the answer has begun.
    pub async fn ask(&self, question: String) -> Result<(), ApiError> {
        check_question(&question).map_err(anyhow::Error::from)?;
        if self.app.state.borrow().chat.is_answering() {
            return Err(ApiError::conflict("the last question is still being answered"));
        }
        let mut agent = self.agent.clone().lock_owned().await;
        let (chat, cancel) = (self.clone(), self.app.shutdown.child_token());
        self.app.state.send_modify(|state| {
            state.edit_chat().begin(question.clone());
            state.stop_answer = cancel.clone();
        });
        self.app.tasks.spawn(async move {
            let answer = chat.answer(&mut agent, &question, &cancel).await;
            let answer = answer.map_err(|error| explain(&error));
            chat.app.state.send_modify(|state| state.edit_chat().end(answer));
        });
        Ok(())
    }

    pub async fn new_conversation(&self) {
        self.app.state.borrow().stop_answer.cancel();
        let mut agent = self.agent.lock().await;
        *agent = None;
        self.app.state.send_modify(|state| state.edit_chat().start_over());
    }

    async fn answer(
        &self,
        slot: &mut Option<BriefedChat>,
        question: &str,
        cancel: &CancellationToken,
    ) -> Result<Answer> {
        let briefed = cancel.run_until_cancelled(self.brief(slot)).await;
        let chat = briefed.ok_or(anyhow!("the answer was stopped"))??;
        Ok(chat.ask(question, cancel).await?)
    }

    /// An agent that knows the current code, the run on show, and the conversation so far.
    async fn brief<'a>(&self, slot: &'a mut Option<BriefedChat>) -> Result<&'a mut Chat> {
        let (base, knows) = {
            let state = self.app.state.borrow();
            (state.base.clone(), (state.edition, state.revisions.len()))
        };
        let input = self.app.load(&base).await?;
        let is_current = |it: &mut BriefedChat| it.knows == knows && it.chat.fits(&input.change);
        let briefed = match slot.take_if(is_current) {
            Some(current) => current,
            None => {
                let _recording = trace::record(&input.events, None)?;
                let earlier = slot.as_ref().map(|earlier| earlier.chat.handover());
                let chat = self.start_agent(input, earlier.unwrap_or_default()).await?;
                BriefedChat { chat, knows, _recording }
            }
        };
        Ok(&mut slot.insert(briefed).chat)
    }

    async fn start_agent(&self, input: ReviewInput, earlier: Handover) -> Result<Chat> {
        let reviewed = self.app.state.borrow().run.as_ref().map(RunView::whole_report);
        let reviewed = reviewed.as_ref().map(ReviewState::from).unwrap_or_default();
        let page = self.app.state.clone();
        input.events.subscribe(move |event| {
            page.send_modify(|state| state.edit_chat().add_event(&event.kind))
        });
        let reviewer = Reviewer::new(input, Extensions::default()).await?;
        tokio::task::block_in_place(|| Chat::resume(&reviewer, &reviewed, earlier))
    }
}
