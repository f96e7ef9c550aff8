//! The requests that the service answers with a 400.

use axum::http::HeaderMap;
use itertools::Itertools;
use serde_json::Value;

use super::meter::KnownModel;
use super::prompt::{Prompt, blocks_of, items, text};

const VERSION: &str = "2026-10-21";
const OLD_VERSION: &str = "2023-06-01";

type Verdict = Result<(), String>;

pub fn has_credential(headers: &HeaderMap) -> bool {
    let bearer = header(headers, "authorization").strip_prefix("Bearer ").unwrap_or("");
    !header(headers, "x-api-key").is_empty() || !bearer.is_empty()
}

pub fn check(headers: &HeaderMap, body: &Value, prompt: &Prompt) -> Result<KnownModel, String> {
    let model = KnownModel::named(text(&body["model"]));
    version_and_sampling(header(headers, "anthropic-version"), body)?;
    options(model, body)?;
    tools(items(&body["tools"]))?;
    turns(model, body, prompt)?;
    markers(prompt)?;
    Ok(model)
}

fn version_and_sampling(version: &str, body: &Value) -> Verdict {
    require(
        [VERSION, OLD_VERSION].contains(&version),
        &format!("anthropic-version: {version:?} is not valid"),
    )?;
    for field in ["temperature", "top_p", "top_k"] {
        let old_default =
            version == OLD_VERSION && field == "temperature" && body[field].as_f64() == Some(1.0);
        require(body[field].is_null() || old_default, &format!("{field} is not supported"))?;
    }
    Ok(())
}

fn options(model: KnownModel, body: &Value) -> Verdict {
    require(!text(&body["model"]).is_empty(), "model: field required")?;
    let max_tokens = body["max_tokens"].as_u64().ok_or("max_tokens: field required")?;
    require(max_tokens <= model.max_output, "max_tokens: above the model's maximum")?;
    let forced = ["any", "tool"].contains(&text(&body["tool_choice"]["type"]));
    require(!forced || model.can_be_forced, "tool_choice: a forced tool is not supported")?;
    let thinking = text(&body["thinking"]["type"]);
    require(
        !model.refused_thinking.contains(&thinking),
        &format!("thinking.type: {thinking} is not supported"),
    )?;
    let effort = text(&body["output_config"]["effort"]);
    let known = model.thinks && ["low", "medium", "high", "xhigh", "max"].contains(&effort);
    require(
        effort.is_empty() || known,
        &format!("output_config.effort: {effort} is not supported"),
    )?;
    let formatted = !body["output_config"]["format"].is_null();
    let needs_output = body["stream"] == true || forced || formatted || thinking == "enabled";
    require(
        max_tokens > 0 || !needs_output,
        "max_tokens: 0 cannot stream, think, force a tool or have a format",
    )
}

fn tools(tools: &[Value]) -> Verdict {
    require(
        tools.iter().map(|tool| text(&tool["name"])).all_unique(),
        "tools: names must be unique",
    )?;
    for tool in tools {
        let name = text(&tool["name"]);
        let well_formed =
            name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        require(
            well_formed && (1..=64).contains(&name.len()),
            &format!("tools: bad name {name:?}"),
        )?;
        require(
            tool["input_schema"]["type"] == "object",
            &format!("tools: {name} must take an object"),
        )?;
        if tool["strict"] == true {
            strict_schema(&tool["input_schema"])?;
        }
    }
    Ok(())
}

fn strict_schema(schema: &Value) -> Verdict {
    let closed = schema["type"] != "object" || schema["additionalProperties"] == false;
    require(closed, "tools: a strict object needs additionalProperties: false")?;
    for keyword in
        ["minimum", "maximum", "multipleOf", "minLength", "maxLength", "maxItems", "nullable"]
    {
        require(
            schema[keyword].is_null(),
            &format!("tools: {keyword} is not supported in a strict schema"),
        )?;
    }
    let named = ["properties", "$defs"].into_iter().filter_map(|key| schema[key].as_object());
    let listed = ["anyOf", "allOf"].into_iter().flat_map(|key| items(&schema[key]));
    named
        .flat_map(|all| all.values())
        .chain(listed)
        .chain(schema.get("items"))
        .try_for_each(strict_schema)
}

fn turns(model: KnownModel, body: &Value, prompt: &Prompt) -> Verdict {
    let has_text =
        |block: &Value| block["type"] != "text" || !text(&block["text"]).trim().is_empty();
    require(
        blocks_of(&body["system"]).iter().all(has_text),
        "system: text blocks must be non-empty",
    )?;
    let mut unanswered: Vec<String> = Vec::new();
    let mut last_role = "";
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        let require = |holds, why: &str| require(holds, &format!("messages.{index}: {why}"));
        let (role, blocks) = (text(&message["role"]), blocks_of(&message["content"]));
        require(["user", "assistant", "system"].contains(&role), "unknown role")?;
        require(!blocks.is_empty() && blocks.iter().all(has_text), "content must be non-empty")?;
        if role == "system" {
            continue;
        }
        let of_kind = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
        let ids = |kind, key| {
            of_kind(kind).map(|block| text(&block[key]).to_owned()).sorted().collect_vec()
        };
        require(
            ids("tool_result", "tool_use_id") == unanswered,
            "each tool_use needs one tool_result, in the next message",
        )?;
        require(
            blocks[..unanswered.len()].iter().all(|block| block["type"] == "tool_result"),
            "tool results must come first",
        )?;
        require(
            of_kind("tool_use").all(|call| call["input"].is_object()),
            "tool_use.input must be an object",
        )?;
        unanswered = ids("tool_use", "id");
        let thought = of_kind("thinking").next().is_some();
        require(
            thought || unanswered.is_empty() || !model.thinks,
            "the turn's thinking block is missing",
        )?;
        let bound =
            of_kind("thinking").all(|block| block["signature"] == prompt.signature_before(index));
        require(bound, "the thinking block is bound to a different conversation")?;
        last_role = role;
    }
    // A paused turn is the one assistant turn that may come last.
    let last_block =
        items(&body["messages"]).last().and_then(|turn| items(&turn["content"]).last());
    let resumes = last_block.is_some_and(|block| block["text"] == super::reply::PAUSED);
    require(
        last_role == "user" || resumes,
        "messages: the last must be the user's; prefill is not supported",
    )
}

fn markers(prompt: &Prompt) -> Verdict {
    let marked = prompt.blocks.iter().filter(|block| block.marker.is_some()).collect_vec();
    require(marked.len() <= 4, "at most 4 blocks may have cache_control")?;
    require(
        marked.iter().all(|block| block.kind != "thinking"),
        "a thinking block cannot have cache_control",
    )?;
    // "1h" sorts before "5m".
    require(
        marked.iter().map(|block| &block.marker).is_sorted(),
        "1h cache markers must come before 5m ones",
    )
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("")
}

fn require(holds: bool, why: &str) -> Verdict {
    if holds { Ok(()) } else { Err(why.to_owned()) }
}
