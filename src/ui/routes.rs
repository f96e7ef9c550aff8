//! The HTTP interface, which docs/extending.md describes.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::app::App;
use super::chat::PageChat;
use super::error::ApiError;
use super::guard::{Guard, admit};
use super::reviews::Reviews;
use super::state::Cursor;
use crate::render::html::live_page;

/// Changes within this time go out as one message.
const BATCH_TIME: Duration = Duration::from_millis(40);

type Handled = Result<Response, ApiError>;

pub fn routes(app: &App, reviews: Reviews, guard: Arc<Guard>) -> Router {
    let review_routes = Router::new()
        .route("/api/plan", post(plan))
        .route("/api/review", post(review))
        .route("/api/runs/open", post(open_run))
        .with_state(Arc::new(reviews));
    let chat_routes = Router::new()
        .route("/api/message", post(message))
        .route("/api/session/new", post(new_conversation))
        .with_state(PageChat::new(app.clone()));
    Router::new()
        .route("/", get(page))
        .route("/api/state", get(state))
        .route("/api/stream", get(stream))
        .route("/api/review/stop", post(stop_review))
        .route("/api/message/stop", post(stop_answer))
        .with_state(app.clone())
        .merge(review_routes)
        .merge(chat_routes)
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such address"))
        .layer(middleware::from_fn_with_state(guard, admit))
}

async fn page() -> impl IntoResponse {
    let (page, policy) = live_page();
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(page))
}

async fn state(app: State<App>) -> Response {
    Json(&*app.state.borrow()).into_response()
}

async fn stream(app: State<App>) -> impl IntoResponse {
    let start = (app.state.subscribe(), Cursor::default());
    let messages = futures::stream::unfold(start, async |(mut state, mut cursor)| {
        loop {
            let next = state.borrow_and_update().next_message(&mut cursor);
            if let Some((name, data)) = next {
                let message =
                    Event::default().event(name).retry(Duration::from_millis(500)).data(data);
                return Some((Ok::<_, Infallible>(message), (state, cursor)));
            }
            state.changed().await.ok()?;
            tokio::time::sleep(BATCH_TIME).await;
        }
    });
    Sse::new(messages).keep_alive(KeepAlive::default())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// If this is absent, the base in use stays. If it is empty, the default branch is the base.
    base: Option<String>,
    #[serde(default)]
    full: bool,
}

async fn plan(reviews: State<Arc<Reviews>>, Body(choice): Body<Choice>) -> Handled {
    reviews.plan(choice.base, choice.full).await.map(|()| done())
}

async fn review(reviews: State<Arc<Reviews>>, Body(choice): Body<Choice>) -> Handled {
    reviews.review(choice.base, choice.full).await.map(|()| done())
}

#[derive(Deserialize)]
struct EarlierRun {
    id: String,
}

async fn open_run(reviews: State<Arc<Reviews>>, Body(run): Body<EarlierRun>) -> Handled {
    reviews.open(run.id).await.map(|()| done())
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

async fn message(chat: State<PageChat>, Body(message): Body<Message>) -> Handled {
    chat.ask(message.text).await.map(|()| done())
}

async fn stop_review(app: State<App>) -> Response {
    app.state.borrow().stop_review.cancel();
    done()
}

async fn stop_answer(app: State<App>) -> Response {
    app.state.borrow().stop_answer.cancel();
    done()
}

async fn new_conversation(chat: State<PageChat>) -> Response {
    chat.new_conversation().await;
    done()
}

fn done() -> Response {
    Json(json!({"ok": true})).into_response()
}

/// A JSON request body. An empty body is read as `{}`.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes =
            bytes.map_err(|rejection| ApiError::new(rejection.status(), rejection.body_text()))?;
        let parsed = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        parsed.map(Body).map_err(|error| {
            ApiError::new(StatusCode::BAD_REQUEST, format!("the body is not valid: {error}"))
        })
    }
}
