//! A replica that shuts down hands its open runs to another.

use std::time::Duration;

use futures::future::try_join_all;
use lariat_test_postgres::Result;
use tokio::time::sleep;

use super::Scale;
use crate::answer::Answer;
use crate::deployment::{DISTANCE, Deployment};
use crate::model::{QUIET, now};
use crate::report::{Row, percentile};

const PATIENCE: Duration = Duration::from_secs(60);

pub(super) async fn run(scale: Scale) -> Result<Row> {
    let (runs, rounds, mut times) = (scale.size(100), scale.rounds(), Vec::new());
    for _ in 0..rounds {
        times.push(Deployment::with(2, DISTANCE, async |it| hand_over(it, runs).await).await?);
    }
    let (median, worst) = (percentile(&times, 50), percentile(&times, 100));
    Ok(Row {
        case: format!("A clean shutdown with {runs} runs open"),
        result: format!(
            "Another replica has them all after {median:.0} ms; the slowest of {rounds} took {worst:.0}"
        ),
        target: "≤ 1,000 ms",
        is_met: worst <= 1000.0,
    })
}

/// The time from the signal until the other replica has called the model for every run.
async fn hand_over(deployment: &mut Deployment, runs: usize) -> Result<Duration> {
    let posts = (0..runs).map(|id| deployment.replicas[0].begin(id, QUIET));
    let _readers = try_join_all(posts.map(Answer::begun)).await?;

    let began = now();
    deployment.replicas[0].shut_down().await?;
    while deployment.model_calls() < 2 * runs && now() < began + PATIENCE {
        sleep(Duration::from_millis(10)).await;
    }
    let (calls, failovers) = (deployment.replicas[1].model_calls(), deployment.failovers().await?);
    match calls.iter().max() {
        Some(last) if calls.len() == runs && failovers == i64::try_from(runs)? => {
            Ok(last.saturating_sub(began))
        }
        _ => Err(format!("{runs} runs had {failovers} failovers and {} calls", calls.len()).into()),
    }
}
