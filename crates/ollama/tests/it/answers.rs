use lariat_ollama::provider_core::{Finish, Usage};

use super::*;

async fn answer(response: Response) -> Result<Reply, Error> {
    let server = ReplayServer::start([response]).await.unwrap();
    ollama(&server).model("m").generate(&CallOptions::new("Hi")).await
}

#[tokio::test]
async fn thinking_and_text_are_the_same_however_the_lines_are_split() {
    let response = Response::ndjson([
        json!({ "model": "m", "created_at": "2026-01-01T00:00:00Z", "message": { "thinking": "Hm", "content": "5" } }),
        json!({ "message": { "content": " €" }, "done": true, "done_reason": "length", "eval_count": 3 }),
    ]);
    let reply = answer(response.clone()).await.unwrap();
    assert_eq!(answer(response.split(1)).await.unwrap(), reply);
    assert_eq!((&*reply.reasoning(), &*reply.text()), ("Hm", "5 €"));
    assert_eq!((reply.finish_reason.unified, reply.usage), (Finish::Length, Usage::new(None, 3)));
    assert_eq!(
        json!(reply.response),
        json!({ "modelId": "m", "timestamp": "2026-01-01T00:00:00Z" })
    );
}

#[tokio::test]
async fn every_entry_is_a_new_call_and_a_later_stop_means_tool_calls() {
    let same = json!({ "function": { "index": 0, "name": "f", "arguments": { "n": 1 } } });
    let bare = json!({ "id": "x", "function": { "name": "f", "arguments": null } });
    let lines = [json!([same, same]), json!([bare])]
        .map(|calls| json!({ "message": { "tool_calls": calls } }));
    let reply = answer(Response::ndjson(lines.into_iter().chain([done()]))).await.unwrap();
    let calls: Vec<_> = reply.tool_calls.iter().map(|c| (&*c.tool_call_id, &*c.input)).collect();
    assert_eq!(calls, [("call_1", r#"{"n":1}"#), ("call_2", r#"{"n":1}"#), ("x", "{}")]);
    assert_eq!(reply.finish_reason.unified, Finish::ToolCalls);
}

#[tokio::test]
async fn each_fault_has_its_kind_and_next_step() {
    let refusal = |status, words| Response::json(&json!({ "error": words })).status(status);
    let call = json!({ "message": { "tool_calls": [{ "function": { "name": "f" } }] } });
    let sign_in = json!({ "error": "unauthorized", "signin_url": "https://a.test" });
    for (response, kind, words) in [
        (refusal(404, "model 'm:1b' not found"), K::ModelNotFound, "`ollama pull m:1b`"),
        (
            refusal(404, "model \"m\" not found, try pulling it"),
            K::ModelNotFound,
            "`ollama pull m`",
        ),
        (
            refusal(400, "the input length exceeds the context length"),
            K::ContextOverflow,
            "num_ctx",
        ),
        (refusal(500, "no user query found in messages"), K::ContextOverflow, "num_ctx"),
        (refusal(400, "m does not support tools"), K::Unsupported, "use a model that does"),
        (
            refusal(400, "think value \"high\" is not supported for this model"),
            K::Unsupported,
            "`think` to true",
        ),
        (refusal(401, "unauthorized"), K::Auth, "OLLAMA_API_KEY"),
        (refusal(503, "server busy"), K::Overloaded, "try again"),
        (Response::json(&sign_in).status(401), K::Auth, "ollama signin"),
        (Response::new("404 page not found").status(404), K::InvalidRequest, "/v1"),
        (Response::new("").status(403), K::Auth, "Host: localhost"),
        (
            Response::ndjson([call.clone(), json!({ "error": "runner died" })]),
            K::Server,
            "runner died",
        ),
        (Response::ndjson([call.clone()]), K::Truncated, "cut off"),
        (Response::ndjson([call]).then_cut(), K::Truncated, "broke"),
        (Response::new(""), K::Truncated, "empty body"),
        (Response::new("<html>"), K::Protocol, "HTML"),
        (Response::json(&json!({ "choices": [] })), K::Protocol, "not Ollama's"),
    ] {
        assert_error(answer(response).await, kind, words);
    }
}

#[tokio::test]
async fn a_server_that_is_down_says_how_to_start_it() {
    // Bound but not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let settings = Settings::new().base_url(format!("http://{}", socket.local_addr().unwrap()));
    assert_error(Ollama::new(settings).unwrap().check().await, K::Network, "`ollama serve`");
}

#[tokio::test]
async fn the_list_keeps_chat_models_and_is_not_fooled_by_other_json() {
    let bodies = [
        json!({ "models": [
            { "name": "old" },
            { "name": "new", "capabilities": ["completion"], "details": { "context_length": 9 } },
            { "name": "vectors", "capabilities": ["embedding"] },
        ] }),
        json!({ "models": null }),
        json!({ "ok": true }),
    ];
    let server = ReplayServer::start(bodies.iter().map(Response::json)).await.unwrap();
    let models = ollama(&server).list_models().await.unwrap();
    assert_eq!(json!(models), json!([{ "id": "old" }, { "id": "new", "maxInputTokens": 9 }]));
    assert_eq!(ollama(&server).list_models().await.unwrap(), []);
    assert_error(ollama(&server).check().await, K::Protocol, "base URL");
}

#[tokio::test]
async fn cached_tokens_are_part_of_the_input_and_an_odd_count_is_unknown() {
    let counts = json!({
        "done": true, "prompt_eval_count": 21, "prompt_eval_cached_count": 16, "eval_count": -3,
    });
    let usage = answer(Response::ndjson([counts])).await.unwrap().usage;
    let input = json!({ "total": 21, "noCache": 5, "cacheRead": 16 });
    assert_eq!(json!(usage), json!({ "inputTokens": input, "outputTokens": {} }));
}
