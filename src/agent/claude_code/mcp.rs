//! The MCP server of one `claude` process. It runs no tool, and only serves the toolbox's results.

use std::collections::HashMap;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::Request;
use axum::response::IntoResponse;
use http::StatusCode;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::model::{ToolResult, ToolSpec};
use crate::secrets::AccessToken;

pub const SERVER_NAME: &str = "review";
/// What `claude` puts before the names of our tools.
pub const TOOL_PREFIX: &str = "mcp__review__";

pub struct ResultServer {
    pub url: String,
    /// Keeps other programs on this machine from reading the results.
    pub token: AccessToken,
    results: watch::Sender<HashMap<String, ToolResult>>,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

impl ResultServer {
    pub async fn start(tools: &[ToolSpec]) -> anyhow::Result<Self> {
        let token = AccessToken::random()?;
        let (results, receiver) = watch::channel(HashMap::new());
        let handler = Handler { tools: tools.iter().map(listed).collect(), results: receiver };
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false);
        let service = StreamableHttpService::new(
            move || Ok(handler.clone()),
            Arc::<NeverSessionManager>::default(),
            config,
        );

        let expected = token.clone();
        let guarded = move |request: Request| async move {
            let header = request.headers().get("authorization").and_then(|it| it.to_str().ok());
            match header
                .and_then(|it| it.strip_prefix("Bearer "))
                .is_some_and(|it| expected.admits(it))
            {
                true => service.handle(request).await.into_response(),
                false => StatusCode::FORBIDDEN.into_response(),
            }
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}/mcp", listener.local_addr()?);
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| _ = stream.set_nodelay(true));
        let routes = axum::Router::new().route("/mcp", axum::routing::any(guarded));
        let serving = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, token, results, _serving: AbortOnDropHandle::new(serving) })
    }

    /// Answers the calls of the last reply, whether they have arrived yet or not.
    pub fn answer(&self, results: &[ToolResult]) {
        self.results.send_replace(
            results.iter().map(|result| (result.call_id.clone(), result.clone())).collect(),
        );
    }
}

#[derive(Clone)]
struct Handler {
    tools: Arc<[Tool]>,
    results: watch::Receiver<HashMap<String, ToolResult>>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        _: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let id = context.meta.get("claudecode/toolUseId").and_then(|id| id.as_str());
        let id =
            id.ok_or_else(|| ErrorData::invalid_params("the call has no tool use id", None))?;
        let mut results = self.results.clone();
        let answered = results.wait_for(|results| results.contains_key(id)).await;
        let result = answered
            .map_err(|_| ErrorData::internal_error("the conversation is over", None))?[id]
            .clone();
        let content = vec![ContentBlock::text(result.text)];
        Ok(if result.is_error {
            CallToolResult::error(content)
        } else {
            CallToolResult::success(content)
        }
        .into())
    }
}

fn listed(tool: &ToolSpec) -> Tool {
    Tool::new(
        tool.name.clone(),
        tool.description.clone(),
        tool.schema.as_object().cloned().unwrap_or_default(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn results_go_only_to_the_holder_of_the_token() {
        let server = ResultServer::start(&[]).await.unwrap();
        server.answer(&[ToolResult {
            call_id: "1".into(),
            text: "the code".into(),
            is_error: false,
        }]);
        let call = serde_json::json!({
            "jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": { "name": "Read", "_meta": { "claudecode/toolUseId": "1" } },
        });
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        for (token, is_served) in [(server.token.as_str(), true), ("another", false), ("", false)] {
            let request =
                client.post(&server.url).header("accept", "application/json, text/event-stream");
            let answer = request.bearer_auth(token).json(&call).send().await.unwrap();
            assert_eq!(answer.text().await.unwrap().contains("the code"), is_served);
        }
    }
}
