//! genai. It has no agent, so the loop is the one in its examples, with a step's tools joined.

use std::time::Duration;

use bench_job::{API_KEY, Client, Delivery, Job, PROMPT, Protocol, Result, tool};
use futures::StreamExt;
use futures::future::join_all;
use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, ChatStreamEvent, StreamEnd, Tool, ToolResponse};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};

struct Genai {
    client: genai::Client,
    target: ServiceTarget,
    tools: Vec<Tool>,
    tool_time: Duration,
}

impl Genai {
    async fn step(
        &self,
        request: ChatRequest,
        options: Option<&ChatOptions>,
        out: &mut Delivery,
    ) -> Result<StreamEnd> {
        let response = self.client.exec_chat_stream(self.target.clone(), request, options).await?;
        let (mut events, mut end) = (response.stream, None);
        while let Some(event) = events.next().await {
            match event? {
                ChatStreamEvent::Chunk(chunk) => out.text(&chunk.content),
                ChatStreamEvent::End(ending) => end = Some(ending),
                _ => {}
            }
        }
        Ok(end.ok_or("the stream had no end")?)
    }
}

impl Client for Genai {
    fn new(job: &Job) -> Result<Self> {
        let (adapter, path) = match job.protocol {
            Protocol::Gemini => (AdapterKind::Gemini, "/v1beta/"),
            Protocol::Ollama => (AdapterKind::Ollama, "/"),
            Protocol::OpenAi => (AdapterKind::OpenAI, "/v1/"),
            Protocol::Responses => (AdapterKind::OpenAIResp, "/v1/"),
            Protocol::Anthropic => (AdapterKind::Anthropic, "/v1/"),
        };
        let target = ServiceTarget {
            endpoint: Endpoint::from_owned(format!("{}{path}", job.url)),
            auth: AuthData::from_single(API_KEY),
            model: ModelIden::new(adapter, job.protocol.model()),
        };
        let declare = |index| {
            let tool = Tool::new(tool::name(index));
            tool.with_description(tool::DESCRIPTION).with_schema(tool::schema())
        };
        let tools = (0..job.tools).map(declare).collect();
        Ok(Self { client: genai::Client::new()?, target, tools, tool_time: job.tool_time })
    }

    async fn stream(&self, out: &mut Delivery) -> Result<()> {
        self.step(ChatRequest::from_user(PROMPT), None, out).await.map(drop)
    }

    async fn agent(&self, steps: usize, out: &mut Delivery) -> Result<()> {
        let options =
            ChatOptions::default().with_capture_content(true).with_capture_tool_calls(true);
        let mut request = ChatRequest::from_user(PROMPT);
        request.tools = (!self.tools.is_empty()).then(|| self.tools.clone());
        for _ in 0..steps {
            let end = self.step(request.clone(), Some(&options), out).await?;
            let Some(message) = end.into_assistant_message_for_tool_use() else { break };
            let calls = message.content.tool_calls();
            calls.iter().for_each(|call| out.call(&call.fn_name, &call.fn_arguments));
            let results = calls.into_iter().map(|call| async move {
                let result = tool::run(call.fn_arguments.clone(), self.tool_time).await;
                ToolResponse::from_tool_call(call, result)
            });
            let results = join_all(results).await;
            // A message for each: of several results in one, its Ollama adapter sends only the last.
            request = results
                .into_iter()
                .fold(request.append_message(message), ChatRequest::append_message);
        }
        Ok(())
    }
}

fn main() -> Result<()> {
    bench_job::run::<Genai>()
}
