//! Starts a tool's function, and applies its time limit, cancellation and error recovery.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::JoinError;
use tokio::time::timeout;
use tracing::Instrument;

use crate::config::Config;
use crate::panic::panicked;
use crate::{CallState, Context, Effect, Recovery, Tool, ToolError, ToolReply};

/// How long a tool has to clean up after it is cancelled.
const GRACE: Duration = Duration::from_secs(2);

/// Starts the tool at once in a task of its own, so that its time limit and a cancel hold even
/// while the run is not polled.
pub(super) fn spawn(
    config: Arc<Config>,
    tool: Tool,
    input: Value,
    context: Context,
    permit: Option<OwnedSemaphorePermit>,
) -> impl Future<Output = CallState> {
    let span = tracing::info_span!(
        "execute_tool",
        gen_ai.operation.name = "execute_tool",
        gen_ai.tool.name = tool.name(),
        gen_ai.tool.call.id = context.tool_call_id(),
        error.r#type = tracing::field::Empty,
    );
    let execution = Execution { config, tool: tool.clone(), input, context };
    let task = tokio::spawn(
        async move {
            let _held = match (permit, execution.config.total_concurrency.clone()) {
                (None, Some(permits)) => {
                    match execution.context.cancel.until_cancelled(permits.acquire_owned()).await {
                        Some(permit) => permit.ok(),
                        None => return CallState::Cancelled { started: false },
                    }
                }
                (permit, _) => permit,
            };
            execution.with_recovery().await
        }
        .instrument(span.clone()),
    );
    async move {
        let ending = task.await.unwrap_or_else(|cause| CallState::ended(joined(&tool, Err(cause))));
        if let CallState::Error { error } = &ending {
            span.record("error.type", error.code());
        }
        ending
    }
}

struct Execution {
    config: Arc<Config>,
    tool: Tool,
    input: Value,
    context: Context,
}

impl Execution {
    async fn with_recovery(&self) -> CallState {
        let ending = self.attempt().await;
        let CallState::Error { error } = &ending else {
            return ending;
        };
        let Some(recover) = self.config.recoveries.get(error.code()) else {
            return ending;
        };
        let recovery = self
            .context
            .cancel
            .until_cancelled(timeout(self.limit(), recover(error.clone())))
            .await;
        match recovery.and_then(Result::ok) {
            Some(Recovery::Retry)
                if error.is_recoverable() || self.tool.effect() == Effect::ReadOnly =>
            {
                self.attempt().await
            }
            Some(Recovery::Reply(reply)) => CallState::ended(Ok(reply)),
            _ => ending,
        }
    }

    async fn attempt(&self) -> CallState {
        let signal = self.context.cancel.child();
        let context = Context { cancel: signal.clone(), ..self.context.clone() };
        let (Some(function), input) = (self.tool.0.function.clone(), self.input.clone()) else {
            return CallState::Cancelled { started: false };
        };
        // Run the function in a second task, so that it times out even if it blocks its thread.
        let mut work =
            tokio::spawn(async move { function(input, context).await }.in_current_span());
        let cut_short = match signal.until_cancelled(timeout(self.limit(), &mut work)).await {
            Some(Ok(result)) => return CallState::ended(joined(&self.tool, result)),
            Some(Err(_)) => CallState::Error { error: self.timed_out() },
            None => CallState::Cancelled { started: true },
        };
        signal.cancel();
        if !self.tool.0.sees_cancel {
            work.abort();
        }
        match timeout(GRACE, &mut work).await {
            // The tool finished during the grace period, so keep its result.
            Ok(Ok(Ok(reply))) => match cut_short {
                CallState::Error { error } => {
                    let late = serde_json::json!({ "lateResult": reply.output.to_text() });
                    CallState::Error {
                        error: error.with_details(late).with_artifacts(reply.artifacts),
                    }
                }
                _ => CallState::ended(Ok(reply)),
            },
            Ok(_) => cut_short,
            Err(_) => {
                work.abort();
                timeout(GRACE, work).await.ok();
                cut_short
            }
        }
    }

    fn limit(&self) -> Duration {
        self.tool.0.timeout.unwrap_or(self.config.timeout)
    }

    fn timed_out(&self) -> ToolError {
        let stopped =
            format!("{} was stopped at its time limit of {:?}", self.tool.name(), self.limit());
        match self.tool.effect() {
            Effect::ReadOnly => {
                ToolError::new(ToolError::TIMEOUT, format!("{stopped}.")).recoverable()
            }
            _ => ToolError::new(
                ToolError::TIMEOUT,
                format!("{stopped}, and may have done part of its work."),
            ),
        }
    }
}

fn joined(
    tool: &Tool,
    result: Result<Result<ToolReply, ToolError>, JoinError>,
) -> Result<ToolReply, ToolError> {
    result.map_err(|cause| match cause.try_into_panic() {
        Ok(panic) => panicked(tool.name(), &*panic),
        Err(_) => ToolError::new(
            ToolError::OUTCOME_UNKNOWN,
            format!("{} was stopped by a shutdown.", tool.name()),
        ),
    })?
}
