//! Middleware is a model that wraps a model. This one changes each call on its way in, and
//! watches the parts on their way out.
//!
//! `ollama pull granite4:350m`, then `cargo run -p middleware -- Why is the sky blue?`.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::StreamExt;
use lariat_ollama::Ollama;
use lariat_provider_core::*;

/// Caps the length of every answer, and adds up the tokens spent.
struct Metered<M> {
    inner: M,
    cap: u32,
    spent: Arc<AtomicU64>,
}

impl<M> Metered<M> {
    fn new(inner: M, cap: u32) -> Self {
        Self { inner, cap, spent: Arc::default() }
    }

    fn spent(&self) -> u64 {
        self.spent.load(Ordering::Relaxed)
    }
}

#[async_trait]
impl<M: LanguageModel> LanguageModel for Metered<M> {
    fn provider(&self) -> &str {
        self.inner.provider()
    }

    fn model_id(&self) -> &str {
        self.inner.model_id()
    }

    // Without this, callers would take the model to have none.
    fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        // The clone shares the messages and the tools.
        let mut call = call.clone();
        call.max_output_tokens = Some(call.max_output_tokens.unwrap_or(self.cap).min(self.cap));
        let mut response = self.inner.do_stream(&call).await?;

        let spent = self.spent.clone();
        let counted = response.stream.inspect(move |part| {
            let tokens = match part {
                Ok(StreamPart::Finish { usage, .. }) => usage.total(),
                Err(error) => error.usage().total(),
                Ok(_) => None,
            };
            spent.fetch_add(tokens.unwrap_or(0), Ordering::Relaxed);
        });
        response.stream = counted.boxed();
        Ok(response)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let prompt = std::env::args().skip(1).collect::<Vec<_>>().join(" ");
    let prompt = if prompt.is_empty() { "Name a colour.".into() } else { prompt };
    let model = Metered::new(Ollama::from_env()?.model("granite4:350m"), 100);
    println!("{}", model.generate(prompt).await?.text());
    eprintln!("{} tokens", model.spent());
    Ok(())
}

#[cfg(test)]
mod tests {
    use lariat_testkit::{Conformance, Script, ScriptedModel};

    use super::*;

    #[tokio::test]
    async fn it_caps_calls_and_counts_tokens_of_failures_too() {
        let error = Error::new(ErrorKind::Server, "broke").with_usage(Usage::new(5, 1));
        let inner =
            ScriptedModel::new([Script::new().usage(3, 4), Script::new().text("a").fail(error)]);
        let model = Metered::new(inner.clone(), 10);
        let mut call = CallOptions::new("Hi");
        model.generate(&call).await.unwrap();
        call.max_output_tokens = Some(2);
        model.generate(&call).await.unwrap_err();
        let caps: Vec<_> = inner.calls().iter().map(|call| call.max_output_tokens).collect();
        assert_eq!((caps, model.spent()), (vec![Some(10), Some(2)], 13));
    }

    #[tokio::test]
    async fn it_passes_conformance() {
        let inner = ScriptedModel::from_fn(|_| Script::new().text("Hello"));
        let report = Conformance::of(Metered::new(inner, 10)).run().await;
        assert!(report.is_ok(), "{report}");
    }
}
