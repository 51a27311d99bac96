//! Every decision of a run: what to send, which calls start, when to retry, suspend and end.
//!
//! The machine has no I/O, clock, randomness or user code. It takes one [`Input`] at a time, and
//! returns the entries to store and the commands to run after that.

mod protocol;
mod rules;

use std::time::Duration;

use lariat_provider_core::{RawToolCall, Reply};
use lariat_tools::table::{Fact, Move, Table};
pub(crate) use protocol::{Command, Input, Request, StepPlan};
pub(crate) use rules::{OutputRules, Rules};

use crate::errors::damaged;
use crate::journal::calls::gate_after;
use crate::journal::entry::{Entry, FinishedStep};
use crate::journal::progress::Phase;
use crate::journal::state::State;
use crate::{Error, ErrorKind, Event, Message, Outcome};

/// What a driver knows of a run beyond its journal. A crash may lose all of it.
#[derive(Debug)]
pub(crate) struct Machine {
    rules: Rules,
    doing: Doing,
    /// The ending that was asked for. The run reaches it once its work has stopped.
    stop: Option<Outcome>,
}

/// What the machine waits for.
#[derive(Debug, Default)]
enum Doing {
    #[default]
    Nothing,
    Discovering,
    Sleeping,
    Preparing,
    /// An attempt streams, and its read-only calls run beside it. None of it is stored yet.
    Streaming(Request, Table),
    /// The attempt is over without a step, and its calls are being stopped.
    Unwinding(Table, Broken),
    /// The calls of a stored step, whose table is in the journal's state.
    Calls,
    Checking,
    Ended,
}

#[derive(Debug)]
enum Broken {
    Failed { error: Error, jitter: f64 },
    Aborted(Option<Message>),
}

/// The handling of one input.
struct Turn<'a> {
    machine: &'a mut Machine,
    state: &'a mut State,
    entries: Vec<Entry>,
    commands: Vec<Command>,
}

impl Machine {
    pub(crate) fn new(rules: Rules) -> Self {
        Self { rules, doing: Doing::Nothing, stop: None }
    }

    /// Takes in one input. The entries that it returns are already folded into `state`.
    pub(crate) fn handle(
        &mut self,
        state: &mut State,
        input: Input,
    ) -> Result<(Vec<Entry>, Vec<Command>), Error> {
        let mut turn = Turn { machine: self, state, entries: Vec::new(), commands: Vec::new() };
        turn.take_in(input)?;
        turn.settle()?;
        while matches!(turn.machine.doing, Doing::Nothing) {
            turn.decide()?;
            turn.settle()?;
        }
        Ok((turn.entries, turn.commands))
    }
}

impl Turn<'_> {
    fn take_in(&mut self, input: Input) -> Result<(), Error> {
        match (std::mem::take(&mut self.machine.doing), input) {
            (Doing::Nothing, Input::Start) => {
                self.record(Entry::Claimed)?;
                self.start(Doing::Discovering, Command::Discover);
            }
            (Doing::Discovering, Input::Ready) => {}
            (Doing::Sleeping, Input::Ready) => self.prepare(),
            (Doing::Preparing, Input::Prepared(request)) => self.send(request)?,
            (Doing::Streaming(request, mut table), Input::CallArrived(call)) => {
                let moves = table.push((&*call).into());
                self.commands.push(Command::Emit(Event::ToolCall(call)));
                self.machine.doing = Doing::Streaming(request, table);
                self.make(moves);
            }
            (Doing::Streaming(request, table), Input::Replied(reply)) => {
                self.finish_step(request, table, *reply)?
            }
            (Doing::Streaming(_, table), Input::Failed { error, jitter }) => {
                self.unwind(table, Broken::Failed { error, jitter })
            }
            (Doing::Streaming(_, table), Input::Aborted(text)) => {
                self.unwind(table, Broken::Aborted(text))
            }
            (Doing::Checking, Input::Checked(Ok(()))) => self.end(Outcome::Completed, None),
            (Doing::Checking, Input::Checked(Err(problem))) => self.correct(&problem)?,
            (doing, Input::Stop(outcome)) => self.stop(doing, outcome),
            (doing, input) => {
                self.machine.doing = doing;
                if let (Input::Call(index, report), Some(table)) = (input, self.table()) {
                    let moves = table.report(index, report);
                    self.make(moves);
                }
            }
        }
        Ok(())
    }

    /// Goes on once the calls have come to rest.
    fn settle(&mut self) -> Result<(), Error> {
        if !self.table().is_some_and(|table| table.is_settled()) {
            return Ok(());
        }
        match std::mem::take(&mut self.machine.doing) {
            Doing::Unwinding(_, Broken::Failed { error, jitter }) => {
                let next = self.machine.rules.after_failure(&self.state.progress, &error, jitter);
                self.record(Entry::AttemptFailed { error: error.clone(), next })?;
                let retry_in_ms = next.map(|next| next.wait_ms);
                self.commands.push(Command::Emit(Event::StepRetracted { error, retry_in_ms }));
            }
            // The person has seen this text, so it stays in the conversation.
            Doing::Unwinding(_, Broken::Aborted(text)) => {
                let outcome = self.machine.stop.clone().unwrap_or(Outcome::Cancelled);
                self.end(outcome, text.map(|message| Entry::Interrupted { message }));
            }
            _ if self.state.close_calls() => {}
            _ => self.end(self.machine.stop.clone().unwrap_or(Outcome::Suspended), None),
        }
        Ok(())
    }

    /// Chooses what to do next, from the journal alone.
    fn decide(&mut self) -> Result<(), Error> {
        let (rules, progress) = (&self.machine.rules, &self.state.progress);
        let run = self.state.run()?;
        let outcome = match &progress.phase {
            Phase::Failed(error) => rules::with_earlier_failures(error, &progress.given_up).into(),
            Phase::Requested => {
                let message = "the run was interrupted while the model acted, so the outcome is unknown; check what it did before you ask again";
                Error::new(ErrorKind::Truncated, message).with_possible_effects().into()
            }
            Phase::Answered => {
                match run.steps.last().and_then(|step| rules::stop_reason(&step.finish_reason)) {
                    Some(reason) => reason.into(),
                    None if rules.output.is_none() => Outcome::Completed,
                    None if let Some(outcome) = &self.machine.stop => outcome.clone(),
                    None => {
                        self.start(Doing::Checking, Command::CheckAnswer(run.text()));
                        return Ok(());
                    }
                }
            }
            Phase::NeedsStep if let Some(reason) = rules.limit_reached(run) => reason.into(),
            _ if let Some(outcome) = &self.machine.stop => outcome.clone(),
            Phase::NeedsStep => {
                match rules.retry.capped(Duration::from_millis(progress.attempt.wait_ms)) {
                    Duration::ZERO => self.prepare(),
                    wait => self.start(Doing::Sleeping, Command::Sleep(wait)),
                }
                return Ok(());
            }
            Phase::Calls(calls) => {
                let (offered, limits) = (calls.offered.clone(), rules.calls);
                self.start(Doing::Calls, Command::ResumeCalls { offered });
                let moves = self.table().map(|table| table.resume(limits));
                self.make(moves.unwrap_or_default());
                return Ok(());
            }
        };
        self.end(outcome, None);
        Ok(())
    }

    fn stop(&mut self, doing: Doing, outcome: Outcome) {
        self.machine.stop.get_or_insert(outcome);
        match doing {
            Doing::Discovering | Doing::Sleeping | Doing::Preparing | Doing::Checking => {
                self.commands.push(Command::Abort)
            }
            Doing::Streaming(..) => self.start(doing, Command::Abort),
            doing => {
                self.machine.doing = doing;
                let moves = self.table().map(Table::cancel);
                self.make(moves.unwrap_or_default());
            }
        }
    }

    fn prepare(&mut self) {
        let (rules, number) = (&self.machine.rules, self.step_number());
        let is_last = rules.answer_on_last_step && number == rules.max_steps;
        let plan = StepPlan { number, model: rules.model(&self.state.progress), is_last };
        self.start(Doing::Preparing, Command::Prepare(plan));
    }

    fn send(&mut self, request: Request) -> Result<(), Error> {
        if request.has_effects {
            self.record(Entry::RequestSent)?;
        }
        let (step, model) = (self.step_number(), request.model.clone());
        self.commands.push(Command::Emit(Event::StepStart { step, model }));
        let table = Table::new(self.machine.rules.calls);
        self.start(Doing::Streaming(request, table), Command::Send { step });
        Ok(())
    }

    fn finish_step(&mut self, request: Request, table: Table, reply: Reply) -> Result<(), Error> {
        let (finish_reason, usage) = (reply.finish_reason.clone(), Box::new(reply.usage));
        let gate = gate_after(&finish_reason);
        let is_malformed = |call: &RawToolCall| {
            call.incomplete || !call.parse_input().is_ok_and(|input| input.is_object())
        };
        self.record(Entry::StepFinished(Box::new(FinishedStep {
            model: request.model,
            message: reply.message,
            finish_reason: reply.finish_reason,
            usage: reply.usage,
            sources: reply.sources,
            warnings: reply.warnings,
            malformed: reply.tool_calls.into_iter().filter(is_malformed).collect(),
            offered: request.offered,
            asked_for_json: request.asks_for_json,
        })))?;
        self.commands.push(Command::Emit(Event::StepEnd { finish_reason, usage }));
        if let Phase::Calls(calls) = &mut self.state.progress.phase {
            // The calls that ended while the step streamed are stored with it.
            let early = table
                .rows()
                .filter_map(|row| Some(Entry::call_finished(row.id, row.reply?.clone())));
            self.entries.extend(early);
            calls.table = table;
            let moves = calls.table.close(gate);
            self.machine.doing = Doing::Calls;
            self.make(moves);
        }
        Ok(())
    }

    fn unwind(&mut self, mut table: Table, broken: Broken) {
        let moves = table.cancel();
        self.machine.doing = Doing::Unwinding(table, broken);
        self.make(moves);
    }

    /// Tells the model why its answer does not have the wanted type, while it has tries left.
    fn correct(&mut self, problem: &str) -> Result<(), Error> {
        let (Some(output), progress) = (&self.machine.rules.output, &self.state.progress) else {
            return Ok(());
        };
        let text = match progress.asked_for_json {
            false => output.instruction.clone(),
            true if progress.bad_answers < output.corrections => {
                format!("That answer cannot be used: {problem}. {}", output.instruction)
            }
            true => {
                let message = format!(
                    "the model's answer does not have the wanted type: {problem}; allow more tries, or use a stronger model"
                );
                self.end(Error::new(ErrorKind::InvalidOutput, message).into(), None);
                return Ok(());
            }
        };
        self.record(Entry::Corrected { message: Message::user(text) })
    }

    /// Turns a table's moves into entries and commands. The table has already made them.
    fn make(&mut self, moves: Vec<Move>) {
        let is_stored = matches!(self.machine.doing, Doing::Calls);
        let quietly = matches!(self.machine.doing, Doing::Unwinding(_, Broken::Failed { .. }));
        for next in moves {
            match next {
                Move::Order(index, order) => {
                    self.commands.push(Command::Call { index, order, quietly })
                }
                Move::Fact(fact) if is_stored => {
                    if let Fact::Asked(pending) = &fact {
                        self.state.list_approval(pending);
                    }
                    self.entries.push(fact.into());
                }
                Move::Fact(_) => {}
            }
        }
    }

    fn table(&mut self) -> Option<&mut Table> {
        match (&mut self.machine.doing, &mut self.state.progress.phase) {
            (Doing::Streaming(_, table) | Doing::Unwinding(table, _), _) => Some(table),
            (Doing::Calls, Phase::Calls(calls)) => Some(&mut calls.table),
            _ => None,
        }
    }

    fn step_number(&self) -> usize {
        self.state.runs.last().map_or(0, |run| run.steps.len()) + 1
    }

    fn start(&mut self, doing: Doing, command: Command) {
        self.machine.doing = doing;
        self.commands.push(command);
    }

    fn record(&mut self, entry: Entry) -> Result<(), Error> {
        self.state.apply(&entry).map_err(damaged)?;
        self.entries.push(entry);
        Ok(())
    }

    fn end(&mut self, outcome: Outcome, last: Option<Entry>) {
        let entries = last.into_iter().chain(self.state.ending(outcome.clone())).collect();
        self.start(Doing::Ended, Command::End { outcome, entries });
    }
}
