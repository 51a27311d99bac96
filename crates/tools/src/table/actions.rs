//! The messages between a call table, the code that owns it, and the worker.

use serde_json::Value;

use crate::{
    Answer, ApprovalDetails, Call, CallEvent, CallState, Effect, Pending, Progress, ToolReply,
};

/// Something that the table's owner must do after a change.
#[derive(Debug)]
pub enum Action {
    /// Store this before carrying out any order that was returned with it.
    Fact(Fact),
    /// Pass this to the worker, for the call at this position in the step.
    Order(usize, Order),
}

/// A change to a call that must survive a crash.
#[derive(Debug)]
pub enum Fact {
    /// The call waits for an approval or a client's result.
    Asked(Box<Pending>),
    /// A call with effects is about to run.
    Started {
        call_id: String,
    },
    Finished {
        call_id: String,
        reply: ToolReply,
    },
}

/// Something to do for one call, outside the table.
#[derive(Debug)]
pub enum Order {
    /// Tell the application that the call has a new state.
    Emit(Box<CallEvent>),
    /// Add the tool to the trusted ones, if the answer is "always".
    Remember(Box<Pending>, Answer),
    /// Signal the call's work to stop.
    Abort,
    /// Start or resume a sub-agent, and report when it ends or is suspended.
    Delegate { call_id: String, input: Value },
    /// Run user code, and send back exactly one [`Report`] that is not progress.
    Work(Work),
}

/// User code for the worker to run. Any variant but `AfterHooks` can fail with [`Report::Ended`].
#[derive(Debug)]
pub enum Work {
    /// Find the tool and check the arguments.
    Inspect { call: Box<Call>, rediscover: bool },
    /// Ask the policy whether these arguments need an approval.
    CheckPolicy(Value),
    /// Say what the call would do. Arguments that a person has `modified` are checked first.
    Describe { input: Value, modified: bool },
    /// Ask the approver.
    Ask(Box<Pending>),
    /// Run the `before` hooks, take the checkpoint and reserve a permit under the total limit.
    Prepare(Value),
    /// Run the tool's function.
    Run(Value),
    /// Pass the call's result through the `after` hooks, and reply with [`Report::AfterHooksDone`].
    AfterHooks { call: Box<Call>, ending: Box<CallState> },
}

/// The outcome of some [`Work`], or another event of one call.
#[derive(Debug)]
pub enum Report {
    /// The tool, and the arguments to use or why they cannot be read.
    Inspected(ToolInfo, Result<Value, String>),
    /// The tool is not among those offered, but a rediscovery may find it.
    Missing,
    PolicyChecked {
        asks: bool,
    },
    Described(ApprovalDetails),
    /// The approver's answer. It is `None` if there is no approver, or it left the request pending.
    Answered(Option<Answer>),
    Prepared,
    Progress(Progress),
    /// The call's sub-agent waits for an answer, or is paused.
    Suspended,
    AfterHooksDone(CallState),
    /// The call has ended, with a result or an error.
    Ended(CallState),
    /// A cancel dropped the work, so the tool did not start.
    Cancelled,
    /// The call's cancel token fired. This can arrive at any time, and is not a reply to any work.
    CancelRequested,
}

/// What a table needs to know about a call's tool.
#[derive(Clone, Debug)]
pub struct ToolInfo {
    pub name: String,
    pub namespace: Option<String>,
    pub effect: Effect,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Function,
    /// Its result comes from outside, as an answer.
    Client,
    /// It is a sub-agent, whose own journal entries say how far it has come.
    Agent,
}
