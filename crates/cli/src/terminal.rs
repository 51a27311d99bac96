//! All output goes through here, so that no text from a model or a tool can drive the terminal.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use console::Style;
use serde::Serialize;

use crate::advice;
use crate::exit::{Failure, Result};

/// Whether there is a person to ask.
pub(crate) fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Escapes control characters and bidirectional overrides, so that they are visible and inert.
pub(crate) fn escape_controls(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\n' | '\t' => safe.push(character),
            '\r' if matches!(characters.peek(), Some('\n') | None) => {}
            _ if controls_terminal(character) => safe.extend(character.escape_default()),
            _ => safe.push(character),
        }
    }
    safe
}

fn controls_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The start of a text, on one line.
pub(crate) fn one_line(text: &str, most: usize) -> String {
    let mut characters = text
        .trim()
        .chars()
        .map(|character| if character.is_whitespace() { ' ' } else { character });
    let head: String = characters.by_ref().take(most).collect();
    if characters.next().is_some() { head + "…" } else { head }
}

/// Writes to stdout at once.
pub(crate) fn out(text: &str) -> Result<()> {
    write_out(&escape_controls(text))
}

/// Writes one line of JSON to stdout.
pub(crate) fn out_json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).map_err(Failure::storage)?;
    let mut line = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        match controls_terminal(character) {
            true => line.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => line.push(character),
        }
    }
    write_out(&(line + "\n"))
}

fn write_out(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    let written = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush());
    written.map_err(|cause| Failure::storage(format!("cannot write to stdout: {cause}")))
}

/// Writes to stderr, in colour if that is a terminal. There is nowhere to report a failure.
pub(crate) fn paint(style: Style, text: &str) {
    write!(io::stderr(), "{}", style.for_stderr().apply_to(escape_controls(text))).ok();
}

pub(crate) fn line(style: Style, text: impl Display) {
    paint(style, &text.to_string());
    paint(Style::new(), "\n");
}

pub(crate) fn note(text: impl Display) {
    line(Style::new().dim(), text);
}

pub(crate) fn warn(text: impl Display) {
    line(Style::new().yellow(), format!("warning: {text}"));
}

pub(crate) fn error(text: impl Display) {
    line(Style::new().red(), format!("error: {}", advice::reworded(text)));
}
