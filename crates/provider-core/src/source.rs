use serde::{Deserialize, Serialize};

use crate::Metadata;

/// Something that an answer draws on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "sourceType", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Source {
    /// A web page.
    #[non_exhaustive]
    Url {
        /// Unique in its response.
        id: String,
        /// The address.
        url: String,
        /// The page's title.
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<String>,
        /// What else the provider said of it.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
    /// A document.
    #[non_exhaustive]
    Document {
        /// Unique in its response.
        id: String,
        /// The IANA media type.
        media_type: String,
        /// The document's title.
        title: String,
        /// Its file name.
        #[serde(skip_serializing_if = "Option::is_none")]
        filename: Option<String>,
        /// What else the provider said of it.
        #[serde(default, skip_serializing_if = "Metadata::is_empty")]
        provider_metadata: Metadata,
    },
}

impl Source {
    /// A web page. [`PartWriter::source`](crate::PartWriter::source) gives it its id.
    pub fn url(url: impl Into<String>, title: Option<String>) -> Self {
        Self::Url { id: String::new(), url: url.into(), title, provider_metadata: Metadata::new() }
    }

    /// A document. [`PartWriter::source`](crate::PartWriter::source) gives it its id.
    pub fn document(
        media_type: impl Into<String>,
        title: impl Into<String>,
        filename: Option<String>,
    ) -> Self {
        Self::Document {
            id: String::new(),
            media_type: media_type.into(),
            title: title.into(),
            filename,
            provider_metadata: Metadata::new(),
        }
    }

    /// Sets what else the provider said of it.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Metadata) -> Self {
        let (Self::Url { provider_metadata, .. } | Self::Document { provider_metadata, .. }) =
            &mut self;
        *provider_metadata = metadata;
        self
    }
}
