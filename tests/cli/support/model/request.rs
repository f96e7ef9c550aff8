//! A request, with the questions that scripts and assertions ask of it.

use std::sync::LazyLock;

use axum::http::HeaderMap;
use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use super::prompt::{blocks_of, items, readable, readable_content, text};

#[derive(Debug, Clone)]
pub struct Request {
    /// Its place among all requests to this server, from 1.
    pub number: usize,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ToolResult {
    pub text: String,
    pub is_error: bool,
}

impl Request {
    pub fn model(&self) -> &str {
        text(&self.body["model"])
    }

    pub fn max_tokens(&self) -> u64 {
        self.body["max_tokens"].as_u64().unwrap()
    }

    /// It only writes the prompt cache.
    pub fn is_warming(&self) -> bool {
        self.max_tokens() == 0
    }

    /// Its place in its conversation, from 1.
    pub fn turn(&self) -> usize {
        self.messages("assistant").count() + 1
    }

    pub fn system(&self) -> String {
        readable_content(&self.body["system"])
    }

    pub fn first_message(&self) -> String {
        readable_content(self.messages("user").next().unwrap())
    }

    /// The newest user message, tool results included.
    pub fn last_message(&self) -> String {
        readable_content(self.messages("user").last().unwrap())
    }

    /// Everything that a model would read.
    pub fn text(&self) -> String {
        let messages = items(&self.body["messages"]).iter().map(|message| &message["content"]);
        [&self.body["tools"], &self.body["system"]]
            .into_iter()
            .chain(messages)
            .map(readable_content)
            .join("\n")
    }

    /// The files of a finder.
    pub fn assigned(&self) -> Vec<String> {
        static ASSIGNED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"<assigned path="([^"]+)""#).unwrap());
        ASSIGNED
            .captures_iter(&self.first_message())
            .map(|found| found[1].to_owned())
            .unique()
            .collect()
    }

    /// The id and text of each finding that a verifier is to judge.
    pub fn candidates(&self) -> Vec<(String, String)> {
        static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?s)<candidate id="([^"]+)"(.*?)</candidate>"#).unwrap()
        });
        let message = self.first_message();
        CANDIDATE
            .captures_iter(&message)
            .map(|found| (found[1].to_owned(), found[2].to_owned()))
            .collect()
    }

    pub fn candidate_ids(&self) -> Vec<String> {
        self.candidates().into_iter().map(|(id, _)| id).collect()
    }

    pub fn is_finder(&self) -> bool {
        !self.is_verifier() && !self.assigned().is_empty()
    }

    pub fn is_verifier(&self) -> bool {
        !self.candidates().is_empty()
    }

    /// The answers to the model's last calls, in the order in which they were sent.
    pub fn tool_results(&self) -> Vec<ToolResult> {
        let blocks = blocks_of(self.messages("user").last().unwrap());
        let results = blocks.iter().filter(|block| block["type"] == "tool_result");
        results
            .map(|block| ToolResult { text: readable(block), is_error: block["is_error"] == true })
            .collect()
    }

    /// The tools on offer, without the prefix that Claude Code gives ours.
    pub fn tools(&self) -> Vec<&str> {
        items(&self.body["tools"]).iter().map(|tool| without_prefix(text(&tool["name"]))).collect()
    }

    /// Whether the model's last turn made a report that was accepted.
    pub fn has_reported(&self) -> bool {
        let last_turn = self.messages("assistant").last().map_or(&[][..], items);
        last_turn.iter().any(|block| without_prefix(text(&block["name"])).starts_with("Report"))
            && !self.tool_results().iter().any(|result| result.is_error)
    }

    /// The name under which `tool` is offered. One that is not offered keeps its name.
    pub(super) fn offered_name<'a>(&'a self, tool: &'a str) -> &'a str {
        let mut names = items(&self.body["tools"]).iter().map(|tool| text(&tool["name"]));
        names.find(|name| without_prefix(name) == tool).unwrap_or(tool)
    }

    fn messages(&self, role: &'static str) -> impl Iterator<Item = &Value> {
        let messages = items(&self.body["messages"]).iter();
        messages.filter(move |message| message["role"] == role).map(|message| &message["content"])
    }
}

fn without_prefix(tool: &str) -> &str {
    tool.strip_prefix("mcp__review__").unwrap_or(tool)
}
