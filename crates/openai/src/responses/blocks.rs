//! Decodes the messages and reasoning of a response into blocks.

use lariat_provider_core::PartWriter;
use serde_json::Value;

use super::slots::{Address, Slots};
use super::stored::{Checksum, Origin, kept_fields};
use super::wire::{list, text};

/// What a block holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Channel {
    Text,
    /// The part of a summary of the reasoning that has this index.
    Summary(u64),
    /// The reasoning itself, which servers of open models send.
    Raw,
}

#[derive(Default)]
struct Item {
    /// The item's fields that a later request needs. They move into the metadata of the next block
    /// that closes.
    kept_fields: Value,
    is_encrypted: bool,
    has_text: bool,
    has_raw_reasoning: bool,
}

/// The text and reasoning blocks of a response. This closes each block itself, with its metadata,
/// before anything else is written. Some servers send an item's `done` event only after later
/// items, by which time the writer would have closed the block without metadata.
pub(super) struct Blocks {
    origin: Origin,
    messages: Slots<Item>,
    reasoning: Slots<Item>,
    /// The open block, and the place of its item.
    open: Option<(Channel, usize)>,
    pub(super) checksum: Checksum,
}

impl Blocks {
    pub(super) fn new(origin: Origin) -> Self {
        let (messages, reasoning) = Default::default();
        Self { origin, messages, reasoning, open: None, checksum: Checksum::default() }
    }

    /// Starts a message if `channel` is text, and otherwise reasoning.
    pub(super) fn added(&mut self, channel: Channel, address: Address<'_>, item: &Value) {
        let mut kept_fields = kept_fields(item);
        // Only the copy in the `done` event is sure to be whole.
        kept_fields.remove("encrypted_content");
        self.slots(channel)
            .add(address, Item { kept_fields: kept_fields.into(), ..Item::default() });
    }

    pub(super) fn delta(
        &mut self,
        channel: Channel,
        address: Address<'_>,
        delta: String,
        out: &mut PartWriter,
    ) {
        let place = self.place(channel, address);
        self.write(channel, place, delta, out);
    }

    pub(super) fn message_done(
        &mut self,
        address: Address<'_>,
        item: &Value,
        out: &mut PartWriter,
    ) {
        let place = self.place(Channel::Text, address);
        if !self.complete(Channel::Text, place, item) {
            for part in list(item, "content") {
                let words = part["text"].as_str().unwrap_or(text(part, "refusal"));
                self.write(Channel::Text, place, words.to_owned(), out);
            }
        }
        if self.open == Some((Channel::Text, place)) {
            self.close(out);
        }
    }

    pub(super) fn reasoning_done(
        &mut self,
        address: Address<'_>,
        item: &Value,
        out: &mut PartWriter,
    ) {
        let place = self.place(Channel::Raw, address);
        if !self.complete(Channel::Raw, place, item) {
            for (part, index) in list(item, "summary").iter().zip(0..) {
                self.write(Channel::Summary(index), place, text(part, "text").to_owned(), out);
            }
            for part in list(item, "content") {
                self.write(Channel::Raw, place, text(part, "text").to_owned(), out);
            }
        }
        let is_open =
            self.open.is_some_and(|(channel, at)| channel != Channel::Text && at == place);
        if is_open {
            self.close(out);
        } else if !text(item, "encrypted_content").is_empty() {
            // An empty block carries the encrypted content.
            self.close(out);
            self.open = Some((Channel::Summary(0), place));
            self.close(out);
        }
    }

    /// Writes an item that has no text, but must go back, as an empty block of reasoning.
    pub(super) fn write_opaque(&mut self, item: &Value, out: &mut PartWriter) {
        self.close(out);
        self.checksum.add_part();
        let mut metadata = self.origin.metadata(item);
        if item["type"] == "compaction" {
            // This tells the agent loop to keep the item through a compaction of its own.
            metadata.insert("lariat", "compaction", true);
        }
        out.end_reasoning(metadata);
    }

    pub(super) fn close(&mut self, out: &mut PartWriter) {
        let Some((channel, place)) = self.open.take() else { return };
        let slots = if channel == Channel::Text { &mut self.messages } else { &mut self.reasoning };
        let kept_fields = slots.at(place).state.kept_fields.take();
        let metadata = self.origin.block_metadata(&kept_fields, place, channel == Channel::Raw);
        self.checksum.add_part();
        match channel {
            Channel::Text => out.end_text(metadata),
            _ => out.end_reasoning(metadata),
        }
    }

    /// Whether every item can go back in a stateless request. OpenAI would look up the id of
    /// reasoning that has no encrypted content, whereas other servers take its text.
    pub(super) fn can_be_replayed(&self, is_openai: bool) -> bool {
        let mut reasoning = self.reasoning.all().iter().map(|slot| &slot.state);
        self.messages.all().iter().all(|slot| slot.state.has_text)
            && reasoning.all(|item| item.is_encrypted || item.has_raw_reasoning && !is_openai)
    }

    fn slots(&mut self, channel: Channel) -> &mut Slots<Item> {
        if channel == Channel::Text { &mut self.messages } else { &mut self.reasoning }
    }

    /// The place of the item at `address`, which is started now if no event has announced it.
    fn place(&mut self, channel: Channel, address: Address<'_>) -> usize {
        let slots = self.slots(channel);
        slots.find(address).unwrap_or_else(|| slots.add(address, Item::default()))
    }

    /// Records the item of a `done` event, and returns whether its text has already been written.
    fn complete(&mut self, channel: Channel, place: usize, item: &Value) -> bool {
        let slot = self.slots(channel).at(place);
        slot.is_done = true;
        slot.state.kept_fields = kept_fields(item).into();
        slot.state.is_encrypted = slot.state.kept_fields["encrypted_content"].is_string();
        slot.state.has_text
    }

    fn write(&mut self, channel: Channel, place: usize, delta: String, out: &mut PartWriter) {
        if delta.is_empty() {
            return;
        }
        if self.open != Some((channel, place)) {
            self.close(out);
            self.open = Some((channel, place));
        }
        let item = &mut self.slots(channel).at(place).state;
        item.has_text = true;
        item.has_raw_reasoning |= channel == Channel::Raw;
        if channel == Channel::Text {
            self.checksum.add_text(&delta);
            out.text(delta);
        } else {
            out.reasoning(delta);
        }
    }
}
