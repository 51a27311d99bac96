//! Works out whether a run went well. No one event says so: the server ignores the agent's exit
//! code, healthy runs write to stderr, and a sandbox failure is a line of stderr under HTTP 200.

use lariat_provider_core::Error;
use serde_json::Value;

use crate::RUN;
use crate::error::failed_run;
use crate::wire::Event;

/// The most text kept to explain a failure.
const MOST_KEPT: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Outcome {
    agent: Progress,
    /// A failure that the agent reported.
    failure: Option<Error>,
    /// The latest stderr since the agent last spoke.
    stderr: String,
    /// What the latest event says, if it is the server's mark of a failure.
    server_error: Option<String>,
    /// The lines since the latest event, which are no events.
    stray: String,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Progress {
    /// Nothing yet, or only what follows a resume, whose first output the server loses.
    #[default]
    Unknown,
    /// The sandbox is up, and the agent has not spoken.
    Started,
    /// Codex has spoken. It gives no verdict.
    Spoke,
    /// Gemini, known by its timestamps and tool events, is at work. It ends with a `result` unless
    /// it crashes.
    OwesResult,
    Reported,
}

impl Outcome {
    pub(crate) fn event(&mut self, event: &Event, line: &str) {
        if matches!(event, Event::Unknown) {
            return;
        }
        self.server_error = None;
        self.stray.clear();
        match event {
            Event::Init(init) if init.timestamp.is_some() => self.agent = Progress::OwesResult,
            Event::Sandbox | Event::Init(_) if self.agent == Progress::Unknown => {
                self.agent = Progress::Started;
            }
            Event::Message(message) if message.role.as_deref() == Some("assistant") => {
                self.stderr.clear();
                self.agent = match self.agent {
                    Progress::OwesResult | Progress::Reported => self.agent,
                    _ if message.timestamp.is_some() => Progress::OwesResult,
                    _ => Progress::Spoke,
                };
            }
            Event::ToolUse(_) | Event::ToolResult(_)
                if matches!(self.agent, Progress::Unknown | Progress::Started) =>
            {
                self.agent = Progress::OwesResult;
            }
            Event::Stderr { content: Some(content) } if !content.trim().is_empty() => {
                self.server_error = content.strip_prefix("[error] ").map(str::to_owned);
                self.stderr = content[..content.floor_char_boundary(MOST_KEPT)].to_owned();
            }
            Event::Error(notice) if notice.severity.as_deref() != Some("warning") => {
                self.failure = Some(RUN.error_in_stream(line));
            }
            Event::Result(verdict) => {
                self.agent = Progress::Reported;
                if verdict.status.as_deref() == Some("error") {
                    self.failure.get_or_insert_with(|| RUN.error_in_stream(line));
                }
            }
            _ => {}
        }
    }

    pub(crate) fn stray_line(&mut self, line: &str) {
        if is_error_payload(line) || self.stray.len() + line.len() > MOST_KEPT {
            self.stray.clear();
        }
        if line.len() <= MOST_KEPT {
            self.stray.push_str(line);
        }
    }

    /// What went wrong, now that the agent has exited.
    pub(crate) fn at_exit(&self) -> Result<(), Error> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let what = match self.agent {
            Progress::Reported => return Ok(()),
            // This is all that Codex shows of a failure.
            _ if is_error_payload(&self.stderr) => {
                return Err(RUN.error_in_stream(&self.stderr));
            }
            Progress::Unknown | Progress::Spoke => return Ok(()),
            Progress::Started => "the agent exited without an answer",
            Progress::OwesResult => "the agent exited before it had finished",
        };
        Err(match self.stderr.trim() {
            "" => failed_run(what),
            stderr => failed_run(&format!("{what}, after it wrote: {stderr}")),
        })
    }

    /// Why the response stopped short of an ending, if it said.
    pub(crate) fn at_cut(&self) -> Option<Error> {
        let payload = || is_error_payload(&self.stray).then(|| RUN.error_in_stream(&self.stray));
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
