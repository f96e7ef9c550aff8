//! A strict stand-in for one project in a subgroup, on a GitLab that is served below a path.
//!
//! Its merge requests are branches of a real repository, and git decides which positions exist. The
//! test fails on a route that it lacks, a wrong position, a text that would run a quick action, and
//! whatever breaks GitLab's API description when `GITLAB_SCHEMAS` names its folder.

mod diff;
mod graphql;
mod lab;
mod pipelines;
mod rest;
mod schemas;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use lab::{Issue, Lab, Note};
pub use pipelines::PipelineKind;

use super::git::Git;
use super::server::{LoopbackServer, assert_no_objections};
use super::{Cli, Repo};

pub const PROJECT: &str = "acme/store/shop";
pub const TOKEN: &str = "dummy-token-for-the-gitlab-stand-in";
pub const BOT: &str = "project_1_bot_5f";
/// The group's name begins like it, so that a test fails if the two are confused.
const ROOT: &str = "/ac";

#[derive(Clone)]
pub struct GitLabServer(Arc<Serving>);

struct Serving {
    lab: Arc<Mutex<Lab>>,
    _server: LoopbackServer,
    /// The folders of the jobs.
    jobs: Mutex<Vec<TempDir>>,
}

/// The status and the body.
type Answer = (u16, Value);

fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({ "message": message }))
}

impl GitLabServer {
    /// Opens the merge request !7 from what `repo` has checked out.
    pub fn start(repo: &Repo) -> Self {
        let server = LoopbackServer::bind();
        let lab = Arc::new(Mutex::new(Lab::new(format!("{}{ROOT}", server.url), Git::of(repo))));
        let routes = axum::Router::new().fallback(handle).with_state(lab.clone());
        schemas::load();
        lab.lock().open_merge_request();
        Self(Arc::new(Serving { lab, _server: server.serve(routes), jobs: Mutex::default() }))
    }

    /// Everything that it holds, to look at or to change. Let go of it before running the binary.
    pub fn lab(&self) -> MutexGuard<'_, Lab> {
        self.0.lab.try_lock_for(super::PATIENCE).expect("the test holds the lab already")
    }

    /// Points `cli` at this server, with a dummy token.
    pub fn serve(&self, cli: Cli) -> Cli {
        cli.env("CI_SERVER_URL", &self.lab().url).env("GITLAB_TOKEN", TOKEN)
    }

    /// `agent-review action` in the newest pipeline, with no checkout and no model yet.
    pub fn job(&self) -> Cli {
        let folder = TempDir::new().unwrap();
        let cli = self.serve(Cli::new(folder.path(), folder.path())).arg("action");
        let cli = cli.env("CI_PROJECT_DIR", folder.path()).env("TMPDIR", folder.path());
        self.0.jobs.lock().push(folder);
        self.lab().job_variables().into_iter().fold(cli, |cli, (name, value)| cli.env(name, value))
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        assert_no_objections("GitLab", &self.lab.lock().violations);
    }
}

async fn handle(
    State(lab): State<Arc<Mutex<Lab>>>,
    method: Method,
    uri: Uri,
    Query(pairs): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let mut lab = lab.lock();
    let path = uri.path().strip_prefix(ROOT).unwrap_or("outside the server's path");
    if let Some(service) = path.strip_prefix(&format!("/{PROJECT}.git/")) {
        return lab.git.serve(&format!("oauth2:{TOKEN}"), service, &headers, &body);
    }
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let query = BTreeMap::from_iter(pairs.clone());
    let operation = body["query"].as_str().and_then(|query| query.split([' ', '(']).nth(1));
    let request = format!("{method} {}", operation.unwrap_or(path));
    lab.requests.push(request.clone());

    let has_token = headers.get("authorization").is_some_and(|it| *it == format!("Bearer {TOKEN}"));
    let (status, answer) = match path {
        "/api/graphql" => (200, lab.graphql(&body, has_token)),
        _ if !has_token => refusal(401, "401 Unauthorized"),
        _ => lab.rest(method.as_str(), path, &pairs, &body),
    };
    let success = (status < 300).then_some(&answer);
    lab.violations.extend(schemas::check(&method, path, &query, &body, success).err());
    if lab.loses_answer_to.take_if(|it| request.ends_with(*it) && method == Method::POST).is_some()
    {
        return StatusCode::BAD_GATEWAY.into_response();
    }
    match answer {
        Value::Array(items) => page(&items, &format!("{}{path}", lab.url), query),
        answer => (StatusCode::from_u16(status).unwrap(), axum::Json(answer)).into_response(),
    }
}

fn page(items: &[Value], url: &str, mut query: BTreeMap<String, String>) -> Response {
    let number = |name: &str, usual| query.get(name).map_or(usual, |text| text.parse().unwrap());
    let (size, page) = (number("per_page", 20_usize).min(100), number("page", 1));
    let mut response =
        axum::Json(items.chunks(size).nth(page - 1).unwrap_or_default()).into_response();
    if page * size < items.len() {
        query.insert("page".into(), (page + 1).to_string());
        let next = url::Url::parse_with_params(url, query).unwrap();
        response.headers_mut().insert("link", format!(r#"<{next}>; rel="next""#).parse().unwrap());
    }
    response
}
