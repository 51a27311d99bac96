//! Helpers that this workspace's backends share. They are not a stable API; the stable ones are in
//! `backend`.

mod order;
mod reading;
mod setup;

pub use order::{format_instruction, with_output_order};
pub use reading::{Str, all_pages, finish_for_unknown_reason, lenient, with_retry_hint};
pub use setup::{SettingsExt, default_header, join_url, with_service, with_shared_client};

pub use crate::backend::history::Plan;
pub use crate::backend::image::ANY_IMAGE;
pub use crate::backend::names::fnv;
pub use crate::backend::prompt::warn_once;
pub use crate::backend::tool_list::reuse_tools;
pub use crate::client::{client_builder, finish_client, is_loopback};
pub use crate::json::to_json;
