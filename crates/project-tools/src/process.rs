//! Runs a program under a time limit, an output limit and a cancel signal.

use std::collections::VecDeque;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use lariat_tools::process_tree::ProcessTree;
use lariat_tools::{CancelToken, ToolError};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::Project;
use crate::paths::recoverable_error;

/// Added to a command's time limit to give the scheduler's. Our own timeout must fire first,
/// because its error includes the output so far.
pub(crate) const TIMEOUT_MARGIN: Duration = Duration::from_secs(10);
/// How long pipes may stay open after the program has ended.
const PIPE_DRAIN_TIMEOUT: Duration = Duration::from_millis(500);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub(crate) struct Run {
    pub(crate) command: Command,
    pub(crate) stdin: String,
    pub(crate) timeout: Duration,
    /// Whether a success shows stderr too. A failure always does.
    pub(crate) shows_stderr: bool,
    /// How to get what a shortened output leaves out.
    pub(crate) advice: &'static str,
}

enum Ending {
    Exited(ExitStatus),
    /// It exited, and something that it started held its output open.
    LeftRunning(ExitStatus),
    TimedOut,
    TooMuchOutput,
    Cancelled,
}

impl Run {
    pub(crate) async fn finish(
        mut self,
        project: &Project,
        cancel: &CancelToken,
    ) -> Result<String, ToolError> {
        let command = self.command.current_dir(project.folder());
        project.withheld.remove_from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, tree) = ProcessTree::spawn(command).map_err(|cause| {
            recoverable_error(format!(
                "Cannot start {:?}: {cause}.",
                command.as_std().get_program()
            ))
        })?;
        let limit = project.output_limit;
        let (mut out, mut err) = (Capture::new(limit), Capture::new(limit));
        let ending = tokio::select! {
            ending = watch(&mut child, &self.stdin, &mut out, &mut err) => ending?,
            () = sleep(self.timeout) => Ending::TimedOut,
            () = cancel.cancelled() => Ending::Cancelled,
        };
        tree.kill();
        timeout(PIPE_DRAIN_TIMEOUT, child.wait()).await.ok();
        self.report(ending, out, err)
    }

    fn report(&self, ending: Ending, out: Capture, mut err: Capture) -> Result<String, ToolError> {
        let failure = match ending {
            Ending::Exited(status) | Ending::LeftRunning(status) => {
                (!status.success()).then(|| (ToolError::FAILED, format!("failed ({status})")))
            }
            Ending::TimedOut => Some((
                ToolError::TIMEOUT,
                format!("was stopped at its time limit of {:?}", self.timeout),
            )),
            Ending::TooMuchOutput => Some((
                ToolError::FAILED,
                format!("was stopped for printing over {} MiB", MAX_OUTPUT_BYTES >> 20),
            )),
            Ending::Cancelled => Some((ToolError::CANCELLED, "was cancelled".into())),
        };
        if failure.is_none() && !self.shows_stderr {
            err = Capture::new(0);
        }
        // Each stream has half of the room, and what the other does not need.
        let room = |other: &Capture| out.limit - other.kept().min(out.limit / 2);
        let (out_room, err_room) = (room(&err), room(&out));
        let mut parts = vec![out.text(out_room, self.advice)];
        if err.total > 0 {
            parts.push(format!("[stderr]\n{}", err.text(err_room, self.advice)));
        }
        if matches!(ending, Ending::LeftRunning(_)) {
            parts.push("[What it left running in the background was stopped.]".into());
        }
        parts.retain(|part| !part.is_empty());
        let text = if parts.is_empty() { "[No output.]".into() } else { parts.join("\n") };
        match failure {
            Some((code, what)) => Err(ToolError::new(code, format!("The command {what}.\n{text}"))),
            None => Ok(text),
        }
    }
}

async fn watch(
    child: &mut Child,
    input: &str,
    out: &mut Capture,
    err: &mut Capture,
) -> io::Result<Ending> {
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    let feed = async {
        if let Some(mut stdin) = stdin {
            // A program need not read its input.
            stdin.write_all(input.as_bytes()).await.ok();
        }
        Ok(())
    };
    let pipes = async { tokio::try_join!(feed, out.fill(stdout), err.fill(stderr)) };
    tokio::pin!(pipes);
    tokio::select! {
        closed = &mut pipes => match closed {
            Ok(_) => child.wait().await.map(Ending::Exited),
            Err(OutputLimitExceeded) => Ok(Ending::TooMuchOutput),
        },
        status = child.wait() => Ok(match timeout(PIPE_DRAIN_TIMEOUT, pipes).await {
            Ok(Ok(_)) => Ending::Exited(status?),
            Ok(Err(OutputLimitExceeded)) => Ending::TooMuchOutput,
            Err(_) => Ending::LeftRunning(status?),
        }),
    }
}

struct OutputLimitExceeded;

/// The start and the end of a stream.
struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: u64,
    limit: usize,
}

impl Capture {
    fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), total: 0, limit }
    }

    async fn fill(
        &mut self,
        pipe: Option<impl AsyncRead + Unpin>,
    ) -> Result<(), OutputLimitExceeded> {
        let Some(mut pipe) = pipe else { return Ok(()) };
        let mut chunk = Vec::with_capacity(1 << 16);
        while let Ok(count @ 1..) = pipe.read_buf(&mut chunk).await {
            self.total += count as u64;
            let (head, tail) = chunk.split_at(count.min(self.limit / 2 - self.head.len()));
            self.head.extend(head);
            self.tail.extend(tail);
            self.tail.drain(..self.kept().saturating_sub(self.limit));
            chunk.clear();
            if self.total > MAX_OUTPUT_BYTES {
                return Err(OutputLimitExceeded);
            }
        }
        Ok(())
    }

    fn kept(&self) -> usize {
        self.head.len() + self.tail.len()
    }

    fn text(&self, room: usize, advice: &str) -> String {
        let bytes: Vec<u8> = self.head.iter().chain(&self.tail).copied().collect();
        if self.total <= room as u64 {
            return String::from_utf8_lossy(&bytes).trim_end_matches(['\r', '\n']).to_owned();
        }
        let half = (room / 2).min(bytes.len());
        let (head, tail) = (bytes.split_at(half).0, bytes.split_at(bytes.len() - half).1);
        format!(
            "{}\n[Shortened: {} bytes left out. {advice}]\n{}",
            String::from_utf8_lossy(head),
            self.total - 2 * half as u64,
            String::from_utf8_lossy(tail).trim_end_matches(['\r', '\n'])
        )
    }
}
