//! The life of one call, from its arrival to its result.

use serde_json::Value;

use super::actions::{Action, Fact, Kind, Order, Report, ToolInfo, Work};
use crate::{
    Answer, ApprovalDetails, Call, CallEvent, CallState, Effect, Pending, ToolError, ToolReply,
};

#[derive(Clone, Debug)]
pub(super) enum Stage {
    New,
    Inspecting,
    /// Its tool is unknown. Once the response has finished, the tool sources are asked again.
    Missing,
    /// Its arguments cannot be parsed. The error is held until the response ends, because if the
    /// response was cut short, the model should be told that instead.
    Malformed(String),
    /// It is valid, and waits for its turn.
    Queued,
    CheckingPolicy,
    /// It needs an approval, and waits because the approver gets one request at a time.
    QueuedForApproval,
    Asking(Asking),
    /// It waits for an answer from outside the run.
    Suspended,
    /// It may run, and waits until fewer calls than the concurrency limit are running.
    Scheduled,
    Preparing,
    Running,
    /// It has ended, and the `after` hooks are processing its result.
    InAfterHooks,
    /// A client has given its result, which no hook has seen.
    ClientResult(ToolReply),
    Finished(ToolReply),
}

/// The work that is under way for an approval.
#[derive(Clone, Debug)]
pub(super) enum Asking {
    /// The policy is asked again, since an "always" may have come while the call waited.
    CheckingPolicy,
    /// The approval details are being built. The note says why the approval is requested again.
    Describing(Option<String>),
    /// Arguments that a person modified are being checked.
    Modifying(Value),
    /// An approval has come, and what the call would do is compared with what was shown.
    Confirming,
    /// The approver has the request.
    Waiting,
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub(super) index: usize,
    pub(super) call: Call,
    pub(super) tool: Option<ToolInfo>,
    pub(super) stage: Stage,
    /// Whether its result passes through the `after` hooks before it is stored.
    pub(super) has_hooks: bool,
    /// Whether its sub-agent has started, in which case it needs no further approval.
    pub(super) is_delegated: bool,
    /// The arguments in the call's first request, which no person had changed yet.
    first_shown: Option<Value>,
}

impl Slot {
    pub(super) fn new(index: usize, call: Call) -> Self {
        Self {
            index,
            call,
            tool: None,
            stage: Stage::New,
            has_hooks: false,
            is_delegated: false,
            first_shown: None,
        }
    }

    pub(super) fn reply(&self) -> Option<&ToolReply> {
        match &self.stage {
            Stage::ClientResult(reply) | Stage::Finished(reply) => Some(reply),
            _ => None,
        }
    }

    pub(super) fn pending(&self) -> Option<&Pending> {
        match (&self.call.request, &self.stage) {
            (
                _,
                Stage::Running | Stage::InAfterHooks | Stage::ClientResult(_) | Stage::Finished(_),
            ) => None,
            (Some((pending, None)), _) if !self.is_delegated => Some(pending),
            _ => None,
        }
    }

    /// The arguments that a person last saw, if they changed them.
    pub(super) fn modified_input(&self) -> Option<&Value> {
        let (last, _) = self.call.request.as_ref()?;
        self.first_shown.as_ref().filter(|first| **first != last.input).map(|_| &last.input)
    }

    /// Whether the worker is doing something for this call and will report back.
    pub(super) fn is_working(&self) -> bool {
        use Stage::{Asking, CheckingPolicy, InAfterHooks, Inspecting, Preparing, Running};
        matches!(
            self.stage,
            Inspecting | CheckingPolicy | Asking(_) | Preparing | Running | InAfterHooks
        )
    }

    /// Whether the call must run alone. A call whose tool is not known yet may turn out to be
    /// destructive, so it counts too.
    pub(super) fn is_barrier(&self) -> bool {
        self.tool.as_ref().is_none_or(|tool| tool.effect == Effect::Destructive)
    }

    /// Whether the call may start while the model's response is still streaming.
    pub(super) fn may_start_early(&self) -> bool {
        let is_read_only =
            |tool: &ToolInfo| (tool.effect, tool.kind) == (Effect::ReadOnly, Kind::Function);
        self.tool.as_ref().is_some_and(is_read_only)
    }

    pub(super) fn set_request(&mut self, pending: Pending) {
        self.first_shown.get_or_insert_with(|| pending.input.clone());
        self.call.input = Ok(pending.input.clone());
        self.call.request = Some((pending, None));
    }

    pub(super) fn input(&self) -> Value {
        self.call.input.clone().unwrap_or_default()
    }

    pub(super) fn order(&self, order: Order, out: &mut Vec<Action>) {
        out.push(Action::Order(self.index, order));
    }

    pub(super) fn work(&mut self, stage: Stage, work: Work, out: &mut Vec<Action>) {
        self.stage = stage;
        self.order(Order::Work(work), out);
    }

    pub(super) fn inspect(&mut self, rediscover: bool, out: &mut Vec<Action>) {
        let call = Box::new(self.call.clone());
        self.work(Stage::Inspecting, Work::Inspect { call, rediscover }, out);
    }

    pub(super) fn emit(&self, state: CallState, out: &mut Vec<Action>) {
        let tool_name = self.tool.as_ref().map_or(&self.call.name, |tool| &tool.name).clone();
        let event = CallEvent { tool_call_id: self.call.id.clone(), tool_name, state };
        self.order(Order::Emit(Box::new(event)), out);
    }

    pub(super) fn end(&mut self, ending: CallState, out: &mut Vec<Action>) {
        if self.has_hooks {
            let review =
                Work::AfterHooks { call: Box::new(self.call.clone()), ending: Box::new(ending) };
            self.work(Stage::InAfterHooks, review, out);
        } else {
            self.finish(ending, out);
        }
    }

    fn finish(&mut self, ending: CallState, out: &mut Vec<Action>) {
        let reply = ending.reply().unwrap_or_else(|| ToolReply::text("")).flattened();
        self.stage = Stage::Finished(reply.clone());
        out.push(Action::Fact(Fact::Finished { call_id: self.call.id.clone(), reply }));
        self.emit(ending, out);
    }

    pub(super) fn cancel(&mut self, out: &mut Vec<Action>) {
        match (&self.stage, &self.call.request) {
            (Stage::InAfterHooks | Stage::ClientResult(_) | Stage::Finished(_), _) => return,
            // The tool may still finish, so wait for its own result.
            (Stage::Running, _) => {}
            (_, Some((_, Some(Answer::Deny(reason))))) => {
                self.end(CallState::Denied { reason: reason.clone() }, out)
            }
            _ => self.end(CallState::Cancelled { started: self.is_delegated }, out),
        }
        self.order(Order::Abort, out);
    }

    /// Applies a worker's report. A report about work that was cancelled is ignored.
    pub(super) fn report(&mut self, report: Report, may_start: bool, out: &mut Vec<Action>) {
        match (&self.stage, report) {
            (_, Report::CancelRequested) => self.cancel(out),
            (Stage::InAfterHooks, Report::AfterHooksDone(ending)) => self.finish(ending, out),
            (Stage::InAfterHooks, _) => {}
            (Stage::Running, Report::Cancelled) => {
                self.end(CallState::Cancelled { started: false }, out)
            }
            (_, Report::Cancelled) => self.cancel(out),
            (Stage::Inspecting, Report::Inspected(tool, _))
                if self.is_delegated && tool.kind != Kind::Agent =>
            {
                let message = format!(
                    "{} is no longer a sub-agent, so its work could not go on. It may have done part of it.",
                    tool.name
                );
                self.end(ToolError::new(ToolError::OUTCOME_UNKNOWN, message).into(), out);
            }
            (Stage::Inspecting, Report::Missing) => self.stage = Stage::Missing,
            (Stage::Inspecting, Report::Inspected(tool, input)) => {
                self.stage = input.as_ref().err().cloned().map_or(Stage::Queued, Stage::Malformed);
                (self.tool, self.call.input) = (Some(tool), input);
            }
            (Stage::CheckingPolicy, Report::PolicyChecked { asks }) if self.needs_answer(asks) => {
                self.stage = Stage::QueuedForApproval
            }
            (Stage::Asking(Asking::CheckingPolicy), Report::PolicyChecked { asks })
                if self.needs_answer(asks) =>
            {
                self.advance_approval(out)
            }
            (
                Stage::CheckingPolicy | Stage::Asking(Asking::CheckingPolicy),
                Report::PolicyChecked { .. },
            ) => self.permit(out),
            (Stage::Asking(asking), report) => {
                self.handle_approval_report(asking.clone(), report, out)
            }
            (Stage::Preparing, Report::Prepared) if self.is(Kind::Client) => self.await_result(out),
            (Stage::Running, Report::Suspended) => self.stage = Stage::Suspended,
            (Stage::Preparing, Report::Prepared) if may_start => self.start(out),
            (Stage::Preparing, Report::Prepared) => self.end(not_run().into(), out),
            (Stage::Running, Report::Progress(progress)) => {
                self.emit(CallState::Progress { progress }, out)
            }
            (_, Report::Ended(ending)) if self.is_working() => self.end(ending, out),
            _ => {}
        }
    }

    /// Whether the call must go through approval. Once a person has answered, their answer decides,
    /// even if the tool has become trusted since.
    fn needs_answer(&self, policy_asks: bool) -> bool {
        match &self.call.request {
            _ if self.is_delegated => false,
            // A client tool that waits for its result is past its approval.
            Some((pending, _)) if pending.approval.is_none() && self.is(Kind::Client) => false,
            Some((pending, answer)) => policy_asks || pending.round > 1 || answer.is_some(),
            None => policy_asks,
        }
    }

    fn advance_approval(&mut self, out: &mut Vec<Action>) {
        let request = self.call.request.clone().filter(|(pending, _)| pending.approval.is_some());
        match request {
            None => self.describe(Asking::Describing(None), out),
            Some((pending, None)) => self.ask(pending, out),
            Some((_, Some(Answer::Deny(reason)))) => self.end(CallState::Denied { reason }, out),
            Some((_, Some(Answer::Modify(input)))) => self.describe(Asking::Modifying(input), out),
            // Hours may have passed since the request, and the file to edit may have changed.
            Some(_) => self.describe(Asking::Confirming, out),
        }
    }

    fn describe(&mut self, purpose: Asking, out: &mut Vec<Action>) {
        let work = match &purpose {
            Asking::Modifying(input) => Work::Describe { input: input.clone(), modified: true },
            _ => Work::Describe { input: self.input(), modified: false },
        };
        self.work(Stage::Asking(purpose), work, out);
    }

    fn handle_approval_report(&mut self, asking: Asking, report: Report, out: &mut Vec<Action>) {
        match (asking, report) {
            (Asking::Describing(note), Report::Described(details)) => {
                self.request_approval(self.input(), details, note, out)
            }
            (Asking::Modifying(input), Report::Described(details)) => {
                self.request_approval(input, details, None, out)
            }
            (Asking::Modifying(_), Report::Ended(refusal)) => {
                let why = refusal.reply().map(|reply| reply.output.to_text().into_owned());
                let note =
                    format!("the changed arguments were not taken: {}", why.unwrap_or_default());
                self.describe(Asking::Describing(Some(note)), out);
            }
            (Asking::Confirming, Report::Described(now)) => {
                let shown =
                    self.call.request.as_ref().and_then(|(shown, _)| shown.approval.as_ref());
                if shown == Some(&now) || matches!(now, ApprovalDetails::Info { .. }) {
                    return self.permit(out);
                }
                let note = "what it would do has changed".to_owned();
                self.request_approval(self.input(), now, Some(note), out);
            }
            (Asking::Waiting, Report::Answered(answer)) => match (&mut self.call.request, answer) {
                (Some((pending, given)), Some(answer)) if pending.accepts(&answer) => {
                    *given = Some(answer);
                    self.remember(out);
                    self.advance_approval(out);
                }
                _ => self.stage = Stage::Suspended,
            },
            (_, Report::Ended(ending)) => self.end(ending, out),
            _ => {}
        }
    }

    pub(super) fn remember(&self, out: &mut Vec<Action>) {
        if let Some((pending, Some(answer))) = &self.call.request {
            self.order(Order::Remember(Box::new(pending.clone()), answer.clone()), out);
        }
    }

    /// Asks for an approval under a new id, so that an old answer cannot apply to new arguments.
    fn request_approval(
        &mut self,
        input: Value,
        details: ApprovalDetails,
        note: Option<String>,
        out: &mut Vec<Action>,
    ) {
        let last_round = self.call.request.as_ref().map_or(0, |(pending, _)| pending.round);
        let round = last_round.saturating_add(1);
        let id = format!("{}.approval-{round}", self.call.id);
        let pending = Pending { id, input, approval: Some(details), note, round, ..self.request() };
        self.record_request(&pending, out);
        self.ask(pending, out);
    }

    fn ask(&mut self, pending: Pending, out: &mut Vec<Action>) {
        let pending = Box::new(pending);
        self.emit(CallState::AwaitingApproval { pending: pending.clone() }, out);
        self.work(Stage::Asking(Asking::Waiting), Work::Ask(pending), out);
    }

    /// Stores the request, unless a resumed call is only repeating one that is already stored.
    fn record_request(&mut self, pending: &Pending, out: &mut Vec<Action>) {
        if self.pending() != Some(pending) {
            self.set_request(pending.clone());
            out.push(Action::Fact(Fact::Asked(Box::new(pending.clone()))));
        }
    }

    /// The request for a client tool's result. Approval requests are built from it too.
    fn request(&self) -> Pending {
        Pending {
            id: self.call.id.clone(),
            tool_call_id: self.call.id.clone(),
            tool_name: self.tool.as_ref().map_or(&self.call.name, |tool| &tool.name).clone(),
            namespace: self.tool.as_ref().and_then(|tool| tool.namespace.clone()),
            input: self.input(),
            approval: None,
            note: None,
            path: Vec::new(),
            round: 0,
        }
    }

    /// Moves on a call that needs no further approval.
    fn permit(&mut self, out: &mut Vec<Action>) {
        match self.pending() {
            Some(pending) if pending.approval.is_none() && self.is(Kind::Client) => {
                self.await_result(out)
            }
            _ if self.is(Kind::Client) => {
                self.work(Stage::Preparing, Work::Prepare(self.input()), out)
            }
            _ => {
                self.stage = Stage::Scheduled;
                self.emit(CallState::Scheduled, out);
            }
        }
    }

    fn await_result(&mut self, out: &mut Vec<Action>) {
        let pending = self.request();
        self.record_request(&pending, out);
        self.stage = Stage::Suspended;
        self.emit(CallState::AwaitingResult { pending: Box::new(pending) }, out);
    }

    /// Orders the worker to run the tool or the sub-agent. A tool with effects is first recorded as
    /// started, so that it does not run again after a crash.
    pub(super) fn start(&mut self, out: &mut Vec<Action>) {
        let effect = self.tool.as_ref().map_or(Effect::Destructive, |tool| tool.effect);
        let (call_id, input) = (self.call.id.clone(), self.input());
        self.emit(CallState::Executing { effect }, out);
        self.stage = Stage::Running;
        if self.is(Kind::Agent) {
            return self.order(Order::Delegate { call_id, input }, out);
        }
        if effect != Effect::ReadOnly {
            out.push(Action::Fact(Fact::Started { call_id }));
        }
        self.order(Order::Work(Work::Run(input)), out);
    }

    fn is(&self, kind: Kind) -> bool {
        self.tool.as_ref().is_some_and(|tool| tool.kind == kind)
    }
}

pub(super) fn not_run() -> ToolError {
    let message = "The call was not run, because the answer that held it was cut short.";
    ToolError::new(ToolError::NOT_RUN, message).recoverable()
}
