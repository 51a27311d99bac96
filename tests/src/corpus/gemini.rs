use std::time::Duration;

use lariat_gemini::{Gemini, GeminiModel, Provider, Settings, provider_tools};
use lariat_provider_core::{
    CallOptions, ErrorKind, File, Message, Metadata, RawToolCall, ToolContent, ToolOutput,
    ToolResult,
};
use serde_json::{Value, json};

use super::{Corpus, assert_valid, every_kind_of_call};

const NEWEST: &str = "gemini-3.5-flash";

fn gemini(url: &str) -> Gemini {
    Gemini::new(Settings::new().base_url(url).api_key("made-up-key")).unwrap()
}

fn corpus(model: &'static str) -> Corpus<GeminiModel> {
    Corpus::new("gemini", move |url| gemini(url).model(model))
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recordings_decode_as_expected() {
    corpus(NEWEST).check_recordings().await;
    corpus(NEWEST).more().check_recordings().await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recorded_statuses_give_the_right_error_or_list() {
    let corpus = corpus(NEWEST);
    for case in corpus.cases(".http.json") {
        let expected = match case.as_str() {
            "error_400_bad_key" => (ErrorKind::Auth, None),
            "error_404_model" => (ErrorKind::ModelNotFound, None),
            "error_429_retry_info" => (ErrorKind::RateLimit, Some(Duration::from_secs(48))),
            "models" => {
                let server = corpus.serve_http(&case).await;
                let models = gemini(server.url()).list_models().await.unwrap();
                assert_eq!(models[0].id, "gemini-2.5-flash");
                assert_eq!(models[0].max_output_tokens, Some(65_536));
                assert!(!models.iter().any(|model| model.id.contains("embedding")));
                continue;
            }
            _ => panic!("{case} has no expectation"),
        };
        let error = corpus.http_error(&case).await;
        assert_eq!((error.kind(), error.retry_after()), expected, "{case}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn requests_fit_the_schema() {
    let mut with_extras = every_kind_of_call().pop().unwrap();
    with_extras.provider_tools = vec![
        provider_tools::google_search(),
        provider_tools::url_context(),
        provider_tools::code_execution(),
        provider_tools::google_maps(),
        provider_tools::file_search(["fileSearchStores/1"]),
    ];
    let safety = json!([{ "category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_NONE" }]);
    with_extras.provider_options = Metadata::new()
        .with("google", "safetySettings", safety)
        .with("google", "store", false)
        .with("google", "strictTools", true)
        .with("google", "retrievalConfig", json!({ "languageCode": "pt" }))
        .with("google", "responseModalities", vec!["TEXT", "IMAGE"]);
    let mut cached = with_extras.clone();
    cached.provider_options.insert("google", "cachedContent", "cachedContents/1");
    for model in ["gemma-3-27b-it", "gemma-4-31b-it", "gemini-2.0-flash", "gemini-2.5-pro", NEWEST]
    {
        for call in every_kind_of_call().iter().chain([&with_extras, &cached]) {
            assert_valid("gemini", &corpus(model).replay("text", call).await.1);
        }
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn signed_parts_sources_and_googles_own_calls_survive() {
    let corpus = corpus(NEWEST);
    for (case, signatures, results, sources) in [
        ("text", 1, 0, 0),
        ("image_output", 0, 0, 0),
        ("code_execution", 2, 1, 0),
        ("two_finish_reasons", 0, 2, 0),
        ("server_tool_parts", 3, 1, 4),
        ("grounding_search", 0, 0, 1),
        ("url_context", 0, 0, 1),
        ("recitation", 0, 0, 2),
    ] {
        let mut call = CallOptions::new("Hi");
        let (reply, _) = corpus.replay(case, &call).await;
        call.prompt.extend([reply.message.clone(), Message::user("Go on")]);
        let (next, sent) = corpus.replay("text", &call).await;
        assert_valid("gemini", &sent);
        assert_eq!(next.warnings, [], "{case}");
        let signed = sent.to_string().matches("thoughtSignature").count();
        let got = (signed, reply.message.tool_results().count(), reply.sources.len());
        assert_eq!(got, (signatures, results, sources), "{case}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn each_next_request_matches_the_accepted_one() {
    check_conversations(|corpus| corpus).await;
    check_conversations(Corpus::more).await;
}

async fn check_conversations(folder: fn(Corpus<GeminiModel>) -> Corpus<GeminiModel>) {
    for name in folder(corpus(NEWEST)).cases(".2.request.json") {
        let first = format!("{name}.1");
        let (probe, _) = folder(corpus(NEWEST)).replay(&first, &CallOptions::new("Hi")).await;
        let model = probe.response.model_id.unwrap();
        let corpus = folder(Corpus::new("gemini", move |url| gemini(url).model(&model)));
        let opening = corpus.json(&format!("{first}.request.json"));
        let mut call =
            CallOptions::new(opening["contents"][0]["parts"][0]["text"].as_str().unwrap());
        let mut calls: Vec<RawToolCall> = Vec::new();
        let steps = corpus.cases(".request.json").into_iter();
        for case in steps.filter(|case| case.starts_with(&format!("{name}."))) {
            let accepted = corpus.json(&format!("{case}.request.json"));
            let last = accepted["contents"].as_array().unwrap().last().unwrap();
            let answers = calls.iter().zip(last["parts"].as_array().unwrap());
            call.prompt.extend(answers.map(|(call, part)| result(call, &part["functionResponse"])));
            let (reply, sent) = corpus.replay(&case, &call).await;
            assert_valid("gemini", &sent);
            assert_eq!(turns(&sent), turns(&accepted), "{case}");
            call.prompt.push(reply.message);
            calls = reply.tool_calls;
        }
    }
}

/// What the tool gave. Each client wraps it under a key of its own choice.
fn payload(response: &Value) -> &Value {
    response["response"].as_object().unwrap().values().next().unwrap()
}

fn result(call: &RawToolCall, response: &Value) -> Message {
    let output = match &response["parts"][0]["inlineData"] {
        Value::Null => ToolOutput::json(payload(response).clone()),
        blob => {
            let file =
                File::new(blob["mimeType"].as_str().unwrap(), blob["data"].as_str().unwrap());
            let text = ToolContent::text(payload(response).to_string());
            ToolOutput::content(vec![text, ToolContent::Media(file)])
        }
    };
    Message::tool([ToolResult::new(&call.tool_call_id, &call.tool_name, output)])
}

/// The turns, without what was the recording client's own choice.
fn turns(request: &Value) -> Vec<Value> {
    let own_id =
        |of: &Value| of["id"].as_str().filter(|id| !id.starts_with("pyd_ai_")).map(String::from);
    let outline = |part: &Value| {
        let (call, response) = (&part["functionCall"], &part["functionResponse"]);
        let signature = part["thoughtSignature"].as_str();
        // Text and media have no place for JSON but as text.
        let result = response.is_object().then(|| match payload(response) {
            Value::String(text) => text.clone(),
            json => json.to_string(),
        });
        json!({
            "text": [part["text"], part["thought"] == true],
            "signature": signature.map(|url_safe| url_safe.replace('-', "+").replace('_', "/")),
            "call": [own_id(call), call["name"], call["args"]],
            "response": [own_id(response), response["name"], result, response["parts"]],
        })
    };
    let turn = |turn: &Value| {
        json!([
            turn["role"],
            Value::from_iter(turn["parts"].as_array().unwrap().iter().map(outline))
        ])
    };
    request["contents"].as_array().unwrap().iter().map(turn).collect()
}
