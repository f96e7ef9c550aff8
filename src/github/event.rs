//! The event that started the workflow, reduced to what it calls for.

use anyhow::{Context, bail};
use serde_json::Value;

use super::marker::Marker;
use super::{Client, Error, Permission, PullRequest, variable};

const DEPENDABOT: &str = "dependabot[bot]";

#[derive(Debug)]
pub enum Event {
    /// A pull request was opened, pushed to or marked ready.
    Push(Push),
    /// Another workflow finished.
    WorkflowRun(WorkflowRun),
    /// A person commented on a pull request.
    Comment(Remark),
    /// A person commented on an issue.
    IssueComment(Remark),
    MergeGroup {
        base: String,
        head: String,
    },
    /// A schedule, or a run started by hand.
    Schedule,
    /// There is nothing to do, for this reason.
    Ignored(String),
}

/// The pull request as it was when the event fired.
#[derive(Debug)]
pub struct Push {
    pub number: u64,
    head: String,
    title: Option<String>,
    body: Option<String>,
    draft: bool,
    /// It comes from a fork or from Dependabot, whose runs GitHub may deny secrets.
    pub without_secrets: bool,
}

#[derive(Debug)]
pub struct WorkflowRun {
    pub head: String,
    pub without_secrets: bool,
    /// The payload names no pull request of a fork.
    number: Option<u64>,
    /// `OWNER:BRANCH`.
    branch: Option<String>,
}

/// A new comment by a person.
#[derive(Debug)]
pub struct Remark {
    /// Of the pull request or issue.
    pub number: u64,
    pub id: u64,
    pub author: String,
    pub body: String,
    /// The first comment of its review thread, which may be itself.
    pub thread: Option<u64>,
    /// It is in a review thread of a fork or of Dependabot, where GitHub denies secrets.
    pub without_secrets: bool,
}

impl Event {
    pub fn from_env() -> anyhow::Result<Self> {
        const ONLY_IN_WORKFLOWS: &str = "`action` runs in a GitHub workflow, which sets \
            GITHUB_EVENT_NAME and GITHUB_EVENT_PATH. Elsewhere, use `review --pr NUMBER`";
        let name = variable("GITHUB_EVENT_NAME").context(ONLY_IN_WORKFLOWS)?;
        let path = variable("GITHUB_EVENT_PATH").context(ONLY_IN_WORKFLOWS)?;
        let read = || Self::parse(&name, &serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot use the `{name}` event in {path}"))
    }

    fn parse(name: &str, json: &Value) -> anyhow::Result<Self> {
        let payload = Payload(json);
        let action = json["action"].as_str().unwrap_or_default();
        Ok(match (name, action) {
            ("pull_request" | "pull_request_target", "closed") => {
                Self::Ignored("The pull request is closed.".to_owned())
            }
            ("pull_request" | "pull_request_target", _) => Self::Push(payload.push()?),
            ("issue_comment" | "pull_request_review_comment", "edited" | "deleted") => {
                Self::Ignored(format!("The comment was {action}, and only new comments count."))
            }
            ("issue_comment" | "pull_request_review_comment", _) => payload.comment()?,
            ("workflow_run", _) => payload.workflow_run()?,
            ("merge_group", _) => Self::MergeGroup {
                base: payload.commit("/merge_group/base_sha")?,
                head: payload.commit("/merge_group/head_sha")?,
            },
            ("schedule" | "workflow_dispatch", _) => Self::Schedule,
            _ => bail!(
                "it names no pull request. Run on pull_request, pull_request_target, workflow_run, \
                 issue_comment, pull_request_review_comment, merge_group, schedule or \
                 workflow_dispatch"
            ),
        })
    }
}

impl Push {
    /// `current` as the event saw it: a run answers for the commit that started it.
    pub fn rewind(self, current: PullRequest) -> PullRequest {
        PullRequest {
            head: self.head,
            title: self.title.unwrap_or(current.title),
            body: self.body.unwrap_or(current.body),
            draft: self.draft,
            ..current
        }
    }
}

impl WorkflowRun {
    /// The number of the open pull request with this head.
    pub async fn pull_request(&self, client: &Client) -> Result<Option<u64>, Error> {
        if self.number.is_some() {
            return Ok(self.number);
        }
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query
            .append_pair("state", "open")
            .extend_pairs(self.branch.iter().map(|branch| ("head", branch)));
        let path = format!("/pulls?{}", query.finish());
        let open: Vec<Value> = client.list(&path, Permission::ReadPullRequests).await?;
        let found = open.iter().find(|pull| pull["head"]["sha"] == self.head);
        Ok(found.and_then(|pull| pull["number"].as_u64()))
    }
}

struct Payload<'a>(&'a Value);

impl Payload<'_> {
    fn push(&self) -> anyhow::Result<Push> {
        Ok(Push {
            number: self.number("/pull_request/number")?,
            head: self.commit("/pull_request/head/sha")?,
            title: self.text("/pull_request/title").ok(),
            body: self.text("/pull_request/body").ok(),
            draft: self.0["pull_request"]["draft"] == true,
            without_secrets: self.is_outside_pull_request(),
        })
    }

    fn comment(&self) -> anyhow::Result<Event> {
        let (author, body) = (self.text("/comment/user/login")?, self.text("/comment/body")?);
        // Under a person's token our own comments start workflows too; the marker gives them away.
        if self.0["comment"]["user"]["type"] == "Bot" || Marker::ends(&body) {
            return Ok(Event::Ignored("The comment is a bot's.".to_owned()));
        }
        let id = self.number("/comment/id")?;
        let in_thread = self.0["issue"].is_null();
        let remark = Remark {
            number: self.number(if in_thread {
                "/pull_request/number"
            } else {
                "/issue/number"
            })?,
            thread: in_thread.then(|| self.number("/comment/in_reply_to_id").unwrap_or(id)),
            without_secrets: in_thread && self.is_outside_pull_request(),
            id,
            author,
            body,
        };
        let on_pull_request = in_thread || self.0["issue"]["pull_request"].is_object();
        Ok(if on_pull_request { Event::Comment(remark) } else { Event::IssueComment(remark) })
    }

    fn workflow_run(&self) -> anyhow::Result<Event> {
        let run = &self.0["workflow_run"];
        let head = self.commit("/workflow_run/head_sha")?;
        // The list may hold pull requests from this repository into a fork of it.
        let ours = run["pull_requests"].as_array().into_iter().flatten().find(|pull| {
            pull["base"]["repo"]["id"] == run["repository"]["id"]
                && pull["head"]["sha"] == run["head_sha"]
        });
        let without_secrets = run["head_repository"]["full_name"] != run["repository"]["full_name"]
            || run["actor"]["login"] == DEPENDABOT;
        let number = ours.and_then(|pull| pull["number"].as_u64());
        let owner = run["head_repository"]["owner"]["login"].as_str();
        let branch =
            owner.zip(run["head_branch"].as_str()).map(|(owner, name)| format!("{owner}:{name}"));
        Ok(Event::WorkflowRun(WorkflowRun { head, without_secrets, number, branch }))
    }

    fn is_outside_pull_request(&self) -> bool {
        let pull = &self.0["pull_request"];
        pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"]
            || pull["user"]["login"] == DEPENDABOT
            || variable("GITHUB_ACTOR").as_deref() == Some(DEPENDABOT)
    }

    fn text(&self, pointer: &str) -> anyhow::Result<String> {
        let text = self.0.pointer(pointer).and_then(Value::as_str);
        Ok(text.with_context(|| format!("it has no {pointer}"))?.to_owned())
    }

    fn number(&self, pointer: &str) -> anyhow::Result<u64> {
        self.0
            .pointer(pointer)
            .and_then(Value::as_u64)
            .with_context(|| format!("it has no {pointer}"))
    }

    fn commit(&self, pointer: &str) -> anyhow::Result<String> {
        let sha = self.text(pointer)?;
        anyhow::ensure!(super::is_commit_id(&sha), "its {pointer} is not a commit id");
        Ok(sha)
    }
}
