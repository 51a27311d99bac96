use futures::StreamExt;
use lariat_anthropic::provider_core::{Finish, Usage};
use lariat_anthropic::{ErrorKind, LanguageModel, StreamPart};
use lariat_testkit::Conformance;

use super::*;

async fn reply(response: Response) -> Reply {
    exchange(CLAUDE, &CallOptions::new("Hi"), response).await.0
}

#[tokio::test]
async fn it_passes_the_conformance_suite() {
    let blocks = [thought(0, "Hm", "s"), text(1, "Olá ☃"), tool_use(2, "add", r#"{"a":1}"#)];
    let report = Conformance::over_http(answer(&blocks, "tool_use"), |target| {
        Ok(Anthropic::new(settings(target))?.model(CLAUDE))
    });
    let report = report.run().await;
    assert!(report.is_ok() && report.skipped().is_empty(), "{report}");
}

fn settings(target: &lariat_testkit::Target) -> Settings {
    Settings::new()
        .base_url(&target.base_url)
        .api_key(&target.api_key)
        .max_event_size(target.max_event_size)
        .response_timeout(target.timeout)
        .idle_timeout(target.timeout)
}

#[tokio::test]
async fn usage_sums_the_cache_and_takes_the_latest_of_each_counter() {
    let reply = reply(answer(&[], "end_turn")).await;
    let expected = json!({
        "inputTokens": { "total": 100, "noCache": 5, "cacheRead": 90, "cacheWrite": 5 },
        "outputTokens": { "total": 7 },
    });
    assert_eq!(json!(reply.usage), expected);
    assert_eq!(reply.response.id.as_deref(), Some("m1"));
}

#[tokio::test]
async fn no_odd_usage_figure_fails_an_answer() {
    let with_usage = |usage: Value| {
        let mut events = events(&[text(0, "a")], "end_turn");
        events[0]["message"]["usage"] = usage.clone();
        events[4]["usage"] = usage;
        reply(Response::sse(events))
    };
    for odd in [json!(-3), json!(1.5), json!("many"), json!([true]), json!({ "n": 1 }), json!(1e30)]
    {
        let usage = json!({
            "input_tokens": 5.0, "output_tokens": odd, "output_tokens_details": odd, "iterations": odd,
        });
        let reply = with_usage(usage).await;
        assert_eq!((&*reply.text(), reply.usage), ("a", Usage::new(5, None)), "{odd}");
        assert_eq!(with_usage(odd).await.usage, Usage::default());
    }
}

#[tokio::test]
async fn a_message_that_is_whole_at_its_start_counts() {
    let caller = json!({ "type": "code_execution_20250825", "tool_id": "s1" });
    let content = json!([
        { "type": "text", "text": "Rolling", "citations": [{ "url": "https://a.test" }] },
        { "type": "tool_use", "id": "t1", "name": "roll", "input": { "sides": 6 }, "caller": caller },
    ]);
    let message =
        json!({ "content": content, "stop_reason": "tool_use", "container": { "id": "box" } });
    let start = json!({ "type": "message_start", "message": message });
    let reply = reply(Response::sse([start, json!({ "type": "message_stop" })])).await;
    assert_eq!((&*reply.text(), reply.sources.len()), ("Rolling", 1));
    assert_eq!(reply.tool_calls[0].input, r#"{"sides":6}"#);
    assert_eq!(json!(reply.finish_reason), json!({ "unified": "tool-calls", "raw": "tool_use" }));
    let container = reply.message.provider_options().get("anthropic", "container");
    assert_eq!(container, Some(&json!({ "id": "box" })));
}

#[tokio::test]
async fn an_events_name_stands_in_for_a_missing_type() {
    let body: String = events(&[text(0, "a")], "end_turn")
        .into_iter()
        .map(|mut event| {
            let kind = event.as_object_mut().unwrap().remove("type").unwrap();
            format!("event: {}\ndata: {event}\n\n", kind.as_str().unwrap())
        })
        .collect();
    assert_eq!(reply(Response::new(body)).await.text(), "a");
}

#[tokio::test]
async fn a_call_that_closes_before_max_tokens_is_still_incomplete() {
    for cut in [r#"{"city":"Os"#, ""] {
        let blocks = [tool_use(0, "a", ""), tool_use(1, "b", "{}"), tool_use(2, "c", cut)];
        let reply = reply(answer(&blocks, "max_tokens")).await;
        let calls: Vec<_> = reply.tool_calls.iter().map(|c| (&*c.input, c.incomplete)).collect();
        assert_eq!(calls, [("{}", false), ("{}", false), (cut, true)]);
        assert_eq!(reply.finish_reason.unified, Finish::Length);
    }
}

#[tokio::test]
async fn a_broken_call_is_incomplete_unless_another_call_follows_it() {
    for (input, next, is_incomplete) in [
        (r#"{"city"#, block(1, json!({ "type": "hologram" }), &[]), true),
        (r#"{"city"#, text(1, "So"), true),
        (r#"{"city"#, tool_use(1, "b", "{}"), false),
        ("", text(1, "So"), false),
    ] {
        let reply = reply(answer(&[tool_use(0, "a", input), next], "max_tokens")).await;
        assert_eq!(reply.tool_calls[0].incomplete, is_incomplete, "{reply:?}");
    }
}

#[tokio::test]
async fn a_call_without_arguments_has_an_empty_object() {
    let reply = reply(answer(&[tool_use(0, "now", "")], "tool_use")).await;
    assert_eq!((&*reply.tool_calls[0].input, reply.tool_calls[0].incomplete), ("{}", false));
}

#[tokio::test]
async fn a_whole_call_comes_out_as_soon_as_its_block_closes() {
    let mut call = CallOptions::new("Hi");
    call.tools = vec![tool("weather"), ToolSpec::new("now", "", json!({ "type": "object" }))];
    for (name, input) in [("weather", r#"{"city":"Oslo"}"#), ("now", "")] {
        let cut_after = Response::sse(tool_use(0, name, input)).then_cut();
        let server = ReplayServer::start([cut_after]).await.unwrap();
        let response = anthropic(&server).model(CLAUDE).do_stream(&call).await.unwrap();
        let parts: Vec<_> = response.stream.collect().await;
        assert!(matches!(parts[..], [.., Ok(StreamPart::ToolCall(_)), Err(_)]), "{parts:?}");
    }
}

#[tokio::test]
async fn blocks_that_all_close_at_the_end_keep_their_order() {
    let blocks =
        [thought(0, "Hm", ""), text(1, "So"), tool_use(2, "a", "{}"), tool_use(3, "b", "{}")];
    let (stops, rest) =
        blocks.concat().into_iter().partition(|e| e["type"] == "content_block_stop");
    let reply = reply(answer(&[rest, stops], "tool_use")).await;
    let kinds: Vec<_> = reply.message.content().iter().map(|content| content.kind()).collect();
    assert_eq!(kinds, ["reasoning", "text", "tool-call", "tool-call"]);
}

#[tokio::test]
async fn unknown_events_blocks_and_deltas_are_skipped() {
    let novel = block(0, json!({ "type": "hologram" }), &[("hologram_delta", "text", "x".into())]);
    let blocks = [vec![json!({ "type": "ping" }), json!({ "type": "news" })], novel, text(1, "a")];
    assert_eq!(reply(answer(&blocks, "end_turn")).await.text(), "a");
}

#[tokio::test]
async fn a_stream_that_fails_gives_the_kind_and_the_usage_so_far() {
    let overloaded =
        json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Busy" } });
    let opening = events(&[text(0, "a")], "end_turn")[..4].to_vec();
    for (events, kind, input) in [
        (vec![overloaded.clone()], ErrorKind::Overloaded, None),
        ([opening.clone(), vec![overloaded]].concat(), ErrorKind::Overloaded, Some(100)),
        (opening, ErrorKind::Truncated, Some(100)),
        (vec![json!({ "choices": [] })], ErrorKind::Protocol, None),
    ] {
        let server = ReplayServer::start([Response::sse(events)]).await.unwrap();
        let model = anthropic(&server).model(CLAUDE);
        let error = model.generate(&CallOptions::new("Hi")).await.unwrap_err();
        assert_eq!((error.kind(), error.usage().input_tokens.total), (kind, input));
        assert_eq!(error.is_retryable(), kind != ErrorKind::Protocol);
    }
}

#[tokio::test]
async fn a_failure_after_an_mcp_call_is_not_retryable_as_one_after_a_search_is() {
    for (kind, retryable) in [("mcp_tool_use", false), ("server_tool_use", true)] {
        let mut events =
            block(0, json!({"type": kind, "id": "c", "name": "act", "input": {}}), &[]);
        events.push(
            json!({"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}),
        );
        let server = ReplayServer::start([Response::sse(events)]).await.unwrap();
        let error =
            anthropic(&server).model(CLAUDE).generate(&CallOptions::new("Hi")).await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (ErrorKind::Overloaded, retryable));
    }
}
