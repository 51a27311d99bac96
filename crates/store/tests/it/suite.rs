//! What every store promises.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use lariat_agent_loop::{Agent, Answer, CallState, Event, Journal, Message, Tool};
use lariat_store::{ErrorKind, Store};
use lariat_testkit::{Script, ScriptedModel};
use serde_json::json;

/// Two separate openings of one empty database, as two processes would have.
pub(crate) type Stores = [Arc<dyn Store>; 2];

/// Makes a test of each function here, on the `with_stores` of the module that calls it.
macro_rules! tests {
    ($(#[$attribute:meta])*) => {
        crate::suite::tests! { @each [$(#[$attribute])*]
            appends_only_at_the_expected_length
            keeps_any_text_as_it_is
            lists_by_prefix_in_byte_order
            deletes_one_log_whole
            appends_only_to_the_log_with_that_first_entry
            gives_the_first_entry
            finds_the_last_entry_with_a_prefix
            one_of_many_simultaneous_appends_wins_whole
            an_answer_is_used_once
            a_driver_that_lost_its_run_cannot_write_to_it
            a_crash_repeats_only_read_only_tools
            a_newer_journal_is_refused_by_name
        }
    };
    (@each $attributes:tt $($name:ident)*) => { $(crate::suite::tests! { @one $attributes $name })* };
    (@one [$(#[$attribute:meta])*] $name:ident) => {
        #[tokio::test(flavor = "multi_thread")]
        $(#[$attribute])*
        async fn $name() {
            with_stores(crate::suite::$name).await;
        }
    };
}
pub(crate) use tests;

pub(crate) fn texts(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

pub(crate) async fn appends_only_at_the_expected_length([one, other]: Stores) {
    let refused = async |at, new: &[&str]| other.append("k", at, &texts(new)).await.unwrap_err();
    assert_eq!(refused(1, &["x"]).await.kind(), ErrorKind::Conflict);
    one.append("k", 0, &[]).await.unwrap();
    assert_eq!(one.list("").await.unwrap(), []);

    one.append("k", 0, &texts(&["a", "b"])).await.unwrap();
    for at in [0, 1, 3, u64::MAX] {
        assert_eq!(refused(at, &["x"]).await.kind(), ErrorKind::Conflict);
        assert_eq!(refused(at, &[]).await.kind(), ErrorKind::Conflict);
    }
    other.append("k", 2, &texts(&["c"])).await.unwrap();
    assert_eq!(one.read("k", 0).await.unwrap(), ["a", "b", "c"]);
    assert_eq!(one.read("k", 2).await.unwrap(), ["c"]);
    assert!(one.read("k", u64::MAX).await.unwrap().is_empty());
    assert!(one.read("absent", 0).await.unwrap().is_empty());
}

pub(crate) async fn keeps_any_text_as_it_is([one, other]: Stores) {
    let key = "'; DROP TABLE lariat_logs; --\0é";
    let mut entries = texts(&["", "a\0b", "\\x00", "🦀\r\n", &"x".repeat(3 << 20)]);
    entries.extend((0..500).map(|number| number.to_string()));
    one.append(key, 0, &entries).await.unwrap();
    assert!(other.read(key, 0).await.unwrap() == entries);
    assert_eq!(other.list("").await.unwrap()[0].key, key);
}

pub(crate) async fn lists_by_prefix_in_byte_order([one, other]: Stores) {
    let before = SystemTime::now() - Duration::from_secs(1);
    for key in ["a/é", "a/b", "a/B", "A/b", "a_b", "a%", "a0", "a/\u{10FFFF}", "a/"] {
        one.append(key, 0, &texts(&["1", "2"])).await.unwrap();
    }
    let keys = async |prefix| {
        other.list(prefix).await.unwrap().into_iter().map(|log| log.key).collect::<Vec<_>>()
    };
    assert_eq!(keys("a/").await, ["a/", "a/B", "a/b", "a/é", "a/\u{10FFFF}"]);
    assert_eq!(keys("a_").await, ["a_b"]);
    assert_eq!(keys("a%").await, ["a%"]);
    let all = other.list("").await.unwrap();
    assert_eq!(all.len(), 9);
    assert!(all.iter().all(|log| log.len == 2 && log.updated > before));
}

pub(crate) async fn deletes_one_log_whole([one, other]: Stores) {
    one.append("k", 0, &texts(&["a", "b"])).await.unwrap();
    one.append("k2", 0, &texts(&["kept"])).await.unwrap();
    assert!(other.delete("k").await.unwrap());
    assert!(!one.delete("k").await.unwrap());
    assert!(one.append("k", 2, &texts(&["late"])).await.is_err());
    one.append("k", 0, &texts(&["new"])).await.unwrap();
    assert_eq!(other.read("k", 0).await.unwrap(), ["new"]);
    assert_eq!(other.read("k2", 0).await.unwrap(), ["kept"]);
}

pub(crate) async fn appends_only_to_the_log_with_that_first_entry([one, other]: Stores) {
    let refused = async |first, at, new: &[&str]| {
        let error = one.append_to("k", first, at, &texts(new)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
    };
    one.append("k", 0, &texts(&["old"])).await.unwrap();
    one.append_to("k", "old", 1, &texts(&["a"])).await.unwrap();
    refused("old", 1, &["x"]).await;

    other.delete("k").await.unwrap();
    refused("old", 2, &["x"]).await;
    other.append("k", 0, &texts(&["new", "b"])).await.unwrap();
    refused("old", 2, &["x"]).await;
    refused("old", 2, &[]).await;
    refused("ne", 2, &["x"]).await;
    one.append_to("k", "new", 2, &texts(&["c", "d"])).await.unwrap();
    assert_eq!(other.read("k", 0).await.unwrap(), ["new", "b", "c", "d"]);
}

pub(crate) async fn gives_the_first_entry([one, other]: Stores) {
    assert_eq!(other.first_entry("k").await.unwrap(), None);
    one.append("k", 0, &texts(&["é\0a", "b"])).await.unwrap();
    assert_eq!(other.first_entry("k").await.unwrap().as_deref(), Some("é\0a"));
    one.delete("k").await.unwrap();
    assert_eq!(other.first_entry("k").await.unwrap(), None);
}

pub(crate) async fn finds_the_last_entry_with_a_prefix([one, other]: Stores) {
    one.append("k", 0, &texts(&["ab1", "é\0x", "ab2", "AB3", "a", "xab"])).await.unwrap();
    one.append("k2", 0, &vec!["ab".to_owned(); 9]).await.unwrap();
    for (prefix, position) in [
        ("ab", Some(2)),
        ("ab1", Some(0)),
        ("é\0", Some(1)),
        ("", Some(5)),
        ("a%", None),
        ("a_", None),
        ("ab22", None),
    ] {
        assert_eq!(other.find_last("k", prefix).await.unwrap(), position, "{prefix:?}");
    }
    assert_eq!(other.find_last("absent", "").await.unwrap(), None);
}

pub(crate) async fn one_of_many_simultaneous_appends_wins_whole(stores: Stores) {
    for at in [0, 2] {
        let append = |writer: usize| {
            let store = stores[writer % 2].clone();
            let entries = [writer.to_string(), writer.to_string()];
            tokio::spawn(async move { store.append("k", at, &entries).await.map(|()| entries) })
        };
        let results = join_all((0..50).map(append)).await.into_iter().map(Result::unwrap);
        let (won, lost): (Vec<_>, Vec<_>) = results.partition(Result::is_ok);
        assert_eq!(won.len(), 1);
        assert!(lost.into_iter().all(|lost| lost.unwrap_err().kind() == ErrorKind::Conflict));
        assert_eq!(stores[0].read("k", at).await.unwrap(), won[0].clone().unwrap());
    }
}

/// A tool that counts its runs and, the first time only, never ends if it `hangs`.
fn counting(name: &str, hangs: bool) -> (Tool, Arc<AtomicUsize>) {
    let count = Arc::new(AtomicUsize::new(0));
    let runs = count.clone();
    let tool = Tool::new(name, "Counts", move |()| {
        let earlier = runs.fetch_add(1, Ordering::SeqCst);
        async move {
            if hangs && earlier == 0 {
                std::future::pending::<()>().await;
            }
            Ok("counted")
        }
    });
    (tool, count)
}

/// Calls each of `tools` once, and then answers.
fn agent(tools: Vec<Tool>) -> Agent {
    let calls =
        tools.iter().fold(Script::new(), |script, tool| script.call(tool.name(), json!({})));
    let model = ScriptedModel::from_fn(move |call| match call.prompt.len() {
        1 => calls.clone(),
        _ => Script::new().text("Done."),
    });
    Agent::builder(model).tools(tools).build().unwrap()
}

async fn opened(store: &Arc<dyn Store>) -> Journal {
    Journal::open(store.clone(), "chat").await.unwrap()
}

async fn begun(store: &Arc<dyn Store>) -> Journal {
    let mut journal = opened(store).await;
    journal.begin([Message::user("Go")]).unwrap();
    journal
}

pub(crate) async fn an_answer_is_used_once(stores: Stores) {
    let (tool, count) = counting("pay", false);
    let agent = agent(vec![tool.needs_approval()]);
    let suspended = agent.run(begun(&stores[0]).await).await.unwrap_err();
    let id = &suspended.pending()[0].id;

    let mut copies = join_all((0..50).map(|copy| opened(&stores[copy % 2]))).await;
    copies.iter_mut().for_each(|journal| journal.answer(id, Answer::Once).unwrap());
    let results = join_all(copies.into_iter().map(|journal| agent.run(journal))).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!(count.load(Ordering::SeqCst), 1);
}

pub(crate) async fn a_driver_that_lost_its_run_cannot_write_to_it([one, other]: Stores) {
    let (tool, count) = counting("pay", false);
    let agent = agent(vec![tool]);
    let mut paused = agent.stream(begun(&one).await);
    assert!(matches!(paused.next().await, Some(Event::StepStart { .. })));

    agent.run(opened(&other).await).await.unwrap();
    let stored = other.read("chat", 0).await.unwrap();
    let lost = paused.finish().await.unwrap_err();
    assert_eq!(lost.error().unwrap().kind(), ErrorKind::Conflict);
    assert_eq!(other.read("chat", 0).await.unwrap(), stored);
    assert_eq!(count.load(Ordering::SeqCst), 1);
}

pub(crate) async fn a_crash_repeats_only_read_only_tools([one, other]: Stores) {
    let ((look, looks), (pay, payments)) = (counting("look", true), counting("pay", true));
    let agent = agent(vec![look.read_only(), pay]);
    let mut run = agent.stream(begun(&one).await);
    while looks.load(Ordering::SeqCst) + payments.load(Ordering::SeqCst) < 2 {
        let event = tokio::time::timeout(Duration::from_millis(20), run.next()).await;
        if let Ok(Some(Event::ToolState(event))) = event {
            assert!(!matches!(event.state, CallState::Success { .. }));
        }
    }
    drop(run);

    let result = agent.run(opened(&other).await).await.unwrap();
    let told: Vec<_> = result.messages()[1].tool_results().map(|it| it.output.to_text()).collect();
    assert_eq!(told[0], "counted");
    assert!(told[1].contains("outcome is unknown"), "{told:?}");
    assert_eq!((looks.load(Ordering::SeqCst), payments.load(Ordering::SeqCst)), (2, 1));
}

pub(crate) async fn a_newer_journal_is_refused_by_name([one, other]: Stores) {
    let newer = texts(&[r#"{"format":"lariat-journal","version":99}"#, "?"]);
    one.append("chat", 0, &newer).await.unwrap();
    let error = Journal::open(other, "chat").await.unwrap_err();
    assert!(error.to_string().contains("format 99"), "{error}");
    assert_eq!(one.read("chat", 0).await.unwrap(), newer);
}
