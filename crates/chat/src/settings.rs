use std::fmt;
use std::sync::Arc;

use crate::{Error, async_trait};

/// What a user has set for one provider. Space around a value is dropped, and a blank one is unset.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ProviderSettings {
    api_key: Option<String>,
    base_url: Option<String>,
    default_model: Option<String>,
}

impl ProviderSettings {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the key.
    #[must_use]
    pub fn with_api_key(mut self, key: impl AsRef<str>) -> Self {
        self.api_key = non_blank(key.as_ref());
        self
    }

    /// Sets the URL.
    #[must_use]
    pub fn with_base_url(mut self, url: impl AsRef<str>) -> Self {
        self.base_url = non_blank(url.as_ref());
        self
    }

    /// Sets the model for requests that name none.
    #[must_use]
    pub fn with_default_model(mut self, model: impl AsRef<str>) -> Self {
        self.default_model = non_blank(model.as_ref());
        self
    }

    /// The key.
    pub fn api_key(&self) -> Option<&str> {
        self.api_key.as_deref()
    }

    /// The URL, in place of the provider's own.
    pub fn base_url(&self) -> Option<&str> {
        self.base_url.as_deref()
    }

    /// The model for requests that name none.
    pub fn default_model(&self) -> Option<&str> {
        self.default_model.as_deref()
    }

    /// Removes the API key from an error's text. Lariat's backends do that themselves, but an
    /// application's own provider may not.
    pub(crate) fn redact(&self, error: Error) -> Error {
        error.redact(self.api_key().unwrap_or_default())
    }
}

// The URL is hidden like the key, because it can hold a secret too.
impl fmt::Debug for ProviderSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProviderSettings")
            .field("has_api_key", &self.api_key.is_some())
            .field("has_base_url", &self.base_url.is_some())
            .field("default_model", &self.default_model)
            .finish()
    }
}

pub(crate) fn non_blank(text: &str) -> Option<String> {
    Some(text.trim()).filter(|text| !text.is_empty()).map(str::to_owned)
}

/// Where an application keeps its users' settings, such as a keychain or an editor's
/// configuration. It is asked on every request, so a change takes effect on the next one.
#[async_trait]
pub trait SettingsSource: Send + Sync {
    /// The settings of the provider registered as `provider`. Having none is not an error.
    async fn load(&self, provider: &str) -> Result<ProviderSettings, Error>;
}

#[async_trait]
impl<T: SettingsSource + ?Sized> SettingsSource for Arc<T> {
    async fn load(&self, provider: &str) -> Result<ProviderSettings, Error> {
        (**self).load(provider).await
    }
}
