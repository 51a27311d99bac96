use std::sync::Arc;
use std::time::Duration;

use lariat_agent_loop::provider_core::{Finish, Metadata, ProviderToolResult, RawToolCall, Source};
use lariat_agent_loop::tools::{Progress, ToolReply};
use lariat_agent_loop::{Agent, Artifact, CancelToken, Context, Tool};
use lariat_artifacts::BIBLIOGRAPHY;
use lariat_server::{Error, ErrorKind, MemoryStore, Server};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::{Value, json};

use crate::rig::*;

#[tokio::test]
async fn every_kind_of_part_streams_replays_and_reloads_alike() {
    let everything = Script::new().write(|out| {
        out.reasoning("Hm");
        out.text("Line\n\ndata: ");
        out.text("[DONE]");
        let mut search = RawToolCall::new("s", "search", "{}");
        search.provider_executed = true;
        out.tool_call(search);
        out.tool_result(ProviderToolResult::new("s", "search", Value::Null));
        out.file("image/png", "aGk=", Metadata::new());
        let call = out.start_tool_call(RawToolCall::new("e", "echo", ""));
        out.tool_input(call, "{\"a\":");
        out.tool_input(call, "1}");
        out.end_tool_call(call);
        out.tool_call(RawToolCall::new("bad", "echo", "{nope"));
        out.source(Source::url("https://example.com/", None));
        out.source(Source::document("text/plain", "Doc", None));
    });
    let model = ScriptedModel::new([everything.usage(3, 4), says("End.").usage(5, 6)]);
    let server = Replica::alone(agent(&model, [Counter::open().tool("echo")]));

    let stream = Stream::open(server.submit(user("Hi", "Hi"))).await;
    assert_eq!(stream.response.headers()["content-type"], "text/event-stream");
    assert_eq!(stream.response.headers()["x-vercel-ai-ui-message-stream"], "v1");
    let live = stream.reply().await;
    assert_eq!((&*live.ending, &*live.text()), ("stop", "Line\n\ndata: [DONE]End."));
    assert_eq!(live.metadata["usage"]["outputTokens"]["total"], 10);
    assert_eq!(live.all("file")[0]["url"], "data:image/png;base64,aGk=");
    assert_eq!(live.all("tool-echo")[0]["output"], json!({"a": 1}));
    assert_eq!(live.all("tool-echo")[1]["state"], "output-error");
    assert!(live.chunks.iter().any(|chunk| chunk["type"] == "tool-input-delta"));
    assert!(live.fired.is_empty() && !live.would_post());

    let sorted = |parts: &[Value]| {
        let mut parts: Vec<_> = parts.to_vec();
        parts.sort_by_key(|part| part["type"].to_string());
        parts
    };
    let (replayed, stored) = (server.say("Hi").await, server.last_message().await);
    assert_eq!((&replayed.id, &stored.id, model.calls().len()), (&live.id, &live.id, 2));
    assert_eq!(replayed.parts, stored.parts);
    assert_eq!(sorted(&live.parts), sorted(&stored.parts));
}

#[tokio::test]
async fn artifacts_go_out_merged_and_progress_is_transient() {
    let search = Tool::new_with_context("search", "Searches", |(), context: Context| async move {
        context.progress(Progress::new(1.0, Some(2.0)));
        tokio::task::yield_now().await;
        let found = json!([{"pmid": "1"}, {"title": context.tool_call_id()}]);
        Ok(ToolReply::text("ok").with_artifact(Artifact::new(BIBLIOGRAPHY, "Found", found)))
    });
    let model = ScriptedModel::new([calls("search"), calls("search"), says("Done.")]);
    let server = Replica::alone(agent(&model, [search]));
    let reply = server.say("Hi").await;
    let artifacts = reply.all("data-artifact");
    assert_eq!(artifacts.len(), 1);
    assert_eq!(artifacts[0]["data"]["content"].as_array().unwrap().len(), 3);
    assert_eq!(server.last_message().await.all("data-artifact"), artifacts);
    assert!(
        reply.chunks.iter().any(|it| it["type"] == "data-progress" && it["data"]["done"] == 1.0)
    );
    assert!(reply.all("data-progress").is_empty());
}

#[tokio::test]
async fn each_ending_has_its_own_last_chunk() {
    let refusal = Error::new(ErrorKind::Auth, "the key is wrong");
    let model = ScriptedModel::new([
        says("Cut").finish(Finish::Length),
        says("Half").wait(Duration::from_millis(50)).fail(refusal),
        calls("echo"),
    ]);
    let agent = agent(&model, [Counter::open().tool("echo")]).to_builder().max_steps(1);
    let server = Replica::alone(agent.build().unwrap());
    assert_eq!(server.say("1").await.ending, "length");
    assert_eq!(server.say("2").await.ending, "error: the key is wrong");
    let limited = server.say("3").await;
    assert_eq!((&*limited.ending, &limited.metadata["status"]), ("other", &json!("stopped")));
    let failed = &server.conversation().await["messages"][3]["metadata"];
    assert_eq!(
        (&failed["status"], &failed["reason"]),
        (&json!("failed"), &json!("the key is wrong"))
    );
}

/// Fails in mid-answer once `gate` opens, and then answers well.
pub(crate) fn failing_once(gate: &CancelToken) -> lariat_server::Agent {
    use futures::StreamExt;
    use lariat_agent_loop::provider_core::StreamResponse;
    use lariat_agent_loop::{CallOptions, LanguageModel, async_trait};

    struct Gated(ScriptedModel, CancelToken);

    #[async_trait]
    impl LanguageModel for Gated {
        fn provider(&self) -> &str {
            "gated"
        }
        fn model_id(&self) -> &str {
            "1"
        }
        async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
            let gate = self.1.clone();
            let parts = self.0.do_stream(call).await?.stream.then(move |part| {
                let gate = gate.clone();
                async move {
                    if part.is_err() {
                        gate.cancelled().await;
                    }
                    part
                }
            });
            Ok(StreamResponse::new(parts))
        }
    }

    let overloaded = Error::new(ErrorKind::Overloaded, "too busy");
    let first = says("Wrong").call("echo", json!({"try": 1})).text("Worse").fail(overloaded);
    let model =
        ScriptedModel::new([first, says("Right").call("echo", json!({"try": 2})), says(".")]);
    let echo = Counter::open().tool("echo").read_only();
    agent(&model, [echo]).to_builder().model(Gated(model, gate.clone())).build().unwrap()
}

#[tokio::test]
async fn a_retracted_step_is_reset_for_those_who_can_and_fails_the_rest() {
    let gate = CancelToken::new();
    let server = Replica::alone(failing_once(&gate));
    let new = Stream::open(server.submit(user("Hi", "Hi")).header(RESETS, "1")).await;
    let old = Stream::open(server.get("chat/c/stream")).await;
    let (new, old) = (new.seen("Worse").await, old.seen("Worse").await);
    gate.cancel();

    let (new, old) = (new.reply().await, old.reply().await);
    assert_eq!((&*new.ending, &*new.text()), ("stop", "Right."));
    assert_eq!(new.parts, server.last_message().await.parts);
    assert!(old.ending.starts_with("error: too busy") && old.ending.contains("reload"));
    assert!(old.chunks.iter().all(|chunk| chunk["type"] != "reset-step"));
}

#[tokio::test]
async fn an_old_client_is_not_failed_for_what_it_never_saw() {
    let overloaded = || Error::new(ErrorKind::Overloaded, "too busy");
    let model = ScriptedModel::new([
        Script::new().fail(overloaded()),
        says("One"),
        says("Wrong").fail(overloaded()),
        says("Right").hang(),
    ]);
    let server = Replica::alone(agent(&model, []));
    let reply = server.say("1").await;
    assert_eq!((&*reply.ending, reply.parts.len()), ("stop", 2));

    drop(Stream::open(server.submit(user("2", "2"))).await);
    until(async || model.calls().len() == 4).await;
    let late = Stream::open(server.get("chat/c/stream")).await.seen("Right").await;
    json_of(server.post("chat/c/stop", "")).await;
    let late = late.reply().await;
    assert_eq!((&*late.ending, &*late.text()), ("abort", "Right"));
}

#[tokio::test]
async fn a_run_outlives_its_connection_and_replays_from_the_start() {
    let counter = Counter::default();
    let model = ScriptedModel::new([says("Before ").call("work", json!({})), says("after.")]);
    let server = Replica::alone(agent(&model, [counter.tool("work")]));
    assert_eq!(answer_to(server.get("chat/c/stream")).await.0, 204);

    drop(Stream::open(server.submit(user("u", "Hi"))).await);
    let stored = server.conversation().await;
    assert_eq!(
        (&stored["status"], &stored["messages"]),
        (&json!("running"), &json!([user("u", "Hi")]))
    );
    let again = Stream::open(server.get("chat/c/stream")).await;
    counter.gate.cancel();
    assert_eq!(again.reply().await.text(), "Before after.");
    assert_eq!(answer_to(server.get("chat/c/stream")).await.0, 204);
}

#[tokio::test]
async fn a_hook_that_panics_fails_its_run_once() {
    let calls = Arc::new(std::sync::atomic::AtomicUsize::new(0));
    let counted = calls.clone();
    let agent = Agent::builder(ScriptedModel::new([])).before_step(move |_| {
        counted.fetch_add(1, std::sync::atomic::Ordering::SeqCst);
        async { panic!("in a hook") }
    });
    let ending = Replica::alone(agent.build().unwrap()).say("Hi").await.ending;
    assert!(ending.starts_with("error:") && ending.contains("panicked: in a hook"), "{ending}");
    assert_eq!(calls.load(std::sync::atomic::Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_run_that_always_brings_down_its_driver_is_given_up() {
    use lariat_agent_loop::provider_core::StreamResponse;
    use lariat_agent_loop::{CallOptions, LanguageModel, async_trait};
    struct Explosive;
    #[async_trait]
    impl LanguageModel for Explosive {
        fn provider(&self) -> &str {
            "explosive"
        }
        fn model_id(&self) -> &str {
            "none"
        }
        async fn do_stream(&self, _: &CallOptions) -> Result<StreamResponse, Error> {
            // A response is dropped outside of any guard.
            struct Bomb;
            impl Drop for Bomb {
                fn drop(&mut self) {
                    panic!("in a destructor");
                }
            }
            let bomb = Bomb;
            let failing = futures::stream::poll_fn(move |_| {
                let _held = &bomb;
                std::task::Poll::Ready(None)
            });
            Ok(StreamResponse::new(failing))
        }
    }
    let agent = Agent::builder(Explosive).build().unwrap();
    let server = Server::builder(agent, Arc::new(MemoryStore::new()));
    let server = Replica::start(server.lease(Duration::from_millis(100)));
    assert!(server.say("Hi").await.ending.starts_with("error: the run was interrupted 20 times"));
}
