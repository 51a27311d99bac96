//! Where each model's requests go, and how Bedrock's errors are read. `tests/clouds` checks
//! signatures.
#![cfg(test)]

use lariat_bedrock::*;
use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

/// A server that refuses every request, which is enough to see what was sent.
async fn refusing(status: u16, body: Value) -> ReplayServer {
    ReplayServer::from_fn(move |_| Response::json(&body).status(status)).await.unwrap()
}

fn at(url: &str) -> Bedrock {
    Bedrock::new(BedrockOptions::new().settings(|it| it.base_url(url).api_key("made-up-key")))
        .unwrap()
}

#[tokio::test]
async fn a_models_id_picks_its_protocol_its_path_and_the_keys_header() {
    let server = refusing(400, json!({"message": "no"})).await;
    for (id, path, header) in [
        ("anthropic.claude-opus-5", "/anthropic/v1/messages", "authorization"),
        ("global.anthropic.claude-opus-5", "/anthropic/v1/messages", "x-api-key"),
        ("openai.gpt-5.6-luna", "/openai/v1/responses", "authorization"),
        ("us.openai.gpt-5.6-luna", "/openai/v1/responses", "authorization"),
        ("openai.gpt-oss-120b", "/v1/chat/completions", "authorization"),
        ("openai.gpt-oss-120b-1:0", "/openai/v1/chat/completions", "authorization"),
        ("google.gemma-4-31b", "/openai/v1/chat/completions", "authorization"),
        ("qwen.qwen3-32b", "/v1/chat/completions", "authorization"),
    ] {
        let model = at(server.url()).model(id).unwrap();
        assert_eq!((model.provider(), model.model_id()), ("bedrock", id));
        model.generate("Hi").await.unwrap_err();
        let request = server.take_requests().remove(0);
        assert_eq!((&*request.path, &request.json()["model"]), (path, &json!(id)));
        let keyed = request.headers.iter().filter(|(_, value)| value.contains("made-up-key"));
        assert_eq!(Vec::from_iter(keyed.map(|(name, _)| name)), [header], "{id}");
    }
}

#[test]
fn a_models_id_picks_its_host_unless_the_base_url_does() {
    let address = |bedrock: &Bedrock, id| format!("{:?}", bedrock.claude(id).unwrap());
    let regional = Bedrock::new(BedrockOptions::new().region(" EU-west-1 ")).unwrap();
    let runtime = "https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic/v1";
    assert!(address(&regional, "eu.anthropic.claude-opus-5").contains(runtime));
    let mantle = "https://bedrock-mantle.eu-west-1.api.aws/anthropic/v1";
    assert!(address(&regional, "anthropic.claude-opus-5").contains(mantle));
    let fixed = at("https://bedrock-runtime.eu-west-1.amazonaws.com/");
    let qwen = format!("{:?}", fixed.chat("qwen.qwen3-32b").unwrap());
    assert!(qwen.contains("amazonaws.com/openai/v1"), "{qwen}");
}

#[tokio::test]
async fn the_base_urls_of_the_sdks_work_for_every_model() {
    let server = refusing(400, json!({"message": "no"})).await;
    for (ending, chat) in [("/anthropic", "/v1"), ("/openai/v1/", "/openai/v1"), ("/v1", "/v1")] {
        let bedrock = at(&format!("{}/gateway{ending}", server.url()));
        for id in ["anthropic.claude-opus-5", "qwen.qwen3-32b"] {
            bedrock.model(id).unwrap().generate("Hi").await.unwrap_err();
        }
        let paths = Vec::from_iter(server.take_requests().into_iter().map(|request| request.path));
        let chat = format!("/gateway{chat}/chat/completions");
        assert_eq!(paths, ["/gateway/anthropic/v1/messages", &chat]);
    }
}

#[test]
fn a_missing_region_and_one_that_would_change_the_host_are_refused() {
    assert!(Bedrock::new(BedrockOptions::new()).unwrap_err().to_string().contains("AWS_REGION"));
    let error = Bedrock::new(BedrockOptions::new().region("evil.example/")).unwrap_err();
    assert!(error.to_string().contains("not an AWS region"), "{error}");
}

#[tokio::test]
async fn errors_in_the_shape_of_aws_are_read_on_every_protocol() {
    for (status, message, kind) in [
        (400, "The provided model identifier is invalid.", ErrorKind::ModelNotFound),
        (400, "Input is too long for requested model.", ErrorKind::ContextOverflow),
        (403, "made-up-key is not authorized", ErrorKind::Auth),
        (429, "Too many tokens, please wait before trying again.", ErrorKind::RateLimit),
        (200, "UnknownOperationException", ErrorKind::Protocol),
    ] {
        let server = refusing(status, json!({ "message": message })).await;
        for id in ["us.anthropic.claude-opus-5", "openai.gpt-5.6-luna", "qwen.qwen3-32b"] {
            let error = at(server.url()).model(id).unwrap().generate("Hi").await.unwrap_err();
            assert_eq!(error.kind(), kind, "{id}: {error}");
            assert!(!error.to_string().contains("made-up-key"), "{error}");
        }
    }
}

#[tokio::test]
async fn mantle_lists_its_models() {
    let list = Response::json(&json!({"data": [{"id": "qwen.qwen3-32b"}]}));
    let server = ReplayServer::start([list]).await.unwrap();
    assert_eq!(at(server.url()).list_models().await.unwrap()[0].id, "qwen.qwen3-32b");
    assert_eq!(server.requests()[0].path, "/v1/models");
}
