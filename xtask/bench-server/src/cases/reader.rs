//! A reader on a replica that does not drive the run.

use std::time::Duration;

use lariat_test_postgres::Result;

use super::Scale;
use crate::answer::Answer;
use crate::deployment::{DISTANCE, Deployment};
use crate::model::{CLOCK, now, parse_time};
use crate::report::{Row, percentile};

/// The time that the driver gets to hear that the reader has left.
const NOTICE: Duration = Duration::from_millis(250);
const WATCHED: Duration = Duration::from_secs(10);

pub(super) async fn run(scale: Scale) -> Result<Row> {
    let tokens = scale.size(500);
    Deployment::with(2, DISTANCE, async |Deployment { replicas, proxy, .. }| {
        let mut near = Answer::begun(replicas[0].begin("c", CLOCK)).await?;
        let mut far = Answer::begun(replicas[1].get("chat/c/stream")).await?;
        proxy.take_traffic();
        let delays = delays(&mut far, tokens).await?;
        let relayed = proxy.take_traffic().writes();
        if relayed == 0 {
            return Err("the proxy did not recognise the relay's writes".into());
        }

        drop(far);
        read_for(&mut near, NOTICE).await?;
        proxy.take_traffic();
        read_for(&mut near, WATCHED).await?;
        let writes = proxy.take_traffic().writes();
        let (median, high) = (percentile(&delays, 50), percentile(&delays, 99));
        Ok(Row {
            case: format!("A reader on another replica, for {tokens} tokens"),
            result: format!(
                "A token takes {median:.0} ms (99th percentile {high:.0}); {relayed} writes while it read, {writes} after it left"
            ),
            target: "≤ 50 ms, and no write after",
            is_met: median <= 50.0 && writes == 0,
        })
    })
    .await
}

/// The time from the model to the reader, for tokens that are made from now on.
async fn delays(answer: &mut Answer, tokens: usize) -> Result<Vec<Duration>> {
    let (began, mut delays) = (now(), Vec::new());
    while delays.len() < tokens {
        let (text, arrived) = (answer.token().await?, now());
        for made in text.split_whitespace().map(parse_time) {
            let made = made?;
            if made >= began {
                delays.push(arrived.saturating_sub(made));
            }
        }
    }
    Ok(delays)
}

/// Waits by reading, which shows that the run makes tokens all the while.
async fn read_for(answer: &mut Answer, time: Duration) -> Result {
    let end = now() + time;
    loop {
        let text = answer.token().await?;
        if parse_time(text.split_whitespace().last().unwrap_or_default())? >= end {
            return Ok(());
        }
    }
}
