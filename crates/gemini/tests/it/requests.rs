use lariat_gemini::provider_core::{
    File, JsonFormat, Metadata, Reasoning as R, ToolChoice, ToolOutput, ToolResult,
};
use lariat_gemini::{LanguageModel, Message, ProviderTool, provider_tools};

use super::*;

fn hi(change: impl FnOnce(&mut CallOptions)) -> CallOptions {
    let mut call = CallOptions::new("Hi");
    change(&mut call);
    call
}

#[tokio::test]
async fn settings_and_provider_options_land_in_their_places() {
    let mut call = hi(|call| call.tools = vec![tool("f")]);
    (call.max_output_tokens, call.top_k, call.seed) = (Some(9), Some(3), Some((1 << 32) + 7));
    (call.temperature, call.top_p) = (Some(0.5), Some(0.25));
    call.stop_sequences = "abcdef".chars().map(String::from).collect();
    call.reasoning = Some(R::High);
    call.provider_options = Metadata::new()
        .with("google", "retrievalConfig", json!({ "languageCode": "pt" }))
        .with("google", "strictTools", true)
        .with("google", "candidateCount", 2)
        .with("google", "thinkingConfig", json!({ "thinkingBudget": -1 }))
        .with("google", "responseModalities", vec!["TEXT", "IMAGE"])
        .with("gemini", "misplaced", 1)
        .with("other", "ignored", 1);
    let (body, warnings) = send(NEW, &call).await;
    assert_eq!(
        body["generationConfig"],
        json!({
            "maxOutputTokens": 9, "topK": 3, "seed": 7, "temperature": 0.5, "topP": 0.25,
            "stopSequences": ["a", "b", "c", "d", "e"],
            "thinkingConfig": { "includeThoughts": true, "thinkingBudget": -1 },
            "responseModalities": ["TEXT", "IMAGE"],
        })
    );
    assert_eq!(
        body["toolConfig"],
        json!({ "retrievalConfig": { "languageCode": "pt" }, "functionCallingConfig": { "mode": "VALIDATED" } })
    );
    assert_warned(
        &warnings,
        &["stopSequences", "seed", "providerOptions.gemini", "candidateCount"],
    );
}

#[tokio::test]
async fn a_call_overrides_the_models_options() {
    let server = ReplayServer::start([Response::sse([finish("STOP")])]).await.unwrap();
    let model = gemini(server.url()).model(NEW).option("topK", 1).option("store", false);
    model.generate(&hi(|call| call.top_k = Some(2))).await.unwrap();
    let body = server.requests()[0].json();
    assert_eq!((&body["generationConfig"]["topK"], &body["store"]), (&json!(2), &json!(false)));
}

#[tokio::test]
async fn reasoning_takes_the_form_that_each_model_accepts() {
    for (model, wanted, amount, warned) in [
        ("gemini-2.0-flash", R::High, json!(null), true),
        ("gemini-2.0-flash", R::Off, json!(null), false),
        ("gemini-2.5-flash-image", R::Low, json!(null), true),
        ("gemini-2.5-flash", R::Off, json!(0), false),
        ("models/gemini-2.5-flash", R::Max, json!(24_576), false),
        ("gemini-2.5-pro", R::Max, json!(32_768), false),
        ("gemini-2.5-pro", R::Off, json!(128), true),
        ("gemini-3-flash-preview", R::Off, json!("MINIMAL"), true),
        ("gemini-3-pro-image-preview", R::Max, json!(32_768), false),
        ("gemini-3.6-flash", R::Minimal, json!("MINIMAL"), false),
        ("gemini-3.8-flash", R::Minimal, json!("LOW"), false),
        ("gemini-flash-lite-latest", R::Minimal, json!("MINIMAL"), false),
        ("gemini-nano-banana-3", R::Low, json!("MINIMAL"), false),
        ("gemini-nano-banana-2.1", R::Medium, json!("MEDIUM"), false),
        ("gemini-4-argon", R::Max, json!("HIGH"), false),
        ("gemini-4-neon", R::Max, json!("XHIGH"), false),
        ("gemini-4-hydrogen", R::High, json!("HIGH"), false),
        ("gemini-9-flash", R::Minimal, json!("LOW"), false),
        ("gemini-9-flash-lite", R::Minimal, json!("MINIMAL"), false),
        ("tunedModels/gemini-4-neon", R::High, json!(null), true),
        ("gemini-3.1-pro-preview", R::Medium, json!("MEDIUM"), false),
        ("gemini-3.1-pro-preview", R::Minimal, json!("LOW"), false),
        ("gemini-3.1-flash-image", R::Low, json!("MINIMAL"), false),
        ("gemini-3.1-flash-image", R::Medium, json!("HIGH"), false),
        ("gemma-3-27b-it", R::High, json!(null), true),
        ("gemma-4-31b-it", R::Low, json!("HIGH"), false),
        ("gemma-4-31b-it", R::Off, json!("MINIMAL"), false),
        ("gemini-flash-latest", R::Max, json!("HIGH"), false),
    ] {
        let (body, warnings) = send(model, &hi(|call| call.reasoning = Some(wanted))).await;
        let field = if amount.is_string() { "thinkingLevel" } else { "thinkingBudget" };
        let config = json!({ "includeThoughts": wanted != R::Off, field: amount });
        let expected = if amount.is_null() { amount } else { config };
        assert_eq!(body["generationConfig"]["thinkingConfig"], expected, "{model}");
        assert_eq!(!warnings.is_empty(), warned, "{model}: {warnings:?}");
    }
}

#[tokio::test]
async fn tool_choice_becomes_a_mode() {
    let with = |choice| hi(|call| (call.tools, call.tool_choice) = (vec![tool("f")], choice));
    for (choice, config) in [
        (ToolChoice::Auto, json!(null)),
        (ToolChoice::None, json!({ "mode": "NONE" })),
        (ToolChoice::Required, json!({ "mode": "ANY" })),
        (ToolChoice::Tool("f".into()), json!({ "mode": "ANY", "allowedFunctionNames": ["f"] })),
    ] {
        assert_eq!(send(NEW, &with(choice)).await.0["toolConfig"]["functionCallingConfig"], config);
    }
    let error = try_send(NEW, &with(ToolChoice::Tool("g".into()))).await.unwrap_err();
    assert!(error.to_string().contains("names 'g'"), "{error}");
    let mut call = hi(|call| call.tool_choice = ToolChoice::Required);
    call.provider_tools = vec![provider_tools::google_search()];
    let (_, warnings) = send(NEW, &call).await;
    assert_warned(&warnings, &["toolChoice"]);
}

#[tokio::test]
async fn a_schema_goes_whole_under_a_plain_root() {
    let schema = json!({ "type": "object", "properties": { "v": { "const": 1 } }, "additionalProperties": false });
    let tools = vec![
        ToolSpec::new("f", "F", schema.clone()),
        ToolSpec::new(
            "g",
            "G",
            json!({ "anyOf": [{ "properties": { "a": {} } }, { "properties": { "b": {} } }] }),
        ),
    ];
    let (body, warnings) = send(NEW, &hi(|call| call.tools = tools)).await;
    let folded = json!({ "type": "object", "properties": { "a": {}, "b": {} } });
    assert_eq!(
        body["tools"],
        json!([{ "functionDeclarations": [
            { "name": "f", "description": "F", "parametersJsonSchema": schema },
            { "name": "g", "description": "G", "parametersJsonSchema": folded },
        ] }])
    );
    assert_warned(&warnings, &["inputSchema"]);
}

#[tokio::test]
async fn an_illegal_name_is_mapped_everywhere_and_back() {
    let server = ReplayServer::from_fn(|request| {
        let name = &request.json()["tools"][0]["functionDeclarations"][0]["name"];
        Response::sse([chunk(json!([{ "functionCall": { "name": name } }])), finish("STOP")])
    });
    let server = server.await.unwrap();
    let mut call = hi(|call| call.tools = vec![tool("docs.create"), tool("docs_create")]);
    call.tool_choice = ToolChoice::Tool("docs.create".into());
    let reply = gemini(server.url()).model(NEW).generate(&call).await.unwrap();
    assert_eq!(reply.tool_calls[0].tool_name, "docs.create");
    let result = ToolResult::new("call_1", "docs.create", ToolOutput::text(""));
    call.prompt.extend([reply.message, Message::tool([result])]);
    let (body, _) = send(NEW, &call).await;
    let stand_in = body["tools"][0]["functionDeclarations"][0]["name"].to_string();
    assert_eq!(body.to_string().matches(&stand_in).count(), 4, "{body}");
    assert!(!body.to_string().contains("docs.create"), "{body}");
}

#[tokio::test]
async fn googles_tools_mix_with_functions_only_from_gemini_3() {
    let mut call = CallOptions::new("Hi");
    call.provider_tools = vec![
        provider_tools::google_search(),
        provider_tools::url_context(),
        provider_tools::code_execution(),
        provider_tools::google_maps(),
        provider_tools::file_search(["fileSearchStores/1"]),
        ProviderTool::new("other.search", "search"),
    ];
    let (body, warnings) = send(OLD, &call).await;
    assert_eq!(
        body["tools"],
        json!([
            { "googleSearch": {} }, { "urlContext": {} }, { "codeExecution": {} }, { "googleMaps": {} },
            { "fileSearch": { "fileSearchStoreNames": ["fileSearchStores/1"] } },
        ])
    );
    assert_warned(&warnings, &["provider tool other.search"]);
    (call.tools, call.provider_tools) = (vec![tool("f")], vec![provider_tools::google_search()]);
    let (body, warnings) = send(OLD, &call).await;
    assert_eq!(body["tools"][1], Value::Null);
    assert_warned(&warnings, &["provider tool google.googleSearch"]);
    let (body, _) = send(NEW, &call).await;
    assert_eq!(body["tools"][1], json!({ "googleSearch": {} }));
    assert_eq!(body["toolConfig"], json!({ "includeServerSideToolInvocations": true }));
    call.tool_choice = ToolChoice::None;
    assert_eq!(send(NEW, &call).await.0["tools"][1], Value::Null);
}

#[tokio::test]
async fn json_beside_tools_follows_the_declared_capability() {
    let mut call = hi(|call| call.tools = vec![tool("f")]);
    call.response_format = Some(JsonFormat::default());
    for (model, can) in [(OLD, false), (NEW, true)] {
        assert_eq!(gemini("http://127.0.0.1").model(model).capabilities().json_with_tools, can);
        let (body, warnings) = send(model, &call).await;
        assert_eq!(body["generationConfig"]["responseMimeType"] == "application/json", can);
        assert_eq!(warnings.is_empty(), can);
    }
    call.tool_choice = ToolChoice::None;
    let (body, _) = send(OLD, &call).await;
    assert_eq!(body["generationConfig"]["responseMimeType"], "application/json");
    assert_eq!(body["tools"], Value::Null);
}

#[tokio::test]
async fn an_output_schema_is_put_in_the_keywords_that_gemini_honours() {
    let format = JsonFormat::new(json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "properties": {
            "pattern": { "type": "string", "pattern": "^a", "default": "a" },
            "unit": { "description": "Which", "allOf": [{ "$ref": "#/definitions/Unit" }] },
            "next": { "$ref": "#" },
        },
        "definitions": { "Unit": { "oneOf": [{ "const": "c" }] } },
    }));
    let (body, warnings) = send(NEW, &hi(|call| call.response_format = Some(format))).await;
    assert_eq!(
        body["generationConfig"]["responseJsonSchema"],
        json!({
            "properties": {
                "pattern": { "type": "string" },
                "unit": { "description": "Which", "anyOf": [{ "$ref": "#/$defs/Unit" }] },
                "next": { "$ref": "#" },
            },
            "$defs": { "Unit": { "oneOf": [{ "enum": ["c"] }] } },
        })
    );
    assert!(matches!(&warnings[..], [only] if only.contains("enforce pattern,")), "{warnings:?}");
}

#[tokio::test]
async fn sampling_that_a_model_refuses_or_ignores_is_left_out_with_a_warning() {
    let all = ["temperature", "topP", "topK", "presencePenalty", "frequencyPenalty"];
    let mut call = hi(|call| call.top_k = Some(3));
    (call.temperature, call.top_p) = (Some(0.5), Some(0.25));
    (call.presence_penalty, call.frequency_penalty) = (Some(1.0), Some(2.0));
    for (model, taken) in [
        ("gemini-2.0-flash", 5),
        (OLD, 3),
        (NEW, 3),
        ("gemini-3.5-flash-lite", 0),
        ("gemini-3.6-flash", 0),
    ] {
        let (body, warnings) = send(model, &call).await;
        let sent: Vec<_> =
            all.into_iter().filter(|name| body["generationConfig"][name].is_number()).collect();
        assert_eq!(sent, all[..taken], "{model}");
        assert_warned(&warnings, &all[taken..]);
    }
}

#[tokio::test]
async fn vertex_is_not_asked_to_show_its_own_calls() {
    let server = ReplayServer::start([Response::sse([finish("STOP")])]).await.unwrap();
    let vertex = gemini(&format!("{}/v1/publishers/google", server.url()));
    let call = hi(|call| call.provider_tools = vec![provider_tools::google_search()]);
    vertex.model(NEW).generate(&call).await.unwrap();
    assert_eq!(server.requests()[0].json().get("toolConfig"), None);
}

#[tokio::test]
async fn a_last_message_that_yields_nothing_is_refused() {
    let call = hi(|call| call.prompt.extend([Message::assistant("Ho"), Message::user("")]));
    let error = try_send(NEW, &call).await.unwrap_err();
    assert!(error.to_string().contains("the last user message is empty"), "{error}");
}

#[tokio::test]
async fn a_calls_option_beats_its_format_and_null_leaves_a_field_out() {
    let mut call =
        hi(|call| call.response_format = Some(JsonFormat::new(json!({"type": "object"}))));
    call.top_k = Some(2);
    call.provider_options = Metadata::new()
        .with("google", "responseJsonSchema", json!({"type": "array"}))
        .with("google", "topK", json!(null));
    let expected =
        json!({"responseMimeType": "application/json", "responseJsonSchema": {"type": "array"}});
    assert_eq!(send(NEW, &call).await.0["generationConfig"], expected);
}

#[tokio::test]
async fn options_of_the_request_itself_stay_out_of_the_generation_config() {
    for name in ["labels", "cacheControl", "modelArmorConfig", "outputConfig", "safetySettings"] {
        let call = hi(|call| call.provider_options.insert("google", name, json!({ "a": "b" })));
        let (body, _) = send(NEW, &call).await;
        assert_eq!(json!([body[name], body["generationConfig"]]), json!([{ "a": "b" }, null]));
    }
}

#[tokio::test]
async fn a_cache_replaces_the_system_text_and_the_tools() {
    let mut call = hi(|call| call.provider_options.insert("google", "cachedContent", "c/1"));
    let (plain, warnings) = send(NEW, &call).await;
    assert_eq!(plain["cachedContent"], "c/1");
    assert_warned(&warnings, &[]);

    call.prompt.insert(0, Message::system("Be brief."));
    (call.tools, call.tool_choice) = (vec![tool("f")], ToolChoice::Required);
    let (body, warnings) = send(NEW, &call).await;
    assert_eq!(body, plain);
    assert_warned(&warnings, &["cachedContent"]);
}

#[tokio::test]
async fn an_image_goes_under_the_type_of_its_bytes() {
    let png = |label| File::from_bytes(label, b"\x89PNG\r\n\x1a\n");
    let message = Message::user(png("image/jpeg"))
        .with(png("image"))
        .with(File::new("image/*", "https://a.test/a"))
        .with(File::from_bytes("image/*", "unknown"));
    let (body, warnings) = send(NEW, &message.into()).await;
    let inline = json!({ "inlineData": { "mimeType": "image/png", "data": "iVBORw0KGgo=" } });
    let link = json!({ "fileData": { "fileUri": "https://a.test/a" } });
    assert_eq!(body["contents"][0]["parts"], json!([inline, inline, link]));
    assert_warned(&warnings, &["file of type image/*"]);
}

#[test]
fn the_context_size_is_given_only_for_a_listed_model() {
    let api = gemini("http://127.0.0.1:1");
    for (id, tokens) in [
        ("models/gemini-2.5-flash", Some(1_048_576)),
        ("gemini-2.5-flash-lite-preview-06-17", Some(1_048_576)),
        ("gemini-3.1-flash-image-preview", Some(65_536)),
        ("gemini-4-argon", Some(1_048_576)),
        ("gemma-4-31b-it", Some(262_144)),
        ("gemini-2.5-flash-native-audio-latest", None),
        ("gemini-9-flash", None),
    ] {
        assert_eq!(api.model(id).capabilities().context_tokens, tokens, "{id}");
    }
}
