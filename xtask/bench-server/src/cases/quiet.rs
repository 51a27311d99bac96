//! What replicas ask of Postgres while their runs wait for the model.

use std::time::{Duration, Instant};

use futures::future::try_join_all;
use lariat_test_postgres::Result;
use tokio::time::sleep;

use super::Scale;
use crate::answer::Answer;
use crate::deployment::{DISTANCE, Deployment};
use crate::model::QUIET;
use crate::report::Row;

const RUNS: usize = 12;

pub(super) async fn run(scale: Scale) -> Result<Row> {
    Deployment::with(6, DISTANCE, async |deployment| {
        let replicas = deployment.replicas.iter().cycle();
        let posts = replicas.zip(0..RUNS).map(|(replica, id)| replica.begin(id, QUIET));
        let _readers = try_join_all(posts.map(Answer::begun)).await?;
        sleep(Duration::from_secs(3)).await;

        deployment.proxy.take_traffic();
        let began = Instant::now();
        sleep(Duration::from_secs(scale.size(60).try_into()?)).await;
        let (traffic, seconds) = (deployment.proxy.take_traffic(), began.elapsed().as_secs_f64());
        if deployment.model_calls() != RUNS || deployment.failovers().await? > 0 {
            return Err("the runs did not stay quiet".into());
        }
        for (sql, times) in &traffic.queries {
            let start: Vec<_> = sql.split_whitespace().take(12).collect();
            eprintln!("{times:5} × {}", start.join(" "));
        }
        let rate = traffic.queries.values().sum::<usize>() as f64 / seconds;
        Ok(Row {
            case: format!("{RUNS} quiet runs on six replicas, for {seconds:.0} s"),
            result: format!("{rate:.1} queries a second"),
            target: "≤ 12 a second",
            is_met: rate <= 12.0,
        })
    })
    .await
}
