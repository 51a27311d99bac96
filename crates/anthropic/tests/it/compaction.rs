use lariat_anthropic::Message;
use lariat_anthropic::provider_core::Usage;

use super::*;

#[tokio::test]
async fn a_compaction_block_is_no_part_of_the_answer_and_goes_back_as_it_came() {
    let streamed = block(
        0,
        json!({ "type": "compaction", "content": null }),
        &[
            ("compaction_delta", "content", "So ".into()),
            ("compaction_delta", "content", "far".into()),
            ("compaction_delta", "encrypted_content", "e".into()),
        ],
    );
    let joined = json!({ "type": "compaction", "content": "So far", "encrypted_content": "e" });
    let signed = json!({ "type": "compaction", "content": "So far", "signature": "s" });
    let failed = json!({ "type": "compaction", "content": null });
    for (events, expected, beta) in [
        (streamed, joined, None),
        (block(0, signed.clone(), &[]), signed, Some("compact-2026-09-04")),
        (block(0, failed.clone(), &[]), failed, None),
    ] {
        let responses = [answer(&[events], "compaction"), answer(&[], "end_turn")];
        let server = ReplayServer::start(responses).await.unwrap();
        let model = anthropic(&server).model(CLAUDE);
        let reply = model.generate("Hi").await.unwrap();
        assert_eq!(reply.text(), "");
        assert_eq!(reply.reasoning(), expected["content"].as_str().unwrap_or_default());

        // Unlike thinking, it is not bound to what came before it.
        let next = model.generate(vec![Message::user("Changed"), reply.message]).await.unwrap();
        let request = server.requests().pop().unwrap();
        assert_eq!(request.json()["messages"][1]["content"], json!([expected]));
        assert_eq!((request.header("anthropic-beta"), next.warnings), (beta, vec![]));
    }
}

#[tokio::test]
async fn a_request_for_only_a_summary_is_not_continued() {
    let mut call = CallOptions::new("Hi");
    call.provider_options.insert("anthropic", "compaction", json!({ "type": "summarize" }));
    let (reply, _) = exchange(CLAUDE, &call, answer(&[], "compaction")).await;
    assert!(!reply.finish_reason.paused);
}

#[tokio::test]
async fn iterations_that_the_totals_leave_out_are_added_to_them() {
    let mut events = events(&[], "end_turn");
    events[1]["usage"]["iterations"] = json!([
        { "type": "compaction", "input_tokens": 1000, "output_tokens": 200, "cache_read_input_tokens": 10 },
        { "type": "advisor_message", "input_tokens": 30, "output_tokens": 3 },
        { "type": "message", "input_tokens": 5, "output_tokens": 7, "cache_read_input_tokens": 90 },
    ]);
    let (reply, _) = exchange(CLAUDE, &CallOptions::new("Hi"), Response::sse(events)).await;
    assert_eq!(reply.usage, Usage::new(1140, 210).with_cache(Some(100), Some(5)));
}
