//! What this workspace's backends share, and others must not rely on. The helpers that have
//! settled are in `backend`.

mod order;
mod reading;
mod setup;

pub use order::{format_instruction, with_output_order};
pub use reading::{Str, all_pages, doubtful_ending, lenient, with_retry_hint};
pub use setup::{SettingsExt, join_url, standing_header, with_service, with_shared_client};

pub use crate::backend::image::ANY_IMAGE;
pub use crate::backend::names::fnv;
pub use crate::backend::prompt::warn_once;
pub use crate::backend::*;
pub use crate::client::{client_builder, finish_client, is_loopback};
