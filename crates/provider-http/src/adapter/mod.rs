//! What this workspace's backends share, and others need not rely on.

mod fields;
mod image;
mod names;
mod order;
mod prompt;
mod reading;
mod setup;
mod tools;

pub use crate::client::{client_builder, finish_client, is_loopback};
pub use fields::Fields;
pub use image::{ANY_IMAGE, image_type};
pub use names::{NameRules, ToolNames, fnv};
pub use order::{format_instruction, with_output_order};
pub use prompt::{check_last_message, left_out, warn_once};
pub use reading::{
    Str, all_pages, count, doubtful_ending, lenient, not_this_api, says_prompt_is_too_long,
    with_retry_hint,
};
pub use setup::{SettingsExt, env_var, standing_header, with_service};
pub use tools::{check_tool_choice, offered_tools, tool_schema};
