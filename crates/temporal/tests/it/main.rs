//! The tests of `lariat-temporal`. `cargo xtask temporal` runs them.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "these are tests")]

mod live;

use std::time::Duration;

use lariat_agent_loop::{ErrorKind, MemoryStore};
use lariat_temporal::Client;

#[tokio::test]
async fn a_server_that_is_not_there_is_named() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let client = Client::builder(MemoryStore::new(), "agents").address(address.to_string());
    let error = client.connect().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Network);
    assert!(error.to_string().contains(&format!("Temporal at {address}")), "{error}");
}

#[tokio::test]
async fn bad_settings_are_refused_before_connecting() {
    let client = |queue| Client::builder(MemoryStore::new(), queue).address("127.0.0.1:0");
    for (client, named) in
        [(client(""), "task queue"), (client("a").lease(Duration::ZERO), "lease")]
    {
        let error = client.connect().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidRequest);
        assert!(error.to_string().contains(named), "{error}");
    }
}
