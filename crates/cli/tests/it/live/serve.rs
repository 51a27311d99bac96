#![cfg(unix)]

use std::time::Duration;

use lariat_test_postgres::{Network, Proxy};
use rustix::process::Signal;

use crate::kills::{Blow, SQLITE, approvals_cross_replicas, on_postgres, runs_survive};
use crate::served::Site;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn approvals_cross_replicas_and_count_once_on_postgres() {
    on_postgres(approvals_cross_replicas).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "kills real processes"]
async fn approvals_cross_replicas_and_count_once_on_sqlite() {
    approvals_cross_replicas(SQLITE).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn runs_survive_fifteen_kills_on_postgres() {
    on_postgres(async |store| runs_survive(store, Blow::Kill, 15).await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "signals real processes"]
async fn runs_survive_fifteen_kills_on_sqlite() {
    runs_survive(SQLITE, Blow::Kill, 15).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn runs_survive_fifteen_pauses_on_postgres() {
    on_postgres(async |store| runs_survive(store, Blow::Pause, 15).await).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "signals real processes"]
async fn runs_survive_fifteen_pauses_on_sqlite() {
    runs_survive(SQLITE, Blow::Pause, 15).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn sigterm_ends_within_five_seconds_of_the_drain_while_postgres_hangs() {
    on_postgres(async |store| {
        let (site, proxy) = (Site::new().await, Proxy::start(store, Duration::ZERO).await.unwrap());
        let mut server = site.start(&["--store", proxy.url(), "--drain-timeout", "1"]).await;
        let _stream = server.begin("count-1").send().await.unwrap();
        proxy.set_network(Network::Hung);
        // A request that is stuck on the store must not hold the exit up either.
        let stuck = tokio::spawn(server.begin("count-2").send());
        assert_eq!(server.get("health").send().await.unwrap().status(), 503);
        assert!(!stuck.is_finished());

        server.signal(Signal::TERM);
        let exit = tokio::time::timeout(Duration::from_secs(6), server.process.wait()).await;
        assert_eq!(exit.expect("it outlasted its promise").unwrap().code(), Some(0));
        proxy.set_network(Network::Down);
    })
    .await;
}
