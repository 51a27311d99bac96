//! Kills a process and its descendants with `taskkill /T`.

use std::io;
use std::process::Stdio;

use tokio::process::{Child, Command};

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

#[derive(Debug)]
pub(super) struct Tree(u32);

impl Tree {
    pub(super) fn spawn(command: &mut Command, _marker: &str) -> io::Result<(Child, Option<Self>)> {
        let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
        let tree = child.id().map(Self);
        Ok((child, tree))
    }

    pub(super) fn terminate(&self) {}

    pub(super) fn kill(&self) {
        let mut taskkill = std::process::Command::new("taskkill");
        taskkill.args(["/T", "/F", "/PID", &self.0.to_string()]);
        taskkill.stdout(Stdio::null()).stderr(Stdio::null()).status().ok();
    }
}

pub(super) fn group_exists(_id: u32) -> bool {
    false
}
