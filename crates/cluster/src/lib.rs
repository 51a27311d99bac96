//! What processes that share a store need in order to find each other's runs: leases, failover,
//! stopping a run and following its events from elsewhere, and lists that read no journal.
//!
//! `lariat-server` and `lariat-temporal` are built on this crate. **It has no stable API.**
//!
//! Safety rests on the journal alone, where every change is a compare-and-append. What is here
//! only tells a process where to look, so losing any of it costs time and never runs a tool twice.
#![doc(hidden)]

mod address;
mod follow;
mod index;
mod lease;
mod logs;
mod mail;
mod node;
mod stop;
mod turn;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use address::clear_driver;
pub use follow::{Follower, Update};
pub use index::Index;
pub use lariat_agent_loop::extension::{DRIVER_NOTE, Orphan, Row, Status, Summary};
pub use node::Node;
pub use turn::Turn;

/// No lock in this crate guards a state that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
