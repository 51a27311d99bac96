use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use crate::{Error, ErrorKind, ModelInfo, Provider, ProviderSettings, blocking};

type Factory = Arc<dyn Fn(&ProviderSettings) -> Result<Arc<dyn Provider>, Error> + Send + Sync>;

/// A provider that users may choose.
#[derive(Clone)]
#[must_use]
pub struct ChatProvider {
    pub(crate) info: ProviderInfo,
    pub(crate) models: Vec<ModelInfo>,
    factory: Factory,
}

/// What a picker shows of a provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProviderInfo {
    /// The name in requests and settings, such as `gemini`.
    pub name: String,
    /// The name for people, such as `Gemini`.
    pub display_name: String,
    /// Whether it is unusable without a key.
    pub needs_key: bool,
}

impl ChatProvider {
    /// A provider that needs a key. `factory` runs on a blocking thread, at the first use and
    /// after each change of the settings.
    pub fn new<P: Provider + 'static>(
        name: impl Into<String>,
        display_name: impl Into<String>,
        factory: impl Fn(&ProviderSettings) -> Result<P, Error> + Send + Sync + 'static,
    ) -> Self {
        let (name, display_name) = (name.into(), display_name.into());
        Self {
            info: ProviderInfo { name, display_name, needs_key: true },
            models: Vec::new(),
            factory: Arc::new(move |settings| Ok(Arc::new(factory(settings)?))),
        }
    }

    /// Sets whether it is unusable without a key.
    pub fn needs_key(mut self, needs_key: bool) -> Self {
        self.info.needs_key = needs_key;
        self
    }

    /// Adds models to list when the provider cannot be asked. The first is used when neither the
    /// request nor the settings name one.
    pub fn models(mut self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.models.extend(ids.into_iter().map(ModelInfo::new));
        self
    }

    pub(crate) async fn build(
        &self,
        settings: &ProviderSettings,
    ) -> Result<Arc<dyn Provider>, Error> {
        if self.info.needs_key && settings.api_key().is_none() {
            let message = format!("{} API key is not configured", self.info.display_name);
            return Err(Error::new(ErrorKind::Auth, message));
        }
        let (factory, own) = (self.factory.clone(), settings.clone());
        // Making an HTTP client blocks, because it reads the system's certificates.
        let built = blocking("setting up the provider", move || factory(&own)).await;
        built.map_err(|error| settings.redact(error))
    }
}

impl fmt::Debug for ChatProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChatProvider").field("info", &self.info).finish_non_exhaustive()
    }
}

/// The result of testing a key against a provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KeyCheck {
    /// Whether the provider accepted the key.
    pub valid: bool,
    /// Why the check failed: an empty key, the provider's HTTP status, or the connection's error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl KeyCheck {
    pub(crate) fn new(result: Result<(), Error>) -> Self {
        let reason = result.err().map(|error| match (error.status(), error.to_string()) {
            (Some(status), text) if !text.contains(&status.to_string()) => {
                format!("HTTP {status}: {text}")
            }
            (_, text) => text,
        });
        Self { valid: reason.is_none(), reason }
    }
}

/// The models of a provider.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelList {
    /// The models.
    pub models: Vec<ModelInfo>,
    /// Whether this is the application's static list and not the provider's answer.
    pub is_static: bool,
    /// Why the provider gave no list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}
