use lariat_anthropic::{Anthropic, AnthropicModel, Provider, Settings, provider_tools};
use lariat_provider_core::{
    CallOptions, ErrorKind, File, Message, Metadata, ToolOutput, ToolResult,
};
use serde_json::{Value, json};

use super::{Corpus, assert_valid, every_kind_of_call};

fn anthropic(url: &str) -> Anthropic {
    Anthropic::new(Settings::new().base_url(url)).unwrap()
}

fn corpus(model: &'static str) -> Corpus<AnthropicModel> {
    Corpus::new("anthropic", move |url| anthropic(url).model(model))
}

const CLAUDE: &str = "claude-sonnet-4-6";

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recordings_decode_as_expected() {
    corpus(CLAUDE).check_recordings().await;
    corpus(CLAUDE).more().check_recordings().await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recorded_statuses_give_the_right_error_or_list() {
    let corpus = corpus(CLAUDE);
    for case in corpus.cases(".http.json") {
        let kind = match &*case {
            "error_400_too_long" => ErrorKind::ContextOverflow,
            "error_401" => ErrorKind::Auth,
            "error_404_model" => ErrorKind::ModelNotFound,
            "models" => {
                let server = corpus.serve_http(&case).await;
                let models = anthropic(server.url()).list_models().await.unwrap();
                assert_eq!((models.len(), &*models[0].id), (9, "claude-opus-4-7"));
                assert_eq!(models[0].max_output_tokens, Some(128_000));
                continue;
            }
            other => panic!("no expectation for {other}"),
        };
        let error = corpus.http_error(&case).await;
        assert_eq!((error.kind(), error.is_retryable()), (kind, false), "{case}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn requests_fit_the_schema() {
    for model in [CLAUDE, "claude-haiku-4-5", "claude-3-haiku", "claude-fable-5-1", "granite4"] {
        let corpus = corpus(model);
        for mut call in every_kind_of_call() {
            assert_valid("anthropic", &corpus.replay("text", &call).await.1);
            call.provider_tools.push(provider_tools::dated("web_search_20250305", "web_search"));
            call.provider_options = Metadata::new()
                .with("anthropic", "cache_control", json!({ "type": "ephemeral" }))
                .with("anthropic", "disable_parallel_tool_use", true);
            assert_valid("anthropic", &corpus.replay("text", &call).await.1);
        }
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn every_recorded_answer_goes_back_whole_in_a_valid_request() {
    check_answers_go_back(corpus(CLAUDE)).await;
    check_answers_go_back(corpus(CLAUDE).more()).await;
}

async fn check_answers_go_back(recordings: Corpus<AnthropicModel>) {
    for case in recordings.cases(".sse").into_iter().filter(|case| !case.starts_with("error")) {
        let facts = File::from_bytes("text/plain", "Facts.").with_filename("facts.txt");
        let mut call = CallOptions::from_messages([Message::user("Hi").with(facts)]);
        let (reply, _) = recordings.replay(&case, &call).await;
        let cites = ["web_search", "document_citations"].contains(&&*case);
        assert_eq!(!reply.sources.is_empty(), cites || case == "web_fetch", "{case}");
        let results = reply.tool_calls.iter().map(|call| {
            ToolResult::new(&call.tool_call_id, &call.tool_name, ToolOutput::text("done"))
        });
        call.prompt.extend([reply.message.clone(), Message::tool(results), Message::user("More")]);
        let (next, sent) = corpus(CLAUDE).replay("text", &call).await;
        assert_eq!(next.warnings, [], "{case}");
        assert_eq!(sent.to_string().contains("cited_text"), cites, "{case}");
        assert_valid(if case == "mcp_connector" { "anthropic-beta" } else { "anthropic" }, &sent);
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_next_request_matches_the_accepted_one() {
    let corpus = corpus(CLAUDE);
    // `cache_usage` asks one question twice, and is no conversation.
    for name in corpus.cases(".2.request.json").into_iter().filter(|name| name != "cache_usage") {
        let accepted = corpus.json(&format!("{name}.2.request.json"));
        let [question, _, following] = &accepted["messages"].as_array().unwrap()[..] else {
            panic!("{name} is not three turns");
        };
        let mut call = CallOptions::new(text(&question["content"]));
        let (reply, _) = corpus.replay(&format!("{name}.1"), &call).await;
        call.prompt.push(reply.message);
        for (at, block) in following["content"].as_array().unwrap().iter().enumerate() {
            call.prompt.push(match reply.tool_calls.get(at) {
                Some(made) => {
                    let output = ToolOutput::text(text(&block["content"]));
                    Message::tool([ToolResult::new(&made.tool_call_id, &made.tool_name, output)])
                }
                None => Message::user(text(block)),
            });
        }
        let (_, sent) = corpus.replay(&format!("{name}.2"), &call).await;
        assert_valid("anthropic", &sent);
        assert_eq!(turns(&sent), turns(&accepted), "{name}");
    }
}

/// The words of a string, a text block or a list of them.
fn text(content: &Value) -> String {
    match content {
        Value::Array(blocks) => blocks.iter().map(text).collect(),
        other => other.get("text").unwrap_or(other).as_str().unwrap_or_default().to_owned(),
    }
}

/// Each turn without what is optional, such as cache marks.
fn turns(request: &Value) -> Vec<Value> {
    let fields = ["type", "text", "thinking", "signature", "id", "name", "input", "tool_use_id"];
    let block = |block: &Value| json!([fields.map(|name| &block[name]), text(&block["content"])]);
    let turn = |turn: &Value| {
        json!([
            turn["role"],
            turn["content"].as_array().unwrap().iter().map(block).collect::<Value>()
        ])
    };
    request["messages"].as_array().unwrap().iter().map(turn).collect()
}
