use lariat_anthropic::provider_core::Finish;

use super::*;

async fn reply(response: Response) -> Reply {
    exchange(CLAUDE, &CallOptions::new("Hi"), response).await.0
}

#[tokio::test]
async fn each_stop_reason_is_mapped_and_only_a_good_one_starts_calls() {
    use Finish as F;
    for (raw, after_text, after_call) in [
        ("end_turn", F::Stop, F::ToolCalls),
        ("stop_sequence", F::Stop, F::ToolCalls),
        ("tool_use", F::ToolCalls, F::ToolCalls),
        ("pause_turn", F::Stop, F::ToolCalls),
        ("compaction", F::Stop, F::ToolCalls),
        ("max_tokens", F::Length, F::Length),
        ("model_context_window_exceeded", F::Length, F::Length),
        ("refusal", F::ContentFilter, F::ContentFilter),
        ("schema_enforcement_failed", F::Error, F::Error),
        ("server_timeout", F::Other, F::Error),
        ("not_yet_invented", F::Other, F::Error),
    ] {
        let reason = reply(answer(&[text(0, "a")], raw)).await.finish_reason;
        let paused = ["pause_turn", "compaction"].contains(&raw);
        assert_eq!((reason.unified, reason.paused), (after_text, paused), "{raw}");
        assert_eq!(reason.raw.as_deref(), Some(raw));
        let reason = reply(answer(&[tool_use(0, "a", "{}")], raw)).await.finish_reason;
        assert_eq!(reason.unified, after_call, "{raw}");
    }
}

#[tokio::test]
async fn a_message_that_stops_without_a_reason_starts_no_calls() {
    let events = [tool_use(0, "a", "{}"), vec![json!({ "type": "message_stop" })]].concat();
    assert_eq!(reply(Response::sse(events)).await.finish_reason.unified, Finish::Error);
}

#[tokio::test]
async fn a_call_that_a_fallback_model_cut_off_is_incomplete() {
    let mut abandoned = tool_use(0, "a", "");
    abandoned[2]["incomplete"] = true.into();
    let blocks = [abandoned, block(0, json!({ "type": "fallback" }), &[]), tool_use(1, "b", "{}")];
    let reply = reply(answer(&blocks, "tool_use")).await;
    let incomplete: Vec<_> = reply.tool_calls.iter().map(|call| call.incomplete).collect();
    assert_eq!(incomplete, [true, false]);
}

#[tokio::test]
async fn an_unusable_answer_after_an_mcp_call_is_not_asked_for_again() {
    let acted = block(0, json!({ "type": "mcp_tool_use", "id": "c", "name": "act" }), &[]);
    let response = answer(&[acted], "schema_enforcement_failed");
    let server = ReplayServer::start([response]).await.unwrap();
    let error = anthropic(&server).model(CLAUDE).generate("Hi").await.unwrap_err();
    assert!(error.may_have_effects() && !error.is_retryable(), "{error:?}");
    assert!(error.to_string().contains("schema_enforcement_failed"), "{error}");
}
