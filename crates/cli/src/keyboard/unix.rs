//! Reads keys from the terminal without ever blocking, so that a prompt can take over at any time.

use std::io;
use std::time::Duration;

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios};

use crate::stdin;

/// How often the terminal is polled. A longer pause also marks the end of a paste.
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// The terminal's settings. Dropping this puts them back.
pub(super) struct SavedSettings(Termios);

impl SavedSettings {
    pub(super) fn now() -> Option<Self> {
        termios::tcgetattr(io::stdin()).ok().filter(|_| is_foreground()).map(Self)
    }

    /// Has each key arrive as it is pressed, with no echo. Ctrl-C is still a signal.
    fn enter_cbreak_mode() -> Option<Self> {
        let saved = Self::now()?;
        let mut changed = saved.0.clone();
        changed.local_modes.remove(LocalModes::ICANON | LocalModes::ECHO);
        changed.special_codes[SpecialCodeIndex::VMIN] = 0;
        changed.special_codes[SpecialCodeIndex::VTIME] = 0;
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &changed).ok()?;
        Some(saved)
    }
}

impl Drop for SavedSettings {
    fn drop(&mut self) {
        if is_foreground() {
            termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0).ok();
        }
    }
}

/// Detects when the user starts to type. While it lives, keys are not echoed into the output.
pub(crate) struct Listener {
    _settings: Option<SavedSettings>,
    bytes: Vec<u8>,
}

impl Listener {
    pub(crate) fn start() -> Self {
        // On these terminals rustyline cannot continue a partial line, so stay in line mode.
        let is_dumb = std::env::var("TERM")
            .is_ok_and(|term| ["dumb", "cons25", "emacs"].contains(&term.to_lowercase().as_str()));
        Self {
            _settings: if is_dumb { None } else { SavedSettings::enter_cbreak_mode() },
            bytes: Vec::new(),
        }
    }

    /// Waits for some text. It is cancel-safe: bytes already read are returned by the next call.
    pub(crate) async fn text(&mut self) -> String {
        loop {
            if !read_waiting(&mut self.bytes) {
                let text = as_text(&std::mem::take(&mut self.bytes));
                if !text.trim().is_empty() {
                    return text;
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Stops, and gives the text that has not been given yet.
    pub(crate) async fn stop(mut self) -> String {
        while read_waiting(&mut self.bytes) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        as_text(&self.bytes)
    }
}

/// All that has been typed and not read, with or without Enter.
pub(super) async fn take_waiting() -> String {
    Listener { _settings: SavedSettings::enter_cbreak_mode(), bytes: Vec::new() }.stop().await
}

/// Whether this process is the foreground job. A background job is stopped if it reads from the
/// terminal or changes its settings.
fn is_foreground() -> bool {
    termios::tcgetpgrp(io::stdin()).is_ok_and(|group| group == rustix::process::getpgrp())
}

/// Appends the available input to `bytes` without blocking, and returns whether there was any.
fn read_waiting(bytes: &mut Vec<u8>) -> bool {
    let mut waiting = vec![0; stdin::waiting_bytes()];
    if waiting.is_empty() || !is_foreground() {
        return false;
    }
    let count = rustix::io::read(io::stdin(), &mut waiting).unwrap_or(0);
    bytes.extend(&waiting[..count]);
    count > 0
}

/// The text of some keys, with Backspace applied and without other special keys.
fn as_text(keys: &[u8]) -> String {
    let mut text = String::new();
    let keys = String::from_utf8_lossy(keys).replace("\r\n", "\n");
    for key in console::strip_ansi_codes(&keys).chars() {
        match key {
            '\u{7f}' | '\u{8}' => drop(text.pop()),
            '\r' | '\n' => text.push('\n'),
            _ if key.is_control() && key != '\t' => {}
            _ => text.push(key),
        }
    }
    text
}
