//! What the person types: at a prompt, in answer to a question, or in the middle of a turn.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod tty;

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustyline::config::{Behavior, Config};
use rustyline::error::ReadlineError;

pub(crate) use self::tty::Listener;
use crate::exit::{Failure, Result};
use crate::{stdin, terminal};

/// Lines that were typed and not yet sent. The queue is global because the terminal is.
static UNSENT: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

pub(crate) enum Typed {
    Line(String),
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D, or the terminal has closed.
    End,
}

/// Splits a chat command into its name and argument. A line that starts with a path, such as
/// "/etc/hosts is what?", is not a command.
pub(crate) fn as_command(line: &str) -> Option<(String, &str)> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = word.strip_prefix('/').filter(|name| name.chars().all(char::is_alphabetic))?;
    Some((name.to_lowercase(), rest.trim()))
}

/// Queues text as a message for the model, or as a command to run after the turn.
pub(crate) fn queue(text: &str) {
    if !text.trim().is_empty() {
        unsent().push_back(text.trim().to_owned());
    }
}

/// Passes the queued messages to `send` in order, until it returns false. Commands stay queued.
pub(crate) fn send_queued(mut send: impl FnMut(&str) -> bool) {
    let mut is_open = true;
    unsent().retain(|line| {
        if as_command(line).is_some() {
            return true;
        }
        is_open = is_open && send(line);
        !is_open
    });
}

/// Prints the lines that were queued and never sent, so that they are not lost silently.
pub(crate) fn report_unsent() {
    for line in unsent().drain(..) {
        terminal::warn(format!("this was typed but not sent: {line}"));
    }
}

/// The next input of a chat: a queued line if there is one, or else a new one.
pub(crate) async fn next_line(prompt: &'static str, history: Vec<String>) -> Result<Typed> {
    if !io::stdin().is_terminal() {
        return Ok(stdin::read_line().await?.map_or(Typed::End, Typed::Line));
    }
    let queued = unsent().pop_front();
    match queued {
        Some(line) => Ok(Typed::Line(line)),
        None => edit_line(prompt, String::new(), history).await,
    }
}

/// Asks a question. Text that was typed before the question appeared is queued as a message, and
/// never taken as the answer.
pub(crate) async fn ask(prompt: &'static str) -> Result<Typed> {
    let early = tty::take_waiting().await;
    if !early.trim().is_empty() {
        queue(&early);
        terminal::note(format!("kept as a message: {}", terminal::one_line(&early, 100)));
    }
    Ok(match edit_line(prompt, String::new(), Vec::new()).await? {
        Typed::Line(line) => Typed::Line(line.trim().to_owned()),
        other => other,
    })
}

/// Lets the user finish the line that they began during a turn, and queues it. Returns false if
/// they pressed Ctrl-C.
pub(crate) async fn finish_typing(partial_line: String) -> Result<bool> {
    const PROMPT: &str = "steer> ";
    let line = if partial_line.ends_with('\n') {
        terminal::line(console::Style::new(), format!("{PROMPT}{}", partial_line.trim()));
        partial_line
    } else {
        match edit_line(PROMPT, partial_line, Vec::new()).await? {
            Typed::Line(line) => line,
            Typed::End => String::new(),
            Typed::Interrupt => return Ok(false),
        }
    };
    queue(&line);
    Ok(true)
}

/// Reads a line with editing. The prompt goes to the terminal even when stdout is a pipe.
async fn edit_line(
    prompt: &'static str,
    partial_line: String,
    history: Vec<String>,
) -> Result<Typed> {
    let read = move || {
        let behavior =
            if terminal::is_interactive() { Behavior::PreferTerm } else { Behavior::Stdio };
        // A rustyline editor replaces the signal handlers while it lives, so create one for each
        // line.
        let mut editor =
            rustyline::DefaultEditor::with_config(Config::builder().behavior(behavior).build())?;
        history.into_iter().try_for_each(|earlier| editor.add_history_entry(earlier).map(drop))?;
        editor.readline_with_initial(prompt, (&partial_line, ""))
    };
    // Restore the terminal ourselves if this future is dropped, as at SIGTERM, because the editor
    // will not get the chance.
    let _settings = tty::SavedSettings::now();
    match tokio::task::spawn_blocking(read).await.map_err(Failure::storage)? {
        Ok(line) => Ok(Typed::Line(line)),
        Err(ReadlineError::Interrupted) => Ok(Typed::Interrupt),
        Err(ReadlineError::Eof) => Ok(Typed::End),
        Err(cause) => Err(Failure::storage(format!("cannot read from the terminal: {cause}"))),
    }
}

fn unsent() -> MutexGuard<'static, VecDeque<String>> {
    UNSENT.lock().unwrap_or_else(PoisonError::into_inner)
}
