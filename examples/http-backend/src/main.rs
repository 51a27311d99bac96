//! Calls the backend in `acme.rs`, on a replay server that stands in for its service.

mod acme;

use acme::Acme;
use lariat_provider_http::provider_core::LanguageModelExt;
use lariat_testkit::{ReplayServer, Response};
use serde_json::json;

fn recording() -> Response {
    Response::ndjson([
        json!({ "type": "text", "text": "Hello, " }),
        json!({ "type": "text", "text": "I will look at Évora." }),
        json!({ "type": "call", "id": "c1", "name": "weather", "input": { "city": "Évora" } }),
        json!({ "type": "end", "tokens_in": 12, "tokens_out": 7 }),
    ])
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = ReplayServer::start([recording()]).await?;
    let model = Acme::new(Acme::env_settings().base_url(server.url()))?;
    let reply = model.generate("Is it warm in Évora?").await?;
    println!("{}", reply.text());
    for call in &reply.tool_calls {
        println!("{}({})", call.tool_name, call.input);
    }
    println!("[{}; {}]", reply.finish_reason, reply.usage);
    Ok(())
}

#[cfg(test)]
mod tests {
    use lariat_provider_http::Settings;

    use super::*;

    #[tokio::test]
    async fn it_passes_conformance() {
        let suite = lariat_testkit::Conformance::over_http(recording(), |target| {
            let settings = Settings::new()
                .base_url(&target.base_url)
                .api_key(&target.api_key)
                .response_timeout(target.timeout)
                .idle_timeout(target.timeout)
                .max_event_size(target.max_event_size);
            Acme::new(settings)
        });
        let report = suite.run().await;
        assert!(report.is_ok() && report.skipped().is_empty(), "{report}");
    }

    #[tokio::test]
    async fn an_error_line_is_an_error_without_the_key() {
        let line = json!({ "type": "error", "message": "no room for key-123456" });
        let server = ReplayServer::start([Response::ndjson([line])]).await.unwrap();
        let model =
            Acme::new(Settings::new().base_url(server.url()).api_key("key-123456")).unwrap();
        let error = model.generate("Hi").await.unwrap_err();
        assert_eq!(error.provider_message(), Some("no room for [redacted]"));
    }
}
