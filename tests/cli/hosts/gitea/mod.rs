//! The suite on a real Gitea server, with the workflows that `init` writes and the jobs that they start.

mod own_cases;
mod workflow;

use std::cell::{Cell, RefCell};

use itertools::Itertools;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{SeenThread, TestHost, suite};
use crate::support::gitea::{GiteaRunner, GiteaServer, GiteaTask, PASSWORD, ROOT};
use crate::support::github::text;
use crate::support::{Cli, Repo, wait_until};

suite!(OnGitea, #[ignore = "needs Gitea"]);

const REPOSITORY: &str = "acme/shop";
const BOT: &str = "reviewer";
/// Those that `init` asks for.
const SCOPES: [&str; 3] = ["write:repository", "write:issue", "read:user"];

type GiteaDesk = super::scenarios::Desk<OnGitea>;

struct OnGitea {
    server: GiteaServer,
    runner: GiteaRunner,
    number: Cell<u64>,
    /// The job of the latest push.
    pushed: RefCell<Option<GiteaTask>>,
    folders: TempDir,
}

impl OnGitea {
    /// The repository, with `main` and its workflows but no pull request.
    fn without_pull(repo: &Repo) -> Self {
        let server = GiteaServer::start();
        let host = Self {
            runner: GiteaRunner::register(&server),
            server,
            number: Cell::default(),
            pushed: RefCell::default(),
            folders: TempDir::new().unwrap(),
        };
        host.server.api(ROOT, "POST /orgs", json!({ "username": "acme" }));
        host.server.api(ROOT, "POST /orgs/acme/repos", json!({ "name": "shop", "private": true }));
        for who in ["author", "maintainer", "stranger", BOT] {
            host.server.add_user(who);
            let permission = if who == "stranger" { "read" } else { "write" };
            host.api(
                ROOT,
                &format!("PUT /collaborators/{who}"),
                json!({ "permission": permission }),
            );
        }
        host.set_secret("AGENT_REVIEW_TOKEN", &host.server.new_token(BOT, &SCOPES));

        let base = repo.clone_with(&["--branch=main"]);
        for more in [&[][..], &["--audit"]] {
            let init = ["init", "--host=gitea", "--action=acme/agent-review@v1"];
            base.cli().args(init).args(more).run().exits(0);
        }
        base.commit("Add the reviewer");
        host.git_push(&base, REPOSITORY, "main");
        wait_until("Gitea has seen the push", || {
            host.api(ROOT, "GET ", Value::Null)["empty"] == false
        });
        host
    }

    /// `call` is a method and a route below the repository's.
    #[track_caller]
    fn api(&self, who: &str, call: &str, body: Value) -> Value {
        self.server.api(who, &call.replacen(' ', &format!(" /repos/{REPOSITORY}"), 1), body)
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let page = |page| self.api(ROOT, &format!("GET {path}{joint}page={page}"), Value::Null);
        // A list that has no pages gives the same for each.
        let pages = (1..).map(page).map(|page| page.as_array().cloned().unwrap_or_default());
        let mut all = Vec::new();
        for page in pages {
            if page.first().is_none_or(|first| all.contains(first)) {
                break;
            }
            all.extend(page);
        }
        all.sort_by_key(|it| it["id"].as_u64());
        all
    }

    fn set_secret(&self, name: &str, value: &str) {
        self.api(ROOT, &format!("PUT /actions/secrets/{name}"), json!({ "data": value }));
    }

    fn git_push(&self, repo: &Repo, to: &str, branch: &str) {
        let url = self.server.url.replace("://", &format!("://{ROOT}:{PASSWORD}@"));
        repo.git(&[
            "push",
            "-qf",
            &format!("{url}/{to}.git"),
            &format!("HEAD:refs/heads/{branch}"),
        ]);
    }

    fn branch(&self) -> String {
        format!("change-{}", self.number.get())
    }

    fn open(&self, repo: &Repo) {
        self.number.set(self.number.get() + 1);
        self.git_push(repo, REPOSITORY, &self.branch());
        let pull = json!({ "title": "Add lookups", "head": self.branch(), "base": "main" });
        self.api("author", "POST /pulls", pull);
        self.await_job(repo);
    }

    fn await_job(&self, repo: &Repo) {
        let head = repo.git(&["rev-parse", "HEAD"]);
        let is_it = |task: &GiteaTask| {
            let pull = &task.event()["pull_request"];
            task.name() == "pull_request_target"
                && pull["head"]["sha"] == head
                && pull["number"] == self.number.get()
        };
        self.pushed.replace(Some(self.runner.task(&self.server, is_it)));
    }

    fn cli_of(&self, task: &GiteaTask) -> Cli {
        task.cli(&TempDir::new_in(&self.folders).unwrap().keep())
    }

    fn general_comments(&self) -> Vec<Value> {
        self.list(&format!("/issues/{}/comments", self.number.get()))
    }

    fn line_comments(&self) -> Vec<Value> {
        let reviews = format!("/pulls/{}/reviews", self.number.get());
        let of = |review: Value| self.list(&format!("{reviews}/{}/comments", review["id"]));
        let submitted = self.list(&reviews).into_iter().filter(|it| it["state"] != "PENDING");
        submitted.flat_map(of).sorted_by_key(|it| it["id"].as_u64()).collect()
    }

    fn opening_on(&self, path: &str) -> Value {
        self.line_comments().into_iter().find(|it| it["path"] == path).unwrap()
    }

    /// Writes on the line of `above` with the web page's form. A reply is published at once.
    fn write_on_line(&self, who: &str, above: &Value, body: &str, is_reply: bool) {
        let (line, review) = (above["position"].to_string(), &above["pull_request_review_id"]);
        let (review, head) = (review.to_string(), self.head());
        let mut fields = vec![("origin", "timeline"), ("side", "proposed"), ("content", body)];
        fields.extend([
            ("path", text(&above["path"])),
            ("line", &line),
            ("latest_commit_id", &head),
        ]);
        if is_reply {
            fields.extend([("reply", &*review), ("single_review", "true")]);
        }
        let form = format!("/{REPOSITORY}/pulls/{}/files/reviews/comments", self.number.get());
        self.server.submit(who, &form, &fields);
    }

    fn head(&self) -> String {
        let pull = self.api(ROOT, &format!("GET /pulls/{}", self.number.get()), Value::Null);
        text(&pull["head"]["sha"]).to_owned()
    }

    fn task_of_comment(&self, who: &str, body: &str) -> GiteaTask {
        self.runner.task(&self.server, |task| {
            let comment = &task.event()["comment"];
            comment["user"]["login"] == who && comment["body"] == body
        })
    }

    fn task_of_audit(&self) -> GiteaTask {
        let start = "POST /actions/workflows/agent-review-audit.yml/dispatches";
        self.api("maintainer", start, json!({ "ref": "main" }));
        self.runner.task(&self.server, |task| task.name() == "workflow_dispatch")
    }

    /// Gitea's times are whole seconds, so an edit shows only if it comes in a later one.
    fn edit(&self, who: &str, comment: &Value, body: &str) {
        std::thread::sleep(std::time::Duration::from_secs(1));
        self.api(
            who,
            &format!("PATCH /issues/comments/{}", comment["id"]),
            json!({ "body": body }),
        );
    }
}

fn body(comment: &Value) -> String {
    text(&comment["body"]).to_owned()
}

impl TestHost for OnGitea {
    const TWO_LINE_FIX: &'static str = "```\n";

    fn start(repo: &Repo) -> Self {
        let host = Self::without_pull(repo);
        host.open(repo);
        host
    }

    fn push(&self, repo: &Repo) {
        self.git_push(repo, REPOSITORY, &self.branch());
        self.await_job(repo);
    }

    fn open_next(&self, repo: &Repo) {
        let close = format!("PATCH /pulls/{}", self.number.get());
        self.api("author", &close, json!({ "state": "closed" }));
        self.open(repo);
    }

    fn job(&self) -> Cli {
        self.cli_of(self.pushed.borrow().as_ref().unwrap())
    }

    fn audit_job(&self) -> Cli {
        self.cli_of(&self.task_of_audit())
    }

    fn say(&self, who: &str, thread: Option<&str>, body: &str) -> Cli {
        match thread {
            Some(path) => self.write_on_line(who, &self.opening_on(path), body, true),
            None => {
                let call = format!("POST /issues/{}/comments", self.number.get());
                self.api(who, &call, json!({ "body": body }));
            }
        }
        self.cli_of(&self.task_of_comment(who, body))
    }

    fn resolve(&self, who: &str, path: &str) {
        let id = self.opening_on(path)["id"].to_string();
        let fields = [("origin", "timeline"), ("action", "Resolve"), ("comment_id", &id)];
        self.server.submit(who, &format!("/{REPOSITORY}/issues/resolve_conversation"), &fields);
    }

    fn edit_summary(&self, body: &str) {
        self.edit("maintainer", &self.general_comments()[0], body);
    }

    fn laptop(&self, cli: Cli) -> Cli {
        cli.env("GITEA_SERVER_URL", &self.server.url)
            .env("GITEA_TOKEN", self.server.new_token("maintainer", &SCOPES))
            .env("AGENT_REVIEW_BOT", BOT)
    }

    fn clone_url(&self) -> String {
        format!("{}/{REPOSITORY}.git", self.server.url)
    }

    fn url(&self) -> String {
        format!("{}/{REPOSITORY}/pulls/{}", self.server.url, self.number.get())
    }

    fn comments(&self) -> Vec<String> {
        self.general_comments().iter().filter(|it| it["user"]["login"] == BOT).map(body).collect()
    }

    /// As the page of changed files groups them.
    fn threads(&self) -> Vec<SeenThread> {
        let place = |it: &Value| {
            let line = it["position"].as_u64().max(it["original_position"].as_u64());
            (text(&it["path"]).to_owned(), line.unwrap())
        };
        let by_place = self.line_comments().into_iter().into_group_map_by(place);
        let threads = by_place.into_iter().sorted_by_key(|(place, _)| place.clone());
        threads
            .map(|((path, line), all)| SeenThread {
                path,
                line,
                comments: all.iter().map(body).collect(),
            })
            .collect()
    }

    fn gate(&self) -> String {
        let all = self.list(&format!("/statuses/{}", self.head()));
        let ours = all.iter().rfind(|it| it["context"] == "agent-review");
        ours.map(|it| text(&it["status"]).to_owned()).unwrap_or_default()
    }

    fn issues(&self) -> Vec<String> {
        self.list("/issues?type=issues&state=all").iter().map(body).collect()
    }
}
