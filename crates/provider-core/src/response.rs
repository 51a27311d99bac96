use std::fmt;

use futures::stream::BoxStream;
use futures::{Stream, StreamExt};

use crate::{Error, StreamPart};

/// The parts of one response. Dropping it stops the request.
pub type PartStream = BoxStream<'static, Result<StreamPart, Error>>;

/// A response that has begun.
#[non_exhaustive]
pub struct StreamResponse {
    /// Its parts.
    pub stream: PartStream,
    /// Its HTTP headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// The body that was sent, if the call set
    /// [`include_request_body`](crate::CallOptions::include_request_body).
    pub request_body: Option<String>,
}

impl StreamResponse {
    /// A response with no headers.
    pub fn new(stream: impl Stream<Item = Result<StreamPart, Error>> + Send + 'static) -> Self {
        Self { stream: stream.boxed(), headers: Vec::new(), request_body: None }
    }

    /// The next part, with no need to import a stream trait.
    pub async fn next(&mut self) -> Option<Result<StreamPart, Error>> {
        self.stream.next().await
    }
}

impl fmt::Debug for StreamResponse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StreamResponse").finish_non_exhaustive()
    }
}
