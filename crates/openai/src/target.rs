use lariat_provider_http::Transport;

use crate::rules::Rules;

/// The model that a request is for, and the way to reach it.
#[derive(Clone, Debug)]
pub(crate) struct Target {
    pub(crate) transport: Transport,
    /// The dialect's name, which is the key of its options and metadata on both APIs.
    pub(crate) provider: &'static str,
    pub(crate) model: String,
    pub(crate) rules: Rules,
}

impl Target {
    /// What the encoding of a message or a tool depends on. The rules follow from these three.
    pub(crate) fn cache_key(&self) -> String {
        format!("{} {} {}", self.provider, self.transport.address(), self.model)
    }
}

/// The name of the provider that reaches the dialect `provider` through Responses.
pub(crate) fn responses_name(provider: &str) -> String {
    format!("{provider}-responses")
}

/// The host of a URL that has no user name, such as [`Transport::address`] gives.
pub(crate) fn host(address: &str) -> &str {
    let authority = address.split('/').nth(2).unwrap_or_default();
    authority.rsplit_once(':').map_or(authority, |(host, _)| host)
}
