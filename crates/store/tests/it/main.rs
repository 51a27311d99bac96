//! One suite for every store, and what is particular to each database.
#![cfg(test)]

mod formats;
mod live;
mod sqlite;
mod suite;
mod tls;

mod memory {
    use std::sync::Arc;

    use lariat_agent_loop::MemoryStore;

    async fn with_stores(test: impl AsyncFnOnce(crate::suite::Stores)) {
        let store = MemoryStore::new();
        test([Arc::new(store.clone()), Arc::new(store)]).await;
    }

    crate::suite::tests!();
}
