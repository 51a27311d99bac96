use lariat_openai::provider_core::{
    Content, File, Role, ToolCall, ToolContent, ToolOutput, ToolResult,
};

use super::*;

/// The answer that `response` gives, after it has been stored as JSON and read back.
async fn stored(id: &str, response: Response) -> Message {
    serde_json::from_str(&json!(decoded(id, response).await.message).to_string()).unwrap()
}

/// The input items that follow the greeting, and the features that were warned about.
async fn input_after(id: &str, messages: &[Message]) -> (Vec<Value>, Vec<String>) {
    let (body, warnings) = body_for(id, [&[Message::user("Hi")], messages].concat()).await;
    (body["input"].as_array().unwrap()[1..].to_vec(), warnings)
}

fn result() -> Message {
    Message::tool([ToolResult::new("a", "f", ToolOutput::text("1"))])
}

fn result_item() -> Value {
    json!({ "type": "function_call_output", "call_id": "a", "output": "1" })
}

fn turn() -> Vec<Value> {
    vec![
        reasoning(&["One", "Two"]),
        with(message("msg_1", "Looking."), "phase", "commentary"),
        with(message("msg_2", "Nearly."), "phase", "final_answer"),
        with(function_call("a", "{}"), "namespace", "crm"),
    ]
}

fn kinds(items: &[Value]) -> Vec<&str> {
    items.iter().map(|item| item["type"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn an_intact_turn_goes_back_as_it_came() {
    for items in [turn(), vec![reasoning(&[]), function_call("a", "{}")]] {
        let answer = stored(MODEL, output(&items)).await;
        let expected = [items, vec![result_item()]].concat();
        assert_eq!(input_after(MODEL, &[answer, result()]).await, (expected, vec![]));
    }
}

#[tokio::test]
async fn a_turn_that_is_not_intact_goes_back_without_reasoning_or_ids() {
    let answer = stored(MODEL, output(&turn())).await;
    let edited = |change: fn(&mut Vec<Content>)| {
        let mut content = answer.content().to_vec();
        change(&mut content);
        Message::new(Role::Assistant, content)
            .with_provider_options(answer.provider_options().clone())
    };
    let reword = |content: &mut Vec<Content>| {
        let Content::Text(piece) = &mut content[2] else { panic!("{content:?}") };
        piece.text.push('!');
    };
    let mut unencrypted = turn();
    unencrypted[0]["encrypted_content"] = Value::Null;
    for (id, answer, phase) in [
        ("gpt-5.6", answer.clone(), json!(null)),
        (MODEL, edited(|content| drop(content.remove(0))), json!("commentary")),
        (MODEL, edited(reword), json!("commentary")),
        (MODEL, stored(MODEL, output(&unencrypted)).await, json!("commentary")),
    ] {
        let (items, warnings) = input_after(id, &[answer, result()]).await;
        assert_eq!(kinds(&items), ["message", "message", "function_call", "function_call_output"]);
        assert!(items.iter().all(|item| item.get("id").is_none()), "{items:?}");
        assert_eq!((&items[0]["phase"], warnings), (&phase, vec!["reasoning".to_owned()]));
    }
}

#[tokio::test]
async fn reasoning_with_nothing_after_it_is_left_out() {
    let answer = stored(MODEL, output(&[reasoning(&[])])).await;
    let (items, warnings) = input_after(MODEL, &[answer, Message::user("Well?")]).await;
    assert_eq!((kinds(&items), warnings), (vec!["message"], vec!["reasoning".to_owned()]));
}

#[tokio::test]
async fn a_conversation_moves_between_the_two_apis() {
    let from_responses = stored(MODEL, output(&turn())).await;
    let call = CallOptions::from_messages([Message::user("Hi"), from_responses, result()]);
    let (body, _) = sent("openai:gpt-4o", &call).await;
    let turn = &body["messages"][1];
    assert_eq!(
        json!([turn["content"], turn["tool_calls"][0]["id"]]),
        json!(["Looking.Nearly.", "a"])
    );
    assert!(!body.to_string().contains("secret"));

    let deltas = [json!({ "reasoning": "Hm" }), piece(None, "a", "f", "{}")];
    let from_chat = reply(answer(&deltas, "tool_calls")).await.message;
    let (items, _) = input_after("m", &[from_chat, result()]).await;
    let call = json!({ "type": "function_call", "call_id": "a", "name": "f", "arguments": "{}" });
    assert_eq!(items, [call, result_item()]);
}

/// Like llama.cpp, this stream has no indexes and holds every `done` event until its end.
#[tokio::test]
async fn raw_reasoning_goes_back_as_text_even_when_done_events_come_late() {
    let thought = json!({ "type": "reasoning", "id": "rs_1", "summary": [], "content": [{ "type": "reasoning_text", "text": "Hm" }] });
    let call = json!({ "type": "function_call", "call_id": "a", "name": "f", "arguments": "{}" });
    let items = [thought, message("msg_1", "So"), call];
    let deltas = [
        ("reasoning_text", "rs_1", "Hm"),
        ("output_text", "msg_1", "So"),
        ("function_call_arguments", "a", "{}"),
    ];
    let mut events = Vec::new();
    for (item, (name, id, delta)) in items.iter().zip(deltas) {
        events.push(event("output_item.added", json!({ "item": item })));
        events.push(event(&format!("{name}.delta"), json!({ "item_id": id, "delta": delta })));
    }
    events.extend(items.iter().map(|item| event("output_item.done", json!({ "item": item }))));
    events.push(completed());
    let answer = stored("granite", Response::sse(events)).await;
    let expected = [&items[..], &[result_item()]].concat();
    assert_eq!(input_after("granite", &[answer, result()]).await, (expected, vec![]));
}

#[tokio::test]
async fn a_compaction_item_replaces_what_came_before_it() {
    let compaction = json!({ "type": "compaction", "id": "cmp_1", "encrypted_content": "all" });
    let answer = stored(MODEL, output(&[message("1", "Long"), compaction.clone()])).await;
    let prompt =
        vec![Message::system("Be brief."), Message::user("Hi"), answer, Message::user("Go on")];
    let (body, _) = body_for(MODEL, prompt.clone()).await;
    assert_eq!(kinds(body["input"].as_array().unwrap()), ["compaction", "message"]);
    assert_eq!((&body["input"][0], &body["instructions"]), (&compaction, &json!("Be brief.")));
    let (body, _) = body_for("gpt-4o", prompt).await;
    assert_eq!(kinds(body["input"].as_array().unwrap()), ["message"; 3]);
}

#[tokio::test]
async fn a_request_that_approves_a_call_is_sent_again_only_if_it_was_refused() {
    let asked = stored(MODEL, output(&[approval_request()])).await;
    for (approved, response, may_have_run) in [
        (true, Response::sse(events_of(&[])), true),
        (true, Response::new("No").status(502), true),
        (true, Response::new("No").status(429), false),
        (false, Response::new("No").status(502), false),
    ] {
        let verdict = Content::approval_response("mcpr_1", approved, None);
        let prompt = vec![asked.clone(), Message::new(Role::Tool, [verdict])];
        let error = try_ask(MODEL, &prompt.into(), response).await.0.unwrap_err();
        let found = (error.may_have_effects(), error.is_retryable());
        assert_eq!(found, (may_have_run, !may_have_run), "{error:?}");
    }
}

#[tokio::test]
async fn an_approval_is_sent_after_its_request_and_only_once() {
    let asked = stored(MODEL, output(&[reasoning(&[]), approval_request()])).await;
    let verdict = |approved| {
        Message::new(
            Role::Tool,
            [Content::approval_response("mcpr_1", approved, Some("No".into()))],
        )
    };
    let response = json!({ "type": "mcp_approval_response", "approval_request_id": "mcpr_1", "approve": true });
    let mut prompt = vec![asked.clone(), verdict(true)];
    let expected = vec![reasoning(&[]), approval_request(), response];
    assert_eq!(input_after(MODEL, &prompt).await, (expected, vec![]));

    let ran = json!({ "type": "mcp_call", "id": "mcp_1", "approval_request_id": "mcpr_1", "server_label": "wiki", "name": "edit", "output": "Saved" });
    let (reply, _) =
        try_ask(MODEL, &prompt.clone().into(), output(&[ran, message("1", "Done")])).await;
    let answer = reply.unwrap().message;
    assert_eq!(answer.tool_results().next().unwrap().tool_call_id, "mcpr_1");
    prompt.extend([answer, Message::user("Thanks")]);
    let denied =
        [asked.clone(), verdict(false), Message::assistant("Fine"), Message::user("Thanks")];
    for (prompt, told) in [(&prompt[..], "Saved"), (&denied, "denied and did not run: No")] {
        let (items, _) = input_after(MODEL, prompt).await;
        assert_eq!(kinds(&items), ["function_call", "function_call_output", "message", "message"]);
        assert!(items[1]["output"].as_str().unwrap().contains(told), "{items:?}");
    }
    let (items, warnings) = input_after(MODEL, &[asked, Message::user("Never mind")]).await;
    assert!(kinds(&items) == ["message"] && warnings.contains(&"a request for approval".into()));
}

#[tokio::test]
async fn another_providers_own_tools_are_left_out() {
    let mut search = ToolCall::new("s", "search", json!({}));
    search.provider_executed = true;
    let found = ToolResult::new("s", "search", ToolOutput::text(""));
    let answer = Message::new(Role::Assistant, [search.into(), found.into(), "So".into()]);
    let (items, warnings) = input_after(MODEL, &[answer, Message::user("Go on")]).await;
    assert_eq!(
        (kinds(&items), warnings),
        (vec!["message"; 2], vec!["provider-executed tools".to_owned()])
    );
}

#[tokio::test]
async fn images_and_pdfs_go_in_messages_and_inside_results() {
    let files = [
        File::from_bytes("image/jpeg", b"\x89PNG\r\n\x1a\n"),
        File::new("application/pdf", "AAAA"),
        File::new("application/pdf", "https://example.com/a.pdf"),
        File::new("audio/wav", "AAAA"),
    ];
    let content = ToolOutput::content(files.clone().map(ToolContent::Media).into());
    let messages = [
        Message::new(Role::User, files.map(Content::File)),
        Message::assistant(ToolCall::new("a", "f", json!({}))),
        Message::tool([ToolResult::new("a", "f", content)]),
    ];
    let expected = json!([
        { "type": "input_image", "image_url": "data:image/png;base64,iVBORw0KGgo=", "detail": "auto" },
        { "type": "input_file", "filename": "document.pdf", "file_data": "data:application/pdf;base64,AAAA" },
        { "type": "input_file", "file_url": "https://example.com/a.pdf" },
    ]);
    let (items, warnings) = input_after(MODEL, &messages).await;
    assert_eq!([&items[0]["content"], &items[2]["output"]], [&expected; 2]);
    assert_eq!(warnings, ["file of type audio/wav"]);
}
