//! Helpers for the tests and benchmarks that use the Postgres at `LARIAT_POSTGRES_URL`.

mod pooler;
mod proxy;
mod schema;
mod wire;

pub use pooler::Pooler;
pub use proxy::{Network, Proxy, Traffic};
pub use schema::Schema;

/// A result with any error.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;
