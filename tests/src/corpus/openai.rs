use std::time::Duration;

use lariat_openai::{Dialect, OpenAi, OpenAiModel, Provider, Settings};
use lariat_provider_core::{CallOptions, ErrorKind, Message, ToolOutput, ToolResult};
use serde_json::{Value, json};

use super::{Corpus, assert_valid, every_kind_of_call};

fn service(dialect: Dialect, url: &str) -> OpenAi {
    OpenAi::for_dialect(dialect, Settings::new().base_url(url)).unwrap()
}

fn corpus(dialect: Dialect, model: &str) -> Corpus<OpenAiModel> {
    let model = model.to_owned();
    Corpus::new("openai", move |url| service(dialect, url).model(&model))
}

fn schema(dialect: Dialect) -> &'static str {
    if [Dialect::OPENAI, Dialect::AZURE].contains(&dialect) {
        "openai"
    } else {
        "openai-compatible"
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recordings_decode_as_expected() {
    corpus(Dialect::OPENAI, "any").check_recordings().await;
    corpus(Dialect::OPENAI, "any").more().check_recordings().await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recorded_statuses_give_the_right_error_or_list() {
    let corpus = corpus(Dialect::OPENAI, "any");
    for case in corpus.cases(".http.json") {
        let (kind, words) = match &*case {
            "error_400_llamacpp_context" => (ErrorKind::ContextOverflow, "512 tokens"),
            "error_400_mistral" => (ErrorKind::ModelNotFound, "Invalid model"),
            "error_400_openai" => (ErrorKind::InvalidRequest, "temperature"),
            "error_401_mistral" => (ErrorKind::Auth, "Invalid API Key"),
            "error_429_azure" => (ErrorKind::RateLimit, "westeurope"),
            "error_429_openrouter" => (ErrorKind::RateLimit, "rate-limited upstream"),
            "models" | "models_llamacpp" => {
                let server = corpus.serve_http(&case).await;
                let models = service(Dialect::OPENAI, server.url()).list_models().await.unwrap();
                let has = |end: &str| models.iter().any(|model| model.id.ends_with(end));
                assert!(has(if case == "models" { "gpt-5.4" } else { ".gguf" }), "{case}");
                assert!(!has("whisper-1") && !has("ada-002") && !has("image-1"));
                continue;
            }
            other => panic!("no expectation for {other}"),
        };
        let error = corpus.http_error(&case).await;
        assert_eq!((error.kind(), error.is_retryable()), (kind, kind == ErrorKind::RateLimit));
        assert!(error.to_string().contains(words), "{case}: {error}");
    }
    let wait = corpus.http_error("error_429_azure").await.retry_after();
    assert_eq!(wait, Some(Duration::from_secs(1)));
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn requests_fit_the_schema() {
    let models =
        ["gpt-4o", "gpt-4", "o3", "gpt-5", "gpt-5.4", "gpt-5.6"].map(|id| (Dialect::OPENAI, id));
    for (dialect, model) in Dialect::all().map(|dialect| (dialect, "gpt-oss")).chain(models) {
        let corpus = corpus(dialect, model);
        for call in every_kind_of_call() {
            let mut sent = corpus.replay("azure_text", &call).await.1;
            // Mistral's part for a PDF is its own, and in neither schema.
            if let Some(Value::Array(parts)) = sent.pointer_mut("/messages/1/content") {
                parts.retain(|part| dialect != Dialect::MISTRAL || part["type"] != "document_url");
            }
            assert_valid(schema(dialect), &sent);
        }
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_next_request_matches_the_accepted_one() {
    let files = corpus(Dialect::OPENAI, "any");
    for name in files.cases(".2.request.json") {
        let accepted = files.json(&format!("{name}.2.request.json"));
        let dialect = Dialect::named(name.split('_').next().unwrap()).unwrap();
        let corpus = corpus(dialect, accepted["model"].as_str().unwrap());
        let mut call = CallOptions::new("Hi");
        let (reply, _) = corpus.replay(&format!("{name}.1"), &call).await;
        let answers = of_roles(&accepted, &["tool"]).map(|turn| turn["content"].as_str().unwrap());
        let results = reply.tool_calls.iter().zip(answers).map(|(call, text)| {
            ToolResult::new(&call.tool_call_id, &call.tool_name, ToolOutput::text(text))
        });
        call.prompt.extend([reply.message.clone(), Message::tool(results)]);
        let (next, sent) = corpus.replay(&format!("{name}.2"), &call).await;
        assert_valid(schema(dialect), &sent);
        assert_eq!((step(&sent), next.warnings), (step(&accepted), vec![]), "{name}");
    }
}

fn of_roles<'a>(request: &'a Value, roles: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let turns = request["messages"].as_array().unwrap().iter();
    turns.filter(|turn| roles.iter().any(|role| turn["role"] == *role))
}

/// The model's message and the results, apart from spellings that mean the same.
fn step(request: &Value) -> Vec<Value> {
    let call = |call: &Value| {
        let arguments = call["function"]["arguments"].as_str().unwrap();
        let input: Option<Value> = serde_json::from_str(arguments).unwrap();
        json!([call["id"], call["function"]["name"], input.unwrap_or(json!({}))])
    };
    // The recording client blanked `format`.
    let detail = |one: &Value| json!([one["type"], one["id"], one["index"], one["data"]]);
    let each = |list: &Value, outline: &dyn Fn(&Value) -> Value| -> Value {
        list.as_array().into_iter().flatten().map(outline).collect()
    };
    let turn = |turn: &Value| {
        json!({
            "role": turn["role"],
            "content": turn["content"].as_str().unwrap_or_default(),
            "answers": turn["tool_call_id"],
            "reasoning": [turn["reasoning_content"], turn["reasoning"]],
            "details": each(&turn["reasoning_details"], &detail),
            "calls": each(&turn["tool_calls"], &call),
        })
    };
    of_roles(request, &["assistant", "tool"]).map(turn).collect()
}
