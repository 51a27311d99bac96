//! A server's program, and everything that it starts.

use std::ffi::OsStr;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use lariat_tools::CancelToken;
use lariat_tools::process_tree::ProcessTree;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use crate::ServerConfig;
use crate::link::Link;
use crate::sync::lock;

/// How long a program has to exit once its stdin is closed, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const STDERR_KEPT: usize = 32 << 10;

/// The environment variables that a server inherits: those that it needs to find its tools, its
/// caches and the network. The others are withheld, because they may hold the user's keys.
const INHERITED: &str = "PATH HOME USER LOGNAME SHELL TERM LANG LC_ALL LC_CTYPE TZ TMPDIR \
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    HTTP_PROXY HTTPS_PROXY NO_PROXY http_proxy https_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS \
    APPDATA LOCALAPPDATA PATHEXT PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP USERNAME USERPROFILE";

pub(crate) struct Process {
    id: Option<u32>,
    tree: ProcessTree,
    stderr: Mutex<Vec<u8>>,
    kill: CancelToken,
    exited: CancelToken,
}

/// The task that waits for the process to exit. Dropping it kills the process tree, so that nothing
/// is left running if the runtime shuts down first.
struct Supervisor(Arc<Process>);

impl Process {
    pub(crate) fn spawn(
        program: &OsStr,
        config: &ServerConfig,
        link: Arc<Link>,
    ) -> Result<(Arc<Self>, ChildStdin, ChildStdout), String> {
        let inherited =
            INHERITED.split(' ').filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.args(&config.args).env_clear().envs(inherited).envs(&config.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(folder) = &config.cwd {
            command.current_dir(folder);
        }
        let (mut child, tree) = ProcessTree::spawn(&mut command)
            .map_err(|cause| not_started(program, config, &cause))?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(stdin), Some(stdout), Some(stderr)) = pipes else {
            return Err("it has no pipes".to_owned());
        };
        let (kill, exited) = (CancelToken::new(), CancelToken::new());
        let process =
            Arc::new(Self { id: child.id(), tree, stderr: Mutex::default(), kill, exited });
        tokio::spawn(Supervisor(process.clone()).run(child, stderr, link));
        Ok((process, stdin, stdout))
    }

    /// The program's id, until it has been killed.
    pub(crate) fn id(&self) -> Option<u32> {
        self.id.filter(|_| !self.kill.is_cancelled())
    }

    /// The end of what it wrote to stderr.
    pub(crate) fn stderr(&self) -> String {
        String::from_utf8_lossy(&lock(&self.stderr)).into_owned()
    }

    /// Waits up to [`GRACE`] for the process to exit, and returns whether it did.
    pub(crate) async fn wait_for_exit(&self) -> bool {
        timeout(GRACE, self.exited.cancelled()).await.is_ok()
    }

    /// Waits for the process to exit, then sends SIGTERM and waits again, then kills it.
    pub(crate) async fn stop(&self) {
        if !self.wait_for_exit().await {
            self.tree.terminate();
            self.wait_for_exit().await;
        }
        self.kill_and_wait().await;
    }

    pub(crate) async fn kill_and_wait(&self) {
        self.kill();
        timeout(GRACE * 5, self.exited.cancelled()).await.ok();
    }

    pub(crate) fn kill(&self) {
        self.tree.kill();
        self.kill.cancel();
    }

    async fn keep_stderr(&self, mut pipe: ChildStderr) {
        let mut chunk = [0; 4096];
        while let Ok(read @ 1..) = pipe.read(&mut chunk).await {
            let mut kept = lock(&self.stderr);
            kept.extend_from_slice(&chunk[..read]);
            if kept.len() > 2 * STDERR_KEPT {
                kept.drain(..STDERR_KEPT);
            }
        }
    }
}

impl Supervisor {
    async fn run(self, mut child: Child, stderr: ChildStderr, link: Arc<Link>) {
        let process = self.0.clone();
        let mut reader = tokio::spawn(async move { process.keep_stderr(stderr).await });
        if self.0.kill.until_cancelled(child.wait()).await.is_none() {
            child.start_kill().ok();
        }
        link.retire();
        self.0.kill();
        let status = child.wait().await;
        // A process that escaped the kill may hold the pipes open for ever.
        let leftovers = async {
            (&mut reader).await.ok();
            while self.0.tree.group_exists() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(GRACE / 4, leftovers).await.ok();
        reader.abort();
        link.set_reason(describe_exit(status));
        self.0.exited.cancel();
        // Wait before failing the open requests, because their answers may still be in the pipe.
        sleep(GRACE * 2).await;
        link.fail("it exited");
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.0.kill();
        self.0.exited.cancel();
    }
}

fn describe_exit(status: io::Result<ExitStatus>) -> String {
    status.map_or_else(|_| "it exited".to_owned(), |status| format!("it exited ({status})"))
}

fn not_started(program: &OsStr, config: &ServerConfig, cause: &io::Error) -> String {
    match (&config.cwd, cause.kind()) {
        (Some(folder), _) if !folder.is_dir() => format!("its `cwd`, {folder:?}, is not a folder"),
        (_, io::ErrorKind::NotFound) if program.as_encoded_bytes().contains(&b' ') => {
            "its `command` was not found; give only the program there, and the rest in `args`"
                .into()
        }
        (_, io::ErrorKind::NotFound) => {
            format!("the program {program:?} was not found; install it, or give its full path")
        }
        _ => format!("the program {program:?} could not be run: {cause}"),
    }
}
