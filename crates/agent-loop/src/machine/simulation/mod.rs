//! Plays the machine against a random world, with no runtime, and crashes it at any point.
//!
//! Set `LARIAT_SEED` to play one conversation again.

mod driver;
mod world;

use std::collections::BTreeMap;

use driver::Driver;
use lariat_provider_core::Role;
use world::World;

use crate::journal::entry::Entry;
use crate::{Answer, Journal, Message, Outcome, RunRecord, ToolOutput};

const RUNS: usize = 100_000;
const RUNS_PER_CONVERSATION: usize = 2;

/// Each call is followed at once by its result, and no result stands alone.
fn assert_valid(messages: &[Message]) {
    let mut open: Vec<&str> = Vec::new();
    for message in messages {
        let results: Vec<_> = message.tool_results().map(|result| &*result.tool_call_id).collect();
        assert_eq!(open, results, "{messages:#?}");
        open = message.tool_calls().map(|call| &*call.tool_call_id).collect();
    }
    assert!(open.is_empty(), "{messages:#?}");
}

/// What a person does between two drivers. Returns the journal with those changes stored.
fn between_drivers(world: &mut World) -> Journal {
    let mut journal = world.reopen();
    if world.chance(2) && journal.retry().is_ok() {
        world.count("retried run");
    }
    let is_open = journal.runs().last().is_some_and(RunRecord::is_open);
    if !is_open || world.chance(30) {
        journal.begin([Message::user("Go")]).unwrap();
    }
    for pending in journal.pending() {
        let answer = match pending.approval {
            _ if world.chance(5) => continue,
            None => Answer::Result(ToolOutput::text("picked")),
            Some(_) => world.answer(&pending),
        };
        world.count(if pending.path.is_empty() { "answer" } else { "answer to a sub-agent" });
        journal.answer(&pending.id, answer).unwrap();
    }
    world.log.clone_from(&journal.entries);
    journal
}

/// The state that a driver ended with must be the one that any reader of the log gets.
fn check_ending(world: &mut World, live: &Journal, outcome: &Outcome) {
    let stored = world.reopen();
    assert_eq!((stored.history(), stored.pending()), (live.history(), live.pending()));
    assert_eq!((stored.cost(), stored.state.prompt(None)), (live.cost(), live.state.prompt(None)));
    let (stored, live) = (stored.runs().last().unwrap(), live.runs().last().unwrap());
    assert_eq!((stored.usage(), stored.approvals().len()), (live.usage(), live.approvals().len()));
    assert_eq!(stored.outcome(), Some(outcome).filter(|outcome| **outcome != Outcome::Paused));
    world.count(match outcome {
        Outcome::Completed => "completed",
        Outcome::Suspended => "suspended",
        Outcome::Paused => "paused",
        Outcome::Stopped { .. } => "stopped",
        Outcome::Cancelled => "cancelled",
        Outcome::Failed { .. } => "failed",
    });
}

/// Plays one conversation, and returns how many runs it had.
fn play(world: &mut World) -> usize {
    let mut runs = 0;
    for _ in 0..200 {
        let mut journal = between_drivers(world);
        match Driver::new(world, &mut journal).run() {
            Some(outcome) => {
                check_ending(world, &journal, &outcome);
                assert_eq!(journal.pending().is_empty(), outcome != Outcome::Suspended);
            }
            None => world.count("crash"),
        }
        let stored = world.reopen();
        if !stored.runs().last().unwrap().is_open() {
            assert_valid(&stored.history());
            assert_valid(&stored.state.prompt(None));
            runs = stored.runs().len();
        }
        if runs >= RUNS_PER_CONVERSATION {
            let steered = world.log.iter().filter(|entry| matches!(entry, Entry::Steered { .. }));
            let is_steering =
                |message: &Message| message.role() == Role::User && message.text() == "Also";
            assert_eq!(
                steered.count(),
                stored.history().iter().filter(|it| is_steering(it)).count()
            );
            return runs;
        }
    }
    panic!("the conversation got nowhere");
}

#[test]
fn no_crash_repeats_an_effect_or_skips_an_approval_or_breaks_a_conversation() {
    if let Ok(seed) = std::env::var("LARIAT_SEED") {
        play(&mut World::new(seed.parse().unwrap()));
        return;
    }
    let share = |half: u64| {
        let (mut seen, mut runs) = (BTreeMap::<&str, usize>::new(), 0);
        for seed in (half..).step_by(2) {
            let mut world = World::new(seed);
            let played =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| play(&mut world)));
            runs += played.unwrap_or_else(|_| panic!("LARIAT_SEED={seed} fails"));
            world.seen.iter().for_each(|what| *seen.entry(what).or_default() += 1);
            if runs >= RUNS / 2 {
                break;
            }
        }
        seen
    };
    let seen = std::thread::scope(|scope| {
        let other = scope.spawn(|| share(1));
        [share(0), other.join().unwrap()]
    });
    // The checks above prove little unless the world reached each of these often.
    for what in [
        "completed",
        "suspended",
        "paused",
        "stopped",
        "cancelled",
        "failed",
        "crash",
        "effect",
        "approved effect",
        "effect in a sub-agent",
        "answer",
        "answer to a sub-agent",
        "resumed sub-agent",
        "summary",
        "left out",
        "steered at the end",
        "retried run",
    ] {
        let times: usize = seen.iter().filter_map(|seen| seen.get(what)).sum();
        assert!(times >= 100, "only {times} times: {what}");
    }
}
