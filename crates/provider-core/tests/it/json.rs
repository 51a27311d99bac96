use std::time::Duration;

use super::*;

#[tokio::test]
async fn every_part_has_its_v3_shape_and_reads_back() {
    let mut out = PartWriter::new(vec![
        Warning::unsupported("topK", "no"),
        Warning::compatibility("seed", "cut"),
        Warning::other("hm"),
    ]);
    out.response_metadata(ResponseMetadata::new(Some("r".into()), Some("m".into())));
    out.reasoning("Hm");
    out.end_reasoning(Metadata::new().with("p", "signature", "s"));
    out.text("Hi");
    let mut call = RawToolCall::new("c", "f", "{}");
    (call.provider_executed, call.dynamic) = (true, true);
    let handle = out.start_tool_call(call);
    out.end_tool_call(handle);
    out.tool_approval_request("a", "c");
    let mut result = ProviderToolResult::new("c", "f", json!(1));
    (result.is_error, result.preliminary) = (true, true);
    out.tool_result(result);
    out.file("image/png", "AAAA", Metadata::new());
    out.source(Source::url("https://a.test", None));
    out.source(Source::document("text/plain", "Notes", Some("n.txt".into())));
    out.raw(json!([1]));
    let usage = Usage::new(10, 5).with_cache(Some(3), Some(2)).with_reasoning(Some(1));
    out.finish(FinishReason::new(Finish::ContentFilter, Some("SAFETY".into())), usage);
    let expected = json!([
        { "type": "stream-start", "warnings": [
            { "type": "unsupported", "feature": "topK", "details": "no" },
            { "type": "compatibility", "feature": "seed", "details": "cut" },
            { "type": "other", "message": "hm" },
        ] },
        { "type": "response-metadata", "id": "r", "modelId": "m" },
        { "type": "reasoning-start", "id": "block_1" },
        { "type": "reasoning-delta", "id": "block_1", "delta": "Hm" },
        { "type": "reasoning-end", "id": "block_1", "providerMetadata": { "p": { "signature": "s" } } },
        { "type": "text-start", "id": "block_2" },
        { "type": "text-delta", "id": "block_2", "delta": "Hi" },
        { "type": "text-end", "id": "block_2" },
        { "type": "tool-input-start", "id": "c", "toolName": "f", "providerExecuted": true, "dynamic": true },
        { "type": "tool-input-delta", "id": "c", "delta": "{}" },
        { "type": "tool-input-end", "id": "c" },
        { "type": "tool-call", "toolCallId": "c", "toolName": "f", "input": "{}", "providerExecuted": true, "dynamic": true },
        { "type": "tool-approval-request", "approvalId": "a", "toolCallId": "c" },
        { "type": "tool-result", "toolCallId": "c", "toolName": "f", "result": 1, "isError": true, "preliminary": true },
        { "type": "file", "mediaType": "image/png", "data": "AAAA" },
        { "type": "source", "sourceType": "url", "id": "source_3", "url": "https://a.test" },
        { "type": "source", "sourceType": "document", "id": "source_4", "mediaType": "text/plain", "title": "Notes", "filename": "n.txt" },
        { "type": "raw", "rawValue": [1] },
        { "type": "finish", "finishReason": { "unified": "content-filter", "raw": "SAFETY" }, "usage": {
            "inputTokens": { "total": 10, "noCache": 5, "cacheRead": 3, "cacheWrite": 2 },
            "outputTokens": { "total": 5, "text": 4, "reasoning": 1 },
        } },
    ]);
    assert_eq!(json!(items(out.into_response()).await), expected);
    assert_eq!(
        json!(serde_json::from_value::<Vec<StreamPart>>(expected.clone()).unwrap()),
        expected
    );
}

#[test]
fn every_message_has_its_v3_shape_and_reads_back() {
    let outputs = [
        ToolOutput::text("t"),
        ToolOutput::json(json!(null)),
        ToolOutput::error_text("e"),
        ToolOutput::error_json(json!(1)),
        ToolOutput::denied(None),
        ToolOutput::content(vec![
            ToolContent::text("t"),
            ToolContent::Media(File::new("image/png", "AAAA")),
        ]),
    ];
    let messages = vec![
        Message::system("Be brief"),
        Message::user("Hi").with(File::new("image/png", "https://a.test/i").with_filename("i")),
        Message::assistant(Content::reasoning("Hm"))
            .with(ToolCall::new("c", "f", json!({ "n": 1 })))
            .with_provider_options(Metadata::new().with("p", "session", 1)),
        Message::tool(outputs.map(|output| ToolResult::new("c", "f", output)))
            .with(Content::approval_response("a", false, None)),
    ];
    let result = |output| json!({ "type": "tool-result", "toolCallId": "c", "toolName": "f", "output": output });
    let expected = json!([
        { "role": "system", "content": "Be brief" },
        { "role": "user", "content": [
            { "type": "text", "text": "Hi" },
            { "type": "file", "mediaType": "image/png", "data": "https://a.test/i", "filename": "i" },
        ] },
        { "role": "assistant", "providerOptions": { "p": { "session": 1 } }, "content": [
            { "type": "reasoning", "text": "Hm" },
            { "type": "tool-call", "toolCallId": "c", "toolName": "f", "input": { "n": 1 } },
        ] },
        { "role": "tool", "content": [
            result(json!({ "type": "text", "value": "t" })),
            result(json!({ "type": "json", "value": null })),
            result(json!({ "type": "error-text", "value": "e" })),
            result(json!({ "type": "error-json", "value": 1 })),
            result(json!({ "type": "execution-denied" })),
            result(json!({ "type": "content", "value": [
                { "type": "text", "text": "t" },
                { "type": "media", "mediaType": "image/png", "data": "AAAA" },
            ] })),
            { "type": "tool-approval-response", "approvalId": "a", "approved": false },
        ] },
    ]);
    assert_eq!(json!(messages), expected);
    assert_eq!(serde_json::from_str::<Vec<Message>>(&expected.to_string()).unwrap(), messages);
}

#[test]
fn a_message_of_the_wrong_shape_says_what_is_wanted() {
    let error =
        serde_json::from_value::<Message>(json!({ "role": "user", "content": 1 })).unwrap_err();
    assert!(error.to_string().contains("a string or a list of V3 parts"), "{error}");
}

#[test]
fn unknown_usage_is_absent() {
    assert_eq!(
        json!(Usage::new(None, 0)),
        json!({ "inputTokens": {}, "outputTokens": { "total": 0 } })
    );
}

#[test]
fn an_error_reads_back_whole() {
    let error = Error::new(ErrorKind::RateLimit, "slow down")
        .with_status(429)
        .with_retry_after(Duration::from_secs(2));
    let expected = json!({
        "kind": "rate-limit", "message": "slow down", "retryable": true, "status": 429, "retryAfterMs": 2000,
    });
    assert_eq!(json!(error), expected);
    assert_eq!(serde_json::from_value::<Error>(expected).unwrap(), error);
}

#[test]
fn arguments_too_deep_to_read_back_from_a_message_are_refused() {
    let nested = |levels: usize| {
        let (open, close) = ("[".repeat(levels - 1), "]".repeat(levels - 1));
        RawToolCall::new("c", "f", format!(r#"{{"text":"\"{open}\\","a":{open}{close}}}"#))
    };
    assert!(nested(100).parse_input().is_ok());
    for levels in [101, 127, 500] {
        assert!(nested(levels).parse_input().unwrap_err().to_string().contains("deeper than 100"));
        let message = Message::assistant(Content::ToolCall((&nested(levels)).into()));
        assert_eq!(serde_json::from_str::<Message>(&json!(message).to_string()).unwrap(), message);
    }
}

#[test]
fn a_tool_is_written_as_a_function_and_counts_and_reasons_as_words() {
    let spec = ToolSpec::new("f", "Does", json!({"type": "object"}));
    let expected = json!({"type": "function", "name": "f", "description": "Does", "inputSchema": {"type": "object"}});
    assert_eq!(json!(spec), expected);
    let (usage, reason) = (Usage::new(12, None), FinishReason::from(Finish::ToolCalls));
    assert_eq!(
        format!("{usage}; {reason}; {}", ErrorKind::RateLimit),
        "12 tokens in, ? out; tool-calls; rate-limit"
    );
}
