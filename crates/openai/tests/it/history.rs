use lariat_openai::Message;
use lariat_openai::provider_core::{
    Content, File, Role, ToolCall, ToolContent, ToolOutput, ToolResult,
};

use super::*;

/// A conversation in which `spec` answered with `deltas` and a call.
async fn after(spec: &str, deltas: &[Value]) -> CallOptions {
    let mut call = CallOptions::new("Hi");
    let deltas = [deltas, &[piece(Some(0), "a", "f", "{}")]].concat();
    let (reply, _) = exchange(spec, &call, answer(&deltas, "tool_calls")).await;
    let stored = serde_json::from_value(json!(reply.message)).unwrap();
    call.prompt.extend([stored, Message::tool([ToolResult::new("a", "f", ToolOutput::text("1"))])]);
    call
}

fn roles(body: &Value) -> Vec<&str> {
    body["messages"].as_array().unwrap().iter().map(|turn| turn["role"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn reasoning_goes_back_under_its_own_name_and_only_to_its_own_model() {
    for field in ["reasoning", "reasoning_content"] {
        let call =
            after("openai:qwen", &[json!({ field: "Hm" }), json!({ "content": "So" })]).await;
        let (body, warnings) = sent("openai:qwen", &call).await;
        let turn = &body["messages"][1];
        assert_eq!(json!([turn[field], turn["content"], warnings]), json!(["Hm", "So", []]));
        for other in ["openai:glm", "groq:qwen", "deepseek:deepseek-v4-flash"] {
            let (body, warnings) = sent(other, &call).await;
            assert!(!body.to_string().contains("Hm"), "{other}");
            assert_eq!(warnings, ["reasoning"]);
        }
    }
}

#[tokio::test]
async fn deepseek_gets_reasoning_content_on_every_assistant_message() {
    let mut call = after("deepseek:deepseek-v4-pro", &[json!({ "reasoning_content": "Hm" })]).await;
    call.prompt.extend([Message::assistant("So"), Message::user("Why?")]);
    let (body, _) = sent("deepseek:deepseek-v4-flash", &call).await;
    assert_eq!([1, 3].map(|at| &body["messages"][at]["reasoning_content"]), ["Hm", ""]);
}

#[tokio::test]
async fn signatures_behind_a_gateway_go_back_whole() {
    let detail = |text: &str, signature: Option<&str>| json!({ "type": "reasoning.text", "index": 0, "text": text, "signature": signature });
    let sealed = |data| json!({ "type": "reasoning.encrypted", "index": 0, "data": data });
    let extra = json!({ "google": { "thought_signature": "g" } });
    let deltas = [
        json!({ "reasoning": "H", "reasoning_details": [detail("H", None)] }),
        json!({ "reasoning": "m", "reasoning_details": [detail("m", None)] }),
        json!({ "tool_calls": [{ "id": "z", "function": { "name": "f" }, "extra_content": extra }] }),
        json!({ "reasoning_details": [detail("", Some("s")), sealed("1"), sealed("2")] }),
    ];
    let (body, warnings) = sent("openrouter:x/y", &after("openrouter:x/y", &deltas).await).await;
    let turn = &body["messages"][1];
    assert_eq!(
        turn["reasoning_details"],
        json!([detail("Hm", Some("s")), sealed("1"), sealed("2")])
    );
    assert_eq!((&turn["tool_calls"][0]["extra_content"], warnings.len()), (&extra, 0));
}

#[tokio::test]
async fn an_image_in_a_result_follows_all_the_results() {
    let shot = ToolOutput::content(vec![ToolContent::Media(File::new("image/png", "AAAA"))]);
    let calls = ["a", "b"].map(|id| ToolCall::new(id, "f", json!({ "q": "\"" })).into());
    let call = CallOptions::from_messages([
        Message::user("Hi"),
        Message::new(Role::Assistant, calls),
        Message::tool([ToolResult::new("a", "f", shot)]),
        Message::tool([ToolResult::new("b", "f", ToolOutput::error_text("no"))]),
    ]);
    let (body, _) = sent("openai:gpt-4o", &call).await;
    assert_eq!(roles(&body), ["user", "assistant", "tool", "tool", "user"]);
    let turns = &body["messages"];
    assert_eq!(turns[1]["tool_calls"][0]["function"]["arguments"], r#"{"q":"\""}"#);
    assert!(turns[2]["content"].is_string());
    assert_eq!(turns[3]["content"], "Error: no");
    assert_eq!(turns[4]["content"][1]["image_url"]["url"], "data:image/png;base64,AAAA");
}

#[tokio::test]
async fn files_become_parts_or_a_warning() {
    let call = CallOptions::from_messages([Message::user("See")
        .with(File::from_bytes("text/plain", "notes"))
        .with(File::new("application/pdf", "AAAA"))
        .with(File::new("audio/mpeg", "AAAA"))
        .with(File::new("video/mp4", "AAAA"))]);
    let (body, warnings) = sent("openai:gpt-4o", &call).await;
    let expected = json!([
        { "type": "text", "text": "See\n\nnotes" },
        { "type": "file", "file": { "filename": "document.pdf", "file_data": "data:application/pdf;base64,AAAA" } },
        { "type": "input_audio", "input_audio": { "data": "AAAA", "format": "mp3" } },
    ]);
    assert_eq!((&body["messages"][0]["content"], warnings.len()), (&expected, 1));
    let (body, warnings) = sent("deepseek:deepseek-v4-flash", &call).await;
    assert_eq!((&body["messages"][0]["content"], warnings.len()), (&json!("See\n\nnotes"), 3));
}

#[tokio::test]
async fn another_providers_history_is_made_acceptable() {
    let id = "toolu_".repeat(9);
    let mut search = ToolCall::new("s", "search", json!({}));
    search.provider_executed = true;
    let found = ToolResult::new("s", "search", ToolOutput::text(""));
    let own = ToolCall::new(&id, "f", json!({}));
    let call = CallOptions::from_messages([
        Message::user("Hi"),
        Message::assistant(""),
        Message::user("Well?"),
        Message::new(
            Role::Assistant,
            [Content::reasoning("Hm"), search.into(), found.into(), own.into()],
        ),
        Message::tool([ToolResult::new(&id, "f", ToolOutput::text("1"))]),
        Message::user("Go on"),
    ]);
    for (spec, expected) in [
        ("openai:gpt-4o", &["user", "assistant", "tool", "user"][..]),
        ("mistral:mistral-small", &["user", "assistant", "tool", "assistant", "user"]),
    ] {
        let (body, warnings) = sent(spec, &call).await;
        assert_eq!(roles(&body), expected);
        assert_eq!(warnings[..2], ["reasoning", "provider-executed tools"]);
        let id = body["messages"][2]["tool_call_id"].as_str().unwrap();
        assert!(id.len() == 9 && id.chars().all(|c| c.is_ascii_alphanumeric()), "{id}");
        let function = json!({ "name": "f", "arguments": "{}" });
        let calls = json!([{ "id": id, "type": "function", "function": function }]);
        assert_eq!(body["messages"][1]["tool_calls"], calls);
    }
}

#[tokio::test]
async fn a_refused_tool_name_is_mapped_and_mapped_back() {
    let mut call = CallOptions::new("Hi");
    call.tools = vec![tool("docs.create"), tool("docs_create")];
    let (body, _) = sent("openai:gpt-4o", &call).await;
    let name = body["tools"][0]["function"]["name"].as_str().unwrap();
    assert!(!name.contains('.') && name != "docs_create");
    let response = answer(&[piece(None, "a", name, "")], "tool_calls");
    let (reply, _) = exchange("openai:gpt-4o", &call, response).await;
    assert_eq!(reply.tool_calls[0].tool_name, "docs.create");
}

#[tokio::test]
async fn reasoning_that_came_in_the_content_goes_back_there() {
    let thinking = json!({ "type": "thinking", "thinking": [{ "type": "text", "text": "Hm" }] });
    let mut closed = thinking.clone();
    closed["closed"] = true.into();
    for (spec, content, expected) in [
        (
            "mistral:mistral-small-latest",
            json!([thinking]),
            json!([closed, { "type": "text", "text": "So" }]),
        ),
        ("vllm:m", json!("<think>Hm</think>"), json!("<think>Hm</think>\n\nSo")),
    ] {
        let call = after(spec, &[json!({ "content": content }), json!({ "content": "So" })]).await;
        let (body, warnings) = sent(spec, &call).await;
        assert_eq!((&body["messages"][1]["content"], warnings.len()), (&expected, 0));
    }
}

#[tokio::test]
async fn each_server_gets_only_the_files_that_it_takes() {
    let files = Message::user("See")
        .with(File::new("image/png", "AAAA"))
        .with(File::new("application/pdf", "AAAA"));
    for (spec, left_out) in [
        ("llama.cpp:m", &["application/pdf"][..]),
        ("deepseek:deepseek-v4-flash-vision-exp", &["application/pdf"]),
        ("deepseek:deepseek-v4-flash", &["image/png", "application/pdf"]),
    ] {
        let (body, warnings) = sent(spec, &files.clone().into()).await;
        assert_eq!(
            warnings,
            Vec::from_iter(left_out.iter().map(|kind| format!("file of type {kind}")))
        );
        assert!(left_out.iter().all(|kind| !body.to_string().contains(kind)), "{body}");
    }
}
