//! Kills a program and everything that it started.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod imp;
#[cfg(unix)]
mod watchdog;

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::UNIX_EPOCH;

use tokio::process::{Child, Command};

/// A program and all that it starts. Dropping it kills them. On Unix they also end if this
/// process dies without running its destructors, as it does at SIGKILL.
#[derive(Debug)]
pub struct ProcessTree {
    /// The program's id, which on Unix is also its group's.
    id: Option<u32>,
    /// `None` once it has been killed.
    tree: Mutex<Option<imp::Tree>>,
}

impl ProcessTree {
    /// Starts `command` in a process group of its own, out of reach of a terminal's Ctrl-C.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        static CALLS: AtomicU64 = AtomicU64::new(0);
        // A daemon that leaves both the process group and its parent still inherits this variable,
        // so it can be found. The id is in the variable's name and not its value, so that a nested
        // Lariat process adds its own marker without overwriting this one.
        let marker = format!(
            "LARIAT_CALL_{}_{}_{}",
            std::process::id(),
            UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos(),
            CALLS.fetch_add(1, Ordering::Relaxed)
        );
        let (child, tree) =
            imp::Tree::spawn(command.env(&marker, "1").kill_on_drop(true), &marker)?;
        let tree = Self { id: child.id(), tree: Mutex::new(tree) };
        Ok((child, tree))
    }

    /// Asks the program's group to exit, with SIGTERM. On Windows it does nothing.
    pub fn terminate(&self) {
        if let Some(tree) = &*crate::sync::lock(&self.tree) {
            tree.terminate();
        }
    }

    /// Kills them all. Only the first call does anything, since process ids are reused.
    pub fn kill(&self) {
        if let Some(tree) = crate::sync::lock(&self.tree).take() {
            tree.kill();
        }
    }

    /// Whether the program's group still has a member. On Windows it is always false.
    pub fn group_exists(&self) -> bool {
        self.id.is_some_and(imp::group_exists)
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill();
    }
}
