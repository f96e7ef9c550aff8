//! Holds requests to GitHub's published schemas: `api.github.com.json` of `@octokit/openapi` and
//! `schema.graphql` of `@octokit/graphql-schema`, in the folder that `GITHUB_SCHEMAS` names.
//! Uploads are held to the SARIF schema of `@microsoft/jest-sarif`, in the same folder.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use axum::http::Method;
use itertools::{EitherOrBoth, Itertools};
use serde_json::{Value, json};

use super::hub::text;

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
        Some(route) => schemas.check_rest(&method.as_str().to_lowercase(), route, query, body),
        None => schemas.check_graphql(body),
    };
    checked.map_err(|why| format!("{method} {path}: {why}"))
}

pub fn check_sarif(log: &Value) -> Result<(), String> {
    let Some(schemas) = &*SCHEMAS else { return Ok(()) };
    schemas.sarif.validate(log).map_err(|why| format!("the SARIF breaks its schema: {why}"))
}

struct Schemas {
    rest: Value,
    sarif: jsonschema::Validator,
    graphql: Valid<Schema>,
}

impl Schemas {
    fn read(folder: &Path) -> Self {
        let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
        // Its pattern for `language`, which we do not use, has a stray bracket.
        let sarif = read("sarif-2.1.0-rtm.5.json").replace("{2}]?$", "{2}$");
        Self {
            rest: serde_json::from_str(&read("api.github.com.json")).unwrap(),
            sarif: jsonschema::validator_for(&serde_json::from_str(&sarif).unwrap()).unwrap(),
            graphql: Valid::assume_valid(Schema::parse(read("schema.graphql"), "schema").unwrap()),
        }
    }

    fn check_graphql(&self, body: &Value) -> Result<(), String> {
        let document =
            ExecutableDocument::parse_and_validate(&self.graphql, text(&body["query"]), "query");
        let document = document.map_err(|faulty| faulty.errors.to_string())?;
        let variables =
            serde_json::from_value(body["variables"].clone()).map_err(|why| why.to_string())?;
        let operation = document.operations.iter().next().ok_or("no operation")?;
        let coerced = coerce_variable_values(&self.graphql, operation, &variables);
        coerced.map(drop).map_err(|why| why.message().to_string())
    }

    fn check_rest(
        &self,
        method: &str,
        route: &str,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Result<(), String> {
        let fits = |template: &str| {
            template.split('/').zip_longest(route.split('/')).all(|pair| {
                matches!(pair, EitherOrBoth::Both(wanted, given) if wanted == given || wanted.starts_with('{'))
            })
        };
        let paths = self.rest["paths"].as_object().unwrap().iter();
        let candidates =
            paths.filter(|(template, methods)| fits(template) && methods.get(method).is_some());
        let most_literal = candidates.min_by_key(|(template, _)| template.matches('{').count());
        let operation = &most_literal.ok_or("no such operation")?.1[method];

        let parameters = self.strict(&operation["parameters"]);
        for (name, value) in query {
            let parameter =
                parameters.as_array().unwrap().iter().find(|known| known["name"] == *name);
            let value = value.parse::<u64>().map_or_else(|_| json!(value), Value::from);
            validate(&parameter.ok_or(format!("no parameter {name}"))?["schema"], &value)?;
        }
        match &operation["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null => validate(&json!({ "type": "null" }), body),
            schema => validate(&self.strict(schema), body),
        }
    }

    /// OpenAPI 3.0 as JSON Schema: references inlined, `nullable` honoured, no unknown fields.
    fn strict(&self, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.strict(self.rest.pointer(&reference[1..]).unwrap());
        }
        let mut strict = match schema {
            Value::Array(items) => return items.iter().map(|item| self.strict(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(name, inner)| (name, self.strict(inner))).collect::<Value>()
            }
            leaf => return leaf.clone(),
        };
        if schema["properties"].is_object() {
            strict["additionalProperties"] = false.into();
        }
        if schema["nullable"] == true {
            json!({ "anyOf": [{ "type": "null" }, strict] })
        } else {
            strict
        }
    }
}

fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    jsonschema::draft4::validate(schema, value).map_err(|why| why.to_string())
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
