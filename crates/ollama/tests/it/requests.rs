use lariat_ollama::LanguageModel;
use lariat_ollama::provider_core::{
    Content, File, JsonFormat, Metadata, ProviderTool, Reasoning, ToolCall, ToolChoice,
    ToolContent, ToolOutput, ToolResult,
};

use super::*;

#[tokio::test]
async fn by_default_the_server_may_drop_nothing() {
    let messages = json!([{ "role": "user", "content": "Hi" }]);
    let body = json!({ "model": "m", "messages": messages, "stream": true, "truncate": false, "shift": false });
    assert_eq!(send(&CallOptions::new("Hi")).await, (body, Vec::new()));
}

#[tokio::test]
async fn settings_layer_as_model_then_call_then_provider_options() {
    let server = ReplayServer::start([Response::ndjson([done()])]).await.unwrap();
    let model = ollama(&server).model("m").num_ctx(8192).truncate(true).option("top_k", 1);
    let mut call = hi(|call| call.stop_sequences = vec!["END".into()]);
    (call.max_output_tokens, call.top_k, call.seed) = (Some(9), Some(2), Some(3));
    (call.temperature, call.top_p, call.reasoning) = (Some(0.5), Some(0.25), Some(Reasoning::Off));
    (call.presence_penalty, call.frequency_penalty) = (Some(1.0), Some(2.0));
    call.provider_options = Metadata::new()
        .with("ollama", "seed", 4)
        .with("ollama", "keep_alive", "1m")
        .with("ollama", "shift", false)
        .with("other", "ignored", 1);
    assert_eq!(model.generate(&call).await.unwrap().warnings, []);
    let body = server.requests()[0].json();
    assert_eq!(
        body["options"],
        json!({
            "num_ctx": 8192, "num_predict": 9, "top_k": 2, "seed": 4, "temperature": 0.5, "top_p": 0.25,
            "presence_penalty": 1.0, "frequency_penalty": 2.0, "stop": ["END"],
        })
    );
    let top = ["think", "keep_alive", "truncate", "shift"].map(|key| &body[key]);
    assert_eq!(json!(top), json!([false, "1m", true, false]));
}

#[tokio::test]
async fn a_step_goes_back_whole_and_in_order() {
    let image = ToolContent::Media(File::new("image/png", "data:image/png;base64,AAAA"));
    let call = CallOptions::from_messages([
        Message::system("Be brief"),
        Message::user("Read").with(File::from_bytes("text/plain", "7").with_filename("n.txt")),
        Message::assistant(Content::reasoning("Hm"))
            .with("Looking")
            .with(ToolCall::new("a", "f", json!({ "n": 1 })))
            .with(ToolCall::new("b", "g", json!(null))),
        Message::tool([
            ToolResult::new("a", "f", ToolOutput::error_text("no")),
            ToolResult::new("b", "g", ToolOutput::content(vec![ToolContent::text("map"), image])),
        ]),
    ]);
    let (body, warnings) = send(&call).await;
    assert_eq!(
        body["messages"],
        json!([
            { "role": "system", "content": "Be brief" },
            { "role": "user", "content": "Read\n\nFile n.txt:\n7" },
            { "role": "assistant", "content": "Looking", "thinking": "Hm", "tool_calls": [
                { "id": "a", "function": { "name": "f", "arguments": { "n": 1 } } },
                { "id": "b", "function": { "name": "g", "arguments": {} } },
            ] },
            { "role": "tool", "content": "Error: no", "tool_name": "f", "tool_call_id": "a" },
            { "role": "tool", "content": "map", "tool_name": "g", "tool_call_id": "b", "images": ["AAAA"] },
        ])
    );
    assert!(warnings.is_empty(), "{warnings:?}");
}

#[tokio::test]
async fn what_ollama_cannot_take_gives_a_warning() {
    let attach = |file| hi(|call| call.prompt.push(Message::user(file)));
    let said = |said| hi(|call| call.prompt.push(Message::assistant(said)));
    let offer = |change: fn(&mut CallOptions)| {
        hi(|call| {
            call.tools = vec![trip_tool()];
            change(call);
        })
    };
    let mut search = ToolCall::new("s", "search", json!({}));
    search.provider_executed = true;
    for (call, feature) in [
        (attach(File::new("application/pdf", "AAAA")), "file of type application/pdf"),
        (attach(File::new("image/png", "https://a.test/i")), "file of type image/png"),
        (said(search), "provider-executed tools"),
        (said(ToolCall::new("a", "f", json!("{}"))), "tool input"),
        (offer(|call| call.tool_choice = ToolChoice::Required), "toolChoice"),
        (offer(|call| call.response_format = Some(JsonFormat::default())), "responseFormat"),
        (hi(|call| call.provider_tools = vec![ProviderTool::new("a.b", "b")]), "providerTools"),
    ] {
        let (_, warnings) = send(&call).await;
        assert!(
            matches!(&warnings[..], [only] if only.starts_with(feature)),
            "{feature}: {warnings:?}"
        );
    }
}

#[tokio::test]
async fn tool_choice_decides_which_tools_are_offered() {
    let mut call = hi(|call| call.tools = vec![trip_tool(), trip_tool().with_name("other")]);
    call.tool_choice = ToolChoice::Tool("other".into());
    let tools = send(&call).await.0["tools"].take();
    assert_eq!((&tools[0]["function"]["name"], &tools[1]), (&json!("other"), &Value::Null));
    call.tool_choice = ToolChoice::None;
    call.response_format = Some(JsonFormat::new(json!({ "type": "integer" })));
    let (body, warnings) = send(&call).await;
    assert_eq!(
        json!([body["tools"], body["format"], warnings]),
        json!([null, { "type": "integer" }, []])
    );
}

#[tokio::test]
async fn a_request_that_cannot_be_right_is_refused() {
    let flag = Metadata::new().with("ollama", "truncate", "yes");
    let silent = [Message::assistant("Ho"), Message::user(File::new("video/mp4", "AAAA"))];
    for (call, words) in [
        (hi(|call| call.prompt.extend(silent)), "a file of type video/mp4"),
        (CallOptions::new(""), "the prompt is empty"),
        (hi(|call| call.tool_choice = ToolChoice::Tool("f".into())), "names 'f'"),
        (hi(|call| call.provider_options = flag), "give true or false"),
    ] {
        assert_error(try_send(&call).await, K::InvalidRequest, words);
    }
}

#[tokio::test]
async fn an_image_for_a_model_without_vision_gives_a_warning() {
    let mut call = CallOptions::from_messages([Message::user(File::new("image/png", "AAAA"))]);
    call.headers.push(("x-team".into(), "red".into()));
    for (shown, warned) in [
        (Response::json(&json!({ "capabilities": ["completion"] })), 1),
        (Response::json(&json!({ "capabilities": ["vision"] })), 0),
        (Response::new("").status(404), 0),
    ] {
        let server = ReplayServer::start([shown, Response::ndjson([done()])]).await.unwrap();
        assert_eq!(
            ollama(&server).model("m").generate(&call).await.unwrap().warnings.len(),
            warned
        );
        assert_eq!(server.requests()[0].header("x-team"), Some("red"));
    }
}

#[tokio::test]
async fn a_cloud_model_does_not_promise_constrained_json() {
    let server = ReplayServer::from_fn(|_| Response::ndjson([done()])).await.unwrap();
    let call = hi(|call| call.response_format = Some(JsonFormat::default()));
    for (id, constrained) in [("m:1b", true), ("m:cloud", false), ("m:120b-cloud", false)] {
        let model = ollama(&server).model(id);
        assert_eq!(model.capabilities().constrained_json, constrained);
        assert_eq!(model.generate(&call).await.unwrap().warnings.is_empty(), constrained);
    }
}

#[tokio::test]
async fn a_model_that_cannot_stop_thinking_is_asked_for_its_least() {
    let server = ReplayServer::start([Response::ndjson([done()])]).await.unwrap();
    let call = hi(|call| call.reasoning = Some(Reasoning::Off));
    let reply = ollama(&server).model("gpt-oss:20b").generate(&call).await.unwrap();
    assert_eq!((&server.requests()[0].json()["think"], reply.warnings.len()), (&json!("low"), 1));
}

#[tokio::test]
async fn an_option_of_null_leaves_its_field_out() {
    let server = ReplayServer::start([Response::ndjson([done()])]).await.unwrap();
    let model = ollama(&server).model("m").num_ctx(8192).option("seed", 1);
    let options = Metadata::new().with("ollama", "num_ctx", json!(null));
    model.generate(hi(|call| call.provider_options = options)).await.unwrap();
    assert_eq!(server.requests()[0].json()["options"], json!({"seed": 1}));
}

#[tokio::test]
async fn an_image_is_known_by_its_bytes() {
    let png = File::from_bytes("image", b"\x89PNG\r\n\x1a\n");
    let (body, _) = send(&Message::user(png).into()).await;
    assert_eq!(body["messages"][0]["images"], json!(["iVBORw0KGgo="]));
}

#[test]
fn the_context_size_is_known_once_it_is_set() {
    use lariat_ollama::LanguageModel;

    let server = Ollama::new(Settings::new()).unwrap();
    let models =
        [server.model("m"), server.model("m").num_ctx(8192), server.model("m:cloud").num_ctx(8192)];
    assert_eq!(models.map(|model| model.capabilities().context_tokens), [None, Some(8192), None]);
}
