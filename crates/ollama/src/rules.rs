//! What a model takes, as far as its id and its server's address tell.

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// It runs on ollama.com, directly or through a local server.
    pub(crate) is_cloud: bool,
    /// It ignores `think: false`.
    pub(crate) always_thinks: bool,
}

impl Rules {
    pub(crate) fn of(id: &str, address: &str) -> Self {
        Self {
            is_cloud: id.ends_with(":cloud")
                || id.ends_with("-cloud")
                || address == "https://ollama.com",
            always_thinks: id.to_ascii_lowercase().contains("gpt-oss"),
        }
    }
}
