//! Standard input as a pipe or a file. For a terminal, see `keyboard`.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use lariat_agent_loop::provider_core::text_file::without_bom;

use crate::exit::{Failure, Result};
use crate::{input, terminal};

/// What stands for stdin in place of a prompt or a path.
pub(crate) const NAME: &str = "-";

pub(crate) fn is_named(path: &Path) -> bool {
    path.as_os_str() == NAME
}

pub(crate) fn unreadable(cause: impl Display) -> Failure {
    Failure::unreadable(Path::new("stdin"), cause)
}

pub(crate) async fn read_all() -> Result<Vec<u8>> {
    let reading = tokio::task::spawn_blocking(|| input::read(io::stdin()));
    reading.await.map_err(Failure::storage)?.map_err(unreadable)
}

/// The next line, or `None` at the end.
pub(crate) async fn read_line() -> Result<Option<String>> {
    let reading = tokio::task::spawn_blocking(|| input::read_line(io::stdin().lock()));
    let bytes = reading.await.map_err(Failure::storage)?.map_err(unreadable)?;
    let line = String::from_utf8(bytes).map_err(|_| unreadable("it is not UTF-8 text"))?;
    Ok((!line.is_empty()).then(|| without_bom(&line).to_owned()))
}

/// How many bytes can be read without blocking.
#[cfg(unix)]
pub(crate) fn waiting_bytes() -> usize {
    rustix::io::ioctl_fionread(io::stdin()).map_or(0, |count| count.try_into().unwrap_or(0))
}

#[cfg(not(unix))]
fn waiting_bytes() -> usize {
    0
}

/// Warns once about data on stdin that the command does not read. It looks at the start, and again
/// when it is dropped, since the program that writes to a pipe may be slower than we are.
pub(crate) struct UnreadWarning {
    is_done: bool,
}

impl UnreadWarning {
    pub(crate) fn watch(prompt: &str, files: &[PathBuf]) -> Self {
        let is_stdin = |path: &PathBuf| is_named(path) || path == Path::new("/dev/stdin");
        let is_read = prompt == NAME || files.iter().any(is_stdin);
        let mut unread = Self { is_done: is_read || io::stdin().is_terminal() };
        unread.check();
        unread
    }

    fn check(&mut self) {
        if !self.is_done && waiting_bytes() > 0 {
            self.is_done = true;
            terminal::warn(
                "stdin has data that the model does not get; attach it with --file -, or give - as the prompt",
            );
        }
    }
}

impl Drop for UnreadWarning {
    fn drop(&mut self) {
        self.check();
    }
}
