//! A type's fields reach the model in the order in which it declares them, on each HTTP backend
//! that sends schemas. The checks are on the bytes, since parsing a request would sort its keys.
#![expect(dead_code, reason = "only the schemas of these types are used")]

use std::collections::BTreeMap;
use std::sync::Arc;

use lariat_agent_loop::Agent;
use lariat_anthropic::Anthropic;
use lariat_ollama::Settings;
use lariat_openai::{Dialect, OpenAi};
use lariat_provider_core::{CallOptions, LanguageModel, LanguageModelExt, Metadata};
use lariat_testkit::{ReplayServer, Response, Script, ScriptedModel};
use lariat_tools::{Tool, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::backends::Backend;

#[derive(Deserialize, JsonSchema)]
struct Ticket {
    why: String,
    #[serde(alias = "remark", skip_serializing_if = "Option::is_none")]
    note: Option<String>,
    lines: Vec<Line>,
    action: Action,
    #[serde(rename = "done")]
    closed: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    sku: Option<String>,
    count: u32,
}

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "kind")]
enum Action {
    Refund { to: Option<String>, amount: u32 },
}

/// The names in each `properties` object of `json`, as they are written.
fn property_lists(json: &str) -> Vec<String> {
    let lists = json.split(r#""properties":"#).scan(0, |end, before| {
        *end += before.len() + r#""properties":"#.len();
        json.get(*end..)
    });
    let mut lists: Vec<_> = lists.map(keys).collect();
    lists.sort();
    lists.dedup();
    lists
}

/// The keys of the object that `json` starts with.
fn keys(json: &str) -> String {
    fn next(json: &mut &str) -> Value {
        let mut values = serde_json::Deserializer::from_str(&json[1..]).into_iter();
        let value = values.next().unwrap().unwrap();
        *json = &json[1 + values.byte_offset()..];
        value
    }
    let (mut rest, mut keys) = (json, Vec::new());
    while !rest.starts_with('}') {
        keys.push(next(&mut rest).as_str().unwrap().to_owned());
        next(&mut rest);
    }
    keys.join(" ")
}

const TICKET: [&str; 3] = ["kind to amount", "sku count", "why note lines action done"];

fn tool<I: DeserializeOwned + JsonSchema>() -> Tool {
    Tool::new("file", "Files it", |_: I| async { Ok::<_, ToolError>("") })
}

/// The first call of a typed run.
async fn typed_call<T: DeserializeOwned + JsonSchema>() -> CallOptions {
    let capabilities = lariat_provider_core::Capabilities::default().with_constrained_json(true);
    let model = ScriptedModel::from_fn(|_| Script::new().text("")).with_capabilities(capabilities);
    Agent::builder(model.clone()).build().unwrap().typed::<T>().unwrap().run("Hi").await.ok();
    model.calls()[0].clone()
}

/// A model for each way in which a schema is rewritten.
fn models(url: &str) -> Vec<Arc<dyn LanguageModel>> {
    let settings = || Settings::new().base_url(url).api_key("key");
    let backends = Backend::ALL.into_iter().filter(|backend| *backend != Backend::Giselle);
    let mut models: Vec<_> = backends.map(|backend| backend.model(settings()).unwrap()).collect();
    models.push(Arc::new(Anthropic::new(settings()).unwrap().model("claude-sonnet-4-5")));
    for name in ["deepseek", "llama.cpp"] {
        let dialect = Dialect::named(name).unwrap();
        models.push(Arc::new(OpenAi::for_dialect(dialect, settings()).unwrap().model("m")));
    }
    models
}

async fn assert_each_backend_sends_the_ticket_in_order(call: &CallOptions) {
    let server = ReplayServer::from_fn(|_| Response::new("").status(400)).await.unwrap();
    for model in models(server.url()) {
        model.generate(call).await.unwrap_err();
        let body = String::from_utf8(server.take_requests().pop().unwrap().body).unwrap();
        // A backend that cannot enforce an output schema quotes it in the system text.
        let is_quoted = body.contains(r#"\"properties\":"#);
        let body = if is_quoted { body.replace(r#"\""#, "\"") } else { body };
        assert_eq!(property_lists(&body), TICKET, "{model:?}: {body}");
        assert!(!body.contains("propertyOrdering"), "{model:?}: {body}");
    }
}

#[tokio::test]
async fn a_typed_tool_is_sent_in_order() {
    for strict in [false, true] {
        let options = Metadata::new().with("openai", "strict", strict);
        let options = options.with("anthropic", "strict", strict);
        let mut call = CallOptions::new("Hi");
        call.tools = vec![tool::<Ticket>().spec().clone().with_provider_options(options)];
        assert_each_backend_sends_the_ticket_in_order(&call).await;
    }
}

#[tokio::test]
async fn typed_output_is_sent_in_order() {
    let mut call = CallOptions::new("Hi");
    call.response_format = typed_call::<Ticket>().await.response_format;
    assert_each_backend_sends_the_ticket_in_order(&call).await;
}

#[tokio::test]
async fn the_loops_own_instruction_is_in_order() {
    let text = |call: CallOptions| call.prompt.iter().map(|it| it.text()).collect::<String>();
    let plain = text(typed_call::<Ticket>().await);
    assert_eq!(property_lists(&plain), TICKET);
    assert!(plain.contains(r#"{"why": <string>, "note": <value>, "lines": <array>, "#), "{plain}");
    assert_eq!(property_lists(&text(typed_call::<Vec<Line>>().await)), ["sku count", "value"]);
}

#[test]
fn the_order_is_found_in_flattened_generic_recursive_and_mapped_types() {
    #[derive(Deserialize, JsonSchema)]
    struct Everything {
        z: Option<Box<Everything>>,
        #[serde(flatten)]
        flat: Flat,
        a: u8,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Flat {
        #[serde(default)]
        y: u8,
        b: u8,
    }
    #[derive(Deserialize, JsonSchema)]
    struct Page<T> {
        of: T,
        at: Option<Box<Page<T>>>,
    }
    #[derive(Deserialize, JsonSchema)]
    enum Choice {
        Nothing,
        Some {
            #[serde(skip_serializing_if = "Option::is_none")]
            x: Option<u8>,
            c: u8,
        },
    }
    #[derive(Deserialize, JsonSchema)]
    struct Endless(Vec<Endless>);
    #[derive(Deserialize, JsonSchema)]
    struct Root {
        w: Page<Choice>,
        v: Page<BTreeMap<String, Line>>,
        u: Everything,
        t: Endless,
    }
    let json = serde_json::to_string(tool::<Root>().spec()).unwrap();
    assert_eq!(property_lists(&json), ["Some", "of at", "sku count", "w v u t", "x c", "z y b a"]);
    let json = serde_json::to_string(&Tool::spec_of::<Everything>("client", "")).unwrap();
    assert_eq!(property_lists(&json), ["z y b a"]);
}
