//! Lets calls start one after another, each when all the limits allow it.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use lariat_provider_core::{CallOptions, Usage};
use tokio::sync::{Mutex, Notify, OwnedSemaphorePermit, Semaphore};

use crate::estimate::Estimate;
use crate::requests::RequestBucket;
use crate::tokens::TokenBucket;

pub(crate) struct Limiter {
    /// Tokio grants this lock in order of arrival, and only its holder may take from the limits.
    /// That keeps small calls from starving a large one.
    queue: Mutex<()>,
    requests: Option<RequestBucket>,
    tokens: Option<TokenBucket>,
    slots: Option<Arc<Semaphore>>,
    /// Wakes the first waiter, since a call that ends may give tokens back.
    call_ended: Notify,
}

impl Limiter {
    pub(crate) fn new(
        requests: Option<RequestBucket>,
        tokens: Option<TokenBucket>,
        concurrent_calls: Option<NonZeroU32>,
    ) -> Self {
        let slots = concurrent_calls
            .map(|calls| Semaphore::new(Semaphore::MAX_PERMITS.min(calls.get() as usize)))
            .map(Arc::new);
        Self { queue: Mutex::new(()), requests, tokens, slots, call_ended: Notify::new() }
    }

    /// Waits until `call` may start. Its request and its tokens are taken together, after the last
    /// wait, so a future that is dropped has used neither.
    pub(crate) async fn acquire(self: &Arc<Self>, call: &CallOptions) -> Permit {
        let (estimate, reserved) = match &self.tokens {
            Some(tokens) => {
                let estimate = Estimate::of(call);
                (estimate, tokens.reservation_for(estimate.total()))
            }
            None => (Estimate::default(), 0),
        };
        let _first_in_queue = self.queue.lock().await;
        let slot = match &self.slots {
            // This fails only on a closed semaphore, and nothing closes it.
            Some(slots) => slots.clone().acquire_owned().await.ok(),
            None => None,
        };
        while let Err(wait) = self.try_take(reserved) {
            tokio::select! {
                () = tokio::time::sleep(wait) => {}
                () = self.call_ended.notified() => {}
            }
        }
        Permit { limiter: self.clone(), reserved, used: estimate, _slot: slot }
    }

    /// Takes one request and `tokens`, or takes nothing and returns how long to wait.
    fn try_take(&self, tokens: u64) -> Result<(), Duration> {
        if let Some(bucket) = &self.tokens {
            bucket.check(tokens)?;
        }
        if let Some(bucket) = &self.requests {
            bucket.try_take()?;
        }
        if let Some(bucket) = &self.tokens {
            bucket.reserve(tokens);
        }
        Ok(())
    }
}

/// A call that is under way. Dropping it corrects the call's tokens and then frees its slot.
pub(crate) struct Permit {
    limiter: Arc<Limiter>,
    reserved: u64,
    used: Estimate,
    _slot: Option<OwnedSemaphorePermit>,
}

impl Permit {
    /// Ends the call with the usage that the provider reported.
    pub(crate) fn release(mut self, usage: &Usage) {
        self.used = self.used.corrected_by(usage);
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(bucket) = &self.limiter.tokens {
            bucket.correct(self.reserved, self.used.total());
            self.limiter.call_ended.notify_one();
        }
    }
}
