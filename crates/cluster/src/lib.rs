//! Coordinates the processes that share a store: leases, failover, stopping or following a run that
//! another process drives, and listing journals without reading them.
//!
//! `lariat-server` and `lariat-temporal` are built on this crate. **It has no stable API.**
//!
//! Correctness depends only on the journal, where every change is a compare-and-append. Leases and
//! mail only tell a process which journal to read, so losing them delays a run but never runs a
//! tool twice.
//!
//! The crate uses these terms:
//!
//! - A *node* is one process on the store: a server replica, a Temporal worker or a client.
//! - A run's *driver* is the node that is executing it now.
//! - A *turn* is one node's period as the driver of one run. It is not a turn of a conversation.
//! - An *orphan* is a running run whose driver has died or shut down.
//! - *Mail* is the messages that nodes send each other through the store.
//! - The *relay* sends a run's events by mail from its driver to followers on other nodes.
#![doc(hidden)]

mod address;
mod follow;
mod index;
mod lease;
mod log_coordinator;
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

/// Locks `mutex` and ignores poisoning. No lock in this crate guards a state that a panic could
/// leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
