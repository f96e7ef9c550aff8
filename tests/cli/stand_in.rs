//! The model stand-in is only worth what it refuses and how it bills, so those are tested too.

use serde_json::{Value, json};

use crate::support::{API_KEY, ModelServer, Reply, assert_contains};

async fn post(server: &ModelServer, body: &Value) -> (u16, String) {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(format!("{}/v1/messages?beta=true", server.url()));
    let request = request.header("x-api-key", API_KEY).header("anthropic-version", "2026-10-21");
    let response = request.json(body).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn marked(text: &str) -> Value {
    json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}})
}

fn first_request() -> Value {
    json!({
        "model": "claude-sonnet-5-6",
        "max_tokens": 100,
        "system": [marked(&"abc".repeat(1_000))],
        "messages": [{"role": "user", "content": "Review"}],
    })
}

#[tokio::test]
async fn it_refuses_what_the_service_refuses() {
    let server = ModelServer::start(|_| Reply::call("Read", json!({"file_path": "a.rs"})));
    let mut valid = first_request();
    let reply: Value = serde_json::from_str(&post(&server, &valid).await.1).unwrap();
    let result =
        json!({"type": "tool_result", "tool_use_id": reply["content"][1]["id"], "content": "code"});
    valid["messages"].as_array_mut().unwrap().extend([
        json!({"role": "assistant", "content": reply["content"]}),
        json!({"role": "user", "content": [result]}),
    ]);
    for field in ["temperature", "tool_choice", "thinking"] {
        valid[field] = Value::Null;
    }
    valid["stream"] = json!(true);
    assert_contains(&post(&server, &valid).await.1, "event: message_stop");

    let five_markers = [result.clone(), marked("a"), marked("b"), marked("c"), marked("d")];
    let prefill = json!([valid["messages"][0], {"role": "assistant", "content": "{"}]);
    for (pointer, value, why) in [
        ("/temperature", json!(0), "temperature"),
        ("/tool_choice", json!({"type": "any"}), "forced"),
        ("/thinking", json!({"type": "disabled"}), "thinking.type"),
        ("/max_tokens", json!(0), "cannot stream"),
        ("/messages", prefill, "prefill"),
        ("/system/0/text", json!("Edited"), "bound to a different conversation"),
        ("/messages/0/content", json!("Edited"), "bound to a different conversation"),
        ("/messages/1/content", json!([reply["content"][1]]), "thinking block is missing"),
        ("/messages/2/content", json!("Go on"), "needs one tool_result"),
        ("/messages/2/content", json!([marked("First"), result]), "must come first"),
        ("/messages/2/content", json!([result, marked("")]), "non-empty"),
        ("/messages/2/content", json!(five_markers), "at most 4"),
    ] {
        let mut broken = valid.clone();
        *broken.pointer_mut(pointer).unwrap() = value;
        assert_eq!(post(&server, &broken).await.0, 400, "{why}");
        assert_contains(&server.take_refusals().concat(), why);
    }
}

#[tokio::test]
async fn it_bills_a_cached_prefix_once_for_each_model() {
    let server = ModelServer::start(|_| Reply::text("Done.").output_tokens(50));
    let mut request = first_request();
    post(&server, &request).await;
    post(&server, &request).await;
    let meter = server.meter();
    assert_eq!(
        (meter.cache_write_tokens, meter.cache_read_tokens, meter.input_tokens),
        (1_000, 1_000, 4)
    );
    assert!((meter.cost_usd - (2_500.0 + 100.0 + 8.0 + 1_000.0) / 1e6).abs() < 1e-9, "{meter:?}");
    request["model"] = json!("claude-opus-5-6");
    post(&server, &request).await;
    assert_eq!(server.meter().cache_write_tokens, 2_000);
}

#[tokio::test]
#[should_panic(expected = "The model would object")]
async fn a_refusal_fails_the_test() {
    post(&ModelServer::planted(), &json!({})).await;
}
