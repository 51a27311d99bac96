//! Kills a process group and, on Linux, the descendants that left it, found through `/proc`.

use std::collections::HashSet;
use std::{fs, io};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};

use super::watchdog::Watchdog;

const MAX_ROUNDS: usize = 100;

#[derive(Debug)]
pub(super) struct Tree {
    leader: Pid,
    /// When the leader started. It is `None` outside Linux, where only the group can be killed.
    started: Option<u64>,
    marker: String,
    _watchdog: Option<Watchdog>,
}

impl Tree {
    pub(super) fn spawn(command: &mut Command, marker: &str) -> io::Result<(Child, Option<Self>)> {
        let marker = format!("{marker}=1");
        // Start the watchdog first, so that the program is never unguarded. On a system with no
        // shell, the program runs without a watchdog.
        let mut watchdog = Watchdog::start(&marker).ok();
        let child = command.process_group(0).spawn()?;
        let Some(leader) = child.id().and_then(pid) else { return Ok((child, None)) };
        if let Some(watchdog) = &mut watchdog {
            watchdog.guard(leader.as_raw_pid());
        }
        let started = Process::read(leader.as_raw_pid()).map(|process| process.started);
        Ok((child, Some(Self { leader, started, marker, _watchdog: watchdog })))
    }

    pub(super) fn terminate(&self) {
        kill_process_group(self.leader, Signal::TERM).ok();
    }

    pub(super) fn kill(&self) {
        // Send SIGSTOP to every process before killing any. A running process could fork, and a
        // dead one would orphan its children before they were found.
        kill_process_group(self.leader, Signal::STOP).ok();
        let mut members = HashSet::new();
        for _ in 0..MAX_ROUNDS {
            let known = members.len();
            for process in self.started_since_leader() {
                if self.is_member(&process, &members) && members.insert(process.id) {
                    signal(process.id, Signal::STOP);
                }
            }
            if members.len() == known {
                break;
            }
        }
        members.into_iter().for_each(|id| signal(id, Signal::KILL));
        kill_process_group(self.leader, Signal::KILL).ok();
    }

    /// The processes that are not older than the leader.
    fn started_since_leader(&self) -> impl Iterator<Item = Process> {
        let entries = self.started.and_then(|_| fs::read_dir("/proc").ok());
        entries
            .into_iter()
            .flatten()
            .filter_map(|entry| Process::read(entry.ok()?.file_name().to_str()?.parse().ok()?))
            .filter(|process| Some(process.started) >= self.started)
    }

    fn is_member(&self, process: &Process, members: &HashSet<i32>) -> bool {
        process.group == self.leader.as_raw_pid()
            || members.contains(&process.parent)
            || fs::read(format!("/proc/{}/environ", process.id)).is_ok_and(|variables| {
                variables.split(|&byte| byte == 0).any(|one| one == self.marker.as_bytes())
            })
    }
}

pub(super) fn group_exists(id: u32) -> bool {
    pid(id).is_some_and(|group| test_kill_process_group(group).is_ok())
}

fn pid(id: u32) -> Option<Pid> {
    Pid::from_raw(id.try_into().ok()?)
}

fn signal(id: i32, signal: Signal) {
    if let Some(id) = Pid::from_raw(id) {
        kill_process(id, signal).ok();
    }
}

struct Process {
    id: i32,
    parent: i32,
    group: i32,
    started: u64,
}

impl Process {
    fn read(id: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name, in brackets, may hold anything. The fields are in proc_pid_stat(5).
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let (parent, group) = (fields.nth(1)?.parse().ok()?, fields.next()?.parse().ok()?);
        Some(Self { id, parent, group, started: fields.nth(16)?.parse().ok()? })
    }
}
