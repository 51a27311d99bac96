//! Starting and stopping programs.

use std::path::Path;
use std::time::Duration;

use lariat_mcp::{Config, Registry, ServerConfig, Servers};
use rustix::process::{Pid, Signal, getpgid, kill_process, test_kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::rig::{Rig, eventually, program};

/// Leaves a grandchild that holds the pipes, and nothing in it heeds SIGTERM or the end of stdin.
const STUBBORN: &str = r#"trap "" TERM; sleep 600 & echo $$ $! > pids; "$@"; wait"#;

fn pid(id: impl ToString) -> Pid {
    Pid::from_raw(id.to_string().parse().unwrap()).unwrap()
}

/// An orphan stays a zombie where nothing reaps it, as in a container.
fn all_dead(pids: &str) -> bool {
    pids.split_whitespace().all(|id| {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
        stat.contains(") Z ") || test_kill_process(pid(id)).is_err()
    })
}

fn shell(script: &str, folder: &Path) -> ServerConfig {
    ServerConfig::command("sh").args(["-c", script]).cwd(folder)
}

#[tokio::test]
async fn failures_are_reported_and_the_other_servers_start() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    let crash = shell(r#"echo "bad key $KEY" >&2; exit 2"#, folder).env("KEY", "env-secret");
    let mute = shell("sleep 600", folder).startup_timeout(Duration::from_millis(100));
    let config = Config::from_json(r#"{"mcpServers": {"old": {"type": "sse", "url": "x"}}}"#)
        .unwrap()
        .server("crash", crash)
        .server("good", program("", &folder.join("log")))
        .server("missing", ServerConfig::command("lariat-no-such-program"))
        .server("mute", mute)
        .server("nowhere", shell("", &folder.join("absent")))
        .server("unset", shell("", folder).env("KEY", "${LARIAT_NOT_SET}"));
    let registry = Registry::new();
    let shared = registry.clone();
    let servers =
        tokio::spawn(async move { Servers::start(&config, &shared).await }).await.unwrap();
    assert!(registry.tools().get_in("good", "give").is_some());
    let causes = [
        ("crash", "exit status: 2)\nIts stderr:\nbad key [redacted]"),
        ("missing", "was not found"),
        ("mute", "startupTimeoutSeconds"),
        ("nowhere", "is not a folder"),
        ("old", "\"sse\""),
        ("unset", "LARIAT_NOT_SET"),
    ];
    assert_eq!(servers.failures().len(), causes.len());
    for (name, cause) in causes {
        let failure = servers.failures().iter().find(|failure| failure.server == name).unwrap();
        assert!(failure.to_string().contains(cause), "{failure}");
        assert_eq!(servers.pid(name), None);
    }
}

#[tokio::test]
async fn servers_start_at_the_same_time() {
    let folder = TempDir::new().unwrap();
    let after = |own: &str, other: &str| {
        let script =
            format!(r#"touch {own}; until [ -e {other} ]; do sleep 0.05; done; exec "$@""#);
        program(&script, &folder.path().join("log")).cwd(folder.path())
    };
    let config = Config::new().server("a", after("a", "b")).server("b", after("b", "a"));
    assert_eq!(Servers::start(&config, &Registry::new()).await.failures(), []);
}

#[tokio::test]
async fn a_shutdown_leaves_no_child_or_grandchild() {
    let rig = Rig::script(STUBBORN, |config| config).await;
    let pids = rig.file("pids");
    assert!(!all_dead(&pids));
    rig.servers.shutdown().await;
    assert!(all_dead(&pids));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_shutdown_also_ends_a_daemon_that_left_the_group() {
    let script = r#"(setsid sleep 600 & echo $! > pids); exec "$@""#;
    let rig = Rig::script(script, |config| config).await;
    let pids = rig.file("pids");
    assert!(!all_dead(&pids));
    rig.servers.shutdown().await;
    eventually(|| all_dead(&pids)).await;
}

#[tokio::test]
async fn dropping_kills_them_with_no_help_from_the_runtime() {
    let rig = Rig::script(STUBBORN, |config| config).await;
    let pids = rig.file("pids");
    drop(rig.servers);
    let wait = |_| {
        std::thread::sleep(Duration::from_millis(10));
        all_dead(&pids)
    };
    assert!((0..6000).any(wait));
}

#[tokio::test]
async fn giving_up_on_the_start_kills_them() {
    let folder = TempDir::new().unwrap();
    let config =
        Config::new().server("mute", shell("sleep 600 & echo $$ $! > pids; wait", folder.path()));
    let pids = || std::fs::read_to_string(folder.path().join("pids")).unwrap_or_default();
    let registry = Registry::new();
    tokio::select! {
        servers = Servers::start(&config, &registry) => panic!("{servers:?}"),
        () = eventually(|| !pids().is_empty()) => {}
    }
    eventually(|| all_dead(&pids())).await;
}

#[tokio::test]
async fn a_killed_server_takes_its_children_along_and_comes_back() {
    let rig = Rig::script(STUBBORN, |config| config).await;
    let (first, pids) = (rig.servers.pid("fake").unwrap(), rig.file("pids"));
    // A terminal's Ctrl-C goes to our group, which the server is not in.
    assert_eq!(getpgid(Some(pid(first))).unwrap(), pid(first));
    kill_process(pid(first), Signal::KILL).unwrap();
    eventually(|| all_dead(&pids)).await;
    assert_eq!(rig.say("back").await.unwrap(), "back");
    assert_ne!(rig.servers.pid("fake").unwrap(), first);
}

#[tokio::test]
async fn a_restart_that_fails_says_why_and_runs_nothing() {
    let once = r#"if [ -e ran ]; then echo "lock is held" >&2; exit 1; fi; touch ran; exec "$@""#;
    let rig = Rig::script(once, |config| config).await;
    rig.call("die", json!({})).await.unwrap_err();
    let error = rig.say("hi").await.unwrap_err();
    assert!(error.is_recoverable());
    assert_eq!(error.details(), Some(&json!({"stderr": "lock is held"})));
}

#[tokio::test]
async fn a_program_gets_only_basic_variables_and_its_own() {
    let script = r#"echo "$HOME|$CARGO_PKG_NAME|$OWN" > seen; exec "$@""#;
    let own = "${env:CARGO_PKG_NAME} ${LARIAT_NOT_SET:-or} $${x} $y";
    let rig = Rig::script(script, |config| config.env("OWN", own)).await;
    let home = std::env::var("HOME").unwrap_or_default();
    assert_eq!(rig.file("seen"), format!("{home}||lariat-mcp or ${{x}} $y\n"));
}

#[tokio::test]
async fn a_flood_on_stderr_neither_blocks_it_nor_fills_the_report() {
    let rig = Rig::script("yes noise | head -c 3000000 >&2; echo last >&2", |config| config).await;
    let stderr = &rig.servers.failures()[0].stderr;
    assert!(stderr.ends_with("last") && stderr.len() <= 4000);
}
