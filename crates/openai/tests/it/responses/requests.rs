use lariat_openai::provider_core::{JsonFormat, ProviderTool, Reasoning, ToolChoice};
use lariat_openai::{LanguageModel, Provider, provider_tools};

use super::*;

#[tokio::test]
async fn a_request_is_stateless_and_never_leaves_strict_unsaid() {
    let mut call = CallOptions::from_messages([Message::system("Be brief."), Message::user("Hi")]);
    (call.tools, call.tool_choice) = (vec![tool("f")], ToolChoice::Tool("f".into()));
    (call.reasoning, call.max_output_tokens) = (Some(Reasoning::Max), Some(1));
    (call.temperature, call.seed) = (Some(0.5), Some(1));
    let expected = json!({
        "model": MODEL, "stream": true, "store": false, "instructions": "Be brief.",
        "input": [{ "type": "message", "role": "user", "content": [{ "type": "input_text", "text": "Hi" }] }],
        "include": ["reasoning.encrypted_content"],
        "reasoning": { "effort": "max", "summary": "auto" },
        "max_output_tokens": 16,
        "tools": [{ "type": "function", "name": "f", "description": "A tool", "parameters": tool("f").input_schema(), "strict": false }],
        "tool_choice": { "type": "function", "name": "f" },
    });
    let (body, warnings) = body_for(MODEL, &call).await;
    assert_eq!(body, expected);
    assert_eq!(warnings, ["seed", "maxOutputTokens", "temperature"]);

    let (body, _) = body_for("gpt-4o", &call).await;
    assert_eq!(
        json!([body["include"], body["reasoning"], body["temperature"]]),
        json!([null, null, 0.5])
    );
}

#[tokio::test]
async fn structured_output_is_enforced_where_it_can_be_and_asked_for_elsewhere() {
    let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" } }, "required": ["n"] });
    for (id, format, expected) in [
        (MODEL, JsonFormat::new(schema.clone()), json!(["json_schema", true, "user"])),
        (MODEL, JsonFormat::default(), json!(["json_object", null, "developer"])),
        ("granite", JsonFormat::new(schema), json!(["json_schema", false, "system"])),
    ] {
        let mut call = CallOptions::new("Hi");
        call.response_format = Some(format);
        let (body, _) = body_for(id, call).await;
        let format = &body["text"]["format"];
        assert_eq!(json!([format["type"], format["strict"], body["input"][0]["role"]]), expected);
        let model = service(Dialect::OPENAI, "http://127.0.0.1:1").responses().model(id);
        assert_eq!(model.capabilities().constrained_json, id == MODEL);
    }
}

#[tokio::test]
async fn openais_own_tools_are_declared_and_can_be_chosen() {
    let mut call = CallOptions::new("Hi");
    call.provider_tools = vec![
        provider_tools::file_search(["vs_1"]),
        provider_tools::code_interpreter(),
        provider_tools::mcp("wiki", "https://example.com").with_arg("require_approval", "never"),
        ProviderTool::new("openai.computer", "computer"),
    ];
    let (body, warnings) = body_for("gpt-4o", &call).await;
    let expected = json!([
        { "type": "file_search", "vector_store_ids": ["vs_1"] },
        { "type": "code_interpreter", "container": { "type": "auto" } },
        { "type": "mcp", "server_label": "wiki", "server_url": "https://example.com", "require_approval": "never" },
    ]);
    assert_eq!((&body["tools"], warnings), (&expected, vec!["providerTools".to_owned()]));
    assert_eq!(
        body["include"],
        json!(["file_search_call.results", "code_interpreter_call.outputs"])
    );
    call.tool_choice = ToolChoice::Tool("wiki".into());
    let (body, _) = body_for("gpt-4o", &call).await;
    assert_eq!(json!([body["tools"], body["tool_choice"]]), json!([[expected[2]], "required"]));
}

#[tokio::test]
async fn options_of_chat_completions_are_respelled_and_null_leaves_a_field_out() {
    let options = json!({ "openai": {
        "reasoning_effort": "low", "reasoning": { "summary": null }, "verbosity": "low",
        "max_completion_tokens": 99, "stream_options": { "include_usage": true }, "logit_bias": {},
        "store": null, "include": null,
    } });
    let mut call = CallOptions::new("Hi");
    (call.reasoning, call.provider_options) =
        (Some(Reasoning::High), serde_json::from_value(options).unwrap());
    let (mut body, warnings) = body_for(MODEL, call).await;
    body.as_object_mut()
        .unwrap()
        .retain(|name, _| !["model", "input", "stream"].contains(&&**name));
    let expected = json!({ "reasoning": { "effort": "low" }, "text": { "verbosity": "low" }, "max_output_tokens": 99 });
    assert_eq!((body, warnings), (expected, vec!["providerOptions.openai.logit_bias".to_owned()]));
}

#[tokio::test]
async fn each_form_of_base_url_reaches_the_right_path() {
    let server = ReplayServer::from_fn(|_| output(&[])).await.unwrap();
    for (dialect, end, path) in [
        (Dialect::OPENAI, "/v1/", "/v1/responses"),
        (Dialect::AZURE, "/", "/openai/v1/responses"),
        (Dialect::AZURE, "/openai/v1/responses", "/openai/v1/responses"),
        (Dialect::AZURE, "/?api-version=1&team=a", "/openai/v1/responses?team=a"),
        (
            Dialect::AZURE,
            "/openai/deployments/mine/chat/completions?api-version=1",
            "/openai/v1/responses",
        ),
    ] {
        let provider = service(dialect, &format!("{}{end}", server.url())).responses();
        let model = provider.language_model("mine").unwrap();
        model.generate("Hi").await.unwrap();
        let request = server.take_requests().remove(0);
        assert_eq!((&*request.path, &request.json()["model"]), (path, &json!("mine")));
        assert_eq!(
            [provider.name(), model.provider()],
            [&format!("{}-responses", dialect.name()); 2]
        );
    }
}

#[tokio::test]
async fn a_refusal_of_summaries_says_how_to_leave_them_out() {
    let error = json!({ "error": { "message": "Verify your organization to generate reasoning summaries." } });
    let (reply, _) =
        try_ask(MODEL, &CallOptions::new("Hi"), Response::json(&error).status(400)).await;
    assert!(reply.unwrap_err().to_string().contains(r#"omit = ["reasoning.summary"]"#));
}
