//! The suite on the GitHub stand-in.

use itertools::Itertools;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::scenarios::Desk;
use super::{SeenThread, TestHost, suite};
use crate::support::github::{ACTIONS_BOT, REPOSITORY, Step, Trigger, text};
use crate::support::{Cli, GitHubServer, Repo};

suite!(OnGitHub);

struct OnGitHub {
    server: GitHubServer,
    /// Each holds the folders of a job.
    steps: Mutex<Vec<Step>>,
}

impl OnGitHub {
    fn fire(&self, trigger: &Trigger) -> Cli {
        let (step, cli) = Step::prepare(&self.server, trigger);
        self.steps.lock().push(step);
        cli
    }
}

fn body(comment: &Value) -> String {
    text(&comment["body"]).to_owned()
}

impl TestHost for OnGitHub {
    const TWO_LINE_FIX: &'static str = "```suggestion\n";

    fn start(repo: &Repo) -> Self {
        Self { server: GitHubServer::start(repo), steps: Mutex::default() }
    }

    fn push(&self, _: &Repo) {
        self.server.push();
    }

    fn open_next(&self, _: &Repo) {
        self.server.hub().begin_next_pull();
        self.server.push();
    }

    fn job(&self) -> Cli {
        self.fire(&self.server.pushed())
    }

    fn audit_job(&self) -> Cli {
        self.fire(&Trigger { name: "schedule", payload: json!({}) })
    }

    fn say(&self, who: &str, thread: Option<&str>, body: &str) -> Cli {
        self.fire(&thread.map_or_else(
            || self.server.commented(who, body),
            |path| self.server.replied(who, path, body),
        ))
    }

    fn resolve(&self, who: &str, path: &str) {
        self.server.hub().resolve(who, path);
    }

    fn edit_summary(&self, body: &str) {
        let summary = &mut self.server.hub().comments[0];
        (summary["body"], summary["editor"]) = (body.into(), "maintainer".into());
    }

    fn laptop(&self, cli: Cli) -> Cli {
        self.server.hub().identity = "maintainer";
        self.server.serve(cli)
    }

    fn clone_url(&self) -> String {
        format!("{}/{REPOSITORY}.git", self.server.hub().url)
    }

    fn url(&self) -> String {
        format!("{}/{REPOSITORY}/pull/7", self.server.hub().url)
    }

    fn comments(&self) -> Vec<String> {
        self.server
            .hub()
            .comments
            .iter()
            .filter(|it| it["user"]["login"] == ACTIONS_BOT)
            .map(body)
            .collect()
    }

    fn threads(&self) -> Vec<SeenThread> {
        let all = &self.server.hub().inline;
        let threads =
            all.iter().filter(|it| it["in_reply_to_id"].is_null()).map(|opening| SeenThread {
                path: text(&opening["path"]).to_owned(),
                line: opening["line"].as_u64().unwrap(),
                comments: all
                    .iter()
                    .filter(|it| [&it["id"], &it["in_reply_to_id"]].contains(&&opening["id"]))
                    .map(body)
                    .collect(),
            });
        threads.sorted_by_key(|it| it.path.clone()).collect()
    }

    fn gate(&self) -> String {
        self.server.hub().head_states().pop().unwrap_or_default()
    }

    fn issues(&self) -> Vec<String> {
        self.server.hub().tracking.issues.iter().map(body).collect()
    }
}

#[test]
fn gitlab_can_be_the_ci_of_a_repository_on_github() {
    let desk = Desk::<OnGitHub>::with_defects(&["a.py"]);
    for named in ["7".to_owned(), desk.host.url()] {
        let job = (desk.host.laptop(desk.repo.cli()).model(&desk.model))
            .env("GITLAB_CI", "true")
            .env("CI_SERVER_URL", "not an address")
            .env("CI_PROJECT_PATH", "mirrors/shop")
            .env("GITHUB_REPOSITORY", REPOSITORY);
        assert_eq!(job.args(["review", "--pr", &named]).json().exits(0).places(), ["a.py:2"]);
    }
}
