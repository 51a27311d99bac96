//! A request that reuses the JSON of earlier steps and of its tools must equal one that is encoded whole.

use std::sync::Arc;

use fastrand::Rng;
use lariat_agent_loop::{Agent, Tool};
use lariat_anthropic::Anthropic;
use lariat_gemini::Gemini;
use lariat_ollama::Settings;
use lariat_openai::{Dialect, OpenAi};
use lariat_provider_core::run_cache::RunCache;
use lariat_provider_core::*;
use lariat_testkit::{ReplayServer, Response, Script, ScriptedModel};
use serde_json::{Value, json};

use crate::backends::Backend;

const HOSTED: [&str; 2] = ["anthropic.web_search_20250305", "openai.web_search"];

fn models(url: &str) -> Vec<Arc<dyn LanguageModel>> {
    let settings = || Settings::new().base_url(url).api_key("k");
    let plain = [Backend::Anthropic, Backend::Gemini, Backend::Ollama, Backend::OpenAi];
    let mut models = Vec::from_iter(plain.map(|backend| backend.model(settings()).unwrap()));
    let (claude, gemini) = (Anthropic::new(settings()).unwrap(), Gemini::new(settings()).unwrap());
    models.push(Arc::new(claude.model("claude-opus-5").prompt_caching(true)));
    models.push(Arc::new(claude.model("claude-haiku-4-5")));
    models.push(Arc::new(gemini.model("gemini-3-flash")));
    models.push(Arc::new(gemini.model("gemma-3-27b-it")));
    models.push(Arc::new(OpenAi::new(settings()).unwrap().responses().model("gpt-6-sol")));
    models.push(Arc::new(OpenAi::for_dialect(Dialect::MISTRAL, settings()).unwrap().model("m")));
    models
}

/// The next messages of a conversation. Most are ordinary, and the rest affect their neighbours.
fn next_messages(rng: &mut Rng, own: &Metadata) -> Vec<Value> {
    let id = format!("call{}", rng.u32(..));
    let text = |text: &str| json!({ "type": "text", "text": text });
    let says = |role: &str, content: Value| json!({ "role": role, "content": content });
    let call =
        json!({ "type": "tool-call", "toolCallId": id, "toolName": "look", "input": { "at": id } });
    let result = |output: Value| json!({ "type": "tool-result", "toolCallId": id, "toolName": "look", "output": output });
    let seen = says("tool", json!([result(json!({ "type": "text", "value": id }))]));
    let thought =
        |options: Value| json!({ "type": "reasoning", "text": "Hm", "providerOptions": options });
    let user = says("user", json!([text(&id)]));
    let answer = |content: Value| says("assistant", content);
    match rng.u8(..24) {
        0 => vec![says("system", json!("Be brief."))],
        1 => vec![answer(json!([text(" ")])), user],
        2 => vec![answer(json!([text("Yes ")]))],
        3 => vec![says("user", json!([text("")]))],
        4 => vec![says(
            "user",
            json!([{ "type": "file", "mediaType": "application/pdf", "data": "AAAA" }]),
        )],
        5 => {
            let mark = json!({ "anthropic": { "cache_control": { "type": "ephemeral" } } });
            vec![answer(json!([{ "type": "text", "text": "Yes", "providerOptions": mark }])), user]
        }
        6 => {
            let mut options = json!(own);
            options["openai"]["item"] = json!({ "type": "compaction", "encrypted_content": "e" });
            options["anthropic"] =
                json!({ "compaction": { "type": "compaction", "signature": "s" } });
            vec![answer(json!([thought(options), text("Yes")])), user]
        }
        7 => {
            let mut hosted = call;
            hosted["providerExecuted"] = true.into();
            vec![
                answer(json!([hosted, result(json!({ "type": "json", "value": 1 })), text("Yes")])),
                user,
            ]
        }
        8 => vec![answer(json!([call])), seen, user],
        9..14 => {
            vec![answer(json!([thought(json!({ "anthropic": { "signature": "s" } })), call])), seen]
        }
        14..17 => vec![answer(json!([text("Yes")])), user],
        _ => vec![answer(json!([call])), seen],
    }
}

/// Tools with everything that their encoding depends on. Two are equal but for their order.
fn tools() -> [ToolSpec; 5] {
    let schema = json!({ "type": "object", "properties": { "at": {}, "$top": { "const": 1 } } });
    let look = ToolSpec::new("look", "Looks", schema);
    let ordered = |names| {
        look.clone().with_property_order(PropertyOrder::of(&json!({ "propertyOrdering": names })))
    };
    let strict = Metadata::new().with("anthropic", "strict", true).with("openai", "strict", true);
    let marked = Metadata::new().with("anthropic", "cache_control", json!({ "type": "ephemeral" }));
    [
        ordered(["at", "$top"]),
        ordered(["$top", "at"]),
        look.clone().with_provider_options(strict),
        look.clone().with_provider_options(marked),
        ToolSpec::new(
            "look",
            "",
            json!({ "anyOf": [{ "required": ["a"] }, { "required": ["b"] }] }),
        ),
    ]
}

#[tokio::test]
async fn reuse_changes_no_request_and_no_warning() {
    let server = ReplayServer::from_fn(|request| match request.path.ends_with("/responses") {
        true => Backend::Responses.answer(&["Yes"], &[]),
        false => Response::json(&json!({})),
    });
    let server = server.await.unwrap();
    let models = models(server.url());
    // Responses reads a compaction item only from its own model and host.
    let reply = models[8].generate("Hi").await.unwrap();
    let Content::Text(piece) = &reply.message.content()[0] else { panic!("{reply:?}") };
    let own = piece.provider_options.clone();
    assert!(own.get("openai", "origin").is_some());

    let send = async |model: &dyn LanguageModel, call: &CallOptions| {
        server.take_requests();
        let first = match model.stream(call).await {
            Ok(mut parts) => parts.next().await.unwrap(),
            Err(error) => Err(error),
        };
        let sent = server.take_requests().pop();
        let beta = sent.as_ref().and_then(|it| it.header("anthropic-beta").map(str::to_owned));
        (first, beta, sent.map(|request| String::from_utf8(request.body).unwrap()))
    };
    for seed in 0..120 {
        let (mut rng, cache) = (Rng::with_seed(seed), RunCache::default());
        let mut model = &models[seed as usize % models.len()];
        let mut call = CallOptions::from_messages([Message::system("Help."), Message::user("Hi")]);
        call.reasoning = rng.bool().then_some(Reasoning::Low);
        call.response_format = rng.bool().then(|| JsonFormat::new(json!({ "type": "object" })));
        let tools = tools();
        call.tools = vec![tools[0].clone(), tools[0].clone().with_name("look.again")];
        for _ in 0..14 {
            let more = next_messages(&mut rng, &own).into_iter();
            call.prompt.extend(more.map(|json| serde_json::from_value::<Message>(json).unwrap()));
            match rng.u8(..20) {
                0 => model = rng.choice(&models).unwrap(),
                1 => call.prompt[0] = Message::system("Help more."),
                2 => {
                    let edited = rng.usize(..call.prompt.len());
                    if call.prompt[edited].role() == Role::User {
                        call.prompt[edited] = Message::user("Edited");
                    }
                }
                3..6 => call.tools[0] = rng.choice(&tools).unwrap().clone(),
                6 => call.tool_choice = ToolChoice::Tool("look".into()),
                7 => call.tool_choice = ToolChoice::Auto,
                8 => call
                    .provider_tools
                    .push(ProviderTool::new(*rng.choice(&HOSTED).unwrap(), "web")),
                _ => {}
            }
            let mut reusing = call.clone();
            reusing.values.insert(cache.clone());
            let whole = send(&**model, &call).await;
            assert_eq!(send(&**model, &reusing).await, whole, "seed {seed} on {model:?}");
        }
    }
}

#[tokio::test]
async fn a_run_offers_its_cache_from_the_second_step() {
    let model =
        ScriptedModel::new([Script::new().call("look", json!({})), Script::new().text("Yes")]);
    let look = Tool::new("look", "Looks", |(): ()| async { Ok("A door") });
    Agent::builder(model.clone()).tool(look).build().unwrap().run("Hi").await.unwrap();
    let offered = model.calls().into_iter().map(|call| call.values.get::<RunCache>().is_some());
    assert_eq!(Vec::from_iter(offered), [false, true]);
}
