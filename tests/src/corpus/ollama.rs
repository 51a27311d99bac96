use lariat_ollama::{Ollama, OllamaModel, Provider, Settings};
use lariat_provider_core::{CallOptions, ErrorKind, Message, Metadata, ToolOutput, ToolResult};
use serde_json::{Value, json};

use super::{Corpus, assert_valid, every_kind_of_call};

fn ollama(url: &str) -> Ollama {
    Ollama::new(Settings::new().base_url(url)).unwrap()
}

fn corpus() -> Corpus<OllamaModel> {
    Corpus::new("ollama", |url| ollama(url).model("absent"))
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recordings_decode_as_expected() {
    corpus().check_recordings().await;
    corpus().more().check_recordings().await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recorded_statuses_give_the_right_error_or_list() {
    let corpus = corpus();
    for case in corpus.cases(".http.json") {
        if case == "models" {
            let server = corpus.serve_http(&case).await;
            let models = ollama(server.url()).list_models().await.unwrap();
            let body: Value = serde_json::from_slice(corpus.http(&case).body()).unwrap();
            let names: Vec<_> = body["models"].as_array().unwrap().iter().collect();
            assert_eq!(models.len(), names.len());
            assert!(models.iter().zip(names).all(|(model, tag)| tag["name"] == model.id));
            continue;
        }
        let error = corpus.http_error(&case).await;
        let (kind, advice) = match case.starts_with("error_400") {
            true => (ErrorKind::InvalidRequest, error.provider_message().unwrap()),
            false => (ErrorKind::ModelNotFound, "ollama pull absent"),
        };
        assert_eq!((error.kind(), error.is_retryable()), (kind, false), "{case}");
        assert!(error.to_string().contains(advice), "{case}: {error}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn requests_fit_the_schema() {
    let corpus = corpus();
    for mut call in every_kind_of_call() {
        assert_valid("ollama", &corpus.replay("text", &call).await.1);
        call.provider_options = Metadata::new()
            .with("ollama", "num_ctx", 8192)
            .with("ollama", "keep_alive", "5m")
            .with("ollama", "think", "max")
            .with("ollama", "truncate", true);
        assert_valid("ollama", &corpus.replay("text", &call).await.1);
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_next_request_matches_the_accepted_one() {
    let corpus = corpus();
    for name in corpus.cases(".2.request.json") {
        let accepted = corpus.json(&format!("{name}.2.request.json"));
        let of_role = |role: &'static str| {
            let turns = accepted["messages"].as_array().unwrap().iter();
            turns.filter(move |turn| turn["role"] == role).map(|t| t["content"].as_str().unwrap())
        };
        let opening = of_role("system").map(Message::system);
        let mut call =
            CallOptions::from_messages(opening.chain(of_role("user").map(Message::user)));
        let (reply, _) = corpus.replay(&format!("{name}.1"), &call).await;
        let results = reply.tool_calls.iter().zip(of_role("tool")).map(|(call, text)| {
            ToolResult::new(&call.tool_call_id, &call.tool_name, ToolOutput::text(text))
        });
        call.prompt.extend([reply.message.clone(), Message::tool(results)]);
        let (_, sent) = corpus.replay(&format!("{name}.2"), &call).await;
        assert_valid("ollama", &sent);
        assert_eq!(turns(&sent), turns(&accepted), "{name}");
    }
}

/// The messages without ids, which are optional and which the recording client left out.
fn turns(request: &Value) -> Vec<Value> {
    let outline = |turn: &Value| {
        let calls = turn["tool_calls"].as_array().into_iter().flatten();
        let calls: Vec<_> = calls.map(|call| &call["function"]).collect();
        json!([turn["role"], turn["content"], turn["thinking"], turn["tool_name"], calls])
    };
    request["messages"].as_array().unwrap().iter().map(outline).collect()
}
