//! The middleware, which holds a permit for as long as each call lasts.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, ready};

use futures::{StreamExt, stream};
use lariat_provider_core::{
    CallOptions, Capabilities, Error, ErrorKind, LanguageModel, PartStream, Reply, StreamPart,
    StreamResponse, Usage, async_trait,
};

use crate::limiter::{Limiter, Permit};

/// A model under a [`RateLimit`](crate::RateLimit). Clones share the limit.
#[derive(Clone)]
pub struct RateLimited<M> {
    model: M,
    limiter: Arc<Limiter>,
}

impl<M> RateLimited<M> {
    pub(crate) fn new(model: M, limiter: Arc<Limiter>) -> Self {
        Self { model, limiter }
    }
}

#[async_trait]
impl<M: LanguageModel> LanguageModel for RateLimited<M> {
    fn provider(&self) -> &str {
        self.model.provider()
    }

    fn model_id(&self) -> &str {
        self.model.model_id()
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }

    fn specification_version(&self) -> &'static str {
        self.model.specification_version()
    }

    async fn do_stream(&self, call: &CallOptions) -> Result<StreamResponse, Error> {
        let permit = self.limiter.acquire(call).await;
        match self.model.do_stream(call).await {
            Ok(mut response) => {
                response.stream = release_at_end(response.stream, permit);
                Ok(response)
            }
            Err(error) => {
                permit.release(&usage_without_response(&error));
                Err(error)
            }
        }
    }

    async fn do_generate(&self, call: &CallOptions) -> Result<Reply, Error> {
        let permit = self.limiter.acquire(call).await;
        let result = self.model.do_generate(call).await;
        permit.release(&result.as_ref().map_or_else(usage_without_response, |reply| reply.usage));
        result
    }
}

impl<M: fmt::Debug> fmt::Debug for RateLimited<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimited").field("model", &self.model).finish_non_exhaustive()
    }
}

/// Releases the permit with the last part, because a caller may keep a stream that has finished.
fn release_at_end(mut parts: PartStream, permit: Permit) -> PartStream {
    let mut permit = Some(permit);
    let parts = stream::poll_fn(move |context| {
        let item = ready!(parts.poll_next_unpin(context));
        let usage = match &item {
            Some(Ok(StreamPart::Finish { usage, .. })) => **usage,
            Some(Ok(_)) => return Poll::Ready(item),
            Some(Err(error)) => error.usage(),
            None => Usage::default(),
        };
        if let Some(permit) = permit.take() {
            permit.release(&usage);
        }
        Poll::Ready(item)
    });
    parts.boxed()
}

/// A request that was refused or never arrived used no tokens. One that timed out may have.
fn usage_without_response(error: &Error) -> Usage {
    if error.usage().total().is_some() || error.kind() == ErrorKind::Timeout {
        error.usage()
    } else {
        Usage::new(0, 0)
    }
}
