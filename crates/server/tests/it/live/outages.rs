//! A database that hangs, goes down or is kept busy.

use std::time::Duration;

use futures::future::join_all;
use lariat_test_postgres::{Network, Proxy};

use super::{LONG, SHORT, Site};
use crate::rig::{Replica, answer_to, until, user};

/// Waits until a lease has been renewed for more than its whole length.
async fn outlive_a_lease(proxy: &Proxy) {
    proxy.take_traffic();
    let mut renewals = 0;
    until(async || {
        renewals += proxy.take_traffic().renewals();
        renewals >= 8
    })
    .await;
}

async fn health(replica: &Replica) -> u16 {
    answer_to(replica.get("health").timeout(Duration::from_secs(3))).await.0
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn health_fails_within_three_seconds_and_recovers() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let replica = Replica::start(site.builder(proxy.url()).await);
        for network in [Network::Hung, Network::Down] {
            assert_eq!(health(&replica).await, 200);
            proxy.set_network(network);
            assert_eq!(join_all((0..10).map(|_| health(&replica))).await, [503; 10]);
            proxy.set_network(Network::Up);
            until(async || health(&replica).await == 200).await;
        }
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_renewal_that_is_never_answered_costs_no_run() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let driver = site.replica(proxy.url(), SHORT).await;
        let _other = site.replica(site.schema.url(), SHORT).await;
        let stream = site.begin(&driver).await;
        proxy.lose_next(Proxy::RENEWAL);
        until(async || proxy.has_lost_it()).await;
        outlive_a_lease(&proxy).await;
        site.finish(stream).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn an_exhausted_pool_costs_no_run() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let driver = site.replica(&format!("{}&pool_size=2", proxy.url()), SHORT).await;
        let _other = site.replica(site.schema.url(), SHORT).await;
        let stream = site.begin(&driver).await;

        site.schema.execute("BEGIN; LOCK lariat_entries").await.unwrap();
        let reads = tokio::spawn(join_all((0..20).map(|_| answer_to(driver.get("chat/c")))));
        outlive_a_lease(&proxy).await;
        assert!(!reads.is_finished());
        site.schema.execute("COMMIT").await.unwrap();

        assert!(reads.await.unwrap().iter().all(|(status, _)| *status == 200));
        site.finish(stream).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_result_waits_out_a_restart_of_the_database() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let driver = site.replica(proxy.url(), LONG).await;
        let stream = site.begin(&driver).await;
        proxy.set_network(Network::Down);
        site.counter.gate.cancel();
        assert_eq!(answer_to(driver.submit(user("refused", "Hi"))).await.0, 503);
        tokio::time::sleep(Duration::from_millis(500)).await;
        proxy.set_network(Network::Up);
        site.finish(stream).await;
        assert_eq!(driver.conversation().await["messages"].as_array().unwrap().len(), 2);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_lone_replica_goes_on_after_an_outage_longer_than_its_lease() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let replica = site.replica(proxy.url(), SHORT).await;
        let stream = site.begin(&replica).await;
        proxy.set_network(Network::Down);
        tokio::time::sleep(SHORT * 3 / 2).await;
        proxy.set_network(Network::Up);
        drop(stream);
        assert!(replica.last_message().await.text().contains("outcome is unknown"));
        assert_eq!(site.counter.runs(), 1);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_replica_that_is_cut_off_loses_its_run_and_changes_nothing_afterwards() {
    Site::with(async |site| {
        let proxy = site.proxy().await;
        let driver = site.replica(proxy.url(), SHORT).await;
        let other = site.replica(site.schema.url(), SHORT).await;
        drop(site.begin(&driver).await);
        // The result is on its way when the run is failed over, and arrives afterwards.
        proxy.set_network(Network::Hung);
        site.counter.gate.cancel();
        assert!(other.last_message().await.text().contains("outcome is unknown"));
        let stored = other.conversation().await;

        proxy.set_network(Network::Up);
        until(async || health(&driver).await == 200).await;
        assert_eq!(driver.conversation().await, stored);
        driver.shutdown.cancel();
        driver.served.await.unwrap().unwrap();
        assert_eq!(other.conversation().await, stored);
        assert_eq!((site.counter.runs(), site.model.calls().len()), (1, 2));
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_shutdown_hands_a_run_over_without_waiting_for_the_lease() {
    Site::with(async |site| {
        let builder = site.builder(site.schema.url()).await;
        let driver = Replica::start(builder.lease(LONG).drain_timeout(Duration::ZERO));
        let other = site.replica(site.schema.url(), LONG).await;
        let leases = "SELECT count(*) FROM lariat_leases";
        until(async || site.schema.number(leases).await.unwrap() == 2).await;
        drop(site.begin(&driver).await);
        driver.shutdown.cancel();
        assert!(other.last_message().await.text().contains("outcome is unknown"));
        assert_eq!(site.counter.runs(), 1);
    })
    .await;
}
