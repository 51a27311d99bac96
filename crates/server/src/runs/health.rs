//! Checks the store for the health route.

use std::time::Duration;

use lariat_cluster::Node;
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::{Error, ErrorKind};

/// Load balancers commonly wait three seconds for a health check.
const DEADLINE: Duration = Duration::from_millis(2500);

pub(super) struct Health {
    node: Node,
    /// The time and result of the last check. The route needs no token, so the requests that arrive
    /// during one check share its result, and cannot overload the database.
    last: Mutex<Option<(Instant, Result<(), Error>)>>,
}

impl Health {
    pub(super) fn new(node: &Node) -> Self {
        Self { node: node.clone(), last: Mutex::default() }
    }

    pub(super) async fn check(&self) -> Result<(), Error> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, result)) = last.as_ref().filter(|(ended, _)| *ended > asked) {
            return result.clone();
        }
        let checked = tokio::time::timeout_at(asked + DEADLINE, self.node.check()).await;
        let result = checked.unwrap_or_else(|_| {
            let message = format!("the store did not answer within {DEADLINE:?}");
            Err(Error::new(ErrorKind::Storage, message))
        });
        *last = Some((Instant::now(), result.clone()));
        result
    }
}
