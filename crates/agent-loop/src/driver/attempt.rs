//! One request to a model, read as events for the consumer and inputs for the machine.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use lariat_provider_core::{Content, Finish, PartStream, ReplyBuilder, Role};
use lariat_tools::flatten_if_too_deep;
use serde_json::Value;
use tracing::Span;

use super::ids::CallIds;
use super::meter::Meter;
use super::setup::Setup;
use super::spans;
use crate::journal::entry::ProviderApproval;
use crate::journal::state::State;
use crate::machine::{Answered, Input, OutputRules};
use crate::partial::PartialObject;
use crate::{CallOptions, Error, ErrorKind, Event, LanguageModel, Message, StreamPart, Usage};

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
    /// The input for the machine once the queued events have been delivered.
    last: Option<Input>,
    span: Span,
    meter: Meter,
    is_summary: bool,
    /// The object of a typed run as it fills in.
    partial: Option<Box<(PartialObject, OutputRules)>>,
    provider_approvals: Vec<ProviderApproval>,
}

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Step { number: usize },
    Summary { wait: Duration },
}

enum Response {
    /// The request has not been sent yet, so cancelling it costs nothing.
    Unsent {
        /// The delay before a summary is retried.
        wait: Option<std::pin::Pin<Box<tokio::time::Sleep>>>,
        opening: Option<BoxFuture<'static, Result<PartStream, Error>>>,
    },
    Opening(BoxFuture<'static, Result<PartStream, Error>>),
    Open(PartStream),
}

impl Attempt {
    /// Prepares the request, which is sent on the first poll. `call` moves into the request's
    /// future, so that its copy of the prompt is freed as soon as the response begins.
    pub(super) fn new(
        setup: &Setup,
        model: Arc<dyn LanguageModel>,
        call: CallOptions,
        purpose: Purpose,
        state: &State,
    ) -> Self {
        let (step, wait) = match purpose {
            Purpose::Step { number } => (Some(number), Duration::ZERO),
            Purpose::Summary { wait } => (None, wait),
        };
        let (span, meter) =
            (spans::chat(&*model, step), Meter::new(setup.prices.as_ref(), &model, &call));
        // In a typed run any step may produce the value, even one that did not ask for JSON.
        let output = setup.config.rules.output.clone().filter(|_| step.is_some());
        let opening = async move { Ok(model.do_stream(&call).await?.stream) };
        let wait = (!wait.is_zero()).then(|| Box::pin(tokio::time::sleep(wait)));
        Self {
            response: Response::Unsent { wait, opening: Some(opening.boxed()) },
            reply: ReplyBuilder::default(),
            ids: CallIds::new(state),
            unsent: VecDeque::new(),
            last: None,
            span,
            meter,
            is_summary: step.is_none(),
            partial: output.map(|output| Box::new((PartialObject::default(), output))),
            provider_approvals: Vec::new(),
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
            if let Some(input) = self.last.take() {
                return Poll::Ready(Ok(Next::Input(input)));
            }
            let Some(mut part) = ready!(self.poll_part(cx)).transpose()? else {
                self.finish()?;
                continue;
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
            if let StreamPart::ToolApprovalRequest { approval_id, tool_call_id, .. } = &part {
                let (approval_id, tool_call_id) = (approval_id.clone(), tool_call_id.clone());
                self.provider_approvals.push(ProviderApproval { approval_id, tool_call_id });
            }
            let event = match part {
                StreamPart::Finish { .. } => {
                    self.finish()?;
                    continue;
                }
                _ if self.is_summary => continue,
                StreamPart::TextDelta { id, delta, .. } => {
                    self.show_partial(|object| object.push(&delta));
                    Event::TextDelta { id, delta }
                }
                StreamPart::ReasoningDelta { id, delta, .. } => Event::ReasoningDelta { id, delta },
                StreamPart::ToolCall(call) if call.provider_executed => {
                    Event::ToolCall(Box::new(call))
                }
                StreamPart::ToolCall(call) => {
                    return Poll::Ready(Ok(Next::Input(Input::CallArrived(Box::new(call)))));
                }
                StreamPart::StreamStart { warnings, .. } => {
                    self.unsent.extend(warnings.into_iter().map(Event::warning));
                    continue;
                }
                other => Event::Part(Box::new(other)),
            };
            return Poll::Ready(Ok(Next::Event(event)));
        }
    }

    /// The machine's input for an attempt that ended in `error`.
    pub(super) fn failed(self, error: Error) -> Input {
        spans::record_ending(&self.span, error.usage(), Some(&error));
        let charge = match self.response {
            Response::Open(_) => self.meter.charge(error.usage(), self.reply.content()),
            _ => self.meter.charge_unanswered(&error),
        };
        Input::Failed { error, jitter: fastrand::f64(), charge: Box::new(charge) }
    }

    /// The machine's input for an attempt that was cancelled. A response that had already finished
    /// is kept.
    pub(super) fn aborted(self) -> Input {
        if let Some(answered) = self.last {
            return answered;
        }
        let is_text = |content: &&Content| matches!(content, Content::Text(piece) if !piece.text.trim().is_empty());
        let text =
            Message::new(Role::Assistant, self.reply.content().iter().filter(is_text).cloned());
        let charge = match self.response {
            Response::Unsent { .. } => Meter::nothing(),
            _ => self.meter.charge(Usage::default(), self.reply.content()),
        };
        Input::Aborted {
            text: (!text.content().is_empty()).then_some(text),
            charge: Box::new(charge),
        }
    }

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<StreamPart, Error>>> {
        let _entered = self.span.enter();
        loop {
            match &mut self.response {
                Response::Unsent { wait, opening } => {
                    if let Some(wait) = wait {
                        ready!(wait.poll_unpin(cx));
                    }
                    let Some(opening) = opening.take() else {
                        return Poll::Ready(None);
                    };
                    self.response = Response::Opening(opening);
                }
                Response::Opening(opening) => {
                    self.response = Response::Open(ready!(opening.poll_unpin(cx))?)
                }
                Response::Open(parts) => return parts.poll_next_unpin(cx),
            }
        }
    }

    fn show_partial(&mut self, read: impl FnOnce(&mut PartialObject) -> Option<Value>) {
        if let Some((object, output)) = self.partial.as_deref_mut()
            && let Some(value) =
                read(object).map(|answer| output.unwrapped(answer)).filter(|value| !value.is_null())
        {
            self.unsent.push_back(Event::PartialObject { value });
        }
    }

    fn finish(&mut self) -> Result<(), Error> {
        let reply = std::mem::take(&mut self.reply).build()?;
        if reply.finish_reason.unified == Finish::Error {
            let reason = reply.finish_reason.raw.as_deref().unwrap_or("no reason given");
            let message = format!("the model's answer was not usable ({reason}); try again");
            return Err(Error::new(ErrorKind::Server, message).with_usage(reply.usage));
        }
        spans::record_ending(&self.span, reply.usage, None);
        self.span.record("gen_ai.response.finish_reasons", reply.finish_reason.unified.as_str());
        self.show_partial(PartialObject::finish);
        let charge = self.meter.charge(reply.usage, reply.message.content());
        let provider_approvals = std::mem::take(&mut self.provider_approvals);
        self.last = Some(Input::Answered(Box::new(Answered { reply, charge, provider_approvals })));
        Ok(())
    }
}
