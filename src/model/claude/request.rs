//! The body of a Messages request, and where its cache markers go.
//! <https://platform.claude.com/docs/en/build-with-claude/prompt-caching>

use serde_json::{Value, json};

use crate::model::{Model, Part, Request, Service, ToolResult, Turn};

pub fn body(model: &Model, request: &Request<'_>) -> Value {
    // Only Anthropic's own service documents `max_tokens: 0`, so a cloud is warmed with one token.
    let least_tokens = u32::from(model.service != Service::Anthropic);
    let mut body = json!({ "model": model.id, "max_tokens": request.max_tokens.max(least_tokens) });
    if let Some(effort) = model.nearest_effort(request.effort) {
        body["output_config"] = json!({ "effort": effort });
    }
    if model.quirks.thinks_on_request {
        body["thinking"] = json!({ "type": "adaptive" });
    }
    if !request.tools.is_empty() {
        let tools = request.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "input_schema": tool.schema }))
            .collect();
    }
    if !request.system.trim().is_empty() {
        body["system"] = json!([{ "type": "text", "text": request.system }]);
    }
    body["messages"] = messages(request).into();
    body
}

fn messages(request: &Request<'_>) -> Vec<Value> {
    let mut shared_markers = 0..Part::MAX_SHARED;
    let mut messages = Vec::new();
    for turn in request.history {
        match turn {
            Turn::User { results, parts } => {
                let mut content: Vec<Value> = results.iter().map(result_block).collect();
                for Part { text, shared } in parts {
                    content.push(json!({ "type": "text", "text": text }));
                    if *shared && shared_markers.next().is_some() {
                        mark_last(&mut content);
                    }
                }
                messages.push(json!({ "role": "user", "content": content }));
            }
            Turn::Assistant(content) => {
                messages.push(json!({ "role": "assistant", "content": content }))
            }
        }
    }
    if request.max_tokens > 0 {
        // Mark the newest turn to cache it. Mark the one before too, because the API looks for a
        // cached prefix only within 20 blocks of a marker.
        let user_turns = messages.iter_mut().rev().filter(|message| message["role"] == "user");
        user_turns
            .take(2)
            .skip(request.is_likely_last.into())
            .filter_map(|turn| turn["content"].as_array_mut())
            .for_each(|content| mark_last(content));
    }
    messages
}

fn result_block(result: &ToolResult) -> Value {
    json!({ "type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": result.is_error })
}

fn mark_last(content: &mut [Value]) {
    if let Some(block) = content.last_mut() {
        block["cache_control"] = json!({ "type": "ephemeral" });
    }
}
