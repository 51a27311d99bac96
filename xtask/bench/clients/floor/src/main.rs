//! The floor: reqwest moves the same bytes. No reply is parsed, and nothing is encoded twice.

mod request;

use std::time::Duration;

use bench_job::{API_KEY, Client, Delivery, Job, Protocol, Result, tool};
use reqwest::header::HeaderMap;

struct Floor {
    http: reqwest::Client,
    protocol: Protocol,
    url: String,
    /// Only those that the service requires.
    headers: HeaderMap,
    tools: usize,
    /// The settings, the tools and the prompt, encoded.
    opening: String,
}

impl Floor {
    async fn post(&self, history: &[u8], out: &mut Delivery) -> Result<()> {
        let body = [history, request::CLOSING.as_bytes()].concat();
        let request = self.http.post(&self.url).headers(self.headers.clone()).body(body);
        let mut response = request.send().await?.error_for_status()?;
        while let Some(chunk) = response.chunk().await? {
            out.bytes(chunk.len());
        }
        Ok(())
    }
}

impl Client for Floor {
    fn new(job: &Job) -> Result<Self> {
        let Job { protocol, tools, .. } = *job;
        let mut headers = HeaderMap::new();
        headers.insert("content-type", "application/json".parse()?);
        match protocol {
            Protocol::Gemini => headers.insert("x-goog-api-key", API_KEY.parse()?),
            Protocol::Ollama => None,
            Protocol::OpenAi | Protocol::Responses => {
                headers.insert("authorization", format!("Bearer {API_KEY}").parse()?)
            }
            Protocol::Anthropic => {
                headers.insert("anthropic-version", "2023-06-01".parse()?);
                headers.insert("x-api-key", API_KEY.parse()?)
            }
        };
        let query = if protocol == Protocol::Gemini { "?alt=sse" } else { "" };
        let url = format!("{}{}{query}", job.url, protocol.path());
        let http = reqwest::Client::builder().build()?;
        Ok(Self { http, protocol, url, headers, tools, opening: request::opening(protocol, tools) })
    }

    async fn stream(&self, out: &mut Delivery) -> Result<()> {
        self.post(self.opening.as_bytes(), out).await
    }

    async fn agent(&self, steps: usize, out: &mut Delivery) -> Result<()> {
        let mut history = self.opening.clone().into_bytes();
        for call in 0..steps - 1 {
            self.post(&history, out).await?;
            let result = tool::run(tool::arguments(call), Duration::ZERO).await;
            let name = tool::name(call % self.tools);
            for message in request::step(self.protocol, call, &name, &result) {
                history.push(b',');
                serde_json::to_writer(&mut history, &message)?;
            }
        }
        self.post(&history, out).await
    }
}

fn main() -> Result<()> {
    bench_job::run::<Floor>()
}
