//! Where a backend keeps its work from one step of a run to the next.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError};

/// The agent loop puts one of these in the values of a run's calls, and drops it when the run
/// ends. It holds one value of each type.
#[derive(Clone, Debug, Default)]
pub struct RunCache(Arc<Mutex<Vec<Box<dyn Any + Send>>>>);

impl RunCache {
    /// Takes out the value of this type.
    pub fn take<T: Any>(&self) -> Option<T> {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let position = values.iter().position(|value| value.is::<T>())?;
        values.swap_remove(position).downcast().ok().map(|value| *value)
    }

    /// Keeps `value` for the next call, in place of any other of its type.
    pub fn put<T: Any + Send>(&self, value: T) {
        let mut values = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        values.retain(|value| !value.is::<T>());
        values.push(Box::new(value));
    }
}
