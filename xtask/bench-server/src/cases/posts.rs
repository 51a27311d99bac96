//! Many posts at once must not make a healthy replica seem dead.

use std::time::Instant;

use futures::future::try_join_all;
use lariat_test_postgres::Result;

use super::Scale;
use crate::answer::Answer;
use crate::deployment::{DISTANCE, Deployment};
use crate::model::{SLOW, SLOW_ANSWER};
use crate::report::Row;

pub(super) async fn run(scale: Scale) -> Result<Row> {
    let (posts, rounds) = (scale.size(2000), scale.rounds());
    Deployment::with(2, DISTANCE, async |deployment| {
        let mut failed = 0;
        for round in 1..=rounds {
            failed += failed_streams(deployment, round, posts).await?;
        }
        let (failovers, calls) = (deployment.failovers().await?, deployment.model_calls());
        let all = posts * rounds;
        Ok(Row {
            case: format!("{rounds} × {posts} posts at once on two replicas"),
            result: format!(
                "{failovers} failovers, {failed} failed streams, {calls} model calls for {all} posts"
            ),
            target: "no failover, no failed stream, one model call each",
            is_met: failovers == 0 && failed == 0 && calls == all,
        })
    })
    .await
}

async fn failed_streams(deployment: &Deployment, round: usize, posts: usize) -> Result<usize> {
    let began = Instant::now();
    let replicas = deployment.replicas.iter().cycle();
    let answers = replicas.zip(0..posts).map(|(replica, number)| {
        tokio::spawn(Answer::whole(replica.begin(format!("{round}-{number}"), SLOW)))
    });
    let mut failures = try_join_all(answers).await?;
    failures.retain(|answer| !answer.as_ref().is_ok_and(|text| text == SLOW_ANSWER));
    let queries: usize = deployment.proxy.take_traffic().queries.values().sum();
    eprintln!("round {round} took {:.1?} and {queries} queries", began.elapsed());
    if let Some(first) = failures.first() {
        eprintln!("the first of its {} failed streams gave {first:?}", failures.len());
    }
    Ok(failures.len())
}
