//! Replays entries to build the state of a conversation. There is no I/O, clock or randomness here.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use lariat_provider_core::{Content, Role};
use lariat_tools::table::Table;

use super::entry::{Entry, Window};
use super::progress::{InvalidEntry, Phase, Progress};
use super::record::RunStart;
use super::view::{Compaction, Span, View, holds_approval};
use crate::errors::invalid;
use crate::{
    ApprovalRecord, AttemptRecord, Cost, Error, ErrorKind, Message, Outcome, Pending, RunRecord,
    ToolReply,
};

/// The deepest that sub-agents may nest.
pub(crate) const MAX_DEPTH: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    pub(crate) runs: Vec<RunRecord>,
    /// How many messages came before the first of `runs`. It is 0 unless only the recent part of a
    /// stored conversation was opened.
    pub(crate) unread: usize,
    /// Every call id used so far. Rewound runs are included, so that an old answer can never match
    /// a new call.
    pub(crate) call_ids: HashSet<String>,
    pub(crate) progress: Progress,
    pub(crate) view: View,
    /// The view from before a compaction that dropped messages because its summary failed. It is
    /// restored if the run ends without another step, so that a model's outage does not lose
    /// context for good.
    pub(super) view_before_drop: Option<View>,
    /// The conversation's total cost, including rewound runs.
    pub(crate) cost: Cost,
    /// The sub-agents of the open calls, by call id. Each is a conversation of one run.
    pub(crate) children: BTreeMap<String, State>,
}

/// A request that waits for an answer, here or in a sub-agent.
pub(crate) struct Waiting {
    /// The ids of the calls that lead to the agent that asked.
    pub(crate) path: Vec<String>,
    /// Its id for that agent.
    pub(crate) own_id: String,
    pub(crate) pending: Pending,
}

impl State {
    /// The state just before the run that `window` names.
    pub(super) fn before(window: &Window) -> Self {
        Self { unread: window.messages, cost: Cost(window.cost), ..Self::default() }
    }

    pub(crate) fn open_run(&self) -> Option<&RunRecord> {
        self.runs.last().filter(|run| run.is_open())
    }

    /// The last run, for code that cannot go on without one.
    pub(crate) fn run(&self) -> Result<&RunRecord, Error> {
        self.runs.last().ok_or_else(|| invalid("the journal has no run"))
    }

    /// Whether the last run failed in a request that is safe to send again.
    pub(crate) fn can_reopen(&self) -> bool {
        let outcome = self.runs.last().and_then(RunRecord::outcome);
        matches!(outcome, Some(Outcome::Failed { .. }))
            && matches!(&self.progress.phase, Phase::Failed(error) if !error.may_have_effects())
    }

    /// The state of the sub-agent that these calls lead to.
    pub(crate) fn at(&self, path: &[String]) -> Option<&Self> {
        path.iter().try_fold(self, |state, call_id| state.children.get(call_id))
    }

    pub(crate) fn at_mut(&mut self, path: &[String]) -> Option<&mut Self> {
        path.iter().try_fold(self, |state, call_id| state.children.get_mut(call_id))
    }

    pub(crate) fn table(&self) -> Option<&Table> {
        match &self.progress.phase {
            Phase::Calls(calls) => Some(&calls.table),
            _ => None,
        }
    }

    /// The unanswered requests, in the order of the calls.
    pub(crate) fn waiting(&self) -> Vec<Waiting> {
        let mut all = Vec::new();
        for row in self.table().into_iter().flat_map(Table::rows).filter(|row| row.reply.is_none())
        {
            all.extend(row.pending.map(|pending| Waiting {
                path: Vec::new(),
                own_id: pending.id.clone(),
                pending: pending.clone(),
            }));
            for mut inner in self.children.get(row.id).map(Self::waiting).unwrap_or_default() {
                inner.path.insert(0, row.id.to_owned());
                inner.pending = nested_under(inner.pending, row.id, row.name);
                all.push(inner);
            }
        }
        all
    }

    pub(crate) fn message_count(&self) -> usize {
        self.runs
            .last()
            .map_or(self.unread, |run| run.start.messages + run.input.len() + run.messages.len())
    }

    /// The history from the message at `from` on, each with its position.
    pub(crate) fn messages_from(&self, from: usize) -> impl Iterator<Item = (usize, &Message)> {
        let runs = self.runs.iter().skip(self.run_holding(from));
        let all =
            runs.flat_map(|run| (run.start.messages..).zip(run.input.iter().chain(&run.messages)));
        all.skip_while(move |(position, _)| *position < from)
    }

    /// What the model is sent, with `without` left out as well.
    pub(crate) fn prompt(&self, without: Option<Span>) -> Vec<Message> {
        let mut view = self.view.clone();
        view.left_out.extend(without);
        view.prompt(self.messages_from(view.compaction.from))
    }

    /// The entry for a compaction. It says where a reader can start, which is the run that holds
    /// the first message still sent.
    pub(crate) fn compacted(&self, compaction: Compaction) -> Option<Entry> {
        let run = self.runs.get(self.run_holding(compaction.from))?;
        let window =
            Window { run_id: run.id.clone(), messages: run.start.messages, cost: run.start.cost.0 };
        Some(Entry::Compacted { compaction: Box::new(compaction), window })
    }

    /// Moves past the step's calls if each has its result, and says whether it did.
    pub(crate) fn close_calls(&mut self) -> bool {
        let closed = self.runs.last_mut().is_some_and(|run| self.progress.close_calls(run));
        if closed {
            self.children.clear();
        }
        closed
    }

    /// The entries that end the open run, with a result for every call.
    pub(crate) fn ending(&self, outcome: Outcome) -> Vec<Entry> {
        let open = self
            .table()
            .filter(|_| outcome != Outcome::Suspended)
            .into_iter()
            .flat_map(|table| table.abandon(self.progress.unchecked_bytes));
        let results = open.map(|(id, output)| {
            let mut reply = ToolReply::new(output);
            let child = self.children.get(id).and_then(|child| child.runs.last());
            reply.artifacts.extend(child.into_iter().flat_map(|run| run.artifacts.iter().cloned()));
            Entry::call_finished(id, reply)
        });
        results.chain([Entry::Ended(outcome.clone())]).collect()
    }

    /// Applies one entry. An entry that is not valid here has no visible effect.
    pub(crate) fn apply(&mut self, entry: &Entry) -> Result<(), InvalidEntry> {
        match entry {
            Entry::Child { path, entry } => self.apply_below(path, entry),
            _ => self.apply_here(entry).map(|()| self.account(&[], entry)),
        }
    }

    /// Adds an entry's cost, approval request or answer to this agent's run. If a sub-agent at
    /// `path` wrote the entry, it is also added to the sub-agents in between, but not to the
    /// writer.
    pub(crate) fn account(&mut self, path: &[String], entry: &Entry) {
        if let Some(attempt) = entry.attempt() {
            self.charge(attempt);
        }
        match entry {
            Entry::Asked { pending } if pending.approval.is_some() => {
                let request = self.with_full_path(path, (**pending).clone());
                if let Some(run) = self.runs.last_mut()
                    && !run.approvals.iter().rev().any(|asked| asked.request.id == request.id)
                {
                    run.approvals.push(ApprovalRecord { request, answer: None });
                }
            }
            Entry::Answered { id, answer } => {
                let id = full_id(path, id);
                let mut approvals =
                    self.runs.last_mut().into_iter().flat_map(|run| &mut run.approvals);
                if let Some(asked) = approvals.rfind(|asked| asked.request.id == id) {
                    asked.answer = Some(answer.clone());
                }
            }
            _ => {}
        }
        if let [call_id, rest @ ..] = path
            && let Some(child) = self.children.get_mut(call_id).filter(|_| !rest.is_empty())
        {
            child.account(rest, entry);
        }
    }

    fn apply_below(&mut self, path: &[String], entry: &Entry) -> Result<(), InvalidEntry> {
        let (call_id, above) =
            path.split_last().filter(|_| path.len() <= MAX_DEPTH).ok_or("its path is not valid")?;
        self.open_run().ok_or("no run is open")?;
        let parent = self.at_mut(above).ok_or("there is no such sub-agent")?;
        match entry {
            Entry::Child { .. } | Entry::Rewound { .. } => {
                return Err("a sub-agent has no such entry");
            }
            Entry::Began { .. } if parent.children.contains_key(call_id) => {
                return Err("the sub-agent has begun already");
            }
            Entry::Began { .. } => {
                parent
                    .progress
                    .table()?
                    .delegate(call_id)
                    .then_some(())
                    .ok_or("there is no such open call")?;
                parent.children.insert(call_id.clone(), Self::default());
            }
            _ => {}
        }
        parent.children.get_mut(call_id).ok_or("there is no such sub-agent")?.apply(entry)?;
        self.account(path, entry);
        Ok(())
    }

    fn apply_here(&mut self, entry: &Entry) -> Result<(), InvalidEntry> {
        if !entry.may_come_between_calls() {
            self.close_calls();
        }
        match entry {
            Entry::Began { .. } | Entry::Rewound { .. } if self.open_run().is_some() => {
                return Err("the run before it has not ended");
            }
            Entry::Began { run_id, messages } => {
                messages.iter().for_each(|message| self.remember_ids(message));
                let start = RunStart {
                    messages: self.message_count(),
                    cost: self.cost,
                    view: self.view.clone(),
                };
                // Most journals have one run, and a first push would make room for four.
                if self.runs.is_empty() {
                    self.runs.reserve_exact(1);
                }
                self.runs.push(RunRecord {
                    id: run_id.clone(),
                    input: messages.clone(),
                    start,
                    ..RunRecord::default()
                });
                self.progress =
                    Progress { measured: self.progress.measured, ..Progress::default() };
                self.expire_approvals();
            }
            Entry::Rewound { run_id } => {
                let position = self
                    .runs
                    .iter()
                    .rposition(|run| run.id == *run_id)
                    .ok_or("there is no such run")?;
                self.view = self
                    .runs
                    .drain(position..)
                    .next()
                    .map(|run| run.start.view)
                    .unwrap_or_default();
                self.progress = Progress::default();
            }
            Entry::Reopened => {
                let can_reopen = self.can_reopen();
                self.runs.last_mut().filter(|_| can_reopen).ok_or("no step has failed")?.outcome =
                    None;
                self.progress.start_over();
            }
            Entry::Noted { key, value } => {
                self.runs
                    .last_mut()
                    .ok_or("there is no run")?
                    .notes
                    .insert(key.clone(), value.clone());
            }
            Entry::Spent { .. } if self.runs.is_empty() => return Err("there is no run"),
            Entry::Spent { .. } => {}
            Entry::Compacted { compaction, .. } => self.compact(compaction)?,
            Entry::LeftOut(span) => self.view.left_out.push(*span),
            _ => {
                let run =
                    self.runs.last_mut().filter(|run| run.is_open()).ok_or("no run is open")?;
                self.progress.apply(run, entry)?;
                match entry {
                    Entry::StepFinished(step) => {
                        self.remember_ids(&step.message);
                        self.view_before_drop = None;
                    }
                    Entry::Ended(outcome) if *outcome != Outcome::Suspended => {
                        self.undo_failed_compaction(outcome)
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn compact(&mut self, compaction: &Compaction) -> Result<(), InvalidEntry> {
        let first = self.messages_from(compaction.from).next();
        if self.table().is_some()
            || compaction.from > self.message_count()
            || first.is_some_and(|(_, first)| first.role() == Role::Tool)
        {
            return Err("it would separate a call from its result");
        }
        if compaction.drops_messages {
            self.view_before_drop.get_or_insert_with(|| self.view.clone());
        }
        self.view.compaction = Arc::new(compaction.clone());
        self.view.left_out.retain(|span| span.to > compaction.from);
        self.progress.retries = 0;
        Ok(())
    }

    fn undo_failed_compaction(&mut self, outcome: &Outcome) {
        if let Some(view) = self.view_before_drop.take() {
            self.view = view;
        }
        // The prompt overflowed even at its smallest, so the context size learned from it is
        // unreliable.
        if outcome.error().is_some_and(|error| error.kind() == ErrorKind::ContextOverflow) {
            Arc::make_mut(&mut self.view.compaction).learned = None;
        }
    }

    /// Marks approvals of provider-executed calls as expired if the model never replied to them. A
    /// provider runs such a call when it receives the approval, so sending it again in a new run
    /// could repeat the call.
    fn expire_approvals(&mut self) {
        let from =
            self.runs.iter().rev().nth(1).or(self.runs.last()).map_or(0, |run| run.start.messages);
        let (mut unanswered, mut expired) = (Vec::new(), Vec::new());
        for (position, message) in self.messages_from(from) {
            match message.role() {
                Role::Assistant => (unanswered, expired) = Default::default(),
                Role::User => expired.append(&mut unanswered),
                _ if holds_approval(message) => unanswered.push(position),
                _ => {}
            }
        }
        self.view.expired_approvals.extend(expired);
    }

    /// Whether the model's view needs messages that were not read.
    pub(super) fn lacks_messages(&self) -> bool {
        self.view_before_drop
            .iter()
            .chain([&self.view])
            .any(|view| view.compaction.from < self.unread)
    }

    fn charge(&mut self, attempt: AttemptRecord) {
        self.cost += attempt.cost;
        if let Some(run) = self.runs.last_mut() {
            run.usage += attempt.usage;
            run.cost += attempt.cost;
            run.attempts.push(attempt);
        }
    }

    fn with_full_path(&self, path: &[String], pending: Pending) -> Pending {
        let Some((call_id, rest)) = path.split_first() else {
            return pending;
        };
        let pending = match self.children.get(call_id) {
            Some(child) => child.with_full_path(rest, pending),
            None => pending,
        };
        let row = self.table().and_then(|table| table.rows().find(|row| row.id == call_id));
        nested_under(pending, call_id, row.map_or("", |row| row.name))
    }

    /// The position in `runs` of the run that holds the message at `position`.
    fn run_holding(&self, position: usize) -> usize {
        self.runs.partition_point(|run| run.start.messages <= position).saturating_sub(1)
    }

    fn remember_ids(&mut self, message: &Message) {
        for content in message.content() {
            if let Content::ToolCall(call) = content {
                self.call_ids.insert(call.tool_call_id.clone());
            }
        }
    }
}

/// The id under which the outermost agent lists a request of the sub-agent at `path`. Two
/// sub-agents may use the same call ids, so each id starts with those of the calls above it.
pub(super) fn full_id(path: &[String], id: &str) -> String {
    path.iter().map(String::as_str).chain([id]).collect::<Vec<_>>().join(":")
}

fn nested_under(mut pending: Pending, call_id: &str, tool_name: &str) -> Pending {
    let path = [call_id.to_owned()];
    pending.id = full_id(&path, &pending.id);
    pending.tool_call_id = full_id(&path, &pending.tool_call_id);
    pending.path.insert(0, tool_name.to_owned());
    pending
}
