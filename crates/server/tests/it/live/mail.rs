//! Tokens and stops that cross replicas, with notifications and without them.

use std::time::Duration;

use futures::future::join_all;
use lariat_test_postgres::{Pooler, Proxy};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;

use super::{LONG, Site};
use crate::rig::{Replica, Stream, json_of, says, until, user};

/// `other` streams the run of `driver` live, and stops it.
async fn follow_and_stop(site: &Site, driver: &Replica, other: &Replica) {
    let near = Stream::open(driver.submit(user("u", "Hi"))).await;
    let far = Stream::open(other.get("chat/c/stream")).await.seen("So far").await;
    assert_eq!(json_of(other.post("chat/c/stop", "")).await["stopped"], true);
    assert_eq!(near.rest().await, far.rest().await);
    // Only the driver has the text, so it must have heard of the stop.
    assert!(other.last_message().await.text().ends_with("So far"));
    assert_eq!(site.model.calls().len(), 1);
}

/// The text is more than a notification holds, and has a NUL, which a Postgres text cannot.
fn never_ending() -> ScriptedModel {
    ScriptedModel::from_fn(|_| says(&"é\0".repeat(10_000)).text("So far").hang())
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_listener_that_hears_nothing_loses_no_mail() {
    Site::with(async |site| {
        site.model = never_ending();
        let proxies = [site.proxy().await, site.proxy().await];
        proxies.iter().for_each(|proxy| proxy.lose_next("LISTEN"));
        let driver = site.replica(proxies[0].url(), LONG).await;
        let other = site.replica(proxies[1].url(), LONG).await;
        until(async || proxies.iter().all(Proxy::has_lost_it)).await;
        follow_and_stop(site, &driver, &other).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn a_listener_that_is_cut_loses_no_mail_and_comes_back() {
    Site::with(async |site| {
        site.model = never_ending();
        let name = site.schema.name().to_owned();
        let url = format!("{}&application_name={name}", site.schema.url());
        let (driver, other) = (site.replica(&url, LONG).await, site.replica(&url, LONG).await);
        let listeners = format!(
            "FROM pg_stat_activity WHERE application_name = '{name}' AND query LIKE 'LISTEN%'"
        );
        let count = format!("SELECT count(*) {listeners}");
        until(async || site.schema.number(&count).await.unwrap() == 2).await;

        let cut = format!("SELECT count(pg_terminate_backend(pid, 5000)) {listeners}");
        assert_eq!(site.schema.number(&cut).await.unwrap(), 2);
        follow_and_stop(site, &driver, &other).await;
        until(async || site.schema.number(&count).await.unwrap() == 2).await;
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres"]
async fn nothing_is_relayed_before_a_reader_comes_or_after_it_has_left() {
    Site::with(async |site| {
        let tick =
            |script: Script, n| script.wait(Duration::from_millis(20)).text(format!("<{n}>"));
        site.model = ScriptedModel::new([(0..5000).fold(Script::new(), tick)]);
        let proxy = site.proxy().await;
        let driver = site.replica(proxy.url(), LONG).await;
        let other = site.replica(site.schema.url(), LONG).await;
        let relayed = || proxy.take_traffic().count(|sql| sql.contains("INTO lariat_mail"));

        let near = Stream::open(driver.submit(user("u", "Hi"))).await.seen("<10>").await;
        assert_eq!(relayed(), 0);
        let far = Stream::open(other.get("chat/c/stream")).await.seen("<20>").await;
        assert!(relayed() > 0);

        // By the 200th token, a watch that was merely left to expire would still be relayed.
        drop(far);
        let near = near.seen("<150>").await;
        relayed();
        near.seen("<200>").await;
        assert_eq!(relayed(), 0);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Postgres and PgBouncer"]
async fn replicas_work_behind_pgbouncer_with_the_documented_settings() {
    for (mode, setting) in
        [("session", "pool_size=5"), ("transaction", "statement-cache-capacity=0")]
    {
        Site::with(async |site| {
            let pooler = Pooler::start(&site.schema, mode).await.unwrap();
            let url = format!("{}&{setting}", pooler.url());
            site.model = ScriptedModel::from_fn(|call| match &*call.prompt[0].text() {
                "Hi" => says("So far").hang(),
                text => says(text),
            });
            let replicas = [site.replica(&url, LONG).await, site.replica(&url, LONG).await];
            follow_and_stop(site, &replicas[0], &replicas[1]).await;

            let echo = async |number: usize| {
                let id = number.to_string();
                let body = json!({"id": id, "message": user("u", &id)});
                let stream = Stream::open(replicas[number % 2].post("chat", body)).await;
                assert_eq!(stream.reply().await.text(), id);
            };
            join_all((0..100).map(echo)).await;
            let listed = json_of(replicas[0].get("chat?limit=1000")).await;
            assert_eq!(listed["conversations"].as_array().unwrap().len(), 101);
        })
        .await;
    }
}
