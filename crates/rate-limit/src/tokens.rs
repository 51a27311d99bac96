//! The allowance of tokens a minute. Governor does not fit here, because it can neither give back
//! what a call did not use nor charge more than is left.

use std::num::NonZeroU32;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// A token is as many units as a minute has nanoseconds, so that refills need no rounding.
const UNITS_PER_TOKEN: i128 = 60_000_000_000;
/// Bounds the delay that a wrong report of usage can cause.
const MAX_DEBT_MINUTES: i128 = 60;

pub(crate) struct TokenBucket {
    per_minute: NonZeroU32,
    balance: Mutex<Balance>,
}

struct Balance {
    /// Negative after calls have used more than there was.
    units: i128,
    refilled_at: Instant,
}

impl TokenBucket {
    pub(crate) fn new(per_minute: NonZeroU32) -> Self {
        let full = Balance { units: units(per_minute.get().into()), refilled_at: Instant::now() };
        Self { per_minute, balance: Mutex::new(full) }
    }

    /// How much of an estimate to reserve. More than a full bucket would never become available.
    pub(crate) fn reservation_for(&self, estimate: u64) -> u64 {
        estimate.min(self.per_minute.get().into())
    }

    /// Checks that `tokens` are available, or returns how long they will take to refill.
    pub(crate) fn check(&self, tokens: u64) -> Result<(), Duration> {
        match u128::try_from(units(tokens) - self.refilled().units) {
            Ok(missing @ 1..) => {
                let nanos = missing.div_ceil(self.per_minute.get().into());
                Err(Duration::from_nanos(nanos.try_into().unwrap_or(u64::MAX)))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn reserve(&self, tokens: u64) {
        self.add(-units(tokens));
    }

    /// Replaces a reservation with what the call used.
    pub(crate) fn correct(&self, reserved: u64, used: u64) {
        self.add(units(reserved) - units(used));
    }

    fn add(&self, change: i128) {
        let (mut balance, capacity) = (self.refilled(), self.capacity());
        balance.units = (balance.units + change).clamp(-capacity * MAX_DEBT_MINUTES, capacity);
    }

    /// Locks the balance and brings it up to date.
    fn refilled(&self) -> MutexGuard<'_, Balance> {
        let mut balance = self.balance.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let nanos = u64::try_from((now - balance.refilled_at).as_nanos()).unwrap_or(u64::MAX);
        let refill = i128::from(nanos) * i128::from(self.per_minute.get());
        *balance = Balance { units: self.capacity().min(balance.units + refill), refilled_at: now };
        balance
    }

    fn capacity(&self) -> i128 {
        units(self.per_minute.get().into())
    }
}

fn units(tokens: u64) -> i128 {
    i128::from(tokens) * UNITS_PER_TOKEN
}
