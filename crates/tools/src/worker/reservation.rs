use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use crate::CancelToken;
use crate::sync::lock;

/// Long enough to store the call's intent. A call that takes longer queues again as it starts.
const HELD_FOR: Duration = Duration::from_secs(2);

/// A permit that is set aside for a call until it starts. A run moves only while it is polled, so
/// a task waits for the permit and takes it back, or one stalled run could block all the others.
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
