//! What servers send. Any field can be absent, null or empty.

use std::fmt;

use lariat_provider_http::adapter::{Str, lenient};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::usage::Report;

/// Rare fields are boxed, because serde copies a struct several times as it builds it.
#[derive(Deserialize)]
pub(super) struct Chunk<'a> {
    #[serde(borrow)]
    pub(super) id: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) model: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) object: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) choices: Option<Vec<Choice<'a>>>,
    #[serde(default, deserialize_with = "lenient")]
    pub(super) usage: Option<Box<Report>>,
    pub(super) x_groq: Option<Box<Groq>>,
    pub(super) error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub(super) struct Groq {
    #[serde(default, deserialize_with = "lenient")]
    pub(super) usage: Option<Box<Report>>,
    pub(super) error: Option<Value>,
}

#[derive(Deserialize)]
pub(super) struct Choice<'a> {
    #[serde(borrow)]
    pub(super) delta: Option<Delta<'a>>,
    pub(super) finish_reason: Option<String>,
    pub(super) error: Option<IgnoredAny>,
}

/// Text is owned here, because it moves into a part.
#[derive(Deserialize)]
pub(super) struct Delta<'a> {
    pub(super) content: Option<Content>,
    pub(super) refusal: Option<String>,
    pub(super) reasoning_content: Option<String>,
    pub(super) reasoning: Option<String>,
    pub(super) reasoning_details: Option<Vec<Map<String, Value>>>,
    pub(super) annotations: Option<Vec<Value>>,
    pub(super) audio: Option<Box<Audio>>,
    #[serde(borrow)]
    pub(super) tool_calls: Option<Vec<Call<'a>>>,
}

#[derive(Deserialize)]
pub(super) struct Audio {
    pub(super) data: Option<String>,
    pub(super) transcript: Option<String>,
}

/// A delta's `content`. It is usually text, but Mistral sends a list of parts when it reasons.
pub(super) enum Content {
    Text(String),
    Parts(Vec<Value>),
}

// This is not derived, because `untagged` would buffer each value before trying the variants.
impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Content;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text or a list of parts")
            }

            fn visit_str<E>(self, text: &str) -> Result<Content, E> {
                Ok(Content::Text(text.to_owned()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Content, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(parts)).map(Content::Parts)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

#[derive(Deserialize)]
pub(super) struct Call<'a> {
    pub(super) index: Option<i64>,
    #[serde(borrow)]
    pub(super) id: Option<Str<'a>>,
    #[serde(borrow)]
    pub(super) function: Option<Function<'a>>,
    /// Gemini's thought signature is in here.
    pub(super) extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
pub(super) struct Function<'a> {
    #[serde(borrow)]
    pub(super) name: Option<Str<'a>>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

impl<'a> Function<'a> {
    /// Arguments are JSON in a string, though some servers send the object itself.
    pub(super) fn arguments(&self) -> serde_json::Result<Str<'a>> {
        match self.arguments.map_or("", RawValue::get) {
            quoted if quoted.starts_with('"') => serde_json::from_str(quoted),
            other => Ok(Str(other.into())),
        }
    }
}
