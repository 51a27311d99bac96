//! The checkpoint store does not grow without end.
#![cfg(target_os = "linux")]

use std::path::{Path, PathBuf};

use lariat_project_tools::Checkpoints;
use serde_json::json;

use crate::sandbox::*;
use crate::served::{Replica, text_of, until};

fn data(sandbox: &Sandbox) -> PathBuf {
    sandbox.home().join(".local/share/lariat")
}

fn store(sandbox: &Sandbox) -> PathBuf {
    let mut all = std::fs::read_dir(data(sandbox)).unwrap().map(|entry| entry.unwrap().path());
    all.find(|path| path.join("format.json").exists()).unwrap()
}

fn size(path: &Path) -> u64 {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

async fn with_a_checkpoint() -> (Sandbox, Checkpoints) {
    let sandbox = Sandbox::new();
    let checkpoints = Checkpoints::new(sandbox.path(""), data(&sandbox)).unwrap();
    checkpoints.take("old").await.unwrap();
    (sandbox, checkpoints)
}

/// Dates the first checkpoint in 1970.
async fn age(sandbox: &Sandbox) {
    const SCRIPT: &str = r#"ref=refs/checkpoints/000000000001
        git update-ref $ref $(git cat-file commit $ref | sed 's/"millis":[0-9]*/"millis":1/' |
            git hash-object -t commit -w --stdin)"#;
    let all = std::fs::read_dir(store(sandbox)).unwrap().map(|entry| entry.unwrap().path());
    let repository = all.chain([store(sandbox)]).find(|path| path.join("HEAD").exists()).unwrap();
    let run = ran(sandbox.program("sh").env("GIT_DIR", repository).args(["-c", SCRIPT])).await;
    assert_eq!(run.code, 0, "{run:?}");
}

#[tokio::test]
async fn old_checkpoints_expire_while_serve_runs() {
    let (sandbox, checkpoints) = with_a_checkpoint().await;
    let server = serve([calls("shell", json!({"command": "true"})), says("Done.")]).await;
    let args = ["serve", "--listen", "127.0.0.1:0", "--allow", "shell"];
    let replica = Replica::start(&mut sandbox.on(&server, &args)).await;
    age(&sandbox).await;
    text_of(replica.begin("chat")).await;
    until(async || checkpoints.list().await.unwrap().iter().map(|it| &it.tool).eq(["shell"])).await;
}

#[tokio::test]
async fn turns_with_no_tool_add_nothing_to_the_store_and_old_checkpoints_still_expire() {
    let (sandbox, checkpoints) = with_a_checkpoint().await;
    let server = serve(vec![says("Hi."); 3]).await;
    sandbox.write("edited", "by the user");
    let before = size(&store(&sandbox));
    fed(&mut sandbox.on(&server, &["chat"]), "One\nTwo\n").await;
    assert_eq!((size(&store(&sandbox)), server.requests().len()), (before, 2));
    age(&sandbox).await;
    fed(&mut sandbox.on(&server, &["chat"]), "Three\n").await;
    assert!(checkpoints.list().await.unwrap().is_empty());
}
