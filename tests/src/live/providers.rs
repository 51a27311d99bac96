//! Four protocols against real llama.cpp and real Ollama.

use std::sync::Arc;

use lariat_agent_loop::{Agent, AgentBuilder, AttemptKind, Journal, Message, Tool};
use lariat_anthropic::Anthropic;
use lariat_ollama::{Ollama, Provider, Settings};
use lariat_openai::{Dialect, OpenAi};
use lariat_provider_core::{
    CallOptions, ErrorKind, Finish, JsonFormat, LanguageModel, LanguageModelExt, ToolChoice,
    ToolSpec,
};
use lariat_provider_http::adapter::SettingsExt;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

const MODEL: &str = "granite4:350m";
const QUESTION: &str = "What is the door code of the building Maple?";

type Model = Arc<dyn LanguageModel>;

fn llama_cpp() -> Settings {
    let url = std::env::var("LARIAT_LLAMA_URL");
    Settings::new().base_url(url.as_deref().unwrap_or("http://127.0.0.1:11500/v1"))
}

fn ollama_v1() -> Settings {
    let settings = Ollama::env_settings();
    let root = settings.configured_base_url().unwrap().trim_end_matches('/');
    Settings::new().base_url(format!("{root}/v1"))
}

fn native_ollama() -> Model {
    Arc::new(Ollama::from_env().unwrap().model(MODEL))
}

fn openai(server: Settings) -> Model {
    Arc::new(OpenAi::new(server).unwrap().model(MODEL))
}

fn responses(server: Settings) -> Model {
    Arc::new(OpenAi::new(server).unwrap().responses().model(MODEL))
}

fn anthropic(server: Settings) -> Model {
    Arc::new(Anthropic::new(server).unwrap().model(MODEL))
}

#[derive(Deserialize, JsonSchema)]
struct Lookup {
    /// The building's name
    building: String,
}

#[derive(Deserialize, JsonSchema)]
struct Door {
    /// The door code
    code: u32,
}

fn limit(call: &mut CallOptions) {
    call.temperature = Some(0.0);
    call.max_output_tokens = Some(100);
}

/// An agent, and the number that only its tool knows.
fn doorman(model: Model) -> (AgentBuilder, u32) {
    let code = fastrand::u32(100_000..1_000_000);
    let tool = Tool::new("door_code", "The door code of a building", move |q: Lookup| async move {
        Ok(format!("The door code of {} is {code}.", q.building))
    });
    (Agent::builder(model).tool(tool).options(limit).max_steps(6), code)
}

async fn runs_a_tool(model: Model) {
    let (agent, code) = doorman(model);
    let result = agent.build().unwrap().run(QUESTION).await.unwrap();
    assert!(result.text().contains(&code.to_string()), "{code}: {:?}", result.messages());
    assert!(result.usage().input_tokens.total > Some(0));
    assert!(result.steps().iter().all(|step| step.warnings.is_empty()), "{:?}", result.steps());
}

async fn ends_in_a_type_after_a_tool(model: Model) {
    let (agent, code) = doorman(model);
    let typed = agent.build().unwrap().typed::<Door>().unwrap().run(QUESTION).await.unwrap();
    assert_eq!(typed.value.code, code, "{:?}", typed.result.messages());
}

/// Each capability that the model claims is tried with a prompt that pulls the other way.
async fn keeps_its_word(model: Model) {
    let ask = async |prompt: &str, change: &dyn Fn(&mut CallOptions)| {
        let schema =
            json!({ "type": "object", "properties": { "building": { "type": "string" } } });
        let mut call = CallOptions::new(prompt);
        call.tools =
            ["door_code", "owner"].map(|name| ToolSpec::new(name, name, schema.clone())).into();
        limit(&mut call);
        call.max_output_tokens = Some(40);
        change(&mut call);
        model.generate(&call).await.unwrap()
    };
    let reply = ask(QUESTION, &|call| call.tool_choice = ToolChoice::None).await;
    assert!(reply.tool_calls.is_empty() && !reply.text().contains("tool_call"), "{reply:?}");
    assert!(!model.capabilities().tool_choice, "neither server holds the model to a call");
    if model.capabilities().constrained_json {
        let schema = json!({ "type": "object", "properties": { "zq": { "const": 7 } }, "required": ["zq"], "additionalProperties": false });
        let reply = ask("Say hi.", &|call| {
            call.tool_choice = ToolChoice::None;
            call.response_format = Some(JsonFormat::new(schema.clone()));
        })
        .await;
        assert_eq!(serde_json::from_str::<Value>(&reply.text()).unwrap(), json!({ "zq": 7 }));
    }
    let reply = ask("Say hi.", &|call| {
        call.tools.clear();
        call.max_output_tokens = Some(1);
    })
    .await;
    assert_eq!(reply.finish_reason.unified, Finish::Length);
}

/// One test for each check on each route, so that a failure names both.
macro_rules! routes {
    ($($route:ident: $model:expr;)*) => {$(
        mod $route {
            use super::*;

            #[tokio::test]
            #[ignore = "needs the real servers"]
            async fn a_tool_run_answers_with_the_random_number() {
                runs_a_tool($model).await;
            }

            #[tokio::test]
            #[ignore = "needs the real servers"]
            async fn typed_output_works_together_with_a_tool() {
                ends_in_a_type_after_a_tool($model).await;
            }

            #[tokio::test]
            #[ignore = "needs the real servers"]
            async fn its_capabilities_hold() {
                keeps_its_word($model).await;
            }
        }
    )*};
}

routes! {
    openai_on_llama_cpp: openai(llama_cpp());
    openai_on_ollama: openai(ollama_v1());
    responses_on_llama_cpp: responses(llama_cpp());
    responses_on_ollama: responses(ollama_v1());
    anthropic_on_llama_cpp: anthropic(llama_cpp());
    anthropic_on_ollama: anthropic(ollama_v1());
    ollama: native_ollama();
}

#[tokio::test]
#[ignore = "needs llama.cpp"]
async fn the_llama_cpp_dialect_keeps_its_word_too() {
    let model = OpenAi::for_dialect(Dialect::LLAMA_CPP, llama_cpp()).unwrap().model(MODEL);
    keeps_its_word(Arc::new(model)).await;
}

#[tokio::test]
#[ignore = "needs the real servers"]
async fn a_conversation_changes_provider_between_steps() {
    let models =
        [native_ollama(), anthropic(llama_cpp()), openai(ollama_v1()), responses(llama_cpp())];
    for (first, second) in [(0, 1), (1, 2), (2, 3), (3, 0)].map(|(a, b)| (&models[a], &models[b])) {
        let (agent, code) = doorman(first.clone());
        let later = second.clone();
        let agent = agent.before_step(move |mut step| {
            if step.call().prompt.len() > 1 {
                step.set_model(later.clone());
            }
            async { step }
        });
        let result = agent.build().unwrap().run(QUESTION).await.unwrap();
        let used: Vec<_> = result.steps().iter().map(|step| step.model.clone()).collect();
        assert_eq!(used, [first, second].map(|model| format!("{}:{MODEL}", model.provider())));
        assert!(result.text().contains(&code.to_string()), "{code}: {:?}", result.messages());
    }
}

#[tokio::test]
#[ignore = "needs the real servers"]
async fn both_protocols_list_models_and_name_a_missing_one() {
    let both = |server: Settings| -> [Box<dyn Provider>; 2] {
        [Box::new(OpenAi::new(server.clone()).unwrap()), Box::new(Anthropic::new(server).unwrap())]
    };
    for provider in [both(llama_cpp()), both(ollama_v1())].into_iter().flatten() {
        provider.check().await.unwrap();
        assert!(provider.list_models().await.unwrap().iter().any(|model| model.id == MODEL));
    }
    for provider in both(ollama_v1()) {
        let model = provider.language_model("absent").unwrap();
        let error = model.generate(&CallOptions::new("Hi")).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ModelNotFound, "{error}");
    }
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn a_parent_calls_a_child_on_ollama() {
    let (child, code) = doorman(native_ollama());
    let child = child.build().unwrap();
    let parent = Agent::builder(native_ollama())
        .system("Call doorman with the user's whole question as the task. Then say the code.")
        .tool(child.as_tool("doorman", "Answers a question about the door code of a building"))
        .options(limit)
        .max_steps(4);
    let result = parent.build().unwrap().run(QUESTION).await.unwrap();
    assert!(result.text().contains(&code.to_string()), "{code}: {:?}", result.messages());
    assert!(result.attempts().len() >= result.steps().len() + 2, "{:?}", result.attempts());
}

#[tokio::test]
#[ignore = "needs Ollama"]
async fn a_chat_on_ollama_goes_on_to_five_times_its_context() {
    const CONTEXT: u32 = 2048;
    // No word is less than a token, so counting words proves the length.
    let diary = "The garden was quiet and the rain fell on the old stone wall ".repeat(53);
    let turns = (5 * CONTEXT as usize).div_ceil(diary.split_whitespace().count());
    let model = Ollama::from_env().unwrap().model(MODEL).num_ctx(CONTEXT);
    let agent = Agent::builder(model).recommended().options(limit).build().unwrap();
    let mut journal = Journal::new();
    for day in 0..turns {
        journal.begin([Message::user(format!("Day {day}: {diary}\nOnly say OK."))]).unwrap();
        journal = agent.run(journal).await.unwrap().into_journal();
    }
    let kinds: Vec<_> =
        journal.runs().iter().flat_map(|run| run.attempts()).map(|it| it.kind).collect();
    assert!(kinds.contains(&AttemptKind::Summary) && !kinds.contains(&AttemptKind::Failed));
    assert_eq!(journal.history().iter().filter(|it| it.text().contains(&diary)).count(), turns);
}
