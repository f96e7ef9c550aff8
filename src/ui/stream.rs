//! The server-sent events that keep each page up to date.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::{Semaphore, watch};

use super::state::PageState;

/// Changes within this time go out as one message.
const BATCH_TIME: Duration = Duration::from_millis(40);
const RECONNECT_TIME: Duration = Duration::from_millis(500);
/// A browser has six connections to a server for all its tabs, and commands need some of them.
const HELD_BY_PAGES: usize = 3;

#[derive(Clone)]
pub struct Streams {
    state: watch::Sender<PageState>,
    held: Arc<Semaphore>,
}

impl Streams {
    pub fn new(state: watch::Sender<PageState>) -> Self {
        Self { state, held: Arc::new(Semaphore::new(HELD_BY_PAGES)) }
    }
}

#[derive(Deserialize)]
pub struct StreamOptions {
    /// The client may be sent what is new and then `pause`, after which it connects again.
    #[serde(default)]
    pausable: bool,
}

/// How much of the state a page has been sent. It is each message's id, which a browser sends back
/// when it reconnects.
#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    edition: Option<u64>,
    events: usize,
    revisions: usize,
    fix_edits: u64,
    chat_edits: u64,
    conversation: u64,
    turns: usize,
}

pub async fn listen(
    streams: State<Streams>,
    options: Query<StreamOptions>,
    headers: HeaderMap,
) -> impl IntoResponse {
    let last_id = headers.get("last-event-id");
    let cursor: Option<Cursor> = last_id.and_then(|id| serde_json::from_slice(id.as_bytes()).ok());
    let (mut cursor, state) = (cursor.unwrap_or_default(), streams.state.subscribe());
    let messages = match options.pausable.then(|| streams.held.clone().try_acquire_owned()) {
        Some(Err(_)) => {
            let pause = Event::default().event("pause").data("{}");
            let news = next_message(&state.borrow(), &mut cursor);
            stream::iter(news.into_iter().chain([pause])).boxed()
        }
        // The stream owns the permit, which is free again once the page has gone.
        permit => changes(state, cursor).inspect(move |_| _ = permit.as_ref()).boxed(),
    };
    let messages = messages.map(|message| Ok::<_, Infallible>(message.retry(RECONNECT_TIME)));
    Sse::new(messages).keep_alive(KeepAlive::default())
}

/// Ends after the program's last state.
fn changes(state: watch::Receiver<PageState>, cursor: Cursor) -> impl Stream<Item = Event> {
    stream::unfold((state, cursor), async |(mut state, mut cursor)| {
        loop {
            let has_ended = state.borrow().ended;
            let next = next_message(&state.borrow_and_update(), &mut cursor);
            match next {
                Some(message) => return Some((message, (state, cursor))),
                None if has_ended => return None,
                None => state.changed().await.ok()?,
            }
            tokio::time::sleep(BATCH_TIME).await;
        }
    })
}

/// What a page at `cursor` lacks, if anything. It advances `cursor`.
fn next_message(state: &PageState, cursor: &mut Cursor) -> Option<Event> {
    let PageState { run, revisions, fixes, chat, .. } = state;
    let events = run.as_ref().map_or(&[][..], |run| &run.events);
    let now = Cursor {
        edition: Some(state.edition),
        events: events.len(),
        revisions: revisions.len(),
        fix_edits: fixes.edits,
        chat_edits: state.chat_edits,
        conversation: chat.number,
        turns: chat.turns.len(),
    };
    let sent = std::mem::replace(cursor, now);
    let message = |name| Event::default().event(name).id(json!(cursor).to_string());
    if sent.edition != cursor.edition {
        return message("state").json_data(state).ok();
    }
    let (events, findings) = (events.get(sent.events..)?, revisions.get(sent.revisions..)?);
    let fixes = (sent.fix_edits != fixes.edits).then_some(fixes);
    let chat = (sent.chat_edits != state.chat_edits).then(|| {
        // Only the last turn that was sent can have changed since.
        let from = if sent.conversation == chat.number { sent.turns.saturating_sub(1) } else { 0 };
        json!({"from": from, "turns": chat.turns.get(from..), "usage": chat.usage})
    });
    if events.is_empty() && findings.is_empty() && fixes.is_none() && chat.is_none() {
        return None;
    }
    let headline = run.as_ref().map(|run| &run.headline);
    let update = json!({
        "events": events, "findings": findings, "headline": headline, "fixes": fixes, "chat": chat,
    });
    message("update").json_data(update).ok()
}
