//! The stored conversations of `run` and `chat`.

use lariat_testkit::Response;
use serde_json::{Value, json};

use crate::sandbox::*;

async fn listed(sandbox: &Sandbox) -> Vec<Value> {
    ran(&mut sandbox.lariat(&["conversations", "--json"])).await.lines()
}

#[tokio::test]
async fn continue_goes_on_with_the_last_conversation_of_this_folder() {
    let refused = Response::json(&json!({"error": "no"})).status(400);
    let script = [says("A."), says("B."), says("C."), says("D."), refused, says("F."), says("G.")];
    let (sandbox, server) = (Sandbox::new(), serve(script).await);
    let none = ran(&mut sandbox.on(&server, &["run", "--continue", "Go"])).await;
    assert!(none.code == 2 && none.err.contains("no conversation"), "{none:?}");

    fed(&mut sandbox.on(&server, &["chat"]), "older\n/clear\nfirst\n").await;
    // None of these four becomes the last one.
    sandbox.write("other/file", "");
    ran(sandbox.on(&server, &["run", "elsewhere"]).current_dir(sandbox.path("other"))).await;
    ran(&mut sandbox.on(&server, &["run", "private", "--no-save"])).await;
    ran(&mut sandbox.on(&server, &["run", "unanswered"])).await;
    fed(&mut sandbox.on(&server, &["chat"]), "/tools\n").await;

    let run = ran(&mut sandbox.on(&server, &["run", "-c", "second", "-m", "ollama:n"])).await;
    assert!(run.out == "F.\n" && run.err.contains("came from ollama:m"), "{run:?}");
    let chat = fed(&mut sandbox.on(&server, &["chat", "--continue"]), "third\n").await;
    assert!(chat.err.contains("you: second\nmodel: F."), "{chat:?}");
    assert_eq!(said(&server, 6), ["first", "second", "third"]);
    let titles: Vec<_> = listed(&sandbox).await.iter().map(|it| it["title"].clone()).collect();
    assert_eq!(titles, ["first", "older"]);

    let finished = ran(&mut sandbox.on(&server, &["run", "--continue"])).await;
    assert!(finished.code == 2 && finished.err.contains("give a prompt"), "{finished:?}");
}

#[tokio::test]
async fn a_conversation_is_resumed_and_deleted_by_the_start_of_its_id() {
    let (sandbox, server) = (Sandbox::new(), serve(vec![says("Ok."); 3]).await);
    for prompt in ["apples", "pears"] {
        ran(&mut sandbox.on(&server, &["run", prompt])).await;
    }
    let id = listed(&sandbox).await[1]["id"].as_str().unwrap()[..8].to_owned();
    let unasked = ran(&mut sandbox.on(&server, &["run", "--resume", "more"])).await;
    assert!(unasked.code == 2 && unasked.err.contains(&id), "{unasked:?}");
    ran(&mut sandbox.on(&server, &["run", "--resume", &id, "more"])).await;
    assert_eq!(said(&server, 2), ["apples", "more"]);

    for wrong in ["nonsense", ""] {
        assert_eq!(
            ran(&mut sandbox.lariat(&["conversations", "delete", &id, wrong])).await.code,
            2
        );
    }
    assert_eq!(listed(&sandbox).await.len(), 2);
    assert_eq!(ran(&mut sandbox.lariat(&["conversations", "delete", &id])).await.code, 0);
    let left = listed(&sandbox).await;
    assert_eq!((left.len(), &left[0]["title"]), (1, &json!("pears")));
}

#[cfg(unix)]
#[tokio::test]
async fn a_running_conversation_is_refused_and_a_killed_one_goes_on_without_repeating_its_call() {
    let call = calls("shell", json!({"command": "echo x >> runs; sleep 100"}));
    let (sandbox, server) = (Sandbox::new(), serve([call, says("Recovered.")]).await);
    let mut first = sandbox.on(&server, &["run", "Go", "--allow", "shell"]).spawn().unwrap();
    wait_until("the command runs", || sandbox.path("runs").exists()).await;
    let second = ran(&mut sandbox.on(&server, &["run", "--continue", "Me too"])).await;
    assert!(second.code == 2 && second.err.contains("open in another lariat"), "{second:?}");

    first.kill().await.unwrap();
    let resumed = ran(&mut sandbox.on(&server, &["run", "--continue", "--allow", "shell"])).await;
    assert_eq!((resumed.code, &*resumed.out), (0, "Recovered.\n"), "{resumed:?}");
    assert!(told(&server, 1).contains("outcome is unknown"));
    assert_eq!(sandbox.read("runs"), "x\n");
}

#[tokio::test]
async fn a_run_that_cannot_be_stored_is_still_answered() {
    let (sandbox, server) = (Sandbox::new(), serve([says("Hi.")]).await);
    sandbox.write("../home", "a file where the folder should be");
    let run = ran(&mut sandbox.on(&server, &["run", "Go"])).await;
    assert!(run.code == 0 && run.out == "Hi.\n" && run.err.contains("not stored"), "{run:?}");
}

/// A limit on the size of files stands in for the disk. The prompt fits, and the answer does not.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_run_is_still_answered_when_the_disk_fills_up() {
    let answer = "word ".repeat(200_000);
    let (sandbox, server) = (Sandbox::new(), serve([says(&answer)]).await);
    // With the signal ignored, a write past the limit fails and does not end the process.
    let script = r#"trap '' XFSZ; ulimit -f 900; exec "$@""#;
    let mut command = sandbox.program("sh");
    command.args(["-c", script, "sh", env!("CARGO_BIN_EXE_lariat"), "run", "Go"]);
    let run = ran(command.env("LARIAT_MODEL", "ollama:m").env("OLLAMA_HOST", server.url())).await;
    assert!(run.code == 0 && run.out.trim_end() == answer.trim_end(), "{}", run.err);
    assert_eq!(run.err.matches("is not stored").count(), 1, "{}", run.err);
    assert_eq!(listed(&sandbox).await[0]["title"], "Go");
}
