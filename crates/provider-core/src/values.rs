use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

type ByType = HashMap<TypeId, Arc<dyn Any + Send + Sync>>;

/// The caller's own values, one of each type, such as the customer that a run is for. They are
/// never serialised, stored or sent. Cheap to clone, and free when empty.
///
/// ```
/// # use lariat_provider_core::CallOptions;
/// struct Customer(u32);
///
/// let mut call = CallOptions::new("Hello");
/// call.values.insert(Customer(7));
/// assert_eq!(call.values.get::<Customer>().map(|customer| customer.0), Some(7));
/// ```
#[derive(Clone, Default)]
pub struct Values(Option<Arc<ByType>>);

impl Values {
    /// Sets the value of this type. Clones that were made earlier do not see it.
    pub fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        Arc::make_mut(self.0.get_or_insert_default()).insert(TypeId::of::<T>(), Arc::new(value));
    }

    /// Adds the values of `other`, which win over those already here.
    #[doc(hidden)]
    pub fn merge(&mut self, other: &Self) {
        match (&mut self.0, &other.0) {
            (Some(own), Some(more)) => Arc::make_mut(own).extend(ByType::clone(more)),
            (None, _) => *self = other.clone(),
            (_, None) => {}
        }
    }

    /// The value of this type.
    pub fn get<T: Any + Send + Sync>(&self) -> Option<&T> {
        self.0.as_ref()?.get(&TypeId::of::<T>())?.downcast_ref()
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Values").finish_non_exhaustive()
    }
}

// Programs may rely on `CallOptions` being unwind safe, which `dyn Any` alone would take away.
impl UnwindSafe for Values {}
impl RefUnwindSafe for Values {}
