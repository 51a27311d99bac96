use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex`. No lock in this crate is held while user code runs, so the data behind a
/// poisoned one is still sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
