//! Conversations and tool output that outgrow the model's context.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lariat_testkit::{ReplayServer, Response};
use serde_json::{Value, json};

use crate::sandbox::*;
use crate::served::{Replica, text_of};

const FACT: &str = "The door code is 4711.";

/// An Ollama that refuses prompts over 10,000 tokens, at four bytes a token.
struct SmallModel {
    server: ReplayServer,
    refused: Arc<AtomicUsize>,
}

impl SmallModel {
    /// `answer` gives the model's message. A summary keeps `FACT` if the request shows it.
    async fn start(answer: impl Fn(&[Value]) -> Value + Send + Sync + 'static) -> Self {
        let refused = Arc::new(AtomicUsize::new(0));
        let count = refused.clone();
        let server = ReplayServer::from_fn(move |request| {
            let body = request.json();
            let text = body.to_string();
            let tokens = text.len() / 4;
            if tokens > 10_000 {
                count.fetch_add(1, Ordering::SeqCst);
                let error = json!({"error": "the input length exceeds the context length"});
                return Response::json(&error).status(400);
            }
            let message = match body["tools"].is_array() {
                true => answer(body["messages"].as_array().unwrap()),
                false => json!({"content": if text.contains(FACT) { FACT } else { "Small talk." }}),
            };
            let end = json!({"done": true, "done_reason": "stop", "prompt_eval_count": tokens, "eval_count": 9});
            Response::ndjson([json!({"message": message}), end])
        });
        Self { server: server.await.unwrap(), refused }
    }

    /// It answers with `FACT` if it can still see that.
    async fn recalling() -> Self {
        Self::start(|messages| {
            let knows = messages.iter().any(|it| it["content"].as_str().unwrap().contains(FACT));
            let is_asked = messages.last().unwrap()["content"] == "Which code?";
            json!({"content": if knows && is_asked { FACT } else { "I see." }})
        })
        .await
    }

    fn refused(&self) -> usize {
        self.refused.load(Ordering::SeqCst)
    }
}

/// Returns how many requests were refused.
async fn read_sixty_files(flags: &[&str]) -> usize {
    let sandbox = Sandbox::new();
    for file in 0..60 {
        sandbox.write(
            &format!("{file}.txt"),
            format!("{file:02} is the number of this file here..\n").repeat(100),
        );
    }
    let model = SmallModel::start(|messages| {
        let last = messages.last().unwrap();
        let next = match last["role"] == "tool" {
            true => last["content"].as_str().unwrap()[..2].parse::<u32>().unwrap() + 1,
            false => 0,
        };
        let call = json!({"function": {"name": "read_file", "arguments": {"path": format!("{next}.txt")}}});
        if next < 60 { json!({"tool_calls": [call]}) } else { json!({"content": "All read."}) }
    })
    .await;
    let mut command = sandbox.on(&model.server, &["run", "Read them all", "--max-steps", "70"]);
    let run = ran(command.args(flags)).await;
    assert_eq!((run.code, &*run.out), (0, "All read.\n"), "{run:?}");
    assert_eq!(run.err.matches("✓ read_file").count(), 60);
    assert!(
        run.err.contains("compacted the conversation") && !run.err.contains("artifact"),
        "{run:?}"
    );
    for request in model.server.requests() {
        let mut open = 0;
        for message in request.json()["messages"].as_array().unwrap() {
            assert_eq!(message["role"] == "tool", open > 0, "a call and its result are apart");
            open = if open > 0 {
                open - 1
            } else {
                message["tool_calls"].as_array().map_or(0, Vec::len)
            };
        }
        assert_eq!(open, 0);
    }
    model.refused()
}

#[tokio::test]
async fn with_the_context_stated_sixty_files_are_read_and_no_request_is_refused() {
    assert_eq!(read_sixty_files(&["--context-tokens", "10000"]).await, 0);
}

#[tokio::test]
async fn without_it_a_few_refusals_teach_the_size() {
    let refused = read_sixty_files(&[]).await;
    assert!((1..=3).contains(&refused), "{refused}");
}

#[tokio::test]
async fn the_context_and_ollamas_num_ctx_agree() {
    let ollamas = "[provider_options.ollama]\nnum_ctx = 3000";
    for (config, flags, num_ctx) in [
        ("", &[][..], None),
        ("context_tokens = 2500", &[], Some(2500)),
        (ollamas, &[], Some(3000)),
        (ollamas, &["--context-tokens", "2800"], Some(2800)),
    ] {
        let (sandbox, model) = (Sandbox::new(), SmallModel::recalling().await);
        sandbox.write("lariat.toml", config);
        let lines = format!("{}\n", "word ".repeat(400)).repeat(6);
        let chat = fed(sandbox.on(&model.server, &["chat"]).args(flags), &lines).await;
        assert_eq!(chat.err.contains("compacted"), num_ctx.is_some(), "{chat:?}");
        for request in model.server.requests() {
            assert_eq!(request.json()["options"]["num_ctx"].as_u64(), num_ctx);
        }
    }
}

#[tokio::test]
async fn a_chat_compacts_when_it_is_told_to_and_counts_the_summary() {
    let sandbox = Sandbox::new();
    let server = serve([says("Noted."), says("A door was mentioned."), says("Hello.")]).await;
    let lines = format!("/compact\n{FACT}\n/compact\nHi\n/stats\n");
    let chat = fed(&mut sandbox.on(&server, &["chat"]), &lines).await;
    for wanted in ["nothing to compact", "now has a summary", "Tokens in: 21. Out: 9. Cost: $0"] {
        assert!(chat.out.contains(wanted), "{chat:?}");
    }
    let last = server.requests()[2].json().to_string();
    assert!(last.contains("A door was mentioned.") && !last.contains(FACT), "{last}");
}

#[tokio::test]
async fn the_output_limit_holds_for_an_mcp_tool_and_the_whole_output_is_an_artifact() {
    let whole = "0123456789".repeat(100_000);
    let text = whole.clone();
    let mcp = ReplayServer::from_fn(move |request| {
        let Ok(body) = serde_json::from_slice::<Value>(&request.body) else {
            return Response::new("").status(405);
        };
        let (key, value) = match body["method"].as_str().unwrap() {
            _ if body["id"].is_null() => return Response::new("").status(202),
            "initialize" => (
                "result",
                json!({
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "big", "version": "1"},
                }),
            ),
            "tools/list" => {
                ("result", json!({"tools": [{"name": "dump", "inputSchema": {"type": "object"}}]}))
            }
            "tools/call" => ("result", json!({"content": [{"type": "text", "text": text}]})),
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        Response::json(&json!({"jsonrpc": "2.0", "id": body["id"], key: value}))
    });
    let (sandbox, mcp) = (Sandbox::new(), mcp.await.unwrap());
    let model = SmallModel::start(|messages| match messages.len() {
        1 => json!({"tool_calls": [{"function": {"name": "big__dump", "arguments": {}}}]}),
        _ => json!({"content": "Done."}),
    })
    .await;
    let config =
        format!("output_limit = 16000\nallow = ['big']\n[mcpServers.big]\nurl = '{}'", mcp.url());
    sandbox.write("mine.toml", config);
    let run =
        ran(&mut sandbox.on(&model.server, &["run", "Go", "--json", "--config", "mine.toml"]))
            .await;
    let told = told(&model.server, 1);
    assert!((15_000..=16_000).contains(&told.len()), "{told}\n{}", run.err);
    assert!(run.last()["artifacts"][0]["content"] == whole);
}

#[cfg(unix)]
#[tokio::test]
async fn a_built_in_tool_is_not_cut_a_second_time() {
    for (flags, limit) in [(&[][..], 4400), (&["--context-tokens", "3000"], 3400)] {
        for (tool, arguments) in [
            ("read_file", json!({"path": "long.txt"})),
            ("search_files", json!({"pattern": "line"})),
            ("shell", json!({"command": "cat long.txt; cat long.txt >&2; exit 1"})),
        ] {
            let (sandbox, server) =
                (Sandbox::new(), serve([calls(tool, arguments), says("Done.")]).await);
            sandbox.write("long.txt", "a line of the text\n".repeat(5000));
            let run =
                ran(sandbox.on(&server, &["run", "Go", "--json", "--allow", "shell"]).args(flags))
                    .await;
            let told = told(&server, 1);
            assert!((limit / 2..=limit).contains(&told.len()), "{told}");
            assert_eq!(run.last()["artifacts"], json!([]), "{told}");
        }
    }
}

#[tokio::test]
async fn a_repeated_call_is_pointed_out_and_named_at_the_step_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "same");
    let server = ReplayServer::from_fn(|_| calls("read_file", json!({"path": "a.txt"})));
    let server = server.await.unwrap();
    let run = ran(&mut sandbox.on(&server, &["run", "Go", "--max-steps", "5"])).await;
    let ending = run.err.lines().last().unwrap();
    assert!(run.code == 3 && ending.contains("read_file") && !ending.contains("raise"), "{run:?}");
    assert_eq!([2, 3].map(|request| told(&server, request) == "same"), [true, false]);

    let args = ["serve", "--listen", "127.0.0.1:0", "--max-steps", "5"];
    let replica = Replica::start(&mut sandbox.on(&server, &args)).await;
    text_of(replica.begin("c")).await;
    let metadata = &replica.settled("c").await.unwrap()["messages"][1]["metadata"];
    assert!(metadata["reason"].as_str().unwrap().contains("read_file"), "{metadata}");
}

#[tokio::test]
async fn a_run_gives_its_cost_or_says_that_it_is_unknown() {
    let usage = json!({"prompt_tokens": 1_000_000, "completion_tokens": 0});
    let choice = json!({"index": 0, "delta": {"content": "Hi"}, "finish_reason": "stop"});
    let hosted = Response::sse([json!({"choices": [choice], "usage": usage})]);
    for (model, response, usd) in [
        ("ollama:m", says("Hi"), Some("0.00")),
        ("ollama:m:cloud", says("Hi"), None),
        ("openai:gpt-4o", hosted.clone(), Some("2.50")),
        ("openai:no-such-model", hosted, None),
    ] {
        let (sandbox, server) = (Sandbox::new(), serve([response]).await);
        let mut command =
            sandbox.lariat(&["run", "Go", "--json", "-m", model, "--base-url", server.url()]);
        let run = ran(command.env("OPENAI_API_KEY", "k")).await;
        assert_eq!(run.code, 0, "{run:?}");
        assert_eq!(run.last()["cost"].get("usd").unwrap().as_str(), usd, "{run:?}");
    }
}

async fn served(sandbox: &Sandbox, model: &ReplayServer, flags: &[&str]) -> Replica {
    Replica::start(sandbox.on(model, &["serve", "--listen", "127.0.0.1:0"]).args(flags)).await
}

async fn post(replica: &Replica, id: usize, part: Value) -> String {
    let message = json!({"id": id.to_string(), "role": "user", "parts": [part]});
    text_of(replica.post("chat", json!({"id": "c", "message": message}))).await
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

#[tokio::test]
async fn a_served_conversation_goes_on_after_a_refused_image() {
    let model =
        ReplayServer::from_fn(|request| match request.json().to_string().contains("\"images\"") {
            true => Response::json(&json!({"error": "failed to decode the image"})).status(400),
            false => says("Welcome."),
        });
    let (sandbox, model) = (Sandbox::new(), model.await.unwrap());
    let replica = served(&sandbox, &model, &[]).await;
    let image = json!({"type": "file", "mediaType": "image/png", "url": "data:image/png;base64,iVBORw0KGgo="});
    assert!(post(&replica, 0, image).await.contains("failed to decode"));
    for id in [1, 2] {
        let stream = post(&replica, id, text("hello")).await;
        assert!(stream.contains("Welcome."), "{stream}");
    }
    // Only the first "hello" is tried with the image, which stays in the stored conversation.
    let bodies = model.requests().into_iter().map(|request| request.json());
    let chats = bodies.filter(|body| body["messages"].is_array());
    let has_image: Vec<_> = chats.map(|body| body["messages"][0]["images"].is_array()).collect();
    assert_eq!(has_image, [true, true, false, false]);
    assert_eq!(replica.settled("c").await.unwrap()["messages"][0]["parts"][0]["type"], "file");
}

pub(crate) async fn a_served_conversation_keeps_its_first_fact(turns: usize) {
    let (sandbox, model) = (Sandbox::new(), SmallModel::recalling().await);
    let replica = served(&sandbox, &model.server, &["--context-tokens", "10000"]).await;
    let mut said = vec![FACT.to_owned()];
    said.extend((2..turns).map(|turn| format!("{turn} {}", "chatter ".repeat(200))));
    said.push("Which code?".into());
    for (id, words) in said.iter().enumerate() {
        let stream = post(&replica, id, text(words)).await;
        assert!(stream.contains(r#""finishReason":"stop""#), "{stream}");
        assert_eq!(stream.contains(FACT), id == turns - 1, "{stream}");
    }
    assert_eq!(model.refused(), 0);
    let stored = replica.settled("c").await.unwrap();
    let messages = stored["messages"].as_array().unwrap();
    assert_eq!(messages.len(), 2 * turns);
    assert!(
        messages.iter().step_by(2).map(|it| it["parts"][0]["text"].as_str().unwrap()).eq(&said)
    );
}

#[tokio::test]
async fn a_served_conversation_of_fifty_turns_keeps_its_first_fact() {
    a_served_conversation_keeps_its_first_fact(50).await;
}
