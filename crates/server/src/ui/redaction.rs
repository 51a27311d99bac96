//! The application's hooks that keep things from the browser.

use std::borrow::Cow;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use lariat_agent_loop::tools::ApprovalDetails;
use lariat_agent_loop::wording::WHOLE_OUTPUT;
use lariat_agent_loop::{Artifact, Pending, ToolOutput};
use serde_json::Value;

use crate::{Error, ErrorKind};

type ErrorHook = dyn Fn(&Error) -> String + Send + Sync;
type ToolHook<T> = dyn Fn(&str, T) -> T + Send + Sync;

/// Decides what a client sees of errors and of tool calls. By default it sees everything.
///
/// The hooks apply to streams, stored messages, lists of approvals and the bodies of failed
/// requests. They change neither what is stored nor what the model and the tools get. A hook runs
/// each time something is shown, so it should be quick and give the same answer every time. If it
/// panics, nothing of that value is shown.
///
/// With any hook set, an approval's `note` says that changed arguments were refused, but not why.
/// With [`error`](Self::error) or [`tool_result`](Self::tool_result) set, the artifact that keeps
/// the whole of a long output is not sent.
///
/// ```
/// use lariat_server::{Redaction, ToolOutput};
/// use serde_json::json;
///
/// let redaction = Redaction::new()
///     .error(|_| "Something went wrong. Please try again.".to_owned())
///     .tool_input(|tool, input| if tool == "search" { input } else { json!({}) })
///     .tool_result(|tool, result| if tool == "search" { result } else { ToolOutput::text("") });
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Redaction {
    error: Option<Arc<ErrorHook>>,
    input: Option<Arc<ToolHook<Value>>>,
    result: Option<Arc<ToolHook<ToolOutput>>>,
}

impl Redaction {
    /// A redaction that hides nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the text to show for a failure of a run, a step, the store or the server.
    ///
    /// That includes the body of a 5xx response, and a provider's error in a 4xx.
    ///
    /// It also gets the text of a failed tool call, with the kind [`ErrorKind::Server`], unless
    /// [`tool_result`](Self::tool_result) has replaced that. Warnings can quote errors, so none
    /// are sent once this is set.
    pub fn error(mut self, hook: impl Fn(&Error) -> String + Send + Sync + 'static) -> Self {
        self.error = Some(Arc::new(hook));
        self
    }

    /// Gives the input to show, from the tool's name and the real input. That includes the input
    /// of a client tool, which the browser needs in order to run it.
    ///
    /// Inputs are then sent whole and not in pieces. Where the hook changes an input, the details
    /// of its approval are replaced too, since they are made from it.
    pub fn tool_input(
        mut self,
        hook: impl Fn(&str, Value) -> Value + Send + Sync + 'static,
    ) -> Self {
        self.input = Some(Arc::new(hook));
        self
    }

    /// Gives the result to show, from the tool's name and the real result, which may be an error.
    ///
    /// A result over the agent's output limit arrives as shortened text, and the artifact that
    /// keeps the whole of it is not sent. Other artifacts are.
    pub fn tool_result(
        mut self,
        hook: impl Fn(&str, ToolOutput) -> ToolOutput + Send + Sync + 'static,
    ) -> Self {
        self.result = Some(Arc::new(hook));
        self
    }

    pub(super) fn hides_errors(&self) -> bool {
        self.error.is_some()
    }

    pub(super) fn hides_inputs(&self) -> bool {
        self.input.is_some()
    }

    pub(super) fn shows_artifact(&self, artifact: &Artifact) -> bool {
        // The output may be that of a failed call, so the error hook counts too.
        (self.result.is_none() && self.error.is_none()) || !artifact.title.starts_with(WHOLE_OUTPUT)
    }

    pub(super) fn shown_error(&self, error: &Error) -> String {
        match &self.error {
            Some(hook) => {
                catch_panic(|| hook(error)).unwrap_or_else(|| "An error occurred.".into())
            }
            None => error.to_string(),
        }
    }

    pub(super) fn shown_input<'a>(&self, tool: &str, input: &'a Value) -> Cow<'a, Value> {
        match &self.input {
            Some(hook) => Cow::Owned(catch_panic(|| hook(tool, input.clone())).unwrap_or_default()),
            None => Cow::Borrowed(input),
        }
    }

    pub(super) fn shown_result<'a>(
        &self,
        tool: &str,
        result: &'a ToolOutput,
    ) -> Cow<'a, ToolOutput> {
        if let Some(hook) = &self.result {
            let shown = catch_panic(|| hook(tool, result.clone()));
            let shown = shown.unwrap_or_else(|| ToolOutput::text(""));
            if shown != *result {
                return Cow::Owned(shown);
            }
        }
        // A sub-agent that fails reports its provider's error as the result of a call.
        if result.is_error() && self.hides_errors() {
            let error = Error::new(ErrorKind::Server, result.to_text());
            return Cow::Owned(ToolOutput::error_text(self.shown_error(&error)));
        }
        Cow::Borrowed(result)
    }

    pub(super) fn shown_request(&self, pending: &Pending) -> Pending {
        // A provider's own tool has a prefix in its approval, but not in its call.
        let is_providers = pending.namespace.as_deref() == Some("provider");
        let bare = pending.tool_name.strip_prefix("provider__").filter(|_| is_providers);
        let input = self.shown_input(bare.unwrap_or(&pending.tool_name), &pending.input);
        let mut shown = pending.clone();
        // Cut the note at its colon. The rest quotes the changed arguments, or the tool's error
        // about them.
        if self.error.is_some() || self.input.is_some() || self.result.is_some() {
            let note = pending.note.as_deref();
            shown.note = note.and_then(|note| note.split(':').next()).map(str::to_owned);
        }
        if *input != pending.input {
            shown.approval = shown.approval.map(|_| ApprovalDetails::info(input.to_string()));
            shown.input = input.into_owned();
        }
        shown
    }
}

/// Runs a hook, and returns `None` if it panics. The panic would otherwise end the task that drives
/// the run.
fn catch_panic<T>(hook: impl FnOnce() -> T) -> Option<T> {
    let shown = catch_unwind(AssertUnwindSafe(hook));
    shown.inspect_err(|_| tracing::error!("a redaction hook panicked")).ok()
}

impl fmt::Debug for Redaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redaction")
            .field("error", &self.error.is_some())
            .field("tool_input", &self.input.is_some())
            .field("tool_result", &self.result.is_some())
            .finish()
    }
}
