//! Keeps calls to language models under a provider's rate limits.
//!
//! A [`RateLimit`] holds one account's limits: requests a minute, tokens a minute and calls at
//! once. [`RateLimit::wrap`] puts any number of models under it. A call that would exceed a limit
//! waits its turn.
//!
//! ```
//! use lariat_rate_limit::RateLimit;
//! use lariat_rate_limit::provider_core::{Error, LanguageModelExt};
//! # use lariat_testkit::{Script, ScriptedModel};
//!
//! # #[tokio::main] async fn main() -> Result<(), Error> {
//! # let model = ScriptedModel::new([Script::new().text("Hello")]);
//! let limit = RateLimit::builder()
//!     .requests_per_minute(50)
//!     .tokens_per_minute(30_000)
//!     .concurrent_calls(8)
//!     .build()?;
//! let model = limit.wrap(model);
//! assert_eq!(model.generate("Hi").await?.text(), "Hello");
//! # Ok(()) }
//! ```

mod estimate;
mod limit;
mod limiter;
mod model;
mod requests;
mod tokens;

pub use lariat_provider_core as provider_core;
pub use limit::{RateLimit, RateLimitBuilder};
pub use model::RateLimited;
