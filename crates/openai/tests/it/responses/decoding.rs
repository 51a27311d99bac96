use lariat_openai::provider_core::{Content, Finish};

use super::*;

#[tokio::test]
async fn deltas_are_matched_by_index_when_ids_keep_changing() {
    let at = |name: &str, index: u8, id: &str, delta: &str| {
        event(name, json!({ "output_index": index, "item_id": id, "delta": delta }))
    };
    let item =
        |name: &str, index: u8, item| event(name, json!({ "output_index": index, "item": item }));
    let events = [
        item("output_item.added", 0, message("1", "")),
        at("output_text.delta", 0, "2", "He"),
        event("novel.delta", json!({ "delta": { "not": "text" }, "item_id": 7 })),
        at("output_text.delta", 0, "3", "llo"),
        item("output_item.done", 0, message("4", "Hello")),
        item("output_item.added", 1, function_call("a", "")),
        item("output_item.added", 2, function_call("b", "")),
        at("function_call_arguments.delta", 1, "5", "{ \"n\":"),
        at("function_call_arguments.delta", 2, "6", "{}"),
        item("output_item.done", 1, function_call("a", "{\"n\":1}")),
        item("output_item.done", 2, function_call("b", "")),
        completed(),
    ];
    let reply = decoded(MODEL, Response::sse(events)).await;
    let inputs: Vec<_> = reply.tool_calls.iter().map(|call| &*call.input).collect();
    assert_eq!((&*reply.text(), &inputs[..]), ("Hello", &["{\"n\":1}", "{}"][..]));
    assert_eq!((reply.finish_reason.unified, reply.usage.total()), (Finish::ToolCalls, Some(25)));
}

#[tokio::test]
async fn output_that_comes_only_in_the_last_event_counts() {
    let response = json!({ "output": [message("1", "Hello"), function_call("a", "{}")] });
    let last = event("completed", json!({ "response": response }));
    let reply = decoded(MODEL, Response::sse([last])).await;
    assert_eq!((&*reply.text(), reply.tool_calls.len()), ("Hello", 1));
}

#[tokio::test]
async fn a_call_that_is_sent_again_is_one_call() {
    let calls = ["{\"n\":1}", "{ \"n\": 1 }", "{\"n\":2}"].map(|input| function_call("a", input));
    let mut events = events_of(&calls);
    events.extend([events[2].clone(), completed()]);
    let reply = decoded(MODEL, Response::sse(events)).await;
    let inputs: Vec<_> = reply.tool_calls.iter().map(|call| &*call.input).collect();
    assert_eq!(inputs, ["{\"n\":1}", "{\"n\":2}"]);
}

#[tokio::test]
async fn an_incomplete_response_never_starts_its_calls() {
    let cut = with(function_call("a", "{\"n\":"), "status", "incomplete");
    for (name, why, item, expected) in [
        ("incomplete", "max_output_tokens", cut.clone(), Finish::Length),
        ("completed", "max_output_tokens", cut, Finish::Length),
        ("incomplete", "content_filter", function_call("a", "{}"), Finish::ContentFilter),
        ("incomplete", "novel", function_call("a", "{}"), Finish::Error),
        ("incomplete", "novel", message("1", "Hel"), Finish::Other),
    ] {
        let response = json!({ "status": "incomplete", "incomplete_details": { "reason": why } });
        let is_cut = item["status"] == "incomplete";
        let events =
            events_of(&[item]).into_iter().chain([event(name, json!({ "response": response }))]);
        let reply = decoded(MODEL, Response::sse(events)).await;
        let reason = &reply.finish_reason;
        assert_eq!((reason.unified, reason.raw.as_deref()), (expected, Some(why)));
        assert!(reply.tool_calls.iter().all(|call| call.incomplete == is_cut));
    }
}

#[tokio::test]
async fn a_local_server_that_completes_at_the_limit_was_cut() {
    for (limit, expected) in [(20, (Finish::Length, true)), (21, (Finish::ToolCalls, false))] {
        let mut call = CallOptions::new("Hi");
        call.max_output_tokens = Some(limit);
        let reply =
            try_ask("granite", &call, output(&[function_call("a", "{\"n\":")])).await.0.unwrap();
        assert_eq!((reply.finish_reason.unified, reply.tool_calls[0].incomplete), expected);
    }
}

#[tokio::test]
async fn every_form_of_failure_is_an_error_of_its_kind() {
    use ErrorKind as K;
    let error = |code: &str| json!({ "code": code, "message": "no" });
    let ending = |name, code| {
        event(name, json!({ "response": { "status": "failed", "error": error(code) } }))
    };
    let after_text = |last| [events_of(&[message("1", "Hel")]), vec![last]].concat();
    for (events, kind) in [
        (after_text(with(error("rate_limit_exceeded"), "type", "error")), K::RateLimit),
        (after_text(json!({ "type": "error", "error": error("insufficient_quota") })), K::Quota),
        (after_text(ending("failed", "context_length_exceeded")), K::ContextOverflow),
        (after_text(ending("failed", "image_too_large")), K::InvalidRequest),
        (after_text(ending("completed", "server_error")), K::Server),
        (after_text(event("failed", json!({}))), K::Server),
        (after_text("[DONE]".into()), K::Truncated),
        (chunks(&[], "stop"), K::Protocol),
        (vec![json!({ "type": "message_start" })], K::Protocol),
    ] {
        let (reply, _) =
            try_ask(MODEL, &CallOptions::new("Hi"), Response::sse(events.clone())).await;
        assert_eq!(reply.unwrap_err().kind(), kind, "{:?}", events.last());
    }
}

#[tokio::test]
async fn a_stream_that_breaks_after_a_remote_mcp_call_is_not_retried() {
    let events = events_of(&[json!({ "type": "mcp_call", "id": "mcp_1", "name": "edit" })]);
    let error = try_ask(MODEL, &CallOptions::new("Hi"), Response::sse(events)).await.0.unwrap_err();
    assert!(error.may_have_effects() && !error.is_retryable(), "{error:?}");
}

#[tokio::test]
async fn openais_own_tools_give_calls_results_files_and_sources() {
    let file = json!({ "type": "file_citation", "file_id": "file_1", "filename": "a.pdf" });
    let page = json!({ "type": "url_citation", "url": "https://example.com", "title": "A page" });
    let mut cited = message("1", "So");
    cited["content"][0]["annotations"] = json!([page, file, file]);
    let items = [
        json!({ "type": "web_search_call", "id": "ws", "status": "completed", "action": { "query": "q" } }),
        json!({ "type": "file_search_call", "id": "fs", "status": "failed", "queries": ["q"] }),
        json!({ "type": "code_interpreter_call", "id": "ci", "code": "1", "outputs": [{ "logs": "1" }] }),
        json!({ "type": "mcp_list_tools", "id": "ml", "server_label": "wiki", "tools": [] }),
        json!({ "type": "mcp_call", "id": "mc", "server_label": "wiki", "name": "read", "arguments": "{}", "output": "text" }),
        json!({ "type": "image_generation_call", "id": "ig", "result": "AAAA", "output_format": "webp" }),
        cited,
    ];
    let reply = decoded(MODEL, output(&items)).await;
    let outline = reply.message.content().iter().map(|content| match content {
        Content::ToolCall(call) => json!([call.tool_name, call.input]),
        Content::ToolResult(result) => json!([result.output.is_error(), result.output.to_text()]),
        Content::File(file) => json!(file.media_type),
        other => json!(other.kind()),
    });
    let expected = json!([
        ["web_search", { "action": { "query": "q" } }], [false, "{\"status\":\"completed\"}"],
        ["file_search", { "queries": ["q"] }], [true, "{\"status\":\"failed\"}"],
        ["code_interpreter", { "code": "1" }], [false, "{\"outputs\":[{\"logs\":\"1\"}]}"],
        ["wiki.read", {}], [false, "\"text\""],
        ["image_generation", {}], [false, "{}"], "image/webp",
        "text",
    ]);
    assert_eq!(outline.collect::<Value>(), expected);
    assert_eq!((reply.tool_calls.len(), reply.finish_reason.unified), (0, Finish::Stop));
    let titles: Vec<_> =
        reply.sources.iter().map(|source| json!(source)["title"].clone()).collect();
    assert_eq!(titles, ["A page", "a.pdf"]);
}

#[tokio::test]
async fn a_request_for_approval_follows_its_call() {
    let server = ReplayServer::start([output(&[approval_request()])]).await.unwrap();
    let response = model(MODEL, &server).stream("Hi").await.unwrap();
    let parts: Vec<_> = futures::TryStreamExt::try_collect(response.stream).await.unwrap();
    let [
        ..,
        StreamPart::ToolCall(call),
        StreamPart::ToolApprovalRequest { approval_id, tool_call_id, .. },
        _,
    ] = &parts[..]
    else {
        panic!("{parts:?}")
    };
    assert!(call.provider_executed && *tool_call_id == call.tool_call_id);
    assert_eq!(
        [approval_id, &call.tool_name, &call.input],
        ["mcpr_1", "wiki.edit", "{\"page\":1}"]
    );
}
