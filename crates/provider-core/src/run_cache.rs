//! Where a backend keeps its work from one step of a run to the next.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// The agent loop puts one of these in the values of a run's calls, and drops it when the run
/// ends. It holds one value, so a fallback model replaces what the first model kept.
#[derive(Clone, Debug, Default)]
pub struct RunCache(Arc<Mutex<Option<Box<dyn Any + Send>>>>);

impl RunCache {
    /// Takes the value out, if it has this type.
    pub fn take<T: Any>(&self) -> Option<T> {
        let value = self.0.lock().unwrap_or_else(PoisonError::into_inner).take()?;
        value.downcast().ok().map(|value| *value)
    }

    /// Keeps `value` for the next call.
    pub fn put(&self, value: impl Any + Send) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(value));
    }
}
