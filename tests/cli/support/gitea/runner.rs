//! Takes jobs from Gitea as its runner does, so that events and secrets are the server's own.

use std::fs;
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::{Value, json};

use super::{GiteaServer, ROOT};
use crate::support::github::text;
use crate::support::{Cli, wait_until};

pub struct GiteaRunner(Value);

pub struct GiteaTask(Value);

impl GiteaRunner {
    pub fn register(server: &GiteaServer) -> Self {
        let offer = server.api(ROOT, "POST /admin/actions/runners/registration-token", Value::Null);
        let runner =
            json!({ "name": "test", "token": offer["token"], "labels": ["ubuntu-latest"] });
        Self(server.json(Self::call(server, "Register").json(&runner))["runner"].take())
    }

    /// Waits for the first job that `is_it` picks, and drops those before it.
    pub fn task(&self, server: &GiteaServer, is_it: impl Fn(&GiteaTask) -> bool) -> GiteaTask {
        let mut task = GiteaTask(Value::Null);
        wait_until("Gitea starts the job", || {
            let request = Self::call(server, "FetchTask")
                .header("x-runner-uuid", text(&self.0["uuid"]))
                .header("x-runner-token", text(&self.0["token"]));
            task = GiteaTask(server.json(request.json(&json!({})))["task"].take());
            std::thread::sleep(std::time::Duration::from_millis(50));
            !task.0.is_null() && is_it(&task)
        });
        task
    }

    fn call(server: &GiteaServer, name: &str) -> reqwest::RequestBuilder {
        server.request(Method::POST, &format!("/api/actions/runner.v1.RunnerService/{name}"))
    }
}

impl GiteaTask {
    pub fn name(&self) -> &str {
        self.context("event_name")
    }

    /// What a workflow calls `github.NAME`.
    pub fn context(&self, name: &str) -> &str {
        text(&self.0["context"][name])
    }

    pub fn event(&self) -> &Value {
        &self.0["context"]["event"]
    }

    /// Gitea puts the time limit in quotes, which its own runner takes and `act` does not.
    pub fn workflow(&self) -> String {
        let yaml = BASE64_STANDARD.decode(text(&self.0["workflowPayload"])).unwrap();
        let quoted = regex::Regex::new(r#"minutes: "(\d+)""#).unwrap();
        quoted.replace(&String::from_utf8(yaml).unwrap(), "minutes: $1").into_owned()
    }

    /// Empty if the job does not get it.
    pub fn secret(&self, name: &str) -> &str {
        self.0["secrets"][name].as_str().unwrap_or_default()
    }

    /// `agent-review action` in the empty `folder`, with the variables that the runner sets and the
    /// token that the workflow passes.
    pub fn cli(&self, folder: &Path) -> Cli {
        let event = folder.join("event.json");
        fs::write(&event, self.event().to_string()).unwrap();
        let names = ["event_name", "job", "ref", "repository", "run_number", "server_url", "sha"];
        let with = |cli: Cli, name: &str| {
            cli.env(&format!("GITHUB_{}", name.to_uppercase()), self.context(name))
        };
        (names.into_iter().fold(Cli::new(folder, folder), with).arg("action"))
            .env("GITHUB_ACTIONS", "true")
            .env("GITEA_ACTIONS", "true")
            .env("GITHUB_EVENT_PATH", event)
            .env("GITEA_TOKEN", self.secret("AGENT_REVIEW_TOKEN"))
    }
}
