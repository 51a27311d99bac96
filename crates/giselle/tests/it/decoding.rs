use lariat_giselle::form::{SNAPSHOT_TOOL, SnapshotInput};
use lariat_giselle::provider_core::{Content, Finish, ToolOutput, Usage};
use lariat_giselle::{ErrorKind, GiselleArtifact};

use super::*;

fn texts(reply: &Reply) -> Vec<&str> {
    let blocks = reply.message.content().iter().filter_map(|content| match content {
        Content::Text(block) => Some(block.text.as_str()),
        _ => None,
    });
    blocks.collect()
}

fn kinds(reply: &Reply) -> Vec<&str> {
    reply.message.content().iter().map(Content::kind).collect()
}

#[tokio::test]
async fn a_gemini_answer_has_no_echo_and_reports_its_model_and_usage() {
    let echo = json!({ "type": "message", "role": "user", "content": "Hi" });
    let noise = stderr("Error: harmless");
    let reply = answer([
        sandbox(),
        gemini_init("a"),
        echo,
        delta("Hé"),
        noise,
        delta("llo"),
        success(),
        exit(),
    ])
    .await
    .unwrap();
    assert_eq!(texts(&reply), ["Héllo"]);
    assert_eq!(reply.finish_reason.unified, Finish::Stop);
    assert_eq!(reply.usage, Usage::new(50, 7).with_cache(Some(8), None));
    assert_eq!(reply.response.model_id.as_deref(), Some("flash"));
    assert_eq!(reply.message.provider_options().get_str("giselle", "snapshotId"), Some("after"));
}

#[tokio::test]
async fn a_whole_copy_adds_only_what_the_deltas_lacked() {
    for (events, expected) in [
        (vec![delta("a"), delta("b"), whole("ab")], vec!["ab"]),
        (vec![delta("a"), whole("ab")], vec!["ab"]),
        (vec![delta("a"), whole("a"), delta("a"), whole("a")], vec!["a", "a"]),
        (vec![whole("a"), whole("a")], vec!["a", "a"]),
        (vec![delta("a"), whole("b")], vec!["a", "b"]),
    ] {
        let reply = answer(events.into_iter().chain([exit()])).await.unwrap();
        assert_eq!((texts(&reply), reply.usage), (expected, Usage::default()));
    }
}

#[tokio::test]
async fn lines_that_are_not_events_are_passed_over() {
    let body = format!(
        "Loaded.\n\n[1]\n{{\"type\":\"new\",\"content\":7}}\n{}\r\n{{oops\n{}",
        whole("ok"),
        exit()
    );
    let (model, _server) = serve([Response::new(body)]).await;
    assert_eq!(model.generate(&CallOptions::new("Hi")).await.unwrap().text(), "ok");
}

#[tokio::test]
async fn another_protocol_or_a_misshapen_event_is_a_protocol_error() {
    let no_id = json!({ "type": "snapshot_request" });
    for events in [vec![json!({ "choices": [] })], vec![sandbox(), no_id]] {
        assert_eq!(answer(events).await.unwrap_err().kind(), ErrorKind::Protocol);
    }
}

#[tokio::test]
async fn the_agents_own_tools_keep_their_whole_output_and_always_get_a_result() {
    let long = "line\n".repeat(10_000);
    let failed = json!({ "type": "tool_result", "tool_id": "2", "status": "error", "error": { "message": "gone" } });
    let calls = [tool_use("1", "shell"), tool_use("2", "read"), tool_use("3", "lost")];
    let reply =
        answer(calls.into_iter().chain([failed, tool_result("1", &long), success(), exit()]))
            .await
            .unwrap();
    assert_eq!((reply.finish_reason.unified, reply.tool_calls.len()), (Finish::Stop, 0));
    let results: Vec<_> = reply.message.tool_results().collect();
    let outline: Vec<_> =
        results.iter().map(|result| (&*result.tool_name, result.output.is_error())).collect();
    assert_eq!(outline, [("read", true), ("shell", false), ("lost", true)]);
    assert!(results[0].output.to_text().contains("gone"));
    assert_eq!(results[1].output, ToolOutput::json(long.into()));
}

#[tokio::test]
async fn an_announced_form_tool_and_its_request_are_one_call_with_a_deadline() {
    let announced = tool_use("m1", "mcp_browser_tool_relay_getFormSnapshot");
    let reply = answer([sandbox(), announced, ask_for_snapshot()]).await.unwrap();
    assert_eq!(
        (kinds(&reply), reply.finish_reason.unified),
        (vec!["tool-call"], Finish::ToolCalls)
    );
    let call = &reply.tool_calls[0];
    assert_eq!((&*call.tool_call_id, &*call.tool_name), ("r1", SNAPSHOT_TOOL));
    assert_eq!(call.input, r#"{"instruction":"look"}"#);
    assert_eq!(serde_json::from_str::<SnapshotInput>(&call.input).unwrap().instruction, "look");
    assert_eq!(call.provider_metadata.get("giselle", "deadlineMs"), Some(&json!(20_000)));
}

#[tokio::test]
async fn a_form_tool_that_never_reaches_the_client_shows_as_the_agents_own() {
    let announced = tool_use("m1", "mcp_browser_tool_relay_getFormSnapshot");
    let reply =
        answer([announced, tool_result("m1", "no browser"), success(), exit()]).await.unwrap();
    assert_eq!((kinds(&reply), reply.tool_calls.len()), (vec!["tool-call", "tool-result"], 0));
}

#[tokio::test]
async fn every_way_to_fail_is_an_error_that_forbids_a_retry() {
    use ErrorKind::{Server, Truncated};
    let verdict = json!({ "type": "result", "status": "error", "error": { "message": "quota" } });
    let limit = json!({ "type": "error", "severity": "error", "message": "too many turns" });
    let codex_error = stderr(r#"{"error":{"message":"bad model"}}"#);
    for (events, kind, words) in [
        (vec![gemini_init("a"), verdict.clone(), exit()], Server, "quota"),
        (vec![gemini_init("a"), verdict], Server, "quota"),
        (vec![delta("a"), limit, success(), exit()], Server, "too many turns"),
        (
            vec![gemini_init("a"), delta("a"), stderr("out of memory"), exit()],
            Server,
            "out of memory",
        ),
        (vec![sandbox(), stderr("not signed in"), exit()], Server, "not signed in"),
        (vec![sandbox(), whole("a"), codex_error, exit()], Server, "bad model"),
        (vec![stderr("[error] no such snapshot")], Server, "no such snapshot"),
        (vec![json!({ "ok": false, "message": "broke" })], Server, "broke"),
        (vec![stderr("[error] the agent's own"), delta("a")], Truncated, "may already have acted"),
        (vec![delta("a"), success()], Truncated, "cut off"),
    ] {
        let error = answer(events).await.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(words), "{words}: {error:?}");
        assert!(error.may_have_effects() && !error.is_retryable(), "{error}");
    }
}

#[tokio::test]
async fn a_failure_keeps_the_usage() {
    let error = answer([success(), stderr("[error] cannot save")]).await.unwrap_err();
    assert_eq!(error.usage().total(), Some(57));
}

#[tokio::test]
async fn warnings_and_passing_errors_do_not_fail_a_run() {
    let warning = json!({ "type": "error", "severity": "warning", "message": "a loop" });
    let passing = stderr(r#"{"error":"reconnecting"}"#);
    let reply = answer([sandbox(), stderr("[error] minor"), passing, warning, whole("a"), exit()])
        .await
        .unwrap();
    assert_eq!(
        reply.message.provider_options().get("giselle", "warnings"),
        Some(&json!(["a loop"]))
    );
}

#[tokio::test]
async fn artifacts_are_listed_and_can_be_downloaded() {
    let file =
        json!({ "type": "artifact", "path": "./artifacts/a&b.csv", "mime_type": "text/csv" });
    let (model, server) =
        serve([Response::ndjson([whole("a"), file, exit()]), Response::new([0, 255])]).await;
    let mut call = CallOptions::new("Hi");
    call.provider_options.insert("giselle", "sessionId", "c");
    let reply = model.generate(&call).await.unwrap();
    let artifact = GiselleArtifact::from_source(&reply.sources[0]).unwrap();
    assert_eq!(GiselleArtifact::all_in(&reply.message), std::slice::from_ref(&artifact));
    assert_eq!((&*artifact.label, &*artifact.media_type), ("a&b.csv", "text/csv"));
    assert_eq!(
        artifact.url,
        format!("{}/files?chat_id=c&path=%2E%2Fartifacts%2Fa%26b%2Ecsv&download=1", server.url())
    );
    assert_eq!(model.download(&artifact).await.unwrap(), [0, 255]);
    assert_eq!(server.requests()[1].path, "/files?chat_id=c&path=.%2Fartifacts%2Fa%26b.csv");
}

#[tokio::test]
async fn the_relay_token_is_in_no_part_or_error() {
    let token = "relay-0123456789";
    let relay = json!({ "type": "relay.session", "token": token });
    let leak = format!("TOKEN={token}");
    let mut call = CallOptions::new("Hi");
    call.include_raw_chunks = true;
    let leaky = [
        relay.clone(),
        sandbox(),
        tool_use("1", "env"),
        tool_result("1", &leak),
        delta(&leak),
        stderr(&format!("[error] {leak}")),
    ];
    let shown = format!("{:?}", parts(Response::ndjson(leaky), &call).await);
    assert!(!shown.contains(token) && shown.contains("sandbox_id"), "{shown}");
    assert_eq!(shown.matches("TOKEN=[redacted]").count(), 3, "{shown}");
    let broken = relay.to_string().replace('}', ",");
    let misshapen = json!({ "type": "relay.session", "token": [token] }).to_string();
    for body in [broken.clone(), broken + "\n", misshapen] {
        let shown = format!("{:?}", parts(Response::new(body), &call).await);
        assert!(!shown.contains(token), "{shown}");
    }
}

#[tokio::test]
async fn an_odd_token_count_is_unknown() {
    let mut result = success();
    result["stats"]["output_tokens"] = (-3).into();
    let reply = answer([delta("a"), result, exit()]).await.unwrap();
    assert_eq!((reply.usage.input_tokens.total, reply.usage.output_tokens.total), (Some(50), None));
}

#[tokio::test]
async fn a_full_context_is_named_for_either_agent() {
    let too_many = "The input token count (9) exceeds the maximum number of tokens allowed (8).";
    let gemini = json!({ "type": "result", "status": "error", "error": { "message": too_many } });
    let codex = json!({ "error": { "message": "Your input exceeds the context window." } });
    for failure in [gemini, stderr(&codex.to_string())] {
        let error = answer([sandbox(), failure, exit()]).await.unwrap_err();
        assert_eq!(error.kind(), lariat_giselle::ErrorKind::ContextOverflow, "{error}");
        assert!(error.may_have_effects());
    }
}
