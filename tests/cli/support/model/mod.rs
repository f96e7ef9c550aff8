//! A strict, metered stand-in for the Anthropic Messages API, answered by a script.
//!
//! It refuses what the service refuses, and then fails the test. A token is three bytes.

mod meter;
mod prompt;
mod reply;
mod request;
mod rules;
mod wire;

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::HeaderMap;
use axum::response::Response;
use parking_lot::Mutex;
use serde_json::Value;

pub use meter::Meter;
pub use reply::{CODE_IS_GONE, Reply, planted};
pub use request::{Request, ToolResult};

use super::server::{LoopbackServer, assert_no_objections};
use meter::Cache;
use prompt::Prompt;

pub struct ModelServer {
    service: Arc<Service>,
    server: LoopbackServer,
}

impl ModelServer {
    /// Answers each valid request with `script`, which may block. Warming requests bypass it.
    pub fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let books = Mutex::new(Books { context_window: 1_000_000, ..Books::default() });
        let service = Arc::new(Service { script: Box::new(script), books });
        let routes = axum::Router::new()
            .route("/v1/messages", axum::routing::post(messages))
            .layer(DefaultBodyLimit::max(32_000_000))
            .with_state(service.clone());
        Self { service, server: LoopbackServer::bind().serve(routes) }
    }

    /// Answers with [`planted`].
    pub fn planted() -> Self {
        Self::start(planted)
    }

    /// Answers a longer prompt with "prompt is too long", which does not fail the test.
    pub fn with_context_window(self, tokens: u64) -> Self {
        self.service.books.lock().context_window = tokens;
        self
    }

    /// States a limit on output tokens a minute in each response. The test checks that it is kept to.
    pub fn with_output_limit(self, tokens: u64) -> Self {
        self.service.books.lock().output_limit = Some(tokens);
        self
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Every request that broke no rule, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.service.books.lock().requests.clone()
    }

    /// The text of all those requests, for asserting that something was or was not sent.
    pub fn everything_sent(&self) -> String {
        self.requests().iter().map(|request| request.text() + "\n").collect()
    }

    /// What the service would bill.
    pub fn meter(&self) -> Meter {
        self.service.books.lock().meter
    }

    /// The most requests that were open at once.
    pub fn peak_concurrency(&self) -> usize {
        self.service.books.lock().peak
    }

    /// Why requests were refused. Once taken, they no longer fail the test.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.service.books.lock().refusals)
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        assert_no_objections("The model", &self.take_refusals());
    }
}

struct Service {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    context_window: u64,
    output_limit: Option<u64>,
    requests: Vec<Request>,
    refusals: Vec<String>,
    cache: Cache,
    meter: Meter,
    open: usize,
    peak: usize,
}

/// Counts a request as open until its response is sent or abandoned.
struct Open(Arc<Service>);

impl Open {
    fn new(service: &Arc<Service>) -> Self {
        let mut books = service.books.lock();
        books.open += 1;
        books.peak = books.peak.max(books.open);
        books.meter.requests += 1;
        Self(service.clone())
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.0.books.lock().open -= 1;
    }
}

async fn messages(
    State(service): State<Arc<Service>>,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let open = Open::new(&service);
    let refuse = |status, why: String| {
        service.books.lock().refusals.push(why.clone());
        wire::error(&Reply::error(status, &why).header("x-should-retry", "false"))
    };
    let body: Value = serde_json::from_slice(&body).unwrap_or_default();
    let prompt = Prompt::of(&body);
    if !rules::has_credential(&headers) {
        return refuse(401, "no API key was sent".into());
    }
    let model = match rules::check(&headers, &body, &prompt) {
        Ok(model) => model,
        Err(why) => return refuse(400, why),
    };

    let (request, mut bill, window) = {
        let mut books = service.books.lock();
        let request = Request { number: books.requests.len() + 1, headers, body };
        books.requests.push(request.clone());
        (request, books.cache.look_up(model, &prompt), books.context_window)
    };
    if prompt.tokens() > window {
        let message = format!("prompt is too long: {} tokens > {window} maximum", prompt.tokens());
        return wire::error(&Reply::error(400, &message));
    }
    let (scripted, asked) = (service.clone(), request.clone());
    let answer =
        move || if asked.is_warming() { Reply::empty() } else { (scripted.script)(&asked) };
    let reply = match tokio::task::spawn_blocking(answer).await {
        Ok(reply) => reply,
        Err(ended) if ended.is_panic() => return refuse(400, "the test's script panicked".into()),
        Err(_) => Reply::error(529, "The stand-in is shutting down"),
    };
    tokio::time::sleep(reply.delay).await;
    if reply.error.is_some() {
        return wire::error(&reply);
    }

    let mut message =
        reply.message(&request, model.thinks.then(|| prompt.signature_before(usize::MAX)));
    // The last event of a stream reports the output, so a broken stream bills only its first token.
    bill.output = if reply.fault.is_some() { 1 } else { reply.output_tokens_for(&request) };
    message["usage"] = bill.usage();
    {
        // What a request writes can be read only from now on, as its response begins.
        let mut books = service.books.lock();
        books.cache.store(model, &prompt);
        books.meter.add(model, &bill);
    }
    let mut response = match request.body["stream"] == true {
        true => wire::stream(message, &reply, open),
        false => wire::whole(&message, &reply).await,
    };
    if let Some(limit) = service.books.lock().output_limit {
        response.headers_mut().insert("anthropic-ratelimit-output-tokens-limit", limit.into());
    }
    response
}
