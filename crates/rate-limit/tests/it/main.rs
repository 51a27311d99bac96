//! The rate limit, through its public API and on tokio's paused clock.
#![cfg(test)]

mod agents;
mod limits;
mod waiting;

use std::time::Duration;

use lariat_rate_limit::provider_core::{CallOptions, LanguageModel, LanguageModelExt};
use lariat_testkit::{Script, ScriptedModel};
use tokio::time::Instant;

const SECOND: Duration = Duration::from_secs(1);

fn always(script: Script) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| script.clone())
}

/// A call that is estimated at `tokens`, of which four are its empty message.
fn sized(tokens: u32) -> CallOptions {
    let mut call = CallOptions::new("");
    call.max_output_tokens = Some(tokens - 4);
    call
}

/// Makes the calls together, and gives the second in which each ended.
async fn end_times(
    model: &impl LanguageModel,
    calls: impl IntoIterator<Item = CallOptions>,
) -> Vec<u64> {
    let began = Instant::now();
    let calls = calls.into_iter().map(|call| async move {
        model.generate(call).await.ok();
        began.elapsed().as_secs()
    });
    futures::future::join_all(calls).await
}
