//! Turns what the model writes into text, calls and a finish.

use lariat_provider_core::{Finish, FinishReason, Metadata, PartWriter, RawToolCall, Usage};

use crate::{PROVIDER, call};

/// What one step of the model gave.
pub(crate) enum Output {
    /// It is still reading the prompt.
    Nothing,
    Bytes(Vec<u8>),
    OpenCall,
    CloseCall,
    End(End),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    Turn,
    Length,
}

enum State {
    /// Holds back what may begin a stop sequence, or be the line break before a call.
    Text(String),
    /// Collects the text of a tool call.
    Call(String),
    /// White space here only separates calls, and is dropped.
    AfterCall,
}

pub(crate) struct Decoder {
    state: State,
    /// The first bytes of a character whose rest is in the next token.
    partial: Vec<u8>,
    stops: Vec<String>,
}

impl Decoder {
    /// `forced_call` is the start of a call that the prompt has already opened.
    pub(crate) fn new(stops: &[String], forced_call: Option<String>) -> Self {
        Self {
            state: forced_call.map_or(State::Text(String::new()), State::Call),
            partial: Vec::new(),
            stops: stops.iter().filter(|stop| !stop.is_empty()).cloned().collect(),
        }
    }

    pub(crate) fn push(&mut self, output: Output, usage: Usage, out: &mut PartWriter) {
        let text = match &output {
            Output::Nothing => return,
            Output::Bytes(bytes) => self.whole_characters(bytes),
            // An incomplete character is dropped when the length limit cut it. Anywhere else it is
            // the model's mistake, and is shown as U+FFFD.
            Output::End(End::Length) => String::new(),
            _ => String::from_utf8_lossy(&std::mem::take(&mut self.partial)).into_owned(),
        };
        self.append(&text, usage, out);
        match output {
            Output::OpenCall => {
                if let State::Text(held) = &mut self.state {
                    held.truncate(held.strip_suffix('\n').unwrap_or(held).len());
                }
                self.transition(State::Call(String::new()), None, usage, out);
            }
            Output::CloseCall if matches!(self.state, State::Call(_)) => {
                self.transition(State::AfterCall, None, usage, out);
            }
            Output::End(end) => {
                self.transition(State::AfterCall, Some(end), usage, out);
                out.finish(end.reason(), usage);
            }
            _ => {}
        }
    }

    fn whole_characters(&mut self, bytes: &[u8]) -> String {
        self.partial.extend(bytes);
        let tail = self.partial.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
        let unfinished = str::from_utf8(tail).is_err_and(|error| error.error_len().is_none());
        let rest =
            self.partial.split_off(self.partial.len() - if unfinished { tail.len() } else { 0 });
        String::from_utf8_lossy(&std::mem::replace(&mut self.partial, rest)).into_owned()
    }

    fn append(&mut self, text: &str, usage: Usage, out: &mut PartWriter) {
        match &mut self.state {
            State::Call(body) => body.push_str(text),
            State::AfterCall if text.trim().is_empty() => {}
            State::AfterCall => {
                self.state = State::Text(String::new());
                self.append(text.trim_start(), usage, out);
            }
            State::Text(held) => {
                held.push_str(text);
                if let Some(at) = self.stops.iter().filter_map(|stop| held.find(stop)).min() {
                    out.text(&held[..at]);
                    return out.finish(reason(Finish::Stop, "stop-sequence"), usage);
                }
                let undecided = held.char_indices().map(|(at, _)| at).find(|&at| {
                    let tail = &held[at..];
                    tail == "\n" || self.stops.iter().any(|stop| stop.starts_with(tail))
                });
                out.text(held.drain(..undecided.unwrap_or(held.len())).as_str());
            }
        }
    }

    /// Moves to the `next` state, and emits the text or call that the old one had collected.
    /// `end` is set if the answer ends here.
    fn transition(&mut self, next: State, end: Option<End>, usage: Usage, out: &mut PartWriter) {
        let body = match std::mem::replace(&mut self.state, next) {
            State::Call(body) => body,
            State::Text(held) => return out.text(held),
            State::AfterCall => return,
        };
        match call::parse(&body).ok_or_else(|| call::parse_malformed(&body)) {
            Ok(call) => drop(out.tool_call(call)),
            // A closed but malformed call is passed on. The caller will find that its input is not
            // JSON, and can tell the model so.
            Err(Some(call)) if end.is_none() => drop(out.tool_call(call)),
            Err(call) => finish_on_broken_call(call, body, end, usage, out),
        }
    }
}

/// Ends the answer at a call that was cut off, or that has no readable name.
fn finish_on_broken_call(
    call: Option<RawToolCall>,
    body: String,
    end: Option<End>,
    usage: Usage,
    out: &mut PartWriter,
) {
    if let Some(mut call) = call {
        call.incomplete = true;
        out.tool_call(call);
    }
    let why = match end {
        Some(End::Length) => End::Length.reason(),
        _ => reason(Finish::Error, "malformed-tool-call"),
    };
    out.finish_with(why, usage, Metadata::new().with(PROVIDER, "unparsedToolCall", body));
}

impl End {
    fn reason(self) -> FinishReason {
        match self {
            Self::Turn => reason(Finish::Stop, "end-of-text"),
            Self::Length => reason(Finish::Length, "length"),
        }
    }
}

fn reason(unified: Finish, raw: &str) -> FinishReason {
    FinishReason::new(unified, Some(raw.to_owned()))
}
