//! A driver whose commands finish in any order, with any outcome, and which may die at any point.

use std::collections::HashMap;

use lariat_provider_core::{Finish, RawToolCall, ReplyBuilder, tokens};
use lariat_tools::ApprovalDetails;
use lariat_tools::table::{Kind, Order, Report, ToolInfo, Work};

use super::assert_valid;
use super::world::World;
use crate::cost::Charge;
use crate::journal::entry::Entry;
use crate::machine::{
    Answered, Command, Effects, Input, MachineTree, Path, Request, Size, SubagentStart,
};
use crate::tools::Effect;
use crate::{
    CallState, Error, ErrorKind, Journal, Message, Outcome, StreamPart, ToolReply, Usage, Usd,
};

const TOOLS: [&str; 8] = ["read", "send", "edit", "ask", "ask", "pick", "unknown", "helper"];
/// At each point where a driver can die, it does one time in this many.
const CRASH_ODDS: u32 = 120;

pub(super) struct Driver<'a> {
    world: &'a mut World,
    journal: &'a mut Journal,
    machines: MachineTree,
    under_way: Vec<(Path, Job)>,
    /// The calls that have been shown, by agent and position.
    calls: HashMap<(Path, usize), Shown>,
}

struct Shown {
    id: String,
    tool: String,
    is_running: bool,
}

enum Job {
    /// Its input is ready. An abort drops it.
    Task(Input),
    Stream(Vec<RawToolCall>),
    Summary,
    Call(usize, Report),
    Signal(Input),
    Adopt(SubagentStart),
}

impl<'a> Driver<'a> {
    pub(super) fn new(world: &'a mut World, journal: &'a mut Journal) -> Self {
        let machines = MachineTree::new(world.rules.clone());
        Self { world, journal, machines, under_way: Vec::new(), calls: HashMap::new() }
    }

    /// The ending, or `None` after a crash.
    pub(super) fn run(mut self) -> Option<Outcome> {
        let mut effects = self.handle(&[], Input::Start { driver: None });
        loop {
            self.store(effects.entries)?;
            let mut is_steered = false;
            for (path, command) in effects.commands {
                self.survive()?;
                match command {
                    Command::End { outcome, entries } if path.is_empty() => {
                        self.maybe_steer();
                        is_steered = outcome == Outcome::Completed
                            && !self.journal.state.progress.inbox.is_empty();
                        if !is_steered {
                            entries
                                .iter()
                                .for_each(|entry| self.journal.state.apply(entry).unwrap());
                            return self.store(entries).map(|()| outcome);
                        }
                        self.world.count("steered at the end");
                    }
                    command => self.start(path, command),
                }
            }
            effects = if is_steered { self.handle(&[], Input::Steered) } else { self.next() };
        }
    }

    fn survive(&mut self) -> Option<()> {
        (!self.world.chance(CRASH_ODDS)).then_some(())
    }

    fn store(&mut self, entries: Vec<Entry>) -> Option<()> {
        if !entries.is_empty() {
            self.survive()?;
            if entries.iter().any(|entry| matches!(entry, Entry::LeftOut(_))) {
                self.world.count("left out");
            }
            self.world.log.extend(entries);
            self.survive()?;
        }
        Some(())
    }

    fn maybe_steer(&mut self) {
        if self.world.chance(40) {
            let steered = Entry::Steered { message: Message::user("Also") };
            self.journal.state.apply(&steered).unwrap();
            self.world.log.push(steered);
        }
    }

    fn handle(&mut self, path: &[String], input: Input) -> Effects {
        self.machines.handle(&mut self.journal.state, path, input).unwrap()
    }

    fn start(&mut self, path: Path, command: Command) {
        let job = match command {
            Command::Emit(_) | Command::ResumeCalls { .. } => return,
            Command::Discover | Command::Sleep(_) => Job::Task(Input::Ready),
            Command::Prepare(_) => {
                self.under_way
                    .retain(|(owner, job)| *owner != path || matches!(job, Job::Signal(_)));
                self.calls.retain(|(owner, _), _| *owner != path);
                Job::Task(Input::Prepared(self.request(&path)))
            }
            Command::Send { .. } => Job::Stream(Vec::new()),
            Command::Summarise(_) => Job::Summary,
            Command::Abort => {
                let is_task = |(owner, job): &mut (Path, Job)| {
                    *owner == path && matches!(job, Job::Task(_) | Job::Stream(_) | Job::Summary)
                };
                let dropped = self.under_way.extract_if(.., is_task).next();
                let Some((_, Job::Stream(_) | Job::Summary)) = dropped else { return };
                Job::Task(Input::Aborted {
                    text: Some(Message::assistant("Half")),
                    charge: Box::default(),
                })
            }
            Command::Call { index, order, .. } => return self.carry_out(path, index, order),
            Command::CheckAnswer(_) => Job::Task(Input::Checked(Ok(()))),
            Command::End { .. } => return self.under_way.retain(|(owner, _)| *owner != path),
        };
        self.under_way.push((path, job));
    }

    fn request(&mut self, path: &Path) -> Request {
        let state = self.journal.state.at(path).unwrap();
        let prompt = state.prompt(state.progress.attempt.without);
        assert_valid(&prompt);
        let size = |context| Size {
            counted: prompt.iter().map(tokens::of_message).sum(),
            context: Some(context),
            answer: None,
            has_files: false,
        };
        Request {
            model: "sim:model".into(),
            size: self.world.context.map(size),
            ..Request::default()
        }
    }

    fn carry_out(&mut self, path: Path, index: usize, order: Order) {
        let key = (path.clone(), index);
        let child = |id: &str| path.iter().cloned().chain([id.to_owned()]).collect::<Path>();
        let job = match order {
            Order::Emit(event) => {
                let (id, tool) = (event.tool_call_id, event.tool_name);
                self.calls.entry(key).or_insert(Shown { id, tool, is_running: false });
                return;
            }
            Order::Remember(..) => return,
            Order::Abort => {
                let Some(call) = self.calls.get(&key).filter(|call| call.tool == "helper") else {
                    return;
                };
                return self
                    .under_way
                    .push((child(&call.id), Job::Signal(Input::Stop(Outcome::Cancelled))));
            }
            Order::Delegate { call_id, .. } => {
                let (path, rules) = (child(&call_id), self.world.rules.clone());
                if self.journal.state.at(&path).is_some() {
                    self.world.count("resumed sub-agent");
                }
                Job::Adopt(SubagentStart { path, index, rules, task: "Help".into() })
            }
            Order::Work(work) => Job::Call(index, self.work(&key, work)),
        };
        self.under_way.push((path, job));
    }

    fn work(&mut self, key: &(Path, usize), work: Work) -> Report {
        let tool = self.calls.get(key).map(|call| call.tool.clone()).unwrap_or_default();
        match work {
            Work::Inspect { rediscover: false, .. } if tool == "unknown" => Report::Missing,
            Work::Inspect { .. } if tool == "unknown" => {
                Report::Ended(CallState::ended(Err("no such tool".into())))
            }
            Work::Inspect { call, .. } => {
                let (effect, kind) = profile(&tool);
                Report::Inspected(
                    ToolInfo { name: tool, namespace: None, effect, kind },
                    Ok(call.input().unwrap().clone()),
                )
            }
            Work::CheckPolicy(_) => Report::PolicyChecked { asks: tool == "ask" },
            Work::Describe { input, .. } => {
                Report::Described(ApprovalDetails::exec(input.to_string()))
            }
            Work::Ask(pending) => {
                Report::Answered(self.world.chance(3).then(|| self.world.answer(&pending)))
            }
            Work::Prepare(_) if self.world.chance(20) => {
                Report::Ended(CallState::ended(Err("no checkpoint".into())))
            }
            Work::Prepare(_) => Report::Prepared,
            Work::AfterHooks { ending, .. } => Report::AfterHooksDone(*ending),
            Work::Run(input) => {
                let is_barrier = |tool: &str| profile(tool).0 == Effect::Destructive;
                let beside =
                    self.calls.iter().filter(|(other, call)| other.0 == key.0 && call.is_running);
                let beside: Vec<_> = beside.map(|(_, call)| &call.tool).collect();
                assert!(beside.len() < self.world.rules.calls.concurrency);
                assert!(
                    beside.iter().all(|other| !is_barrier(other) && !is_barrier(&tool)),
                    "{tool} beside {beside:?}"
                );
                let call = self.calls.get_mut(key).unwrap();
                call.is_running = true;
                if tool != "read" {
                    self.world.act(&tool, &call.id, &input);
                    if !key.0.is_empty() {
                        self.world.count("effect in a sub-agent");
                    }
                }
                Report::Ended(CallState::ended(Ok(ToolReply::text(
                    "x".repeat(self.world.rng.usize(..300)),
                ))))
            }
        }
    }

    /// Lets one of the things that are under way happen, or something from outside.
    fn next(&mut self) -> Effects {
        // A real driver adopts a sub-agent before it polls anything.
        if let Some((_, Job::Adopt(subagent))) =
            self.under_way.extract_if(.., |(_, job)| matches!(job, Job::Adopt(_))).next()
        {
            return self.machines.start_subagent(&mut self.journal.state, subagent).unwrap();
        }
        assert!(!self.under_way.is_empty(), "the machine waits for nothing");
        self.maybe_steer();
        let position = self.world.rng.usize(..self.under_way.len());
        let path = self.under_way[position].0.clone();
        let input = match self.world.rng.u8(..250) {
            0 => return self.handle(&[], Input::Stop(Outcome::Cancelled)),
            1 => Input::Stop(Error::new(ErrorKind::Timeout, "late").into()),
            2 => Input::Pause,
            3 => Input::Call(0, Report::CancelRequested),
            _ => match self.under_way.swap_remove(position).1 {
                Job::Task(input) | Job::Signal(input) => input,
                Job::Stream(calls) => self.stream(&path, calls),
                Job::Summary if self.world.chance(4) => self.failure(),
                Job::Summary => {
                    self.world.count("summary");
                    answered("Summary", Vec::new(), Finish::Stop)
                }
                Job::Call(index, report) => {
                    if let Some(call) = self.calls.get_mut(&(path.clone(), index)) {
                        call.is_running = false;
                    }
                    Input::Call(index, report)
                }
                Job::Adopt(_) => panic!("an adoption was left waiting"),
            },
        };
        self.handle(&path, input)
    }

    fn stream(&mut self, path: &Path, mut calls: Vec<RawToolCall>) -> Input {
        match self.world.rng.u8(..24) {
            0..12 if calls.len() < 3 => {
                let tools = if path.len() < 2 { &TOOLS[..] } else { &TOOLS[..7] };
                let (tool, n) = (self.world.rng.choice(tools).unwrap(), self.world.next_serial());
                let call = RawToolCall::new(format!("c{n}"), *tool, format!(r#"{{"n":{n}}}"#));
                calls.push(call.clone());
                self.under_way.push((path.clone(), Job::Stream(calls)));
                Input::CallArrived(Box::new(call))
            }
            12..16 => self.failure(),
            16 => answered("Cut", calls, Finish::Length),
            17 => answered("", calls, Finish::Stop),
            _ => answered("Well", calls, Finish::Stop),
        }
    }

    fn failure(&mut self) -> Input {
        let kinds = [ErrorKind::Truncated, ErrorKind::InvalidRequest, ErrorKind::ContextOverflow];
        let error = Error::new(self.world.rng.choice(kinds).unwrap(), "broken");
        Input::Failed { error, jitter: 0.5, charge: Box::default() }
    }
}

fn profile(tool: &str) -> (Effect, Kind) {
    match tool {
        "read" => (Effect::ReadOnly, Kind::Function),
        "edit" | "ask" => (Effect::Destructive, Kind::Function),
        "pick" => (Effect::Independent, Kind::Client),
        "helper" => (Effect::Independent, Kind::Agent),
        _ => (Effect::Independent, Kind::Function),
    }
}

fn answered(text: &str, calls: Vec<RawToolCall>, finish: Finish) -> Input {
    let mut reply = ReplyBuilder::default();
    reply.push(&StreamPart::text_delta("0", text));
    calls.into_iter().for_each(|call| reply.push(&StreamPart::ToolCall(call)));
    reply.push(&StreamPart::finish(finish, Usage::new(10, 2)));
    let charge = Charge { usd: Some(Usd::from_cents(1)), estimate: None };
    Input::Answered(Box::new(Answered {
        reply: reply.build().unwrap(),
        charge,
        provider_approvals: Vec::new(),
    }))
}
