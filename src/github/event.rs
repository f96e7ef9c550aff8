//! The event that started the workflow, reduced to what it calls for.

use anyhow::{Context, bail};
use serde_json::Value;

use super::marker::Marker;
use super::{Client, Error, Permission, PullRequest, variable};

const DEPENDABOT: &str = "dependabot[bot]";

#[derive(Debug)]
pub enum Event {
    /// A pull request was opened, pushed to, marked ready or given another base.
    Push(Push),
    /// Another workflow finished.
    WorkflowRun(WorkflowRun),
    /// A person commented on a pull request.
    Comment(Remark),
    MergeGroup {
        base: Option<String>,
        head: String,
    },
    /// A schedule, or a run started by hand.
    Schedule,
    /// There is nothing to do, for this reason.
    Ignored(String),
}

/// Where a run's change comes from, which decides what a missing model key means.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// The repository itself, or a maintainer's command.
    Inside,
    /// A fork, under an event that gets secrets all the same.
    Fork,
    /// A fork or Dependabot, where GitHub keeps the secrets back.
    WithoutSecrets,
}

/// The pull request as it was when the event fired.
#[derive(Debug)]
pub struct Push {
    pub number: u64,
    head: String,
    title: Option<String>,
    body: Option<String>,
    pub draft: bool,
    pub origin: Origin,
}

#[derive(Debug)]
pub struct WorkflowRun {
    pub head: String,
    pub origin: Origin,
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
    pub origin: Origin,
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

    /// The number of the pull request that it is about, if there is one.
    pub async fn pull_request(&self, client: &Client) -> Result<Option<u64>, Error> {
        match self {
            Self::Push(Push { number, .. }) | Self::Comment(Remark { number, .. }) => {
                Ok(Some(*number))
            }
            Self::WorkflowRun(run) => run.pull_request(client).await,
            _ => Ok(None),
        }
    }

    fn parse(name: &str, json: &Value) -> anyhow::Result<Self> {
        let payload = Payload(json);
        let action = json["action"].as_str().unwrap_or_default();
        Ok(match (name, action) {
            ("pull_request" | "pull_request_target", "closed") => {
                Self::Ignored("The pull request is closed.".to_owned())
            }
            ("pull_request" | "pull_request_target", "edited")
                if json["changes"]["base"].is_null() =>
            {
                Self::Ignored("The edit left the base branch as it was.".to_owned())
            }
            ("pull_request", _) => Self::Push(payload.push(Origin::WithoutSecrets)?),
            ("pull_request_target", _) => Self::Push(payload.push(Origin::Fork)?),
            ("issue_comment" | "pull_request_review_comment", "edited" | "deleted") => {
                Self::Ignored(format!("The comment was {action}, and only new comments count."))
            }
            ("issue_comment" | "pull_request_review_comment", _) => payload.comment()?,
            ("workflow_run", _) => payload.workflow_run()?,
            ("merge_group", _) => Self::MergeGroup {
                base: payload.commit("/merge_group/base_sha").ok(),
                head: payload.commit("/merge_group/head_sha")?,
            },
            ("schedule" | "workflow_dispatch", _) => Self::Schedule,
            _ => bail!(
                "agent-review has nothing to do for it. Run on pull_request, pull_request_target, workflow_run, \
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
    fn push(&self, of_fork: Origin) -> anyhow::Result<Push> {
        Ok(Push {
            number: self.number("/pull_request/number")?,
            head: self.commit("/pull_request/head/sha")?,
            title: self.text("/pull_request/title").ok(),
            body: self.text("/pull_request/body").ok(),
            draft: self.0["pull_request"]["draft"] == true,
            origin: self.origin(of_fork),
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
            origin: if in_thread { self.origin(Origin::WithoutSecrets) } else { Origin::Inside },
            id,
            author,
            body,
        };
        let on_pull_request = in_thread || self.0["issue"]["pull_request"].is_object();
        Ok(if on_pull_request {
            Event::Comment(remark)
        } else {
            Event::Ignored("The comment is not on a pull request.".to_owned())
        })
    }

    fn workflow_run(&self) -> anyhow::Result<Event> {
        let run = &self.0["workflow_run"];
        let head = self.commit("/workflow_run/head_sha")?;
        // The list may hold pull requests from this repository into a fork of it.
        let ours = run["pull_requests"].as_array().into_iter().flatten().find(|pull| {
            pull["base"]["repo"]["id"] == run["repository"]["id"]
                && pull["head"]["sha"] == run["head_sha"]
        });
        let origin = if run["actor"]["login"] == DEPENDABOT {
            Origin::WithoutSecrets
        } else if run["head_repository"]["full_name"] != run["repository"]["full_name"] {
            Origin::Fork
        } else {
            Origin::Inside
        };
        let number = ours.and_then(|pull| pull["number"].as_u64());
        let owner = run["head_repository"]["owner"]["login"].as_str();
        let branch =
            owner.zip(run["head_branch"].as_str()).map(|(owner, name)| format!("{owner}:{name}"));
        Ok(Event::WorkflowRun(WorkflowRun { head, origin, number, branch }))
    }

    /// `of_fork` is what this event gives a fork.
    fn origin(&self, of_fork: Origin) -> Origin {
        let pull = &self.0["pull_request"];
        if pull["user"]["login"] == DEPENDABOT
            || variable("GITHUB_ACTOR").as_deref() == Some(DEPENDABOT)
        {
            Origin::WithoutSecrets
        } else if pull["head"]["repo"]["full_name"] != pull["base"]["repo"]["full_name"] {
            of_fork
        } else {
            Origin::Inside
        }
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
