//! What the built-in tools share: each call is a query that is answered from the change.

use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::tool::{Tool, ToolError, input_of, spec};
use crate::code::CodeMap;
use crate::model::ToolSpec;
use crate::paths;
use crate::repo::Change;
use crate::rules::Rules;

/// What the built-in tools read.
#[derive(Clone)]
pub struct Sources {
    pub change: Arc<Change>,
    pub code: Arc<CodeMap>,
    pub rules: Arc<Rules>,
}

/// The input of a built-in tool. The doc comments of its fields become the schema's descriptions.
pub trait Query: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    fn answer(self, sources: &Sources) -> Result<String, ToolError>;
}

struct Builtin<Q>(Sources, PhantomData<Q>);

pub fn tool<Q: Query>(sources: &Sources) -> Arc<dyn Tool> {
    Arc::new(Builtin::<Q>(sources.clone(), PhantomData))
}

#[async_trait]
impl<Q: Query> Tool for Builtin<Q> {
    fn spec(&self) -> ToolSpec {
        spec::<Q>(Q::NAME, Q::DESCRIPTION)
    }

    async fn call(&self, input: Value) -> Result<String, ToolError> {
        let (query, sources) = (input_of::<Q>(input).map_err(ToolError::Failed)?, self.0.clone());
        let answer = tokio::task::spawn_blocking(move || query.answer(&sources)).await;
        answer.map_err(|panic| ToolError::Failed(panic.to_string()))?
    }
}

/// Normalises a path that a model wrote, and denies one outside the repository. The root is `""`.
pub fn repository_path(written: &str) -> Result<String, ToolError> {
    paths::normalized(written).ok_or_else(|| {
        ToolError::Denied(format!(
            "`{written}` is outside the repository. Use a path relative to its root."
        ))
    })
}
