//! Reads a step of a GitHub workflow, with what it inherits from its job and its workflow.

use serde_json::Value;

pub struct ActionStep<'a> {
    pub workflow: &'a Value,
    pub job: &'a Value,
    pub own: &'a Value,
    /// The steps before it in its job.
    pub earlier: &'a [Value],
}

impl ActionStep<'_> {
    pub fn events(&self) -> Vec<&str> {
        names(&self.workflow["on"])
    }

    pub fn runs_on(&self, events: &[&str]) -> bool {
        self.events().iter().any(|event| events.contains(event))
    }

    /// Whether something may keep the step from some of the workflow's events.
    pub fn has_condition(&self) -> bool {
        [&self.job["if"], &self.job["needs"], &self.own["if"]].iter().any(|it| !it.is_null())
    }

    pub fn checks_out_the_change(&self) -> bool {
        let checkouts =
            self.job["steps"].as_array().into_iter().flatten().filter(|it| is_checkout(it));
        let mut refs = checkouts.filter_map(|step| step["with"]["ref"].as_str());
        refs.any(|name| [".head.", ".head_", "refs/pull/"].iter().any(|part| name.contains(part)))
    }

    /// A job's permissions replace the workflow's as a whole.
    pub fn permissions(&self) -> &Value {
        self.job.get("permissions").unwrap_or(&self.workflow["permissions"])
    }

    pub fn is_permitted(&self, scope: &str, level: &str) -> bool {
        let permissions = self.permissions();
        let for_all = permissions.as_str().and_then(|all| all.strip_suffix("-all"));
        for_all
            .or(permissions[scope].as_str())
            .is_some_and(|given| given == level || given == "write")
    }

    /// Where its settings go: the Action has inputs, and a script has variables.
    pub fn settings_key(&self) -> &'static str {
        if self.own["uses"].is_null() { "env" } else { "with" }
    }

    pub fn given(&self, input: &str, variable: &str) -> Option<String> {
        self.input(input).or_else(|| self.variable(variable))
    }

    pub fn input(&self, name: &str) -> Option<String> {
        let mut inputs = self.own["with"].as_object()?.iter();
        text(inputs.find(|(written, _)| written.eq_ignore_ascii_case(name))?.1)
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        [self.own, self.job, self.workflow].into_iter().find_map(|level| text(&level["env"][name]))
    }
}

/// A workflow may write a set of names as one word, a list or the keys of a map.
pub fn names(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().filter_map(Value::as_str).collect(),
        Value::Object(map) => map.keys().map(String::as_str).collect(),
        single => single.as_str().into_iter().collect(),
    }
}

/// The value as the runner passes it. A blank one counts as not given.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.trim().is_empty()),
        other => Some(other.to_string()),
    }
}

pub fn is_expression(text: &str) -> bool {
    text.contains("${{")
}

pub fn is_checkout(step: &Value) -> bool {
    step["uses"].as_str().is_some_and(|uses| uses.starts_with("actions/checkout@"))
}
