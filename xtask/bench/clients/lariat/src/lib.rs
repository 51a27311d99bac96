//! Lariat, with its defaults. `bench-stored` runs the same agent with a store.

use std::sync::Arc;

use bench_job::{API_KEY, Delivery, Job, Protocol, Result, tool};
use lariat_agent_loop::provider_core::ToolSpec;
use lariat_agent_loop::{Agent, Event, LanguageModel, Run, Tool};
use lariat_anthropic::Anthropic;
use lariat_gemini::{Gemini, Settings};
use lariat_ollama::Ollama;
use lariat_openai::OpenAi;

/// The tools are declared read-only, which lets each start before the model's reply has ended.
pub fn agent(job: &Job) -> Result<Agent> {
    let time = job.tool_time;
    let tools = (0..job.tools).map(|index| {
        let spec = ToolSpec::new(tool::name(index), tool::DESCRIPTION, tool::schema());
        let run = move |arguments, _| async move { Ok(tool::run(arguments, time).await) };
        Tool::from_spec(spec, run).read_only()
    });
    Ok(Agent::builder(model(job)?).tools(tools).max_steps(job.steps).build()?)
}

fn model(job: &Job) -> Result<Arc<dyn LanguageModel>> {
    let (url, id) = (&job.url, job.protocol.model());
    let keyed = Settings::new().api_key(API_KEY);
    let openai = |settings: Settings| OpenAi::new(settings.base_url(format!("{url}/v1")));
    Ok(match job.protocol {
        Protocol::Gemini => Arc::new(Gemini::new(keyed.base_url(url))?.model(id)),
        Protocol::Ollama => Arc::new(Ollama::new(Settings::new().base_url(url))?.model(id)),
        Protocol::OpenAi => Arc::new(openai(keyed)?.model(id)),
        Protocol::Responses => Arc::new(openai(keyed)?.responses().model(id)),
        Protocol::Anthropic => Arc::new(Anthropic::new(keyed.base_url(url))?.model(id)),
    })
}

/// Reads a run to its end. It borrows the run, so that a task does not hold room for two.
pub async fn deliver(run: &mut Run, out: &mut Delivery) -> Result<()> {
    while let Some(event) = run.next().await {
        match event {
            Event::TextDelta { delta, .. } => out.text(&delta),
            Event::ToolCall(call) => out.call(&call.tool_name, &call.parse_input()?),
            Event::RunEnd(result) => drop(result.completed()?),
            _ => {}
        }
    }
    Ok(())
}
