use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Content, Metadata, ToolCall, ToolResult};

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// Instructions.
    System,
    /// The person.
    User,
    /// The model.
    Assistant,
    /// The results of the model's calls.
    Tool,
}

/// One turn of a conversation. Cheap to clone.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    role: Role,
    content: Arc<[Content]>,
    provider_options: Metadata,
}

impl Message {
    /// A message of any role and content.
    pub fn new(role: Role, content: impl IntoIterator<Item = Content>) -> Self {
        Self { role, content: content.into_iter().collect(), provider_options: Metadata::new() }
    }

    /// Instructions.
    pub fn system(text: impl Into<String>) -> Self {
        Self::new(Role::System, [text.into().into()])
    }

    /// What the person says.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::new(Role::User, [content.into()])
    }

    /// What the model said.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self::new(Role::Assistant, [content.into()])
    }

    /// The results of the calls in the message before.
    pub fn tool(results: impl IntoIterator<Item = ToolResult>) -> Self {
        Self::new(Role::Tool, results.into_iter().map(Content::from))
    }

    /// This message with one more piece, such as a file.
    #[must_use]
    pub fn with(mut self, content: impl Into<Content>) -> Self {
        self.content = self.content.iter().cloned().chain([content.into()]).collect();
        self
    }

    /// Sets the options that belong to the message as a whole.
    #[must_use]
    pub fn with_provider_options(mut self, options: Metadata) -> Self {
        self.provider_options = options;
        self
    }

    /// Who it is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its pieces, in order.
    pub fn content(&self) -> &[Content] {
        &self.content
    }

    /// The provider options of the whole message. In a model's message, these are the metadata of
    /// the stream's `finish` part.
    pub fn provider_options(&self) -> &Metadata {
        &self.provider_options
    }

    /// Its text pieces, joined with nothing between.
    pub fn text(&self) -> Cow<'_, str> {
        let mut joined = Cow::Borrowed("");
        for content in self.content() {
            if let Content::Text(piece) = content {
                joined += piece.text.as_str();
            }
        }
        joined
    }

    /// The tool calls that the caller must run. Calls that the provider ran are left out.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.content.iter().filter_map(|content| match content {
            Content::ToolCall(call) if !call.provider_executed => Some(call),
            _ => None,
        })
    }

    /// The tool results in this message.
    pub fn tool_results(&self) -> impl Iterator<Item = &ToolResult> {
        self.content.iter().filter_map(|content| match content {
            Content::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Json<'a> {
    role: Role,
    content: JsonContent<'a>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    provider_options: Metadata,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a message's content must be a string or a list of V3 parts")]
enum JsonContent<'a> {
    Text(Cow<'a, str>),
    Parts(Cow<'a, [Content]>),
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let content = match (self.role, self.content()) {
            (Role::System, [Content::Text(only)]) if only.provider_options.is_empty() => {
                JsonContent::Text(only.text.as_str().into())
            }
            (_, parts) => JsonContent::Parts(parts.into()),
        };
        let provider_options = self.provider_options.clone();
        Json { role: self.role, content, provider_options }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        let content = match json.content {
            JsonContent::Text(text) => vec![text.into_owned().into()],
            JsonContent::Parts(parts) => parts.into_owned(),
        };
        Ok(Self::new(json.role, content).with_provider_options(json.provider_options))
    }
}
