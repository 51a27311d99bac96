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

/// What was typed and has not been acted on. Like the terminal, it belongs to the whole process.
static UNSENT: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

pub(crate) enum Typed {
    Line(String),
    /// Ctrl-C.
    Interrupt,
    /// Ctrl-D, or the terminal has closed.
    End,
}

/// The name and the argument of a chat command. A path, as in "/etc/hosts is what?", is none.
pub(crate) fn as_command(line: &str) -> Option<(String, &str)> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let name = word.strip_prefix('/').filter(|name| name.chars().all(char::is_alphabetic))?;
    Some((name.to_lowercase(), rest.trim()))
}

/// Keeps text as a message for the model, or as a command for after the turn.
pub(crate) fn keep(text: &str) {
    if !text.trim().is_empty() {
        unsent().push_back(text.trim().to_owned());
    }
}

/// Hands the kept messages to `send` in order, until it returns false. Commands stay.
pub(crate) fn send_kept(mut send: impl FnMut(&str) -> bool) {
    let mut is_open = true;
    unsent().retain(|line| {
        if as_command(line).is_some() {
            return true;
        }
        is_open = is_open && send(line);
        !is_open
    });
}

/// Shows what was kept in vain, so that it is not lost in silence.
pub(crate) fn report_unsent() {
    for line in unsent().drain(..) {
        terminal::warn(format!("this was typed but not sent: {line}"));
    }
}

/// The next input of a chat: a line that was kept, or else a new one.
pub(crate) async fn next_line(prompt: &'static str, history: Vec<String>) -> Result<Typed> {
    if !io::stdin().is_terminal() {
        return Ok(stdin::read_line().await?.map_or(Typed::End, Typed::Line));
    }
    let kept = unsent().pop_front();
    match kept {
        Some(line) => Ok(Typed::Line(line)),
        None => edit_line(prompt, String::new(), history).await,
    }
}

/// Asks a question. What was typed before it was shown is no answer to it, and is kept.
pub(crate) async fn ask(prompt: &'static str) -> Result<Typed> {
    let early = tty::take_waiting().await;
    if !early.trim().is_empty() {
        keep(&early);
        terminal::note(format!("kept as a message: {}", terminal::one_line(&early, 100)));
    }
    Ok(match edit_line(prompt, String::new(), Vec::new()).await? {
        Typed::Line(line) => Typed::Line(line.trim().to_owned()),
        other => other,
    })
}

/// Lets the person finish what they began to type during a turn, and keeps it. Returns false if
/// they pressed Ctrl-C.
pub(crate) async fn finish_typing(begun: String) -> Result<bool> {
    const PROMPT: &str = "steer> ";
    let line = if begun.ends_with('\n') {
        terminal::line(console::Style::new(), format!("{PROMPT}{}", begun.trim()));
        begun
    } else {
        match edit_line(PROMPT, begun, Vec::new()).await? {
            Typed::Line(line) => line,
            Typed::End => String::new(),
            Typed::Interrupt => return Ok(false),
        }
    };
    keep(&line);
    Ok(true)
}

/// Reads a line with editing. The prompt goes to the terminal even when stdout is a pipe.
async fn edit_line(prompt: &'static str, begun: String, history: Vec<String>) -> Result<Typed> {
    let read = move || {
        let behavior =
            if terminal::is_interactive() { Behavior::PreferTerm } else { Behavior::Stdio };
        // An editor takes over the signal handlers for as long as it lives, so each line has its own.
        let mut editor =
            rustyline::DefaultEditor::with_config(Config::builder().behavior(behavior).build())?;
        history.into_iter().try_for_each(|earlier| editor.add_history_entry(earlier).map(drop))?;
        editor.readline_with_initial(prompt, (&begun, ""))
    };
    // If this future is dropped, as at SIGTERM, the editor never gets to put the terminal back.
    let _settings = tty::Saved::now();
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
