//! Replicas on a schema of their own, which they reach through a proxy.

use std::time::Duration;

use futures::future::try_join_all;
use lariat_test_postgres::{Proxy, Result, Schema};

use crate::replica::Replica;

/// The time that a packet takes to or from Postgres.
pub(crate) const DISTANCE: Duration = Duration::from_millis(5);

pub(crate) struct Deployment {
    pub(crate) replicas: Vec<Replica>,
    pub(crate) proxy: Proxy,
    pub(crate) schema: Schema,
}

impl Deployment {
    /// Starts replicas, does `work` with them, and removes the schema even if that fails.
    pub(crate) async fn with<T>(
        replicas: usize,
        distance: Duration,
        work: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let schema = Schema::create().await?;
        let proxy = Proxy::start(schema.url(), distance).await?;
        let mut deployment = Self { replicas: Vec::new(), proxy, schema };
        let done = async {
            let starts = (0..replicas).map(|_| Replica::start(deployment.proxy.url()));
            deployment.replicas = try_join_all(starts).await?;
            work(&mut deployment).await
        };
        let done = done.await;
        drop(deployment.replicas);
        deployment.schema.remove().await?;
        done
    }

    pub(crate) fn model_calls(&self) -> usize {
        self.replicas.iter().map(|replica| replica.model_calls().len()).sum()
    }

    /// How often a run got a new driver, in a store whose conversations have one run each.
    pub(crate) async fn failovers(&mut self) -> Result<i64> {
        let drivers = r#"SELECT count(*) FROM lariat_entries
            WHERE entry LIKE '%"key":"lariat.driver","value":"%'"#;
        let runs = "SELECT count(DISTINCT key) FROM lariat_entries";
        match self.schema.number(drivers).await? - self.schema.number(runs).await? {
            failovers @ 0.. => Ok(failovers),
            _ => Err("the journals do not name their drivers".into()),
        }
    }
}
