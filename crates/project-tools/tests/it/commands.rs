use std::process::Command;
use std::time::Duration;

use lariat_project_tools::tools::{ApprovalDetails, ToolError};
use lariat_project_tools::{CommandConfig, Effect, Error, ErrorKind, Tool};
use serde_json::json;

use crate::support::{Folder, until};

/// A child and a grandchild that ignores SIGTERM. On Linux also a child in a session of its own
/// with no environment, and a daemon that has left both the group and its parent.
const TREE: &str = r#"
    sleep 300 & echo $! >> started
    (trap '' TERM; sleep 300 & echo $! >> started; wait) &
    n=2
    if [ "$(uname)" = Linux ]; then
        setsid env -i sleep 300 & echo $! >> started
        (setsid sleep 300 >/dev/null 2>&1 & echo $! >> started)
        n=4
    fi
    until [ $(wc -l < started) -eq $n ]; do sleep 0.01; done
    echo so far; mv started pids; wait"#;

fn running(folder: &Folder) -> usize {
    let pids = folder.read("pids").split_whitespace().collect::<Vec<_>>().join(",");
    let states = Command::new("ps").args(["-o", "stat=", "-p", &pids]).output().unwrap().stdout;
    String::from_utf8(states).unwrap().lines().filter(|state| !state.contains('Z')).count()
}

fn declare(folder: &Folder, keys: &str) -> Result<Tool, Error> {
    let text = format!("name = 'own'\ndescription = 'Ours'\nother_program = 1\n{keys}");
    folder.project.command_tool(toml::from_str::<CommandConfig>(&text).unwrap())
}

#[tokio::test]
async fn the_shell_asks_with_the_command_and_runs_it_in_the_folder() {
    let folder = Folder::with(&[("f", "content\n")]);
    let command = "cat f -; echo careful >&2";
    assert_eq!(folder.ok("shell", json!({"command": command})).await, "content\n[stderr]\ncareful");
    assert_eq!(*folder.asked.lock().unwrap(), [ApprovalDetails::exec(command)]);
    assert_eq!(folder.ok("shell", json!({"command": "true"})).await, "[No output.]");
    folder.refused("shell", json!({"command": "echo why; exit 3"}), "status: 3).\nwhy").await;
}

#[tokio::test]
async fn long_output_keeps_both_ends_and_endless_output_is_stopped() {
    let folder = Folder::with(&[]);
    let text = folder.ok("shell", json!({"command": "seq 100000; echo last words >&2"})).await;
    assert!(text.starts_with("1\n2\n") && text.ends_with("100000\n[stderr]\nlast words"), "{text}");
    assert!(text.len() < 4200 && text.contains("bytes left out. To see them"), "{text}");
    let error = folder.call("shell", json!({"command": "yes >&2 & yes"})).await.unwrap_err();
    assert!(error.message().contains("over 64 MiB") && error.message().len() < 4400);
}

#[tokio::test]
async fn cancelling_kills_the_whole_tree() {
    let folder = Folder::with(&[]);
    let scheduler = folder.scheduler([]);
    let cancel = async {
        until("the tree stands", || folder.has("pids")).await;
        assert!(running(&folder) >= 2);
        scheduler.active()[0].cancel();
    };
    let (ended, ()) = tokio::join!(scheduler.call("shell", json!({"command": TREE})), cancel);
    assert_eq!(ended.unwrap_err().code(), ToolError::CANCELLED);
    until("the tree is gone", || running(&folder) == 0).await;
}

#[tokio::test]
async fn a_timeout_kills_the_whole_tree_and_keeps_the_output() {
    let mut folder = Folder::with(&[]);
    folder.project = folder.project.clone().command_timeout(Duration::from_secs(200));
    let pass_time = async {
        until("the tree stands", || folder.has("pids")).await;
        // The pipe has been ready since before the file was there, so one turn reads it.
        tokio::time::sleep(Duration::from_millis(10)).await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(200)).await;
        tokio::time::resume();
    };
    let (ended, ()) = tokio::join!(folder.call("shell", json!({"command": TREE})), pass_time);
    let error = ended.unwrap_err();
    assert_eq!(error.code(), ToolError::TIMEOUT);
    assert!(error.message().ends_with("time limit of 200s.\nso far"), "{error}");
    until("the tree is gone", || running(&folder) == 0).await;
}

#[test]
fn dropping_the_call_or_its_runtime_kills_the_whole_tree() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    for keeps_runtime in [true, false] {
        let (folder, first) = (Folder::with(&[]), runtime());
        first.block_on(async {
            tokio::select! {
                ended = folder.call("shell", json!({"command": TREE})) => panic!("{ended:?}"),
                () = until("the tree stands", || folder.has("pids")) => {}
            }
        });
        let next = Some(first).filter(|_| keeps_runtime).unwrap_or_else(runtime);
        next.block_on(until("the tree is gone", || running(&folder) == 0));
    }
}

#[tokio::test]
async fn a_background_job_does_not_hold_the_call_or_outlive_it() {
    let folder = Folder::with(&[]);
    let text = folder.ok("shell", json!({"command": "sleep 300 & echo $! > pids"})).await;
    assert!(text.contains("background was stopped"), "{text}");
    until("the job is gone", || running(&folder) == 0).await;
}

#[tokio::test]
async fn a_declared_command_gets_its_arguments_only_on_stdin() {
    let folder = Folder::with(&[("bin/own", "#!/bin/sh\necho \"$# $1\"; cat; echo log >&2")]);
    folder.sh("cp bin/own bin/run; chmod +x bin/run");
    let keys = "command = ['bin/run', '{text} $HOME']
        schema = { type = 'object', required = ['text'], properties.text.type = 'string' }";
    let tool = declare(&folder, keys).unwrap();
    assert_eq!(tool.effect(), Effect::Destructive);
    let scheduler = folder.scheduler([tool]);
    let reply = scheduler.call("own", json!({"text": "it's $(touch x)"})).await.unwrap();
    assert_eq!(reply.output.to_text(), "1 {text} $HOME\n{\"text\":\"it's $(touch x)\"}");
    let shown = r#"bin/run '{text} $HOME' <<< '{"text":"it'\''s $(touch x)"}'"#;
    assert_eq!(*folder.asked.lock().unwrap(), [ApprovalDetails::exec(shown)]);
    assert!(!folder.has("x"));
    let error = scheduler.call("own", json!({"text": 1})).await.unwrap_err();
    assert_eq!(error.code(), ToolError::INVALID_ARGUMENTS);
}

#[tokio::test]
async fn a_declaration_sets_the_approval_and_the_time_limit() {
    let folder = Folder::with(&[]);
    let call = async |keys: &str| {
        let scheduler = folder.scheduler([declare(&folder, keys).unwrap()]);
        // More than a pipe holds, for programs that read none of it or echo it.
        let ended = scheduler.call("own", json!({"text": "x".repeat(1 << 20)})).await;
        (ended.err(), folder.asked.lock().unwrap().drain(..).count())
    };
    assert_eq!(call("command = ['true']\neffect = 'read-only'\ntimeout = 90").await, (None, 0));
    assert_eq!(call("command = ['cat']\neffect = 'read-only'\napproval = true").await, (None, 1));
    assert_eq!(call("command = ['true']\napproval = false").await, (None, 0));
    let (error, _) = call("command = ['sleep', '300']\ntimeout = 0.05").await;
    assert_eq!(error.unwrap().code(), ToolError::TIMEOUT);
    let (error, _) = call("command = ['./absent']").await;
    assert!(error.unwrap().message().contains("Cannot start"));
    let (error, _) = call("command = ['sh', '-c', 'echo why >&2; exit 1']").await;
    assert!(error.unwrap().message().ends_with("[stderr]\nwhy"));
}

#[test]
fn a_timeout_that_is_no_duration_is_refused_on_reading() {
    let quoted = "name = 'own'\ndescription = ''\ncommand = []\ntimeout = '90'";
    let quoted: CommandConfig = toml::from_str(quoted).unwrap();
    assert_eq!(quoted.timeout, Some(Duration::from_secs(90)));
    for seconds in ["-1", "inf", "'soon'"] {
        let text = format!("name = 'own'\ndescription = ''\ncommand = []\ntimeout = {seconds}");
        let error = toml::from_str::<CommandConfig>(&text).unwrap_err();
        assert!(error.message().contains("`timeout`"), "{error}");
    }
}

#[test]
fn a_wrong_declaration_names_the_tool_and_the_key() {
    let folder = Folder::with(&[]);
    for (keys, key) in [
        ("command = []", "`command`"),
        ("command = ['true']\ntimeout = 0", "`timeout`"),
        ("command = ['true']\nschema = 'text'", "`schema`"),
        ("command = ['true']\nschema.type = 'string'", "`schema`"),
        ("command = ['true']\nschema.required = 3", "`schema`"),
    ] {
        let error = declare(&folder, keys).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(
            error.to_string().contains("\"own\"") && error.to_string().contains(key),
            "{error}"
        );
    }
}

#[test]
fn a_declaration_reads_the_same_in_any_letter_case() {
    let read = |text: &str| toml::from_str::<CommandConfig>(text).map_err(|it| it.to_string());
    let clean =
        "name = 'N'\ndescription = 'D'\ncommand = ['C']\neffect = 'read-only'\napproval = true";
    let typed =
        "Name = 'N'\nDESCRIPTION = 'D'\nCommand = ['C']\nEffect = ' Read_Only'\nApproval = true";
    assert_eq!(read(typed).unwrap(), read(clean).unwrap());
    assert!(read(typed).unwrap().asks());
    assert!(read(&format!("{clean}\nApproval = false")).unwrap_err().contains("same setting"));
}
