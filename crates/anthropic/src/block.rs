//! The content blocks of a request.

use std::borrow::Cow;

use lariat_provider_core::{File, FileData, Metadata};
use lariat_provider_http::backend::image_type;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::PROVIDER;

/// A content block or a tool, with its optional `cache_control` mark. The mark is kept apart so
/// that it stays out of the prefix hash.
#[derive(Serialize)]
pub(crate) struct Cacheable<'a, T> {
    #[serde(flatten)]
    pub(crate) item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cache_control: Option<Cow<'a, Value>>,
}

impl<'a, T> Cacheable<'a, T> {
    pub(crate) fn new(item: T, options: Option<&'a Metadata>) -> Self {
        Self { item, cache_control: options.and_then(cache_mark) }
    }
}

pub(crate) fn cache_mark(options: &Metadata) -> Option<Cow<'_, Value>> {
    options.get(PROVIDER, "cache_control").filter(|mark| !mark.is_null()).map(Cow::Borrowed)
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Block<'a> {
    Text {
        text: Cow<'a, str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        citations: Vec<Sorted<'a>>,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        title: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        citations: Option<Sorted<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        context: Option<&'a str>,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<Output<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        toolset_name: Option<&'a str>,
    },
    /// Anthropic's summary of the history before it, exactly as it came.
    #[serde(untagged)]
    Compaction(Sorted<'a>),
    /// `tool_use`, `server_tool_use` or `mcp_tool_use`.
    #[serde(untagged)]
    Call {
        r#type: &'a str,
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: Sorted<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        server_name: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        toolset_name: Option<&'a str>,
        #[serde(skip_serializing_if = "Option::is_none")]
        caller: Option<Sorted<'a>>,
    },
    /// `web_search_tool_result` and its like.
    #[serde(untagged)]
    ServerResult {
        r#type: &'a str,
        tool_use_id: &'a str,
        content: Sorted<'a>,
        #[serde(skip_serializing_if = "Option::is_none")]
        is_error: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        caller: Option<Sorted<'a>>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub(crate) enum Output<'a> {
    Text(Cow<'a, str>),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(crate) enum Source<'a> {
    Base64 { media_type: &'a str, data: &'a str },
    Url { url: &'a str },
    Text { media_type: &'static str, data: String },
}

impl<'a> Block<'a> {
    /// A text block, or `None` for blank text, to which Anthropic answers 400.
    pub(crate) fn text(text: impl Into<Cow<'a, str>>) -> Option<Self> {
        let text = text.into();
        (!text.trim().is_empty()).then_some(Self::Text { text, citations: Vec::new() })
    }

    /// `None` for a file that cannot be sent.
    pub(crate) fn file(file: &'a File, takes_documents: bool) -> Option<Self> {
        let image = image_type(file);
        let media_type = image.unwrap_or(file.media_type.split(';').next()?.trim());
        let source = match (media_type, &file.data) {
            ("image/jpeg" | "image/png" | "image/gif" | "image/webp", FileData::Base64(data)) => {
                return Some(Self::Image { source: Source::Base64 { media_type, data } });
            }
            (_, FileData::Url(url)) if image.is_some() => {
                return Some(Self::Image { source: Source::Url { url } });
            }
            _ if !takes_documents => return Self::text(file.to_prompt_text()?),
            ("application/pdf", FileData::Base64(data)) => Source::Base64 { media_type, data },
            ("application/pdf", FileData::Url(url)) => Source::Url { url },
            _ => {
                // The file's name goes in `title`. In the text, it would shift the offsets of
                // citations.
                let mut nameless = file.clone();
                nameless.filename = None;
                let data = nameless.to_prompt_text().filter(|text| !text.trim().is_empty())?;
                Source::Text { media_type: "text/plain", data }
            }
        };
        Some(Self::Document {
            source,
            title: file.filename.as_deref().filter(|name| !name.is_empty()),
            citations: Sorted::option(&file.provider_options, "citations"),
            context: file.provider_options.get_str(PROVIDER, "context"),
        })
    }

    pub(crate) fn is_thinking(&self) -> bool {
        matches!(self, Self::Thinking { .. } | Self::RedactedThinking { .. })
    }

    pub(crate) fn is_signed_compaction(&self) -> bool {
        matches!(self, Self::Compaction(block) if block.0["signature"].is_string())
    }

    pub(crate) fn is_result(&self) -> bool {
        matches!(self, Self::ToolResult { .. })
    }
}

/// JSON written with its keys in order, so that a history gives the same bytes whichever store
/// it has been through, with or without serde_json's `preserve_order`.
pub(crate) struct Sorted<'a>(pub(crate) Cow<'a, Value>);

impl<'a> Sorted<'a> {
    pub(crate) fn new(value: &'a Value) -> Self {
        Self(Cow::Borrowed(value))
    }

    pub(crate) fn option(options: &'a Metadata, name: &str) -> Option<Self> {
        options.get(PROVIDER, name).map(Self::new)
    }
}

impl Serialize for Sorted<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &*self.0 {
            Value::Array(items) => serializer.collect_seq(items.iter().map(Sorted::new)),
            Value::Object(object) => {
                let mut entries: Vec<_> =
                    object.iter().map(|(key, value)| (key, Sorted::new(value))).collect();
                entries.sort_unstable_by_key(|(key, _)| *key);
                serializer.collect_map(entries)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}
