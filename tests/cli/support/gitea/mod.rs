//! A real Gitea server with an empty database, from the program that `GITEA_PROGRAM` names.

mod runner;

use std::collections::HashMap;
use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use http::header::{CONTENT_TYPE, COOKIE, SET_COOKIE};
use http::{HeaderMap, Method};
use itertools::Itertools;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use super::cli::isolated;
use super::github::text;
use super::wait_until;
pub use runner::{GiteaRunner, GiteaTask};

/// The server's administrator. Every account has the same password.
pub const ROOT: &str = "operator";
pub const PASSWORD: &str = "a-password-for-tests";

pub struct GiteaServer {
    pub url: String,
    process: Child,
    http: reqwest::Client,
    runtime: Runtime,
    _folder: TempDir,
}

impl GiteaServer {
    pub fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = include_str!("app.ini").replace("{port}", &port.to_string());
        fs::write(folder.path().join("app.ini"), config).unwrap();
        let gitea = |args: &str| {
            let program = std::env::var_os("GITEA_PROGRAM").expect("GITEA_PROGRAM names Gitea");
            let mut command = isolated(program, folder.path(), folder.path());
            command.env("GITEA_WORK_DIR", folder.path()).env("USER", "tester");
            command.arg("--config").arg(folder.path().join("app.ini")).args(args.split(' '));
            command
        };
        succeed(gitea("migrate"));
        succeed(gitea(&format!(
            "admin user create --admin --username {ROOT} --password {PASSWORD} --email {ROOT}@example.com"
        )));
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let server = Self {
            url: format!("http://127.0.0.1:{port}"),
            process: gitea("web").stdout(Stdio::null()).spawn().unwrap(),
            http: http.redirect(reqwest::redirect::Policy::none()).build().unwrap(),
            runtime: tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap(),
            _folder: folder,
        };
        let answers = || async { server.request(Method::GET, "/api/healthz").send().await.is_ok() };
        wait_until("Gitea answers", || server.runtime.block_on(answers()));
        server
    }

    pub fn add_user(&self, login: &str) {
        let user = json!({
            "username": login,
            "password": PASSWORD,
            "email": format!("{login}@example.com"),
            "must_change_password": false,
        });
        self.api(ROOT, "POST /admin/users", user);
    }

    pub fn new_token(&self, login: &str, scopes: &[&str]) -> String {
        let token = json!({ "name": fastrand::u64(..).to_string(), "scopes": scopes });
        text(&self.api(login, &format!("POST /users/{login}/tokens"), token)["sha1"]).to_owned()
    }

    /// `call` is a method and a route, such as `GET /user`. It must succeed.
    #[track_caller]
    pub fn api(&self, who: &str, call: &str, body: Value) -> Value {
        let (method, route) = call.split_once(' ').unwrap();
        let request = self.request(method.parse().unwrap(), &format!("/api/v1{route}"));
        let request = request.basic_auth(who, Some(PASSWORD));
        self.json(if body.is_null() { request } else { request.json(&body) })
    }

    /// Attaches `file` to what `route` names, under its own name.
    pub fn upload(&self, route: &str, file: &Path) {
        let name = file.file_name().unwrap().display();
        let request = self.request(Method::POST, &format!("/api/v1{route}?name={name}"));
        self.send(request.basic_auth(ROOT, Some(PASSWORD)).body(fs::read(file).unwrap()));
    }

    /// Submits a form of the web page, for what the API cannot do.
    pub fn submit(&self, who: &str, path: &str, fields: &[(&str, &str)]) {
        let mut cookies = HashMap::<String, String>::new();
        let mut visit = |method, path: &str, fields: &[(&str, &str)]| {
            let mut form = url::form_urlencoded::Serializer::new(String::new());
            form.extend_pairs(fields).extend_pairs(cookies.get_key_value("_csrf"));
            let request = self
                .request(method, path)
                .header(COOKIE, cookies.iter().map(|(name, it)| format!("{name}={it}")).join("; "))
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            let (headers, _) = self.send(request.body(form.finish()));
            let set = headers.get_all(SET_COOKIE).into_iter().map(|it| it.to_str().unwrap());
            let pairs = set.filter_map(|it| it.split(';').next()?.split_once('='));
            cookies.extend(pairs.map(|(name, value)| (name.to_owned(), value.to_owned())));
        };
        visit(Method::POST, "/user/login", &[("user_name", who), ("password", PASSWORD)]);
        visit(Method::GET, "/user/settings", &[]);
        visit(Method::POST, path, fields);
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url))
    }

    #[track_caller]
    fn json(&self, request: RequestBuilder) -> Value {
        serde_json::from_str(&self.send(request).1).unwrap_or_default()
    }

    #[track_caller]
    fn send(&self, request: RequestBuilder) -> (HeaderMap, String) {
        let (url, status, headers, body) = self.runtime.block_on(async {
            let answer = request.send().await.unwrap();
            (answer.url().clone(), answer.status(), answer.headers().clone(), answer.text().await)
        });
        let body = body.unwrap();
        assert!(status.as_u16() < 400, "{url}: {status} {body}");
        (headers, body)
    }
}

impl Drop for GiteaServer {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn succeed(mut command: Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
