//! Checks a backend against the promises that every model keeps.

#[cfg(fuzzing)]
pub mod fuzzing;
mod grammar;
mod report;
mod transcript;
mod wire;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lariat_provider_core::{CallOptions, Error, LanguageModel, ToolSpec};
pub use report::{Finding, Promise, Report};
use serde_json::json;
use transcript::Transcript;
pub use wire::Target;
use wire::Wire;

use crate::Response;

/// Checks a backend against the [`Promise`]s that callers of any model rely on.
///
/// ```
/// use lariat_testkit::{Conformance, Script, ScriptedModel};
///
/// # #[tokio::main] async fn main() {
/// let model = ScriptedModel::from_fn(|_| Script::new().text("Hello"));
/// let report = Conformance::of(model).run().await;
/// assert!(report.is_ok(), "{report}");
/// # }
/// ```
pub struct Conformance {
    subject: Subject,
    calls: Vec<CallOptions>,
    hang_timeout: Duration,
}

enum Subject {
    Model(Arc<dyn LanguageModel>),
    Wire(Box<Wire>),
}

impl Conformance {
    /// Checks the streams of any model: promises 1 and 3.
    pub fn of(model: impl LanguageModel + 'static) -> Self {
        Self::new(Subject::Model(Arc::new(model)))
    }

    /// Checks a backend that speaks HTTP, against every promise. `make` builds it for a loopback
    /// server that replays `recorded`: whole, split, cut, stalled and dropped.
    ///
    /// `recorded` is one good answer, best one with non-ASCII text and a tool call. These checks
    /// use real sockets, so do not pause tokio's clock.
    pub fn over_http<M, F>(recorded: Response, make: F) -> Self
    where
        M: LanguageModel + fmt::Debug + 'static,
        F: Fn(&Target) -> Result<M, Error> + Send + Sync + 'static,
    {
        Self::new(Subject::Wire(Box::new(Wire::new(recorded, make))))
    }

    fn new(subject: Subject) -> Self {
        Self { subject, calls: Vec::new(), hang_timeout: Duration::from_secs(60) }
    }

    /// Adds a call to make, in place of the default ones: a greeting, a request to use a tool,
    /// and the same with too few tokens. The replays that split and cut use the first call.
    #[must_use]
    pub fn call(mut self, call: CallOptions) -> Self {
        self.calls.push(call);
        self
    }

    /// The longest wait for one part, after which the backend counts as hung. A minute by default.
    #[must_use]
    pub fn patience(mut self, limit: Duration) -> Self {
        self.hang_timeout = limit;
        self
    }

    /// Runs the checks.
    pub async fn run(self) -> Report {
        let calls = if self.calls.is_empty() { default_calls() } else { self.calls };
        let mut report = Report::default();
        match &self.subject {
            Subject::Model(model) => {
                check_calls(model, &calls, self.hang_timeout, &mut report).await;
                for promise in [Promise::AnySplit, Promise::Bounded, Promise::SecretKey] {
                    report.skip(promise, "it needs a recorded body; see `Conformance::over_http`");
                }
            }
            Subject::Wire(wire) => wire.check(&calls, self.hang_timeout, &mut report).await,
        }
        report
    }
}

impl fmt::Debug for Conformance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Conformance").field("calls", &self.calls).finish_non_exhaustive()
    }
}

fn default_calls() -> Vec<CallOptions> {
    let number = json!({ "type": "integer" });
    let schema = json!({
        "type": "object",
        "properties": { "a": number, "b": number },
        "required": ["a", "b"],
    });
    let mut greeting = CallOptions::new("Say hello in one short sentence.");
    greeting.max_output_tokens = Some(64);
    let mut sum = CallOptions::new("Use the add tool to add 17 and 25.");
    sum.tools = vec![ToolSpec::new("add", "Adds two numbers", schema)];
    sum.max_output_tokens = Some(128);
    let mut cut = sum.clone();
    cut.max_output_tokens = Some(12);
    vec![greeting, sum, cut]
}

/// Makes each call and checks its stream.
async fn check_calls(
    model: &dyn LanguageModel,
    calls: &[CallOptions],
    hang_timeout: Duration,
    report: &mut Report,
) {
    let mut answers = Vec::new();
    for (number, call) in (1..).zip(calls) {
        let answer = Transcript::record(model, call, hang_timeout).await;
        grammar::check(&answer, &format!("call {number}"), report);
        answers.push(answer);
    }
    // An error is a well-formed answer, so without this a model that always fails would pass.
    if let Some(error) = answers.iter().find_map(Transcript::error)
        && answers.iter().all(|answer| answer.finish().is_none())
    {
        report.fail(Promise::WellFormed, "every call", format!("none finished: {error}"));
    }
    if answers.iter().all(|answer| answer.calls().next().is_none()) {
        report.skip(Promise::ToolCalls, "no answer held a tool call");
    }
}
