use std::time::Duration;

use crate::CancelToken;

/// How long a run usually waits for a store that fails, as through a restart of the database.
const USUAL: Duration = Duration::from_secs(15);

/// How long a failed append is tried again. By default it is not.
#[derive(Clone, Debug, Default)]
pub(crate) struct Patience {
    limit: Duration,
    /// A cancelled run waits no longer than usual, so that a full disk cannot keep it open.
    cancel: Option<CancelToken>,
}

impl Patience {
    pub(crate) fn of_run(limit: Option<Duration>, cancel: &CancelToken) -> Self {
        Self { limit: limit.unwrap_or(USUAL), cancel: Some(cancel.clone()) }
    }

    pub(crate) fn allows(&self, waited: Duration) -> bool {
        let is_cancelled = self.cancel.as_ref().is_some_and(CancelToken::is_cancelled);
        waited <= self.limit && (waited <= USUAL || !is_cancelled)
    }
}
