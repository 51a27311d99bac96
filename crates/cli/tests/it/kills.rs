//! Two `lariat serve` processes on one database, killed with SIGKILL or paused with SIGSTOP.
#![cfg(unix)]

use std::time::Duration;

use futures::future::join_all;
use lariat_test_postgres::Schema;
use rustix::process::Signal;
use serde_json::Value;

use crate::served::{Replica, Site, text_of, until};

pub(crate) const SQLITE: &str = "sqlite://../chats.db";

/// How a replica is taken out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Blow {
    /// SIGKILL, and then a new process.
    Kill,
    /// SIGSTOP, and SIGCONT after up to two and a half leases. So some pauses pass unnoticed, some
    /// end during a failover, and some after it.
    Pause,
}

/// Gives `test` the URL of a schema of its own.
pub(crate) async fn on_postgres(test: impl AsyncFnOnce(&str)) {
    let schema = Schema::create().await.unwrap();
    test(schema.url()).await;
    schema.remove().await.unwrap();
}

async fn start(site: &Site, store: &str) -> Replica {
    site.start(&["--store", store, "--lease", "1"]).await
}

/// Both start at once, so both try to migrate.
async fn pair(site: &Site, store: &str) -> [Replica; 2] {
    tokio::join!(start(site, store), start(site, store)).into()
}

pub(crate) async fn approvals_cross_replicas(store: &str) {
    let site = Site::new().await;
    let [mut first, second] = pair(&site, store).await;
    text_of(first.begin("pay-killed")).await;
    first.process.kill().await.unwrap();
    text_of(second.approval("pay-killed").await).await;
    assert_eq!(check(&site, "pay-killed", &second.settled("pay-killed").await.unwrap()), Some(1));

    // With the usual lease, so that a loaded machine is not taken for a dead one.
    drop(second);
    let args = ["--store", store];
    let replicas = [site.start(&args).await, site.start(&args).await];
    text_of(replicas[0].begin("pay-fifty")).await;
    let approvals = join_all((0..50).map(|turn| replicas[turn % 2].approval("pay-fifty"))).await;
    let answers = join_all(approvals.into_iter().map(|approval| approval.send())).await;
    let mut statuses: Vec<_> =
        answers.into_iter().map(|it| it.unwrap().status().as_u16()).collect();
    statuses.sort_unstable();
    assert_eq!(statuses, [[200].as_slice(), &[409; 49]].concat());
    let conversation = replicas[1].settled("pay-fifty").await.unwrap();
    assert_eq!(check(&site, "pay-fifty", &conversation), Some(1));
}

/// Checks a finished conversation against the count that its tool kept. Returns that count, or
/// `None` if the call was reported as of unknown outcome.
fn check(site: &Site, chat: &str, conversation: &Value) -> Option<usize> {
    let (runs, messages) =
        (site.count("start", chat), conversation["messages"].as_array().unwrap());
    assert!(runs <= 1, "the tool of {chat} ran {runs} times");
    assert_eq!((messages.len(), &messages[0]["parts"][0]["text"]), (2, &chat.into()));
    assert_eq!(messages[1]["metadata"]["status"], "completed", "{conversation}");
    let parts = messages[1]["parts"].as_array().unwrap();
    assert_eq!(parts.last().unwrap()["text"], "All done.", "{conversation}");
    let calls: Vec<_> = parts.iter().filter(|part| part["toolCallId"].is_string()).collect();
    assert_eq!(calls.len(), 1, "{conversation}");
    if let Some(error) = calls[0]["errorText"].as_str() {
        assert!(error.contains("outcome is unknown"), "{conversation}");
        return None;
    }
    assert_eq!(site.count("end", chat), 1, "{conversation}");
    Some(runs)
}

/// Each round begins a run and takes its replica out at a random moment. No round waits for the
/// runs before it, so blows also fall on runs that were failed over.
pub(crate) async fn runs_survive(store: &str, blow: Blow, kills: usize) {
    let seed = std::env::var("LARIAT_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (site, mut random) = (Site::new().await, fastrand::Rng::with_seed(seed));
    let mut replicas = pair(&site, store).await;
    let (mut rounds, mut fell) = (Vec::new(), [0; 3]);
    for round in 0..kills {
        let victim = &mut replicas[random.usize(..2)];
        let asks = random.bool();
        let chat = format!("{}-{round}", if asks { "pay" } else { "count" });
        let request = match asks {
            true => {
                text_of(victim.begin(&chat)).await;
                victim.settled(&chat).await;
                victim.approval(&chat).await
            }
            false => victim.begin(&chat),
        };
        let sent = tokio::spawn(request.send());
        // The moment counts from an event, so that it spreads over the run at any speed.
        if let Some(edge) = [None, Some("start"), Some("end")][round % 3] {
            // It never comes if a stalled machine made the other replica take the run up.
            let reached = until(async || site.count(edge, &chat) > 0);
            tokio::time::timeout(Duration::from_secs(10), reached).await.ok();
        }
        // Most on the first few milliseconds, where the writes are.
        tokio::time::sleep(Duration::from_secs_f64(random.f64().powi(3) * 0.25)).await;
        victim.signal(match blow {
            Blow::Kill => Signal::KILL,
            Blow::Pause => Signal::STOP,
        });
        fell[site.count("start", &chat).min(1) + site.count("end", &chat).min(1)] += 1;
        match blow {
            Blow::Kill => {
                victim.process.wait().await.unwrap();
                *victim = start(&site, store).await;
            }
            Blow::Pause => {
                tokio::time::sleep(Duration::from_secs_f64(random.f64() * 2.5)).await;
                victim.signal(Signal::CONT);
            }
        }
        let acknowledged = sent.await.unwrap().is_ok_and(|response| response.status() == 200);
        rounds.push((chat, asks, acknowledged));
    }

    let (mut finished, mut unknown) = (0, 0);
    for (chat, asks, acknowledged) in &rounds {
        let Some(mut conversation) = replicas[0].settled(chat).await else {
            assert!(!asks && !acknowledged, "the message of {chat} was lost");
            assert_eq!(site.count("start", chat), 0);
            continue;
        };
        if conversation["status"] == "suspended" {
            assert!(!acknowledged, "the approval of {chat} was lost");
            text_of(replicas[1].approval(chat).await).await;
            conversation = replicas[1].settled(chat).await.unwrap();
        }
        finished += 1;
        unknown += usize::from(check(&site, chat, &conversation).is_none());
    }
    let [before, during, after] = fell;
    let acknowledged = rounds.iter().filter(|round| round.2).count();
    println!(
        "seed {seed}, {kills} × {blow:?}: {before} before the tool, {during} during, {after} after; \
         {acknowledged} acknowledged, {finished} runs stored and finished, {unknown} of unknown outcome"
    );
    assert!(
        fell.iter().all(|&kills| kills > 0),
        "the kills missed a phase; try another LARIAT_SEED"
    );
    assert!(unknown > 0, "no tool was interrupted by a failover; try another LARIAT_SEED");
}
