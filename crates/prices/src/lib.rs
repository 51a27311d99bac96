//! What a call to a language model costs.
//!
//! [`PriceList`] has the prices of hosted models from the `genai-prices` crate, which are built
//! into the program, so it needs no network. `cargo update genai-prices` brings newer ones.
//!
//! ```
//! use lariat_prices::{ModelPrice, PriceList, Prices, Usage, Usd};
//!
//! let prices = PriceList::new()
//!     .with_model("openai", "my-fine-tune", ModelPrice::new("$3".parse()?, "$12".parse()?))
//!     .with_provider("ollama", ModelPrice::FREE);
//!
//! let usage = Usage::new(10_000, 5_000);
//! assert_eq!(prices.cost("openai", "my-fine-tune", &usage), Some(Usd::from_cents(9)));
//! assert_eq!(prices.cost("openai", "no-such-model", &usage), None);
//! # Ok::<(), lariat_prices::provider_core::Error>(())
//! ```

mod bundled;
mod list;
mod price;
mod tokens;

pub use lariat_provider_core::{self as provider_core, Prices, Usage, Usd};
pub use list::PriceList;
pub use price::ModelPrice;
