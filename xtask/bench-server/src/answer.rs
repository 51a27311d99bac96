//! Reads a streamed answer, as a browser does.

use eventsource_stream::Eventsource;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use lariat_test_postgres::Result;
use reqwest::RequestBuilder;
use serde_json::Value;

pub(crate) struct Answer {
    events: BoxStream<'static, Result<String>>,
}

impl Answer {
    pub(crate) async fn open(request: RequestBuilder) -> Result<Self> {
        let response = request.send().await?;
        if response.status() != 200 {
            return Err(format!("{}: {}", response.status(), response.text().await?).into());
        }
        let events = response.bytes_stream().eventsource().map_ok(|event| event.data);
        Ok(Self { events: events.map_err(|cause| cause.to_string().into()).boxed() })
    }

    /// Opens an answer, and waits until the model has begun it.
    pub(crate) async fn begun(request: RequestBuilder) -> Result<Self> {
        let mut answer = Self::open(request).await?;
        answer.token().await?;
        Ok(answer)
    }

    /// The next piece of text, of an answer that must not end yet.
    pub(crate) async fn token(&mut self) -> Result<String> {
        Ok(self.next().await?.ok_or("an answer ended early")?)
    }

    /// The text of a whole answer.
    pub(crate) async fn whole(request: RequestBuilder) -> Result<String> {
        let (mut answer, mut text) = (Self::open(request).await?, String::new());
        while let Some(token) = answer.next().await? {
            text += &token;
        }
        // A connection is used again only if its response was read to the end.
        while answer.events.try_next().await?.is_some() {}
        Ok(text)
    }

    /// `None` once the answer has finished. Any other ending is an error.
    async fn next(&mut self) -> Result<Option<String>> {
        loop {
            let event = self.events.try_next().await?.ok_or("a stream ended with no finish")?;
            let chunk: Value = serde_json::from_str(&event)?;
            match chunk["type"].as_str().unwrap_or_default() {
                "text-delta" => return Ok(Some(chunk["delta"].as_str().ok_or(event)?.to_owned())),
                "finish" => return Ok(None),
                "error" | "abort" | "reset-step" => return Err(event.into()),
                _ => {}
            }
        }
    }
}
