//! One request to a model, read as events for the consumer and inputs for the machine.

use std::collections::{HashSet, VecDeque};
use std::task::{Context, Poll, ready};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use lariat_provider_core::{Content, Finish, PartStream, Reply, ReplyBuilder, Role};
use lariat_tools::flatten_if_too_deep;
use tracing::Span;

use super::ids::CallIds;
use super::request::Prepared;
use super::spans;
use crate::machine::Input;
use crate::{Error, ErrorKind, Event, Message, StreamPart};

const MAX_CALLS: usize = 1000;

/// What the driver does next.
pub(super) enum Next {
    /// Pass this to the consumer. The machine has no use for it.
    Event(Event),
    Input(Input),
}

pub(super) struct Attempt {
    response: Response,
    reply: ReplyBuilder,
    ids: CallIds,
    unsent: VecDeque<Event>,
    span: Span,
}

enum Response {
    Opening(BoxFuture<'static, Result<PartStream, Error>>),
    Open(PartStream),
}

impl Attempt {
    /// The request's copy of the prompt is freed as soon as the response begins.
    pub(super) fn new(Prepared { model, call, .. }: Prepared, step: usize) -> Self {
        let span = spans::chat(&*model, step);
        let opening = async move { Ok(model.do_stream(&call).await?.stream) };
        Self {
            response: Response::Opening(opening.boxed()),
            reply: ReplyBuilder::default(),
            ids: CallIds::default(),
            unsent: VecDeque::new(),
            span,
        }
    }

    /// `used_ids` are the call ids that the conversation already holds.
    pub(super) fn poll(
        &mut self,
        used_ids: &HashSet<String>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<Next, Error>> {
        loop {
            if let Some(event) = self.unsent.pop_front() {
                return Poll::Ready(Ok(Next::Event(event)));
            }
            let Some(mut part) = ready!(self.poll_part(cx)).transpose()? else {
                return Poll::Ready(self.finish());
            };
            self.ids.make_unique(&mut part, used_ids);
            if self.ids.len() > MAX_CALLS {
                let message = format!(
                    "the model made more than {MAX_CALLS} calls in one step; limit its output tokens"
                );
                return Poll::Ready(Err(Error::new(ErrorKind::TooLarge, message)));
            }
            if let StreamPart::ToolResult(result) = &mut part {
                flatten_if_too_deep(&mut result.result);
            }
            self.reply.push(&part);
            let event = match part {
                StreamPart::TextDelta { id, delta, .. } => Event::TextDelta { id, delta },
                StreamPart::ReasoningDelta { id, delta, .. } => Event::ReasoningDelta { id, delta },
                StreamPart::ToolCall(call) if call.provider_executed => {
                    Event::ToolCall(Box::new(call))
                }
                StreamPart::ToolCall(call) => {
                    return Poll::Ready(Ok(Next::Input(Input::CallArrived(Box::new(call)))));
                }
                StreamPart::Finish { .. } => return Poll::Ready(self.finish()),
                StreamPart::StreamStart { warnings, .. } => {
                    self.unsent.extend(warnings.into_iter().map(Event::warning));
                    continue;
                }
                other => Event::Part(Box::new(other)),
            };
            return Poll::Ready(Ok(Next::Event(event)));
        }
    }

    pub(super) fn failed(self, error: Error) -> Input {
        spans::record_ending(&self.span, error.usage(), Some(&error));
        Input::Failed { error, jitter: fastrand::f64() }
    }

    pub(super) fn aborted(self) -> Input {
        let is_text = |content: &&Content| matches!(content, Content::Text(piece) if !piece.text.trim().is_empty());
        let text =
            Message::new(Role::Assistant, self.reply.content().iter().filter(is_text).cloned());
        Input::Aborted((!text.content().is_empty()).then_some(text))
    }

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<StreamPart, Error>>> {
        let _entered = self.span.enter();
        loop {
            match &mut self.response {
                Response::Opening(opening) => {
                    self.response = Response::Open(ready!(opening.poll_unpin(cx))?)
                }
                Response::Open(parts) => return parts.poll_next_unpin(cx),
            }
        }
    }

    fn finish(&mut self) -> Result<Next, Error> {
        let reply: Reply = std::mem::take(&mut self.reply).build()?;
        if reply.finish_reason.unified == Finish::Error {
            let reason = reply.finish_reason.raw.as_deref().unwrap_or("no reason given");
            let message = format!("the model's answer was not usable ({reason}); try again");
            return Err(Error::new(ErrorKind::Server, message).with_usage(reply.usage));
        }
        spans::record_ending(&self.span, reply.usage, None);
        self.span.record("gen_ai.response.finish_reasons", reply.finish_reason.unified.as_str());
        Ok(Next::Input(Input::Replied(Box::new(reply))))
    }
}
