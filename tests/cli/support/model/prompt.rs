//! A request as the service reads it: one run of blocks, in the order tools, system, messages.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub struct Prompt {
    pub blocks: Vec<Block>,
}

pub struct Block {
    /// `None` for a tool or system block.
    pub message: Option<usize>,
    pub kind: String,
    /// The lifetime that its cache marker asks for.
    pub marker: Option<String>,
    /// Of the prompt up to and including this block.
    pub tokens: u64,
    pub hash: String,
    /// Like `hash`, with the settings whose change also loses the cache.
    pub cache_key: String,
}

impl Prompt {
    pub fn of(body: &Value) -> Self {
        let preamble = [&body["tools"], &body["system"]].map(|part| (None, "", part));
        let messages = items(&body["messages"]).iter().enumerate();
        let messages =
            messages.map(|(index, turn)| (Some(index), text(&turn["role"]), &turn["content"]));
        let (mut hasher, mut total, mut blocks) = (Sha256::new(), 0, Vec::new());
        for (message, role, content) in preamble.into_iter().chain(messages) {
            for block in blocks_of(content) {
                let kind = text(&block["type"]).to_owned();
                let readable = readable(&block);
                // The service removes this line, which Claude Code varies.
                if !readable.starts_with("x-anthropic-billing-header") {
                    hasher.update(
                        json!([role, kind, readable, block["id"], block["tool_use_id"]])
                            .to_string(),
                    );
                    total += tokens(&readable);
                }
                let hash = hex::encode(hasher.clone().finalize());
                let settings = json!([
                    body["output_config"],
                    body["thinking"],
                    message.map(|_| &body["tool_choice"])
                ]);
                let cache_key = format!("{hash}{settings}");
                blocks.push(Block {
                    message,
                    kind,
                    marker: marker(&block),
                    tokens: total,
                    hash,
                    cache_key,
                });
            }
        }
        if let (Some(last), Some(automatic)) = (blocks.last_mut(), marker(body)) {
            last.marker = Some(automatic);
        }
        Self { blocks }
    }

    pub fn tokens(&self) -> u64 {
        self.blocks.last().map_or(0, |block| block.tokens)
    }

    /// What binds a thinking block in message `index` to everything before that message.
    pub fn signature_before(&self, index: usize) -> String {
        let before = self.blocks.iter().rfind(|block| block.message < Some(index));
        before.map(|block| block.hash.clone()).unwrap_or_default()
    }
}

fn marker(holder: &Value) -> Option<String> {
    let control = &holder["cache_control"];
    control.is_object().then(|| control["ttl"].as_str().unwrap_or("5m").to_owned())
}

/// Content, which may be a bare string, as blocks.
pub fn blocks_of(content: &Value) -> Vec<Value> {
    match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => items(other).to_vec(),
    }
}

/// What a model would read in a block or a tool definition.
pub fn readable(block: &Value) -> String {
    match text(&block["type"]) {
        "text" => text(&block["text"]).to_owned(),
        "thinking" => text(&block["thinking"]).to_owned(),
        "tool_use" => format!("{} {}", text(&block["name"]), block["input"]),
        "tool_result" => readable_content(&block["content"]),
        _ => format!(
            "{} {} {}",
            text(&block["name"]),
            text(&block["description"]),
            block["input_schema"]
        ),
    }
}

pub fn readable_content(content: &Value) -> String {
    blocks_of(content).iter().map(readable).collect::<Vec<_>>().join("\n")
}

pub fn tokens(text: &str) -> u64 {
    text.len().div_ceil(3) as u64
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
