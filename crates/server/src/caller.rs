//! The identity that owns a conversation.

use crate::conversation::Chat;

/// The most bytes in a caller's name.
pub(crate) const MAX_CALLER: usize = 256;

/// Who began a run, as the [hook](crate::ServerBuilder::caller) named them. Tools get it with
/// `context.value::<Caller>()`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller(pub(crate) String);

impl Caller {
    /// The caller of this name, as for [`Server::post`](crate::Server::post) or a tool's test.
    pub fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// The owner of the journal under `key`, if that is a server's conversation.
    #[doc(hidden)]
    pub fn of_key(key: &str) -> Option<Self> {
        Chat::of_key(key).map(|chat| Self(chat.caller))
    }

    /// The name. It is empty on a server with no hook.
    pub fn name(&self) -> &str {
        &self.0
    }
}
