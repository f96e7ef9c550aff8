//! Holds requests, and the stand-in's answers, to GitLab's published API description, if
//! `GITLAB_SCHEMAS` names a folder with these two files:
//!
//! - `openapi_v3.json`: `doc/api/openapi/openapi_v3.yaml` of GitLab's repository, as JSON;
//! - `schema.graphql`: what introspection of a GitLab's `/api/graphql` gives.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::LazyLock;

use axum::http::Method;
use serde_json::Value;

use crate::support::schemas::ApiDescription;

static DESCRIPTION: LazyLock<Option<ApiDescription>> = LazyLock::new(|| {
    let folder = PathBuf::from(std::env::var_os("GITLAB_SCHEMAS")?);
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    let mut rest: Value = serde_json::from_str(&read("openapi_v3.json")).unwrap();
    // It calls this a string, as it does each field whose type GitLab's source does not declare.
    rest["components"]["schemas"]["APIEntitiesMember"]["properties"]["access_level"]["type"] =
        "integer".into();
    Some(ApiDescription::new(rest, read("schema.graphql")))
});

/// So that no request waits for it.
pub fn load() {
    LazyLock::force(&DESCRIPTION);
}

pub fn check(
    method: &Method,
    path: &str,
    query: &BTreeMap<String, String>,
    body: &Value,
    answer: Option<&Value>,
) -> Result<(), String> {
    let Some(description) = &*DESCRIPTION else { return Ok(()) };
    let check = || {
        if path == "/api/graphql" {
            return description.check_graphql(body);
        }
        description.check_rest(method, path, query, body)?;
        // The description gives these issues the type of a note.
        let answer = answer.filter(|_| !path.ends_with("/closes_issues"));
        answer.map_or(Ok(()), |answer| description.check_answer(method, path, answer))
    };
    check().map_err(|why| format!("{method} {path}: {why}"))
}
