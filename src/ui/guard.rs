//! Admits only the user's own page: other sites and other local users can reach 127.0.0.1 too.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::error::ApiError;
use crate::secrets::AccessToken;

pub struct Guard {
    port: u16,
    token: AccessToken,
}

impl Guard {
    pub fn new(port: u16) -> Result<Self> {
        Ok(Self { port, token: AccessToken::random()? })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/?token={}", self.port, self.token.as_str())
    }

    fn check(&self, request: &Request) -> Result<(), ApiError> {
        let header =
            |name| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        // Check the host name against DNS rebinding. Any port is fine, since it may be forwarded.
        let host = header(header::HOST).unwrap_or_default();
        let (name, port) = host.split_once(':').unwrap_or((host, "80"));
        let is_local = ["127.0.0.1", "localhost"].contains(&name) && port.parse::<u16>().is_ok();
        let is_own_page = header(header::ORIGIN)
            .is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
        if !is_local || !is_own_page {
            return Err(ApiError::new(
                StatusCode::FORBIDDEN,
                "only this machine's own page may ask",
            ));
        }
        // A page load and an EventSource cannot set a header, so the query may carry the token.
        let mut query = request.uri().query().unwrap_or_default().split('&');
        let in_header =
            header(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
        let token = in_header
            .or_else(|| query.find_map(|pair| pair.strip_prefix("token=")))
            .unwrap_or_default();
        self.token.admits(token).then_some(()).ok_or_else(|| {
            let message =
                "the token is missing or old. Open the address that `agent-review ui` printed";
            ApiError::new(StatusCode::UNAUTHORIZED, message)
        })
    }
}

pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let mut response = match guard.check(&request) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in [
        ("cache-control", "no-store"),
        ("referrer-policy", "same-origin"),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
