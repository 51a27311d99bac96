//! A store that fails for a while, and a key that is used again.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::*;

/// Fails the first `failures` appends that hold `entry`, before or after it has written them.
struct Flaky {
    store: MemoryStore,
    entry: &'static str,
    failures: AtomicUsize,
    writes: bool,
}

#[async_trait]
impl Store for Flaky {
    async fn append(&self, key: &str, expected: u64, entries: &[String]) -> Result<(), Error> {
        let fewer = |left: usize| left.checked_sub(1);
        let fails = entries.concat().contains(self.entry)
            && self.failures.fetch_update(Ordering::SeqCst, Ordering::SeqCst, fewer).is_ok();
        if !fails || self.writes {
            self.store.append(key, expected, entries).await?;
        }
        if fails { Err(error(ErrorKind::Storage)) } else { Ok(()) }
    }
    async fn read(&self, key: &str, from: u64) -> Result<Vec<String>, Error> {
        self.store.read(key, from).await
    }
    async fn list(&self, prefix: &str) -> Result<Vec<LogInfo>, Error> {
        self.store.list(prefix).await
    }
    async fn delete(&self, key: &str) -> Result<bool, Error> {
        self.store.delete(key).await
    }
}

async fn begun(store: impl Store + 'static, text: &str) -> Journal {
    let mut journal = Journal::open(store, "k").await.unwrap();
    journal.begin([Message::user(text)]).unwrap();
    journal
}

fn sender(ran: &Ran) -> Agent {
    Agent::builder(ScriptedModel::new([call("send"), say("Done.")]))
        .tool(ran.tool("send", 0))
        .build()
        .unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_append_that_breaks_is_stored_once_whether_or_not_it_was_written() {
    for entry in ["began", "step-finished", "call-started", "call-finished", "ended"] {
        for (writes, failures) in [(false, 1), (false, 5), (true, 1)] {
            let (ran, store) = (Ran::default(), MemoryStore::new());
            let flaky = Flaky { store: store.clone(), entry, failures: failures.into(), writes };
            let result = sender(&ran).run(begun(flaky, "Go").await).await.unwrap();
            let stored = Journal::open(store, "k").await.unwrap();
            assert_eq!(stored.to_json().unwrap(), result.journal().to_json().unwrap());
            assert_eq!(
                (results(&stored.history()), ran.names().len()),
                (vec!["send done".into()], 1)
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stays_down_fails_the_run_before_its_tool_starts() {
    let (ran, began) = (Ran::default(), tokio::time::Instant::now());
    let flaky = Flaky {
        store: MemoryStore::new(),
        entry: "call-started",
        failures: usize::MAX.into(),
        writes: false,
    };
    let failed = sender(&ran).run(begun(flaky, "Go").await).await.unwrap_err();
    assert_eq!((failed.error().unwrap().kind(), ran.names().len()), (ErrorKind::Storage, 0));
    assert!((10..=15).contains(&began.elapsed().as_secs()));
}

#[tokio::test]
async fn a_stale_driver_or_reader_is_kept_out_of_a_new_log_under_its_key() {
    let (ran, store) = (Ran::default(), MemoryStore::new());
    let mut stale = sender(&ran).stream(begun(store.clone(), "Old").await);
    until(&mut stale, "step-start").await;
    let mut reader = Journal::open(store.clone(), "k").await.unwrap();
    store.delete("k").await.unwrap();
    let agent = Agent::builder(ScriptedModel::new([say("Mine.")])).build().unwrap();
    let mut fresh = agent.stream(begun(store.clone(), "New").await);
    until(&mut fresh, "step-start").await;

    let refused = stale.finish().await.unwrap_err();
    assert_eq!((refused.error().unwrap().kind(), ran.names().len()), (ErrorKind::Conflict, 0));
    assert_eq!(fresh.finish().await.unwrap().text(), "Mine.");
    assert_eq!(reader.catch_up().await.unwrap_err().kind(), ErrorKind::Conflict);
}

#[tokio::test]
async fn a_log_of_format_1_goes_on_under_a_second_header() {
    let store = MemoryStore::new();
    let began = json!({"type": "began", "runId": "r", "messages": [Message::user("Go")]});
    let old = [r#"{"format":"lariat-journal","version":1}"#.to_owned(), began.to_string()];
    store.append("k", 0, &old).await.unwrap();
    let result = sender(&Ran::default())
        .run(Journal::open(store.clone(), "k").await.unwrap())
        .await
        .unwrap();
    let lines = store.read("k", 0).await.unwrap();
    assert!(lines[..2] == old && lines[2].contains(r#""version":2"#));
    assert_eq!(Journal::open(store, "k").await.unwrap().history(), result.history());
}
