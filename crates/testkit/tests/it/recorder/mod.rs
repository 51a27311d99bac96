mod failures;
mod files;
mod matching;
mod secrets;

use std::path::PathBuf;

use lariat_agent_loop::{Agent, Tool};
use lariat_testkit::provider_core::*;
use lariat_testkit::{Recorder, Script, ScriptedModel};
use serde_json::json;
use tempfile::TempDir;

/// A path for a recording, in a folder that does not exist yet.
struct Scratch {
    path: PathBuf,
    folder: TempDir,
}

impl Scratch {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("recordings/test.json"), folder }
    }

    async fn record(&self, model: impl LanguageModel + 'static) -> Recorder {
        Recorder::record(&self.path, model).await.unwrap()
    }

    async fn replay(&self) -> Recorder {
        Recorder::replay(&self.path).await.unwrap()
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.path).unwrap()
    }
}

fn saying(text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| Script::new().text(text))
}

/// Asks for the weather, and then repeats the question with the tool's result.
fn forecast(call: &CallOptions) -> Script {
    match call.prompt.last().unwrap().tool_results().next() {
        None => Script::new().call("weather", json!({})),
        Some(result) => {
            let text = format!("{}: {}", call.prompt[1].text(), result.output.to_text());
            Script::new().text(text).usage(20, 5)
        }
    }
}

fn weather_agent(model: Recorder, weather: &'static str) -> Agent {
    let tool = Tool::new("weather", "The weather", move |(): ()| async move { Ok(weather) });
    Agent::builder(model).system("Be brief.").tool(tool).build().unwrap()
}

/// All that a call gives. A call that fails before its stream is the outer error.
async fn transcript(
    model: &Recorder,
    call: impl Into<CallOptions>,
) -> Result<Vec<Result<StreamPart, Error>>, Error> {
    Ok(futures::StreamExt::collect(model.stream(call).await?.stream).await)
}

#[track_caller]
fn assert_mentions(error: &impl ToString, words: &[&str]) {
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text}");
}
