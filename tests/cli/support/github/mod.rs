//! A strict stand-in for one repository on an Enterprise Server, with one pull request.
//!
//! The pull request is `main...refs/pull/7/head` of a real repository, served over git's HTTP
//! protocol, and git decides which lines take comments. A route that it lacks fails the test, as
//! does a request that breaks GitHub's schemas when `GITHUB_SCHEMAS` names their folder.

mod git;
mod graphql;
mod hub;
mod issues;
mod releases;
mod rest;
mod runner;
mod schemas;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};

pub use hub::{Fault, Hub, PastPull, text};
pub use runner::{Step, Trigger};

use super::Repo;
use super::server::{LoopbackServer, assert_no_objections};

pub const REPOSITORY: &str = "acme/shop";
pub const TOKEN: &str = "dummy-token-for-the-github-stand-in";
pub const ACTIONS_BOT: &str = "github-actions[bot]";

#[derive(Clone)]
pub struct GitHubServer(Arc<Running>);

struct Running {
    hub: Arc<Mutex<Hub>>,
    _server: LoopbackServer,
}

/// An answer other than success.
pub struct Refusal(pub u16, pub String);

impl GitHubServer {
    /// Opens a pull request from what `repo` has checked out.
    pub fn start(repo: &Repo) -> Self {
        let server = LoopbackServer::bind();
        let hub = Arc::new(Mutex::new(Hub::new(server.url.clone(), git::Git::of(repo))));
        let routes = axum::Router::new()
            .fallback(handle)
            .layer(DefaultBodyLimit::max(16 << 20))
            .with_state(hub.clone());
        let server = Self(Arc::new(Running { hub, _server: server.serve(routes) }));
        server.push();
        server
    }

    /// Moves the pull request's head to the repository's `HEAD`.
    pub fn push(&self) {
        self.hub().git.run(&["update-ref", git::PULL_HEAD, "HEAD"]);
    }

    /// Everything that it holds, to look at or to change. Let go of it before running the binary.
    pub fn hub(&self) -> MutexGuard<'_, Hub> {
        self.0.hub.try_lock_for(super::PATIENCE).expect("the test holds the hub already")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        assert_no_objections("GitHub", &self.hub.lock().violations);
    }
}

async fn handle(
    State(hub): State<Arc<Mutex<Hub>>>,
    method: Method,
    uri: Uri,
    Query(query): Query<BTreeMap<String, String>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut hub = hub.lock();
    let path = uri.path();
    if let Some(response) = hub.release_route(path, &headers) {
        return response;
    }
    if let Some(service) = path.strip_prefix(&format!("/{REPOSITORY}/")) {
        hub.git_requests += 1;
        return hub.git.serve(&format!("x-access-token:{TOKEN}"), service, &headers, &body);
    }
    if path == "/webhook" {
        let message: Value = serde_json::from_slice(&body).unwrap();
        let is_gone = hub.tracking.webhook_is_gone;
        hub.tracking.messages.extend((!is_gone).then(|| text(&message["text"]).to_owned()));
        return respond(if is_gone { 404 } else { 200 }, Value::Null);
    }
    let route = path.trim_start_matches("/api/v3/repos/acme/shop");
    let request = format!("{method} {}", if path == "/api/graphql" { "/graphql" } else { route });
    hub.requests.push(request.clone());
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    hub.violations.extend(schemas::check(&method, path, &query, &body).err());

    // A fault can name a GraphQL operation too.
    let operation = text(&body["query"]).split([' ', '(']).nth(1).unwrap_or_default();
    let request = format!("{request} {operation}");
    let fault = hub.faults.iter().position(|fault| request.starts_with(fault.request));
    let fault = match fault.map(|index| hub.faults.remove(index)) {
        Some(fault) if !fault.takes_effect => return fault.response(),
        other => other,
    };
    let has_token =
        headers.get("authorization").is_some_and(|given| *given == format!("Bearer {TOKEN}"));
    let answer = match path {
        _ if !has_token
            || hub.requests.len() > hub.expires_after
            || !headers.contains_key("user-agent") =>
        {
            Err(Refusal(401, "Bad credentials".into()))
        }
        "/api/graphql" => Ok((200, hub.graphql(&body))),
        _ => hub.rest(method.as_str(), route, &query, &body),
    };
    match (fault, answer) {
        (Some(fault), _) => fault.response(),
        (None, Ok((_, Value::Array(items)))) => page(&items, &format!("{}{path}", hub.url), query),
        (None, Ok((status, value))) => respond(status, value),
        (None, Err(Refusal(422, why))) => {
            respond(422, json!({ "message": "Unprocessable Entity", "errors": [why] }))
        }
        (None, Err(Refusal(status, why))) => respond(status, json!({ "message": why })),
    }
}

fn respond(status: u16, value: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), axum::Json(value)).into_response()
}

fn page(items: &[Value], url: &str, mut query: BTreeMap<String, String>) -> Response {
    let number =
        |name: &str, default| query.get(name).map_or(default, |text| text.parse().unwrap());
    let (size, page) = (number("per_page", 30_usize).min(100), number("page", 1));
    let mut response = respond(200, items.chunks(size).nth(page - 1).unwrap_or_default().into());
    if page * size < items.len() {
        query.insert("page".into(), (page + 1).to_string());
        let next = url::Url::parse_with_params(url, query).unwrap();
        let link = format!(r#"<{url}?page=1>; rel="first", <{next}>; rel="next""#);
        response.headers_mut().insert("link", link.parse().unwrap());
    }
    response
}
