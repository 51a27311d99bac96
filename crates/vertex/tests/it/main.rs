//! What Vertex AI is sent, and how its answers are read.
#![cfg(test)]

use lariat_testkit::{ReplayServer, Response};
use lariat_vertex::provider_core::{File, JsonFormat, ToolOutput, ToolResult};
use lariat_vertex::*;
use serde_json::{Value, json};

const CLAUDE: &str = "claude-haiku-4-5@20251001";

fn signed_in() -> VertexOptions {
    let token = || async { Ok("made-up-token".to_owned()) };
    VertexOptions::new().project("acme").settings(|settings| settings.token_source(token))
}

fn at(server: &ReplayServer, options: VertexOptions) -> Vertex {
    Vertex::new(options.settings(|settings| settings.base_url(server.url()))).unwrap()
}

async fn answering(response: Response) -> ReplayServer {
    ReplayServer::from_fn(move |_| response.clone()).await.unwrap()
}

fn gemini_says(part: Value) -> Response {
    Response::sse([json!({"candidates": [{"content": {"parts": [part]}, "finishReason": "STOP"}]})])
}

fn claude_ends() -> Response {
    Response::sse([
        json!({"type": "message_start", "message": {}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
        json!({"type": "message_stop"}),
    ])
}

#[test]
fn each_kind_of_location_has_its_host() {
    for (location, host) in [
        ("global", "aiplatform.googleapis.com"),
        (" EU ", "aiplatform.eu.rep.googleapis.com"),
        ("us-east5", "us-east5-aiplatform.googleapis.com"),
    ] {
        let vertex = Vertex::new(signed_in().location(location)).unwrap();
        let place = format!("projects/acme/locations/{}", location.trim().to_lowercase());
        let gemini = format!("{:?}", vertex.gemini("gemini-2.5-flash").unwrap());
        assert!(gemini.contains(&format!("https://{host}/v1beta1/{place}/publishers/google")));
        let claude = format!("{:?}", vertex.claude(CLAUDE).unwrap());
        assert!(claude.contains(&format!("https://{host}/v1/{place}/publishers/anthropic")));
    }
}

#[test]
fn names_that_would_change_the_address_are_refused() {
    for (options, words) in [
        (signed_in().location("evil.example/x"), "not a Vertex AI location"),
        (signed_in().project("a/../b"), "not a Google Cloud project"),
        (signed_in().project(".."), "not a Google Cloud project"),
        (VertexOptions::new(), "GOOGLE_CLOUD_PROJECT"),
    ] {
        let error = Vertex::new(options).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
    let vertex = Vertex::new(signed_in()).unwrap();
    for id in ["", "claude/../../x", "gemini?key=1"] {
        assert_eq!(vertex.model(id).unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
}

#[tokio::test]
async fn gemini_gets_function_calls_back_without_their_ids() {
    let part = json!({"functionCall": {"id": "own-1", "name": "clock", "args": {}}});
    let server = answering(gemini_says(part)).await;
    let model = at(&server, signed_in()).model("gemini-3-flash").unwrap();
    assert_eq!(model.provider(), "vertex");
    let answer = model.generate("Time?").await.unwrap().message;
    let id = answer.tool_calls().next().unwrap().tool_call_id.clone();
    let result = Message::tool([ToolResult::new(id, "clock", ToolOutput::text("noon"))]);
    model.generate(vec![Message::user("Time?"), answer, result]).await.unwrap();

    let request = &server.requests()[1];
    assert_eq!(
        request.path,
        "/v1beta1/projects/acme/locations/global/publishers/google/models/gemini-3-flash:streamGenerateContent?alt=sse"
    );
    assert_eq!(request.header("authorization"), Some("Bearer made-up-token"));
    let turns = &request.json()["contents"];
    assert_eq!(turns[1]["parts"][0]["functionCall"], json!({"name": "clock", "args": {}}));
    let response = json!({"name": "clock", "response": {"result": "noon"}});
    assert_eq!(turns[2]["parts"][0]["functionResponse"], response);
}

#[tokio::test]
async fn an_api_key_needs_no_project_and_reaches_only_gemini() {
    let server = answering(gemini_says(json!({"text": "Hello"}))).await;
    let vertex = at(&server, VertexOptions::new().settings(|it| it.api_key("made-up-key")));
    assert_eq!(vertex.model("gemini-3").unwrap().generate("Hi").await.unwrap().text(), "Hello");
    let request = &server.requests()[0];
    assert!(request.path.starts_with("/v1beta1/publishers/google/models/gemini-3:"));
    assert_eq!(request.header("x-goog-api-key"), Some("made-up-key"));
    assert!(vertex.model(CLAUDE).unwrap_err().to_string().contains("only Gemini"));
}

#[tokio::test]
async fn claude_is_named_in_the_path_and_warns_of_what_vertex_refuses() {
    let server = answering(claude_ends()).await;
    let photo = File::new("image/png", "https://example.com/a.png");
    let mut call = CallOptions::from(vec![Message::user("Describe it").with(photo)]);
    call.response_format = Some(JsonFormat::new(json!({"type": "object", "properties": {}})));
    let model = at(&server, signed_in()).model(CLAUDE).unwrap();
    let reply = model.generate(call).await.unwrap();

    assert!(!model.capabilities().constrained_json);
    let warnings = format!("{:?}", reply.warnings);
    assert!(warnings.contains("not by URL") && warnings.contains("responseFormat"), "{warnings}");
    let body = server.requests()[0].json();
    assert_eq!(body["anthropic_version"], "vertex-2023-10-16");
    assert!(body.get("model").is_none() && body.get("output_config").is_none(), "{body}");
    assert_eq!(body["messages"][0]["content"], json!([{"type": "text", "text": "Describe it"}]));
}

#[tokio::test]
async fn errors_in_googles_shape_are_read_for_both_makers() {
    for (status, message, kind) in [
        (404, "Publisher Model `x` was not found", ErrorKind::ModelNotFound),
        (429, "Resource exhausted", ErrorKind::RateLimit),
        (403, "Permission denied for made-up-token", ErrorKind::Auth),
    ] {
        let body = json!([{"error": {"code": status, "message": message}}]);
        let server = answering(Response::json(&body).status(status)).await;
        for id in [CLAUDE, "gemini-3"] {
            let error =
                at(&server, signed_in()).model(id).unwrap().generate("Hi").await.unwrap_err();
            assert_eq!(error.kind(), kind, "{id}: {error}");
            let text = error.to_string();
            assert!(text.starts_with("Vertex AI") && !text.contains("made-up-token"), "{text}");
        }
    }
}

#[tokio::test]
async fn nothing_is_sent_without_credentials() {
    let server = answering(claude_ends()).await;
    let vertex = at(&server, VertexOptions::new().project("acme"));
    for id in [CLAUDE, "gemini-3"] {
        let error = vertex.model(id).unwrap().generate("Hi").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Auth, "{error}");
    }
    assert!(server.requests().is_empty());
}
