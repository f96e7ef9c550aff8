//! A real llama.cpp server with a very small model, at the address in `LLAMA_CPP_URL`:
//!
//! ```sh
//! llama-server -m SmolLM2-135M-Instruct.gguf -c 8192 --temp 0 --chat-template-file tests/cli/providers/tools.jinja
//! ```

use serde_json::Value;

use super::compatible::local;
use crate::support::Repo;

#[test]
#[ignore = "needs llama.cpp"]
fn a_weak_model_makes_a_tool_round_trip_and_gives_no_all_clear() {
    let repo = Repo::with_defects(1);
    let (config, trace) = (repo.outside("local.toml"), repo.outside("trace.jsonl"));
    std::fs::write(
        &config,
        "max_turns = 3\n[models.local]\ncontext_window = 8192\nmax_output = 100\n",
    )
    .unwrap();
    let cli = local(&repo, &std::env::var("LLAMA_CPP_URL").expect("set LLAMA_CPP_URL"));
    let run = cli.arg("--config").arg(config).arg("--trace").arg(&trace).json().exits(3);

    assert_eq!(run.file("src/file0.py")["status"], "failed");
    let trace = std::fs::read_to_string(trace).unwrap();
    let events = trace.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut after_a_call = events.skip_while(|event| event["decision"] != "allowed");
    let next_request = after_a_call.find(|event| event["type"] == "request_ended").expect(&trace);
    assert!(next_request["usage"]["output_tokens"].as_u64().unwrap() > 0, "{next_request}");
}
