use std::any::Any;

use crate::ToolError;

/// The message of a caught panic.
pub fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let formatted = || panic.downcast_ref::<String>().map(String::as_str);
    panic.downcast_ref::<&str>().copied().or_else(formatted).unwrap_or("no message")
}

pub(crate) fn panicked(name: &str, panic: &(dyn Any + Send)) -> ToolError {
    ToolError::new(ToolError::PANIC, format!("{name} crashed: {}", panic_message(panic)))
}
