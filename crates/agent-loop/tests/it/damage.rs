//! Saved journals that no run wrote, and input that would make one that cannot be read back.

use lariat_agent_loop::provider_core::{Content, ToolCall, ToolResult};

use crate::*;

fn load(entries: Value) -> Result<Journal, Error> {
    let document = json!({"format": "lariat-journal", "version": 1, "entries": entries});
    Journal::from_json(&document.to_string())
}

fn began(messages: &[Message]) -> Value {
    json!({"type": "began", "runId": "r", "messages": messages})
}

fn asking(input: Value) -> Message {
    Message::assistant(Content::ToolCall(ToolCall::new("c", "f", input)))
}

fn answering(output: ToolOutput) -> Message {
    Message::tool([ToolResult::new("c", "f", output)])
}

#[test]
fn a_journal_whose_calls_and_results_do_not_pair_up_is_refused() {
    let (call, result) = (asking(json!({})), answering(ToolOutput::text("1")));
    let go = began(&[Message::user("Go")]);
    let step = |message: &Message| {
        let (reason, usage) = (json!({"unified": "stop"}), Usage::default());
        json!({"type": "step-finished", "model": "m", "message": message, "finishReason": reason, "usage": usage})
    };
    let answer = step(&Message::assistant("Hi"));
    assert!(load(json!([began(&[call.clone(), result.clone()]), answer])).is_ok());
    for entries in [
        json!([began(std::slice::from_ref(&call))]),
        json!([began(std::slice::from_ref(&result))]),
        json!([go, step(&result)]),
        json!([go, {"type": "interrupted", "message": call}]),
        json!([go, answer, {"type": "corrected", "message": result}]),
    ] {
        let error = load(entries).unwrap_err();
        assert!(error.to_string().contains("not a valid turn"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_stored_wait_is_no_longer_than_the_agent_allows() {
    let (error, next) = (error(ErrorKind::Overloaded), json!({"model": 0, "waitMs": u64::MAX}));
    let failed = json!({"type": "attempt-failed", "error": error, "next": next});
    let journal = load(json!([began(&[Message::user("Go")]), failed])).unwrap();
    let agent = Agent::builder(ScriptedModel::new([say("Hi")])).build().unwrap();
    let ended = tokio::time::timeout(SECOND * 61, agent.run(journal)).await;
    assert_eq!(ended.unwrap().unwrap().text(), "Hi");
}

#[test]
fn a_history_too_deep_to_load_again_is_refused() {
    let deep = (0..125).fold(json!(1), |inner, _| json!([inner]));
    for history in [
        vec![asking(json!({"a": deep}))],
        vec![asking(json!({})), answering(ToolOutput::json(deep.clone()))],
    ] {
        let error = Journal::new().begin(history).unwrap_err();
        assert!(error.to_string().contains("deeper than 100"), "{error}");
    }
}

#[test]
fn words_from_a_later_release_do_not_make_a_journal_unreadable() {
    let error = json!({"kind": "sunspots", "message": "No signal", "retryable": false});
    let step = json!({
        "type": "step-finished", "model": "m", "message": Message::assistant("Hi"), "usage": {},
        "finishReason": {"unified": "dozed-off"}, "warnings": [{"type": "deprecated", "what": "m"}],
    });
    let go = began(&[Message::user("Go")]);
    let journal = load(json!([
        go, {"type": "attempt-failed", "error": error, "next": null}, {"type": "ended", "outcome": "failed", "error": error},
        go, step, {"type": "ended", "outcome": "stopped", "reason": {"type": "curfew", "value": {"at": 22}}},
    ]))
    .unwrap();
    let endings: Vec<_> =
        journal.runs().iter().map(|run| run.outcome().unwrap().to_string()).collect();
    assert_eq!(endings, ["No signal (sunspots)", "the run stopped: curfew"]);
    assert!(journal.runs()[1].steps()[0].warnings[0].to_string().contains("deprecated"));
}
