//! The REST routes.

use itertools::Itertools;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::lab::{Issue, Lab, MergeRequest, Note};
use super::{Answer, PROJECT, refusal};

impl Lab {
    pub(super) fn rest(
        &mut self,
        method: &str,
        path: &str,
        query: &[(String, String)],
        body: &Value,
    ) -> Answer {
        let parts = path.split('/').skip(1).map(|it| percent_decode_str(it).decode_utf8_lossy());
        let parts = parts.collect_vec();
        let parts = parts.iter().map(|part| &**part).collect_vec();
        if method != "GET" && !self.scopes.contains(&"api") {
            return (403, json!({ "error": "insufficient_scope", "scope": "api" }));
        }
        let answer = match (method, &parts[..]) {
            ("GET", ["api", "v4", "user"]) => Some((200, user(self.identity))),
            ("GET", ["api", "v4", "personal_access_tokens", "self"]) => {
                Some((200, json!({ "scopes": self.scopes })))
            }
            ("GET", ["api", "v4", "projects", "2"]) => {
                Some((200, json!({ "path_with_namespace": "acme/vault", "visibility": "private" })))
            }
            ("GET", ["api", "v4", "projects", PROJECT | "1", below @ ..]) => {
                self.read(below, query)
            }
            (_, ["api", "v4", "projects", PROJECT | "1", below @ ..]) => {
                self.write(method, below, body)
            }
            (_, ["api", "v4", "projects", ..]) => Some(refusal(404, "404 Project Not Found")),
            _ => None,
        };
        answer.unwrap_or_else(|| {
            self.violations.push(format!("the stand-in has no {method} {path}"));
            refusal(404, "404 Not Found")
        })
    }

    fn read(&self, route: &[&str], query: &[(String, String)]) -> Option<Answer> {
        let given = |name: &'static str| {
            query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
        };
        let allows = |name, value: &str| given(name).all(|wanted| wanted == value);
        let found = match route {
            [] => json!({
                "id": 1,
                "path_with_namespace": PROJECT,
                "visibility": "private",
                "default_branch": "main",
                "archived": false,
                "resolve_outdated_diff_discussions": self.resolves_outdated_threads,
            }),
            ["members", "all"] => {
                let sought = given("query").join("");
                let member = |(login, level, state): &(&str, u32, &str)| json!({ "username": login, "access_level": level, "state": state });
                self.members.iter().filter(|it| it.0.contains(&sought)).map(member).collect()
            }
            ["repository", "branches", name] => {
                json!({ "commit": { "id": self.git.commit(name) } })
            }
            ["repository", "merge_base"] => {
                let (one, other) = given("refs[]").collect_tuple()?;
                match self.git.run(&["merge-base", one, other]).trim() {
                    "" => return Some(refusal(400, &format!("Could not find ref: {other}"))),
                    id => json!({ "id": id, "message": "" }),
                }
            }
            ["repository", "commits"] => {
                let range = given("ref_name").next().unwrap_or("main");
                let log = self.git.run(&["log", "-z", "--format=%H %B", range]);
                let commits = log.split_terminator('\0').filter_map(|it| it.split_once(' '));
                commits.map(|(id, message)| json!({ "id": id, "message": message })).collect()
            }
            ["merge_requests"] => {
                let fits = |it: &&MergeRequest| {
                    allows("state", state(it.is_closed)) && allows("source_branch", "feature/a+b")
                };
                let listed = |it: &MergeRequest| json!({ "iid": it.iid, "sha": it.latest().head });
                self.merge_requests.iter().filter(fits).map(listed).collect()
            }
            ["merge_requests", iid, "versions", id @ ..] => {
                let merge_request = self.merge_requests.iter().find(|it| is(it.iid, iid))?;
                let mut versions = merge_request.versions.iter().rev();
                match id {
                    [id] => versions.find(|it| is(it.id, id))?.in_full(&self.git),
                    _ => versions.map(|it| it.listed()).collect(),
                }
            }
            ["merge_requests", _, "closes_issues"] => {
                let of_jira = json!({ "id": "SHOP-1", "title": "External Issue SHOP-1" });
                let linked = self.issues.iter().zip(1..).filter(|(it, _)| it.is_linked);
                linked.map(issue).chain([of_jira]).collect()
            }
            ["issues"] => {
                let fits = |(it, _): &(&Issue, usize)| {
                    allows("state", state(it.is_closed)) && allows("author_username", &it.author)
                };
                self.issues.iter().zip(1..).filter(fits).map(issue).collect()
            }
            ["issues", iid] => match self.issues.iter().zip(1..).find(|(_, it)| is(it, iid)) {
                Some(found) => issue(found),
                None => return Some(refusal(404, "404 Not found")),
            },
            _ => return None,
        };
        Some((200, found))
    }

    fn write(&mut self, method: &str, route: &[&str], fields: &Value) -> Option<Answer> {
        let text = self.accept_text(fields.get("body").unwrap_or(&fields["description"]));
        let mut note = self.note(self.identity, &text);
        let created = (201, json!({ "id": note.id, "body": text }));
        let index = |iid: &str| iid.parse::<usize>().ok()?.checked_sub(1);
        match (method, route) {
            ("POST", ["statuses", commit]) => return Some(self.set_status(commit, fields)),
            ("POST", ["merge_requests", iid, below @ ..]) => {
                let merge_request = self.merge_requests.iter_mut().find(|it| is(it.iid, iid))?;
                match below {
                    ["notes"] => {}
                    ["discussions", id, "notes"] => {
                        note =
                            merge_request.notes.iter().find(|it| it.discussion == *id)?.reply(note);
                    }
                    ["discussions"] => return Some(self.begin_thread(note, &fields["position"])),
                    _ => return None,
                }
                merge_request.notes.push(note);
            }
            ("POST", ["issues"]) => {
                let title = fields["title"].as_str()?.to_owned();
                let new =
                    Issue { title, description: text, author: note.author, ..Issue::default() };
                self.issues.push(new);
                return Some((201, issue((self.issues.last()?, self.issues.len()))));
            }
            ("PUT", ["issues", iid]) => {
                let edited = self.issues.get_mut(index(iid)?)?;
                edited.description = text;
                edited.is_closed =
                    fields.get("state_event").map_or(edited.is_closed, |it| it == "close");
                return Some((200, issue((edited, index(iid)? + 1))));
            }
            ("POST", ["issues", iid, "notes"]) => {
                self.issues.get_mut(index(iid)?)?.notes.push(note)
            }
            _ => return None,
        }
        Some(created)
    }

    fn begin_thread(&mut self, mut note: Note, position: &Value) -> Answer {
        let merge_request = self.merge_requests.last_mut().unwrap();
        let version = merge_request.versions.iter().find(|it| it.has_refs_of(position));
        let checked = version.ok_or("no diff has these commits");
        if let Err(why) = checked.and_then(|version| version.check(&self.git, position)) {
            self.violations.push(format!("{why}: {position}"));
            return refusal(
                400,
                r#"400 Bad request - Note {:line_code=>["must be a valid line code"]}"#,
            );
        }
        note.position =
            merge_request.latest().traced(&self.git, position).unwrap_or(position.clone());
        note.original_position = position.clone();
        (201, json!({ "id": merge_request.notes.push_mut(note).discussion }))
    }
}

fn is(number: impl ToString, text: &str) -> bool {
    number.to_string() == text
}

pub(super) fn user(login: &str) -> Value {
    json!({ "username": login })
}

pub(super) fn state(is_closed: bool) -> &'static str {
    if is_closed { "closed" } else { "opened" }
}

fn issue((issue, iid): (&Issue, usize)) -> Value {
    json!({
        "iid": iid,
        "project_id": if issue.is_in_other_project { 2 } else { 1 },
        "title": issue.title,
        "description": issue.description,
        "state": state(issue.is_closed),
        "author": user(&issue.author),
        "confidential": issue.is_confidential,
    })
}

#[test]
fn it_objects_to_wrong_positions_and_to_quick_actions() {
    let repo = crate::support::Repo::with_change(&[("old.py", "a\nb\nc\nd\ne\n")], &[("x", "x\n")]);
    repo.remove("old.py").write("new.py", "z\na\nb\nc\nd\ne\n").commit("Move");
    let server = super::GitLabServer::start(&repo);
    let mut lab = server.lab();
    let [base, head] = ["main", "HEAD"].map(|name| lab.git.commit(name));
    let right = json!({
        "base_sha": base, "start_sha": base, "head_sha": head,
        "old_path": "old.py", "new_path": "new.py", "old_line": 1, "new_line": 2,
    });
    let mut objects = |body: &str, (field, value): (&str, Value)| {
        let mut fields = json!({ "body": body, "position": right });
        fields["position"][field] = value;
        lab.write("POST", &["merge_requests", "7", "discussions"], &fields);
        !std::mem::take(&mut lab.violations).is_empty()
    };
    assert!(!objects("Fine\n /merge", ("new_line", json!(2))));
    assert!(objects("```\n/mer\rge\n```", ("new_line", json!(2))));
    let range = json!({ "start": { "new_line": 1 }, "end": { "old_line": 1, "new_line": 2 } });
    for fault in [
        ("old_line", Value::Null),
        ("old_line", json!(2)),
        ("old_path", json!("new.py")),
        ("head_sha", json!(base)),
        ("line_range", range),
    ] {
        assert!(objects("Fine", fault.clone()), "{fault:?}");
    }
}
