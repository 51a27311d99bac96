//! Runs the tool hooks around a call. If a hook panics or times out, the call fails.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use crate::panic::panic_message;
use crate::{CallState, HookedCall, ToolError, ToolHook};

pub(super) async fn before(
    hooks: &[Arc<dyn ToolHook>],
    call: &HookedCall,
    limit: Duration,
) -> Result<(), CallState> {
    for hook in hooks {
        let verdict = guarded(hook.before(call), limit, "did not run").await?;
        verdict.map_err(|reason| CallState::Denied { reason: Some(reason) })?;
    }
    Ok(())
}

/// Runs the `after` hooks in reverse order, since the first hook is the outermost.
pub(super) async fn after(
    hooks: &[Arc<dyn ToolHook>],
    call: &HookedCall,
    ending: CallState,
    limit: Duration,
) -> CallState {
    let Some(original) = ending.to_result() else {
        return ending;
    };
    let mut result = original.clone();
    for hook in hooks.iter().rev() {
        let changed =
            guarded(hook.after(call, result), limit, "may have run, but its result is withheld");
        result = changed.await.flatten();
    }
    // Keep the `Denied` or `Cancelled` state unless a hook changed the result.
    if result == original { ending } else { CallState::ended(result) }
}

async fn guarded<T>(
    hook: impl Future<Output = T>,
    limit: Duration,
    fate: &str,
) -> Result<T, ToolError> {
    let (code, cause) =
        match tokio::time::timeout(limit, AssertUnwindSafe(hook).catch_unwind()).await {
            Ok(Ok(done)) => return Ok(done),
            // The panic's message goes to the log only, since it may quote what was to be withheld.
            Ok(Err(panic)) => {
                tracing::error!(panic = panic_message(&*panic), "a tool hook panicked");
                (ToolError::PANIC, "crashed")
            }
            Err(_) => (ToolError::TIMEOUT, "ran out of time"),
        };
    Err(ToolError::new(code, format!("The call {fate}, because a hook {cause}.")))
}
