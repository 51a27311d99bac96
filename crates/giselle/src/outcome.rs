//! Works out whether a run went well. No one event says so: the server ignores the agent's exit
//! code, healthy runs write to stderr, and a sandbox failure is a line of stderr under HTTP 200.

use lariat_provider_core::Error;
use serde_json::Value;

use crate::RUN;
use crate::error::failed_run;
use crate::wire::Event;

/// The most text kept to explain a failure.
const MAX_KEPT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Outcome {
    agent: Progress,
    /// A failure that the agent reported.
    failure: Option<Error>,
    /// The latest stderr since the agent's last message.
    stderr: String,
    /// The text of the latest event, if it is a stderr line with the server's `[error]` prefix.
    server_error: Option<String>,
    /// The lines since the latest event that did not parse as events. Together they may be a JSON
    /// error.
    unparsed: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    /// Nothing is known yet. After a resume this can last, since the server loses the first output.
    #[default]
    Unknown,
    /// The sandbox is up, and the agent has sent no message.
    Started,
    /// Codex has sent a message. It never sends a `result` event, so this counts as success.
    Answered,
    /// Gemini, which is recognised by its timestamps and tool events, is working. It sends a
    /// `result` event at the end unless it crashes.
    AwaitingResult,
    /// The agent has sent its `result` event.
    Reported,
}

impl Outcome {
    pub(crate) fn event(&mut self, event: &Event, line: &str) {
        if matches!(event, Event::Unknown) {
            return;
        }
        self.server_error = None;
        self.unparsed.clear();
        match event {
            Event::Init(init) if init.timestamp.is_some() => self.agent = Progress::AwaitingResult,
            Event::Sandbox | Event::Init(_) if self.agent == Progress::Unknown => {
                self.agent = Progress::Started;
            }
            Event::Message(message) if message.role.as_deref() == Some("assistant") => {
                self.stderr.clear();
                self.agent = match self.agent {
                    Progress::AwaitingResult | Progress::Reported => self.agent,
                    _ if message.timestamp.is_some() => Progress::AwaitingResult,
                    _ => Progress::Answered,
                };
            }
            Event::ToolUse(_) | Event::ToolResult(_)
                if matches!(self.agent, Progress::Unknown | Progress::Started) =>
            {
                self.agent = Progress::AwaitingResult;
            }
            Event::Stderr { content: Some(content) } if !content.trim().is_empty() => {
                self.server_error = content.strip_prefix("[error] ").map(str::to_owned);
                self.stderr = content[..content.floor_char_boundary(MAX_KEPT_BYTES)].to_owned();
            }
            Event::Error(notice) if notice.severity.as_deref() != Some("warning") => {
                self.failure = Some(RUN.error_in_stream(line));
            }
            Event::Result(result) => {
                self.agent = Progress::Reported;
                if result.status.as_deref() == Some("error") {
                    self.failure.get_or_insert_with(|| RUN.error_in_stream(line));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn unparsed_line(&mut self, line: &str) {
        if is_error_payload(line) || self.unparsed.len() + line.len() > MAX_KEPT_BYTES {
            self.unparsed.clear();
        }
        if line.len() <= MAX_KEPT_BYTES {
            self.unparsed.push_str(line);
        }
    }

    /// Decides whether the run succeeded, once the agent has exited.
    pub(crate) fn check_at_exit(&self) -> Result<(), Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let what = match self.agent {
            Progress::Reported => return Ok(()),
            // A JSON error on stderr is the only way in which Codex reports a failure.
            _ if is_error_payload(&self.stderr) => {
                return Err(RUN.error_in_stream(&self.stderr));
            }
            Progress::Unknown | Progress::Answered => return Ok(()),
            Progress::Started => "the agent exited without an answer",
            Progress::AwaitingResult => "the agent exited before it had finished",
        };
        Err(match self.stderr.trim() {
            "" => failed_run(what),
            stderr => failed_run(&format!("{what}, after it wrote: {stderr}")),
        })
    }

    /// The error that explains why the response ended early, if the response contained one.
    pub(crate) fn truncation_cause(&self) -> Option<Error> {
        let payload =
            || is_error_payload(&self.unparsed).then(|| RUN.error_in_stream(&self.unparsed));
        self.failure
            .clone()
            .or_else(|| self.server_error.as_deref().map(failed_run))
            .or_else(payload)
    }
}

fn is_error_payload(text: &str) -> bool {
    let json = serde_json::from_str::<Value>(text).unwrap_or_default();
    !json["error"].is_null() || json["ok"] == false
}
