//! Turns the lines of a chat stream into parts.

use lariat_provider_core::{
    Error, Finish, FinishReason, PartWriter, RawToolCall, ResponseMetadata, Usage,
};
use lariat_provider_http::backend::not_this_api;
use lariat_provider_http::{Decode, Framing, parse_event};

use crate::{SERVICE, wire};

#[derive(Default)]
pub(crate) struct Decoder {
    started: bool,
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Ndjson;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        let line: wire::Line<'_> = parse_event(SERVICE.name(), data)?;
        if line.error.is_some() {
            return Err(SERVICE.error_in_stream(data));
        }
        if !std::mem::replace(&mut self.started, true) {
            if line.message.is_none() && line.done.is_none() {
                return Err(not_this_api(&SERVICE));
            }
            let present = |text: &str| (!text.is_empty()).then(|| text.to_owned());
            let mut metadata = ResponseMetadata::new(None, present(&line.model));
            metadata.timestamp = present(&line.created_at);
            out.response_metadata(metadata);
        }
        if let Some(message) = line.message {
            out.reasoning(message.thinking.unwrap_or_default());
            out.text(message.content.unwrap_or_default());
            // Every entry is a new call: `index` can be missing, or 0 for all of them.
            for call in message.tool_calls.into_iter().flatten() {
                let input = call.function.arguments.map_or("", |arguments| arguments.get());
                out.tool_call(RawToolCall::new(
                    call.id.unwrap_or_default(),
                    call.function.name,
                    input,
                ));
            }
        }
        if line.done == Some(true) {
            let unified = match line.done_reason.as_deref() {
                Some("stop") => Finish::Stop,
                Some("length") => Finish::Length,
                _ => Finish::Other,
            };
            out.finish(
                FinishReason::new(unified, line.done_reason),
                Usage::new(line.prompt_eval_count, line.eval_count)
                    .with_cache(line.prompt_eval_cached_count, None),
            );
        }
        Ok(())
    }
}
