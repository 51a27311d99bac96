use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, LanguageModel};

/// A service that has models.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The name before the colon in `provider:model`.
    fn name(&self) -> &str;

    /// Returns the model `id`. This does not check that the model exists; its first call does.
    fn language_model(&self, id: &str) -> Result<Arc<dyn LanguageModel>, Error>;

    /// The models that can chat.
    async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let message = format!("{} cannot list its models", self.name());
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Tests that the service is there and takes the credentials, without spending tokens.
    async fn check(&self) -> Result<(), Error> {
        self.list_models().await.map(drop)
    }
}

impl fmt::Debug for dyn Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One entry of a provider's model list.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ModelInfo {
    /// The id to ask for.
    pub id: String,
    /// A name to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<String>,
    /// The most tokens that it reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_input_tokens: Option<u64>,
    /// The most tokens that it writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_output_tokens: Option<u64>,
}

impl ModelInfo {
    /// An entry with only an id.
    pub fn new(id: impl Into<String>) -> Self {
        Self { id: id.into(), display_name: None, max_input_tokens: None, max_output_tokens: None }
    }
}
