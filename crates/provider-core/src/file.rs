use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, ErrorKind, Metadata};

/// An image, document or other file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct File {
    /// The IANA media type, such as `image/png`.
    #[serde(deserialize_with = "read_media_type")]
    pub media_type: String,
    /// The bytes, or where they are.
    pub data: FileData,
    /// A name to show.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    /// Provider-specific data that is sent with the file.
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub provider_options: Metadata,
}

impl File {
    /// A file from its bytes.
    pub fn from_bytes(media_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::new(media_type, BASE64_STANDARD.encode(bytes))
    }

    /// A file from base64, a base64 `data:` URL, or a URL that the provider fetches.
    pub fn new(media_type: impl Into<String>, data: impl Into<String>) -> Self {
        Self {
            media_type: normalize_media_type(&media_type.into()),
            data: data.into().into(),
            filename: None,
            provider_options: Metadata::new(),
        }
    }

    /// Sets the name to show.
    #[must_use]
    pub fn with_filename(mut self, filename: impl Into<String>) -> Self {
        self.filename = Some(filename.into());
        self
    }

    /// Whether the media type is `image/…`.
    pub fn is_image(&self) -> bool {
        self.media_type.starts_with("image/")
    }

    /// The bytes. Fails for a URL or bad base64.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let invalid = |why: String| Error::new(ErrorKind::InvalidRequest, why);
        match &self.data {
            FileData::Base64(data) => BASE64_STANDARD
                .decode(data)
                .map_err(|cause| invalid(format!("a file's data is not base64: {cause}"))),
            FileData::Url(_) => Err(invalid("the file is a URL; download it first".into())),
        }
    }

    /// The file's name and content as text for a prompt. It is `None` for a URL and for a file that
    /// is not UTF-8 text. Backends with no field for documents send this in the file's place.
    pub fn to_prompt_text(&self) -> Option<String> {
        let essence = self.media_type.split(';').next()?.trim();
        let textual = essence.starts_with("text/")
            || ["/json", "+json", "/xml", "+xml", "/yaml", "/toml"]
                .iter()
                .any(|end| essence.ends_with(end));
        if !textual {
            return None;
        }
        let text = String::from_utf8(self.to_bytes().ok()?).ok()?;
        let text = crate::text_file::without_bom(&text);
        Some(match &self.filename {
            Some(name) => format!("File {name}:\n{text}"),
            None => text.to_owned(),
        })
    }
}

fn normalize_media_type(media_type: &str) -> String {
    media_type.trim().to_ascii_lowercase()
}

fn read_media_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(normalize_media_type(&String::deserialize(deserializer)?))
}

/// The content of a [`File`]. In JSON both forms are a string.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "String")]
#[non_exhaustive]
pub enum FileData {
    /// The bytes in standard base64, which is how every provider takes them.
    Base64(String),
    /// Where the provider can fetch them.
    Url(String),
}

impl From<String> for FileData {
    fn from(mut data: String) -> Self {
        let head = data.split_once(',').map_or("", |(head, _)| head).to_ascii_lowercase();
        if head.trim_start().starts_with("data:") && head.ends_with(";base64") {
            data.drain(..=head.len());
        } else if data.contains(':') {
            // Base64 has no colon, and every URL has one.
            return Self::Url(data.trim().to_owned());
        }
        // The `base64` program wraps its lines.
        if data.bytes().any(|byte| byte.is_ascii_whitespace()) {
            data.retain(|c| !c.is_ascii_whitespace());
        }
        Self::Base64(data)
    }
}

impl Serialize for FileData {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (Self::Base64(data) | Self::Url(data)) = self;
        serializer.serialize_str(data)
    }
}
