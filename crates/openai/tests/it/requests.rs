use lariat_openai::provider_core::{File, JsonFormat, Metadata, Reasoning, ToolChoice};
use lariat_openai::{ErrorKind, LanguageModel, Message, provider_tools};

use super::*;

#[tokio::test]
async fn settings_take_each_models_spelling() {
    let mut call = CallOptions::from_messages([Message::system("Be brief."), Message::user("Hi")]);
    (call.max_output_tokens, call.temperature, call.seed, call.top_k) =
        (Some(9), Some(0.5), Some(1), Some(3));
    for (spec, role, fields) in [
        ("openai:gpt-4o", "system", "max_completion_tokens seed stream_options temperature"),
        ("openai:o3-mini", "developer", "max_completion_tokens seed stream_options"),
        ("azure:gpt-5-nano", "developer", "max_completion_tokens seed stream_options"),
        ("azure:gpt-35-turbo", "system", "max_completion_tokens seed stream_options temperature"),
        ("openai:gpt-oss:20b", "system", "max_tokens seed stream_options temperature"),
        ("vllm:qwen", "system", "max_tokens seed stream_options temperature top_k"),
        ("mistral:mistral-small", "system", "max_tokens random_seed temperature"),
    ] {
        let (body, warnings) = sent(spec, &call).await;
        let mut names: Vec<_> = body.as_object().unwrap().keys().map(String::as_str).collect();
        names.retain(|name| !["model", "messages", "stream"].contains(name));
        names.sort_unstable();
        assert_eq!(
            (&*names.join(" "), &body["messages"][0]["role"]),
            (fields, &json!(role)),
            "{spec}"
        );
        let left_out = ["temperature", "top_k"].iter().filter(|name| !names.contains(name));
        assert_eq!(warnings.len(), left_out.count(), "{spec}");
    }
}

#[tokio::test]
async fn a_reasoning_level_takes_each_servers_form() {
    use Reasoning as R;
    for (spec, level, place, expected, warned) in [
        ("openai:gpt-5.4", R::Max, "/reasoning_effort", json!("xhigh"), 0),
        ("openai:gpt-5", R::Off, "/reasoning_effort", json!("minimal"), 1),
        ("openai:gpt-4o", R::High, "/reasoning_effort", json!(null), 1),
        ("deepseek:deepseek-v4-flash", R::Off, "/thinking/type", json!("disabled"), 0),
        ("deepseek:deepseek-v4-flash", R::Off, "/reasoning_effort", json!(null), 0),
        ("deepseek:deepseek-v4-flash", R::Minimal, "/reasoning_effort", json!("low"), 0),
        ("deepseek:deepseek-v4-flash", R::Max, "/reasoning_effort", json!("max"), 0),
        ("openai:gpt-6-astra", R::Off, "/reasoning_effort", json!("low"), 1),
        ("mistral:mistral-small-2603", R::Low, "/reasoning_effort", json!("high"), 0),
        ("mistral:mistral-medium-3-5", R::Off, "/reasoning_effort", json!("none"), 0),
        ("mistral:mistral-large-4-0", R::High, "/reasoning_effort", json!("high"), 0),
        ("mistral:mistral-large-4", R::Off, "/reasoning_effort", json!("low"), 1),
        ("mistral:mistral-large-5", R::Medium, "/reasoning_effort", json!("medium"), 0),
        ("mistral:zai-glm-5-3", R::Max, "/reasoning_effort", json!("max"), 0),
        ("mistral:mistral-code-latest", R::High, "/reasoning_effort", json!(null), 1),
        ("llama.cpp:m", R::Low, "/reasoning_effort", json!("low"), 0),
        ("llama.cpp:m", R::Off, "/chat_template_kwargs/enable_thinking", json!(false), 0),
        ("openai:gpt-6.2-sol", R::Off, "/reasoning_effort", json!("low"), 1),
        ("openai:gpt-6-sol", R::Max, "/reasoning_effort", json!("xhigh"), 0),
        ("openai:gpt-7", R::Off, "/reasoning_effort", json!("low"), 1),
        ("openai:ft:gpt-5.1-2025-11-13:me::1", R::Max, "/reasoning_effort", json!("high"), 0),
        ("mistral:mistral-medium-2508", R::High, "/reasoning_effort", json!(null), 1),
        ("mistral:codestral-latest", R::Off, "/reasoning_effort", json!(null), 0),
        ("openrouter:x/y", R::Low, "/reasoning/effort", json!("low"), 0),
        ("vllm:qwen", R::Low, "/chat_template_kwargs/enable_thinking", json!(true), 0),
    ] {
        let mut call = CallOptions::new("Hi");
        call.reasoning = Some(level);
        let (body, warnings) = sent(spec, &call).await;
        let got = body.pointer(place).cloned().unwrap_or_default();
        assert_eq!((got, warnings.len()), (expected, warned), "{spec}");
    }
}

#[tokio::test]
async fn gpt_5_4_samples_only_without_effort_and_takes_no_effort_beside_tools() {
    let mut call = CallOptions::new("Hi");
    (call.temperature, call.reasoning, call.tools) =
        (Some(0.5), Some(Reasoning::Off), vec![tool("a")]);
    assert_eq!(sent("openai:gpt-5.4-mini", &call).await.0["temperature"], 0.5);
    call.reasoning = Some(Reasoning::High);
    let (body, warnings) = sent("openai:gpt-5.4-mini", &call).await;
    assert_eq!(body.get("reasoning_effort"), None);
    assert_eq!(warnings, ["reasoning", "temperature"]);
}

#[tokio::test]
async fn a_tool_choice_is_sent_in_a_form_that_the_server_obeys() {
    let named = || ToolChoice::Tool("b".into());
    let by_name = json!({ "type": "function", "function": { "name": "b" } });
    for (spec, choice, expected) in [
        ("openai:gpt-4o", ToolChoice::None, json!([2, "none", false, 0])),
        ("openai:gpt-4o", named(), json!([2, by_name, false, 0])),
        ("llama.cpp:m", named(), json!([1, "required", false, 1])),
        ("openai:granite", ToolChoice::None, json!([0, null, null, 0])),
        ("openai:granite", ToolChoice::Required, json!([2, "required", false, 1])),
        ("deepseek:deepseek-v4-flash", ToolChoice::Required, json!([2, null, false, 1])),
    ] {
        let mut call = CallOptions::new("Hi");
        (call.tools, call.tool_choice) = (vec![tool("a"), tool("b")], choice);
        call.provider_options =
            Metadata::new().with(split(spec).0.name(), "parallel_tool_calls", false);
        let (body, warnings) = sent(spec, &call).await;
        let count = body["tools"].as_array().map_or(0, Vec::len);
        let got = json!([count, body["tool_choice"], body["parallel_tool_calls"], warnings.len()]);
        assert_eq!(got, expected, "{spec}");
    }
}

#[tokio::test]
async fn capabilities_agree_with_what_is_sent() {
    let schema =
        json!({ "type": "object", "properties": { "n": { "type": ["integer", "null"] } } });
    for (spec, expected) in [
        ("openai:gpt-4o", [true, true, true]),
        ("openai:gpt-4-turbo", [false, true, true]),
        ("openai:granite", [true, false, false]),
        ("llama.cpp:m", [true, false, false]),
        ("vllm:m", [true, false, true]),
        ("groq:llama-3.3-70b-versatile", [false, false, true]),
        ("groq:openai/gpt-oss-20b", [true, false, true]),
        ("deepseek:deepseek-v4-flash", [false, false, false]),
    ] {
        let (dialect, model) = split(spec);
        let can = service(dialect, "http://127.0.0.1:1").model(model).capabilities();
        assert_eq!(
            [can.constrained_json, can.json_with_tools, can.tool_choice],
            expected,
            "{spec}"
        );
        let mut call = CallOptions::new("Hi");
        (call.tools, call.response_format) =
            (vec![tool("a")], Some(JsonFormat::new(schema.clone())));
        let (body, _) = sent(spec, &call).await;
        assert_eq!(body.get("response_format").is_some(), can.json_with_tools, "{spec}");
        call.tool_choice = ToolChoice::None;
        let (body, warnings) = sent(spec, &call).await;
        let kind = if can.constrained_json { "json_schema" } else { "json_object" };
        assert_eq!(body["response_format"]["type"], kind);
        assert_eq!(warnings.is_empty(), can.constrained_json);
        assert_eq!(body["messages"].to_string().contains("JSON Schema"), !can.constrained_json);
    }
}

#[tokio::test]
async fn strict_mode_is_used_only_where_it_keeps_the_meaning() {
    for (kind, strict) in [(json!(["integer", "null"]), true), (json!("integer"), false)] {
        let mut call = CallOptions::new("Hi");
        let schema = json!({ "type": "object", "properties": { "n": { "type": kind } } });
        call.response_format = Some(JsonFormat::new(schema));
        let (body, warnings) = sent("openai:gpt-4o", &call).await;
        let format = &body["response_format"]["json_schema"];
        let closed = format["schema"]["additionalProperties"] == false;
        let required = format["schema"]["required"] == json!(["n"]);
        assert_eq!([format["strict"] == true, closed, required, warnings.is_empty()], [strict; 4]);
    }
}

#[tokio::test]
async fn a_model_that_reasons_by_default_is_told_not_to_beside_tools() {
    for (spec, has_tools, level, expected) in [
        ("openai:gpt-5.6", true, None, json!(["none", ["reasoning"]])),
        ("openai:gpt-6-sol", true, Some(Reasoning::High), json!(["none", ["reasoning"]])),
        ("openai:gpt-5.6", false, None, json!([null, []])),
        ("openai:gpt-5.4", true, None, json!([null, []])),
    ] {
        let mut call = CallOptions::new("Hi");
        (call.reasoning, call.tools) = (level, Vec::from_iter(has_tools.then(|| tool("a"))));
        let (body, warnings) = sent(spec, &call).await;
        assert_eq!(json!([body["reasoning_effort"], warnings]), expected, "{spec}");
    }
}

#[tokio::test]
async fn deepseek_takes_no_sampling_while_it_thinks() {
    for (model, level, expected) in [
        ("deepseek-v4-flash", None, json!([null, null, ["temperature", "topP"]])),
        ("deepseek-v4-flash", Some(Reasoning::Off), json!([0.5, 0.5, []])),
    ] {
        let mut call = CallOptions::new("Hi");
        (call.reasoning, call.temperature, call.top_p) = (level, Some(0.5), Some(0.5));
        let (body, warnings) = sent(&format!("deepseek:{model}"), &call).await;
        assert_eq!(json!([body["temperature"], body["top_p"], warnings]), expected, "{model}");
    }
}

#[tokio::test]
async fn groq_is_asked_to_keep_qwens_reasoning_out_of_the_answer() {
    let call = CallOptions::new("Hi");
    assert_eq!(sent("groq:qwen/qwen3-32b", &call).await.0["reasoning_format"], "parsed");
    assert_eq!(sent("groq:openai/gpt-oss-20b", &call).await.0.get("reasoning_format"), None);
}

#[tokio::test]
async fn mistral_gets_a_pdf_as_a_document_url() {
    let call = CallOptions::from_messages([Message::user(File::new("application/pdf", "AAAA"))]);
    assert_eq!(
        sent("mistral:mistral-small-latest", &call).await.0["messages"][0]["content"],
        json!([{ "type": "document_url", "document_url": "data:application/pdf;base64,AAAA" }])
    );
}

#[tokio::test]
async fn settings_layer_as_model_then_call_then_provider_options() {
    let server = ReplayServer::start([answer(&[], "stop")]).await.unwrap();
    let model = service(Dialect::VLLM, server.url()).model("m");
    let model = model.option("temperature", 0.25).option("top_k", 1).option("seed", 1);
    let model = model
        .option("stream_options", Value::Null)
        .option("chat_template_kwargs", json!({ "enable_thinking": true, "other": 1 }));
    let mut call = CallOptions::new("Hi");
    (call.temperature, call.seed, call.reasoning) = (Some(0.5), Some(2), Some(Reasoning::Off));
    call.provider_options = Metadata::new().with("vllm", "seed", 3);
    model.generate(&call).await.unwrap();
    let body = server.requests()[0].json();
    let names = ["top_k", "temperature", "seed", "stream_options", "chat_template_kwargs"];
    assert_eq!(
        json!(names.map(|name| &body[name])),
        json!([1, 0.5, 3, null, { "enable_thinking": false, "other": 1 }])
    );
}

#[tokio::test]
async fn alternatives_at_the_root_of_a_tool_give_a_warning() {
    let either = json!({ "oneOf": [tool("a").input_schema(), tool("b").input_schema()] });
    for schema in [json!({ "$ref": "#/$defs/E", "$defs": { "E": either } }), either] {
        let mut call = CallOptions::new("Hi");
        call.tools = vec![ToolSpec::new("either", "", schema)];
        assert_eq!(sent("openai:gpt-4o", &call).await.1, ["inputSchema"]);
    }
}

#[tokio::test]
async fn a_last_message_that_yields_nothing_is_refused() {
    let server = ReplayServer::start([]).await.unwrap();
    let video = Message::user(File::new("video/mp4", "AAAA"));
    for (last, cause) in [(Message::user(""), "is empty"), (video, "video/mp4")] {
        let call =
            CallOptions::from_messages([Message::user("Hi"), Message::assistant("Ho"), last]);
        let model = service(Dialect::OPENAI, server.url()).model("gpt-4o");
        let error = model.generate(&call).await.unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidRequest && error.to_string().contains(cause));
    }
}

#[tokio::test]
async fn a_level_replaces_only_the_amount_in_openrouters_reasoning() {
    for (own, expected) in [
        (json!({}), json!({ "exclude": true, "effort": "high" })),
        (json!({ "reasoning": { "max_tokens": 5 } }), json!({ "max_tokens": 5 })),
    ] {
        let server = ReplayServer::start([answer(&[], "stop")]).await.unwrap();
        let model = service(Dialect::OPENROUTER, server.url()).model("m");
        let model = model.option("reasoning", json!({ "exclude": true, "max_tokens": 9 }));
        let mut call = CallOptions::new("Hi");
        call.reasoning = Some(Reasoning::High);
        call.provider_options = serde_json::from_value(json!({ "openrouter": own })).unwrap();
        model.generate(call).await.unwrap();
        assert_eq!(server.requests()[0].json()["reasoning"], expected);
    }
}

#[tokio::test]
async fn a_call_that_stays_at_a_gateway_and_suffers_names_responses() {
    let with = |change: fn(&mut CallOptions)| {
        let mut call = CallOptions::new("Hi");
        call.tools = vec![tool("a")];
        change(&mut call);
        call
    };
    let effort =
        |call: &mut CallOptions| call.provider_options.insert("openai", "reasoning_effort", "low");
    for (id, call) in [
        ("gpt-5.4-pro", CallOptions::new("Hi")),
        ("gpt-6-astra", with(|_| {})),
        ("gpt-5.5", with(|_| {})),
        ("gpt-5.4", with(|call| call.reasoning = Some(Reasoning::High))),
        ("gpt-5.4", with(effort)),
        ("gpt-4o", with(|call| call.provider_tools.push(provider_tools::web_search()))),
    ] {
        let (reply, body) = exchange(&format!("openai:{id}"), &call, answer(&[], "stop")).await;
        let [warning] = &reply.warnings[..] else { panic!("{id}: {:?}", reply.warnings) };
        assert!(warning.to_string().contains(&format!("openai-responses:{id}")), "{warning}");
        assert!(body["messages"].is_array());
    }
}

#[tokio::test]
async fn every_array_in_a_schema_gets_items() {
    let schema = |list: Value, pair: Value| json!({ "type": "object", "properties": { "a": { "anyOf": [list] }, "b": pair } });
    let given = schema(
        json!({ "type": ["array", "null"] }),
        json!({ "type": "array", "items": [{ "type": "array" }] }),
    );
    let expected = schema(
        json!({ "type": ["array", "null"], "items": {} }),
        json!({ "type": "array", "items": { "anyOf": [{ "type": "array", "items": {} }] } }),
    );
    let mut call = CallOptions::new("Hi");
    call.tools = vec![ToolSpec::new("f", "", given.clone())];
    call.response_format = Some(JsonFormat::new(given));
    let (body, _) = sent("openai:gpt-4o", &call).await;
    assert_eq!(body["tools"][0]["function"]["parameters"], expected);
    assert_eq!(body["response_format"]["json_schema"]["schema"], expected);
}

#[test]
fn a_context_size_is_given_only_for_a_listed_model_at_its_own_service() {
    for (spec, expected) in [
        ("openai:gpt-5.4-mini", Some(400_000)),
        ("openai:gpt-5.4-2026-03-05", Some(1_050_000)),
        ("openai:gpt-5.4-maxi", None),
        ("openai:gpt-7", None),
        ("deepseek:deepseek-v4-pro", Some(1_000_000)),
        ("groq:openai/gpt-oss-20b", Some(131_072)),
        ("mistral:mistral-small-latest", None),
    ] {
        let (dialect, id) = split(spec);
        let own = OpenAi::for_dialect(dialect, Settings::new()).unwrap();
        assert_eq!(own.model(id).capabilities().context_tokens, expected, "{spec}");
        assert_eq!(own.responses().model(id).capabilities().context_tokens, expected, "{spec}");
        assert_eq!(
            service(dialect, "http://127.0.0.1:1").model(id).capabilities().context_tokens,
            None
        );
    }
}
