use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

type Providers = BTreeMap<String, Map<String, Value>>;

/// A JSON object for each provider: V3's `providerMetadata` and `providerOptions`.
///
/// A backend reads and writes only under its own name, so a conversation can change models.
/// Cheap to clone, and free when empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata(Option<Arc<Providers>>);

impl Metadata {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one value, as a builder.
    #[must_use]
    pub fn with(mut self, provider: &str, key: &str, value: impl Into<Value>) -> Self {
        self.insert(provider, key, value);
        self
    }

    /// Sets one value.
    pub fn insert(&mut self, provider: &str, key: &str, value: impl Into<Value>) {
        Arc::make_mut(self.0.get_or_insert_default())
            .entry(provider.to_owned())
            .or_default()
            .insert(key.to_owned(), value.into());
    }

    /// All the values of one provider.
    pub fn provider(&self, provider: &str) -> Option<&Map<String, Value>> {
        self.0.as_ref()?.get(provider)
    }

    /// One value.
    pub fn get(&self, provider: &str, key: &str) -> Option<&Value> {
        self.provider(provider)?.get(key)
    }

    /// One value, if it is a string.
    pub fn get_str(&self, provider: &str, key: &str) -> Option<&str> {
        self.get(provider, key)?.as_str()
    }

    /// Adds the values of `other`, which win over those already here.
    pub fn merge(&mut self, other: &Self) {
        for (provider, values) in other.0.iter().flat_map(|all| all.iter()) {
            for (key, value) in values {
                self.insert(provider, key, value.clone());
            }
        }
    }

    /// Whether there are no values.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }
}

impl Serialize for Metadata {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_deref().unwrap_or(&Providers::new()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Metadata {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let providers = Providers::deserialize(deserializer)?;
        Ok(Self((!providers.is_empty()).then(|| Arc::new(providers))))
    }
}
