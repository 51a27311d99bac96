use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::{Error, ErrorKind, LanguageModel, Provider};

type Lookup = Arc<dyn Fn() -> Result<Arc<dyn Provider>, Error> + Send + Sync>;

/// Resolves `provider:model` among the providers that a program put in it.
#[derive(Clone, Default)]
pub struct ProviderRegistry(BTreeMap<String, (String, Lookup)>);

impl ProviderRegistry {
    /// No providers.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a provider, in place of any of the same name.
    #[must_use]
    pub fn with(self, provider: impl Provider + 'static) -> Self {
        let provider: Arc<dyn Provider> = Arc::new(provider);
        let name = provider.name().to_owned();
        self.insert(&name, Arc::new(move || Ok(provider.clone())))
    }

    /// Adds a provider that is created on first use, so that wrong settings for an unused provider
    /// cause no error. For example, `.with_lazy("ollama", Ollama::from_env)`.
    #[must_use]
    pub fn with_lazy<P: Provider + 'static>(
        self,
        name: &str,
        make: impl Fn() -> Result<P, Error> + Send + Sync + 'static,
    ) -> Self {
        let made = OnceLock::<Arc<dyn Provider>>::new();
        let lookup = move || match made.get() {
            Some(provider) => Ok(provider.clone()),
            None => make().map(|new| made.get_or_init(|| Arc::new(new)).clone()),
        };
        self.insert(name, Arc::new(lookup))
    }

    /// The provider of this name, whatever its letter case and punctuation: `llamacpp` finds
    /// `llama.cpp`.
    pub fn provider(&self, name: &str) -> Result<Arc<dyn Provider>, Error> {
        match self.0.get(&key(name)) {
            Some((_, lookup)) => lookup(),
            None => {
                Err(self.error_listing_names(&format!("provider '{name}' is not supported; use")))
            }
        }
    }

    /// The model that `spec` names. It splits at the first colon: `ollama:granite4:350m`.
    pub fn model(&self, spec: &str) -> Result<Arc<dyn LanguageModel>, Error> {
        match spec.split_once(':') {
            Some((provider, id)) if !id.trim().is_empty() => {
                self.provider(provider)?.language_model(id.trim())
            }
            _ => Err(self.error_listing_names(&format!(
                "'{spec}' does not name a model; write PROVIDER:MODEL, with"
            ))),
        }
    }

    /// Whether two names mean the same provider.
    #[doc(hidden)]
    pub fn same_name(one: &str, other: &str) -> bool {
        key(one) == key(other)
    }

    fn insert(mut self, name: &str, lookup: Lookup) -> Self {
        self.0.insert(key(name), (name.to_ascii_lowercase(), lookup));
        self
    }

    fn names(&self) -> Vec<&str> {
        self.0.values().map(|(name, _)| name.as_str()).collect()
    }

    fn error_listing_names(&self, why: &str) -> Error {
        Error::new(ErrorKind::InvalidRequest, format!("{why} one of: {}", self.names().join(", ")))
    }
}

fn key(name: &str) -> String {
    name.trim().replace(['.', '-', '_'], "").to_ascii_lowercase()
}

impl fmt::Debug for ProviderRegistry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
