//! Calls that take long or go wrong.

use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use lariat_mcp::ToolError;
use lariat_tools::{Call, CallState, CancelToken, Progress, Values};
use serde_json::json;

use crate::rig::{Rig, eventually};

#[tokio::test(flavor = "multi_thread")]
async fn calls_at_the_same_time_each_get_their_own_answer() {
    for rig in Rig::all(|config| config).await {
        let texts: Vec<_> = (0..20).map(|n| format!("é{n}\n").repeat(n * 1000)).collect();
        let answers = join_all(texts.iter().map(|text| rig.say(text))).await;
        assert!(answers.into_iter().map(Result::unwrap).eq(texts));
    }
}

#[tokio::test]
async fn progress_arrives_and_a_cancel_reaches_the_server() {
    for rig in Rig::all(|config| config).await {
        let cancel = CancelToken::new();
        let mut batch = rig.scheduler.batch(rig.scheduler.tools(), Values::default(), &cancel);
        batch.push(Call::new("1", "fake__work", json!({})));
        batch.seal();
        let mut last = None;
        while let Some(event) = batch.next().await {
            if let CallState::Progress { progress, .. } = &event.state {
                assert_eq!(*progress, Progress::new(1.0, Some(4.0)).with_message("busy"));
                cancel.cancel();
            }
            last = Some(event.state.name());
        }
        assert_eq!(last, Some("cancelled"));
        eventually(|| !rig.got("notifications/cancelled").is_empty()).await;
        let cancelled = &rig.got("notifications/cancelled")[0]["params"]["requestId"];
        assert_eq!(*cancelled, rig.got("work")[0]["id"]);
        assert_eq!(rig.say("still here").await.unwrap(), "still here");
        assert_eq!(rig.got("initialize").len(), 1);
    }
}

#[tokio::test]
async fn a_call_ends_at_its_time_limit() {
    for rig in Rig::all(|config| config.tool_timeout(Duration::from_millis(100))).await {
        assert_eq!(rig.call("work", json!({})).await.unwrap_err().code(), ToolError::TIMEOUT);
    }
}

#[tokio::test]
async fn a_call_that_a_server_died_in_is_not_sent_again_and_the_next_one_works() {
    for rig in Rig::all(|config| config).await {
        let error = rig.call("die", json!({})).await.unwrap_err();
        assert_eq!((error.code(), error.is_recoverable()), (ToolError::OUTCOME_UNKNOWN, false));
        let (a, b) = tokio::join!(rig.say("a"), rig.say("b"));
        assert_eq!([a.unwrap(), b.unwrap()], ["a", "b"]);
        assert_eq!(rig.got("die").len(), 1);
        if rig.http.is_none() {
            assert!(error.message().contains("exit status: 3"), "{error}");
            assert_eq!(error.details(), Some(&json!({"stderr": "out of cheese"})));
            assert_eq!(rig.got("initialize").len(), 2);
        }
    }
}

#[tokio::test]
async fn a_message_over_the_limit_fails_its_call_alone() {
    for rig in Rig::all(|config| config.max_message_size(10_000)).await {
        for size in [10_000, 1_000_000] {
            let error = rig.say(&"x".repeat(size)).await.unwrap_err();
            assert!(error.message().contains("limit of 10000 bytes"), "{error}");
            assert_eq!(rig.say(&"x".repeat(9_000)).await.unwrap().len(), 9_000);
        }
    }
}

#[tokio::test]
async fn an_answer_that_cannot_be_read_fails_at_once() {
    for rig in Rig::all(|config| config).await {
        let error = rig.call("garble", json!({"json": "[1e999]"})).await.unwrap_err();
        assert!(error.message().contains("cannot be read"), "{error}");
    }
}

#[tokio::test]
async fn half_of_a_surrogate_pair_becomes_a_replacement_character() {
    let text = r"cut \ud83d, low \ude00, whole \ud83d\ude00, both \ud83d\ud83d\ude00, text \\ud83d";
    let result = format!(r#"{{"content": [{{"type": "text", "text": "{text}"}}]}}"#);
    for rig in Rig::all(|config| config).await {
        let reply = rig.call("garble", json!({"json": result})).await.unwrap();
        let expected = "cut \u{fffd}, low \u{fffd}, whole 😀, both \u{fffd}😀, text \\ud83d";
        assert_eq!(reply.output.to_text(), expected);
    }
}

#[tokio::test]
async fn a_protocol_error_keeps_its_code_and_data() {
    for rig in Rig::all(|config| config).await {
        let sent = json!({"code": -32602, "message": "no such folder", "data": {"at": 1}});
        let error = rig.call("docs.create", json!({"error": sent})).await.unwrap_err();
        assert_eq!(error.message(), "no such folder");
        assert_eq!(error.details(), Some(&json!({"code": -32602, "data": {"at": 1}})));
    }
}

#[tokio::test]
async fn a_shutdown_ends_calls_and_nothing_starts_again() {
    for rig in Rig::all(|config| config).await {
        let stop = async {
            eventually(|| !rig.got("work").is_empty()).await;
            rig.servers.shutdown().await;
        };
        let (running, ()) = tokio::join!(rig.call("work", json!({})), stop);
        assert_eq!(running.unwrap_err().code(), ToolError::OUTCOME_UNKNOWN);
        let later = rig.say("hello?").await.unwrap_err();
        assert!(later.code() == ToolError::NOT_RUN && later.message().contains("shut down"));
        assert_eq!(rig.got("initialize").len(), 1);
        assert!(
            rig.http.is_none_or(|http| http.requests().iter().any(|one| one.method == "DELETE"))
        );
    }
}
