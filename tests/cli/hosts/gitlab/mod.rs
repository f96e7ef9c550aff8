//! The suite on the GitLab stand-in, and what only GitLab has.

mod init;
mod merge_requests;
mod pipelines;
mod positions;

use itertools::Itertools;

use super::{SeenThread, TestHost, suite};
use crate::support::gitlab::{BOT, GitLabServer, Note, PROJECT, PipelineKind};
use crate::support::{Cli, Repo};

suite!(GitLabServer);

type Desk = super::scenarios::Desk<GitLabServer>;

impl TestHost for GitLabServer {
    const TWO_LINE_FIX: &'static str = "```suggestion:-1+0\n";

    fn start(repo: &Repo) -> Self {
        GitLabServer::start(repo)
    }

    fn push(&self, _: &Repo) {
        self.lab().push();
    }

    fn open_next(&self, _: &Repo) {
        self.lab().open_merge_request();
    }

    fn job(&self) -> Cli {
        GitLabServer::job(self)
    }

    fn audit_job(&self) -> Cli {
        self.lab().start_pipeline(PipelineKind::Schedule);
        GitLabServer::job(self)
    }

    fn say(&self, who: &str, thread: Option<&str>, body: &str) -> Cli {
        match thread {
            Some(path) => self.lab().reply(who, path, body),
            None => _ = self.lab().comment(who, body),
        }
        GitLabServer::job(self)
    }

    fn resolve(&self, who: &str, path: &str) {
        self.lab().resolve(who, path);
    }

    fn edit_summary(&self, body: &str) {
        let mut lab = self.lab();
        let summary = lab.current().notes.iter_mut().find(|it| is_general_by_bot(it)).unwrap();
        (summary.body, summary.edited_by) = (body.to_owned(), Some("maintainer".to_owned()));
    }

    fn laptop(&self, cli: Cli) -> Cli {
        self.lab().identity = "maintainer";
        self.serve(cli).env("AGENT_REVIEW_BOT", BOT)
    }

    fn clone_url(&self) -> String {
        format!("{}/{PROJECT}.git", self.lab().url)
    }

    fn url(&self) -> String {
        format!("{}/{PROJECT}/-/merge_requests/7", self.lab().url)
    }

    fn comments(&self) -> Vec<String> {
        let mut lab = self.lab();
        let general = lab.current().notes.iter().filter(|it| is_general_by_bot(it));
        general.map(|note| note.body.clone()).collect()
    }

    fn threads(&self) -> Vec<SeenThread> {
        let mut lab = self.lab();
        let on_diff = lab.current().notes.iter().filter(|it| !it.position.is_null());
        let discussions = on_diff.into_group_map_by(|note| &note.discussion);
        let threads = discussions.into_iter().sorted_by_key(|(id, _)| *id).map(|(_, notes)| {
            let position = &notes[0].original_position;
            SeenThread {
                path: position["new_path"].as_str().unwrap().to_owned(),
                line: position["new_line"].as_u64().or(position["old_line"].as_u64()).unwrap(),
                comments: notes.iter().map(|note| note.body.clone()).collect(),
            }
        });
        threads.sorted_by_key(|thread| thread.path.clone()).collect()
    }

    fn gate(&self) -> String {
        let mut lab = self.lab();
        let head = lab.current().latest().head.clone();
        let state = lab.head_pipeline(&head).and_then(|pipeline| pipeline.states.last());
        state.map(|state| state.replace("failed", "failure")).unwrap_or_default()
    }

    fn issues(&self) -> Vec<String> {
        self.lab().issues.iter().map(|issue| issue.description.clone()).collect()
    }
}

fn is_general_by_bot(note: &Note) -> bool {
    note.author == BOT && note.position.is_null()
}
