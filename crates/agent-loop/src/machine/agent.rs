//! The state machine of one agent.

use std::time::Duration;

use lariat_tools::table::{Action, Table};

use super::compaction::{self, ContextUsage, Plan};
use super::failure::{self, Failure};
use super::protocol::{Answered, Command, Input, Request, StepPlan};
use super::rules::{self, Budget, Rules};
use super::summary::Summary;
use super::{diagnosis, step};
use crate::cost::Charge;
use crate::errors::{damaged, invalid};
use crate::journal::calls::{provider_calls, step_status};
use crate::journal::entry::{Entry, FinishedStep};
use crate::journal::progress::Phase;
use crate::journal::state::State;
use crate::{AttemptKind, Error, ErrorKind, Event, Message, Outcome, StopReason, Usage, Warning};

/// The in-memory state of a run. None of it is stored, so a run must be able to resume without it.
#[derive(Debug)]
pub(super) struct Machine {
    pub(super) rules: Rules,
    /// What this run may spend in all before an agent above it reaches a budget.
    pub(super) inherited: Budget,
    pub(super) has_paused_child: bool,
    activity: Activity,
    /// The outcome that a cancel, a timeout or a hook asked for. The run ends with it once its work
    /// has stopped.
    stop: Option<Outcome>,
    is_pausing: bool,
    /// There is no run: the machine was asked only to compact the conversation.
    only_compacts: bool,
}

/// What the machine waits for.
#[derive(Debug, Default)]
enum Activity {
    #[default]
    Idle,
    Discovering,
    Sleeping,
    Preparing,
    Summarising(Box<Summary>),
    /// A response is streaming, and its read-only calls run meanwhile. Nothing is stored yet.
    Streaming(Request, Table),
    /// The request failed or was aborted, and the calls that it started are being cancelled.
    CancellingCalls(Request, Table, Box<Interruption>),
    /// The calls of a stored step, whose table is in the journal's state.
    Calls,
    /// The answer of a typed run is being validated.
    Checking,
    Ended,
}

/// Why an attempt did not become a step.
#[derive(Debug)]
enum Interruption {
    Failed { error: Error, jitter: f64, charge: Charge },
    Aborted { text: Option<Message>, charge: Charge },
}

/// Handles one input, and collects the entries and commands that result.
struct Transition<'a> {
    machine: &'a mut Machine,
    state: &'a mut State,
    entries: Vec<Entry>,
    commands: Vec<Command>,
}

impl Machine {
    pub(super) fn new(rules: Rules) -> Self {
        Self {
            rules,
            inherited: Budget::default(),
            has_paused_child: false,
            activity: Activity::Idle,
            stop: None,
            is_pausing: false,
            only_compacts: false,
        }
    }

    /// Handles one input. The entries that it returns have already been applied to `state`.
    pub(super) fn handle(
        &mut self,
        state: &mut State,
        input: Input,
    ) -> Result<(Vec<Entry>, Vec<Command>), Error> {
        let mut transition =
            Transition { machine: self, state, entries: Vec::new(), commands: Vec::new() };
        transition.handle_input(input)?;
        transition.settle()?;
        while matches!(transition.machine.activity, Activity::Idle) {
            transition.decide()?;
            transition.settle()?;
        }
        Ok((transition.entries, transition.commands))
    }
}

impl Transition<'_> {
    /// Each arm sets `activity` to what the machine waits for next. An arm that leaves it `Idle`
    /// lets [`decide`](Self::decide) choose.
    fn handle_input(&mut self, input: Input) -> Result<(), Error> {
        match (std::mem::take(&mut self.machine.activity), input) {
            (Activity::Idle, Input::Start { driver }) => {
                self.record(Entry::Claimed {
                    by: driver,
                    typed: self.machine.rules.output.is_some(),
                    unchecked_bytes: self.machine.rules.unchecked_bytes,
                })?;
                self.start(Activity::Discovering, Command::Discover);
            }
            (Activity::Idle, Input::Compact(request)) => {
                self.machine.only_compacts = true;
                let plan = self
                    .context_usage(&request)
                    .and_then(|context_usage| compaction::plan_whole(self.state, &context_usage));
                if let Some(plan) = plan {
                    self.compact(plan, &request)?;
                }
            }
            (Activity::Discovering, Input::Ready) | (Activity::Ended, Input::Steered) => {}
            (Activity::Sleeping, Input::Ready) => self.prepare()?,
            (Activity::Preparing, Input::Prepared(request)) => self.send(request)?,
            (Activity::Streaming(request, mut table), Input::CallArrived(call)) => {
                let actions = table.push((&*call).into());
                self.start(
                    Activity::Streaming(request, table),
                    Command::Emit(Event::ToolCall(call)),
                );
                self.apply_actions(actions);
            }
            (Activity::Streaming(request, table), Input::Answered(answered)) => {
                self.finish_step(request, table, *answered)?
            }
            (Activity::Streaming(request, table), Input::Failed { error, jitter, charge }) => self
                .cancel_calls(
                    request,
                    table,
                    Interruption::Failed { error, jitter, charge: *charge },
                ),
            (Activity::Streaming(request, table), Input::Aborted { text, charge }) => {
                self.cancel_calls(request, table, Interruption::Aborted { text, charge: *charge })
            }
            (Activity::Checking, Input::Checked(Ok(())))
                if self.state.progress.inbox.is_empty() =>
            {
                self.end(Outcome::Completed, None)
            }
            (Activity::Checking, Input::Checked(Ok(()))) => {}
            (Activity::Checking, Input::Checked(Err(problem))) => self.correct(&problem)?,
            (activity, Input::Stop(_)) if self.machine.stop.is_some() => {
                self.machine.activity = activity
            }
            (activity, Input::Stop(outcome)) => self.stop(activity, outcome),
            (activity, Input::Pause) => {
                self.machine.is_pausing = true;
                match activity {
                    Activity::Sleeping => self.commands.push(Command::Abort),
                    activity => self.machine.activity = activity,
                }
            }
            (Activity::Summarising(summary), input) => self.handle_summary_input(summary, input)?,
            (activity, input) => {
                self.machine.activity = activity;
                if let (Input::Call(index, report), Some(table)) = (input, self.table()) {
                    let actions = table.report(index, report);
                    self.apply_actions(actions);
                }
            }
        }
        Ok(())
    }

    /// Moves the run on if no call is in progress: each has finished or is waiting for an answer.
    fn settle(&mut self) -> Result<(), Error> {
        if !self.table().is_some_and(|table| table.is_settled()) {
            return Ok(());
        }
        match std::mem::take(&mut self.machine.activity) {
            Activity::CancellingCalls(request, _, interruption) => match *interruption {
                Interruption::Failed { error, jitter, charge } => {
                    let failure =
                        Failure::of(error, jitter, &request, &self.machine.rules, self.state);
                    self.retract(&request, failure, charge)?;
                }
                Interruption::Aborted { text, charge } => {
                    self.spend(&request.model, AttemptKind::Cancelled, Usage::default(), charge)?;
                    // The person has seen this text, so it stays in the conversation.
                    let outcome = self.machine.stop.clone().unwrap_or(Outcome::Cancelled);
                    self.end(outcome, text.map(|message| Entry::Interrupted { message }));
                }
            },
            _ if self.state.close_calls() => self.notify_of_repetition()?,
            _ if let Some(outcome) = self.machine.stop.clone() => self.end(outcome, None),
            _ if self.machine.has_paused_child => self.end(Outcome::Paused, None),
            _ => self.end(Outcome::Suspended, None),
        }
        Ok(())
    }

    /// Chooses what to do next, from the journal alone.
    fn decide(&mut self) -> Result<(), Error> {
        let (machine, progress) = (&*self.machine, &self.state.progress);
        let outcome = match &progress.phase {
            _ if machine.only_compacts => machine.stop.clone().unwrap_or(Outcome::Completed),
            Phase::Failed(error) => {
                rules::with_earlier_failures(error, &progress.fallback_errors).into()
            }
            Phase::Requested => {
                let message = "the run was interrupted while the model acted, so the outcome is unknown; check what it did before you ask again";
                Error::new(ErrorKind::Truncated, message).with_possible_effects().into()
            }
            Phase::Answered => return self.after_answer(),
            Phase::NeedsStep
                if let Some(reason) =
                    machine.rules.limit_reached(self.state, machine.inherited) =>
            {
                self.stopped_by(reason)?
            }
            _ if let Some(outcome) = &machine.stop => outcome.clone(),
            Phase::NeedsStep if machine.is_pausing => Outcome::Paused,
            Phase::NeedsStep => {
                let wait =
                    machine.rules.retry.capped(Duration::from_millis(progress.attempt.wait_ms));
                if wait.is_zero() {
                    return self.prepare();
                }
                self.start(Activity::Sleeping, Command::Sleep(wait));
                return Ok(());
            }
            Phase::Calls(calls) => {
                let (offered, limits) = (calls.offered.clone(), machine.rules.calls);
                self.start(Activity::Calls, Command::ResumeCalls { offered });
                let actions = self.table().map(|table| table.resume(limits));
                self.apply_actions(actions.unwrap_or_default());
                return Ok(());
            }
        };
        self.end(outcome, None);
        Ok(())
    }

    fn after_answer(&mut self) -> Result<(), Error> {
        let (machine, progress, run) = (&*self.machine, &self.state.progress, self.state.run()?);
        let may_go_on = machine.rules.limit_reached(self.state, machine.inherited).is_none();
        let is_empty_answer =
            run.steps.last().is_some_and(|step| diagnosis::is_empty_answer(&step.message));
        let outcome =
            match run.steps.last().and_then(|step| rules::stop_reason(&step.finish_reason)) {
                Some(reason) => reason.into(),
                None if !progress.inbox.is_empty() => return self.deliver(),
                None if is_empty_answer
                    && machine.rules.retries_empty_answer
                    && !progress.retried_empty_answer
                    && may_go_on =>
                {
                    let text = "Your last answer was empty. Answer now, or call a tool.".to_owned();
                    return self.record(Entry::Instructed { text, after_silence: true });
                }
                None if machine.rules.output.is_none() => Outcome::Completed,
                None if let Some(outcome) = &machine.stop => outcome.clone(),
                None => {
                    self.start(Activity::Checking, Command::CheckAnswer(run.text()));
                    return Ok(());
                }
            };
        self.end(outcome, None);
        Ok(())
    }

    fn stop(&mut self, activity: Activity, outcome: Outcome) {
        self.machine.stop = Some(outcome);
        match activity {
            Activity::Discovering
            | Activity::Sleeping
            | Activity::Preparing
            | Activity::Checking => self.commands.push(Command::Abort),
            Activity::Streaming(..) | Activity::Summarising(_) => {
                self.start(activity, Command::Abort)
            }
            activity => {
                self.machine.activity = activity;
                let actions = self.table().map(Table::cancel);
                self.apply_actions(actions.unwrap_or_default());
            }
        }
    }

    /// How many steering messages can join the conversation now. None can while the provider has
    /// paused its turn, because that turn must be continued first.
    fn deliverable(&self) -> usize {
        let last_step = self.state.runs.last().and_then(|run| run.steps.last());
        let is_mid_turn = last_step.is_some_and(|step| {
            step.finish_reason.paused && step.message.tool_calls().next().is_none()
        });
        if is_mid_turn { 0 } else { self.state.progress.inbox.len() }
    }

    fn deliver(&mut self) -> Result<(), Error> {
        match self.deliverable() {
            0 => Ok(()),
            count => self.record(Entry::Delivered { count }),
        }
    }

    fn prepare(&mut self) -> Result<(), Error> {
        self.deliver()?;
        let (rules, number) = (&self.machine.rules, self.step_number());
        let is_last = rules.answer_on_last_step && number == rules.max_steps;
        let plan = StepPlan { number, model: rules.model(&self.state.progress), is_last };
        self.start(Activity::Preparing, Command::Prepare(plan));
        Ok(())
    }

    /// Sends a prepared request. It is prepared again instead if a steering message has arrived, or
    /// if the prompt must be compacted first.
    fn send(&mut self, request: Request) -> Result<(), Error> {
        if self.deliverable() > 0 {
            return self.prepare();
        }
        if let Some(context_usage) = self.context_usage(&request) {
            if let Some(plan) = compaction::plan(self.state, &context_usage) {
                return self.compact(plan, &request);
            }
            // A size that the user did not set may be wrong, so then the provider decides.
            let is_set = self.machine.rules.compaction.context_tokens.is_some();
            if let Some(overflow) = context_usage.overflow().filter(|_| is_set) {
                self.end(overflow.into(), None);
                return Ok(());
            }
        }
        if request.has_effects {
            self.record(Entry::RequestSent)?;
        }
        let (step, model) = (self.step_number(), request.model.clone());
        self.commands.push(Command::Emit(Event::StepStart { step, model }));
        let table = Table::new(self.machine.rules.calls);
        self.start(Activity::Streaming(request, table), Command::Send { step });
        Ok(())
    }

    fn finish_step(
        &mut self,
        request: Request,
        table: Table,
        answered: Answered,
    ) -> Result<(), Error> {
        if let Some(failure) = Failure::of_blocked_prompt(&answered.reply, &request, self.state) {
            return self.retract(&request, failure, answered.charge);
        }
        let is_blocked = failure::is_blocked(&answered.reply);
        let expects_calls = request.has_tools && !request.asks_for_json;
        let mut step = step::finished(request, answered);
        let mut warnings = Vec::from_iter(diagnosis::no_answer_warning(&step, expects_calls));
        warnings.extend(self.machine.rules.unenforceable_budget(self.machine.inherited, &step));
        if let Some(span) = self.state.progress.attempt.without.filter(|_| !is_blocked) {
            self.record(Entry::LeftOut(span))?;
            warnings.push(Warning::other("the provider refused earlier messages or tool results that were never answered, so the model is no longer sent them; they stay in the history"));
        }
        self.commands.extend(warnings.iter().cloned().map(Event::warning).map(Command::Emit));
        step.warnings.extend(warnings);
        self.store_step(step, table)
    }

    fn store_step(&mut self, step: Box<FinishedStep>, mut table: Table) -> Result<(), Error> {
        let (finish_reason, usage) = (step.finish_reason.clone(), Box::new(step.usage));
        // The calls that ended while the step streamed are stored with it.
        let early: Vec<_> = table
            .rows()
            .filter_map(|row| Some(Entry::call_finished(row.id, row.reply?.clone())))
            .collect();
        let mut actions: Vec<_> = provider_calls(&step).flat_map(|call| table.push(call)).collect();
        actions.extend(table.close(step_status(&finish_reason)));
        self.record(Entry::StepFinished(step))?;
        self.commands.push(Command::Emit(Event::StepEnd { finish_reason, usage }));
        if let Phase::Calls(calls) = &mut self.state.progress.phase {
            (calls.table, self.machine.activity) = (table, Activity::Calls);
            self.entries.extend(early);
            self.apply_actions(actions);
        }
        Ok(())
    }

    fn cancel_calls(&mut self, request: Request, mut table: Table, interruption: Interruption) {
        let actions = table.cancel();
        self.machine.activity = Activity::CancellingCalls(request, table, Box::new(interruption));
        self.apply_actions(actions);
    }

    /// Records a failed attempt and how it will be retried. [`decide`](Self::decide) then starts
    /// the next attempt or fails the run.
    fn retract(
        &mut self,
        request: &Request,
        failure: Failure,
        charge: Charge,
    ) -> Result<(), Error> {
        let Failure { error, next, compaction } = failure;
        let (model, charge) = (request.model.clone(), Box::new(charge));
        self.record(Entry::AttemptFailed { error: error.clone(), next, model, charge })?;
        let retry_in_ms = next.map(|next| next.wait_ms);
        self.commands.push(Command::Emit(Event::StepRetracted { error, retry_in_ms }));
        self.withdraw_partial();
        if let Some(plan) = compaction {
            self.compact(plan, request)?;
        }
        Ok(())
    }

    fn context_usage(&self, request: &Request) -> Option<ContextUsage> {
        Some(ContextUsage::new(self.state, &request.model, request.size?))
    }

    fn compact(&mut self, plan: Plan, request: &Request) -> Result<(), Error> {
        let (model, context) = match &self.machine.rules.compaction.summariser {
            Some(other) => (other.model.clone(), other.context_tokens.or(plan.context_usage.limit)),
            None => (request.model.clone(), plan.context_usage.limit),
        };
        self.summarise(Box::new(Summary::new(plan, model, context)), Duration::ZERO)
    }

    /// Asks for the next piece of a summary, or records the compaction if there is none left.
    fn summarise(&mut self, mut summary: Box<Summary>, wait: Duration) -> Result<(), Error> {
        let is_stopped = self.machine.stop.is_some()
            || (!self.machine.only_compacts
                && self.machine.rules.limit_reached(self.state, self.machine.inherited).is_some());
        match summary.next_request(wait) {
            Some(_) if is_stopped => {}
            Some(request) => {
                self.start(Activity::Summarising(summary), Command::Summarise(request))
            }
            None => {
                if summary.was_cut {
                    self.warn(
                        "the summary reached the model's output limit, so it may lack its end",
                    );
                }
                self.record_compaction(summary.plan)?;
            }
        }
        Ok(())
    }

    fn handle_summary_input(
        &mut self,
        mut summary: Box<Summary>,
        input: Input,
    ) -> Result<(), Error> {
        let (usage, charge, failure) = match input {
            Input::Answered(answered) => (
                answered.reply.usage,
                answered.charge,
                summary.take_reply(&answered.reply).err().map(|error| (error, 0.0)),
            ),
            Input::Failed { error, jitter, charge } => {
                (error.usage(), *charge, Some((error, jitter)))
            }
            Input::Aborted { charge, .. } => {
                return self.spend(&summary.model, AttemptKind::Summary, Usage::default(), *charge);
            }
            _ => {
                self.machine.activity = Activity::Summarising(summary);
                return Ok(());
            }
        };
        self.spend(&summary.model, AttemptKind::Summary, usage, charge)?;
        let Some((error, jitter)) = failure else {
            return self.summarise(summary, Duration::ZERO);
        };
        if let Some(wait) = summary.after_failure(&error, &self.machine.rules.retry, jitter) {
            return self.summarise(summary, wait);
        }
        // A manual compaction can be tried again, so fail it instead of dropping messages.
        if self.machine.only_compacts {
            self.machine.stop = Some(error.into());
            return Ok(());
        }
        let warning = format!(
            "the {} oldest messages were dropped from the prompt with no summary, which failed: {error}",
            summary.left()
        );
        self.warn(warning);
        summary.plan.compaction.drops_messages = true;
        self.record_compaction(summary.plan)
    }

    fn record_compaction(&mut self, plan: Plan) -> Result<(), Error> {
        let event = plan.event(&self.state.view.compaction);
        let entry = self
            .state
            .compacted(plan.compaction)
            .ok_or_else(|| invalid("the journal has no run"))?;
        self.record(entry)?;
        self.commands.push(Command::Emit(event));
        Ok(())
    }

    /// Tells the model why its answer does not have the wanted type, while it has tries left.
    fn correct(&mut self, problem: &str) -> Result<(), Error> {
        self.withdraw_partial();
        match self.machine.rules.correction(&self.state.progress, problem) {
            Ok(text) => return self.record(Entry::Corrected { message: Message::user(text) }),
            Err(error) => self.end(error.into(), None),
        }
        Ok(())
    }

    /// Withdraws the partial object of a typed run. The driver emits the event only if it has
    /// emitted an object.
    fn withdraw_partial(&mut self) {
        if self.machine.rules.output.is_some() {
            self.commands
                .push(Command::Emit(Event::PartialObject { value: serde_json::Value::Null }));
        }
    }

    fn notify_of_repetition(&mut self) -> Result<(), Error> {
        let goes_on =
            matches!(self.state.progress.phase, Phase::NeedsStep) && self.machine.stop.is_none();
        let Some(tool) = self.repeated_call()?.filter(|_| goes_on) else {
            return Ok(());
        };
        let text = format!(
            "You have now called {tool} at least three times with the same arguments and got the same result. Calling it so again will not help. Use what you have, try something else, or say what blocks you."
        );
        self.record(Entry::Instructed { text, after_silence: false })
    }

    fn stopped_by(&self, reason: StopReason) -> Result<Outcome, Error> {
        let repeated = self.repeated_call()?.filter(|_| reason == StopReason::StepLimit);
        let details = repeated.map(|tool| format!("it reached its step limit while the model repeated the same call to {tool}, with the same result; change the prompt or the tool, since more steps will not help"));
        Ok(Outcome::Stopped { reason, details })
    }

    fn repeated_call(&self) -> Result<Option<&str>, Error> {
        let run = self.state.run()?;
        Ok(self.machine.rules.notices_repetition.then(|| diagnosis::repeated_call(run)).flatten())
    }

    /// Turns a call table's actions into entries and commands. The table's own state is already up
    /// to date, so the entries are not applied to it again.
    fn apply_actions(&mut self, actions: Vec<Action>) {
        let is_stored = matches!(self.machine.activity, Activity::Calls);
        let quietly = matches!(&self.machine.activity, Activity::CancellingCalls(.., interruption) if matches!(**interruption, Interruption::Failed { .. }));
        for next in actions {
            match next {
                Action::Order(index, order) => {
                    self.commands.push(Command::Call { index, order, quietly })
                }
                Action::Fact(fact) if is_stored => {
                    let entry = fact.into();
                    self.state.account(&[], &entry);
                    self.entries.push(entry);
                }
                Action::Fact(_) => {}
            }
        }
    }

    fn table(&mut self) -> Option<&mut Table> {
        match (&mut self.machine.activity, &mut self.state.progress.phase) {
            (Activity::Streaming(_, table) | Activity::CancellingCalls(_, table, _), _) => {
                Some(table)
            }
            (Activity::Calls, Phase::Calls(calls)) => Some(&mut calls.table),
            _ => None,
        }
    }

    fn step_number(&self) -> usize {
        self.state.runs.last().map_or(0, |run| run.steps.len()) + 1
    }

    fn start(&mut self, activity: Activity, command: Command) {
        self.machine.activity = activity;
        self.commands.push(command);
    }

    fn warn(&mut self, message: impl Into<String>) {
        self.commands.push(Command::Emit(Event::warning(Warning::other(message))));
    }

    fn spend(
        &mut self,
        model: &str,
        kind: AttemptKind,
        usage: Usage,
        charge: Charge,
    ) -> Result<(), Error> {
        self.record(Entry::Spent {
            model: model.to_owned(),
            kind,
            usage: Box::new(usage),
            charge: Box::new(charge),
        })
    }

    fn record(&mut self, entry: Entry) -> Result<(), Error> {
        self.state.apply(&entry).map_err(damaged)?;
        self.entries.push(entry);
        Ok(())
    }

    /// Ends the run. The final entries are not applied here, because a steering message may still
    /// be stored before them.
    fn end(&mut self, outcome: Outcome, last: Option<Entry>) {
        let entries = match outcome == Outcome::Paused || self.machine.only_compacts {
            true => Vec::new(),
            false => last.into_iter().chain(self.state.ending(outcome.clone())).collect(),
        };
        self.start(Activity::Ended, Command::End { outcome, entries });
    }
}
