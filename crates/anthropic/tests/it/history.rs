use lariat_anthropic::Message;
use lariat_anthropic::provider_core::{
    Content, File, Role, ToolCall, ToolContent, ToolOutput, ToolResult,
};

use super::*;

#[tokio::test]
async fn another_providers_history_is_made_acceptable() {
    let mut search = ToolCall::new("s1", "search", json!({}));
    search.provider_executed = true;
    let found = ToolResult::new("s1", "search", ToolOutput::json(json!([])));
    let own = ToolCall::new("functions.a:0", "docs.create", json!({}));
    let turn = [Content::reasoning("Hm"), "".into(), search.into(), found.into(), own.into()];
    let call = CallOptions::from_messages([
        Message::user("Hi"),
        Message::assistant(" "),
        Message::new(Role::User, []),
        Message::new(Role::Assistant, turn),
        Message::system("Hurry."),
        Message::tool([ToolResult::new(
            "functions.a:0",
            "docs.create",
            ToolOutput::error_text(""),
        )]),
        Message::assistant("It is \n"),
    ]);
    let (body, warnings) = sent(CLAUDE, &call).await;
    let used = &body["messages"][1]["content"][0];
    for legal in [&used["id"], &used["name"]] {
        assert!(!legal.as_str().unwrap().contains(['.', ':']), "{legal}");
    }
    let expected = json!([
        { "role": "user", "content": [{ "type": "text", "text": "Hi" }] },
        { "role": "assistant", "content": [used] },
        { "role": "user", "content": [
            { "type": "tool_result", "tool_use_id": used["id"], "content": "The call failed.", "is_error": true },
            { "type": "text", "text": "Hurry." },
        ] },
        { "role": "assistant", "content": [{ "type": "text", "text": "It is" }] },
    ]);
    assert_eq!(body["messages"], expected);
    assert_eq!(warnings, ["reasoning", "provider-executed tools", "system messages"]);
}

#[tokio::test]
async fn files_become_images_and_documents_or_a_warning() {
    let png = File::new("image/png", "AAAA");
    let shot = ToolOutput::content(vec![ToolContent::text(""), ToolContent::Media(png.clone())]);
    let call = CallOptions::from_messages([
        Message::user(png)
            .with(File::new("application/pdf", "https://example.com/a.pdf"))
            .with(File::from_bytes("text/markdown", "# A").with_filename("a.md"))
            .with(File::new("audio/wav", "AAAA")),
        Message::assistant(ToolCall::new("c", "shot", json!({}))),
        Message::tool([ToolResult::new("c", "shot", shot)]),
    ]);
    let (body, warnings) = sent(CLAUDE, &call).await;
    let image = json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } });
    let expected = json!([
        image,
        { "type": "document", "source": { "type": "url", "url": "https://example.com/a.pdf" } },
        { "type": "document", "title": "a.md", "source": { "type": "text", "media_type": "text/plain", "data": "# A" } },
    ]);
    assert_eq!(body["messages"][0]["content"], expected);
    assert_eq!(body["messages"][2]["content"][0]["content"], json!([image]));
    assert_eq!(warnings, ["file of type audio/wav"]);
    let (local, _) = sent("granite4:350m", &call).await;
    assert_eq!(local["messages"][0]["content"][1]["text"], "File a.md:\n# A");
}

#[tokio::test]
async fn a_paused_server_tool_goes_back_as_it_came() {
    let used = json!({ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": { "query": "q" } });
    let page = json!({ "type": "web_search_result", "url": "https://example.com", "title": "E" });
    let found =
        json!({ "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [page] });
    let citation = json!({ "url": "https://example.com", "encrypted_index": "e" });
    let cited =
        [("citations_delta", "citation", citation.clone()), ("text_delta", "text", "So".into())];
    let container = json!({ "type": "message_delta", "delta": { "container": { "id": "box" } } });

    let mut call = CallOptions::new("Hi");
    let first = answer(&[block(0, used.clone(), &[]), vec![container]], "pause_turn");
    let (paused, _) = exchange(CLAUDE, &call, first).await;
    assert!(paused.tool_calls.is_empty() && paused.finish_reason.paused);
    call.prompt.push(paused.message);
    let rest = [block(0, found.clone(), &[]), block(1, json!({ "type": "text" }), &cited)];
    let (reply, body) = exchange(CLAUDE, &call, answer(&rest, "end_turn")).await;
    assert_eq!(
        (&body["messages"][1]["content"], &body["container"]),
        (&json!([used]), &json!("box"))
    );
    assert_eq!(reply.sources.len(), 1);

    call.prompt.extend([reply.message, Message::user("More")]);
    let (body, _) = sent(CLAUDE, &call).await;
    let said = json!({ "type": "text", "text": "So", "citations": [citation] });
    assert_eq!(body["messages"][1]["content"], json!([used, found, said]));
    assert_eq!(body.get("container"), None);

    call.prompt.remove(2);
    let (body, warnings) = sent(CLAUDE, &call).await;
    assert_eq!((body["messages"].as_array().unwrap().len(), warnings.len()), (1, 1));
}

#[tokio::test]
async fn refused_tool_and_argument_names_are_mapped_and_mapped_back() {
    let schema = json!({ "type": "object", "properties": { "$top": {} }, "required": ["$top"] });
    let mut call = CallOptions::new("Hi");
    call.tools = vec![ToolSpec::new("docs.list", "", schema)];
    let declared = sent(CLAUDE, &call).await.0["tools"][0].take();
    let name = declared["name"].as_str().unwrap();
    let key = declared["input_schema"]["required"][0].as_str().unwrap();
    assert!(!name.contains('.') && !key.contains('$'));
    assert_eq!(declared["input_schema"]["properties"], json!({ key: {} }));

    let input = json!({ key: 3 });
    let response = answer(&[tool_use(0, name, &input.to_string())], "tool_use");
    let (reply, _) = exchange(CLAUDE, &call, response).await;
    let made = &reply.tool_calls[0];
    assert_eq!((&*made.tool_name, &*made.input), ("docs.list", r#"{"$top":3}"#));
    call.prompt.push(reply.message);
    let replayed = sent(CLAUDE, &call).await.0["messages"][1]["content"][0].take();
    assert_eq!((&replayed["name"], &replayed["input"]), (&json!(name), &input));
}

#[tokio::test]
async fn an_image_goes_under_the_type_of_its_bytes() {
    for label in ["image/jpeg", "image", "image/*"] {
        let png = File::from_bytes(label, b"\x89PNG\r\n\x1a\n");
        let (body, warnings) = sent(CLAUDE, &Message::user(png).into()).await;
        assert_eq!(body["messages"][0]["content"][0]["source"]["media_type"], "image/png");
        assert!(warnings.is_empty(), "{warnings:?}");
    }
}

#[tokio::test]
async fn a_calls_toolset_goes_back_with_the_call_and_its_result() {
    let start = json!({ "type": "tool_use", "id": "t", "name": "zoom", "toolset_name": "browser" });
    let mut call = CallOptions::new("Hi");
    let (reply, _) = exchange(CLAUDE, &call, answer(&[block(0, start, &[])], "tool_use")).await;
    let result = ToolResult::new("t", "zoom", ToolOutput::text("done"));
    call.prompt.extend([reply.message, Message::tool([result])]);
    let (body, _) = sent(CLAUDE, &call).await;
    for turn in [1, 2] {
        assert_eq!(body["messages"][turn]["content"][0]["toolset_name"], "browser");
    }
}
