use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures::{Stream, StreamExt};
use lariat_agent_loop::provider_core::Finish;
use lariat_agent_loop::{Event, Run, RunResult};

use crate::{CancelToken, ChatReply, Chunk, Collector, Error, ErrorKind, Outcome, Usage, sources};

/// A reply under way: a stream of [`Chunk`]s that ends with `Done`. Dropping it stops the agent.
#[derive(Debug)]
#[must_use = "a reply does nothing until it is polled"]
pub struct ChatStream {
    state: State,
    /// The reply so far. Its text grows as chunks are sent, and the rest is filled in at the end.
    reply: ChatReply,
    /// The length of the text when the current step began.
    step_start: usize,
    /// The length of the text when tools were last called. The next text starts a new paragraph.
    len_at_last_tool_call: usize,
    collector: Collector,
    cancel: CancelToken,
}

#[derive(Debug)]
enum State {
    Running(Run),
    Ending,
    Ended,
}

impl ChatStream {
    /// `run` is `None` if the request was cancelled before the agent started.
    pub(crate) fn new(
        session_id: String,
        run: Option<Run>,
        collector: Collector,
        cancel: CancelToken,
    ) -> Self {
        let reply = ChatReply {
            session_id,
            message_id: uuid::Uuid::new_v4().to_string(),
            text: String::new(),
            sources: Vec::new(),
            usage: Usage::default(),
            artifacts: Vec::new(),
            warnings: Vec::new(),
            outcome: Outcome::Cancelled,
        };
        let state = run.map_or(State::Ending, State::Running);
        Self { state, reply, step_start: 0, len_at_last_tool_call: 0, collector, cancel }
    }

    /// The id in each of its chunks.
    pub fn message_id(&self) -> &str {
        &self.reply.message_id
    }

    /// A token that ends this reply with the text so far. Keep polling to get `Done`.
    pub fn cancel_token(&self) -> CancelToken {
        self.cancel.clone()
    }

    /// The next chunk, with no need to import a stream trait.
    pub async fn next(&mut self) -> Option<Chunk> {
        StreamExt::next(self).await
    }

    /// Skips any remaining chunks and gives what `Done` holds, even if that was already read.
    pub async fn finish(mut self) -> ChatReply {
        while self.next().await.is_some() {}
        self.reply
    }

    fn on_event(&mut self, event: Event) -> Option<Chunk> {
        let length = self.reply.text.len();
        match event {
            Event::StepStart { .. } => self.step_start = length,
            Event::StepEnd { finish_reason, .. } if finish_reason.unified == Finish::ToolCalls => {
                self.len_at_last_tool_call = length;
            }
            Event::TextDelta { delta, .. } if !delta.is_empty() => {
                let is_new_paragraph = length > 0 && length == self.len_at_last_tool_call;
                let text = if is_new_paragraph { format!("\n\n{delta}") } else { delta };
                return Some(self.append(text));
            }
            // Discard a failed step's text only if the step is retried. Otherwise the text stays,
            // and the error follows it.
            Event::StepRetracted { retry_in_ms: Some(_), .. } => {
                self.reply.text.truncate(self.step_start);
                let ChatReply { message_id, text, .. } = &self.reply;
                return Some(Chunk::Reset { message_id: message_id.clone(), text: text.clone() });
            }
            Event::Warning { warning, .. } => {
                let warning = warning.to_string();
                if !self.reply.warnings.contains(&warning) {
                    self.reply.warnings.push(warning);
                }
            }
            Event::RunEnd(result) => return self.end(&result),
            _ => {}
        }
        None
    }

    fn append(&mut self, text: String) -> Chunk {
        self.reply.text.push_str(&text);
        Chunk::Delta { message_id: self.reply.message_id.clone(), delta: text }
    }

    fn end(&mut self, result: &RunResult) -> Option<Chunk> {
        self.state = State::Ending;
        let collection = self.collector.collect(result.artifacts());
        let reply = &mut self.reply;
        reply.sources = sources::gather(result.sources(), &collection.artifacts);
        reply.artifacts = collection.artifacts;
        reply.artifacts.extend(result.files());
        reply.warnings.extend(collection.warnings);
        reply.usage = result.usage();
        reply.outcome = match result.outcome() {
            Outcome::Suspended => suspension_error(result).into(),
            outcome => outcome.clone(),
        };
        let note = format!("\n[Error: {}]", reply.error()?);
        Some(self.append(note))
    }
}

impl Stream for ChatStream {
    type Item = Chunk;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Chunk>> {
        loop {
            match &mut self.state {
                State::Running(run) => match ready!(run.poll_next_unpin(cx)) {
                    Some(event) => {
                        if let Some(chunk) = self.on_event(event) {
                            return Poll::Ready(Some(chunk));
                        }
                    }
                    None => self.state = State::Ending,
                },
                State::Ending => {
                    self.state = State::Ended;
                    return Poll::Ready(Some(Chunk::Done(Box::new(self.reply.clone()))));
                }
                State::Ended => return Poll::Ready(None),
            }
        }
    }
}

/// The error for a suspended run. A chat request cannot carry answers to pending calls, so such a
/// run could never resume.
fn suspension_error(result: &RunResult) -> Error {
    let tools: Vec<_> = result.pending().into_iter().map(|call| call.tool_name).collect();
    let message = format!(
        "'{}' did not run: it waits for an approval or a client's result; give the agent's \
         scheduler an approver, or serve the agent with lariat-server",
        tools.join("', '")
    );
    Error::new(ErrorKind::Unsupported, message)
}
