//! The HTTP interface, which docs/ui.md describes.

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
use super::guard::{Guard, admit};
use super::state::Cursor;
use crate::render::html::live_page;

/// Changes within this time go out as one message.
const BATCH_TIME: Duration = Duration::from_millis(40);

type Shared = State<Arc<App>>;

pub fn routes(app: Arc<App>, guard: Arc<Guard>) -> Router {
    Router::new()
        .route("/", get(page))
        .route(
            "/api/state",
            get(|app: Shared| async move { Json(&*app.state.lock()).into_response() }),
        )
        .route("/api/stream", get(stream))
        .route("/api/plan", post(plan))
        .route("/api/review", post(review))
        .route("/api/review/stop", post(stop_review))
        .route("/api/runs/open", post(open_run))
        .route("/api/message", post(message))
        .route("/api/message/stop", post(stop_answer))
        .route("/api/session/new", post(new_conversation))
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "there is no such address".to_owned()))
        .layer(middleware::from_fn_with_state(guard, admit))
        .with_state(app)
}

async fn page() -> impl IntoResponse {
    let (page, policy) = live_page();
    ([(header::CONTENT_SECURITY_POLICY, policy)], Html(page))
}

async fn stream(State(app): Shared) -> impl IntoResponse {
    let start = (app.changes.subscribe(), app, Cursor::default());
    let messages = futures::stream::unfold(start, async |(mut changes, app, mut cursor)| {
        loop {
            let news = app.state.lock().news(&mut cursor);
            if let Some((name, data)) = news {
                let message =
                    Event::default().event(name).retry(Duration::from_millis(500)).data(data);
                return Some((Ok::<_, Infallible>(message), (changes, app, cursor)));
            }
            changes.changed().await.ok()?;
            tokio::time::sleep(BATCH_TIME).await;
        }
    });
    Sse::new(messages).keep_alive(KeepAlive::default())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// Absent: the base in use. Empty: the default branch.
    base: Option<String>,
    #[serde(default)]
    full: bool,
}

async fn plan(State(app): Shared, Body(choice): Body<Choice>) -> Result<Response, Refusal> {
    app.plan(choice.base, choice.full).await.map(|()| done())
}

async fn review(State(app): Shared, Body(choice): Body<Choice>) -> Result<Response, Refusal> {
    app.review(choice.base, choice.full).await.map(|()| done())
}

#[derive(Deserialize)]
struct EarlierRun {
    id: String,
}

async fn open_run(State(app): Shared, Body(run): Body<EarlierRun>) -> Result<Response, Refusal> {
    app.open(run.id).await.map(|()| done())
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

async fn message(State(app): Shared, Body(message): Body<Message>) -> Result<Response, Refusal> {
    app.ask(message.text).await.map(|()| done())
}

async fn stop_review(State(app): Shared) -> Response {
    app.stop_review();
    done()
}

async fn stop_answer(State(app): Shared) -> Response {
    app.stop_answer();
    done()
}

async fn new_conversation(State(app): Shared) -> Response {
    app.new_conversation().await;
    done()
}

fn done() -> Response {
    Json(json!({"ok": true})).into_response()
}

/// A JSON body, where none at all stands for `{}`.
struct Body<T>(T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let bytes = Bytes::from_request(request, state).await;
        let bytes =
            bytes.map_err(|rejection| Refusal(rejection.status(), rejection.body_text()))?;
        let parsed = serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes });
        parsed.map(Body).map_err(|error| {
            Refusal(StatusCode::BAD_REQUEST, format!("the body is not valid: {error}"))
        })
    }
}

/// Why a request was not carried out.
#[derive(Debug)]
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn busy(why: &str) -> Self {
        Self(StatusCode::CONFLICT, why.to_owned())
    }
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self(StatusCode::BAD_REQUEST, super::app::explain(&error))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, Json(json!({"error": self.1}))).into_response()
    }
}
