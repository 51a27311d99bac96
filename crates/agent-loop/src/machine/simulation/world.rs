//! Everything that outlives a crash: the stored log, the effects, and what people approved.

use std::collections::HashSet;

use fastrand::Rng;
use lariat_tools::table::Limits;
use serde_json::{Value, json};

use crate::journal::entry::Entry;
use crate::machine::Rules;
use crate::{Answer, Journal, Pending, Retry};

pub(super) struct World {
    pub(super) rng: Rng,
    pub(super) log: Vec<Entry>,
    pub(super) rules: Rules,
    /// The size of the model's context, if the agent compacts.
    pub(super) context: Option<u64>,
    /// Every call has a number of its own as its arguments.
    serial: u64,
    effects: HashSet<u64>,
    approved: HashSet<u64>,
    pub(super) seen: Vec<&'static str>,
}

impl World {
    pub(super) fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let rules = Rules {
            max_steps: rng.usize(2..4),
            token_budget: (rng.u8(..4) == 0).then_some(30),
            retry: Retry::times(rng.u32(..2)),
            fallbacks: rng.usize(..2),
            calls: Limits { concurrency: rng.usize(1..3), has_hooks: rng.bool() },
            notices_repetition: rng.bool(),
            retries_empty_answer: rng.bool(),
            ..Rules::default()
        };
        let context = (rng.u8(..3) == 0).then_some(120);
        Self {
            rng,
            log: Vec::new(),
            rules,
            context,
            serial: 0,
            effects: HashSet::new(),
            approved: HashSet::new(),
            seen: Vec::new(),
        }
    }

    /// True one time in `odds`.
    pub(super) fn chance(&mut self, odds: u32) -> bool {
        self.rng.u32(..odds) == 0
    }

    pub(super) fn count(&mut self, what: &'static str) {
        self.seen.push(what);
    }

    pub(super) fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The journal as a new process reads it. Now and then it goes through JSON, which is slow.
    pub(super) fn reopen(&mut self) -> Journal {
        let mut journal = Journal::new();
        self.log.iter().for_each(|entry| journal.record(entry.clone()).unwrap());
        if self.chance(100) {
            Journal::from_json(&journal.to_json().unwrap()).unwrap()
        } else {
            journal
        }
    }

    pub(super) fn answer(&mut self, pending: &Pending) -> Answer {
        match self.rng.u8(..5) {
            0 => Answer::Deny(None),
            1 => Answer::Modify(json!(self.next_serial())),
            _ => {
                self.approved.insert(serial_of(&pending.input));
                Answer::Once
            }
        }
    }

    /// A tool with effects runs for the call `call_id`.
    pub(super) fn act(&mut self, tool: &str, call_id: &str, input: &Value) {
        let is_intent =
            |entry: &Entry| matches!(entry, Entry::CallStarted { call_id: id } if id == call_id);
        let intents = self.log.iter().filter(|entry| match entry {
            Entry::Child { entry, .. } => is_intent(entry),
            entry => is_intent(entry),
        });
        assert_eq!(intents.count(), 1, "{call_id} ran without its intent stored once");
        assert!(self.effects.insert(serial_of(input)), "{call_id} ran twice");
        self.count("effect");
        if tool == "ask" {
            assert!(self.approved.contains(&serial_of(input)), "{call_id} ran unapproved");
            self.count("approved effect");
        }
    }
}

fn serial_of(input: &Value) -> u64 {
    input.as_u64().or(input["n"].as_u64()).unwrap()
}
