//! Shows a run's events: the answer on stdout, progress on stderr.

use std::io::{self, IsTerminal};

use console::Style;
use lariat_agent_loop::provider_core::{Metadata, Role, Source};
use lariat_agent_loop::{CallEvent, CallState, Event, RunResult, StreamPart};

use crate::advice;
use crate::exit::Result;
use crate::terminal::{self, one_line};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Prints text as it arrives, for a terminal. A person can be told to disregard a failed step.
    Stream,
    /// Prints only the final answer, for a pipe, whose reader cannot discard a failed step.
    Buffer,
    Json,
}

/// Which stream has a line that has not been ended.
#[derive(Clone, Copy, PartialEq)]
enum OpenLine {
    None,
    Text,
    Reasoning,
    Progress,
}

pub(crate) struct Display {
    mode: Mode,
    open: OpenLine,
    step_has_text: bool,
    /// The warnings already shown. Backends repeat theirs at every step.
    warned: Vec<String>,
    /// The names of the sub-agents whose event is being shown, to put before its line.
    agents: String,
}

impl Display {
    pub(crate) fn new(json: bool) -> Self {
        let mode = match json {
            true => Mode::Json,
            false if io::stdout().is_terminal() => Mode::Stream,
            false => Mode::Buffer,
        };
        Self {
            mode,
            open: OpenLine::None,
            step_has_text: false,
            warned: Vec::new(),
            agents: String::new(),
        }
    }

    pub(crate) fn show(&mut self, event: &Event) -> Result<()> {
        match event {
            _ if self.mode == Mode::Json => return terminal::out_json(event),
            Event::StepStart { .. } => self.step_has_text = false,
            // After a steering message, another answer follows this one.
            Event::StepEnd { .. } if self.open == OpenLine::Text => self.end_line()?,
            Event::TextDelta { delta, .. } if self.mode == Mode::Stream => {
                self.switch_to(OpenLine::Text)?;
                self.step_has_text = true;
                terminal::out(delta)?;
            }
            Event::ReasoningDelta { delta, .. } if self.mode == Mode::Stream => {
                self.switch_to(OpenLine::Reasoning)?;
                terminal::paint(Style::new().dim(), delta);
            }
            Event::ToolCall(call) => self.line(
                Style::new().cyan(),
                format!("→ {} {}", one_line(&call.tool_name, 80), one_line(&call.input, 160)),
            )?,
            Event::ToolState(event) => self.tool(event)?,
            Event::Warning { warning, .. } if !self.warned.contains(&warning.to_string()) => {
                self.warned.push(warning.to_string());
                self.line(Style::new().yellow(), format!("warning: {warning}"))?;
            }
            Event::StepRetracted { error, retry_in_ms, .. } => {
                let error = advice::reworded(error);
                if self.step_has_text {
                    self.line(
                        Style::new().yellow(),
                        "(disregard the unfinished answer above)".into(),
                    )?;
                }
                match retry_in_ms {
                    Some(0) => {
                        self.line(Style::new().yellow(), format!("{error}\n  going on at once"))?
                    }
                    Some(wait) => self.line(
                        Style::new().yellow(),
                        format!("{error}\n  retrying in {:.1} s", *wait as f64 / 1000.0),
                    )?,
                    None => {}
                }
            }
            Event::Compacted { tokens_before, tokens_after, .. } => self.line(
                Style::new().dim(),
                format!(
                    "compacted the conversation from about {tokens_before} tokens to {tokens_after}"
                ),
            )?,
            Event::Child { tool_name, event, .. } => self.child(tool_name, event)?,
            Event::Part(part) => {
                if let StreamPart::ToolResult(result) = &**part {
                    let mark = if result.is_error { "✗" } else { "✓" };
                    self.line(
                        Style::new().dim(),
                        format!("{mark} {}, run by the provider", one_line(&result.tool_name, 80)),
                    )?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Shows what a sub-agent does, under its name. Its text is not the answer, so it is left out.
    fn child(&mut self, name: &str, event: &Event) -> Result<()> {
        if matches!(
            event,
            Event::ToolCall(_)
                | Event::ToolState(_)
                | Event::Warning { .. }
                | Event::Compacted { .. }
                | Event::Child { .. }
        ) {
            let outer = self.agents.len();
            self.agents += &format!("[{}] ", one_line(name, 80));
            self.show(event)?;
            self.agents.truncate(outer);
        }
        Ok(())
    }

    fn tool(&mut self, event: &CallEvent) -> Result<()> {
        let name = one_line(&event.tool_name, 80);
        match &event.state {
            CallState::Executing { .. } => self.status(&format!("… {name} is running")),
            CallState::Progress { progress, .. } => {
                let counts = [progress.done, progress.total]
                    .into_iter()
                    .flatten()
                    .map(|count| count.to_string());
                self.status(&format!(
                    "… {name} {} {}",
                    counts.collect::<Vec<_>>().join("/"),
                    progress.message.as_deref().unwrap_or_default()
                ))
            }
            CallState::Success { output, .. } => self.line(
                Style::new().green(),
                format!("✓ {name}: {}", one_line(&output.to_text(), 100)),
            ),
            ended => match ended.reply() {
                Some(reply) => self.line(
                    Style::new().red(),
                    format!("✗ {name}: {}", one_line(&reply.output.to_text(), 300)),
                ),
                None => Ok(()),
            },
        }
    }

    /// A line that the next output replaces.
    fn status(&mut self, text: &str) -> Result<()> {
        let screen = console::Term::stderr();
        if screen.is_term() && self.open != OpenLine::Text {
            self.end_line()?;
            self.open = OpenLine::Progress;
            terminal::paint(
                Style::new().dim(),
                &one_line(text, usize::from(screen.size().1).saturating_sub(4)),
            );
        }
        Ok(())
    }

    fn line(&mut self, style: Style, text: String) -> Result<()> {
        self.end_line()?;
        terminal::line(style, format!("{}{text}", self.agents));
        Ok(())
    }

    fn switch_to(&mut self, line: OpenLine) -> Result<()> {
        if self.open != line {
            self.end_line()?;
            self.open = line;
        }
        Ok(())
    }

    pub(crate) fn end_line(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.open, OpenLine::None) {
            OpenLine::Text => terminal::out("\n")?,
            OpenLine::Reasoning => terminal::paint(Style::new(), "\n"),
            OpenLine::Progress => drop(console::Term::stderr().clear_line()),
            OpenLine::None => {}
        }
        Ok(())
    }

    /// Prints the buffered answer, the notices and the sources. In JSON mode the caller prints the
    /// end.
    pub(crate) fn finish(&mut self, result: &RunResult) -> Result<()> {
        self.end_line()?;
        // Text that the model wrote before a tool call is not the answer, so print text only if the
        // run ended on the model's message.
        let answered = result.messages().last().is_some_and(|last| last.role() == Role::Assistant);
        let text = result.text();
        if self.mode == Mode::Buffer && answered && !text.is_empty() {
            terminal::out(&format!("{}\n", text.trim_end_matches('\n')))?;
        }
        if self.mode != Mode::Json {
            result.steps().iter().for_each(|step| giselle_notices(step.message.provider_options()));
            for source in result.sources() {
                match source {
                    Source::Url { url, title, .. } => terminal::note(format!(
                        "source: {} {url}",
                        title.as_deref().unwrap_or_default()
                    )),
                    Source::Document { title, .. } => terminal::note(format!("source: {title}")),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// Prints Giselle's notices. They are in the finish metadata, because they arrive after the
/// stream's warnings have been sent.
fn giselle_notices(metadata: &Metadata) {
    if metadata.get("giselle", "startedOver").is_some() {
        terminal::warn("the Giselle chat had expired, so the agent answered without the history");
    }
    let notices = metadata.get("giselle", "warnings").and_then(|notices| notices.as_array());
    notices.into_iter().flatten().filter_map(|notice| notice.as_str()).for_each(terminal::warn);
}
