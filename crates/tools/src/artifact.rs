use lariat_provider_core::{File, FileData};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// Something that a tool made for people to see. It is never sent to the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Artifact {
    /// The IANA media type, such as `text/markdown`.
    pub media_type: String,
    /// A name to show. It comes from the tool, so it is not safe as a path or as markup.
    pub title: String,
    /// Text as a string, or any JSON value.
    pub content: Value,
    /// Whether `content` is a string of base64 that stands for bytes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub base64: bool,
    /// The programming language, for code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    /// Any other data that the tool attached.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub metadata: Map<String, Value>,
}

impl Artifact {
    /// An artifact of text or JSON.
    pub fn new(
        media_type: impl Into<String>,
        title: impl Into<String>,
        content: impl Into<Value>,
    ) -> Self {
        Self {
            media_type: media_type.into(),
            title: title.into(),
            content: content.into(),
            base64: false,
            language: None,
            metadata: Map::new(),
        }
    }

    /// An artifact of a file's bytes or, if it is held elsewhere, of its URL as `text/uri-list`.
    pub fn from_file(title: impl Into<String>, file: File) -> Self {
        match file.data {
            FileData::Base64(data) => {
                Self { base64: true, ..Self::new(file.media_type, title, data) }
            }
            url => Self::new("text/uri-list", title, serde_json::json!(url)),
        }
    }

    /// The content as a file would hold it. Fails for bad base64.
    pub fn to_bytes(&self) -> Result<Vec<u8>, crate::Error> {
        match &self.content {
            Value::String(data) if self.base64 => File::new(&self.media_type, data).to_bytes(),
            Value::String(text) => Ok(text.clone().into_bytes()),
            json => Ok(format!("{json:#}").into_bytes()),
        }
    }
}
