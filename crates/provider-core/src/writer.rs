use std::borrow::Cow;
use std::collections::{HashMap, HashSet, VecDeque};
use std::task::{Poll, ready};

use futures::{Stream, stream};
use serde_json::Value;

use crate::{
    BlockId, Error, ErrorKind, Finish, FinishReason, Metadata, ProviderToolResult, RawToolCall,
    ResponseMetadata, Source, StreamPart, StreamResponse, Usage, Warning,
};

/// Makes a well-formed stream of parts: it opens and closes blocks and makes ids.
///
/// Write a whole answer and call [`into_response`](Self::into_response), or write as pieces
/// arrive with [`into_streaming_response`](Self::into_streaming_response).
#[derive(Debug)]
pub struct PartWriter {
    queue: VecDeque<StreamPart>,
    block: Option<(BlockKind, BlockId)>,
    /// Calls whose input is still arriving, by their handle.
    open_calls: Vec<Option<(BlockId, RawToolCall)>>,
    /// The call ids in use, each with the number of later calls that had the same id.
    call_ids: HashMap<String, usize>,
    source_urls: HashSet<String>,
    ids_made: u64,
    has_client_calls: bool,
    finished: bool,
}

/// A call whose input is still arriving. From [`PartWriter::start_tool_call`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallHandle(usize);

#[derive(Clone, Copy, Debug, PartialEq)]
enum BlockKind {
    Text,
    Reasoning,
}

impl PartWriter {
    /// Starts a stream.
    pub fn new(warnings: Vec<Warning>) -> Self {
        Self {
            queue: [StreamPart::StreamStart { warnings }].into(),
            block: None,
            open_calls: Vec::new(),
            call_ids: HashMap::new(),
            source_urls: HashSet::new(),
            ids_made: 0,
            has_client_calls: false,
            finished: false,
        }
    }

    /// Writes the response's id, model and timestamp.
    pub fn response_metadata(&mut self, metadata: ResponseMetadata) {
        self.push(StreamPart::ResponseMetadata(metadata));
    }

    /// Appends text, opening a block if need be. Empty text writes nothing.
    pub fn text<'a>(&mut self, delta: impl Into<Cow<'a, str>>) {
        let delta = delta.into().into_owned();
        if !delta.is_empty() {
            let id = self.open(BlockKind::Text);
            self.push(StreamPart::TextDelta { id, delta, provider_metadata: Metadata::new() });
        }
    }

    /// Appends reasoning, opening a block if need be. Empty text writes nothing.
    pub fn reasoning<'a>(&mut self, delta: impl Into<Cow<'a, str>>) {
        let delta = delta.into().into_owned();
        if !delta.is_empty() {
            let id = self.open(BlockKind::Reasoning);
            self.push(StreamPart::ReasoningDelta { id, delta, provider_metadata: Metadata::new() });
        }
    }

    /// Closes the text block and attaches `metadata`, such as a signature. If no block is open, an
    /// empty one carries the metadata.
    pub fn end_text(&mut self, metadata: Metadata) {
        self.end(BlockKind::Text, metadata);
    }

    /// Like [`end_text`](Self::end_text), for reasoning.
    pub fn end_reasoning(&mut self, metadata: Metadata) {
        self.end(BlockKind::Reasoning, metadata);
    }

    /// Writes a whole call and returns its id, which is made here if it was empty or repeated.
    pub fn tool_call(&mut self, mut call: RawToolCall) -> String {
        self.claim_id(&mut call);
        let id = call.tool_call_id.clone();
        self.push_call(call);
        id
    }

    /// Starts a call whose input comes in pieces, and returns the handle for them.
    /// Several can be open at once.
    pub fn start_tool_call(&mut self, mut call: RawToolCall) -> CallHandle {
        self.close_block(Metadata::new());
        self.claim_id(&mut call);
        let id = BlockId::from(call.tool_call_id.clone());
        self.push(StreamPart::ToolInputStart {
            id: id.clone(),
            tool_name: call.tool_name.clone(),
            provider_executed: call.provider_executed,
            dynamic: call.dynamic,
            title: None,
            provider_metadata: Metadata::new(),
        });
        let first = std::mem::take(&mut call.input);
        let handle = CallHandle(self.open_calls.len());
        self.open_calls.push(Some((id, call)));
        self.tool_input(handle, &first);
        handle
    }

    /// Appends to the input of an open call.
    pub fn tool_input(&mut self, handle: CallHandle, delta: &str) {
        if let Some(Some((id, call))) = self.open_calls.get_mut(handle.0)
            && !delta.is_empty()
        {
            call.input.push_str(delta);
            let (id, delta) = (id.clone(), delta.to_owned());
            self.push(StreamPart::ToolInputDelta { id, delta, provider_metadata: Metadata::new() });
        }
    }

    /// An open call, to read its input so far or to set its metadata.
    pub fn open_tool_call(&mut self, handle: CallHandle) -> Option<&mut RawToolCall> {
        self.open_calls.get_mut(handle.0)?.as_mut().map(|(_, call)| call)
    }

    /// Completes an open call. [`finish`](Self::finish) completes those that are left.
    pub fn end_tool_call(&mut self, handle: CallHandle) {
        if let Some((id, call)) = self.open_calls.get_mut(handle.0).and_then(Option::take) {
            self.push(StreamPart::ToolInputEnd { id, provider_metadata: Metadata::new() });
            self.push_call(call);
        }
    }

    /// Writes the result of a tool that the provider ran.
    pub fn tool_result(&mut self, result: ProviderToolResult) {
        self.push_outside_block(StreamPart::ToolResult(result));
    }

    /// Asks whether the provider may run a tool of its own.
    pub fn tool_approval_request(
        &mut self,
        approval_id: impl Into<String>,
        tool_call_id: impl Into<String>,
    ) {
        let (approval_id, tool_call_id) = (approval_id.into(), tool_call_id.into());
        let provider_metadata = Metadata::new();
        self.push_outside_block(StreamPart::ToolApprovalRequest {
            approval_id,
            tool_call_id,
            provider_metadata,
        });
    }

    /// Writes a file that the model made.
    pub fn file(
        &mut self,
        media_type: impl Into<String>,
        base64: impl Into<String>,
        provider_metadata: Metadata,
    ) {
        let (media_type, data) = (media_type.into(), base64.into());
        self.push_outside_block(StreamPart::File { media_type, data, provider_metadata });
    }

    /// Writes a source, unless its URL has been written before.
    pub fn source(&mut self, mut source: Source) {
        if matches!(&source, Source::Url { url, .. } if !self.source_urls.insert(url.clone())) {
            return;
        }
        let (Source::Url { id, .. } | Source::Document { id, .. }) = &mut source;
        *id = self.make_id("source");
        self.push(StreamPart::Source(source));
    }

    /// Writes a wire event.
    pub fn raw(&mut self, raw_value: Value) {
        self.push(StreamPart::Raw { raw_value });
    }

    /// Closes what is open and ends the stream. Later writes do nothing.
    ///
    /// A response that holds calls for the caller finishes as `tool-calls`, unless it was cut.
    /// If it was, open calls whose input is not whole are marked incomplete.
    pub fn finish(&mut self, reason: impl Into<FinishReason>, usage: Usage) {
        self.finish_with(reason, usage, Metadata::new());
    }

    /// Like [`finish`](Self::finish), and attaches provider metadata to the whole message.
    pub fn finish_with(
        &mut self,
        reason: impl Into<FinishReason>,
        usage: Usage,
        provider_metadata: Metadata,
    ) {
        let mut finish_reason = reason.into();
        let cut = finish_reason.unified.is_cut();
        self.close_block(Metadata::new());
        for handle in (0..self.open_calls.len()).map(CallHandle) {
            if cut && let Some(call) = self.open_tool_call(handle) {
                call.incomplete =
                    serde_json::from_str::<serde::de::IgnoredAny>(&call.input).is_err();
            }
            self.end_tool_call(handle);
        }
        if self.has_client_calls && !cut {
            finish_reason.unified = Finish::ToolCalls;
        }
        self.push(StreamPart::Finish { finish_reason, usage: Box::new(usage), provider_metadata });
        self.finished = true;
    }

    /// Whether the stream has been finished.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Takes the oldest part not yet taken, for a backend that drives its own stream.
    pub fn pop(&mut self) -> Option<StreamPart> {
        self.queue.pop_front()
    }

    /// The response of what has been written. Without a finish it ends in a truncation error.
    pub fn into_response(self) -> StreamResponse {
        self.into_streaming_response(stream::empty(), |(), _| Ok(()))
    }

    /// A response that calls `write` for each item of `source`, until `write` finishes or fails.
    /// If `source` ends first, the stream ends in a truncation error.
    pub fn into_streaming_response<S, F>(mut self, source: S, mut write: F) -> StreamResponse
    where
        S: Stream + Send + 'static,
        F: FnMut(S::Item, &mut Self) -> Result<(), Error> + Send + 'static,
    {
        let mut source = Some(Box::pin(source));
        let mut failure = None;
        StreamResponse::new(stream::poll_fn(move |cx| {
            loop {
                if self.finished || failure.is_some() {
                    source = None;
                }
                if let Some(part) = self.pop() {
                    return Poll::Ready(Some(Ok(part)));
                }
                let Some(pieces) = &mut source else {
                    return Poll::Ready(failure.take().filter(|_| !self.finished).map(Err));
                };
                failure = match ready!(pieces.as_mut().poll_next(cx)) {
                    Some(piece) => write(piece, &mut self).err(),
                    None => Some(unfinished()),
                };
            }
        }))
    }

    fn push(&mut self, part: StreamPart) {
        if !self.finished {
            self.queue.push_back(part);
        }
    }

    fn push_outside_block(&mut self, part: StreamPart) {
        self.close_block(Metadata::new());
        self.push(part);
    }

    fn push_call(&mut self, mut call: RawToolCall) {
        if !call.incomplete && matches!(call.input.trim(), "" | "null") {
            call.input = "{}".to_owned();
        }
        self.has_client_calls |= !call.provider_executed;
        self.push_outside_block(StreamPart::ToolCall(call));
    }

    fn make_id(&mut self, prefix: &str) -> String {
        self.ids_made += 1;
        format!("{prefix}_{}", self.ids_made)
    }

    /// Gives `call` an id that is unique in this response, if its own is empty or already taken.
    fn claim_id(&mut self, call: &mut RawToolCall) {
        if call.tool_call_id.is_empty() {
            call.tool_call_id = self.make_id("call");
        }
        while let Some(repeats) = self.call_ids.get_mut(&call.tool_call_id) {
            *repeats += 1;
            call.rename(format!("{}_{}", call.tool_call_id, *repeats + 1));
        }
        self.call_ids.insert(call.tool_call_id.clone(), 0);
    }

    fn open(&mut self, kind: BlockKind) -> BlockId {
        if let Some((open, id)) = &self.block
            && *open == kind
        {
            return id.clone();
        }
        let block = BlockId::from(self.make_id("block"));
        let (id, provider_metadata) = (block.clone(), Metadata::new());
        self.push_outside_block(match kind {
            BlockKind::Text => StreamPart::TextStart { id, provider_metadata },
            BlockKind::Reasoning => StreamPart::ReasoningStart { id, provider_metadata },
        });
        self.block = Some((kind, block.clone()));
        block
    }

    fn end(&mut self, kind: BlockKind, metadata: Metadata) {
        if !metadata.is_empty() {
            self.open(kind);
        }
        self.close_block(metadata);
    }

    fn close_block(&mut self, provider_metadata: Metadata) {
        match self.block.take() {
            Some((BlockKind::Text, id)) => self.push(StreamPart::TextEnd { id, provider_metadata }),
            Some((BlockKind::Reasoning, id)) => {
                self.push(StreamPart::ReasoningEnd { id, provider_metadata })
            }
            None => {}
        }
    }
}

/// The error for a stream that ended without a `finish` part.
pub(crate) fn unfinished() -> Error {
    Error::new(ErrorKind::Truncated, "the model's stream ended before it finished; try again")
}
