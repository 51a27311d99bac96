//! A shell that outlives this process, in order to kill what this process started.
//!
//! It waits on a pipe, which the kernel closes however we die. `PR_SET_PDEATHSIG` would reach only
//! the direct child, and needs unsafe code.

use std::io::{self, PipeWriter, Write};
use std::process::Stdio;

use tokio::process::{Child, Command};

/// Reads the group's id, and then waits for the end of the pipe. On Linux, processes that left the
/// group are found by the variable in `$1`. That is repeated, since they may be forking meanwhile.
const SCRIPT: &str = r#"
read -r group
read -r _
[ -z "$group" ] || kill -s KILL -- "-$group"
for _ in 1 2 3 4 5; do
    found=$(printf '%s\n' /proc/[0-9]*/environ | xargs grep -lsF -e "$1")
    [ -n "$found" ] || break
    for file in $found; do
        file=${file#/proc/}
        kill -s KILL "${file%/environ}"
    done
done
"#;

/// Dropping it ends the shell without killing the guarded processes.
#[derive(Debug)]
pub(super) struct Watchdog {
    // Fields are dropped in order, so the shell is killed before it can see the pipe close.
    _shell: Child,
    pipe: PipeWriter,
}

impl Watchdog {
    /// `marker` is the `NAME=VALUE` that the guarded processes have in their environment.
    pub(super) fn start(marker: &str) -> io::Result<Self> {
        let (reader, pipe) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, "lariat-watchdog", marker]).current_dir("/");
        shell.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        shell.stdin(reader).stdout(Stdio::null()).stderr(Stdio::null());
        // In a group of its own, it survives a signal to the whole of ours.
        Ok(Self { _shell: shell.process_group(0).kill_on_drop(true).spawn()?, pipe })
    }

    pub(super) fn guard(&mut self, group: i32) {
        // One write, so that the shell can never read half of the number.
        self.pipe.write_all(format!("{group}\n").as_bytes()).ok();
    }
}
