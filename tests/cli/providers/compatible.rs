//! What local models and their servers do that the large services do not.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use super::gateway::Server;
use crate::support::{Cli, Repo, assert_contains};

pub fn local(repo: &Repo, url: &str) -> Cli {
    repo.cli().env("OPENAI_BASE_URL", url).args(["review", "--model", "compatible/local"])
}

/// Answers with what `script` makes of the request's messages.
fn server(script: impl Fn(&[Value]) -> Value + Clone + Send + Sync + 'static) -> Server {
    Server::start(move |call| {
        std::future::ready(Json(script(call.body["messages"].as_array().unwrap())).into_response())
    })
}

fn answer(message: Value) -> Value {
    json!({"choices": [{"message": message, "finish_reason": "stop"}]})
}

fn report(arguments: Value) -> Value {
    answer(
        json!({"tool_calls": [{"function": {"name": "ReportFindings", "arguments": arguments}}]}),
    )
}

#[test]
fn an_answer_that_is_no_report_is_never_clean() {
    for unusable in [
        answer(json!({"content": "Looks good to me!"})),
        answer(json!({"content": "```json\n{\"findings\": []}\n```"})),
        answer(json!({"content": null})),
        answer(json!({"tool_calls": [null, 7, {"function": "ReportFindings"}]})),
        report(json!("{\"findings\": [")),
        report(json!("")),
        report(json!("[]")),
    ] {
        let (repo, server) = (Repo::with_defects(1), server(move |_| unusable.clone()));
        let run = local(&repo, &server.url).json().exits(3);
        assert_eq!(run.file("src/file0.py")["status"], "failed");
    }
}

#[test]
fn a_broken_call_goes_back_in_a_form_that_servers_accept() {
    let server = server(|messages| match messages {
        [_, _] => report(json!("{\"findings\": [")),
        _ => report(json!({"findings": []})),
    });
    local(&Repo::with_defects(1), &server.url).run().exits(0);

    let messages = &server.calls()[1].body["messages"];
    let call = &messages[2]["tool_calls"][0];
    assert_eq!(call["function"]["arguments"], "{}");
    assert!(call["id"].is_string() && call["id"] == messages[3]["tool_call_id"]);
}

#[test]
fn a_server_with_no_key_price_or_usage_is_not_called_free() {
    let server = server(|_| report(json!({"findings": []})));
    let run = local(&Repo::with_defects(1), &server.url).env("OPENAI_API_KEY", " ").json().exits(0);

    let usage = &run.report()["usage"];
    assert!(usage["cost_usd"].is_null() && usage["input_tokens"].as_u64().unwrap() > 500);
    assert_eq!(server.calls()[0].header("authorization"), "");
}

#[test]
fn a_verdict_on_a_prompt_that_ollama_cut_short_is_not_believed() {
    let server = server(|_| {
        let mut answer = report(json!({"findings": []}));
        answer["system_fingerprint"] = "fp_ollama".into();
        answer["usage"] = json!({"prompt_tokens": 64, "completion_tokens": 9});
        answer
    });
    let run = local(&Repo::with_defects(1), &server.url).json().exits(3);
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), "OLLAMA_CONTEXT_LENGTH");
}

#[test]
fn an_error_inside_a_200_is_an_error() {
    let server = server(|_| json!({"error": {"code": 402, "message": "Insufficient credits"}}));
    let run = local(&Repo::with_defects(1), &server.url).json().exits(3);
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), "add credit");
    assert_eq!(server.calls().len(), 1);
}

#[test]
fn an_address_without_a_scheme_is_bad_usage() {
    let run = local(&Repo::with_defects(1), "localhost:8080").run().exits(2);
    assert_contains(&run.stderr, "OPENAI_BASE_URL must be an http or https URL");
}

#[test]
fn a_call_that_llama_cpp_cannot_parse_is_the_models_mistake_and_no_outage() {
    let error =
        json!({"error": {"code": 500, "message": "Failed to parse input at pos 0: <tool_call>"}});
    let server = Server::start(move |_| {
        std::future::ready((StatusCode::INTERNAL_SERVER_ERROR, Json(error.clone())).into_response())
    });
    let run = local(&Repo::with_defects(1), &server.url).json().exits(3);
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), "malformed tool call");
}

#[test]
fn a_small_context_window_makes_smaller_tasks() {
    let code: String =
        (0..2000).map(|number| format!("value_{number} = compute({number})\n")).collect();
    let repo = Repo::with_change(&[], &[("big.py", &code)]);
    std::fs::write(repo.outside("small.toml"), "[models.local]\ncontext_window = 8192\n").unwrap();
    let server = server(|_| report(json!({"findings": []})));
    local(&repo, &server.url).arg("--config").arg(repo.outside("small.toml")).run().exits(0);

    let bodies = Vec::from_iter(server.calls().into_iter().map(|call| call.body));
    let needed =
        |body: &Value| body.to_string().len() as u64 / 3 + body["max_tokens"].as_u64().unwrap();
    assert!(bodies.iter().map(needed).max().unwrap() <= 8192);
    let sent = json!(bodies).to_string();
    assert!((0..2000).all(|number| sent.contains(&format!("value_{number} ="))));
}

#[test]
fn an_unpriced_model_stops_at_the_token_budget() {
    let server = server(|_| {
        let mut answer = answer(
            json!({"tool_calls": [{"function": {"name": "Glob", "arguments": {"pattern": "*"}}}]}),
        );
        answer["usage"] =
            json!({"prompt_tokens": 2000, "completion_tokens": 1000, "total_tokens": 6000});
        answer
    });
    let run = local(&Repo::with_defects(1), &server.url)
        .args(["--max-unpriced-tokens", "40000"])
        .json()
        .exits(3);

    let requests = server.calls().len();
    assert!((2..=40_000 / 6000).contains(&requests), "{requests}");
    assert_eq!(run.report()["usage"]["output_tokens"], requests * 4000, "thinking counts");
    assert_contains(run.file("src/file0.py")["reason"].as_str().unwrap(), "budget");
}

#[test]
fn a_whole_report_counts_whatever_the_server_calls_a_normal_end() {
    for (reason, code) in
        [(Value::Null, 0), (json!("STOP"), 0), (json!("eos_token"), 0), (json!("abort"), 3)]
    {
        let server = server(move |_| {
            let mut answer = report(json!("{\"findings\": []}"));
            answer["choices"][0]["finish_reason"] = reason.clone();
            answer
        });
        let run = local(&Repo::with_defects(1), &server.url).run().exits(code);
        assert_eq!(run.stdout.contains("`abort`"), code == 3);
    }
}
