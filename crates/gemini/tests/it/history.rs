use lariat_gemini::provider_core::{
    Content, File, Metadata, Role, ToolCall, ToolContent, ToolOutput, ToolResult,
};
use lariat_gemini::{ErrorKind, Message};

use super::*;

fn call(id: &str) -> Message {
    Message::assistant(ToolCall::new(id, "f", json!({ "id": id })))
}

fn result(id: &str, output: ToolOutput) -> Message {
    Message::tool([ToolResult::new(id, "f", output)])
}

fn after_hi(messages: impl IntoIterator<Item = Message>) -> CallOptions {
    CallOptions::from_messages([Message::user("Hi")].into_iter().chain(messages))
}

#[tokio::test]
async fn a_reply_goes_back_as_it_came() {
    let parts = json!([
        { "text": "Hm", "thought": true },
        { "inlineData": { "mimeType": "image/png", "data": "AAAA" }, "thought": true },
        { "toolCall": { "id": "s", "toolType": "GOOGLE_SEARCH_WEB", "args": { "q": 1 } }, "thoughtSignature": "a" },
        { "toolResponse": { "id": "s", "toolType": "GOOGLE_SEARCH_WEB", "response": { "r": 2 } }, "thoughtSignature": "b" },
        { "executableCode": { "id": "c", "language": "PYTHON", "code": "1" }, "thoughtSignature": "c" },
        { "codeExecutionResult": { "id": "c", "outcome": "OUTCOME_OK", "output": "1" } },
        { "text": "Looking", "thoughtSignature": "d" },
        { "functionCall": { "id": "x", "name": "f", "args": { "n": 1 } }, "thoughtSignature": "e" },
        { "functionCall": { "id": "x", "name": "f", "args": { "n": 2 } } },
        { "functionCall": { "name": "f", "args": {} } },
    ]);
    let reply = reply([parts.clone()]).await;
    let stored: Message = serde_json::from_value(json!(reply.message)).unwrap();
    let results = reply.tool_calls.iter().map(|call| &call.tool_call_id);
    let results = results.map(|id| result(id, ToolOutput::text(id)));
    let next = after_hi([stored].into_iter().chain(results));
    let (body, warnings) = send(NEW, &next).await;
    assert_eq!(body["contents"][1], json!({ "role": "model", "parts": parts }));
    assert_eq!(
        body["contents"][2]["parts"],
        json!([
            { "functionResponse": { "id": "x", "name": "f", "response": { "result": "x" } } },
            { "functionResponse": { "id": "x", "name": "f", "response": { "result": "x_2" } } },
            { "functionResponse": { "name": "f", "response": { "result": "call_3" } } },
        ])
    );
    assert_eq!(body["toolConfig"], json!({ "includeServerSideToolInvocations": true }));
    assert_warned(&warnings, &[]);

    let (body, warnings) = send(OLD, &next).await;
    assert!(!body.to_string().contains("GOOGLE_SEARCH_WEB"));
    assert_warned(&warnings, &["provider-executed tools"]);
}

#[tokio::test]
async fn scattered_calls_and_results_become_one_turn_each_in_call_order() {
    let text = ToolOutput::text;
    let history = [call("a"), call("b"), result("b", text("B")), result("a", text("A"))];
    let next = after_hi(history.into_iter().chain([Message::user("More")]));
    let response =
        |text| json!({ "functionResponse": { "name": "f", "response": { "result": text } } });
    let mut expected = json!([
        { "role": "user", "parts": [{ "text": "Hi" }] },
        { "role": "model", "parts": [
            { "functionCall": { "name": "f", "args": { "id": "a" } } },
            { "functionCall": { "name": "f", "args": { "id": "b" } } },
        ] },
        { "role": "user", "parts": [response("A"), response("B")] },
        { "role": "user", "parts": [{ "text": "More" }] },
    ]);
    assert_eq!(send(OLD, &next).await.0["contents"], expected);
    expected[1]["parts"][0]["thoughtSignature"] = "skip_thought_signature_validator".into();
    assert_eq!(send(NEW, &next).await.0["contents"], expected);
}

#[tokio::test]
async fn calls_and_results_that_do_not_pair_are_refused_by_name() {
    let done = |id| result(id, ToolOutput::text(""));
    for (history, named) in [
        (vec![call("a"), call("b"), done("a")], "'b' to 'f' has no result"),
        (vec![call("a"), Message::user("Well?"), done("a")], "'a' to 'f' has no result"),
        (vec![call("a"), done("a"), done("a")], "'a' of 'f' answers no call"),
    ] {
        let error = try_send(NEW, &after_hi(history)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[tokio::test]
async fn every_output_becomes_an_object_that_gemini_cannot_misread() {
    for (output, response) in [
        (ToolOutput::json(json!(null)), json!({ "result": null })),
        (ToolOutput::json(json!({ "error": 0 })), json!({ "result": { "error": 0 } })),
        (ToolOutput::json(json!([{ "$ref": "#" }])), json!({ "result": r##"[{"$ref":"#"}]"## })),
        (ToolOutput::error_text("no"), json!({ "error": "no" })),
        (ToolOutput::error_json(json!([1])), json!({ "error": [1] })),
        (ToolOutput::denied(None), json!({ "error": "The call was denied and did not run." })),
    ] {
        let (body, _) = send(NEW, &after_hi([call("a"), result("a", output)])).await;
        assert_eq!(body["contents"][2]["parts"][0]["functionResponse"]["response"], response);
    }
}

#[tokio::test]
async fn a_tools_image_goes_inside_its_response_or_after_all_of_them() {
    let image = ToolOutput::content(vec![ToolContent::Media(File::new("image/png", "AAAA"))]);
    let next = after_hi([call("a"), result("a", image)]);
    let inline = json!({ "inlineData": { "mimeType": "image/png", "data": "AAAA" } });
    let turns = send(NEW, &next).await.0["contents"].take();
    assert_eq!(turns[2]["parts"][0]["functionResponse"]["parts"], json!([inline]));
    assert_eq!(turns[3], Value::Null);
    let turns = send(OLD, &next).await.0["contents"].take();
    let bare = json!({ "functionResponse": { "name": "f", "response": { "result": "" } } });
    assert_eq!(turns[2]["parts"], json!([bare]));
    assert_eq!(turns[3]["parts"][1], inline);
}

#[tokio::test]
async fn files_go_inline_by_link_or_as_text() {
    let message = Message::user(File::new("application/pdf", "AAAA"))
        .with(File::new("video/mp4", "https://video.test/1"))
        .with(File::from_bytes("application/json", "{}").with_filename("a.json"));
    assert_eq!(
        send(NEW, &CallOptions::from_messages([message])).await.0["contents"][0]["parts"],
        json!([
            { "inlineData": { "mimeType": "application/pdf", "data": "AAAA" } },
            { "fileData": { "mimeType": "video/mp4", "fileUri": "https://video.test/1" } },
            { "text": "File a.json:\n{}" },
        ])
    );
}

#[tokio::test]
async fn what_another_provider_left_is_ignored_and_empty_turns_go() {
    let mut search = ToolCall::new("s", "web_search", json!({}));
    search.provider_executed = true;
    search.provider_options = Metadata::new().with("other", "part", "toolCall");
    let foreign = Message::new(Role::Assistant, [Content::from(""), search.into()]);
    let (body, warnings) = send(NEW, &after_hi([foreign])).await;
    assert_eq!(body, json!({ "contents": [{ "role": "user", "parts": [{ "text": "Hi" }] }] }));
    assert_warned(&warnings, &["provider-executed tools"]);
    let error = try_send(NEW, &CallOptions::new("")).await.unwrap_err();
    assert!(error.to_string().contains("the prompt is empty"), "{error}");
}

#[tokio::test]
async fn system_text_gathers_at_the_start_or_for_gemma_in_the_first_turn() {
    let mut call = CallOptions::from_messages([Message::system("A"), Message::user("Hi")]);
    let (body, _) = send("gemma-3-27b-it", &call).await;
    let parts = json!([{ "text": "A" }, { "text": "\n\n" }, { "text": "Hi" }]);
    assert_eq!(body, json!({ "contents": [{ "role": "user", "parts": parts }] }));
    call.prompt.push(Message::system("B"));
    let (body, warnings) = send(NEW, &call).await;
    let parts = json!([{ "text": "A" }, { "text": "\n\n" }, { "text": "B" }]);
    assert_eq!(body["systemInstruction"]["parts"], parts);
    assert_warned(&warnings, &["system messages"]);
}
