//! The metadata that lets a stateless request send an earlier answer back.
//!
//! Each part stores the fields of its output item that it has no other place for, and which model
//! wrote it. The message stores a checksum, under the key `seal`, which shows whether its parts
//! have been edited. These keys are in saved journals, so they must not be renamed.

use lariat_provider_core::{Content, Message, Metadata, Role};
use lariat_provider_http::adapter::fnv;
use lariat_provider_http::backend::NameRules;
use serde_json::{Map, Value};

use crate::target::{Target, host};

/// The fields of an item that a later request needs.
const KEPT: &[&str] =
    &["type", "id", "phase", "encrypted_content", "namespace", "caller", "server_label", "name"];

/// The model and host that parts come from. Encrypted content is of no use to any other.
#[derive(Clone)]
pub(super) struct Origin {
    provider: &'static str,
    mark: String,
}

impl Origin {
    pub(super) fn of(target: &Target) -> Self {
        // A hash, because metadata can reach a browser, which should not learn the host.
        let place = format!("{} {}", host(&target.transport.address()), target.model);
        Self { provider: target.provider, mark: format!("{:x}", NameRules::hash(place.as_bytes())) }
    }

    /// The metadata of a part that comes from `item`.
    pub(super) fn metadata(&self, item: &Value) -> Metadata {
        Metadata::new().with(self.provider, "origin", &*self.mark).with(
            self.provider,
            "item",
            kept_fields(item),
        )
    }

    /// The metadata of a block of text or reasoning. `place` is its item's position, which blocks
    /// of the same item share. `is_raw` is true for the model's own reasoning, and false for a
    /// summary.
    pub(super) fn block_metadata(&self, item: &Value, place: usize, is_raw: bool) -> Metadata {
        let metadata = self.metadata(item).with(self.provider, "place", place);
        if is_raw { metadata.with(self.provider, "raw", true) } else { metadata }
    }

    /// Reads a part's stored metadata, if it came through Responses from any model of this
    /// provider.
    pub(super) fn read<'a>(&self, options: &'a Metadata) -> Option<Stored<'a>> {
        let get = |name| options.get(self.provider, name);
        Some(Stored {
            item: get("item")?,
            is_own: get("origin").is_some_and(|mark| *mark == self.mark),
            place: get("place").and_then(Value::as_u64),
            is_raw: get("raw").is_some(),
        })
    }

    pub(super) fn checksum_metadata(&self, checksum: Checksum) -> Metadata {
        Metadata::new().with(self.provider, "seal", self.checksum_text(checksum))
    }

    /// Whether `message` is a whole answer of this model that nobody has edited.
    pub(super) fn is_intact(&self, message: &Message) -> bool {
        let Some(expected) = message.provider_options().get_str(self.provider, "seal") else {
            return false;
        };
        let mut checksum = Checksum::default();
        for content in message.content() {
            let Some(options) = options_of(content) else { continue };
            if self.read(options).is_none() {
                return false;
            }
            checksum.add_part();
            if let Content::Text(piece) = content {
                checksum.add_text(&piece.text);
            }
        }
        self.checksum_text(checksum) == expected
    }

    fn checksum_text(&self, checksum: Checksum) -> String {
        format!("{}-{}-{:x}", self.mark, checksum.parts, checksum.text)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stored<'a> {
    pub(super) item: &'a Value,
    /// It came from the model and host that are being asked now.
    pub(super) is_own: bool,
    pub(super) place: Option<u64>,
    pub(super) is_raw: bool,
}

impl<'a> Stored<'a> {
    pub(super) fn text(self, field: &str) -> Option<&'a str> {
        self.item[field].as_str()
    }
}

/// How many parts an answer has, and a hash of its text.
#[derive(Clone, Copy, Default)]
pub(super) struct Checksum {
    parts: usize,
    text: u64,
}

impl Checksum {
    pub(super) fn add_part(&mut self) {
        self.parts += 1;
    }

    pub(super) fn add_text(&mut self, text: &str) {
        self.text = fnv(self.text, text.as_bytes());
    }
}

/// `item` with only the fields that are kept.
pub(super) fn kept_fields(item: &Value) -> Map<String, Value> {
    let present = |name: &&str| {
        let value = item.get(name).filter(|value| !value.is_null() && *value != "")?;
        Some(((*name).to_owned(), value.clone()))
    };
    KEPT.iter().filter_map(present).collect()
}

/// Whether the latest answer in `prompt` came from `target` through Responses.
pub(crate) fn wrote_last_answer(target: &Target, prompt: &[Message]) -> bool {
    let origin = Origin::of(target);
    let last = prompt.iter().rfind(|message| message.role() == Role::Assistant);
    let mut parts = last.into_iter().flat_map(Message::content).filter_map(options_of);
    parts.any(|options| origin.read(options).is_some_and(|stored| stored.is_own))
}

fn options_of(content: &Content) -> Option<&Metadata> {
    match content {
        Content::Text(piece) | Content::Reasoning(piece) => Some(&piece.provider_options),
        Content::ToolCall(call) => Some(&call.provider_options),
        _ => None,
    }
}
