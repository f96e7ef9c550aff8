//! The HTTP interface, which docs/extending.md describes.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::app::App;
use super::chat::PageChat;
use super::decisions;
use super::error::ApiError;
use super::guard::{Guard, admit};
use super::reviews::Reviews;
use super::stream::{self, Streams};
use crate::render::html::live_page;
use crate::report::FindingId;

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
        .route("/api/stream", get(stream::listen).with_state(Streams::new(app.state.clone())))
        .route("/api/review/stop", post(stop_review))
        .route("/api/message/stop", post(stop_answer))
        .route("/api/dismiss", post(dismiss))
        .route("/api/fix", post(propose_fix))
        .route("/api/fix/apply", post(apply_fix))
        .route("/api/fix/discard", post(discard_fix))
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
#[serde(deny_unknown_fields)]
struct DismissBody {
    id: FindingId,
    reason: String,
}

async fn dismiss(app: State<App>, Body(body): Body<DismissBody>) -> Handled {
    decisions::dismiss(&app, &body.id, &body.reason).map(|()| done())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FixBody {
    id: FindingId,
}

async fn propose_fix(app: State<App>, Body(body): Body<FixBody>) -> Handled {
    decisions::propose_fix(&app, body.id).map(|()| done())
}

async fn discard_fix(app: State<App>, Body(body): Body<FixBody>) -> Response {
    app.state.send_modify(|state| state.fixes.discard(&body.id));
    done()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ApplyBody {
    id: FindingId,
    number: u64,
}

async fn apply_fix(app: State<App>, Body(body): Body<ApplyBody>) -> Handled {
    decisions::apply_fix(&app, &body.id, body.number).map(|()| done())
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
