//! What the stand-in holds, and what people do to it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::BOT;
use super::diff::Version;
use super::pipelines::{Pipeline, PipelineKind};
use crate::support::git::Git;

pub struct Lab {
    pub url: String,
    pub git: Git,
    /// Whose token it takes.
    pub identity: &'static str,
    pub scopes: Vec<&'static str>,
    /// Each login, with its access level and its state.
    pub members: Vec<(&'static str, u32, &'static str)>,
    pub resolves_outdated_threads: bool,
    /// The last is the one that people act on.
    pub merge_requests: Vec<MergeRequest>,
    pub issues: Vec<Issue>,
    pub pipelines: Vec<Pipeline>,
    /// What a push starts.
    pub pipeline_kind: PipelineKind,
    /// The end of the next POST that takes effect, but is answered with 502.
    pub loses_answer_to: Option<&'static str>,
    pub requests: Vec<String>,
    pub violations: Vec<String>,
    last_id: u64,
}

#[derive(Default)]
pub struct MergeRequest {
    pub iid: u64,
    pub description: String,
    pub is_closed: bool,
    pub is_draft: bool,
    /// Oldest first.
    pub versions: Vec<Version>,
    pub notes: Vec<Note>,
}

#[derive(Default)]
pub struct Issue {
    pub title: String,
    pub description: String,
    pub author: String,
    pub is_closed: bool,
    pub is_confidential: bool,
    pub is_in_other_project: bool,
    /// The merge request is to close it.
    pub is_linked: bool,
    pub notes: Vec<Note>,
}

#[derive(Clone, Default)]
pub struct Note {
    pub id: u64,
    pub discussion: String,
    pub author: String,
    pub body: String,
    pub edited_by: Option<String>,
    pub is_system: bool,
    pub is_internal: bool,
    pub resolved_by: Option<String>,
    /// As it was posted, and as pushes have moved it. Both are null off the diff.
    pub original_position: Value,
    pub position: Value,
}

impl MergeRequest {
    pub fn latest(&self) -> &Version {
        self.versions.last().unwrap()
    }
}

impl Lab {
    pub(super) fn new(url: String, git: Git) -> Self {
        let members = [(BOT, 30), ("author", 30), ("maintainer", 40), ("stranger", 20)];
        // A search for `stranger` finds this one too, and first.
        let members = [("stranger-admin", 50)].into_iter().chain(members);
        Self {
            url,
            git,
            identity: BOT,
            scopes: vec!["api"],
            members: members.map(|(login, level)| (login, level, "active")).collect(),
            resolves_outdated_threads: false,
            merge_requests: Vec::new(),
            issues: Vec::new(),
            pipelines: Vec::new(),
            pipeline_kind: PipelineKind::Detached,
            loses_answer_to: None,
            requests: Vec::new(),
            violations: Vec::new(),
            last_id: 1_000,
        }
    }

    pub fn current(&mut self) -> &mut MergeRequest {
        self.merge_requests.last_mut().unwrap()
    }

    /// Closes any other.
    pub fn open_merge_request(&mut self) {
        self.merge_requests.iter_mut().for_each(|it| it.is_closed = true);
        let iid = 7 + self.merge_requests.len() as u64;
        self.merge_requests.push(MergeRequest { iid, ..MergeRequest::default() });
        self.push();
    }

    /// `author` moves the merge request's head to the repository's `HEAD`.
    pub fn push(&mut self) {
        let (id, iid) = (self.next_id(), self.current().iid);
        self.git.run(&["update-ref", &format!("refs/merge-requests/{iid}/head"), "HEAD"]);
        let version = Version::of_head(id, &self.git);
        let merge_request = self.merge_requests.last_mut().unwrap();
        let before = merge_request.versions.last().map(|it| it.head.clone());
        let is_current = |note: &&mut Note| note.position["head_sha"] == json!(before);
        for note in merge_request.notes.iter_mut().filter(is_current) {
            match version.traced(&self.git, &note.position) {
                Some(position) => note.position = position,
                None if self.resolves_outdated_threads => note.resolved_by = Some("author".into()),
                None => {}
            }
        }
        merge_request.versions.push(version);
        self.comment("author", "/agent-review full").is_system = true;
        self.start_pipeline(self.pipeline_kind);
    }

    /// `who` comments on the merge request as a whole.
    pub fn comment(&mut self, who: &str, body: &str) -> &mut Note {
        let note = self.note(who, body);
        self.current().notes.push_mut(note)
    }

    /// `who` replies in the first thread on `path`.
    pub fn reply(&mut self, who: &str, path: &str, body: &str) {
        let (opening, new) = (self.thread_on(path), self.note(who, body));
        self.current().notes.push(opening.reply(new));
    }

    pub fn resolve(&mut self, who: &str, path: &str) {
        let discussion = self.thread_on(path).discussion;
        let notes = self.current().notes.iter_mut().filter(|it| it.discussion == discussion);
        notes.for_each(|note| note.resolved_by = Some(who.to_owned()));
    }

    /// The note that began the first thread on `path`.
    #[track_caller]
    pub fn thread_on(&mut self, path: &str) -> Note {
        let found = self.current().notes.iter().find(|it| it.position["new_path"] == path);
        found.unwrap_or_else(|| panic!("no thread is on {path}")).clone()
    }

    pub(super) fn note(&mut self, who: &str, body: &str) -> Note {
        let (id, author, body) = (self.next_id(), who.to_owned(), body.to_owned());
        Note { id, discussion: format!("{id:040x}"), author, body, ..Note::default() }
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// A posted text as GitLab stores it. Any line that begins with a command is a violation, since
    /// GitLab's versions differ in which of them they skip as code.
    pub(super) fn accept_text(&mut self, text: &Value) -> String {
        static ACTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?im)^/[a-z_]+(?: .*)?$").unwrap());
        let text = text.as_str().unwrap_or_default().replace('\r', "");
        self.violations
            .extend(ACTION.find(&text).map(|it| format!("it would run {}", it.as_str())));
        text.trim_end().to_owned()
    }
}

impl Note {
    /// `new` as a further note of this one's discussion.
    pub(super) fn reply(&self, new: Note) -> Note {
        Note { id: new.id, author: new.author, body: new.body, edited_by: None, ..self.clone() }
    }
}
