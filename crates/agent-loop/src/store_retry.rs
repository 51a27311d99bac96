use std::time::Duration;

use crate::CancelToken;

/// How long a run waits for a failing store by default, which covers a restart of the database.
const DEFAULT_LIMIT: Duration = Duration::from_secs(15);

/// How long a failed append to the store is retried. The default value does not retry.
#[derive(Clone, Debug, Default)]
pub(crate) struct StoreRetry {
    limit: Duration,
    /// Once this is cancelled, `limit` is capped at [`DEFAULT_LIMIT`], so that a full disk cannot
    /// keep a cancelled run open.
    cancel: Option<CancelToken>,
}

impl StoreRetry {
    pub(crate) fn of_run(limit: Option<Duration>, cancel: &CancelToken) -> Self {
        Self { limit: limit.unwrap_or(DEFAULT_LIMIT), cancel: Some(cancel.clone()) }
    }

    pub(crate) fn allows(&self, waited: Duration) -> bool {
        let is_cancelled = self.cancel.as_ref().is_some_and(CancelToken::is_cancelled);
        waited <= self.limit && (waited <= DEFAULT_LIMIT || !is_cancelled)
    }
}
