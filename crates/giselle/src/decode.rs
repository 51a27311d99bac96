//! Turns the events of a run into stream parts.

use std::borrow::Cow;

use lariat_provider_core::{
    Error, ErrorKind, Finish, FinishReason, Metadata, PartWriter, RawToolCall, ResponseMetadata,
    Usage,
};
use lariat_provider_http::backend::not_this_api;
use lariat_provider_http::{Decode, Framing, parse_event};
use serde_json::json;

use crate::agent_tools::AgentTools;
use crate::error::{self, MAY_HAVE_ACTED};
use crate::form::{DEADLINE, EXECUTE_TOOL, SNAPSHOT_TOOL};
use crate::outcome::Outcome;
use crate::session::Session;
use crate::wire::{self, Event};
use crate::{GiselleArtifact, PROVIDER, RUN};

pub(crate) struct Decoder {
    address: String,
    session: Session,
    is_resume: bool,
    received: Received,
    relay_token: Option<String>,
    /// The text of the deltas since the last complete message. The agent may send the same text
    /// again as a complete message, and it must not be written twice.
    streamed: String,
    tools: AgentTools,
    outcome: Outcome,
    usage: Usage,
    artifacts: Vec<GiselleArtifact>,
    notices: Vec<String>,
    started_over: bool,
}

/// What the response has contained so far.
#[derive(Clone, Copy, PartialEq)]
enum Received {
    Nothing,
    OnlyUnknownLines,
    Events,
    /// The last thing written was text, so its block is open.
    Text,
}

impl Decoder {
    /// `paused` is the state of the run, if this response resumes one.
    pub(crate) fn new(address: String, session: Session, paused: Option<AgentTools>) -> Self {
        Self {
            address,
            session,
            is_resume: paused.is_some(),
            received: Received::Nothing,
            relay_token: None,
            streamed: String::new(),
            tools: paused.unwrap_or_default(),
            outcome: Outcome::default(),
            usage: Usage::default(),
            artifacts: Vec::new(),
            notices: Vec::new(),
            started_over: false,
        }
    }

    fn apply(&mut self, event: Event, out: &mut PartWriter) -> Result<(), Error> {
        if !matches!(
            event,
            Event::Message(_) | Event::Stderr { .. } | Event::Error(_) | Event::Unknown
        ) {
            self.end_text(out);
        }
        match event {
            // These events start a chat, so the server has forgotten the one being resumed.
            // Returning an error closes the connection, which stops the agent from doing the whole
            // task again.
            Event::RelaySession { .. } | Event::Sandbox | Event::Init(_) if self.is_resume => {
                return Err(error::restarted());
            }
            // A token of under 7 bytes is a placeholder, and redacting it would hit ordinary words.
            Event::RelaySession { token } => {
                self.relay_token = token.filter(|token| token.len() >= 7)
            }
            Event::Init(init) => self.init(init, out),
            Event::Message(message) => self.message(message, out),
            Event::ToolUse(call) => self.tools.call(call, out),
            Event::ToolResult(result) => self.tools.result(result, out),
            Event::Error(notice) => self.notices.extend(notice.message),
            Event::Result(wire::RunResult { stats: Some(stats), .. }) => {
                let count = |name: &str| stats[name].as_u64();
                self.usage = Usage::new(count("input_tokens"), count("output_tokens"))
                    .with_cache(count("cached"), None);
            }
            Event::Artifact { path, mime_type, label } => {
                let artifact =
                    GiselleArtifact::new(&self.address, &self.session.id, path, label, mime_type);
                out.source(artifact.to_source());
                self.artifacts.push(artifact);
            }
            Event::SnapshotRequest(pause) => {
                self.pause(SNAPSHOT_TOOL, "snapshot_request", &pause, out)
            }
            Event::ExecuteRequest(pause) => {
                self.pause(EXECUTE_TOOL, "execute_request", &pause, out)
            }
            Event::Snapshot { snapshot_id } => return self.exit(snapshot_id, out),
            Event::Sandbox | Event::Stderr { .. } | Event::Result(_) | Event::Unknown => {}
        }
        Ok(())
    }

    fn init(&mut self, init: wire::Init, out: &mut PartWriter) {
        if let Some(new) = init.session_id {
            self.started_over |= self.session.agent_id.as_ref().is_some_and(|old| *old != new);
            self.session.agent_id = Some(new);
        }
        if let Some(model) = init.model.or(init.model_id) {
            let mut metadata = ResponseMetadata::new(Some(self.session.id.clone()), Some(model));
            metadata.timestamp = init.timestamp;
            out.response_metadata(metadata);
        }
    }

    fn message(&mut self, message: wire::Message, out: &mut PartWriter) {
        // Gemini echoes the prompt as a `user` message.
        let is_answer = message.role.as_deref() == Some("assistant");
        let Some(text) = message.content.filter(|text| is_answer && !text.is_empty()) else {
            return;
        };
        if message.delta == Some(true) {
            self.streamed.push_str(&text);
            return self.write(&text, out);
        }
        let streamed = std::mem::take(&mut self.streamed);
        match text.strip_prefix(&streamed) {
            _ if streamed.ends_with(&text) => {}
            Some(rest) => self.write(rest, out),
            None => {
                self.end_text(out);
                self.write(&text, out);
            }
        }
        self.end_text(out);
    }

    fn write(&mut self, text: &str, out: &mut PartWriter) {
        self.received = Received::Text;
        out.text(text);
    }

    /// Closes any open text with the session's ids.
    fn end_text(&mut self, out: &mut PartWriter) {
        if self.received == Received::Text {
            self.received = Received::Events;
            out.end_text(self.session.metadata());
        }
    }

    fn pause(&mut self, tool: &str, raw: &str, pause: &wire::Pause, out: &mut PartWriter) {
        self.tools.close(true, out);
        let mut call = RawToolCall::new(&pause.request_id, tool, json!(pause).to_string());
        call.provider_metadata =
            self.session.metadata().with(PROVIDER, "deadlineMs", DEADLINE.as_secs() * 1000);
        out.tool_call(call);
        let reason = FinishReason::new(Finish::ToolCalls, Some(raw.to_owned()));
        out.finish_with(reason, self.usage, self.metadata());
    }

    fn exit(&mut self, snapshot_id: Option<String>, out: &mut PartWriter) -> Result<(), Error> {
        self.tools.close(false, out);
        self.outcome.check_at_exit()?;
        let mut metadata = self.metadata();
        if let Some(id) = snapshot_id {
            metadata.insert(PROVIDER, "snapshotId", id);
        }
        out.finish_with(
            FinishReason::new(Finish::Stop, Some("snapshot".to_owned())),
            self.usage,
            metadata,
        );
        Ok(())
    }

    fn metadata(&self) -> Metadata {
        let mut metadata = self.session.metadata();
        if !self.artifacts.is_empty() {
            metadata.insert(PROVIDER, "artifacts", json!(self.artifacts));
        }
        if !self.notices.is_empty() {
            metadata.insert(PROVIDER, "warnings", json!(self.notices));
        }
        if self.started_over {
            metadata.insert(PROVIDER, "startedOver", true);
        }
        metadata
    }

    fn token_in(&self, data: &str) -> Option<&str> {
        self.relay_token.as_deref().filter(|token| data.contains(token))
    }
}

impl Decode for Decoder {
    const FRAMING: Framing = Framing::Ndjson;

    fn event(&mut self, data: &str, out: &mut PartWriter) -> Result<(), Error> {
        // The token is in the sandbox's environment, so a tool's output or stderr can show it.
        let data = self
            .token_in(data)
            .map_or(Cow::from(data), |token| data.replace(token, "[redacted]").into());
        let event = match parse_event::<Event>(RUN.name(), &data) {
            Ok(event) => event,
            Err(error)
                if !self.is_secret(&data)
                    && serde_json::from_str::<wire::Tagged>(&data).is_ok() =>
            {
                return Err(error);
            }
            Err(_) => {
                if !self.is_secret(&data) {
                    self.outcome.unparsed_line(&data);
                }
                Event::Unknown
            }
        };
        match (self.received, &event) {
            (Received::Nothing | Received::OnlyUnknownLines, Event::Unknown) => {
                self.received = Received::OnlyUnknownLines
            }
            (Received::Nothing | Received::OnlyUnknownLines, _) => {
                self.received = Received::Events;
                out.response_metadata(ResponseMetadata::new(Some(self.session.id.clone()), None));
            }
            _ => {}
        }
        self.outcome.event(&event, &data);
        self.apply(event, out)
    }

    fn end(&mut self, out: &mut PartWriter) -> Result<(), Error> {
        if self.received == Received::OnlyUnknownLines && !self.is_resume {
            return Err(self.outcome.truncation_cause().unwrap_or_else(|| not_this_api(&RUN)));
        }
        self.end_text(out);
        self.tools.close(false, out);
        Ok(())
    }

    fn usage(&self) -> Usage {
        self.usage
    }

    fn is_secret(&self, data: &str) -> bool {
        data.contains("\"relay.session\"") || self.token_in(data).is_some()
    }

    fn amend(&self, error: Error) -> Error {
        if !matches!(error.kind(), ErrorKind::Truncated | ErrorKind::Timeout) {
            return error;
        }
        if let Some(cause) = self.outcome.truncation_cause() {
            return cause.with_usage(self.usage);
        }
        let message = match self.is_resume && self.received == Received::Nothing {
            true => format!(
                "{error} (Giselle's server loses the first output after a tool result, so the run may have finished; {MAY_HAVE_ACTED})"
            ),
            false => format!("{error} ({MAY_HAVE_ACTED})"),
        };
        error.with_message(message)
    }
}
