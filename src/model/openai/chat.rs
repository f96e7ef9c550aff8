//! Chat Completions, as Azure, DeepSeek, Gemini, OpenRouter, Ollama, llama.cpp and vLLM serve it.

use std::ops::Range;

use itertools::Itertools;
use serde_json::{Value, json};

use super::api::{Api, result_text, tool_call};
use super::chunks::absorb;
use crate::model::fields::string;
use crate::model::{Model, Part, Reply, Request, Stop, ToolCall, Turn, arguments};

pub const API: Api = Api {
    path: "chat/completions",
    body,
    absorb,
    read,
    usage_fields: ["prompt_tokens", "completion_tokens"],
};

/// Whether the model is Claude behind a router, which caches only what is marked.
/// <https://github.com/OpenRouterTeam/docs/blob/main/guides/best-practices/prompt-caching.mdx>
pub fn takes_cache_markers(model: &Model) -> bool {
    model.id.contains("anthropic/claude-")
}

fn body(model: &Model, request: &Request<'_>) -> Value {
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    let mut shared_markers = 0..Part::MAX_SHARED;
    for turn in request.history {
        match turn {
            Turn::User { results, parts } => {
                messages.extend(results.iter().map(|result| {
                    json!({ "role": "tool", "tool_call_id": result.call_id, "content": result_text(result) })
                }));
                if !parts.is_empty() {
                    let content = user_content(model, parts, &mut shared_markers);
                    messages.push(json!({ "role": "user", "content": content }));
                }
            }
            Turn::Assistant(message) => messages.push(message.clone()),
        }
    }
    let mut body = json!({
        "model": model.id, "messages": messages,
        "stream": true, "stream_options": { "include_usage": true },
    });
    if takes_cache_markers(model) && request.max_tokens > 0 && !request.is_likely_last {
        body["cache_control"] = json!({ "type": "ephemeral" });
    }
    // Ollama reads only `max_tokens`, which OpenAI's reasoning models reject.
    // <https://github.com/ollama/ollama/blob/main/openai/openai.go>
    let is_openai_model =
        ["gpt-", "o1", "o3", "o4"].iter().any(|family| model.id.starts_with(family))
            && !model.id.starts_with("gpt-oss");
    body[if is_openai_model { "max_completion_tokens" } else { "max_tokens" }] =
        request.max_tokens.max(1).into();
    if !request.tools.is_empty() {
        let functions = request
            .tools
            .iter()
            .map(|tool| json!({ "name": tool.name, "description": tool.description, "parameters": tool.schema }));
        body["tools"] =
            functions.map(|function| json!({ "type": "function", "function": function })).collect();
    }
    if let Some(effort) = model.nearest_effort(request.effort) {
        body["reasoning_effort"] = json!(effort);
    }
    body
}

fn user_content(model: &Model, parts: &[Part], shared_markers: &mut Range<usize>) -> Value {
    if !takes_cache_markers(model) {
        // Some chat templates take only a string.
        return parts.iter().map(|part| &part.text).join("\n\n").into();
    }
    let blocks = parts.iter().map(|part| {
        let mut block = json!({ "type": "text", "text": part.text });
        if part.shared && shared_markers.next().is_some() {
            block["cache_control"] = json!({ "type": "ephemeral" });
        }
        block
    });
    blocks.collect()
}

fn read(request: &Request<'_>, answer: &Value) -> Option<Reply> {
    let choice = &answer["choices"][0];
    let message = choice["message"].as_object()?;
    let stop = match string(&choice["finish_reason"]).to_lowercase().as_str() {
        _ if !string(&choice["message"]["refusal"]).is_empty() => Stop::Refusal(None),
        // Gemini says `stop` when it has calls, too.
        "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" => Stop::Finished,
        // Some servers give no reason. That is safe, since a cut-off call would not parse.
        "" => Stop::Finished,
        "length" => Stop::MaxTokens,
        "model_length" => Stop::ContextFull,
        "content_filter" => Stop::Refusal(Some("content_filter".to_owned())),
        other => Stop::Unusable(other.to_owned()),
    };
    // Keep every field, since servers need their own signatures and reasoning sent back.
    // <https://github.com/open-webui/computer/issues/224>
    let mut turn: Value =
        message.clone().into_iter().filter(|(_, value)| !value.is_null()).collect();
    turn["role"] = "assistant".into();
    // DeepSeek requires `content` beside the reasoning that it wants back.
    if turn.get("reasoning_content").is_some() && turn.get("content").is_none() {
        turn["content"] = "".into();
    }
    let text = match &turn["content"] {
        Value::Array(parts) => parts.iter().map(|part| string(&part["text"])).join(""),
        content => string(content).to_owned(),
    };
    let calls =
        if stop == Stop::Finished { calls(&mut turn, request.history.len()) } else { Vec::new() };
    if calls.is_empty() {
        turn.as_object_mut()?.shift_remove("tool_calls");
    }
    Some(Reply { turn, text, calls, stop })
}

/// Reads the calls, and corrects in `turn` whatever a server would reject when it is sent back.
fn calls(turn: &mut Value, turn_number: usize) -> Vec<ToolCall> {
    let Some(Value::Array(calls)) = turn.get_mut("tool_calls") else { return Vec::new() };
    calls.retain(|call| call["function"].is_object());
    let read = calls.iter_mut().enumerate().map(|(index, call)| {
        if string(&call["id"]).is_empty() {
            call["id"] = format!("call_{turn_number}_{index}").into();
        }
        let parsed = tool_call(&call["id"], &call["function"]);
        // llama.cpp and vLLM parse the arguments of earlier calls, and fail on invalid ones.
        // <https://github.com/ggml-org/llama.cpp/issues/25510>
        let written = &call["function"]["arguments"];
        if !parsed.input.is_object() || written.is_null() || written == "" {
            let meant = parsed.input.as_str().and_then(arguments::parse).filter(Value::is_object);
            call["function"]["arguments"] = meant.unwrap_or(json!({})).to_string().into();
        }
        parsed
    });
    read.collect()
}

/// The error in an answer that reports one with its choice.
pub fn error_in_choice(answer: &Value) -> Option<Value> {
    let choice = &answer["choices"][0];
    match string(&choice["finish_reason"]) {
        _ if !choice["error"].is_null() => Some(choice["error"].clone()),
        // <https://api-docs.deepseek.com/api/create-chat-completion>
        reason @ "insufficient_system_resource" => Some(json!({ "code": 503, "message": reason })),
        _ => None,
    }
}
