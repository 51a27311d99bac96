use lariat_anthropic::provider_core::{JsonFormat, Metadata, Reasoning, ToolChoice};
use lariat_anthropic::{LanguageModel, Message, ProviderTool, provider_tools};

use super::*;

#[tokio::test]
async fn the_id_tells_the_ceiling_and_the_capabilities() {
    let service = Anthropic::new(Settings::new()).unwrap();
    for (id, ceiling, json, forced) in [
        ("claude-3-haiku-20240307", 4096, false, true),
        ("claude-opus-4-20250514", 32_000, false, true),
        ("claude-opus-4-1-20250805", 32_000, true, true),
        ("claude-sonnet-4-20250514", 64_000, false, true),
        ("anthropic/claude-haiku-4.5", 64_000, true, true),
        ("claude-opus-4-7", 128_000, true, true),
        ("claude-fable-5-1", 128_000, true, false),
        ("claude-mythos-5", 128_000, true, true),
        ("claude-3-5-haiku-latest", 8192, false, true),
        ("claude-2.1", 4096, false, true),
        // These are in no table, so each is like the newest of its family.
        ("claude-haiku-6", 128_000, true, true),
        ("claude-sonnet-5-6", 128_000, true, false),
        ("claude-next", 128_000, true, false),
        ("granite4:350m", 4096, false, false),
    ] {
        assert_eq!(sent(id, &CallOptions::new("Hi")).await.0["max_tokens"], ceiling, "{id}");
        let can = service.model(id).capabilities();
        assert_eq!(
            (can.constrained_json, can.json_with_tools, can.tool_choice),
            (json, json, forced)
        );
    }
}

#[tokio::test]
async fn sampling_that_would_be_refused_is_warned_about() {
    let mut call = CallOptions::new("Hi");
    (call.temperature, call.top_p, call.top_k, call.seed) =
        (Some(1.5), Some(0.5), Some(3), Some(1));
    let (body, warnings) = sent(CLAUDE, &call).await;
    assert_eq!(json!([body["temperature"], body["top_p"], body["top_k"]]), json!([1.0, null, 3]));
    assert_eq!(warnings, ["seed", "temperature", "topP"]);
    for (model, reasoning) in [("claude-opus-4-7", None), (CLAUDE, Some(Reasoning::Low))] {
        call.reasoning = reasoning;
        let (body, warnings) = sent(model, &call).await;
        assert_eq!((body.get("temperature"), body.get("top_k")), (None, None));
        assert_eq!(warnings, ["seed", "temperature", "topP", "topK"]);
    }
}

#[tokio::test]
async fn a_reasoning_level_takes_the_form_that_the_model_has() {
    use Reasoning as R;
    let adaptive = json!({ "type": "adaptive", "display": "summarized" });
    let budget = json!({ "type": "enabled", "budget_tokens": 1500 });
    for (model, level, limit, expected) in [
        (CLAUDE, R::Max, 2000, json!([adaptive, "max", 0])),
        (CLAUDE, R::Off, 2000, json!([{ "type": "disabled" }, null, 0])),
        ("claude-fable-5", R::Off, 2000, json!([null, "low", 1])),
        ("claude-haiku-4-5", R::High, 2000, json!([budget, null, 0])),
        ("claude-haiku-4-5", R::High, 1024, json!([null, null, 1])),
        ("claude-3-haiku", R::Low, 2000, json!([null, null, 1])),
    ] {
        let mut call = CallOptions::new("Hi");
        (call.reasoning, call.max_output_tokens) = (Some(level), Some(limit));
        let (body, warnings) = sent(model, &call).await;
        let got = json!([body["thinking"], body["output_config"]["effort"], warnings.len()]);
        assert_eq!(got, expected, "{model}");
    }
}

#[tokio::test]
async fn a_tool_choice_keeps_claudes_tools_and_narrows_a_local_models() {
    let named = || ToolChoice::Tool("b".into());
    for (model, choice, expected) in [
        (CLAUDE, ToolChoice::None, json!([2, "none", 0])),
        (CLAUDE, ToolChoice::Required, json!([2, "any", 0])),
        (CLAUDE, named(), json!([2, "tool", 0])),
        ("claude-opus-5-5", named(), json!([2, "auto", 1])),
        ("granite4:350m", ToolChoice::None, json!([0, null, 0])),
        ("granite4:350m", named(), json!([1, "tool", 1])),
    ] {
        let mut call = CallOptions::new("Hi");
        (call.tools, call.tool_choice) = (vec![tool("a"), tool("b")], choice);
        let (body, warnings) = sent(model, &call).await;
        let count = body["tools"].as_array().map_or(0, Vec::len);
        assert_eq!(json!([count, body["tool_choice"]["type"], warnings.len()]), expected);
    }
}

#[tokio::test]
async fn a_forced_call_wins_over_a_thinking_budget() {
    let mut call = CallOptions::new("Hi");
    (call.tools, call.tool_choice) = (vec![tool("a")], ToolChoice::Required);
    call.reasoning = Some(Reasoning::Low);
    let (body, warnings) = sent("claude-haiku-4-5", &call).await;
    assert_eq!((body.get("thinking"), &body["tool_choice"]["type"]), (None, &json!("any")));
    assert_eq!(warnings, ["reasoning"]);
}

#[tokio::test]
async fn json_is_constrained_where_it_can_be_and_else_asked_for() {
    let schema =
        json!({ "type": "object", "properties": { "n": { "type": "integer", "minimum": 1 } } });
    let mut call = CallOptions::new("Hi");
    call.response_format = Some(JsonFormat::new(schema));
    let closed = json!({
        "type": "object", "additionalProperties": false,
        "properties": { "n": { "type": "integer", "description": "(minimum: 1)" } },
    });
    assert_eq!(sent(CLAUDE, &call).await.0["output_config"]["format"]["schema"], closed);
    let (body, warnings) = sent("claude-sonnet-4-20250514", &call).await;
    assert!(body["system"][0]["text"].as_str().unwrap().contains(r#""minimum":1"#));
    assert_eq!((body.get("output_config"), warnings), (None, vec!["responseFormat".into()]));
}

#[tokio::test]
async fn tools_get_a_plain_root_and_stay_within_the_strict_limits() {
    let strict = Metadata::new().with("anthropic", "strict", true);
    let mut call = CallOptions::new("Hi");
    call.tools =
        (0..21).map(|n| tool(&format!("t{n}")).with_provider_options(strict.clone())).collect();
    call.tools.push(ToolSpec::new("either", "", json!({ "anyOf": [tool("a").input_schema()] })));
    call.provider_tools = vec![
        provider_tools::dated("web_search_20250305", "web_search").with_arg("max_uses", 2),
        ProviderTool::new("google.googleSearch", "search"),
    ];
    let (body, warnings) = sent(CLAUDE, &call).await;
    let tools = body["tools"].as_array().unwrap();
    assert_eq!(tools.iter().filter(|tool| tool["strict"] == true).count(), 20);
    assert_eq!(tools[21]["input_schema"], *tool("a").input_schema());
    assert_eq!(
        tools[22..],
        [json!({ "type": "web_search_20250305", "name": "web_search", "max_uses": 2 })]
    );
    assert_eq!(warnings, ["strict", "inputSchema", "provider tool google.googleSearch"]);
}

#[tokio::test]
async fn caching_is_one_switch_and_never_more_than_four_marks() {
    let server = ReplayServer::from_fn(|_| answer(&[], "end_turn")).await.unwrap();
    let mark = json!({ "type": "ephemeral" });
    let plain = CallOptions::from_messages([Message::system("Be brief."), Message::user("Hi")]);
    let options = Metadata::new().with("anthropic", "cache_control", mark.clone());
    let marked =
        CallOptions::from_messages(vec![Message::user("Hi").with_provider_options(options); 6]);
    for (on, call, marks, warnings) in
        [(false, &plain, 0, 0), (true, &marked, 4, 1), (true, &plain, 2, 0)]
    {
        let reply =
            anthropic(&server).model(CLAUDE).prompt_caching(on).generate(call).await.unwrap();
        let body = server.requests().pop().unwrap().json().to_string();
        assert_eq!(
            (body.matches("cache_control").count(), reply.warnings.len()),
            (marks, warnings)
        );
    }
    let body = server.requests().pop().unwrap().json();
    assert_eq!([&body["cache_control"], &body["system"][0]["cache_control"]], [&mark; 2]);
}

#[tokio::test]
async fn the_output_schema_has_its_own_strict_limit_and_shares_those_of_the_tools() {
    let optional = |count: usize| {
        let named =
            Value::from_iter((0..count).map(|n| (format!("p{n}"), json!({ "type": "string" }))));
        json!({ "type": "object", "properties": named })
    };
    let strict = Metadata::new().with("anthropic", "strict", true);
    for (in_tool, count, fits) in [(20, 4, true), (20, 5, false), (1, 12, true), (1, 13, false)] {
        let mut call = CallOptions::new("Hi");
        call.tools =
            vec![ToolSpec::new("a", "", optional(in_tool)).with_provider_options(strict.clone())];
        call.response_format = Some(JsonFormat::new(optional(count)));
        let (body, warnings) = sent(CLAUDE, &call).await;
        assert_eq!(body["tools"][0]["strict"], true);
        let held = body["output_config"]["format"].is_object();
        assert_eq!([held, body["system"].is_null(), warnings.is_empty()], [fits; 3]);
    }
}

#[tokio::test]
async fn a_nullable_enum_becomes_alternatives() {
    let unit = json!({ "type": ["string", "null"], "enum": ["a", null] });
    let mut call = CallOptions::new("Hi");
    call.response_format =
        Some(JsonFormat::new(json!({ "type": "object", "properties": { "unit": unit } })));
    assert_eq!(
        sent(CLAUDE, &call).await.0["output_config"]["format"]["schema"]["properties"]["unit"],
        json!({ "anyOf": [{ "type": "string", "enum": ["a"] }, { "type": "null" }] })
    );
}

#[tokio::test]
async fn settings_layer_as_model_then_call_then_provider_options() {
    let server = ReplayServer::from_fn(|_| answer(&[], "end_turn")).await.unwrap();
    let model =
        anthropic(&server).model(CLAUDE).option("temperature", 0.25).option("max_tokens", 7);
    let model = model
        .option("thinking", json!({ "type": "adaptive" }))
        .option("output_config", json!({ "effort": "high" }));
    let send = async |call: &CallOptions| {
        model.generate(call).await.unwrap();
        let body = server.requests().pop().unwrap().json();
        let (mode, effort) = (&body["thinking"]["type"], &body["output_config"]["effort"]);
        json!([body["temperature"], body["max_tokens"], mode, effort])
    };
    let mut call = CallOptions::new("Hi");
    assert_eq!(send(&call).await, json!([0.25, 7, "adaptive", "high"]));
    call.reasoning = Some(Reasoning::Low);
    assert_eq!(send(&call).await[3], "low");
    (call.temperature, call.max_output_tokens) = (Some(0.5), Some(8));
    call.reasoning = Some(Reasoning::Off);
    assert_eq!(send(&call).await, json!([0.5, 8, "disabled", "high"]));
    call.provider_options = Metadata::new().with("anthropic", "temperature", 0.75);
    assert_eq!(send(&call).await[0], 0.75);
}

#[test]
fn the_context_size_is_given_only_for_a_listed_model() {
    let service = Anthropic::new(Settings::new()).unwrap();
    for (id, tokens) in [
        ("claude-haiku-4-5-20251001", Some(200_000)),
        ("us.anthropic.claude-opus-4-6-v1", Some(1_000_000)),
        ("claude-fable-5-2", Some(1_000_000)),
        ("claude-opus-9", None),
        ("granite4:350m", None),
    ] {
        assert_eq!(service.model(id).capabilities().context_tokens, tokens, "{id}");
    }
}
