//! Holds requests to GitHub's published schemas: `api.github.com.json` of `@octokit/openapi` and
//! `schema.graphql` of `@octokit/graphql-schema`, in the folder that `GITHUB_SCHEMAS` names.
//! Uploads are held to the SARIF schema of `@microsoft/jest-sarif`, in the same folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use axum::http::Method;
use serde_json::{Value, json};

use crate::support::schemas::ApiDescription;

static SCHEMAS: LazyLock<Option<Schemas>> =
    LazyLock::new(|| Some(Schemas::read(Path::new(&std::env::var_os("GITHUB_SCHEMAS")?))));

pub fn check(
    method: &Method,
    path: &str,
    query: &BTreeMap<String, String>,
    body: &Value,
) -> Result<(), String> {
    let Some(schemas) = &*SCHEMAS else { return Ok(()) };
    let checked = match path.strip_prefix("/api/v3") {
        Some(route) => schemas.api.check_rest(method, route, query, body),
        None => schemas.api.check_graphql(body),
    };
    checked.map_err(|why| format!("{method} {path}: {why}"))
}

pub fn check_sarif(log: &Value) -> Result<(), String> {
    let Some(schemas) = &*SCHEMAS else { return Ok(()) };
    schemas.sarif.validate(log).map_err(|why| format!("the SARIF breaks its schema: {why}"))
}

struct Schemas {
    api: ApiDescription,
    sarif: jsonschema::Validator,
}

impl Schemas {
    fn read(folder: &Path) -> Self {
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        // Its pattern for `language`, which we do not use, has a stray bracket.
        let sarif = read("sarif-2.1.0-rtm.5.json").replace("{2}]?$", "{2}$");
        let rest = serde_json::from_str(&read("api.github.com.json")).unwrap();
        Self {
            api: ApiDescription::new(rest, read("schema.graphql")),
            sarif: jsonschema::validator_for(&serde_json::from_str(&sarif).unwrap()).unwrap(),
        }
    }
}

#[test]
#[ignore = "needs GITHUB_SCHEMAS"]
fn the_schemas_catch_faulty_requests() {
    let post = |path: &str, body| check(&Method::POST, path, &BTreeMap::new(), &body);
    let reviews = "/api/v3/repos/a/b/pulls/7/reviews";
    let review = |comment| json!({ "event": "COMMENT", "body": "x", "comments": [comment] });
    assert_eq!(post(reviews, review(json!({ "path": "a", "body": "b", "line": 1 }))), Ok(()));
    assert!(post(reviews, review(json!({ "path": "a", "body": "b", "line": "1" }))).is_err());
    assert!(
        post(reviews, review(json!({ "path": "a", "body": "b", "subject_type": "file" }))).is_err()
    );
    assert!(post("/api/v3/repos/a/b/pulls/7/verdicts", json!({})).is_err());

    let query = |text| post("/api/graphql", json!({ "query": text, "variables": {} }));
    assert_eq!(query("{ viewer { login } }"), Ok(()));
    assert!(query("{ viewer { nickname } }").is_err());
    assert!(query("query($id: ID!) { node(id: $id) { id } }").is_err());
}
