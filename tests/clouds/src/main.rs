//! `cloud-client PROVIDER MODEL` sends one fixed conversation twice, and prints each answer.
//! The second call shows whether credentials are kept.

use std::process::ExitCode;
use std::sync::Arc;

use lariat_bedrock::Bedrock;
use lariat_openai::{Dialect, OpenAi, with_entra_id};
use lariat_provider_core::*;
use lariat_vertex::Vertex;
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let args = Vec::from_iter(std::env::args().skip(1));
    let [provider, id] = &args[..] else { return ExitCode::from(2) };
    match run(provider, id).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{:?}: {error}", error.kind());
            ExitCode::FAILURE
        }
    }
}

async fn run(provider: &str, id: &str) -> Result<(), Error> {
    let model = match provider {
        "vertex" => Vertex::from_env()?.model(id)?,
        "bedrock" => Bedrock::from_env()?.model(id)?,
        _ => {
            let settings = with_entra_id(Dialect::AZURE.env_settings());
            Arc::new(OpenAi::for_dialect(Dialect::AZURE, settings)?.model(id))
        }
    };
    let mut call = CallOptions::from(vec![
        Message::system("Be brief."),
        Message::user("Wie spät ist es?"),
        Message::assistant(ToolCall::new("call_1", "clock", json!({ "zone": "UTC" }))),
        Message::tool([ToolResult::new("call_1", "clock", ToolOutput::text("noon"))]),
    ]);
    let schema = json!({ "type": "object", "properties": { "zone": { "type": "string" } } });
    call.tools.push(ToolSpec::new("clock", "The time", schema));
    call.max_output_tokens = Some(100);
    for _ in 0..2 {
        println!("{}", model.generate(&call).await?.text());
    }
    Ok(())
}
