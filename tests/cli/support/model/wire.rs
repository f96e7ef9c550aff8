//! A reply as HTTP: an error, one JSON message, or server-sent events.

use std::convert::Infallible;

use axum::Json;
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{AppendHeaders, IntoResponse, Response};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::{Value, json};

use super::prompt::{items, text};
use super::reply::Fault;
use super::{Open, Reply};

pub fn error(reply: &Reply) -> Response {
    let (status, error) = reply.error.as_ref().unwrap();
    let body = Json(json!({"type": "error", "error": error, "request_id": "req_stand_in"}));
    let status = StatusCode::from_u16(*status).unwrap();
    (status, [("request-id", "req_stand_in")], AppendHeaders(reply.headers.clone()), body)
        .into_response()
}

pub async fn whole(message: &Value, reply: &Reply) -> Response {
    match reply.fault {
        None => Json(message).into_response(),
        Some(Fault::Cut | Fault::Garbled) => {
            ([("content-type", "application/json")], r#"{"type":"mess"#).into_response()
        }
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::Overloaded) => error(&Reply::error(529, "Overloaded")),
    }
}

pub(super) fn stream(message: Value, reply: &Reply, open: Open) -> Response {
    let mut start = message.clone();
    start["content"] = json!([]);
    start["stop_reason"] = Value::Null;
    start["stop_details"] = Value::Null;
    start["usage"]["output_tokens"] = json!(1);
    let mut events =
        vec![json!({"type": "message_start", "message": start}), json!({"type": "ping"})];
    let blocks = items(&message["content"]);
    for (index, block) in blocks.iter().enumerate() {
        let unfinished = message["stop_reason"] == "max_tokens" && index + 1 == blocks.len();
        events.extend(block_events(index, block, unfinished));
    }
    events.extend(match reply.fault {
        None => ending(&message),
        Some(Fault::Cut | Fault::Stall) => vec![],
        Some(Fault::Garbled) => vec![json!({"type": "message_delta", "raw": r#"{"type":"mess"#})],
        Some(Fault::Overloaded) => {
            vec![json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})]
        }
    });

    let (pace, stalls) = (reply.pace, reply.fault == Some(Fault::Stall));
    let events = stream::iter(events).then(move |event| async move {
        if !pace.is_zero() {
            tokio::time::sleep(pace).await;
        }
        let data = event["raw"].as_str().map_or_else(|| event.to_string(), str::to_owned);
        Ok::<_, Infallible>(Event::default().event(text(&event["type"])).data(data))
    });
    let end = stream::poll_fn(move |_| {
        let _until_the_stream_is_dropped = &open;
        if stalls { std::task::Poll::Pending } else { std::task::Poll::Ready(None) }
    });
    Sse::new(events.chain(end)).into_response()
}

fn block_events(index: usize, block: &Value, unfinished: bool) -> Vec<Value> {
    let (field, empty, kind, key, content) = match text(&block["type"]) {
        "thinking" => (
            "signature",
            json!(""),
            "signature_delta",
            "signature",
            vec![text(&block["signature"]).to_owned()],
        ),
        "text" => ("text", json!(""), "text_delta", "text", pieces(text(&block["text"]))),
        _ => {
            let input = block["input"].to_string();
            let sent = if unfinished {
                &input[..input.floor_char_boundary(input.len() / 2)]
            } else {
                &input
            };
            ("input", json!({}), "input_json_delta", "partial_json", pieces(sent))
        }
    };
    let mut start = block.clone();
    start[field] = empty;
    let delta = |piece| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}});
    [json!({"type": "content_block_start", "index": index, "content_block": start})]
        .into_iter()
        .chain(content.into_iter().map(delta))
        .chain([json!({"type": "content_block_stop", "index": index})])
        .collect()
}

/// Splits in the middle of words, as the service does, into at most about 50 pieces.
fn pieces(text: &str) -> Vec<String> {
    text.chars().chunks((text.len() / 50).max(11)).into_iter().map(String::from_iter).collect()
}

fn ending(message: &Value) -> Vec<Value> {
    let mut usage = message["usage"].clone();
    usage.as_object_mut().unwrap().remove("cache_creation");
    let delta = json!({
        "stop_reason": message["stop_reason"], "stop_sequence": null, "stop_details": message["stop_details"],
    });
    vec![
        json!({"type": "message_delta", "delta": delta, "usage": usage}),
        json!({"type": "message_stop"}),
    ]
}
