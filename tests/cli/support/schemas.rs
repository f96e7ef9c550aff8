//! Holds requests and answers to a host's published OpenAPI description and GraphQL schema.

use std::collections::BTreeMap;

use apollo_compiler::request::coerce_variable_values;
use apollo_compiler::validation::Valid;
use apollo_compiler::{ExecutableDocument, Schema};
use axum::http::Method;
use itertools::{EitherOrBoth, Itertools};
use serde_json::{Value, json};

pub struct ApiDescription {
    rest: Value,
    graphql: Valid<Schema>,
}

impl ApiDescription {
    pub fn new(rest: Value, graphql: String) -> Self {
        Self { rest, graphql: Valid::assume_valid(Schema::parse(graphql, "schema").unwrap()) }
    }

    pub fn check_graphql(&self, body: &Value) -> Result<(), String> {
        let document = ExecutableDocument::parse_and_validate(
            &self.graphql,
            body["query"].as_str().ok_or("no query")?,
            "query",
        );
        let document = document.map_err(|faulty| faulty.errors.to_string())?;
        let variables =
            serde_json::from_value(body["variables"].clone()).map_err(|why| why.to_string())?;
        let operation = document.operations.iter().next().ok_or("no operation")?;
        let coerced = coerce_variable_values(&self.graphql, operation, &variables);
        coerced.map(drop).map_err(|why| why.message().to_string())
    }

    pub fn check_rest(
        &self,
        method: &Method,
        route: &str,
        query: &BTreeMap<String, String>,
        body: &Value,
    ) -> Result<(), String> {
        let operation = self.operation(method, route)?;
        let parameters = self.strict(&operation["parameters"]);
        for (name, value) in query {
            let listed = name.strip_suffix("[]");
            let is_it = |known: &&Value| known["name"] == listed.unwrap_or(name);
            let parameter = parameters.as_array().unwrap().iter().find(is_it);
            let value = value.parse::<u64>().map_or_else(|_| json!(value), Value::from);
            let value = if listed.is_some() { json!([value]) } else { value };
            validate(&parameter.ok_or(format!("no parameter {name}"))?["schema"], &value)?;
        }
        match &operation["requestBody"]["content"]["application/json"]["schema"] {
            Value::Null => validate(&json!({ "type": "null" }), body),
            schema => validate(&self.strict(schema), body),
        }
    }

    /// Every field of a stand-in's `answer` must be described, with that type. It may leave fields out.
    pub fn check_answer(&self, method: &Method, route: &str, answer: &Value) -> Result<(), String> {
        let mut responses = self.operation(method, route)?["responses"].as_object().unwrap().iter();
        let (_, success) =
            responses.find(|(status, _)| status.starts_with('2')).ok_or("no answer")?;
        self.check_fields(&success["content"]["application/json"]["schema"], answer)
    }

    fn check_fields(&self, schema: &Value, value: &Value) -> Result<(), String> {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.check_fields(self.rest.pointer(&reference[1..]).unwrap(), value);
        }
        match value {
            _ if schema.is_null() => Err("is not described".to_owned()),
            Value::Null => Ok(()),
            // GitLab's description often gives a list the type of its items.
            Value::Array(items) if schema["type"] != "array" || schema["items"].is_object() => {
                let item = schema.get("items").unwrap_or(schema);
                items.iter().try_for_each(|it| self.check_fields(item, it))
            }
            Value::Object(fields) if schema["properties"].is_object() => {
                fields.iter().try_for_each(|(name, it)| {
                    self.check_fields(&schema["properties"][name], it)
                        .map_err(|why| format!("{name}: {why}"))
                })
            }
            _ => validate(&self.strict(schema), value),
        }
    }

    fn operation(&self, method: &Method, route: &str) -> Result<&Value, String> {
        let method = &method.as_str().to_lowercase();
        let fits = |template: &str| {
            template.split('/').zip_longest(route.split('/')).all(|pair| {
                matches!(pair, EitherOrBoth::Both(wanted, given) if wanted == given || wanted.starts_with('{'))
            })
        };
        let paths = self.rest["paths"].as_object().unwrap().iter();
        let candidates =
            paths.filter(|(template, methods)| fits(template) && methods.get(method).is_some());
        let most_literal = candidates.min_by_key(|(template, _)| template.matches('{').count());
        Ok(&most_literal.ok_or("no such operation")?.1[method])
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
