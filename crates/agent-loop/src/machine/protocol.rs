//! The inputs of the state machine, and the commands that it gives the driver.

use std::time::Duration;

use lariat_provider_core::{RawToolCall, Reply};
use lariat_tools::table::{Order, Report};

use super::compaction::Size;
use crate::cost::Charge;
use crate::journal::entry::{Entry, ProviderApproval};
use crate::{Error, Event, Message, Outcome};

/// An event that the driver reports to the machine.
#[derive(Debug)]
pub(crate) enum Input {
    /// A driver takes the open run.
    Start {
        driver: Option<String>,
    },
    /// Summarise a conversation that has no open run, for the model of this request.
    Compact(Request),
    /// A discovery or a sleep has finished.
    Ready,
    Prepared(Request),
    CallArrived(Box<RawToolCall>),
    Answered(Box<Answered>),
    /// The request failed. `jitter` is a random number from 0 to 1, for the wait before a retry.
    Failed {
        error: Error,
        jitter: f64,
        charge: Box<Charge>,
    },
    /// The attempt was aborted, after it had streamed this text.
    Aborted {
        text: Option<Message>,
        charge: Box<Charge>,
    },
    /// A report on the call at this position of the step.
    Call(usize, Report),
    /// Whether the answer has the wanted type, or what is wrong with it.
    Checked(Result<(), String>),
    /// The run must end with this outcome: it was cancelled or timed out, or a hook stopped it or
    /// panicked.
    Stop(Outcome),
    /// The run must take no further step.
    Pause,
    /// A steering message was stored before the ending could be.
    Steered,
}

/// A response that has finished.
#[derive(Debug)]
pub(crate) struct Answered {
    pub(crate) reply: Reply,
    pub(crate) charge: Charge,
    pub(crate) provider_approvals: Vec<ProviderApproval>,
}

/// What the machine needs to know about a request that is ready to send.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    /// As `provider:model`.
    pub(crate) model: String,
    /// Sending it can act on the world.
    pub(crate) has_effects: bool,
    /// The only tools that the answer may call, if those are not the run's own.
    pub(crate) offered: Option<Vec<String>>,
    pub(crate) asks_for_json: bool,
    pub(crate) has_tools: bool,
    /// The backend holds the conversation itself, so changing the prompt would not help.
    pub(crate) keeps_history: bool,
    /// The request's size, or `None` if compaction does not apply to it.
    pub(crate) size: Option<Size>,
}

/// Work for the driver. It starts only once the entries that came with it are stored.
#[derive(Debug)]
pub(crate) enum Command {
    Emit(Event),
    /// Bring the tools up to date.
    Discover,
    Sleep(Duration),
    /// Build the step's request, through the hooks.
    Prepare(StepPlan),
    /// Send the prepared request. Its deltas go to the consumer without passing the machine.
    Send {
        step: usize,
    },
    /// Request a summary. The driver replies with the same inputs as for `Send`, and emits no
    /// events.
    Summarise(SummaryRequest),
    /// Drop the command that is under way. An attempt answers with [`Input::Aborted`].
    Abort,
    /// The calls of a stored step go on, with only these tools if it named any.
    ResumeCalls {
        offered: Option<Vec<String>>,
    },
    /// An order for the call at `index`. With `quietly`, as for the calls of a failed attempt, no
    /// event is emitted.
    Call {
        index: usize,
        order: Order,
        quietly: bool,
    },
    /// Validate the answer of a typed run.
    CheckAnswer(String),
    /// Store these last entries, all or none, and end the run.
    End {
        outcome: Outcome,
        entries: Vec<Entry>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct StepPlan {
    /// The step's number, from 1.
    pub(crate) number: usize,
    /// A position in the chain of models.
    pub(crate) model: usize,
    /// The step must answer, and may call no tools.
    pub(crate) is_last: bool,
}

#[derive(Debug)]
pub(crate) struct SummaryRequest {
    pub(crate) prompt: Vec<Message>,
    pub(crate) max_output_tokens: u32,
    /// How long to wait first, after a failure.
    pub(crate) wait: Duration,
}
