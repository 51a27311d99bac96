//! Runs that would not fit in Temporal's history, if they were kept there.

use std::time::Instant;

use lariat_agent_loop::Message;
use temporal_trials::{Result, Rig, bytes_of};

use crate::counter::{self, Plan};
use crate::workers::{Process, Settings};

const MOST_HISTORY_BYTES: usize = 1_000_000;

pub async fn run(rig: &Rig) -> Result {
    let _worker = Process::start(rig, &Settings::default())?;
    let agent = rig.client().connect().await?.agent(counter::NAME);
    for (calls, result_bytes) in [(2000, 10_000), (1, 3_000_000)] {
        let (began, plan) = (Instant::now(), Plan { calls, result_bytes, ..Plan::default() });
        let run = agent.send(&rig.id(calls), "1", plan.message()).await?;
        let result = run.wait().await?.completed()?;
        let seconds = began.elapsed().as_secs();
        let results = result.messages().iter().flat_map(Message::tool_results);
        let whole = results.filter(|it| it.output.to_text().len() == result_bytes).count();
        rig.shows(run.conversation().key(), "completed").await?;
        let histories = rig.histories(run.conversation().key()).await?;
        let history_bytes = histories.iter().map(|it| bytes_of(it).len()).max().unwrap_or_default();
        println!(
            r#"{{"results":{whole},"resultBytes":{result_bytes},"historyBytes":{history_bytes},"seconds":{seconds}}}"#
        );
        if whole != calls || history_bytes >= MOST_HISTORY_BYTES {
            return Err("a result is missing, or a history is too long".into());
        }
    }
    Ok(())
}
