//! Routing happens only at OpenAI's and Azure's own addresses, which a test must not call. So
//! these tests check the addresses without a call, and the routing at a loopback address that is
//! marked as OpenAI's.

use lariat_provider_core::{CallOptions, LanguageModelExt, Message, Metadata, Reasoning, ToolSpec};
use lariat_testkit::{ReplayServer, Response};
use serde_json::json;

use super::*;
use crate::provider_tools;

fn at(dialect: Dialect, url: &str) -> OpenAi {
    OpenAi::for_dialect(dialect, Settings::new().base_url(url)).unwrap()
}

#[test]
fn only_openais_and_azures_addresses_route() {
    for (dialect, url, routes) in [
        (Dialect::OPENAI, "https://api.openai.com/v1", true),
        (Dialect::OPENAI, "https://EU.api.openai.com:8443/v1", true),
        (Dialect::OPENAI, "https://mine.openai.azure.com/openai/v1", true),
        (Dialect::AZURE, "https://mine.cognitiveservices.azure.com?api-version=1", true),
        (Dialect::AZURE, "https://gateway.westeurope.cloudapp.azure.com", false),
        (Dialect::OPENAI, "https://api.openai.com.example.com/v1", false),
        (Dialect::OPENAI, "http://127.0.0.1:8080/api.openai.com", false),
        (Dialect::COMPATIBLE, "https://api.openai.com/v1", false),
    ] {
        assert_eq!(at(dialect, url).is_first_party, routes, "{url}");
    }
}

async fn first_party() -> (ReplayServer, OpenAi) {
    let message = json!({ "type": "message", "content": [{ "text": "Hello" }] });
    let completed = json!({ "type": "response.completed", "response": { "output": [message] } });
    let server = ReplayServer::from_fn(move |request| match &*request.path {
        "/responses" => Response::sse([completed.clone()]),
        _ => Response::sse([json!({ "choices": [{ "finish_reason": "stop" }] })]),
    });
    let server = server.await.unwrap();
    let service = OpenAi { is_first_party: true, ..at(Dialect::OPENAI, server.url()) };
    (server, service)
}

#[tokio::test]
async fn a_call_goes_to_responses_only_if_chat_completions_cannot_do_it() {
    let (server, service) = first_party().await;
    let with = |change: &dyn Fn(&mut CallOptions)| {
        let mut call = CallOptions::new("Hi");
        call.tools = vec![ToolSpec::new("f", "", json!({}))];
        change(&mut call);
        call
    };
    let option = |name: &'static str, value: serde_json::Value| {
        with(&|call| call.provider_options = Metadata::new().with("openai", name, value.clone()))
    };
    let (plain, tools) = (CallOptions::new("Hi"), with(&|_| {}));
    let high = with(&|call| call.reasoning = Some(Reasoning::High));
    let off = with(&|call| call.reasoning = Some(Reasoning::Off));
    let search = with(&|call| call.provider_tools.push(provider_tools::web_search()));
    for (id, call, routed, warnings) in [
        ("gpt-5.4-pro", &plain, true, 0),
        ("gpt-5.3-codex", &plain, true, 0),
        ("o3-deep-research-2025-06-26", &plain, true, 0),
        ("gpt-6-luna-healthcare", &plain, true, 0),
        ("gpt-6-astra", &plain, false, 0),
        ("gpt-6-astra", &tools, true, 0),
        ("gpt-6.1-sol", &tools, true, 0),
        ("gpt-7-nova", &tools, true, 0),
        ("gpt-5.4", &tools, false, 0),
        ("gpt-5.4", &high, true, 0),
        ("gpt-5.4", &option("reasoning_effort", json!("low")), true, 0),
        ("gpt-5.6", &off, false, 0),
        ("gpt-5.6", &tools, false, 1),
        ("gpt-5.2", &high, false, 0),
        ("gpt-5.2", &option("truncation", json!("auto")), true, 0),
        ("gpt-4o", &search, true, 0),
        ("gpt-4o-search-preview", &search, false, 1),
    ] {
        let reply = service.model(id).generate(call).await.unwrap();
        let path = server.take_requests().remove(0).path;
        assert_eq!(
            (path == "/responses", reply.warnings.len()),
            (routed, warnings),
            "{id}: {call:?}"
        );
    }
}

#[tokio::test]
async fn a_conversation_that_was_routed_stays_on_responses() {
    let (server, service) = first_party().await;
    let mut call = CallOptions::new("Hi");
    call.tools = vec![ToolSpec::new("f", "", json!({}))];
    let reply = service.model("gpt-6-astra").generate(&call).await.unwrap();
    let next = vec![Message::user("Hi"), reply.message, Message::user("Go on")];
    for id in ["gpt-6-astra", "gpt-4o"] {
        service.model(id).generate(next.clone()).await.unwrap();
    }
    let paths: Vec<_> = server.requests().into_iter().map(|request| request.path).collect();
    assert_eq!(paths, ["/responses", "/responses", "/chat/completions"]);
}

#[tokio::test]
async fn a_model_that_has_no_need_of_responses_goes_back_to_chat_completions() {
    let (server, service) = first_party().await;
    for id in ["gpt-4o", "gpt-5.2", "my-deployment"] {
        let reply = service.responses().model(id).generate("Hi").await.unwrap();
        let next = vec![Message::user("Hi"), reply.message, Message::user("Go on")];
        service.model(id).generate(next).await.unwrap();
        assert_eq!(server.take_requests()[1].path, "/chat/completions", "{id}");
    }
}
