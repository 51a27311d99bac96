//! rig, with its native Ollama client and its tools run side by side.

use bench_job::{API_KEY, Client, Delivery, Job, PROMPT, Protocol, Result, tool};
use futures::StreamExt;
use rig_agent::agent::MultiTurnStreamItem;
use rig_agent::tool::{DynamicTool, ToolOutput};
use rig_agent::{Agent, AgentBuilder};
use rig_core::DynModel;
use rig_core::message::ToolName;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::AnthropicConfig;
use rig_core::providers::gemini::GeminiConfig;
use rig_core::providers::ollama::OllamaConfig;
use rig_core::providers::openai::OpenAIConfig;
use rig_core::streaming::{Item, StreamEvent};

struct Rig {
    model: DynModel<Completion>,
    agent: Agent,
}

impl Client for Rig {
    fn new(job: &Job) -> Result<Self> {
        let (url, id) = (&job.url, job.protocol.model());
        let openai = || OpenAIConfig::new(API_KEY).with_base_url(format!("{url}/v1")).client();
        let model: DynModel<Completion> = match job.protocol {
            Protocol::Gemini => {
                GeminiConfig::new(API_KEY).with_base_url(url).client().completion(id).into()
            }
            Protocol::Ollama => {
                OllamaConfig::new().with_base_url(url).client().native_completion(id).into()
            }
            Protocol::OpenAi => openai().chat(id).into(),
            Protocol::Responses => openai().responses(id).into(),
            Protocol::Anthropic => {
                AnthropicConfig::new(API_KEY).with_base_url(url).client().completion(id).into()
            }
        };
        let (mut tools, time) = (Vec::new(), job.tool_time);
        for index in 0..job.tools {
            let name = ToolName::new(tool::name(index))?;
            tools.push(DynamicTool::new(name, tool::DESCRIPTION, tool::schema(), move |input| {
                Box::pin(async move { Ok(ToolOutput::text(tool::run(input, time).await)) })
            }));
        }
        Ok(Self { agent: AgentBuilder::new(model.clone()).dynamic_tools(tools).build(), model })
    }

    async fn stream(&self, out: &mut Delivery) -> Result<()> {
        let mut items = self.model.stream(PROMPT)?;
        while let Some(item) = items.next().await {
            if let Item::Event(StreamEvent::Text { text, .. }) = item? {
                out.text(&text);
            }
        }
        Ok(())
    }

    async fn agent(&self, steps: usize, out: &mut Delivery) -> Result<()> {
        use MultiTurnStreamItem::{StreamAssistantItem, ToolCall};
        let mut items = self.agent.prompt(PROMPT).max_turns(steps).tool_concurrency(5).stream();
        while let Some(item) = items.next().await {
            match item? {
                StreamAssistantItem(Item::Event(StreamEvent::Text { text, .. })) => out.text(&text),
                ToolCall { tool_call } => {
                    out.call(&tool_call.function.name, &tool_call.function.arguments.into())
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    bench_job::run::<Rig>()
}
