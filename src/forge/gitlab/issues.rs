//! Issues: the audit's own, and those that a merge request is to close.

use futures::future::try_join_all;
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::client::{GitLabClient, ProjectJson, TO_READ, TO_WRITE, UserJson, escaped};
use super::notes::{NOTE_FRAGMENT, NodePage, NoteNode};
use super::quick_actions::without_quick_actions;
use crate::forge::error::Repeat;
use crate::forge::{Comment, ForgeError, Issue, LinkedIssue};

const MAX_LINKED: usize = 5;

#[derive(Deserialize)]
struct GitLabIssue {
    iid: u64,
    project_id: u64,
    state: String,
    title: String,
    description: Option<String>,
    author: UserJson,
    /// Fewer people may read it than may read the merge request, to which a model could quote it.
    confidential: bool,
}

impl From<GitLabIssue> for Issue {
    fn from(json: GitLabIssue) -> Self {
        Self {
            number: json.iid,
            open: json.state == "opened",
            author: json.author.username,
            title: json.title,
            body: json.description.unwrap_or_default(),
        }
    }
}

pub async fn list(client: &GitLabClient, author: Option<&str>) -> Result<Vec<Issue>, ForgeError> {
    let query = author
        .map_or("state=opened".to_owned(), |author| format!("author_username={}", escaped(author)));
    Ok(client.list::<GitLabIssue>("/issues", &query).await?.into_iter().map(Issue::from).collect())
}

pub async fn one(client: &GitLabClient, number: u64) -> Result<Option<Issue>, ForgeError> {
    let found = client.find::<GitLabIssue>(&format!("/issues/{number}")).await?;
    Ok(found.filter(|issue| !issue.confidential).map(Issue::from))
}

pub async fn linked(client: &GitLabClient, pull: u64) -> Result<Vec<LinkedIssue>, ForgeError> {
    let route = format!("/merge_requests/{pull}/closes_issues?per_page={MAX_LINKED}");
    // Those of an outside tracker, such as Jira, have only an id and a title.
    let all: Vec<Value> = client.get(&route).await?;
    let issues = all.into_iter().filter_map(|it| serde_json::from_value::<GitLabIssue>(it).ok());
    let with_project = async |issue: GitLabIssue| {
        let route = format!("/v4/projects/{}", issue.project_id);
        let project: ProjectJson = client.rest.get(&route, TO_READ).await?;
        Ok(LinkedIssue {
            repository: project.path_with_namespace,
            is_private: project.visibility != "public"
                || project.issues_access_level.as_deref() == Some("private"),
            number: issue.iid,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
        })
    };
    try_join_all(issues.filter(|issue| !issue.confidential).map(with_project)).await
}

pub async fn comments(client: &GitLabClient, number: u64) -> Result<Vec<Comment>, ForgeError> {
    const QUERY: &str = "query IssueNotes($path: ID!, $number: String!, $after: String) {
      currentUser { username }
      project(fullPath: $path) {
        issue(iid: $number) {
          notes(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes { ...Said } }
        }
      }
    }";
    let (query, mut comments, mut after) = ([QUERY, NOTE_FRAGMENT].concat(), Vec::new(), None);
    loop {
        let variables = json!({ "number": number.to_string(), "after": after });
        let answer: Value = client.query(&query, variables).await?;
        let mut notes = NodePage::<NoteNode>::deserialize(&answer["project"]["issue"]["notes"])
            .map_err(|_| client.missing(format!("issue #{number}")))?;
        comments.extend(notes.take().filter_map(|note| note.comment()));
        after = notes.next();
        if after.is_none() {
            comments.sort_by_key(|comment| comment.id);
            return Ok(comments);
        }
    }
}

pub async fn edit(
    client: &GitLabClient,
    number: u64,
    open: Option<bool>,
    body: &str,
) -> Result<(), ForgeError> {
    let mut fields = json!({ "description": without_quick_actions(body) });
    if let Some(open) = open {
        fields["state_event"] = if open { "reopen" } else { "close" }.into();
    }
    let route = client.route(&format!("/issues/{number}"));
    client.rest.write(Method::PUT, &route, &fields, Repeat::Safe, TO_WRITE).await.map(drop)
}
