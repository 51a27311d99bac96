use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::CancelToken;
use crate::sync::lock;

/// How long a permit is held, which is long enough to store the `call-started` entry. A call that
/// takes longer to start waits for a permit again.
const HELD_FOR: Duration = Duration::from_secs(2);

/// A concurrency permit that is reserved for a call until it starts.
///
/// A background task acquires the permit and releases it if it goes unused. Otherwise a run that is
/// no longer polled would keep its permits and block every other run.
#[derive(Default)]
pub(super) struct Reservation(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Reservation {
    /// Waits until a permit has been set aside, or `cancel` has come.
    pub(super) async fn reserve(&self, permits: Arc<Semaphore>, cancel: CancelToken) {
        let (held, (reserved, is_reserved)) = (self.0.clone(), oneshot::channel());
        tokio::spawn(async move {
            let holding = async {
                let permit = permits.acquire_owned().await.ok();
                *lock(&held) = permit;
                reserved.send(()).ok();
                tokio::time::sleep(HELD_FOR).await;
            };
            cancel.until_cancelled(holding).await;
            lock(&held).take();
        });
        is_reserved.await.ok();
    }

    pub(super) fn take(&self) -> Option<OwnedSemaphorePermit> {
        lock(&self.0).take()
    }
}
