//! The model contract, through its public API.
#![cfg(test)]

mod json;
mod model;
mod money;
mod order;
mod rewriting;
mod values;
mod writer;

use futures::StreamExt;
use lariat_provider_core::*;
use serde_json::{Value, json};

/// Each item as JSON. An `Err` is `{"error": KIND}`.
async fn items(response: StreamResponse) -> Vec<Value> {
    let show = |item: Result<StreamPart, Error>| match item {
        Ok(part) => json!(part),
        Err(error) => json!({ "error": error.kind() }),
    };
    response.stream.map(show).collect().await
}

/// A model that answers with whatever its function writes.
struct Writes(fn(&mut PartWriter));

#[async_trait]
impl LanguageModel for Writes {
    fn provider(&self) -> &str {
        "test"
    }

    fn model_id(&self) -> &str {
        "writes"
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default().with_tool_choice(true)
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let mut out = PartWriter::new(call.warnings_except(&[Setting::Seed]));
        self.0(&mut out);
        Ok(out.into_response())
    }
}

async fn reply(write: fn(&mut PartWriter)) -> Reply {
    Writes(write).generate(&CallOptions::new("Hi")).await.unwrap()
}
