//! The Responses API, without stored state: every output item goes back in the next request.

use serde_json::{Value, json};

use super::api::{Api, Progress, result_text, tool_call};
use crate::model::fields::string;
use crate::model::{Model, Part, Reply, Request, Stop, Turn};

pub const API: Api =
    Api { path: "responses", body, absorb, read, usage_fields: ["input_tokens", "output_tokens"] };

/// The lowest limit that the API takes.
const MIN_OUTPUT_TOKENS: u32 = 16;

fn body(model: &Model, request: &Request<'_>) -> Value {
    let mut input = Vec::new();
    for turn in request.history {
        match turn {
            Turn::User { results, parts } => {
                input.extend(results.iter().map(|result| {
                    json!({ "type": "function_call_output", "call_id": result.call_id, "output": result_text(result) })
                }));
                let content: Vec<Value> =
                    parts.iter().map(|part| input_text(model, part)).collect();
                if !content.is_empty() {
                    input.push(json!({ "role": "user", "content": content }));
                }
            }
            Turn::Assistant(items) => input.extend(items.as_array().into_iter().flatten().cloned()),
        }
    }
    let tools = request.tools.iter().map(|tool| {
        json!({
            "type": "function", "name": tool.name, "description": tool.description,
            "parameters": tool.schema, "strict": false,
        })
    });
    let mut body = json!({
        "model": model.id,
        "instructions": request.system,
        "input": input,
        "tools": tools.collect::<Value>(),
        "max_output_tokens": request.max_tokens.max(MIN_OUTPUT_TOKENS),
        // Otherwise OpenAI stores the prompt, with the user's code, for at least 30 days.
        "store": false,
    });
    body["stream"] = (request.max_tokens > 0).into();
    if request.max_tokens == 0 {
        body["prompt_cache_options"] = json!({ "mode": "explicit", "prewarm": true });
    }
    if let Some(effort) = model.nearest_effort(request.effort) {
        body["reasoning"] = json!({ "effort": effort });
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    body
}

fn input_text(model: &Model, part: &Part) -> Value {
    let mut block = json!({ "type": "input_text", "text": part.text });
    if part.shared && model.quirks.cache_breakpoints {
        block["prompt_cache_breakpoint"] = json!({ "mode": "explicit" });
    }
    block
}

/// The last event repeats the whole answer, so the deltas only show progress.
fn absorb(answer: &mut Value, event: &Value) -> Progress {
    let mut progress = Progress::default();
    match string(&event["type"]) {
        "response.completed" | "response.incomplete" | "response.failed" => {
            let items = answer["output"].take();
            *answer = event["response"].as_object().cloned().unwrap_or_default().into();
            // Some gateways leave out the items that they have already sent.
            if answer["output"][0].is_null() {
                answer["output"] = if items.is_null() { json!([]) } else { items };
            }
            (progress.ends_reply, progress.ends_stream) = (true, true);
        }
        "response.output_item.done" => match &mut answer["output"] {
            Value::Array(items) => items.push(event["item"].clone()),
            none => *none = json!([event["item"]]),
        },
        // Thinking has no deltas, so this is the only sign that billed output has begun.
        "response.output_item.added" => progress.output_bytes = 1,
        "error" if event["error"].is_null() => answer["error"] = event.clone(),
        kind => {
            progress.output_bytes = string(&event["delta"]).len();
            if kind == "response.output_text.delta" {
                progress.prose = string(&event["delta"]).to_owned();
            }
        }
    }
    progress
}

fn read(_: &Request<'_>, answer: &Value) -> Option<Reply> {
    let items = answer["output"].as_array()?;
    let of_type = |name: &'static str| items.iter().filter(move |item| item["type"] == name);
    let content =
        || of_type("message").filter_map(|message| message["content"].as_array()).flatten();
    let stop = match (string(&answer["status"]), string(&answer["incomplete_details"]["reason"])) {
        _ if content().any(|part| part["type"] == "refusal") => Stop::Refusal(None),
        ("completed", _) | ("", "") => Stop::Finished,
        ("incomplete", "max_output_tokens") => Stop::MaxTokens,
        ("incomplete", "content_filter") => Stop::Refusal(Some("content_filter".to_owned())),
        (status, reason) => Stop::Unusable(format!("{status} {reason}").trim().to_owned()),
    };
    let text: String = content().map(|part| string(&part["text"])).collect();
    let is_whole = stop == Stop::Finished;
    let calls: Vec<_> = of_type("function_call")
        .filter(|_| is_whole)
        .map(|call| tool_call(&call["call_id"], call))
        .collect();
    // The items go back together, since a reasoning item is rejected without the item after it.
    // <https://github.com/openai/openai-node/issues/1567>
    Some(Reply { turn: json!(items), text, calls, stop })
}
