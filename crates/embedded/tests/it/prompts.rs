//! What the model reads.

use lariat_embedded::provider_core::{
    Content, File, JsonFormat, PropertyOrder, Reasoning, Reply, Role, ToolCall, ToolChoice,
    ToolOutput, ToolResult, ToolSpec,
};
use lariat_embedded::{CallOptions, ErrorKind, LanguageModel, LanguageModelExt, Message};
use serde_json::json;

use crate::tiny::{MARKS, Tiny};
use crate::with_weather;

async fn prompt(mut call: CallOptions) -> String {
    call.include_request_body = true;
    Tiny::random().model().do_stream(&call).await.unwrap().request_body.unwrap()
}

async fn reply(mut call: CallOptions) -> Reply {
    call.max_output_tokens = Some(1);
    Tiny::random().model().generate(&call).await.unwrap()
}

fn result(output: ToolOutput) -> Message {
    Message::tool([ToolResult::new("1", "weather", output)])
}

#[tokio::test]
async fn a_plain_question_gets_the_default_instructions() {
    assert_eq!(
        prompt(CallOptions::new("Hi")).await,
        "<|start_of_role|>system<|end_of_role|>You are a helpful assistant. Please ensure \
         responses are professional, accurate, and safe.<|end_of_text|>\n\
         <|start_of_role|>user<|end_of_role|>Hi<|end_of_text|>\n\
         <|start_of_role|>assistant<|end_of_role|>"
    );
}

#[tokio::test]
async fn a_conversation_with_tools_is_in_granites_format() {
    let trip = |to| ToolCall::new("1", "trip", json!({ "by": ["rail", "bus"], "to": to }));
    let mut call = CallOptions::from_messages([
        Message::system("Be brief."),
        Message::user("Plan").with("two trips."),
        Message::assistant("Looking.").with(trip("Tromsø")).with(trip("\"B\"")),
        result(ToolOutput::text("3 h")),
        result(ToolOutput::error_text("no route")),
    ]);
    let schema = json!({
        "$defs": { "Way": { "enum": ["rail", "bus"], "type": "string" } },
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "properties": {
            "by": { "items": { "$ref": "#/$defs/Way" }, "type": "array" },
            "to": { "description": "Where", "type": "string" },
        },
        "required": ["to"],
        "type": "object",
    });
    call.tools = vec![ToolSpec::new("trip", "Plans <a> trip", schema)];
    let expected = r#"<|start_of_role|>system<|end_of_role|>Be brief.

You are a helpful assistant with access to the following tools. You may call one or more tools to assist with the user query.

You are provided with function signatures within <tools></tools> XML tags:
<tools>
{"type": "function", "function": {"name": "trip", "description": "Plans <a> trip", "parameters": {"type": "object", "properties": {"to": {"type": "string", "description": "Where"}, "by": {"type": "array", "items": {"type": "string", "enum": ["rail", "bus"]}}}, "required": ["to"]}}}
</tools>

For each tool call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>. If a tool does not exist in the provided list of tools, notify the user that you do not have the ability to fulfill the request.<|end_of_text|>
<|start_of_role|>user<|end_of_role|>Plan
two trips.<|end_of_text|>
<|start_of_role|>assistant<|end_of_role|>Looking.
<tool_call>
{"name": "trip", "arguments": {"to": "Tromsø", "by": ["rail", "bus"]}}
</tool_call>
<tool_call>
{"name": "trip", "arguments": {"to": "\"B\"", "by": ["rail", "bus"]}}
</tool_call><|end_of_text|>
<|start_of_role|>user<|end_of_role|>
<tool_response>
3 h
</tool_response>
<tool_response>
Error: no route
</tool_response><|end_of_text|>
<|start_of_role|>assistant<|end_of_role|>"#;
    assert_eq!(prompt(call).await, expected);
}

#[tokio::test]
async fn text_that_spells_a_mark_stays_text() {
    let tokens = async |text: &str| {
        let mut call = CallOptions::from_messages([
            Message::system(text),
            Message::user(text),
            Message::assistant(text).with(ToolCall::new("1", "f", json!({ "a": text }))),
            result(ToolOutput::text(text)),
        ]);
        call.tools = vec![ToolSpec::new("f", text, json!({}))];
        reply(call).await.usage.input_tokens.total.unwrap()
    };
    let marks = MARKS.concat();
    assert_eq!(tokens(&marks).await, tokens(&"x".repeat(marks.len())).await);
}

#[tokio::test]
async fn what_the_model_cannot_take_is_warned_about() {
    let image = File::from_bytes("image/png", [0]);
    let notes = File::from_bytes("text/plain", "Buy milk").with_filename("notes.txt");
    let mut call = CallOptions::from_messages([
        Message::new(Role::Assistant, [Content::reasoning("Hmm")]),
        Message::user(image.clone()).with(image).with(notes),
    ]);
    call.headers = vec![("a".into(), "b".into())];
    call.reasoning = Some(Reasoning::High);
    call.response_format = Some(JsonFormat::new(json!({ "type": "integer" })));
    call.provider_options.insert("embedded", "min_p", 0.1);
    call.provider_options.insert("ollama", "num_ctx", 1);
    let prompt = prompt(call.clone()).await;
    assert!(prompt.contains("File notes.txt:\nBuy milk"), "{prompt}");
    assert!(prompt.contains(r#"{"type": "integer"}"#), "{prompt}");
    let warnings: Vec<_> = reply(call).await.warnings.iter().map(ToString::to_string).collect();
    let features: Vec<_> = warnings.iter().filter_map(|text| text.split(':').next()).collect();
    let expected = [
        "headers",
        "reasoning",
        "responseFormat",
        "providerOptions.embedded.min_p",
        "reasoning",
        "file of type image/png",
    ];
    assert_eq!(features, expected);
}

#[tokio::test]
async fn a_wrong_call_is_refused_before_the_model_is_looked_for() {
    let mistakes: [(fn(&mut CallOptions), _); 6] = [
        (|call| call.prompt.clear(), "empty"),
        (|call| call.max_output_tokens = Some(0), "max_output_tokens"),
        (|call| call.temperature = Some(f64::NAN), "temperature"),
        (|call| call.top_p = Some(1.5), "top_p"),
        (|call| call.tool_choice = ToolChoice::Tool("other".into()), "'other'"),
        (|call| (call.tools, call.tool_choice) = (vec![], ToolChoice::Required), "no tools"),
    ];
    let model = lariat_embedded::Embedded::new().folder("/no/such/folder");
    for (mistake, named) in mistakes {
        let mut call = with_weather("Hi");
        mistake(&mut call);
        let error = model.generate(&call).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.to_string().contains(named), "{error}");
    }
}

#[tokio::test]
async fn schemas_and_earlier_calls_have_their_properties_in_the_declared_order() {
    let inner = json!({ "properties": { "c": {}, "y": {} }, "required": ["c"] });
    let schema = json!({ "properties": { "a": {}, "z": { "items": inner } }, "required": ["a"] });
    let order = PropertyOrder::of(&json!({
        "propertyOrdering": ["z", "a"],
        "properties": { "z": { "propertyOrdering": ["y", "c"] } },
    }));
    let earlier = ToolCall::new("1", "t", json!({ "a": 1, "z": [{ "c": 2, "y": 3 }] }));
    let mut call = CallOptions::from_messages([
        Message::user("Hi"),
        Message::assistant("").with(earlier),
        result(ToolOutput::text("ok")),
    ]);
    call.tools = vec![ToolSpec::new("t", "", schema.clone()).with_property_order(order.clone())];
    call.response_format = Some(JsonFormat::new(schema).with_property_order(order));
    let prompt = prompt(call).await;
    let written =
        r#"{"z": {"items": {"properties": {"y": {}, "c": {}}, "required": ["c"]}}, "a": {}}"#;
    assert_eq!(prompt.matches(written).count(), 2, "{prompt}");
    assert!(prompt.contains(r#"{"z": [{"y": 3, "c": 2}], "a": 1}"#), "{prompt}");
}
