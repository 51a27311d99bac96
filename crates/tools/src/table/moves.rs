//! What a call table asks for, and what it is told in return.

use serde_json::Value;

use crate::{
    Answer, ApprovalDetails, Call, CallEvent, CallState, Effect, Pending, Progress, ToolReply,
};

/// One consequence of a change to a table. A call is named by its position in the step.
#[derive(Debug)]
pub enum Move {
    /// Something that must be stored before any order of the same change is carried out.
    Fact(Fact),
    Order(usize, Order),
}

/// A change to a call that must survive a crash.
#[derive(Debug)]
pub enum Fact {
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
    Show(Box<CallEvent>),
    /// Keep an answer of "always".
    Remember(Box<Pending>, Answer),
    /// Signal the call's work to stop.
    Abort,
    /// Start or resume a sub-agent, and report its ending or that it is parked.
    Delegate {
        call_id: String,
        input: Value,
    },
    /// Run user code, and send back exactly one [`Report`] that is not progress.
    Work(Work),
}

/// Any of these but a review can be answered with [`Report::Ended`].
#[derive(Debug)]
pub enum Work {
    /// Find the tool and check the arguments.
    Inspect {
        call: Box<Call>,
        rediscover: bool,
    },
    /// Ask the policy whether these arguments need an approval.
    Rule(Value),
    /// Say what the call would do. Arguments that a person has `modified` are checked first.
    Describe {
        input: Value,
        modified: bool,
    },
    /// Ask the approver.
    Ask(Box<Pending>),
    /// Do what comes just before the tool: hooks, a shared permit and a checkpoint.
    Prepare(Value),
    Run(Value),
    /// Pass an ending through the hooks. Only [`Report::Reviewed`] answers this.
    Review {
        call: Box<Call>,
        ending: Box<CallState>,
    },
}

#[derive(Debug)]
pub enum Report {
    /// The tool, and the arguments to use or why they cannot be read.
    Inspected(Profile, Result<Value, String>),
    /// The tool is not among those offered, but a rediscovery may find it.
    Missing,
    Ruled {
        asks: bool,
    },
    Described(ApprovalDetails),
    /// `None` if nobody answers in place.
    Answered(Option<Answer>),
    Prepared,
    Progress(Progress),
    /// The call's sub-agent waits for an answer, or is paused.
    Parked,
    Reviewed(CallState),
    /// The work ended the call, well or badly.
    Ended(CallState),
    /// A cancel dropped the work, so the tool did not start.
    Cancelled,
    /// The call's own cancel signal has come. This is no answer to any work.
    CancelRequested,
}

/// What a table needs to know about a call's tool.
#[derive(Clone, Debug)]
pub struct Profile {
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
