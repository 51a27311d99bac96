//! The providers `vertex` and `bedrock`. Every test sets made-up credentials, so that no build of
//! the command looks for real ones.

use lariat_testkit::Response;
use serde_json::json;

use crate::sandbox::{Sandbox, ran, serve};

fn claude_says(text: &str) -> Response {
    Response::sse([
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": text}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 3}}),
        json!({"type": "message_stop"}),
    ])
}

#[tokio::test]
async fn bedrock_runs_on_an_api_key() {
    let (sandbox, server) = (Sandbox::new(), serve([claude_says("Hello.")]).await);
    let model = "bedrock:anthropic.claude-haiku-4-5";
    let mut lariat = sandbox.lariat(&["run", "-m", model, "--base-url", server.url(), "Hi"]);
    let ran = ran(lariat.env("AWS_BEARER_TOKEN_BEDROCK", "made-up-key")).await;
    assert_eq!((ran.code, ran.out.trim()), (0, "Hello."), "{ran:?}");
    let request = &server.requests()[0];
    assert_eq!(request.path, "/anthropic/v1/messages");
    assert_eq!(request.header("authorization"), Some("Bearer made-up-key"));
}

#[tokio::test]
async fn vertex_runs_on_an_access_token_with_the_tools_of_the_models_maker() {
    let (sandbox, server) = (Sandbox::new(), serve([claude_says("Hello.")]).await);
    let model = "vertex:claude-haiku-4-5@20251001";
    let mut lariat = sandbox.lariat(&["run", "-m", model, "--provider-tool", "web_search", "Hi"]);
    lariat
        .env("CLOUDSDK_AUTH_ACCESS_TOKEN", "made-up-token")
        .env("GOOGLE_CLOUD_PROJECT", "acme")
        .env("GOOGLE_CLOUD_LOCATION", "global")
        .env("CLOUD_ML_REGION", "us-east5")
        .env("GOOGLE_VERTEX_BASE_URL", server.url());
    let ran = ran(&mut lariat).await;
    assert_eq!((ran.code, ran.out.trim()), (0, "Hello."), "{ran:?}");
    let request = &server.requests()[0];
    assert_eq!(
        request.path,
        "/v1/projects/acme/locations/us-east5/publishers/anthropic/models/claude-haiku-4-5@20251001:streamRawPredict"
    );
    assert_eq!(request.header("authorization"), Some("Bearer made-up-token"));
    let tools = request.json()["tools"].as_array().unwrap().clone();
    assert!(tools.iter().any(|tool| tool["type"] == "web_search_20250305"), "{tools:?}");
}

#[cfg(not(any(feature = "aws-auth", feature = "gcp-auth")))]
#[tokio::test]
async fn credentials_that_this_build_cannot_use_name_the_feature() {
    let (sandbox, server) = (Sandbox::new(), serve([]).await);
    for (model, feature) in
        [("bedrock:qwen.qwen3", "`aws-auth`"), ("vertex:gemini-3", "`gcp-auth`")]
    {
        let mut lariat = sandbox.lariat(&["run", "-m", model, "--base-url", server.url(), "Hi"]);
        lariat
            .env("AWS_ACCESS_KEY_ID", "AKIDMADEUP")
            .env("AWS_SECRET_ACCESS_KEY", "made-up")
            .env("GOOGLE_CLOUD_PROJECT", "acme")
            .env("GOOGLE_APPLICATION_CREDENTIALS", sandbox.path("account.json"));
        let ran = ran(&mut lariat).await;
        assert!(ran.code != 0 && ran.err.contains(feature), "{ran:?}");
    }
    assert!(server.requests().is_empty());
}
