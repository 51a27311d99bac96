//! Any mix of results, failures, cancels, crashes and answers leaves a valid conversation, and
//! runs no tool with effects twice or without its approval.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use crate::*;

fn model(seed: u64) -> ScriptedModel {
    let (rng, serial) = (Mutex::new(Rng::with_seed(seed)), AtomicU64::new(0));
    ScriptedModel::from_fn(move |request| {
        assert_valid(&request.prompt);
        let rng = &mut *rng.lock().unwrap();
        let mut script = say("Well");
        for _ in 0..rng.usize(..4) {
            let name = rng.choice(["read", "send", "edit", "ask", "pick", "unknown"]).unwrap();
            script = script
                .call(name, json!({"n": serial.fetch_add(1, Ordering::Relaxed)}))
                .wait(SECOND * rng.u32(..2));
        }
        match rng.u8(..10) {
            0 | 1 => script.fail(error(ErrorKind::Truncated)),
            2 => script.finish(Finish::Length),
            _ => script,
        }
    })
}

async fn play(seed: u64) -> usize {
    let (mut rng, ran, store) =
        (Rng::with_seed(!seed), Ran::default(), Arc::new(MemoryStore::new()));
    let tools = [
        ran.tool("read", 1).read_only(),
        ran.tool("send", 2),
        ran.tool("edit", 1).destructive(),
        ran.tool("ask", 1).destructive().needs_approval(),
        client("pick"),
    ];
    let agent = Agent::builder(model(seed)).tools(tools).max_steps(5).build().unwrap();
    let mut approved = HashSet::new();
    for _ in 0..12 {
        let mut journal = Journal::open(store.clone(), "k").await.unwrap();
        if rng.bool() {
            journal.retry().ok();
        }
        if !journal.runs().last().is_some_and(RunRecord::is_open) || rng.u8(..10) == 0 {
            journal.begin([Message::user("Go")]).unwrap();
        }
        for pending in journal.pending().into_iter().filter(|_| rng.bool()).collect::<Vec<_>>() {
            let answer = match pending.approval {
                None => Answer::Result(ToolOutput::text("picked")),
                Some(_) if rng.bool() => Answer::Deny(None),
                Some(_) => {
                    approved.insert(pending.input.to_string());
                    Answer::Once
                }
            };
            journal.answer(&pending.id, answer).unwrap();
        }
        let mut run = agent.stream(journal);
        let patience = Duration::from_millis(rng.u64(..9000));
        let seen: Vec<_> = run
            .by_ref()
            .take(rng.usize(..60))
            .take_until(tokio::time::sleep(patience))
            .collect()
            .await;
        let result = match (seen.into_iter().next_back(), rng.u8(..3)) {
            (Some(Event::RunEnd(result)), _) => result,
            (_, 0) => continue,
            (_, 1) => run.cancel().await,
            _ => events(run).await.1,
        };
        assert!(
            result.error().is_none_or(|error| error.kind() == ErrorKind::Truncated),
            "{seed}: {result:?}"
        );
        assert_eq!(result.pending().is_empty(), *result.outcome() != Outcome::Suspended, "{seed}");
        assert_eq!(
            Journal::open(store.clone(), "k").await.unwrap().history(),
            result.history(),
            "{seed}"
        );
        if !result.is_open() {
            assert_valid(&result.history());
        }
    }
    let mut once = HashSet::new();
    for (name, input) in ran.0.lock().unwrap().iter().filter(|(name, _)| name != "read") {
        assert!(once.insert(input.to_string()), "{seed}: {name} ran twice");
        assert!(name != "ask" || approved.contains(&input.to_string()), "{seed}: ran unapproved");
    }
    once.len()
}

#[tokio::test(start_paused = true)]
async fn no_mix_of_mishaps_breaks_a_conversation() {
    let mut effects = 0;
    for seed in 0..200 {
        effects += play(seed).await;
    }
    assert!(effects > 200, "only {effects} calls with effects ran, which proves little");
}
