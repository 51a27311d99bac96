//! Helpers for writing a full backend. `lariat-ollama` uses these and nothing hidden.
//!
//! | To | Use |
//! |---|---|
//! | Combine a model's options, a call's settings and its provider options | [`Fields`] |
//! | Declare tools | [`check_tool_choice`], [`offered_tools`], [`SchemaProfile`], [`ToolList`] |
//! | Send tool names that the provider would refuse | [`NameRules`], [`ToolNames`] |
//! | Convert a conversation | [`History`], [`image_type`], [`left_out`], [`check_last_message`] |
//! | Read a response | [`count`], [`says_prompt_is_too_long`], [`not_this_api`] |
//! | Read the environment | [`env_var`] |

mod env;
mod fields;
pub(crate) mod history;
pub(crate) mod image;
pub(crate) mod names;
pub(crate) mod prompt;
mod response;
pub(crate) mod tool_list;
mod tools;

pub use env::env_var;
pub use fields::Fields;
pub use history::History;
pub use image::image_type;
pub use names::{NameRules, ToolNames};
pub use prompt::{check_last_message, left_out};
pub use response::{count, not_this_api, says_prompt_is_too_long};
pub use tool_list::ToolList;
pub use tools::{check_tool_choice, offered_tools};

pub use crate::schema::profile::SchemaProfile;
