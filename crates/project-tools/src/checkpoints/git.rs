//! The git program, as a store of objects and nothing more.
//!
//! It is never given a work tree. Content goes in and out through pipes, so no attribute, filter
//! or line-end setting applies to it.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use crate::ErrorKind;
use crate::error::Fault;

const SETTINGS: [&str; 5] = [
    "core.bigFileThreshold=4m",
    "core.compression=1",
    "core.fsync=objects,reference",
    // `git init` turns this on for a case-insensitive disk, and `fast-import` would then merge
    // names that differ only in case.
    "core.ignorecase=false",
    "gc.auto=0",
];

pub(super) struct Git {
    dir: PathBuf,
    /// Git's stderr.
    log: File,
    log_path: PathBuf,
}

impl Git {
    pub(super) fn new(dir: &Path, log: File, log_path: PathBuf) -> Self {
        Self { dir: dir.to_owned(), log, log_path }
    }

    pub(super) fn start(&self, args: &[&str]) -> Result<GitProcess<'_>, Fault> {
        self.spawn(args, Stdio::piped())
    }

    /// Starts a git process from which to [`copy`](GitProcess::copy) these objects, in this order.
    pub(super) fn read<'a>(
        &self,
        blobs: impl Iterator<Item = &'a str>,
    ) -> Result<GitProcess<'_>, Fault> {
        // Pass the list in a file and not a pipe, so that git can read ahead and we cannot
        // deadlock.
        let mut list = tempfile::tempfile_in(&self.dir)?;
        list.write_all(blobs.flat_map(|blob| [blob, "\n"]).collect::<String>().as_bytes())?;
        list.rewind()?;
        self.spawn(&["cat-file", "--batch", "--buffer"], list.into())
    }

    fn spawn(&self, args: &[&str], input: Stdio) -> Result<GitProcess<'_>, Fault> {
        let mut command = Command::new("git");
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().to_ascii_uppercase().starts_with("GIT_") {
                command.env_remove(name);
            }
        }
        // Point these at the store, so that git does not find the user's configuration.
        command.envs([("HOME", &self.dir), ("XDG_CONFIG_HOME", &self.dir)]);
        command.envs([
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_DIR", "git"),
            // Git 3 has other defaults. We compute SHA-1 ids ourselves, and can clear stale locks
            // only for the `files` format.
            ("GIT_DEFAULT_REF_FORMAT", "files"),
            ("GIT_DEFAULT_HASH", "sha1"),
        ]);
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting])).args(args);
        // Give git its own process group, so that Ctrl-C in the terminal cannot interrupt a
        // restore.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        self.log.set_len(0)?;
        command.stdin(input).stdout(Stdio::piped()).stderr(self.log.try_clone()?);
        let mut child = command.current_dir(&self.dir).spawn().map_err(|cause| {
            let message = format!("cannot run git ({cause}); checkpoints need it on the PATH");
            Fault::new(ErrorKind::Storage, message)
        })?;
        let input = child.stdin.take().map(|pipe| BufWriter::with_capacity(1 << 16, pipe));
        let output = child.stdout.take().map(BufReader::new);
        Ok(GitProcess { git: self, child, input, output })
    }

    pub(super) fn run(&self, args: &[&str]) -> Result<String, Fault> {
        self.start(args)?.finish()
    }

    pub(super) fn damaged(&self, what: &str) -> Fault {
        let dir = &self.dir;
        let message = format!(
            "the checkpoints in {dir:?} cannot be used: {what}; if the disk is not full, move \
             that folder away to start afresh"
        );
        Fault::new(ErrorKind::Storage, message)
    }

    fn failed(&self, cause: impl ToString) -> Fault {
        let log = fs::read(&self.log_path).unwrap_or_default();
        let stderr = String::from_utf8_lossy(&log).lines().take(3).collect::<Vec<_>>().join(" ");
        let why = if stderr.is_empty() { cause.to_string() } else { stderr };
        self.damaged(&format!("git failed ({why})"))
    }
}

/// A running git. Dropping it kills it.
pub(super) struct GitProcess<'a> {
    git: &'a Git,
    child: Child,
    input: Option<BufWriter<ChildStdin>>,
    output: Option<BufReader<ChildStdout>>,
}

impl GitProcess<'_> {
    pub(super) fn send(&mut self, bytes: impl AsRef<[u8]>) -> Result<(), Fault> {
        if let Some(input) = &mut self.input {
            input.write_all(bytes.as_ref()).map_err(|cause| self.git.failed(cause))?;
        }
        Ok(())
    }

    /// Copies the next object, which must be `blob`, to `sink`.
    pub(super) fn copy(&mut self, blob: &str, sink: &mut impl Write) -> Result<(), Fault> {
        let git = self.git;
        let output = self.output.as_mut().ok_or_else(|| git.failed("it has ended"))?;
        let mut header = String::new();
        output.read_line(&mut header).map_err(|cause| git.failed(cause))?;
        let size =
            header.strip_prefix(blob).and_then(|rest| rest.split_whitespace().nth(1)?.parse().ok());
        let size = size.ok_or_else(|| git.damaged(&format!("the object {blob} is missing")))?;
        if io::copy(&mut output.by_ref().take(size), sink)? < size || output.skip_until(b'\n')? != 1
        {
            return Err(git.failed("an object was cut short"));
        }
        Ok(())
    }

    /// Closes git's stdin, waits for it to exit, and returns its stdout.
    pub(super) fn finish(mut self) -> Result<String, Fault> {
        let flushed = self.input.take().map_or(Ok(()), |mut input| input.flush());
        let printed = self.output.take().map_or(Ok(String::new()), io::read_to_string);
        let status = self.child.wait()?;
        if !status.success() {
            return Err(self.git.failed(status));
        }
        flushed.and(printed).map_err(|cause| self.git.failed(cause))
    }
}

impl Drop for GitProcess<'_> {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
