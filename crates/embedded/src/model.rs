use std::collections::BTreeSet;
use std::sync::Arc;

use futures::stream;
use lariat_provider_core::{
    CallOptions, Capabilities, Error, LanguageModel, ModelInfo, PartWriter, Provider,
    ResponseMetadata, StreamResponse, async_trait,
};
use serde_json::json;

use crate::decode::Decoder;
use crate::generation::Generation;
use crate::{DEFAULT_MODEL, Embedded, PROVIDER, cache, request};

#[async_trait]
impl LanguageModel for Embedded {
    fn provider(&self) -> &str {
        PROVIDER
    }

    fn model_id(&self) -> &str {
        &self.source.id
    }

    fn capabilities(&self) -> Capabilities {
        let context = self.known_positions().map(|most| most.min(self.context_tokens) as u64);
        Capabilities::default().with_tool_choice(true).with_context_tokens(context)
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let (request, warnings) = request::build(call)?;
        let request_body = call.include_request_body.then(|| request.prompt.to_string());
        let mut decoder = Decoder::new(&call.stop_sequences, request.forced_call.clone());
        let (engine, limit) = (self.engine().await?, self.context_tokens);
        let generation = self.worker.run(move || Generation::start(engine, request, limit)).await?;

        // A step is computed only when the stream is polled, so dropping the stream stops the model.
        let worker = self.worker.clone();
        let steps = stream::try_unfold(generation, move |mut generation| {
            let worker = worker.clone();
            let step = move || {
                let output =
                    generation.step().map_err(|error| error.with_usage(generation.usage()))?;
                let token = generation.written_token(&output);
                Ok(Some(((output, token, generation.usage()), generation)))
            };
            async move { worker.run(step).await }
        });

        let mut out = PartWriter::new(warnings);
        out.response_metadata(ResponseMetadata::new(None, Some(self.source.id.clone())));
        let raw = call.include_raw_chunks;
        let mut response = out.into_streaming_response(steps, move |step, out| {
            let (output, token, usage) = step?;
            if let Some(token) = token.filter(|_| raw) {
                out.raw(json!({ "token": token }));
            }
            decoder.push(output, usage, out);
            Ok(())
        });
        response.request_body = request_body;
        Ok(response)
    }
}

#[async_trait]
impl Provider for Embedded {
    fn name(&self) -> &str {
        PROVIDER
    }

    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        Ok(Arc::new(self.clone().model(id)))
    }

    /// The default model, and the other language models that have been downloaded.
    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let source = self.source.clone();
        let cached =
            self.worker.run(move || Ok(cache::language_models(&source.cache_dir()?))).await?;
        let others: BTreeSet<_> = cached.into_iter().filter(|id| id != DEFAULT_MODEL).collect();
        Ok([DEFAULT_MODEL.to_owned()].into_iter().chain(others).map(ModelInfo::new).collect())
    }

    /// Tests that the model's files are whole or, before its download, that the Hub has it.
    async fn check(&self) -> Result<(), Error> {
        self.inspect().await
    }
}
