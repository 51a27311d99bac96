use lariat_gemini::provider_core::Finish;
use lariat_gemini::{ErrorKind, Message};

use super::*;

fn says(text: &str) -> Value {
    chunk(json!([{ "text": text }]))
}

#[tokio::test]
async fn every_finish_reason_is_mapped_and_only_a_good_one_starts_calls() {
    let filters = "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII IMAGE_SAFETY \
        IMAGE_PROHIBITED_CONTENT IMAGE_RECITATION MODEL_ARMOR ESCALATION PUP_LIMITED_DISABLED";
    let unusable = "MALFORMED_FUNCTION_CALL UNEXPECTED_TOOL_CALL MALFORMED_RESPONSE";
    let others = "OTHER IMAGE_OTHER NO_IMAGE TOO_MANY_TOOL_CALLS MISSING_THOUGHT_SIGNATURE NEW";
    for (reasons, alone, after_call) in [
        ("STOP stop", Finish::Stop, Finish::ToolCalls),
        // Without a token there is no way to continue.
        ("MAX_TOKENS CONTINUATION", Finish::Length, Finish::Length),
        (filters, Finish::ContentFilter, Finish::ContentFilter),
        (unusable, Finish::Error, Finish::Error),
        (others, Finish::Other, Finish::Error),
    ] {
        for raw in reasons.split(' ') {
            let candidate = json!({ "content": {}, "finishReason": raw, "finishMessage": "why" });
            let reply =
                answer(Response::sse([json!({ "candidates": [candidate] })])).await.unwrap();
            assert_eq!(json!(reply.finish_reason), json!({ "unified": alone, "raw": raw }));
            let metadata = reply.message.provider_options();
            assert_eq!(metadata.get_str("google", "finishMessage"), Some("why"));

            let call = chunk(json!([{ "functionCall": { "name": "now" } }]));
            let reply = answer(Response::sse([call, finish(raw)])).await.unwrap();
            assert_eq!(reply.finish_reason.unified, after_call, "{raw}");
        }
    }
}

#[tokio::test]
async fn a_later_stop_does_not_undo_a_filter() {
    let reply = answer(Response::sse([finish("MODEL_ARMOR"), finish("STOP")])).await.unwrap();
    assert_eq!(reply.finish_reason.unified, Finish::ContentFilter);
}

#[tokio::test]
async fn only_feedback_with_a_block_reason_is_a_block() {
    let blocked = json!({ "promptFeedback": { "blockReason": "BLOCKLIST" } });
    let reply = answer(Response::sse([blocked])).await.unwrap();
    assert_eq!(
        json!(reply.finish_reason),
        json!({ "unified": "content-filter", "raw": "BLOCKLIST" })
    );
    let rated = json!({ "promptFeedback": { "safetyRatings": [] } });
    assert_eq!(answer(Response::sse([rated])).await.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test]
async fn an_unspecified_reason_is_no_reason() {
    for zero in ["BLOCKED_REASON_UNSPECIFIED", "BLOCK_REASON_UNSPECIFIED"] {
        let mut last = finish("STOP");
        last["promptFeedback"] = json!({ "blockReason": zero });
        let reply = answer(Response::sse([says("42"), last])).await.unwrap();
        assert_eq!((&*reply.text(), reply.finish_reason.unified), ("42", Finish::Stop));
    }
    let cut = answer(Response::sse([says("4"), finish("FINISH_REASON_UNSPECIFIED")])).await;
    assert_eq!(cut.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test]
async fn a_stop_before_the_answer_is_not_the_ending() {
    let events = [finish("STOP"), says("42")];
    let whole = events.iter().cloned().chain([finish("MAX_TOKENS"), json!("[DONE]")]);
    let reply = answer(Response::sse(whole)).await.unwrap();
    assert_eq!((&*reply.text(), reply.finish_reason.unified), ("42", Finish::Length));
    assert_eq!(answer(Response::sse(events)).await.unwrap_err().kind(), ErrorKind::Truncated);
}

#[tokio::test]
async fn a_paused_answer_goes_on_with_the_same_request_and_its_token() {
    let token = |token: &str| json!({ "candidates": [{ "continuationToken": token }] });
    let server = ReplayServer::start([
        Response::sse([says("a"), token("t1"), finish("CONTINUATION")]),
        Response::sse([says("b"), token("t2"), finish("CONTINUATION")]),
        Response::sse([says("c"), token("checkpoint"), finish("STOP")]),
        Response::sse([finish("STOP")]),
    ]);
    let server = server.await.unwrap();
    let (model, mut prompt) = (gemini(server.url()).model(NEW), vec![Message::user("Hi")]);
    for paused in [true, true, false] {
        let reply = model.generate(prompt.clone()).await.unwrap();
        assert_eq!(
            (reply.finish_reason.unified, reply.finish_reason.paused),
            (Finish::Stop, paused)
        );
        prompt.push(reply.message);
    }
    prompt.push(Message::user("Thanks"));
    model.generate(prompt).await.unwrap();

    let sent: Vec<_> = server.requests().iter().map(|request| request.json()).collect();
    for (at, token) in [(1, "t1"), (2, "t2")] {
        assert_eq!(
            sent[at],
            json!({ "contents": sent[0]["contents"], "continuationToken": token })
        );
    }
    assert_eq!(
        sent[3]["contents"][1]["parts"],
        json!([{ "text": "a" }, { "text": "b" }, { "text": "c" }])
    );
    assert_eq!(sent[3]["continuationToken"], Value::Null);
}
