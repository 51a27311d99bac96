//! `lariat serve` on a store that stops taking writes.
#![cfg(target_os = "linux")]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use lariat_testkit::ReplayServer;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use crate::sandbox::{Sandbox, says};
use crate::served::{Replica, until};

/// A limit on the size of files stands in for the disk. Small writes fit, and the answer does not.
#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_fails_the_health_check_and_costs_no_further_model_call() {
    let (sandbox, answer) = (Sandbox::new(), "word ".repeat(200_000));
    let (calls, response) = (Arc::new(AtomicUsize::new(0)), says(&answer));
    let counted = calls.clone();
    let model = ReplayServer::from_fn(move |request| {
        counted.fetch_add(usize::from(request.json()["messages"].is_array()), Ordering::SeqCst);
        response.clone()
    });
    let model = model.await.unwrap();
    // With the signal ignored, a write past the limit fails and does not end the process.
    let mut command = sandbox.program("sh");
    command.args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh", env!("CARGO_BIN_EXE_lariat"), "serve"]);
    command.args(["--listen", "127.0.0.1:0", "--store", "sqlite://../chats.db", "--lease", "2"]);
    command.env("LARIAT_MODEL", "ollama:m").env("OLLAMA_HOST", model.url());
    let server = Replica::start(&mut command).await;
    let limit = |limit| prlimit(Some(server.pid()), Resource::Fsize, limit).unwrap();
    let health = async || server.get("health").send().await.unwrap().status().as_u16();

    let usual = limit(Rlimit { current: Some(900_000), ..getrlimit(Resource::Fsize) });
    assert_eq!(health().await, 200);
    assert_eq!(server.begin("c").send().await.unwrap().status(), 200);
    until(async || health().await == 503).await;
    // This is more than two leases, so a run that was given up would be failed over.
    for _ in 0..10 {
        tokio::time::sleep(Duration::from_millis(500)).await;
        assert_eq!((health().await, calls.load(Ordering::SeqCst)), (503, 1));
    }

    limit(usual);
    let conversation = server.settled("c").await.unwrap();
    assert!(conversation["messages"][1]["parts"][1]["text"] == answer);
    assert_eq!(health().await, 200);
    // The answer is made again if the lease ran out while the disk was full.
    assert!(calls.load(Ordering::SeqCst) <= 2);
}
