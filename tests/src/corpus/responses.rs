use lariat_openai::{OpenAi, OpenAiResponsesModel, Settings, provider_tools};
use lariat_provider_core::{
    CallOptions, Content, ErrorKind, Message, Role, StreamPart, ToolOutput, ToolResult,
};
use serde_json::{Value, json};

use super::{Corpus, assert_valid, every_kind_of_call};

fn corpus(model: &str) -> Corpus<OpenAiResponsesModel> {
    let model = model.to_owned();
    Corpus::new("responses", move |url| {
        OpenAi::new(Settings::new().base_url(url)).unwrap().responses().model(&model)
    })
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recordings_decode_as_expected() {
    corpus("gpt-5.6").check_recordings().await;
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn recorded_failures_give_the_right_error() {
    let corpus = corpus("gpt-5.6");
    for case in corpus.cases(".http.json") {
        let kind = match &*case {
            "error_400_model" => ErrorKind::ModelNotFound,
            "error_400_reasoning_alone" => ErrorKind::InvalidRequest,
            other => panic!("no expectation for {other}"),
        };
        assert_eq!(corpus.http_error(&case).await.kind(), kind);
    }
    let (mut parts, _) = corpus.exchange(corpus.stream("failed_quota"), &"Hi".into()).await;
    assert_eq!(parts.pop().unwrap().unwrap_err().kind(), ErrorKind::Quota);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn requests_fit_the_schema() {
    let mut hosted = CallOptions::new("Hi");
    hosted.provider_tools = vec![
        provider_tools::web_search(),
        provider_tools::file_search(["vs_1"]),
        provider_tools::code_interpreter(),
        provider_tools::image_generation(),
        provider_tools::mcp("wiki", "https://example.com"),
    ];
    for model in ["gpt-4o", "gpt-4", "o3", "gpt-5.4-pro", "gpt-6-astra", "granite"] {
        for call in every_kind_of_call().iter().chain([&hosted]) {
            assert_valid("responses", &corpus(model).replay("text", call).await.1);
        }
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn the_work_of_openais_tools_is_seen_and_can_go_back() {
    let corpus = corpus("gpt-5.6");
    for (case, names, sources) in [
        ("web_search", &["web_search", "web_search"][..], 1),
        ("azure_code_interpreter", &["code_interpreter"], 0),
        ("mcp_call", &["deepwiki.ask_question"], 0),
    ] {
        let (reply, _) = corpus.replay(case, &"Hi".into()).await;
        let used: Vec<_> = reply.message.tool_results().map(|result| &*result.tool_name).collect();
        assert_eq!((&used[..], reply.sources.len()), (names, sources), "{case}");
        let next = vec![Message::user("Hi"), reply.message.clone(), Message::user("Go on")];
        let (_, sent) = corpus.replay("text", &next.into()).await;
        assert_valid("responses", &sent);
        assert_eq!(of_type(&sent, "function_call_output").count(), names.len(), "{case}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn an_approved_call_gets_its_result_in_the_next_response() {
    let (corpus, mut call) = (corpus("gpt-5-mini"), CallOptions::new("Hi"));
    let (parts, _) = corpus.exchange(corpus.stream("mcp_approval.1"), &call).await;
    let [.., Ok(StreamPart::ToolApprovalRequest { approval_id, tool_call_id, .. }), _] = &parts[..]
    else {
        panic!("{parts:?}")
    };
    let asked = corpus.replay("mcp_approval.1", &call).await.0.message;
    let verdict = Content::approval_response(approval_id, true, None);
    call.prompt.extend([asked, Message::new(Role::Tool, [verdict])]);
    let (reply, mut sent) = corpus.replay("mcp_approval.2", &call).await;
    assert_eq!(
        [&sent["input"][1]["id"], &sent["input"][2]["approval_request_id"]],
        [approval_id; 2]
    );
    assert_eq!(reply.message.tool_results().next().unwrap().tool_call_id, *tool_call_id);
    // The schema requires a `request_id` that it does not define, and that OpenAI's SDK never sends.
    sent["input"][2]["request_id"] = Value::Null;
    assert_valid("responses", &sent);
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn a_compaction_item_goes_back_as_the_accepted_request_has_it() {
    let corpus = corpus("gpt-4.1");
    let (reply, _) = corpus.replay("compaction.1", &"Hi".into()).await;
    let next = vec![Message::user("Hi"), reply.message, Message::user("Go on")];
    let (_, sent) = corpus.replay("compaction.2", &next.into()).await;
    assert_valid("responses", &sent);
    let accepted = corpus.json("compaction.2.request.json");
    assert_eq!(Some(&sent["input"][0]), of_type(&accepted, "compaction").next());
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn each_request_of_a_tool_loop_carries_what_the_accepted_one_did() {
    let files = corpus("any");
    let mut steps = files.cases(".request.json");
    steps.retain(|step| step.contains("tool_loop"));
    assert_eq!(steps.len(), 9);
    let mut prompt = Vec::new();
    for step in steps {
        let accepted = files.json(&format!("{step}.request.json"));
        let corpus = corpus(accepted["model"].as_str().unwrap());
        if step.ends_with(".1") {
            prompt.clear();
        }
        // What the recording client added after the model's last item is added here too.
        let input = accepted["input"].as_array().unwrap();
        let is_output = |item: &Value| item["type"] == "function_call_output";
        let added = input.rsplit(|item| item["role"] != "user" && !is_output(item)).next().unwrap();
        let calls = prompt.last().into_iter().flat_map(Message::tool_calls);
        let results = calls.zip(added).map(|(call, item)| {
            let output = ToolOutput::text(item["output"].as_str().unwrap());
            ToolResult::new(&call.tool_call_id, &call.tool_name, output)
        });
        prompt.push(Message::tool(results.collect::<Vec<_>>()));
        prompt.extend(
            added.iter().filter(|item| !is_output(item)).map(|item| Message::user(words(item))),
        );

        let (reply, sent) = corpus.replay(&step, &prompt.clone().into()).await;
        assert_valid("responses", &sent);
        assert_eq!(
            (outline(&sent), &sent["include"]),
            (outline(&accepted), &accepted["include"]),
            "{step}"
        );
        assert_eq!(reply.warnings, [], "{step}");
        prompt.push(serde_json::from_value(json!(reply.message)).unwrap());
    }
}

fn of_type<'a>(request: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    request["input"].as_array().unwrap().iter().filter(move |item| item["type"] == kind)
}

/// The text of a message. One recorder folded typographic characters in its requests to ASCII.
fn words(item: &Value) -> String {
    let text = item["content"].as_str().or(item["content"][0]["text"].as_str());
    text.unwrap_or_default().replace('’', "'").replace(['“', '”'], "\"")
}

/// The items of a request, apart from spellings that mean the same.
fn outline(request: &Value) -> Vec<Value> {
    let item = |item: &Value| {
        // Bedrock's recording client put the response's id before each call's.
        let call_id = item["call_id"].as_str().and_then(|id| id.rsplit(':').next());
        // One recording client dropped the phase `final_answer`.
        let phase = item["phase"].as_str().filter(|phase| *phase != "final_answer");
        json!({
            "type": item["type"].as_str().unwrap_or("message"),
            "id": item["id"],
            "message": [item["role"], words(item), phase],
            "reasoning": [item["summary"], item["encrypted_content"]],
            "call": [call_id, item["name"], item["arguments"], item["output"]],
        })
    };
    request["input"].as_array().unwrap().iter().map(item).collect()
}
