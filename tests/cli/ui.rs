//! The HTTP interface of `agent-review ui`. The page itself is tested in a browser.

use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use url::Url;

use crate::support::{
    Cli, ModelServer, Reply, Repo, Running, assert_contains, assert_lacks, planted, wait_until,
};

pub struct Ui {
    pub url: Url,
    pub process: Running,
    runtime: tokio::runtime::Runtime,
}

impl Ui {
    pub fn start(cli: Cli, args: &[&str]) -> Self {
        let process = cli.args(["ui", "--no-open"]).args(args).spawn();
        wait_until("the address is printed", || {
            process.stdout().ends_with('\n') || process.stderr().contains("error")
        });
        let url =
            process.stdout().trim().parse().unwrap_or_else(|_| panic!("{}", process.stderr()));
        Self {
            url,
            process,
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
        }
    }

    fn without_token(&self, method: Method, path: &str) -> RequestBuilder {
        reqwest::Client::builder()
            .no_proxy()
            .build()
            .unwrap()
            .request(method, self.url.join(path).unwrap())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.without_token(method, path).bearer_auth(self.url.query_pairs().next().unwrap().1)
    }

    fn send(&self, request: RequestBuilder) -> (u16, Value) {
        self.runtime.block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap_or_default())
        })
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.send(self.request(Method::POST, path).json(&body))
    }

    pub fn state(&self) -> Value {
        self.send(self.request(Method::GET, "/api/state")).1
    }

    #[track_caller]
    pub fn state_once(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        wait_until(&format!("{pointer} is {value}"), || {
            self.state().pointer(pointer) == Some(&value)
        });
        self.state()
    }
}

#[test]
fn only_the_users_own_page_gets_in() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let ui = Ui::start(repo.cli().model(&model), &[]);
    assert_eq!(ui.url.host_str(), Some("127.0.0.1"));
    let commands =
        ["/api/review", "/api/dismiss", "/api/fix", "/api/fix/apply", "/api/fix/discard"];
    let pages = ["/", "/api/stream"].map(|path| (Method::GET, path));
    for (method, path) in pages.into_iter().chain(commands.map(|path| (Method::POST, path))) {
        let status = |request| ui.send(request).0;
        assert_eq!(status(ui.without_token(method.clone(), path)), 401);
        assert_eq!(status(ui.without_token(method.clone(), path).query(&[("token", "0")])), 401);
        for (name, value) in [
            ("host", "rebound.test"),
            ("host", "localhost.rebound.test:80"),
            ("origin", "null"),
            ("origin", "http://127.0.0.1"),
        ] {
            assert_eq!(
                status(ui.request(method.clone(), path).header(name, value)),
                403,
                "{name}: {value}"
            );
        }
    }
    assert_eq!(model.meter().requests, 0);
    let page = ui.runtime.block_on(async { ui.request(Method::GET, "/").send().await }).unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert_contains(policy, "default-src 'none'");
    assert_lacks(policy, "unsafe");
    assert_ne!(Ui::start(repo.cli(), &[]).url.query(), ui.url.query());
}

#[test]
fn a_review_is_planned_run_and_reopened_after_a_restart() {
    let (repo, model) = (Repo::with_defects(2), ModelServer::planted());
    let ui = Ui::start(repo.cli().model(&model), &[]);
    let planned = ui.state();
    assert_eq!(
        (&planned["run"]["phase"], &planned["branches"]),
        (&json!("planned"), &json!(["feature", "main"]))
    );
    assert!(planned["run"]["report"]["plan"]["estimate"]["cost_usd"].as_f64().unwrap() > 0.0);
    let (status, refusal) = ui.post("/api/plan", json!({"base": "nowhere"}));
    assert_eq!(status, 400);
    assert_contains(refusal["error"].as_str().unwrap(), "nowhere");
    assert_eq!(model.meter().requests, 0);

    assert_eq!(ui.post("/api/review", json!({"base": "main"})).0, 200);
    let finished = ui.state_once("/run/phase", "finished");
    assert_eq!(finished["run"]["headline"], "2 findings (2 high).");

    let restarted = Ui::start(repo.cli().model(&model), &[]);
    assert_eq!(restarted.post("/api/runs/open", json!({"id": "../traces/x"})).0, 400);
    assert_eq!(
        restarted.post("/api/runs/open", json!({"id": restarted.state()["runs"][0]["id"]})).0,
        200
    );
    assert_eq!(restarted.state()["run"], finished["run"]);
    let elsewhere = Repo::with_defects(1);
    assert_eq!(
        Ui::start(Cli::new(&elsewhere.root(), &repo.home()), &[]).state()["runs"],
        json!([])
    );
}

#[test]
fn a_stopped_review_is_incomplete_and_a_signal_still_saves_it() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::start(|_| Reply::empty().stalled()));
    let ui = Ui::start(repo.cli().model(&model), &[]);
    assert_eq!(ui.post("/api/review", json!({})).0, 200);
    assert_eq!(ui.post("/api/review", json!({})).0, 409);
    ui.post("/api/review/stop", json!({}));
    assert_eq!(ui.state_once("/run/phase", "finished")["run"]["report"]["status"], "incomplete");

    #[cfg(unix)]
    {
        assert_eq!(ui.post("/api/review", json!({})).0, 200);
        ui.process.signal(nix::sys::signal::Signal::SIGINT);
        ui.process.wait().exits(0);
        assert_eq!(Ui::start(repo.cli(), &[]).state()["runs"].as_array().unwrap().len(), 2);
    }
}

#[test]
fn the_page_learns_for_estimates_as_the_terminal_does() {
    let model = ModelServer::start(|request| planted(request).thinking(9_000));
    let (first, second) = (Repo::with_defects(8), Repo::with_defects(2));
    let cli = |repo: &Repo| Cli::new(&repo.root(), &first.home()).model(&model);
    let estimate = || {
        let on_page = Ui::start(cli(&second), &[]).state()["run"]["report"]["plan"].clone();
        assert_eq!(on_page, cli(&second).args(["review", "--plan"]).json().report()["plan"]);
        on_page["estimate"]["cost_usd"].as_f64().unwrap()
    };
    let before = estimate();
    let ui = Ui::start(cli(&first), &["--files-per-agent=1"]);
    assert_eq!(ui.post("/api/review", json!({})).0, 200);
    ui.state_once("/run/phase", "finished");
    assert_ne!(estimate(), before);
}

#[test]
fn only_the_patch_on_offer_is_applied_and_only_once() {
    let model = ModelServer::start(|request| match request.is_finder() {
        true => {
            let mut finding = Reply::finding("a.py", 1, "half = 1 / 0", "Divides by zero");
            finding["suggestion"] = "half = 1 / 2".into();
            Reply::findings([finding])
        }
        false => planted(request),
    });
    let repo = Repo::with_change(&[], &[("a.py", "half = 1 / 0\n")]);
    let id = repo.cli().model(&model).arg("review").json().report()["findings"][0]["id"].clone();
    let trace = repo.outside("trace.jsonl");
    std::fs::write(&trace, "a review").unwrap();
    let ui = Ui::start(repo.cli(), &["--trace", trace.to_str().unwrap()]);
    let propose = || {
        assert_eq!(ui.post("/api/fix", json!({"id": id})).0, 200);
        let fix = format!("/fixes/{}", id.as_str().unwrap());
        ui.state_once(&format!("{fix}/stage"), "ready").pointer(&fix).unwrap()["number"].clone()
    };
    let apply = |number: &Value| ui.post("/api/fix/apply", json!({"id": id, "number": number})).0;
    assert_eq!(ui.post("/api/fix", json!({"id": ""})).0, 400);
    assert_eq!(ui.post("/api/dismiss", json!({"id": "f", "reason": "No"})).0, 400);

    let (replaced, discarded) = (propose(), propose());
    assert_eq!(apply(&replaced), 409);
    assert_eq!(ui.post("/api/fix/discard", json!({"id": id})).0, 200);
    assert_eq!((apply(&discarded), &*repo.read("a.py")), (409, "half = 1 / 0\n"));
    let offered = propose();
    assert_eq!((apply(&offered), &*repo.read("a.py")), (200, "half = 1 / 2\n"));
    repo.write("a.py", "half = 1 / 0\n");
    assert_eq!((apply(&offered), &*repo.read("a.py")), (409, "half = 1 / 0\n"));

    // The fix was undone, so after a new plan it can be asked for again.
    assert_eq!(ui.post("/api/plan", json!({})).0, 200);
    assert_eq!(ui.state()["fixes"], json!({}));
    assert_eq!(std::fs::read_to_string(trace).unwrap(), "a review");
}

#[test]
fn a_full_review_that_was_stopped_goes_on_in_any_view() {
    let (repo, model) = (Repo::with_defects(1), ModelServer::planted());
    let status = |args: &[&str]| {
        let run = repo.cli().model(&model).arg("review").args(args).json();
        run.file("src/file0.py")["status"].clone()
    };
    assert_eq!([status(&[]), status(&["--head", "feature"])], ["reviewed", "unchanged"]);
    let silent = ModelServer::start(|_| Reply::empty().stalled());
    let ui = Ui::start(repo.cli().model(&silent), &[]);
    assert_eq!(ui.post("/api/review", json!({"full": true})).0, 200);
    ui.post("/api/review/stop", json!({}));
    ui.state_once("/run/phase", "finished");
    assert_eq!([status(&[]), status(&[])], ["reviewed", "unchanged"]);
}

#[test]
fn the_chat_learns_of_a_later_review_and_can_start_over() {
    let model = ModelServer::start(|request| match request.last_message() {
        _ if request.is_finder() || request.is_verifier() => planted(request),
        question if question.ends_with("Ramble") => Reply::text("Well").stalled(),
        _ => Reply::text("It is **fine**."),
    });
    let repo = Repo::with_defects(1);
    let ui = Ui::start(repo.cli().model(&model), &[]);
    let ask = |text: &str| ui.post("/api/message", json!({"text": text})).0;
    assert_eq!((ask(" "), ask("Is it safe?")), (400, 200));
    assert_eq!(
        ui.state_once("/chat/turns/0/done", true)["chat"]["turns"][0]["steps"][0]["text"],
        "It is **fine**."
    );

    ui.post("/api/review", json!({}));
    ui.state_once("/run/phase", "finished");
    assert_eq!(ask("Ramble"), 200);
    ui.state_once("/chat/turns/1/steps/0/text", "Well");
    let opening = model.requests().pop().unwrap().first_message();
    assert_contains(&opening, "Planted DEFECT");
    assert_contains(&opening, "Is it safe?");
    assert_eq!(ask("Another"), 409);

    assert_eq!(ui.post("/api/session/new", json!({})).0, 200);
    assert_eq!((&ui.state()["chat"]["turns"], ask("Again")), (&json!([]), 200));
    ui.state_once("/chat/turns/0/done", true);
    assert_lacks(&model.requests().pop().unwrap().text(), "Is it safe?");
}

#[test]
fn a_conversation_keeps_its_budget_when_the_run_on_show_changes() {
    let model = ModelServer::start(|_| Reply::text("At length.").output_tokens(u64::MAX));
    let repo = Repo::with_defects(1);
    let ui = Ui::start(repo.cli().model(&model), &["--max-cost", "0.3"]);
    for turn in 0..4 {
        assert_eq!(ui.post("/api/message", json!({"text": "Why?"})).0, 200);
        ui.state_once(&format!("/chat/turns/{turn}/done"), true);
        assert_eq!(ui.post("/api/plan", json!({})).0, 200);
    }
    assert_contains(ui.state()["chat"]["turns"][3]["error"].as_str().unwrap(), "--max-cost");
    assert!((0.15..=0.3).contains(&model.meter().cost_usd), "{:?}", model.meter());
}

#[test]
fn a_wrong_base_is_an_error_but_a_missing_default_can_be_chosen_on_the_page() {
    let repo = Repo::with_defects(1);
    repo.cli().args(["ui", "--no-open", "--base", "nowhere"]).run().exits(2);
    repo.git(&["branch", "--move", "main", "trunk"]);
    let ui = Ui::start(repo.cli(), &[]);
    assert_contains(ui.state()["error"].as_str().unwrap(), "--base");
    assert_eq!(ui.post("/api/plan", json!({"base": "trunk"})).0, 200);
    assert_contains(ui.state()["no_model"].as_str().unwrap(), "ANTHROPIC_API_KEY");
}
