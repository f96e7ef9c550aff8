//! Stands in for each host of a model: checks the path and credentials, and translates.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{clouds, openai};
use crate::support::server::LoopbackServer;
use crate::support::{API_KEY, Cli, ModelServer, Repo};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Host {
    Anthropic,
    Federation,
    Bedrock,
    Vertex,
    Foundry,
    Responses,
    Chat,
    /// Claude, through Chat Completions.
    OpenRouter,
}

impl Host {
    /// What a refusal must tell the user to check.
    pub fn credentials(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::Federation => "ANTHROPIC_FEDERATION_RULE_ID",
            Self::Bedrock => "AWS credentials",
            Self::Vertex => "Google credentials",
            Self::Foundry => "ANTHROPIC_FOUNDRY_API_KEY",
            Self::Responses | Self::Chat | Self::OpenRouter => "OPENAI_API_KEY",
        }
    }
}

/// A request as it arrived.
#[derive(Debug, Clone)]
pub struct Call {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Call {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// A server on loopback that answers with a function. A panic in that function fails the test.
pub struct Server {
    pub url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    panics: Arc<AtomicU32>,
    _server: LoopbackServer,
}

impl Server {
    pub fn start<F>(answer: impl Fn(Call) -> F + Clone + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        let (calls, panics) = (Arc::<Mutex<Vec<Call>>>::default(), Arc::<AtomicU32>::default());
        let (seen, failed) = (calls.clone(), panics.clone());
        let handler = move |uri, headers, body: Bytes| async move {
            let call =
                Call { uri, headers, body: serde_json::from_slice(&body).unwrap_or_default() };
            seen.lock().push(call.clone());
            tokio::spawn(async move { answer(call).await }).await.unwrap_or_else(|_| {
                failed.fetch_add(1, Ordering::Relaxed);
                StatusCode::BAD_REQUEST.into_response()
            })
        };
        let server = LoopbackServer::bind().serve(axum::Router::new().fallback(handler));
        Self { url: server.url.clone(), calls, panics, _server: server }
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        assert!(
            self.panics.load(Ordering::Relaxed) == 0 || std::thread::panicking(),
            "a request broke the protocol"
        );
    }
}

pub struct Gateway {
    host: Host,
    pub server: Server,
}

impl Gateway {
    pub fn start(host: Host, model: &ModelServer) -> Self {
        let (url, tokens) =
            (format!("{}/v1/messages", model.url()), Arc::<clouds::Tokens>::default());
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let server = Server::start(move |call| {
            let (request, tokens) = (client.post(&url), tokens.clone());
            async move {
                match tokens.issue(&call) {
                    Some(token) => axum::Json(token).into_response(),
                    None => forward(host, call, request).await,
                }
            }
        });
        Self { host, server }
    }

    /// The binary, set up for this host as its users would, with dummy credentials.
    pub fn cli(&self, repo: &Repo) -> Cli {
        let (cli, url) = (repo.cli(), &self.server.url);
        let openai = |cli: Cli| {
            cli.env("OPENAI_BASE_URL", format!("{url}/v1/")).env("OPENAI_API_KEY", API_KEY)
        };
        match self.host {
            Host::Anthropic => cli.env("ANTHROPIC_BASE_URL", url).env("ANTHROPIC_API_KEY", API_KEY),
            Host::Federation | Host::Bedrock | Host::Vertex | Host::Foundry => {
                clouds::sign_in(self.host, repo, url)
            }
            // Its prices are Sonnet's, which the stand-in bills.
            Host::Responses => openai(cli).env("AGENT_REVIEW_MODEL", "openai/gpt-6.2-sol"),
            Host::OpenRouter => openai(cli)
                .env("OPENAI_BASE_URL", format!("{url}/openrouter/v1"))
                .env("AGENT_REVIEW_MODEL", "compatible/anthropic/claude-sonnet-5.6"),
            Host::Chat => {
                let prices = "[models.'org/local:7b']\ninput = 2\noutput = 10\ncache_read = 0.1\ncache_write = 2.5\n";
                std::fs::write(repo.outside("prices.toml"), prices).unwrap();
                let cli = cli.env("AGENT_REVIEW_CONFIG", repo.outside("prices.toml"));
                openai(cli).env("AGENT_REVIEW_MODEL", "compatible/org/local:7b")
            }
        }
    }
}

async fn forward(host: Host, call: Call, request: reqwest::RequestBuilder) -> Response {
    let body = match host {
        Host::Responses => openai::responses_request(&call),
        Host::Chat => openai::chat_request(&call),
        Host::OpenRouter => openai::openrouter_request(&call),
        _ => clouds::request(host, &call),
    };
    let request = request.header("x-api-key", API_KEY).header("anthropic-version", "2026-10-21");
    let answer = request.json(&body).send().await.unwrap();
    let (status, mut headers) = (answer.status(), answer.headers().clone());
    headers.remove("content-length");
    headers.remove("transfer-encoding");
    let text = answer.text().await.unwrap();
    let json = serde_json::from_str::<Value>(&text);
    let translated = match (host, json) {
        (Host::Bedrock, Ok(error)) if !status.is_success() => {
            json!({"message": error["error"]["message"]})
        }
        (Host::Bedrock, _) if body["stream"] == true => return clouds::event_stream(&text),
        (Host::Responses | Host::Chat | Host::OpenRouter, Ok(error)) if !status.is_success() => {
            json!({"error": {"message": error["error"]["message"], "type": "requests", "param": null, "code": null}})
        }
        (Host::Responses, Ok(message)) if call.body["stream"] == true => {
            return openai::responses_stream(&openai::responses_answer(&message)).into_response();
        }
        (Host::Responses, Ok(message)) => openai::responses_answer(&message),
        (Host::Chat | Host::OpenRouter, Ok(message)) => {
            return openai::chat_stream(&openai::chat_answer(&message)).into_response();
        }
        _ => return (status, headers, text).into_response(),
    };
    (status, headers, translated.to_string()).into_response()
}
