//! A typed answer that arrives four bytes at a time, read as partial objects.

use bench_job::Result;
use cpu_time::ProcessTime;
use lariat_agent_loop::{Agent, Event};
use lariat_testkit::{Script, ScriptedModel};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema, PartialEq, Serialize)]
struct Table {
    rows: Vec<Row>,
}

#[derive(Deserialize, JsonSchema, PartialEq, Serialize)]
struct Row {
    id: usize,
    text: String,
}

/// A row takes this many bytes as JSON, with its comma.
const ROW_BYTES: usize = 100;

/// The CPU time for each byte of a 1 MB answer, over that of a 100 kB one.
pub(crate) async fn growth() -> Result<f64> {
    // The first run pays for whatever is set up on first use.
    cpu_per_byte(10_000).await?;
    let small = cpu_per_byte(100_000).await?;
    Ok(cpu_per_byte(1_000_000).await? / small)
}

async fn cpu_per_byte(bytes: usize) -> Result<f64> {
    let row = |index| Row { id: 10_000 + index, text: "x".repeat(ROW_BYTES - 23) };
    let table = Table { rows: (0..bytes / ROW_BYTES).map(row).collect() };
    let json = serde_json::to_string(&table)?;
    let length = json.len();
    let script = Script::new().write(move |out| {
        (0..length).step_by(4).for_each(|at| out.text(&json[at..length.min(at + 4)]));
    });
    let agent = Agent::builder(ScriptedModel::new([script])).build()?.typed::<Table>()?;

    let began = ProcessTime::try_now()?;
    let (mut run, mut partial_objects, mut value) = (agent.stream("Fill the table"), 0, None);
    while let Some(event) = run.next().await {
        match event {
            Event::PartialObject { .. } => partial_objects += 1,
            Event::RunEnd(result) => value = Some(agent.value(&result)?),
            _ => {}
        }
    }
    let cpu = began.try_elapsed()?;
    if partial_objects < 10 || value != Some(table) {
        return Err(format!("a wrong value, or only {partial_objects} partial objects").into());
    }
    Ok(cpu.as_secs_f64() / length as f64)
}
